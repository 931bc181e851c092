"""Get a tallied kernel's machine code, from the cache or by compiling it."""

import builtins
import hashlib
import json
import logging
from collections.abc import Callable, Sequence
from functools import cache as once
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from archsim.counting import cache, library, native
from archsim.counting.formats import Format
from archsim.counting.tally import Tally
from archsim.counting.values import Array, ArrayType, TupleType, Type, parts, signature
from archsim.counting.work import Block


class Compiled(NamedTuple):
    """A function of the counts' array and a kernel's arguments: see `lowering.entry`."""

    run: Callable[..., Any]
    overflows: tuple[Block, ...]  # what the counts after those of the tally's blocks stand for


@once
def _own_digest() -> str:
    """Return a hash of the compiler itself."""
    folder = Path(__file__).parent
    files = sorted([*folder.rglob("*.py"), *folder.rglob("*.ll")])
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def compiled(tally: Tally, format: Format, lanes: Sequence[Type | None] | None) -> Compiled:
    """Return the code that runs a kernel once or, if `lanes` has types, in every lane."""
    program = tally.typing.program
    types = [signature(kind) for kind in tally.typing.arguments]
    lane_types = [signature(kind) if kind else None for kind in lanes or ()]
    identity = program, types, lane_types, format, library.MAX_TRIPS, native.HOST, _own_digest()
    name = "kernel_" + hashlib.sha256(ascii(identity).encode()).hexdigest()[:32]
    places = cache.places(program.source.file, name)
    with cache.TURN.get()(name):
        content = cache.read(places)
        if content is None:
            logging.getLogger("archsim.compiling").info(program.source.name)
            content = _compile(tally, format, name, lanes)
            cache.write(places, content)

    heading, code = content.split(b"\n", 1)
    described = json.loads(heading)
    own: list[object] = [None]
    for exception, message in described["errors"]:
        own += getattr(builtins, exception), message
    return Compiled(
        run=native.function(name, code, described["imports"], tuple(own)),
        overflows=tuple(Block(file, kernel, (), line) for file, kernel, line in described["lines"]),
    )


def _compile(tally: Tally, format: Format, name: str, lanes: Sequence[Type | None] | None) -> bytes:
    """Return a line of JSON that describes a kernel's machine code, and then that code."""
    from archsim.counting.lowering.entry import lower  # a run from the cache needs none of it

    module = lower(tally, format, name, lanes)
    described = {
        "errors": list(module.errors),
        "lines": list(module.overflows),
        "imports": [symbol for symbol in module.declared if symbol.startswith("Py")],
    }
    return json.dumps(described).encode() + b"\n" + native.object_code(module.text())


def is_packed(result: Type) -> bool:
    """Say whether machine code returns a result in a form that needs to be `unpacked`."""
    return any(
        isinstance(part, ArrayType) or (isinstance(part, TupleType) and part.kind is not tuple)
        for part in parts(result)
    )


def unpacked(returned: Any, kind: Type) -> Any:
    """Return a kernel's result, with arrays and named tuples in place of plain tuples."""
    if returned is None:
        return None
    if isinstance(kind, TupleType):
        return tuple.__new__(kind.kind, map(unpacked, returned, kind.items))
    if isinstance(kind, ArrayType):
        owner, offset, *axes = returned
        return _view(owner, kind, offset, tuple(axes[: kind.ndim]), tuple(axes[kind.ndim :]))
    return returned


def _view(
    owner: Array | bytearray,
    kind: ArrayType,
    offset: int,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
) -> Array:
    if isinstance(owner, np.ndarray) and offset == 0 and shape == owner.shape:
        steps = zip(shape, strides, owner.strides, strict=True)
        if not owner.size or all(length == 1 or one == other for length, one, other in steps):
            return owner
    if 0 in shape:
        return np.empty(shape, kind.dtype)
    if isinstance(owner, bytearray):
        return np.ndarray(shape, kind.dtype, owner, offset, strides)
    from_first = as_strided(owner, shape=(2,), strides=(offset,))[1:]
    return as_strided(from_first, shape, strides)
