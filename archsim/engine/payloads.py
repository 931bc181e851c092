"""The size of a value on a machine, and the copy that a message is."""

import copy
import dataclasses
import inspect
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from archsim.counting import Array
from archsim.hardware import Processor

WORD_BITS = 64  # an integer of no more bits is taken to fit a word, as a kernel's is


class _End:
    """What is received from a channel that has been closed. Test for it with `value is END`."""

    def __repr__(self) -> str:
        return "END"

    def __deepcopy__(self, memo: object) -> "_End":
        return self


END = _End()


class _ElementBytes(dict[np.dtype[Any], int]):
    """The bytes of an element of each type: a word for an integer, unless it is narrower."""

    def __init__(self, float_bytes: int, int_bytes: int) -> None:
        self.by_kind = {"f": float_bytes, "c": 2 * float_bytes}
        self.int_bytes = int_bytes

    def __missing__(self, dtype: np.dtype[Any]) -> int:
        if dtype.kind in "iub":
            self[dtype] = min(dtype.itemsize, self.int_bytes)
        elif dtype.kind in self.by_kind:
            self[dtype] = self.by_kind[dtype.kind]
        else:
            raise _unknown_size(f"{dtype} array")
        return self[dtype]


class Sizes:
    """The bytes that values take on one processor."""

    __slots__ = "element", "float_bytes", "int_bytes"

    def __init__(self, processor: Processor) -> None:
        self.float_bytes = processor.float_bytes
        self.int_bytes = processor.int_bytes
        self.element = _ElementBytes(self.float_bytes, self.int_bytes)

    def of_arrays(self, arrays: Iterable[Array]) -> int:
        """Return the bytes of some arrays' elements."""
        total = 0
        for array in arrays:
            total += array.size * self.element[array.dtype]
        return total

    def apart_from_arrays(self, value: Any, arrays: list[Array]) -> int:
        """Add a value's arrays to a list, and return the bytes of the rest of it."""
        kind = type(value)
        if kind is float:
            return self.float_bytes
        if kind is int and value.bit_length() <= WORD_BITS:
            return self.int_bytes
        if isinstance(value, np.ndarray):
            arrays.append(value)
            return 0
        if isinstance(value, (tuple, list)):
            total = 0
            for item in value:
                if type(item) is np.ndarray:
                    arrays.append(item)
                else:
                    total += self.apart_from_arrays(item, arrays)
            return total
        if isinstance(value, (np.number, np.bool_)):
            return self.element[value.dtype]
        match value:
            case bool() | None | _End():
                return 1
            case int():
                bits = value.bit_length()
                return self.int_bytes if bits <= WORD_BITS else max(bits // 8 + 1, self.int_bytes)
            case float():
                return self.float_bytes
            case complex():
                return 2 * self.float_bytes
            case str():
                return len(value.encode())
            case bytes() | bytearray():
                return len(value)
            case Sequence():
                return self.apart_from_arrays(list(value), arrays)
            case Mapping():
                return self.apart_from_arrays([*value, *value.values()], arrays)
            case _ if dataclasses.is_dataclass(value):
                fields = [getattr(value, field.name) for field in dataclasses.fields(value)]
                return self.apart_from_arrays(fields, arrays)
        if inspect.iscoroutine(value):
            raise TypeError(f"the call to {value.__name__} that made this value was never awaited")
        raise _unknown_size(kind.__name__)


def _unknown_size(kind: str) -> TypeError:
    return TypeError(
        f"the size of a {kind} is not known: use numbers, arrays and text, "
        "or tuples, lists, dicts and dataclasses of them"
    )


IMMUTABLE = frozenset({int, float, bool, complex, str, bytes, type(None), _End, np.float64})


def copied(value: Any, arrays: list[Array]) -> Any:
    """Return a deep copy, and add its arrays to a list."""
    kind = type(value)
    if kind in IMMUTABLE:
        return value
    if kind is list or isinstance(value, tuple):
        items = []
        for item in value:
            if type(item) is np.ndarray:
                item = item.copy()
                arrays.append(item)
            else:
                item = copied(item, arrays)
            items.append(item)
        return items if kind is list else tuple.__new__(kind, items)
    if isinstance(value, np.ndarray):
        arrays.append(value.copy())
        return arrays[-1]
    copies: dict[int, Any] = {}
    result = copy.deepcopy(value, copies)
    arrays += [each for each in copies.values() if isinstance(each, np.ndarray)]
    return result
