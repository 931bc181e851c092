"""The neighbour sets of section 2, and the codes that keep neighbours apart."""

from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from archsim.counting import Array, kernel

_ADDED_BY_ORDER: tuple[list[tuple[int, int]], ...] = (
    [],
    [(1, 0), (0, 1)],
    [(1, 1), (1, -1)],
    [(2, 0), (0, 2)],
    [(2, 1), (2, -1), (1, 2), (1, -2)],
    [(2, 2), (2, -2)],
    [(3, 0), (0, 3)],
)
_OFFSETS = tuple(chain(*_ADDED_BY_ORDER))
PAIRS = tuple(accumulate(map(len, _ADDED_BY_ORDER)))  # of neighbours, by order
_PERIOD_AND_SKEW = ((1, 0), (2, 1), (4, 2), (5, 2), (8, 3), (9, 3), (10, 3))  # of codes, by order


def offsets(order: int) -> Array:
    """Return one (row, column) offset of each ± pair of neighbours (section 2), as [pair, 2].

    Lower orders come first. Order 0 is white noise, which has no neighbours.
    """
    if not 0 <= order < len(PAIRS):
        raise ValueError(f"the order must be from 0 (white noise) to 6, not {order}")
    return np.array(_OFFSETS[: PAIRS[order]], np.int64).reshape(-1, 2)


def neighbours(order: int) -> Array:
    """Return the offsets, and then their negatives."""
    return np.concatenate([offsets(order), -offsets(order)])


def check_pair_count(pairs: int) -> None:
    """Refuse a number of coefficients that no order has."""
    if pairs not in PAIRS:
        raise ValueError(f"orders 0 to 6 have {PAIRS} coefficients, and none has {pairs}")


def order_of(pairs: int) -> int:
    """Return the order that has this many ± pairs of neighbours."""
    check_pair_count(pairs)
    return PAIRS.index(pairs)


def reach(order: int) -> int:
    """Return how many rows or columns away the farthest neighbour is."""
    return int(offsets(order).max(initial=0))


class Code(NamedTuple):
    """The pixels (i, j) for which (j + skew·i) mod period is `number`."""

    number: int
    period: int
    skew: int


def codes(order: int) -> list[Code]:
    """Divide the pixels into the fewest codes, none of which holds a pair of neighbours."""
    period, skew = _PERIOD_AND_SKEW[order]
    return [Code(number, period, skew) for number in range(period)]


EVERY_PIXEL = codes(0)[0]


@kernel
def first_column(code: Code, i: int) -> int:
    """Return where a code starts in image row i. It recurs every `period` columns."""
    return (code.number - code.skew * i) % code.period
