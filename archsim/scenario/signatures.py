"""Find how a user's workload is annotated, without executing its file."""

import ast
import builtins
import pkgutil
from collections import Counter
from inspect import Parameter
from pathlib import Path
from typing import Any

from archsim.schema import read_text

UNKNOWN = object()  # an annotation that only the user's own code can give
TRUSTED_PACKAGES = ("archsim", "collections", "numpy", "pathlib", "typing")


def declared_annotations(path: Path, function: str) -> dict[str, Any] | None:
    """Return the annotation of each parameter after the system, or None for no plain function.

    An annotation is `UNKNOWN` unless it is made only of built-in names and trusted imports.
    """
    tree = ast.parse(read_text(path))
    bindings = Counter(name for node in ast.walk(tree) for name in _bound_by(node))
    definitions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    definition = next((node for node in definitions if node.name == function), None)
    if definition is None or definition.decorator_list or bindings[function] > 1:
        return None
    names = {name: f"builtins:{name}" for name in vars(builtins) if not bindings[name]}
    names |= {name: source for name, source in _imports(tree).items() if bindings[name] == 1}
    arguments = definition.args
    annotations = {}
    for parameter in [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs][1:]:
        try:
            annotations[parameter.arg] = _resolved(parameter.annotation, names)
        except (AttributeError, ImportError, LookupError, SyntaxError, TypeError):
            annotations[parameter.arg] = UNKNOWN
    return annotations


def _bound_by(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(ctx=ast.Store()):
            return [node.id]
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return [node.name]
        case ast.alias():
            return [node.asname or node.name]
    return []


def _imports(tree: ast.Module) -> dict[str, str]:
    """Return the source, as "module:attribute", of each name imported from a trusted package."""
    sources: dict[str, str] = {}
    for node in tree.body:
        if isinstance(node, ast.Import):
            sources |= {alias.asname or alias.name: f"{alias.name}:" for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            for alias in node.names:
                sources[alias.asname or alias.name] = f"{node.module}:{alias.name}"
    return {
        name: source
        for name, source in sources.items()
        if source.replace(":", ".").partition(".")[0] in TRUSTED_PACKAGES
    }


def _resolved(node: ast.expr | None, names: dict[str, str]) -> Any:
    """Return the type that an expression names. It raises LookupError rather than make a call."""
    match node:
        case None:
            return Parameter.empty
        case ast.Constant(value=str(text)):
            return _resolved(ast.parse(text, mode="eval").body, names)
        case ast.Constant():
            return node.value
        case ast.Name():
            return pkgutil.resolve_name(names[node.id])
        case ast.Attribute():
            return getattr(_resolved(node.value, names), node.attr)
        case ast.Subscript():
            return _resolved(node.value, names)[_resolved(node.slice, names)]
        case ast.Tuple():
            return tuple(_resolved(item, names) for item in node.elts)
        case ast.BinOp(op=ast.BitOr()):
            return _resolved(node.left, names) | _resolved(node.right, names)
    raise LookupError
