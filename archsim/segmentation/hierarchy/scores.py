"""The score of giving any group of a block's quadrants to any class.

A group's *exponent* is what it would add to the class's quadratic form. That is
I_W(X) + 2 I_B(X, Y), for the group X and the surround Y of the same class (eq. 11, less its last
term). Each `from_` kernel fills `scores[parent, class, group]`, for the parents whose first
quadrants are the blocks listed in `corners`.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from archsim.counting import Array, Kernel, Runner, kernel
from archsim.segmentation.fields.neighbourhoods import order_of
from archsim.segmentation.hierarchy.blocks import MARGIN, Blocks, cut_of
from archsim.segmentation.hierarchy.correction import correct, frontier
from archsim.segmentation.hierarchy.generated import generated_kernel, indented, plus
from archsim.segmentation.hierarchy.groups import GROUPS
from archsim.segmentation.hierarchy.models import Models
from archsim.segmentation.hierarchy.options import Options
from archsim.segmentation.hierarchy.pyramid import (
    BELOW,
    BELOW_LEFT,
    BELOW_RIGHT,
    DIAGONAL,
    FIRST_LAG,
    RIGHT,
    WITHIN,
    level_terms,
)

SURROUND, ELSEWHERE = 4, 5  # where a pixel may be, besides the quadrants 0 to 3
QUADRANTS = {"nw": (0, 0), "ne": (0, 1), "sw": (1, 0), "se": (1, 1)}
MAX_UNROLLED_LAGS = 12  # beyond which straight code takes too long to compile


class Evidence(NamedTuple):
    """What the decisions in a window rest on."""

    pixels: Array  # read only to adapt
    centred: Array  # read only if `options.reads_centred`
    terms: Array  # read only at `options.levels_read`
    models: Models
    options: Options


async def score(runner: Runner, evidence: Evidence, blocks: Blocks, corners: Array) -> Array:
    """Return `scores[parent, class, group]`, given the labels around each parent."""
    x = evidence.centred
    models = evidence.models
    options = evidence.options
    side = blocks.side
    scores = np.empty((len(corners), len(models.scales), GROUPS))
    constants = models.constants[models.stages.index(side)].reshape(-1, *scores.shape[1:])
    # Every `from_` kernel starts with these arguments.
    common = blocks, corners, constants, models.scales, scores
    if options.method == "scratch":
        await runner.run(from_scratch, *common, x, models.coefficients, options.lags)
    elif side >= options.leaf:
        await runner.run(from_terms, *common, level_terms(evidence.terms, options.window // side))
    elif side == 1 and len(options.lags) <= MAX_UNROLLED_LAGS:
        await runner.run(_from_single_pixels(options), *common, x, models.coefficients)
    else:
        await runner.run(from_pixels, *common, x, models.coefficients, options.lags)
    order = order_of(len(models.textures.offsets))
    if options.functional == "PL" and order:
        edges = frontier(order, side, models.shape)
        beta = models.textures.beta[0, 0]  # a window has one tile
        await runner.run(correct, blocks, corners, x, edges, beta, models.scales, scores)
    return scores


@kernel
def score_groups(
    nw: float,
    ne: float,
    sw: float,
    se: float,
    nw_ne: float,
    nw_sw: float,
    nw_se: float,
    ne_sw: float,
    ne_se: float,
    sw_se: float,
    constants: Array,
    scale: float,
    scores: Array,
) -> None:
    """Score every group, given what each quadrant and each pair of them adds to the exponent."""
    north = nw + ne + nw_ne
    west = nw + sw + nw_sw
    rising = ne + sw + ne_sw
    all_but_se = north + sw + nw_sw + ne_sw
    scores[0b0000] = 0.0
    scores[0b0001] = constants[0b0001] - scale * nw
    scores[0b0010] = constants[0b0010] - scale * ne
    scores[0b0011] = constants[0b0011] - scale * north
    scores[0b0100] = constants[0b0100] - scale * sw
    scores[0b0101] = constants[0b0101] - scale * west
    scores[0b0110] = constants[0b0110] - scale * rising
    scores[0b0111] = constants[0b0111] - scale * all_but_se
    scores[0b1000] = constants[0b1000] - scale * se
    scores[0b1001] = constants[0b1001] - scale * (nw + se + nw_se)
    scores[0b1010] = constants[0b1010] - scale * (ne + se + ne_se)
    scores[0b1011] = constants[0b1011] - scale * (north + se + nw_se + ne_se)
    scores[0b1100] = constants[0b1100] - scale * (sw + se + sw_se)
    scores[0b1101] = constants[0b1101] - scale * (west + se + nw_se + sw_se)
    scores[0b1110] = constants[0b1110] - scale * (rising + se + ne_se + sw_se)
    scores[0b1111] = constants[0b1111] - scale * (all_but_se + se + nw_se + ne_se + sw_se)


@kernel
def from_terms(
    blocks: Blocks, corners: Array, constants: Array, scales: Array, scores: Array, terms: Array
) -> None:
    """Use one level's terms, and no pixels. Twelve blocks surround a parent."""
    labels = blocks.labels
    for parent in range(len(corners)):
        i = corners[parent, 0]
        j = corners[parent, 1]
        own_constants = constants[cut_of(blocks, i, j)]
        above = labels[i + (MARGIN - 1)]
        upper = labels[i + MARGIN]
        lower = labels[i + (MARGIN + 1)]
        below = labels[i + (MARGIN + 2)]
        left = j + MARGIN
        for k in range(len(terms)):
            level = terms[k]
            nw = level[i, j]
            ne = level[i, j + 1]
            sw = level[i + 1, j]
            se = level[i + 1, j + 1]
            nw_surround = ne_surround = sw_surround = se_surround = 0.0
            if above[left - 1] == k:
                nw_surround += level[i - 1, j - 1, BELOW_RIGHT]
            if above[left] == k:
                other = level[i - 1, j]
                nw_surround += other[BELOW]
                ne_surround += other[BELOW_RIGHT]
            if above[left + 1] == k:
                other = level[i - 1, j + 1]
                nw_surround += other[BELOW_LEFT]
                ne_surround += other[BELOW]
            if above[left + 2] == k:
                ne_surround += level[i - 1, j + 2, BELOW_LEFT]
            if upper[left - 1] == k:
                other = level[i, j - 1]
                nw_surround += other[RIGHT]
                sw_surround += other[BELOW_RIGHT]
            if upper[left + 2] == k:
                ne_surround += ne[RIGHT]
                se_surround += level[i, j + 2, BELOW_LEFT]
            if lower[left - 1] == k:
                nw_surround += nw[BELOW_LEFT]
                sw_surround += level[i + 1, j - 1, RIGHT]
            if lower[left + 2] == k:
                ne_surround += ne[BELOW_RIGHT]
                se_surround += se[RIGHT]
            if below[left - 1] == k:
                sw_surround += sw[BELOW_LEFT]
            if below[left] == k:
                sw_surround += sw[BELOW]
                se_surround += se[BELOW_LEFT]
            if below[left + 1] == k:
                sw_surround += sw[BELOW_RIGHT]
                se_surround += se[BELOW]
            if below[left + 2] == k:
                se_surround += se[BELOW_RIGHT]
            score_groups(
                nw[WITHIN] + 2 * nw_surround,
                ne[WITHIN] + 2 * ne_surround,
                sw[WITHIN] + 2 * sw_surround,
                se[WITHIN] + 2 * se_surround,
                2 * nw[RIGHT],
                2 * nw[BELOW],
                2 * nw[BELOW_RIGHT],
                2 * ne[BELOW_LEFT],
                2 * ne[BELOW],
                2 * sw[RIGHT],
                own_constants[k],
                scales[k],
                scores[parent, k],
            )


