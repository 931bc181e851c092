"""Kernels whose source is written at run time, so that they can be special to a field's order."""

import hashlib
import linecache
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from uuid import uuid4

from archsim.counting import Kernel, kernel


def generated_kernel(name: str, lines: Iterable[str], **callees: Any) -> Kernel[..., Any]:
    """Return the kernel `name` that these lines define. It may call the `callees` by name.

    The source is saved under its hash, since compiled code is cached only for a file that exists.
    """
    text = "\n".join(lines) + "\n"
    content = text.encode()
    digest = hashlib.sha256(content).hexdigest()[:8]
    file = _saved(f"{name}_{digest}.kernel", content)
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    namespace = {"__name__": __name__, **callees}
    exec(compile(text, file, "exec"), namespace)
    return kernel(namespace[name])


def indented(lines: Iterable[str], depth: int = 1) -> list[str]:
    """Return lines of source, moved in by so many levels."""
    return ["    " * depth + line for line in lines]


def plus(name: str, offset: int) -> str:
    """Return the source of a variable plus a constant."""
    if offset == 0:
        return name
    return f"{name} + {offset}" if offset > 0 else f"{name} - {-offset}"


def _saved(name: str, content: bytes) -> str:
    """Return the path of a file that holds the content, or its name if nothing is writable."""
    folders = [Path(__file__).parent / "__pycache__", Path(os.path.expanduser("~/.cache/archsim"))]
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        folders.insert(0, Path(chosen))
    for folder in folders:
        path = folder.absolute() / name
        try:
            if not path.is_file() or path.read_bytes() != content:
                folder.mkdir(parents=True, exist_ok=True)
                # Other processes may be reading or writing the same file.
                draft = path.with_suffix(f".{uuid4().hex}")
                draft.write_bytes(content)
                draft.replace(path)
        except OSError:
            continue
        return str(path)
    return name
