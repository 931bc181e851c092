"""The types of the values inside a kernel."""

import functools
from enum import Enum, auto
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""A NumPy array of any shape and type. A workload's parameter with this annotation is an input."""

MAX_ELEMENTS = 2**47  # of an array, so that sums of a few lengths need no check for overflow
INTEGERS = int, np.integer


class IntType(NamedTuple):
    """An integer that is known to lie from `low` to `high`.

    Most are held in 64 bits. A *wide* one is held in 128. One that *wraps* may have left those too:
    it keeps its low 128 bits, and notes at run time whether any were lost.
    """

    low: int
    high: int
    boolean: Literal["python", "numpy"] | None = None  # the two differ under `~`

    def within(self, other: "IntType") -> bool:
        """Say whether every value of this type is one of the other."""
        return other.low <= self.low and self.high <= other.high

    @property
    def is_wide(self) -> bool:
        return not self.within(INT64)

    @property
    def wraps(self) -> bool:
        return not self.within(INT128)


class FloatType(NamedTuple):
    """A float or, if `integer` is given, a value that is a float or an integer as the run decides.

    `total` is one of the latter in a loop that adds floats to it, after `total = 0`.
    """

    integer: IntType | None = None


class ArrayType(NamedTuple):
    """The type of an array."""

    dtype: np.dtype[Any]
    row_shape: tuple[int | None, ...]  # all lengths but the first, which set the strides' prices
    dense: bool = True  # whether its last axis steps by one element
    writable: bool = True

    @property
    def ndim(self) -> int:
        return len(self.row_shape) + 1


class TupleType(NamedTuple):
    """The type of a tuple, with its class, which names the fields of a named tuple."""

    items: tuple["Type", ...]
    kind: type = tuple

    @property
    def names(self) -> tuple[str, ...]:
        return getattr(self.kind, "_fields", ())


class RecordType(NamedTuple):
    """The type of an element of a record array. Only a `Resident` has these."""

    dtype: np.dtype[Any]


class ResidentType(NamedTuple):
    """The type of a `Resident`'s state."""

    names: tuple[str, ...]
    items: tuple["Type", ...]


class NoneType(NamedTuple):
    """The type of None."""


class ClashType(NamedTuple):
    """The type of a variable that paths give types that do not mix. It cannot be read."""

    conflict: str


Number: TypeAlias = IntType | FloatType
Type: TypeAlias = Number | ArrayType | TupleType | RecordType | ResidentType | NoneType | ClashType

INT32 = IntType(-(2**31), 2**31 - 1)
INT64 = IntType(-(2**63), 2**63 - 1)
UINT64 = IntType(0, 2**64 - 1)
INT128 = IntType(-(2**127), 2**127 - 1)
WRAPPING = IntType(-(2**128), 2**128)
LENGTH = IntType(0, MAX_ELEMENTS)
BOOL = IntType(0, 1, "python")
NUMPY_BOOL = IntType(0, 1, "numpy")
FLOAT = FloatType()
NONE = NoneType()

# The type that an element of each kind of array has once it is loaded.
ELEMENTS: dict[np.dtype[Any], Number] = {
    np.dtype(bool): NUMPY_BOOL,
    **{np.dtype(code): IntType(np.iinfo(code).min, np.iinfo(code).max) for code in "bBhHiIlLqQ"},
    **{np.dtype(code): FLOAT for code in "efd"},
}


class Words(Enum):
    """The integers that code is compiled for."""

    LONG = auto()  # the host's
    CHECKED = auto()  # the host's, with checks that a 32-bit core would agree
    SHORT = auto()  # a 32-bit core's