@lru_cache(maxsize=64)
def _from_single_pixels(options: Options) -> Kernel[..., None]:
    """Return straight code for quadrants that are single pixels."""
    weights = {}  # the source of the doubled coefficient at each lag
    for n, (down, right) in enumerate(options.lags.tolist()):
        weights[down, right] = weights[-down, -right] = f"weights[{FIRST_LAG + 2 * n + 1}]"

    def pair(one: str, other: str) -> str:
        weight = weights.get(tuple(np.subtract(QUADRANTS[one], QUADRANTS[other])))
        return f"{weight} * {one} * {other}" if weight else "0.0"

    each_class = ["x = centred[k]", "weights = matrices[k]"]
    for name, (row, column) in QUADRANTS.items():
        each_class.append(f"{name} = x[{plus('i', row)}, {plus('j', column)}]")
        each_class.append(f"{name}_sum = weights[{DIAGONAL}] * {name}")
    each_class += _surround_sums(weights)
    exponents = [f"{name}_sum * {name}" for name in QUADRANTS]
    exponents += [pair(one, other) for one, other in combinations(QUADRANTS, 2)]
    each_class += [
        "score_groups(",
        *(f"    {exponent}," for exponent in exponents),
        "    own_constants[k], scales[k], scores[parent, k],",
        ")",
    ]
    lines = [
        "def from_single_pixels(blocks, corners, constants, scales, scores, centred, matrices):",
        "    labels = blocks.labels",
        "    for parent in range(len(corners)):",
        "        i = corners[parent, 0]",
        "        j = corners[parent, 1]",
        "        own_constants = constants[cut_of(blocks, i, j)]",
        "        for k in range(len(centred)):",
        *indented(each_class, 3),
    ]
    return generated_kernel("from_single_pixels", lines, cut_of=cut_of, score_groups=score_groups)


