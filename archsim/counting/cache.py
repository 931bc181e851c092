"""Keep compiled kernels on disk. Nothing that happens to these files can fail a run."""

import hashlib
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path
from uuid import uuid4

SUFFIX = ".kernel"

# Processes that share a cache can set this to a lock for each name, so that only one compiles it.
TURN: ContextVar[Callable[[str], AbstractContextManager[object]]] = ContextVar(
    "turn", default=nullcontext
)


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