@functools.cache
def held(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Return the type in which a 32-bit core holds the elements of an array."""
    return np.dtype(f"{dtype.kind}4") if dtype.kind == "f" or dtype.itemsize > 4 else dtype


class Conflict(Exception):
    """No type holds the values of both of two types."""


def type_of(value: object) -> Type:
    """Return the type of an argument."""
    if isinstance(value, np.ndarray):
        return _array_type(value)
    if isinstance(value, np.unsignedinteger) and value.itemsize == 8:
        return UINT64
    match value:
        case float() | np.floating():
            return FLOAT
        case bool():
            return BOOL
        case np.bool_():
            return NUMPY_BOOL
        case np.integer() if value.dtype in ELEMENTS:
            return INT64
        case int():  # arithmetic on a small one needs fewer checks
            if value.bit_length() >= 128:
                raise OverflowError("an argument does not fit in a 128-bit integer")
            return (INT32, INT64, INT128, INT128)[value.bit_length() // 32]
        case tuple():
            return TupleType(tuple(map(type_of, value)), class_of(value))
        case None:
            return NONE
    raise TypeError(
        f"a kernel takes numbers, NumPy arrays and tuples of them, not a {type(value).__name__}"
    )


def class_of(items: tuple[Any, ...]) -> type[tuple[Any, ...]]:
    """Return the class of a named tuple, or else `tuple`."""
    return type(items) if hasattr(items, "_fields") else tuple


def _array_type(array: Array) -> ArrayType:
    if not array.ndim or array.dtype not in ELEMENTS:
        raise TypeError(f"a kernel cannot take a {array.ndim}-dimensional {array.dtype} array")
    if type(array) is not np.ndarray and isinstance(array, np.ma.MaskedArray | np.matrix):
        raise TypeError(f"a kernel takes plain arrays, not a {type(array).__name__}")
    if max(array.size, *array.shape) > MAX_ELEMENTS:
        raise TypeError(f"a kernel cannot take an array of more than {MAX_ELEMENTS:,} elements")
    flags = array.flags
    return ArrayType(array.dtype, array.shape[1:], flags.c_contiguous, flags.writeable)


def owner_of(array: Array) -> Array:
    """Return the array of which this is a view, or else itself."""
    owner = array
    base: object = array
    while (base := getattr(base, "base", None)) is not None:  # a sliding window's is no array
        if isinstance(base, np.ndarray):
            owner = base
    return owner


def layout(values: tuple[Any, ...]) -> tuple[object, ...]:
    """Return a key that tells apart arguments of different types or sizes. It is quick to make."""
    keys: list[object] = []
    for value in values:
        kind = type(value)
        if isinstance(value, np.ndarray):
            keys += kind, value.dtype, value.shape, value.flags.num
        elif isinstance(value, int):
            keys += kind, value.bit_length() // 32
        elif isinstance(value, tuple):
            keys += kind, layout(value)
        else:
            keys.append(kind)
    return tuple(keys)


def signs(values: tuple[Any, ...]) -> tuple[object, ...]:
    """Return which of some arguments, and of the items in them, are negative integers."""
    return tuple(
        signs(value) if isinstance(value, tuple) else isinstance(value, INTEGERS) and value < 0
        for value in values
    )


def with_sign(kind: Type, value: Any) -> Type:
    """Return an argument's type, with no negative values unless the argument is one."""
    match kind:
        case IntType() if value >= 0:
            return kind._replace(low=0)
        case TupleType(items):
            return kind._replace(items=tuple(map(with_sign, items, value)))
    return kind


def type_of_constant(value: Any) -> Type:
    """Return the type of a constant. That of an integer holds no other."""
    match value:
        case int():
            return IntType(int(value), int(value), "python" if isinstance(value, bool) else None)
        case tuple():
            return TupleType(tuple(map(type_of_constant, value)), type(value))
    return type_of(value)


def signature(outer: Type) -> object:
    """Return as much of a type as machine code depends on, in terms that have a lasting `repr`."""
    match outer:
        case ArrayType():
            return "array", str(outer.dtype), outer.ndim, outer.dense
        case TupleType(items=items) | ResidentType(items=items):
            return "tuple", tuple(map(signature, items)), outer.names
    return outer


def integer_part(number: Number) -> IntType | None:
    """Return the type that a number has when it is an integer, or None if it never is."""
    return number if isinstance(number, IntType) else number.integer


def join(one: Type, other: Type) -> Type:
    """Return the type of a variable that may hold either, or raise `Conflict`."""
    if one == other:
        return one
    match one, other:
        case IntType(), IntType():
            return _join_integers(one, other)
        case IntType() | FloatType(), IntType() | FloatType():
            parts = [part for part in (integer_part(one), integer_part(other)) if part]
            integer = _join_integers(parts[0], parts[-1])
            return FloatType(INT128 if integer.wraps else integer)
        case ArrayType(), ArrayType() if one.dtype == other.dtype and one.ndim == other.ndim:
            lengths = zip(one.row_shape, other.row_shape, strict=True)
            return ArrayType(
                dtype=one.dtype,
                row_shape=tuple(a if a == b else None for a, b in lengths),
                dense=one.dense and other.dense,
                writable=one.writable and other.writable,
            )
        case TupleType(), TupleType() if len(one.items) == len(other.items):
            kind = one.kind if one.kind is other.kind else tuple
            return TupleType(tuple(map(join, one.items, other.items)), kind)
    raise Conflict(f"{described(one)} and {described(other)}")


def _join_integers(one: IntType, other: IntType) -> IntType:
    boolean = None
    if one.boolean and other.boolean:
        boolean = one.boolean if one.boolean == other.boolean else "python"
    return IntType(min(one.low, other.low), max(one.high, other.high), boolean)


def described(outer: Type) -> str:
    """Return a type in words, for an error."""
    match outer:
        case ArrayType():
            return f"a {outer.ndim}-dimensional {outer.dtype} array"
        case TupleType(items):
            return f"a tuple of {len(items)}"
        case RecordType() | ResidentType():
            return "a record"
        case NoneType():
            return "None"
    return "a number"


def parts(outer: Type) -> list[Type]:
    """Return a type and every type inside it."""
    inner = outer.items if isinstance(outer, TupleType) else ()
    return [outer, *(part for item in inner for part in parts(item))]
