"""One processor's share of an image, and the few ways in which processors cooperate."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from archsim.counting import Array, Kernel, Runner, kernel

MAX_PARTS = 2**20  # numbers held at once on the way to a sum


class Rows(NamedTuple):
    """A kernel works on local rows `first` to `last - 1`. Local row 0 is image row `top`."""

    first: int
    last: int
    top: int


@dataclass(frozen=True)
class Band:
    """Rows `start` to `stop - 1` of an image, held with `halo` more on each side that has them."""

    start: int
    stop: int
    halo: int
    height: int  # of the whole image

    def __post_init__(self) -> None:
        if not 0 <= self.start < self.stop <= self.height or self.halo < 0:
            raise ValueError(f"{self} is empty, or lies outside the image")

    @classmethod
    def whole(cls, height: int) -> "Band":
        """Return the one band of an image that is not divided."""
        return cls(0, height, 0, height)

    @property
    def is_whole(self) -> bool:
        """Whether the band is all of the image."""
        return self.stop - self.start == self.height

    @property
    def held(self) -> slice:
        """The rows of the image that local arrays hold."""
        return slice(max(self.start - self.halo, 0), min(self.stop + self.halo, self.height))

    @property
    def depth(self) -> int:
        """How many rows local arrays hold."""
        return int(self.held.stop - self.held.start)

    @property
    def own(self) -> slice:
        """The rows of a local array that are not halo."""
        return slice(self.start - self.held.start, self.stop - self.held.start)

    @property
    def rows(self) -> Rows:
        """The band's own rows, as a kernel takes them."""
        return Rows(self.own.start, self.own.stop, self.held.start)

    def in_blocks(self, side: int) -> "Band":
        """Return this band with square blocks in place of pixels, and a halo of one block."""
        if side == 1:
            return self
        return Band(
            self.start // side, math.ceil(self.stop / side), 1, math.ceil(self.height / side)
        )


class Peers:
    """The processors that hold the other bands. This class is the case of there being none.

    A mapping overrides every method. All processors make the same calls in the same order.
    """

    async def exchange(self, labels: Array, band: Band) -> None:
        """Overwrite the halo rows of `labels` with what their owners hold."""

    async def total(self, count: int) -> int:
        """Return the sum of every processor's count. Being exact, it may be taken in any order."""
        return count

    async def take_sums(self, sums: Array) -> None:
        """Overwrite `sums` with what the band above passed on. The top band leaves it alone."""

    async def pass_sums(self, sums: Array) -> None:
        """Pass `sums` to the band below, then overwrite it with what the bottom band passed on.

        Between taking and passing, a processor adds its own rows. So floats are added in row
        order however the image is divided.
        """


ALONE = Peers()


async def sum_in_row_order(
    runner: Runner,
    band: Band,
    peers: Peers,
    *,
    tile: int,
    shape: tuple[int, ...],
    summer: Kernel[..., None],
    args: tuple[object, ...],
) -> Array:
    """Return a sum of this shape for every `tile` rows of the whole image.

    The kernel `summer(*args, rows, by_row)` gives each row's part. All processors run it at once,
    before they take their turns to add, unless the parts are too many to hold.
    """
    sums = np.zeros((math.ceil(band.height / tile), *shape))
    first, last, top = band.rows
    batch = max(MAX_PARTS // math.prod(shape), 1)  # rows at a time
    for row in range(first, last, batch):
        rows = Rows(row, min(row + batch, last), top)
        by_row = np.zeros((rows.last - row, *shape))
        await runner.run(summer, *args, rows, by_row)
        if row == first:
            await peers.take_sums(sums)
        flat_sums = sums.reshape(len(sums), -1)
        await runner.run(add_rows, by_row.reshape(len(by_row), -1), top + row, tile, flat_sums)
    await peers.pass_sums(sums)
    return sums


@kernel
def add_rows(by_row: Array, start: int, tile: int, sums: Array) -> None:
    """Add each row's part to the sum of its row of tiles. The first is image row `start`."""
    for row in range(len(by_row)):
        total, part = sums[(start + row) // tile], by_row[row]
        for n in range(len(total)):
            total[n] += part[n]