def _surround_sums(weights: dict[tuple[int, int], str]) -> Iterator[str]:
    """Yield the source that adds each pixel of the surround to the sums of those that it meets."""
    for row in range(-MARGIN, MARGIN + 2):
        tests = []
        for column in range(-MARGIN, MARGIN + 2):
            additions = [
                f"    {name}_sum += {weights[row - down, column - right]} * other"
                for name, (down, right) in QUADRANTS.items()
                if (row - down, column - right) in weights
            ]
            if additions and (row, column) not in QUADRANTS.values():
                tests.append(f"if row[{plus('j', MARGIN + column)}] == k:")
                tests.append(f"    other = x[{plus('i', row)}, {plus('j', column)}]")
                tests += additions
        if tests:
            yield f"row = labels[{plus('i', MARGIN + row)}]"
            yield from tests


@kernel
def place(blocks: Blocks, k: int, top: int, left: int, i: int, j: int) -> int:
    """Return the quadrant that holds pixel (i, j), or else whether it is class k's surround.

    The parent's first quadrant is the block (top, left).
    """
    if i >= blocks.height or j >= blocks.width:
        return ELSEWHERE
    row = i >> blocks.shift
    column = j >> blocks.shift
    if 0 <= row - top < 2 and 0 <= column - left < 2:
        return 2 * (row - top) + column - left
    return SURROUND if blocks.labels[MARGIN + row, MARGIN + column] == k else ELSEWHERE


@kernel
def from_pixels(
    blocks: Blocks,
    corners: Array,
    constants: Array,
    scales: Array,
    scores: Array,
    x: Array,
    coefficients: Array,
    lags: Array,
) -> None:
    """Serve the other blocks that are smaller than the ring's leaves, at high orders."""
    side = blocks.side
    for parent in range(len(corners)):
        top = corners[parent, 0]
        left = corners[parent, 1]
        own_constants = constants[cut_of(blocks, top, left)]
        for k in range(len(x)):
            sums = np.zeros((4, 4))  # for each quadrant, and each pair, as a lower triangle
            for i in range(top * side, min((top + 2) * side, blocks.height)):
                for j in range(left * side, min((left + 2) * side, blocks.width)):
                    q = place(blocks, k, top, left, i, j)
                    own = coefficients[k, DIAGONAL] * x[k, i, j]
                    for d in range(len(lags)):
                        weight = coefficients[k, FIRST_LAG + 2 * d + 1]
                        for sign in range(-1, 2, 2):
                            v, w = i + sign * lags[d, 0], j + sign * lags[d, 1]
                            p = place(blocks, k, top, left, v, w)
                            if p == SURROUND or (p == q and sign > 0):
                                own += weight * x[k, v, w]
                            elif p < q:
                                sums[q, p] += weight * x[k, v, w] * x[k, i, j]
                    sums[q, q] += own * x[k, i, j]
            score_groups(
                sums[0, 0],
                sums[1, 1],
                sums[2, 2],
                sums[3, 3],
                sums[1, 0],
                sums[2, 0],
                sums[3, 0],
                sums[2, 1],
                sums[3, 1],
                sums[3, 2],
                own_constants[k],
                scales[k],
                scores[parent, k],
            )


@kernel
def from_scratch(
    blocks: Blocks,
    corners: Array,
    constants: Array,
    scales: Array,
    scores: Array,
    x: Array,
    coefficients: Array,
    lags: Array,
) -> None:
    """Evaluate eq. 9 anew for every group, as section 3.2.2 supposes for comparison."""
    side = blocks.side
    for parent in range(len(corners)):
        top = corners[parent, 0]
        left = corners[parent, 1]
        own_constants = constants[cut_of(blocks, top, left)]
        for k in range(len(x)):
            for group in range(GROUPS):
                members = group | 1 << SURROUND
                exponent = 0.0
                for d in range(-1, len(lags) if group else -1):  # first the squares
                    down, right = (0, 0) if d < 0 else (lags[d, 0], lags[d, 1])
                    products = 0.0
                    for i in range(top * side, (top + 2) * side):
                        for j in range(left * side, (left + 2) * side):
                            if not group >> place(blocks, k, top, left, i, j) & 1:
                                continue
                            v, w = i + down, j + right
                            if members >> place(blocks, k, top, left, v, w) & 1:
                                products += x[k, i, j] * x[k, v, w]
                            v, w = i - down, j - right
                            if place(blocks, k, top, left, v, w) == SURROUND:
                                products += x[k, i, j] * x[k, v, w]
                    weight = coefficients[k, DIAGONAL if d < 0 else FIRST_LAG + 2 * d + 1]
                    exponent += weight * products
                scores[parent, k, group] = own_constants[k, group] - scales[k] * exponent
