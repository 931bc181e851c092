"""The types of the values inside a kernel.

archsim infers them itself, because Numba's are gone when compiled code comes from its cache.
"""

from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""A NumPy array of any shape and type. A workload's parameter with this annotation is an input."""


class ArrayType(NamedTuple):
    """The type of an array."""

    element: str  # "float", "int" or "byte"
    row_shape: tuple[int | None, ...]  # all lengths but the first, which set the strides


class TupleType(NamedTuple):
    """The type of a tuple, with its fields' names if it has them."""

    items: tuple["Type", ...]
    names: tuple[str, ...] = ()


Type: TypeAlias = Literal["int", "float", "none"] | ArrayType | TupleType

ELEMENTS = {
    np.dtype(code): element
    for element, codes in {"float": "fd", "int": "hHiIlLqQ", "byte": "?bB"}.items()
    for code in codes
}


def type_of(value: object) -> Type:
    """Return the type of an argument."""
    if isinstance(value, np.ndarray):
        if value.ndim and value.dtype in ELEMENTS:
            return ArrayType(ELEMENTS[value.dtype], value.shape[1:])
        raise TypeError(f"a kernel cannot take a {value.ndim}-dimensional {value.dtype} array")
    if isinstance(value, float | np.floating):
        return "float"
    if isinstance(value, int | np.integer | np.bool_):
        return "int"
    if isinstance(value, tuple):
        return TupleType(tuple(map(type_of, value)), getattr(value, "_fields", ()))
    raise TypeError(
        f"a kernel takes numbers, NumPy arrays and tuples of them, not a {type(value).__name__}"
    )


def layout(values: tuple[Any, ...]) -> tuple[object, ...]:
    """Return a key that tells apart arguments of different types or sizes. It is quick to make."""
    keys: list[object] = []
    for value in values:
        if isinstance(value, np.ndarray):
            keys += value.dtype, value.shape
        else:
            keys += type(value), layout(value) if isinstance(value, tuple) else None
    return tuple(keys)


def without_lengths(outer: Type) -> Type:
    """Return a type with its arrays' row lengths forgotten."""
    match outer:
        case ArrayType(element, row_shape):
            return ArrayType(element, (None,) * len(row_shape))
        case TupleType(items, names):
            return TupleType(tuple(map(without_lengths, items)), names)
    return outer


def widened(value: Any) -> Any:
    """Turn NumPy scalars into Python's, so that a byte does not wrap and a float is a double."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(widened, value))
    return value


def join(one: Type, other: Type) -> Type | None:
    """Return the type of a variable that may hold either, or None if there is none."""
    match one, other:
        case _ if one == other:
            return one
        case "int" | "float", "int" | "float":
            return "float"
        case ArrayType(element, shape), ArrayType(other_element, other_shape) if (
            element == other_element and len(shape) == len(other_shape)
        ):
            lengths = zip(shape, other_shape, strict=True)
            return ArrayType(element, tuple(a if a == b else None for a, b in lengths))
        case TupleType(items, names), TupleType(others, _) if len(items) == len(others):
            joined = [item for item in map(join, items, others) if item is not None]
            return TupleType(tuple(joined), names) if len(joined) == len(items) else None
    return None


def parts(outer: Type) -> list[Type]:
    """Return a type and every type inside it."""
    inner = outer.items if isinstance(outer, TupleType) else ()
    return [outer, *(part for item in inner for part in parts(item))]
