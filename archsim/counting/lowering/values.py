"""A value as lowered code holds it: in a few *words*, each a register or a literal."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from archsim.counting.values import (
    FLOAT,
    NONE,
    ArrayType,
    FloatType,
    IntType,
    NoneType,
    RecordType,
    ResidentType,
    TupleType,
    Type,
)


class Int(NamedTuple):
    type: IntType
    ref: str
    lost: str = "0"  # if it wraps: 0, or the status of the overflow in which it lost bits

    @property
    def word(self) -> str:
        return word_of(self.type)


class Float(NamedTuple):
    ref: str
    type: FloatType = FLOAT


class Mixed(NamedTuple):
    """An integer or a float, as the run decides. `ref` is its nearest double either way."""

    type: FloatType
    ref: str
    is_integer: str
    integer: Int


class Array(NamedTuple):
    """An array or a view of one. With an empty shape, it is the place of one element."""

    type: ArrayType
    owner: str  # the Python object whose memory it is
    data: str
    shape: tuple[str, ...]
    strides: tuple[str, ...]  # in bytes


class Tuple(NamedTuple):
    type: TupleType
    items: tuple["Value", ...]


class Pointer(NamedTuple):
    """The address of a record, or of the words of a resident's items."""

    type: RecordType | ResidentType
    ref: str


class Nothing(NamedTuple):
    type: NoneType = NONE


Number: TypeAlias = Int | Float | Mixed
Value: TypeAlias = Number | Array | Tuple | Pointer | Nothing


def word_of(integer: IntType) -> str:
    """Return LLVM's type for an integer."""
    return "i128" if integer.is_wide else "i64"


def integer(number: int) -> Int:
    """Return a constant."""
    return Int(IntType(number, number), str(number))


def word_types(outer: Type) -> list[str]:
    """Return LLVM's type for each word of a value."""
    match outer:
        case IntType():
            return ["i128", "i32"] if outer.wraps else [word_of(outer)]
        case FloatType(part):
            return ["double", "i1", word_of(part)] if part else ["double"]
        case ArrayType():
            return ["ptr", "ptr"] + ["i64"] * (2 * outer.ndim)
        case TupleType(items):
            return [word for item in items for word in word_types(item)]
        case RecordType() | ResidentType():
            return ["ptr"]
    return []


def words(value: Value) -> list[str]:
    """Return the words of a value."""
    match value:
        case Int():
            return [value.ref, value.lost] if value.type.wraps else [value.ref]
        case Float() | Pointer():
            return [value.ref]
        case Mixed():
            return [value.ref, value.is_integer, value.integer.ref]
        case Array():
            return [value.owner, value.data, *value.shape, *value.strides]
        case Tuple():
            return [word for item in value.items for word in words(item)]
    return []


def typed_words(value: Value) -> list[str]:
    """Return the words of a value as a call takes them, each after its type."""
    return [f"{word} {ref}" for word, ref in zip(word_types(value.type), words(value), strict=True)]


def assembled(outer: Type, refs: Iterator[str]) -> Value:
    """Return a value of a type, made of the next of some words."""
    match outer:
        case IntType():
            return Int(outer, next(refs), next(refs) if outer.wraps else "0")
        case FloatType(None):
            return Float(next(refs))
        case FloatType(IntType() as part):
            return Mixed(outer, next(refs), next(refs), Int(part, next(refs)))
        case ArrayType():
            owner, data = next(refs), next(refs)
            shape = tuple(next(refs) for _ in range(outer.ndim))
            return Array(outer, owner, data, shape, tuple(next(refs) for _ in shape))
        case TupleType(items):
            return Tuple(outer, tuple(assembled(item, refs) for item in items))
        case RecordType() | ResidentType():
            return Pointer(outer, next(refs))
    return Nothing()


def blank(outer: Type) -> Value:
    """Return a value that stands for a variable that has none."""
    return assembled(outer, ("zeroinitializer" for _ in word_types(outer)))


def owners(value: Value) -> list[str]:
    """Return the owner of each array in a value."""
    if isinstance(value, Tuple):
        return [owner for item in value.items for owner in owners(item)]
    return [value.owner] if isinstance(value, Array) else []
