"""Keep compiled kernels on disk. Nothing that happens to these files can fail a run."""

import hashlib
import json
import logging
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any
from uuid import uuid4

SUFFIX = ".kernel"


def digest_of(folder: Path) -> str:
    """Return a hash of the source in a folder and below it."""
    files = sorted([*folder.rglob("*.py"), *folder.rglob("*.ll")])
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


COMPILER = digest_of(Path(__file__).parent)  # as it is imported, since it may later be upgraded

_recent: dict[str, tuple[str, dict[str, Any], bytes]] = {}  # what this process has read or built

# Processes that share a cache can set this to a lock for each name, so that only one compiles it.
TURN: ContextVar[Callable[[str], AbstractContextManager[object]]] = ContextVar(
    "turn", default=nullcontext
)


def built(
    function: Callable[..., Any],
    identity: object,
    build: Callable[[str], tuple[dict[str, Any], bytes]],
) -> tuple[str, dict[str, Any], bytes]:
    """Return a name for some code, what describes it, and the code, which is built if need be.

    The `repr` of `identity` covers all that the code depends on. `build` takes the name.
    """
    name = "kernel_" + hashlib.sha256(ascii((identity, COMPILER)).encode()).hexdigest()[:32]
    if name in _recent:
        return _recent[name]
    paths = places(function.__code__.co_filename, name)
    with TURN.get()(name):
        content = read(paths)
        if content is None:
            logging.getLogger("archsim.compiling").info(function.__name__)
            described, code = build(name)
            content = json.dumps(described).encode() + b"\n" + code
            write(paths, content)
    heading, code = content.split(b"\n", 1)
    _recent[name] = name, json.loads(heading), code
    return _recent[name]


def places(source_file: str, name: str) -> list[Path]:
    """Return where a file of the cache may be, best first."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, name + SUFFIX)]
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folders = [Path(home, "archsim")]
    if os.path.isfile(source_file):
        folders.insert(0, Path(source_file).parent / "__pycache__")
    return [folder / (name + SUFFIX) for folder in folders]


def _checksum(path: Path, content: bytes) -> bytes:
    """The name is in it, so that a file cannot stand in for another."""
    return hashlib.sha256(path.name.encode() + content).digest()


def read(paths: list[Path]) -> bytes | None:
    """Return the content of the first of these files that is whole, if any is."""
    length = hashlib.sha256().digest_size
    for path in paths:
        with suppress(OSError):
            stored = path.read_bytes()
            if stored[:length] == _checksum(path, stored[length:]):
                return stored[length:]
    return None


def write(paths: list[Path], content: bytes) -> None:
    """Write the first of these files that can be. A reader sees all of it or none."""
    for path in paths:
        draft = path.with_stem(uuid4().hex)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(_checksum(path, content) + content)
            draft.replace(path)
            return
        except OSError:
            with suppress(OSError):
                draft.unlink()
