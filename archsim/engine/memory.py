"""What a node holds: each array that it has touched, for as long as that array lives."""

import weakref
from collections.abc import Iterable

import numpy as np

from archsim.counting import Array
from archsim.engine.payloads import Sizes


class _Holding(weakref.ref[Array]):
    """An array that owns its elements, and the bytes of it that a node holds."""

    __slots__ = "bytes", "key", "views"
    bytes: int
    key: int
    views: set[object] | None  # those that have been touched, until they cover it


class Holdings:
    """The arrays on one node. Views of one array count once, and never as more than the whole."""

    __slots__ = "_arrays", "_freed", "_note_freed", "_sizes", "bytes"

    def __init__(self, sizes: Sizes) -> None:
        self._sizes = sizes
        self._arrays: dict[int, _Holding] = {}  # by `id`
        self._freed: list[_Holding] = []
        self._note_freed = self._freed.append
        self.bytes = 0

    def add(self, arrays: Iterable[Array]) -> int:
        """Hold some arrays, and return the bytes of all that are now held."""
        held = self._arrays
        while self._freed:
            self.bytes -= held.pop(self._freed.pop().key).bytes
        for array in arrays:
            owner = array.base
            if owner is None or not isinstance(owner, np.ndarray):
                owner = array
            holding = held.get(id(owner))
            if holding is None:
                holding = _Holding(owner, self._note_freed)
                holding.key = id(owner)
                held[holding.key] = holding
                if owner is array:
                    holding.views = None
                    holding.bytes = array.size * self._sizes.element[array.dtype]
                    self.bytes += holding.bytes
                    continue
                holding.views = set()
                holding.bytes = 0
            if holding.views is not None:
                self._add_view(holding, array, owner)
        return self.bytes

    def _add_view(self, holding: _Holding, view: Array, owner: Array) -> None:
        assert holding.views is not None
        element = self._sizes.element[view.dtype]
        whole = owner.nbytes // view.itemsize * element
        more = view.size * element
        if holding.bytes + more < whole or holding.views:
            place = view.ctypes.data, view.shape, view.strides
            if place in holding.views:
                return
            holding.views.add(place)
        if holding.bytes + more >= whole:
            more = max(whole - holding.bytes, 0)
            holding.views = None
        holding.bytes += more
        self.bytes += more


def owner_of(array: Array) -> Array:
    """Return the array of which this is a view, or else itself."""
    return array.base if isinstance(array.base, np.ndarray) else array
