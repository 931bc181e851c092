"""Lanes share nothing: each has its own copy of any array that a kernel writes."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress
from typing import Any

import numpy as np

from archsim.counting import Array, Format, Kernel, KernelError, PerLane, layout, owner_of


class LaneCopies:
    """The copies of one bank.

    While the lanes' copies of an array agree, the array itself stands for them all. Once they
    differ, it shows lane 0's and is read-only, since a change to it could not be told from that.
    """

    def __init__(self, lanes: int) -> None:
        self._lanes = lanes
        self._writers: dict[object, bool] = {}  # by kernel and layout
        self._differing: dict[int, tuple[Array, Array]] = {}  # an array and its copies, by `id`
        self._locked: dict[int, Array] = {}  # those arrays and their views

    def may_matter(self, kernel: Kernel[..., Any], args: tuple[Any, ...], format: Format) -> bool:
        """Say whether a call could write to an array, or read one of which there are copies."""
        if self._differing:
            return True
        key = kernel, layout(args)
        if key not in self._writers:
            self._writers[key] = any(_writes(kernel, args, format))
        return self._writers[key]

    @contextmanager
    def given(
        self, kernel: Kernel[..., Any], args: tuple[Any, ...], format: Format
    ) -> Iterator[tuple[Any, ...]]:
        """Give the arguments for one call, in which each lane writes only what is its own."""
        args = tuple(map(self._for_lanes, args))
        writes = _writes(kernel, args, format)
        for name, arg, is_written in zip(kernel.source.parameters, args, writes, strict=True):
            if is_written and isinstance(arg, np.ndarray):
                self._copy(owner_of(arg))
            elif is_written and not isinstance(arg, PerLane):
                raise KernelError(
                    f"every lane of {kernel.source.name} would write to the same array in the "
                    f"tuple `{name}`: pass that array by itself"
                )
        written = list(compress(_values(args), writes))
        yield tuple(_apart_from(written, self._for_lanes(arg)) for arg in args)
        self._compare([arg for arg in args if isinstance(arg, np.ndarray)])

    def unlock(self) -> None:
        """Let every array be written again, at the end of the run."""
        for array in self._locked.values():
            array.flags.writeable = True
        self._locked.clear()

    def _copy(self, owner: Array) -> None:
        if id(owner) not in self._differing:
            copies = np.empty((self._lanes, owner.nbytes), np.uint8)
            copies[:] = _bytes_of(owner)
            self._differing[id(owner)] = owner, copies

    def _for_lanes(self, arg: Any) -> Any:
        """Return an argument, or the same view of each lane's copy if there are copies."""
        if not self._differing or isinstance(arg, PerLane):
            return arg
        if isinstance(arg, tuple):
            if any(self._for_lanes(item) is not item for item in arg):
                raise KernelError("an array that differs among the lanes cannot be in a tuple")
            return arg
        if not isinstance(arg, np.ndarray) or id(owner_of(arg)) not in self._differing:
            return arg
        owner, copies = self._differing[id(owner_of(arg))]
        offset = arg.ctypes.data - owner.ctypes.data
        shape = self._lanes, *arg.shape
        return PerLane(np.ndarray(shape, arg.dtype, copies, offset, (owner.nbytes, *arg.strides)))

    def _compare(self, views: list[Array]) -> None:
        for key, (owner, copies) in list(self._differing.items()):
            owner.flags.writeable = True
            _bytes_of(owner)[:] = copies[0]
            if (copies == copies[0]).all():
                del self._differing[key]
            else:
                self._locked[key] = owner
        self._locked |= {id(view): view for view in views if id(owner_of(view)) in self._differing}
        for key, array in list(self._locked.items()):
            array.flags.writeable = id(owner_of(array)) not in self._differing
            if array.flags.writeable:
                del self._locked[key]


def _values(args: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(arg.values if isinstance(arg, PerLane) else arg for arg in args)


def _writes(kernel: Kernel[..., Any], args: tuple[Any, ...], format: Format) -> tuple[bool, ...]:
    per_lane = tuple(isinstance(arg, PerLane) for arg in args)
    return kernel.call_for(_values(args), format, per_lane).writes


def _bytes_of(owner: Array) -> Array:
    return owner.ravel(order="K").view(np.uint8)


def _apart_from(written: list[Array], arg: Any) -> Any:
    """Return an argument that all lanes read, as it is before any of them has written."""
    if isinstance(arg, np.ndarray) and any(np.may_share_memory(arg, each) for each in written):
        return arg.copy()
    if isinstance(arg, tuple) and not isinstance(arg, PerLane):
        return tuple.__new__(type(arg), [_apart_from(written, item) for item in arg])
    return arg
