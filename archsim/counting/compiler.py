"""Get a tallied kernel's machine code, from the cache or by compiling it."""

import builtins
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from archsim.counting import cache, library, native
from archsim.counting.formats import Format
from archsim.counting.sources import Source
from archsim.counting.values import Array, ArrayType, TupleType, Type, Words, parts, signature
from archsim.counting.work import Block

if TYPE_CHECKING:
    from archsim.counting.lowering.builder import Module
    from archsim.counting.tally import Tally


class Compiled(NamedTuple):
    """A function of the counts' array and a kernel's arguments: see `lowering.entry`."""

    run: Callable[..., Any]
    extras: tuple[Block, ...]  # what the counts after those of the tally's blocks stand for
    allocations: dict[int, np.dtype[Any]]  # the extras that hold the size of an array, by position


def compiled(
    tally: "Tally", format: Format, words: Words, lanes: Sequence[Type | None] | None
) -> Compiled:
    """Return the code that runs a kernel once or, if `lanes` has types, in every lane."""
    program = tally.typing.program
    types = [signature(kind) for kind in tally.typing.arguments]
    lane_types = [None if kind is None else signature(kind) for kind in lanes or ()]

    def lowered(name: str) -> "Module":
        from archsim.counting.lowering.entry import lower  # a run from the cache needs none of it

        return lower(tally, format, words, name, lanes)

    identity = program, types, lane_types, format, words.name, library.MAX_TRIPS
    return _loaded(program.source.function, identity, lowered)


def uncounted(
    function: Callable[..., Any], arguments: Sequence[Type], identity: object, resident: int
) -> Callable[..., Any]:
    """Return the code of a plain function, with the address of its first argument bound.

    The function is not even parsed if the cache has that identity.
    """

    def lowered(name: str) -> "Module":
        from archsim.counting.inference import Family
        from archsim.counting.lowering.entry import lower_uncounted
        from archsim.counting.syntax import reduce

        program = reduce(Source.plain(function))
        return lower_uncounted(Family().typing(program, arguments, masked=False), name)

    return _loaded(function, identity, lowered, resident).run


def _loaded(
    function: Callable[..., Any],
    identity: object,
    lowered: Callable[[str], "Module"],
    resident: int | None = None,
) -> Compiled:
    def build(name: str) -> tuple[dict[str, Any], bytes]:
        module = lowered(name)
        described = {
            "errors": list(module.errors),
            "extras": list(module.extras.values()),
            "imports": [symbol for symbol in module.declared if symbol.startswith("Py")],
        }
        return described, native.object_code(module.text())

    name, described, code = cache.built(function, (identity, native.HOST), build)
    own: list[object] = [None, resident]
    for exception, message in described["errors"]:
        own += getattr(builtins, exception), message
    extras = described["extras"]
    return Compiled(
        run=native.function(name, code, described["imports"], tuple(own)),
        extras=tuple(
            Block(file, kernel, (), None if dtype else line)
            for _, file, kernel, line, dtype in extras
        ),
        allocations={position: np.dtype(dtype) for position, *_, dtype in extras if dtype},
    )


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
