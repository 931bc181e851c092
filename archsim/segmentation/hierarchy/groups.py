"""A block's quadrants, and the rectangles whose determinants stand for any group of them (Fig. 7).

A group is a mask of four bits: north-west, north-east, south-west and south-east, lowest first.
"""

from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from archsim.counting import Array

GROUPS = 16
WHOLE = GROUPS - 1
ROWS = 0b0011, 0b1100
COLUMNS = 0b0101, 0b1010


class Pieces(NamedTuple):
    """`shares[stage, cut below, cut at the right, group, r]` counts `rectangles[r]` in a group."""

    rectangles: Array
    shares: Array


@lru_cache(maxsize=32)
def pieces(stages: tuple[int, ...], shape: tuple[int, int]) -> Pieces:
    """Divide every group at every stage, and again for blocks that the image's edge cuts."""
    rows, columns = shape
    shares: dict[tuple[int, int], Array] = {}  # by the size of a rectangle
    for (stage, side), cut_below, cut_right in product(enumerate(stages), (0, 1), (0, 1)):
        heights = _halves(side, rows, cut_below)
        widths = _halves(side, columns, cut_right)
        in_image = sum(1 << q for q in range(4) if heights[q // 2] and widths[q % 2])
        for group in range(GROUPS):
            for rectangle, share in _divided(group & in_image):
                size = _extent(rectangle, ROWS, heights), _extent(rectangle, COLUMNS, widths)
                if size not in shares:
                    shares[size] = np.zeros((len(stages), 2, 2, GROUPS))
                shares[size][stage, cut_below, cut_right, group] += share
    return Pieces(np.array(list(shares)), np.stack(list(shares.values()), axis=-1))


def _extent(rectangle: int, lines: tuple[int, int], lengths: tuple[int, int]) -> int:
    """Return a rectangle's height or width: the sum over the rows or columns that it touches."""
    return sum(length for line, length in zip(lines, lengths, strict=True) if rectangle & line)


def _halves(side: int, length: int, cut: int) -> tuple[int, int]:
    """Return the lengths of a block's two halves, where the image's edge may `cut` it short."""
    both = length % (2 * side) if cut else 2 * side
    return min(both, side), max(both - side, 0)


def _divided(group: int) -> list[tuple[int, float]]:
    """Return rectangles that make up a group. An L is cut both ways, so as to favour neither."""
    if group in (WHOLE, *ROWS, *COLUMNS):
        return [(group, 1.0)]
    return [(group & line, 0.5) for line in (*ROWS, *COLUMNS) if group & line]
