"""Execute a user's Python file as a script, which can import the modules beside it."""

import ast
import sys
import types
from pathlib import Path

from archsim.errors import InputError, located, suggestion
from archsim.schema import read_text

# The folder of the last script, with the modules that were loaded before it.
_last: dict[Path, set[str]] = {}


def check_syntax(path: Path, function: str) -> None:
    """Check, without executing it, that a file is Python and mentions the function."""
    try:
        tree = ast.parse(read_text(path), str(path))
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}") from None
    nodes = ast.walk(tree)
    names = {getattr(node, key, None) for node in nodes for key in ("name", "asname", "id")}
    if not names & {function, "*"}:
        hint = suggestion(function, [n.name for n in tree.body if isinstance(n, ast.FunctionDef)])
        raise InputError(f"{path} has no function {function}: {hint}")


def executed(path: Path) -> types.ModuleType:
    source, path = read_text(path), path.resolve()
    _forget_last()
    _last[path.parent] = set(sys.modules)
    sys.path.insert(0, str(path.parent))
    module = types.ModuleType(f"archsim_workload_{path.stem}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    # Python would trust a neighbour's bytecode after an edit that kept its size and its second.
    writes, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        exec(compile(source, str(path), "exec"), vars(module))
    except Exception as error:
        raise InputError(located(error)) from error
    finally:
        sys.dont_write_bytecode = writes
    return module


def _forget_last() -> None:
    """Unload its neighbours, which may have been edited, or may share a name with the next's."""
    while _last:
        folder, before = _last.popitem()
        if str(folder) in sys.path:
            sys.path.remove(str(folder))
        for name in list(sys.modules):
            top = name.partition(".")[0]
            if top not in before and ((folder / f"{top}.py").exists() or (folder / top).is_dir()):
                del sys.modules[name]
        sys.path_importer_cache.pop(str(folder), None)
