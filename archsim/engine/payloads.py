"""The size of a value on a machine, and the copy that a message is."""

import copy
import dataclasses
import inspect
from typing import Any

import numpy as np

from archsim.hardware import Processor


class _End:
    """What is received from a channel that has been closed. Test for it with `value is END`."""

    def __repr__(self) -> str:
        return "END"

    def __deepcopy__(self, memo: object) -> "_End":
        return self


_NUMPY = np.ndarray, np.generic
END = _End()


def size(value: Any, processor: Processor) -> int:
    """Return the bytes that a value takes: a word for each integer, unless it is narrower."""
    if isinstance(value, _NUMPY):
        match value.dtype.kind:
            case "f":
                return value.size * processor.float_bytes
            case "i" | "u" | "b":
                return value.size * min(value.itemsize, processor.int_bytes)
            case "c":
                return value.size * 2 * processor.float_bytes
    match value:
        case tuple() | list():
            return sum([size(item, processor) for item in value])
        case float():
            return processor.float_bytes
        case bool() | None | _End():
            return 1
        case int():
            return processor.int_bytes
        case complex():
            return 2 * processor.float_bytes
        case str():
            return len(value.encode())
        case bytes():
            return len(value)
        case dict():
            return size(list(value.values()), processor)
        case _ if dataclasses.is_dataclass(value):
            fields = dataclasses.fields(value)
            return size([getattr(value, field.name) for field in fields], processor)
    if inspect.iscoroutine(value):
        raise TypeError(f"the call to {value.__name__} that made this value was never awaited")
    raise TypeError(
        f"the size of a {type(value).__name__} is not known: use numbers, arrays and text, "
        "or tuples, lists, dicts and dataclasses of them"
    )


def copied(value: Any) -> Any:
    """Return a deep copy, quickly for the commonest messages."""
    if isinstance(value, np.ndarray):
        return value.copy()
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(copied, value))
    return copy.deepcopy(value)
