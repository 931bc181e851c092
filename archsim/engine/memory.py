"""What a node holds: each array that it has touched, for as long as that array lives."""

import weakref
from collections.abc import Iterable

from numpy import ndarray

from archsim.counting import Array, owner_of
from archsim.engine.payloads import Sizes


class _Holding(weakref.ref[Array]):
    """An array that owns its elements, and the bytes of it that a node holds."""

    __slots__ = "bytes", "key", "views"
    bytes: int
    key: int
    views: set[object] | None  # those that have been touched, until they cover it


class Holdings:
    """The arrays on one node. Views of one array count once, and never as more than the whole."""

    __slots__ = "_arrays", "_element", "_freed", "bytes"

    def __init__(self, sizes: Sizes) -> None:
        self._element = sizes.element
        self._arrays: dict[int, _Holding] = {}  # by `id`
        self._freed: list[_Holding] = []
        self.bytes = 0

    def add(self, arrays: Iterable[Array]) -> int:
        """Hold some arrays, and return the bytes of all that are now held."""
        held = self._arrays
        freed = self._freed
        while freed:
            holding = freed.pop()
            self.bytes -= holding.bytes
            del held[holding.key]
        for array in arrays:
            owner = array.base  # the usual cases of `owner_of`, without the cost of a call
            if owner is None:
                owner = array
            elif not isinstance(owner, ndarray) or owner.base is not None:
                owner = owner_of(array)
            key = id(owner)
            if key in held:
                holding = held[key]
            else:
                holding = held[key] = _Holding(owner, freed.append)
                holding.key = key
                if owner is array:
                    holding.views = None
                    holding.bytes = more = array.size * self._element[array.dtype]
                    self.bytes += more
                    continue
                holding.views = set()
                holding.bytes = 0
            if holding.views is not None:
                self._add_view(holding, array, owner)
        return self.bytes

    def _add_view(self, holding: _Holding, view: Array, owner: Array) -> None:
        assert holding.views is not None
        element = self._element[view.dtype]
        whole = owner.nbytes // view.itemsize * element
        more = view.size * element
        if holding.bytes + more < whole or holding.views:
            place = view.__array_interface__["data"], view.shape, view.strides
            if place in holding.views:
                return
            holding.views.add(place)
        if holding.bytes + more >= whole:
            more = max(whole - holding.bytes, 0)
            holding.views = None
        holding.bytes += more
        self.bytes += more
