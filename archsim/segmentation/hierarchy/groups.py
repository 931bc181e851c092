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
ROWS, COLUMNS = (0b0011, 0b1100), (0b0101, 0b1010)


class Pieces(NamedTuple):
    """`shares[stage, cut below, cut at the right, group, r]` counts `rectangles[r]` in a group."""

    rectangles: Array
    shares: Array


@lru_cache(maxsize=32)
def pieces(stages: tuple[int, ...], shape: tuple[int, int]) -> Pieces:
    """Divide every group at every stage, and again for blocks that the image's edge cuts."""
    found: dict[tuple[int, int], Array] = {}
    for (stage, side), below, right in product(enumerate(stages), (0, 1), (0, 1)):
        heights, widths = _halves(side, shape[0], below), _halves(side, shape[1], right)
        real = sum(1 << q for q in range(4) if heights[q // 2] and widths[q % 2])
        for group in range(GROUPS):
            for rectangle, share in _divided(group & real):
                height = sum(h for h, row in zip(heights, ROWS, strict=True) if rectangle & row)
                width = sum(w for w, col in zip(widths, COLUMNS, strict=True) if rectangle & col)
                if (height, width) not in found:
                    found[height, width] = np.zeros((len(stages), 2, 2, GROUPS))
                found[height, width][stage, below, right, group] += share
    return Pieces(np.array(list(found)), np.stack(list(found.values()), axis=-1))


def _halves(side: int, length: int, cut: int) -> tuple[int, int]:
    both = length % (2 * side) if cut else 2 * side
    return min(both, side), max(both - side, 0)


def _divided(group: int) -> list[tuple[int, float]]:
    """Return rectangles that make up a group. An L is cut both ways, so as to favour neither."""
    if group in (WHOLE, *ROWS, *COLUMNS):
        return [(group, 1.0)]
    return [(group & line, 0.5) for line in (*ROWS, *COLUMNS) if group & line]
