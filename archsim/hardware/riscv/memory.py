"""Where a node keeps its code and its arrays, and a copy of those that a call is given.

The map is: code from 0x100, the stack below 0xFFF00, and arrays from 0x100000. Each array goes at
the next multiple of 32 bytes when the node first uses it, and keeps that place while it lives. A
view is inside the array that it is of.
"""

import struct
import threading
import weakref
from typing import Any, NamedTuple

import numpy as np

from archsim.counting import Array
from archsim.counting.values import held

STACK = 0xFFF00
DATA = 0x100000
ALIGNMENT = 32
MAX_BYTES = 2**31
ARGUMENT_REGISTERS = 8
FIRST_ARGUMENT = STACK - 4 * ARGUMENT_REGISTERS  # so that the rest are on the stack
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


class Placed(NamedTuple):
    """An array as a core sees it."""

    array: Array
    dtype: np.dtype[Any]
    address: int
    strides: tuple[int, ...]

    def view(self, memory: Array) -> Array:
        """Return the array's elements in a core's memory."""
        return np.ndarray(self.array.shape, self.dtype, memory, self.address, self.strides)


class Arguments(NamedTuple):
    """The words that a program is called with, and the arrays that they point to."""

    words: list[int]
    arrays: list[Placed]
    are_disjoint: bool


class Layout:
    """The places of one node's arrays.

    A place is not used twice until a wide span of addresses has been, so a new array is never in
    the cache. The span then starts again, and `generation` counts that.
    """

    def __init__(self, cache_bytes: int) -> None:
        self.remembers = cache_bytes > 0  # with no cache, a place cannot matter
        self.span = max(MIN_SPAN, 16 * cache_bytes)
        self.generation = 0
        self.clear()

    def clear(self) -> None:
        self.end = DATA
        self.places: dict[int, tuple[weakref.ref[Array], int]] = {}  # by the array's id
        self.heap = 0, 0

    def reserve(self, size: int) -> int:
        start = self.end
        self.end += size + -size % ALIGNMENT
        if self.end > MAX_BYTES:
            raise MemoryError("these arrays do not fit in the 2 GiB that a 32-bit core is given")
        return start

    def heap_of(self, size: int) -> tuple[int, int]:
        """Return the ends of a heap of at least this size."""
        start, end = self.heap
        if end - start < size:
            self.heap = self.reserve(2 * size), self.end
            MEMORY.reach(self.end)
        return self.heap

    def copy_in(self, args: tuple[Any, ...]) -> Arguments:
        """Place a call's arrays, and copy them into the memory in the core's own types."""
        if not self.remembers or self.end > DATA + self.span:
            self.clear()
            self.generation += 1
        before = self.end
        words: list[int] = []
        arrays: list[Placed] = []
        owners: set[int] = set()
        with np.errstate(over="ignore", invalid="ignore"):
            self._add(args, words, arrays, owners)
            self.span = min(max(self.span, 4 * (self.end - before)), MAX_BYTES // 2)
            MEMORY.reach(self.end)
            for placed in arrays:
                placed.view(MEMORY.bytes)[...] = placed.array
        return Arguments(words, arrays, are_disjoint=len(owners) == len(arrays))

    def _add(
        self, values: tuple[Any, ...], words: list[int], arrays: list[Placed], owners: set[int]
    ) -> None:
        for value in values:
            if isinstance(value, np.ndarray):
                owner = _owner(value)
                placed = self._placed(value, owner)
                passed = placed.strides[:-1] if value.flags.c_contiguous else placed.strides
                words += placed.address, *value.shape, *[stride & 0xFFFFFFFF for stride in passed]
                arrays.append(placed)
                owners.add(id(owner))
            elif isinstance(value, tuple):
                self._add(value, words, arrays, owners)
            elif isinstance(value, float | np.floating):
                words.append(int.from_bytes(np.float32(value).tobytes(), "little"))
            elif value is not None:
                words.append(int(value) & 0xFFFFFFFF)

    def _placed(self, array: Array, owner: Array) -> Placed:
        dtype = held(array.dtype)
        known, address = self.places.get(id(owner), (None, 0))
        if not known or known() is not owner:
            address = self.reserve(owner.size * dtype.itemsize)
            self.places[id(owner)] = weakref.ref(owner), address
        if array is not owner:
            address += (array.ctypes.data - owner.ctypes.data) // array.itemsize * dtype.itemsize
        elif not array.flags.forc:
            array = np.ascontiguousarray(array)
        strides = [stride // array.itemsize * dtype.itemsize for stride in array.strides]
        return Placed(array, dtype, address, tuple(strides))


def _owner(array: Array) -> Array:
    """Return the whole array that a view is of, or else the array itself."""
    base = array.base
    if not isinstance(base, np.ndarray) or base.dtype != array.dtype or not base.flags.forc:
        return array
    return base if array.flags.aligned and array.size else array
