"""Arrays that stand in for those of a job, so that its replay needs the same memory.

A node holds an array for as long as that lives. So a recording keeps none of the job's own arrays:
it notes each one's size and lifetime, and a replay makes blank ones to match.
"""

import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from archsim.counting import Array


class _View(NamedTuple):
    """An array, as a part of one that owns its elements."""

    owner: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    offset: int
    strides: tuple[int, ...]


class Lifetimes:
    """The arrays of one job. Those that own their elements are numbered as they are first seen."""

    def __init__(self) -> None:
        self.sizes: list[int] = []  # in bytes
        self.contents: dict[int, Array] = {}  # of those whose values a replay needs
        self.lasting: dict[int, Array] = {}  # those that outlive the job
        self.freed: dict[int, list[int]] = defaultdict(list)  # before each step
        self._alive: dict[int, weakref.ref[Array]] = {}

    def begin_step(self, step: int) -> None:
        """Note which arrays have been freed since the last step."""
        for number in [number for number, owner in self._alive.items() if owner() is None]:
            self.freed[step].append(number)
            del self._alive[number]

    def described(self, value: Any, *, keep_contents: bool = False) -> Any:
        """Return a value with a description in place of each array."""
        views: dict[int, _View] = {}

        def view_of(array: Array) -> _View:
            owner = _owner(array)
            found = (number for number, known in self._alive.items() if known() is owner)
            number = next(found, len(self.sizes))
            if number == len(self.sizes):
                self.sizes.append(owner.nbytes)
                self._alive[number] = weakref.ref(owner)
            if keep_contents:
                self.contents[number] = _bytes(owner).copy()
            offset = array.ctypes.data - owner.ctypes.data if array.size else 0
            view = _View(number, array.shape, array.dtype, offset, array.strides)
            return views.setdefault(id(array), view)

        return _replaced(value, np.ndarray, view_of)

    def end(self, own: Any) -> None:
        """Keep the arrays that the job has left alive, apart from those in a described value."""
        numbers = {view.owner for view in _all(own, _View)}
        for number, known in self._alive.items():
            if number not in numbers and (owner := known()) is not None:
                self.lasting[number] = _bytes(owner)
        self._alive.clear()


class StandIns:
    """The arrays of one replay."""

    def __init__(self, lifetimes: Lifetimes) -> None:
        self._lifetimes = lifetimes
        self._owners = dict(lifetimes.lasting)

    def begin_step(self, step: int) -> None:
        """Free the arrays that the job had freed by now."""
        for number in self._lifetimes.freed.get(step, ()):
            self._owners.pop(number, None)

    def adopt(self, described: Any, value: Any) -> None:
        """Take the arrays of a real value for those of its description."""
        for view, array in zip(_all(described, _View), _all(value, np.ndarray), strict=True):
            if view.owner not in self._owners:
                self._owners[view.owner] = _bytes(_owner(array))

    def made(self, described: Any, *, with_contents: bool = False) -> Any:
        """Return a value with an array in place of each description."""
        lifetimes = self._lifetimes
        arrays: dict[int, Array] = {}

        def array_for(view: _View) -> Array:
            if id(view) not in arrays:
                if view.owner not in self._owners:
                    self._owners[view.owner] = np.empty(lifetimes.sizes[view.owner], np.uint8)
                owner = self._owners[view.owner]
                if with_contents and view.owner not in lifetimes.lasting:
                    owner[:] = lifetimes.contents[view.owner]
                arrays[id(view)] = np.ndarray(view.shape, view.dtype, owner, *view[-2:])
            return arrays[id(view)]

        return _replaced(described, _View, array_for)


def _owner(array: Array) -> Array:
    return array.base if isinstance(array.base, np.ndarray) else array


def _bytes(owner: Array) -> Array:
    return owner.ravel(order="K").view(np.uint8)


def _replaced(value: Any, kind: type, new: Callable[[Any], Any]) -> Any:
    """Return a value in which all of one kind, in tuples at any depth, have been replaced."""
    if isinstance(value, kind):
        return new(value)
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [_replaced(item, kind, new) for item in value])
    return value


def _all(value: Any, kind: type) -> Iterator[Any]:
    if isinstance(value, kind):
        yield value
    elif isinstance(value, tuple):
        for item in value:
            yield from _all(item, kind)
