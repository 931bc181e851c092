"""What a result depends on: archsim's own code, and each file that was read to make it."""

import functools
import hashlib
import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from archsim.plugins import SHIPPED

Hashes = dict[str, str | None]  # by path; None for a file that could not be read

_PACKAGE = Path(__file__).parents[1]
_SCENARIOS = str(
    SHIPPED / "scenarios"
)  # watched as a user's files are, wherever they are installed
_INSTALLED = tuple(
    os.path.join(str(folder), "")
    for folder in (
        *map(sysconfig.get_path, ("stdlib", "platstdlib", "purelib", "platlib")),
        *(folder for folder in site.getsitepackages() if folder != sys.prefix),
        *(folder for folder in sys.path if folder and any(Path(folder).glob("*.dist-info"))),
        *(site.getusersitepackages(), _PACKAGE, SHIPPED / "models", "/proc", "/sys", "/dev"),
    )
)
_NUMBA_CACHE = (".nbi", ".nbc")
_read: ContextVar[Hashes | None] = ContextVar("read", default=None)


@functools.cache
def code_hash() -> str:
    """Return a hash of archsim's source, and of the models that come with it."""
    hashes = sorted(
        (path.relative_to(root).as_posix(), file_hash(path))
        for root, pattern in [(_PACKAGE, "*.py"), (SHIPPED / "models", "*.toml")]
        for path in root.rglob(pattern)
        if not path.is_relative_to(_SCENARIOS)
    )
    return hashlib.sha256(repr(hashes).encode()).hexdigest()


def file_hash(path: str | Path) -> str | None:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


@contextmanager
def watching() -> Iterator[Hashes]:
    """Hash each file as this thread opens it to read, but for Python's own and its packages'.

    Watching finds what no list of keys could: the model that a model is built on, a module that is
    imported by a computed name, and a table that a workload reads for itself.
    """
    _listen()
    files: Hashes = {}
    token = _read.set(files)
    try:
        yield files
    finally:
        _read.reset(token)


def forget_users_modules() -> None:
    """Have the next import of each of them read its file again."""
    for name in [name for name, module in list(sys.modules.items()) if _is_users(module)]:
        if name not in ("__main__", "__mp_main__"):
            del sys.modules[name]


def _is_users(module: object) -> bool:
    if (spec := getattr(module, "__dict__", {}).get("__spec__")) is None:
        return False
    if spec.origin is None:  # a folder with no __init__.py
        return not all(map(_is_installed, spec.submodule_search_locations or ()))
    return bool(spec.origin.endswith(".py") and not _is_installed(spec.origin))


def _is_installed(path: str) -> bool:
    return path.startswith(_INSTALLED) and not path.startswith(_SCENARIOS)


@functools.cache
def _listen() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or (files := _read.get()) is None or isinstance(arguments[0], int):
        return
    path, flags = os.fsdecode(arguments[0]), arguments[2]
    if path in files or _is_installed(path) or path.endswith(_NUMBA_CACHE):
        return
    if path.endswith(".pyc"):
        # Python trusts bytecode if the source has its old size and second. This sends it to the
        # source, which is then hashed like any other file.
        raise FileNotFoundError(path)
    if not flags & (os.O_WRONLY | os.O_RDWR) and (os.path.isfile(path) or not os.path.exists(path)):
        files[path] = None  # so that the open below is let through
        files[path] = file_hash(path)
