"""The correction of section 3.3.2, which turns xᵗB²x into the pseudo-likelihood.

That form also counts the residual of each pixel outside a region, which is all prediction. With a
bit b for whether each quadrant is in the group, a pixel's square is (1 − b_own)(s + Σ b a)², where
s is its prediction from the surround and a that from a quadrant. The squares are summed as a
polynomial in the bits, which is then evaluated for every group. Its constant changes no choice,
and is left out.
"""

from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from archsim.counting import Array, kernel
from archsim.segmentation.fields.neighbourhoods import neighbours, reach
from archsim.segmentation.hierarchy.blocks import MARGIN, Blocks, cut_of
from archsim.segmentation.hierarchy.groups import GROUPS

NO_QUADRANT = GROUPS  # the bit of a pixel outside the parent, which is in no group

# The columns of the tables. A pixel's taps start with those outside the parent.
ROW, COLUMN = 0, 1
OWN_BIT, FIRST_TAP, FIRST_INNER_TAP, END_TAP = 2, 3, 4, 5
PAIR, ENDS_BIT = 2, 3


class Frontier(NamedTuple):
    """The pixels that have a neighbour in a quadrant not their own, or are in one at its edge.

    A tap is one such neighbour. The last tap in each quadrant holds its bit, and the others 0.
    Rows and columns count from the parent's first pixel.
    """

    starts: Array  # of the pixels, for each way in which the image's edge may cut the parent
    pixels: Array
    taps: Array


@lru_cache(maxsize=64)
def frontier(order: int, side: int, shape: tuple[int, int]) -> Frontier:
    """Return the frontier of a parent of quadrants of this side, in a window of this shape."""
    steps = neighbours(order).tolist()
    starts = [0]
    pixels: list[tuple[int, ...]] = []
    taps: list[tuple[int, ...]] = []
    for cuts in product((0, 1), (0, 1)):
        height, width = (
            length % (2 * side) if cut else 2 * side
            for length, cut in zip(shape, cuts, strict=True)
        )

        def bit(i: int, j: int, height: int = height, width: int = width) -> int:
            is_inside = 0 <= i < height and 0 <= j < width
            return 1 << (2 * (i // side) + j // side) if is_inside else NO_QUADRANT

        for i, j in _near_edges(side, height, width, reach(order)):
            by_bit: dict[int, list[tuple[int, ...]]] = {}
            for n, (down, right) in enumerate(steps):
                tap = i + down, j + right, n % (len(steps) // 2)
                by_bit.setdefault(bit(i + down, j + right), []).append(tap)
            outer = by_bit.pop(NO_QUADRANT, [])
            by_bit.pop(bit(i, j), None)
            if not by_bit and (not outer or bit(i, j) == NO_QUADRANT):
                continue
            first_tap = len(taps)
            taps += [(*tap, 0) for tap in outer]
            for quadrant_bit, (*earlier, last) in by_bit.items():
                taps += [*((*tap, 0) for tap in earlier), (*last, quadrant_bit)]
            pixels.append((i, j, bit(i, j), first_tap, first_tap + len(outer), len(taps)))
        starts.append(len(pixels))
    return Frontier(np.array(starts), np.array(pixels), np.array(taps))


def _near_edges(side: int, height: int, width: int, margin: int) -> list[tuple[int, int]]:
    """Return the pixels that are within a margin of an edge of a quadrant."""

    def lines(length: int) -> set[int]:
        edges = 0, min(side, length), length
        return {edge + step for edge in edges for step in range(-margin, margin)}

    near_rows = product(lines(height), range(-margin, width + margin))
    near_columns = product(range(-margin, height + margin), lines(width))
    return sorted({*near_rows, *near_columns})


@kernel
def correct(
    blocks: Blocks,
    corners: Array,
    centred: Array,
    frontier: Frontier,
    betas: Array,
    scales: Array,
    scores: Array,
) -> None:
    """Take the squares that xᵗB²x has to spare out of `scores[parent, class, group]`."""
    labels, side, shift, height, width, _, _ = blocks
    starts, pixels, taps = frontier
    polynomial = np.zeros(2 * GROUPS)  # by the bits of a monomial. The upper half is not used
    parts = np.empty(4)
    part_bits = np.empty(4, np.int64)
    for parent in range(len(corners)):
        top = corners[parent, 0] * side
        left = corners[parent, 1] * side
        cut = cut_of(blocks, corners[parent, 0], corners[parent, 1])
        first = starts[cut]
        end = starts[cut + 1]
        for k in range(len(scales)):
            x = centred[k]
            beta = betas[k]
            for n in range(first, end):
                pixel = pixels[n]
                own = pixel[OWN_BIT]
                if own == NO_QUADRANT:
                    i = top + pixel[ROW]
                    j = left + pixel[COLUMN]
                    label = labels[MARGIN + (i >> shift), MARGIN + (j >> shift)]
                    if label == k and i < height and j < width:
                        continue
                inner = pixel[FIRST_INNER_TAP]
                surround = 0.0
                for t in range(pixel[FIRST_TAP], inner):
                    tap = taps[t]
                    i = top + tap[ROW]
                    j = left + tap[COLUMN]
                    if labels[MARGIN + (i >> shift), MARGIN + (j >> shift)] == k:
                        surround += beta[tap[PAIR]] * x[i, j]
                polynomial[own] -= surround * surround
                touched = 0
                part = 0.0
                for t in range(inner, pixel[END_TAP]):
                    tap = taps[t]
                    part += beta[tap[PAIR]] * x[top + tap[ROW], left + tap[COLUMN]]
                    bit = tap[ENDS_BIT]
                    if bit:
                        term = part * (part + surround + surround)
                        polynomial[bit] += term
                        polynomial[bit | own] -= term
                        for earlier in range(touched):
                            both = bit | part_bits[earlier]
                            term = (part + part) * parts[earlier]
                            polynomial[both] += term
                            polynomial[both | own] -= term
                        parts[touched] = part
                        part_bits[touched] = bit
                        touched += 1
                        part = 0.0
            add_polynomial(polynomial, scales[k], scores[parent, k])


@kernel
def add_polynomial(polynomial: Array, scale: float, scores: Array) -> None:
    """Add a multiple of the polynomial's value at each group to its score, and clear it."""
    for bit in (1, 2, 4, 8):
        group = bit
        while group < GROUPS:
            polynomial[group] += polynomial[group ^ bit]
            group = (group + 1) | bit
    for group in range(1, GROUPS):
        scores[group] += scale * polynomial[group]
        polynomial[group] = 0.0
