"""Kernels whose source is written at run time, so that they can be special to a field's order."""

import hashlib
import linecache
from collections.abc import Iterable
from typing import Any

from archsim.counting import Kernel, kernel


def generated_kernel(name: str, lines: Iterable[str], **callees: Any) -> Kernel[..., Any]:
    """Return the kernel `name` that these lines define. It may call the `callees` by name."""
    text = "\n".join(lines) + "\n"
    file = f"{name}_{hashlib.sha256(text.encode()).hexdigest()[:8]}.kernel"  # never written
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
