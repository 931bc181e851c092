"""Compile plain functions over arrays that stay in one place, with nothing counted.

This is how the simulator compiles its own inner loops. They are in the kernel language, with
records as well, and they also run as they stand.
"""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from archsim.counting import cache, compiler
from archsim.counting.values import (
    BOOL,
    FLOAT,
    INT64,
    ArrayType,
    RecordType,
    ResidentType,
    Type,
    signature,
)

State = TypeVar("State", bound=tuple[Any, ...])
PARAMETERS: dict[type, Type] = {int: INT64, bool: BOOL, float: FLOAT}


class Resident(Generic[State]):
    """A named tuple of contiguous arrays and records, which compiled code reaches by one address.

    Between calls, `state` may be given other arrays of the same types.
    """

    def __init__(self, state: State) -> None:
        self.type = _type_of(state)
        self.directory = np.array(_words(state), np.int64)
        self._state = state

    @property
    def state(self) -> State:
        return self._state

    @state.setter
    def state(self, state: State) -> None:
        if _type_of(state) != self.type:
            raise TypeError("compiled code needs arrays of the types that it was compiled for")
        self.directory[:] = _words(state)
        self._state = state

    def compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Return a function of the state and of numbers, as one of the numbers alone.

        Its code is kept under a hash of its folder, which must hold all that it calls or reads.
        """
        arguments, identity = _described(function, self.type)
        address = _Address(self.directory.ctypes.data)
        address.resident = self
        return compiler.uncounted(function, arguments, identity, address)


class _Address(int):
    """The address of a directory, which keeps its resident alive."""

    resident: object


def _type_of(state: Any) -> ResidentType:
    items: list[Type] = []
    for table in state:
        if isinstance(table, np.void):
            items.append(RecordType(table.dtype))
        elif table.flags.c_contiguous:
            items.append(ArrayType(table.dtype, (None,) * (table.ndim - 1)))
        else:
            raise TypeError("a resident array must be contiguous")
    return ResidentType(state._fields, tuple(items))


def _words(state: tuple[Any, ...]) -> list[int]:
    """Return the words of each item in turn, as `lowering.values` lays them out."""
    words: list[int] = []
    for table in state:
        address = np.frombuffer(table, np.uint8).ctypes.data
        if isinstance(table, np.void):
            words.append(address)
        else:
            words += 0, address, *table.shape, *table.strides
    return words


@functools.cache
def _described(function: Callable[..., Any], resident: ResidentType) -> tuple[list[Type], str]:
    """Return the types of a function's arguments, and all that its code depends on."""
    file = function.__code__.co_filename
    _, *others = inspect.signature(function, eval_str=True).parameters.values()
    arguments = [resident, *(PARAMETERS[parameter.annotation] for parameter in others)]
    source = cache.digest_of(Path(file).parent)
    return arguments, repr((file, function.__name__, source, signature(resident)))
