"""Execute a user's Python file as a script, and unload the modules that it brought in."""

import ast
import functools
import sys
import types
from collections.abc import Iterable
from importlib.machinery import SourceFileLoader
from importlib.metadata import EntryPoint, entry_points
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from typing import NamedTuple

from archsim.errors import InputError, located, suggestion
from archsim.plugins import Hook
from archsim.schema import read_text


class _Execution(NamedTuple):
    folder: Path
    earlier_modules: set[str]


_last: _Execution | None = None


def check_syntax(path: Path, function: str) -> None:
    """Check, without executing it, that a file is Python and mentions the function."""
    try:
        tree = ast.parse(read_text(path), str(path))
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}") from None
    fields = "name", "asname", "id"
    names = {getattr(node, field, None) for node in ast.walk(tree) for field in fields}
    if function not in names and "*" not in names:
        defined = [node.name for node in tree.body if isinstance(node, ast.FunctionDef)]
        raise InputError(f"{path} has no function {function}: {suggestion(function, defined)}")


def executed(path: Path) -> types.ModuleType:
    """Execute a file, which can import the modules beside it, and return it as a module."""
    global _last
    source = read_text(path)
    path = path.resolve()
    if _last:
        _undo(_last)
    _last = _Execution(path.parent, set(sys.modules))
    sys.path.insert(0, str(path.parent))
    name = f"archsim_workload_{path.stem}"
    spec = spec_from_loader(name, SourceFileLoader(name, str(path)))
    assert spec
    module = module_from_spec(spec)
    sys.modules[module.__name__] = module
    # Python would trust a neighbour's bytecode after an edit that kept its size and its second.
    previous = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    try:
        exec(compile(source, str(path), "exec"), vars(module))
    except Exception as error:
        raise InputError(located(error)) from error
    finally:
        sys.dont_write_bytecode = previous
    return module


def unload(modules: Iterable[str]) -> None:
    """Have the next import of each of these modules read its file again.

    The main program, archsim and plug-ins stay, since a second copy of one of their classes would
    not be equal to the first.
    """
    for name in list(modules):
        package = _package_of(name)
        if package not in ("__main__", "__mp_main__", "archsim") and package not in plug_ins():
            del sys.modules[name]


@functools.cache
def plug_ins() -> dict[str, EntryPoint]:
    """Return each other top-level package that plugs in, with one of its entry points."""
    installed = entry_points()
    entries = [entry for hook in Hook for entry in installed.select(group=hook)]
    found = {_package_of(entry.module): entry for entry in entries}
    found.pop("archsim", None)
    return found


def _undo(execution: _Execution) -> None:
    """Unload a script's neighbours, which may have been edited or share a name with the next's."""
    folder = execution.folder

    def is_neighbour(module: str) -> bool:
        package = _package_of(module)
        if package in execution.earlier_modules:
            return False
        return (folder / f"{package}.py").exists() or (folder / package).is_dir()

    unload(filter(is_neighbour, sys.modules.keys() - execution.earlier_modules))
    if str(folder) in sys.path:
        sys.path.remove(str(folder))
    sys.path_importer_cache.pop(str(folder), None)


def _package_of(module: str) -> str:
    return module.partition(".")[0]
