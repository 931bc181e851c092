"""Where a node keeps its code and its arrays, and a copy of those that a call is given.

The map is: code from 0x100, the stack below 0xFFF00, and arrays from 0x100000. Each array goes at
the next multiple of 32 bytes when the node first uses it, and keeps that place while it lives. A
view is inside the array that it is of.
"""

import math
import struct
import sys
import threading
import weakref
from typing import Any, NamedTuple

import numpy as np

from archsim.counting import Array, owner_of
from archsim.counting.values import held

STACK = 0xFFF00
DATA = 0x100000
ALIGNMENT = 32
MAX_BYTES = 2**31
MAX_HEAP_BYTES = 2**29
ARGUMENT_REGISTERS = 8
FIRST_ARGUMENT = STACK - 4 * ARGUMENT_REGISTERS  # so that the rest are on the stack
FLOATS = float, np.floating
MIN_SPAN = 2**22  # of the addresses that a node uses before it starts again


class Memory(threading.local):
    """The bytes in which translated code runs. A call fills what it needs, so nodes share them."""

    def __init__(self) -> None:
        self.bytes = np.zeros(0, np.uint8)
        self.mask = 0
        self.image: bytes | None = None  # the program that is loaded
        self.reach(2 * DATA)

    def reach(self, end: int) -> None:
        """Grow, if an address is beyond the end."""
        if end > self.mask:
            self.mask = (1 << end.bit_length()) - 1
            old, self.bytes = self.bytes, np.zeros(self.mask + 4, np.uint8)
            self.bytes[: len(old)] = old
            self.address = self.bytes.ctypes.data

    def load(self, address: int, image: bytes) -> None:
        if image is not self.image:
            self.bytes[address : address + len(image)] = np.frombuffer(image, np.uint8)
            self.image = image

    def pass_words(self, words: list[int]) -> None:
        struct.pack_into(f"<{len(words)}I", self.bytes.data, FIRST_ARGUMENT, *words)


MEMORY = Memory()


class Arguments(NamedTuple):
    """The words that a program is called with, and the arrays in memory that they point to."""

    words: list[int]
    arrays: list[Array]
    are_disjoint: bool


class _Place(NamedTuple):
    """Where a node has an array, or a view of one."""

    array: weakref.ref[Array]
    words: tuple[int, ...]  # the address, the shape and the strides, as a program takes them
    elements: Array  # in the memory, in the core's own type
    owner: int  # the address of the whole array that it lies in


class Layout:
    """The places of one node's arrays.

    A place is not used twice until a wide span of addresses has been, so a new array is never in
    the cache. The span then starts again, and `generation` counts that.
    """

    def __init__(self, cache_bytes: int) -> None:
        self.span = max(MIN_SPAN, 16 * cache_bytes)
        self.generation = 0
        self.clear()

    def clear(self) -> None:
        self.end = DATA
        self.places: dict[int, _Place] = {}  # by the array's id
        # The address of all of an array's memory, by its id and the scale of its elements.
        self.wholes: dict[tuple[int, float], tuple[weakref.ref[Array], int]] = {}
        self.heap = 0, 0

    def reserve(self, size: int) -> int:
        start = self.end
        if start + size > MAX_BYTES:
            raise MemoryError("these arrays do not fit in the 2 GiB that a 32-bit core is given")
        self.end += size + -size % ALIGNMENT
        MEMORY.reach(self.end)
        return start

    def heap_of(self, size: int) -> tuple[int, int]:
        """Return the ends of a heap of at least this size."""
        start, end = self.heap
        size = min(size, MAX_HEAP_BYTES)
        if end - start < size:
            self.heap = self.reserve(min(2 * size, MAX_HEAP_BYTES)), self.end
            self.span = max(self.span, min(2 * self.end, MAX_BYTES // 2))
        return self.heap

    def copy_in(self, args: tuple[Any, ...]) -> Arguments:
        """Place a call's arrays, and copy them into the memory."""
        if self.end > DATA + self.span:
            self.clear()
            self.generation += 1
        before = self.end
        words: list[int] = []
        placed: list[tuple[Array, _Place]] = []
        with np.errstate(over="ignore", invalid="ignore"):  # for doubles that no single holds
            self._add(args, words, placed)
            MEMORY.reach(self.end)
            memory = MEMORY.bytes
            copies = []
            for array, place in placed:
                copy = place.elements
                if copy.base is not memory:  # which has grown since
                    copy = np.ndarray(copy.shape, copy.dtype, memory, place.words[0], copy.strides)
                    self.places[id(array)] = place._replace(elements=copy)
                copy[...] = array
                copies.append(copy)
        if 4 * (self.end - before) > self.span:
            self.span = min(4 * (self.end - before), MAX_BYTES // 2)
        owners = {place.owner for _, place in placed}
        return Arguments(words, copies, are_disjoint=len(owners) == len(placed))

    def _add(
        self, values: tuple[Any, ...], words: list[int], placed: list[tuple[Array, _Place]]
    ) -> None:
        for value in values:
            if isinstance(value, np.ndarray):
                place = self._place(value)
                words += place.words
                placed.append((value, place))
            elif isinstance(value, tuple):
                self._add(value, words, placed)
            elif isinstance(value, FLOATS):
                words.append(int.from_bytes(np.float32(value).data, sys.byteorder))
            elif value is not None:
                words.append(int(value) & 0xFFFFFFFF)

    def _place(self, array: Array) -> _Place:
        known = self.places.get(id(array))
        if known and known.array() is array and known.elements.shape == array.shape:
            return known
        dtype = held(array.dtype)
        scale = dtype.itemsize / array.itemsize
        root = owner_of(array)
        if root.flags.forc and array.flags.aligned and array.size:
            owner = address = self._address_of(root, scale)
            if array is not root:
                address += int((array.ctypes.data - root.ctypes.data) * scale)
            strides = [int(stride * scale) for stride in array.strides]
        else:
            owner = address = self.reserve(array.size * dtype.itemsize)
            strides = list(np.empty(array.shape, dtype).strides)
        passed = strides[:-1] if array.flags.c_contiguous else strides
        place = self.places[id(array)] = _Place(
            array=weakref.ref(array),
            words=(address, *array.shape, *[stride & 0xFFFFFFFF for stride in passed]),
            elements=np.ndarray(array.shape, dtype, MEMORY.bytes, address, strides),
            owner=owner,
        )
        return place

    def _address_of(self, root: Array, scale: float) -> int:
        known, address = self.wholes.get((id(root), scale), (None, 0))
        if not known or known() is not root:
            address = self.reserve(math.ceil(root.nbytes * scale))
            self.wholes[id(root), scale] = weakref.ref(root), address
        return address
