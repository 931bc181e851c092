"""The score of giving any group of a block's quadrants to any class.

A group's *exponent* is what it would add to the class's quadratic form. That is
I_W(X) + 2 I_B(X, Y), for the group X and the surround Y of the same class (eq. 11, less its last
term). Each `from_` kernel fills `exponents[block, class, group]` for blocks whose first pixels are
`corners` and whose quadrants have this `side`.
"""

from typing import NamedTuple

import numpy as np

from archsim.counting import Array, Runner, kernel
from archsim.segmentation.hierarchy.groups import GROUPS
from archsim.segmentation.hierarchy.models import Models
from archsim.segmentation.hierarchy.options import Options
from archsim.segmentation.hierarchy.pyramid import DIAGONAL, FIRST_LAG, STEPS, level_terms

SURROUND, ELSEWHERE = 4, 5  # where a pixel may be, besides the quadrants 0 to 3


class Evidence(NamedTuple):
    """What the decisions in a window rest on."""

    pixels: Array  # read only to adapt
    centred: Array  # read only for blocks smaller than the leaves, and for PL's correction
    terms: Array
    models: Models
    options: Options


async def score(
    runner: Runner, evidence: Evidence, labels: Array, corners: Array, side: int
) -> Array:
    """Return `scores[block, class, group]`, given the labels around each block."""
    x = evidence.centred
    models = evidence.models
    options = evidence.options
    blocks = labels, corners, side  # the first arguments of every kernel here
    scores = np.zeros((len(corners), len(x), GROUPS))
    if options.method == "scratch" or side < options.leaf:
        source = from_scratch if options.method == "scratch" else from_pixels
        await runner.run(source, *blocks, x, options.lags, models.coefficients, scores)
    else:
        level = level_terms(evidence.terms, options.window // side).copy()
        await runner.run(from_terms, *blocks, level, STEPS, scores)
    if options.functional == "PL":
        offsets = models.textures.offsets
        beta = models.textures.beta[0, 0]  # a window has one tile
        await runner.run(correct, *blocks, x, offsets, beta, offsets.max(initial=0), scores)
    constants = models.constants[options.stages.index(side)]
    await runner.run(normalise, *blocks, constants, models.scales, scores)
    return scores


@kernel
def normalise(
    labels: Array, corners: Array, side: int, constants: Array, scales: Array, scores: Array
) -> None:
    """Turn exponents into log likelihoods."""
    for block in range(len(corners)):
        cut_below = int(corners[block, 0] + 2 * side > labels.shape[0])
        cut_right = int(corners[block, 1] + 2 * side > labels.shape[1])
        for k in range(len(scales)):
            own, constant = scores[block, k], constants[cut_below, cut_right, k]
            for group in range(GROUPS):
                own[group] = constant[group] - scales[k] * own[group]


@kernel
def place(labels: Array, k: int, top: int, left: int, side: int, i: int, j: int) -> int:
    """Return the quadrant that holds pixel (i, j), or else whether it is class k's surround."""
    if not (0 <= i < labels.shape[0] and 0 <= j < labels.shape[1]):
        return ELSEWHERE
    if top <= i < top + 2 * side and left <= j < left + 2 * side:
        return 2 * (i >= top + side) + (j >= left + side)
    return SURROUND if labels[i, j] == k else ELSEWHERE


@kernel
def sum_groups(quadrants: Array, exponents: Array) -> None:
    """Sum, and then clear, a lower triangle of what each quadrant and each pair adds."""
    for q in range(4):
        for earlier in range(1 << q):
            total = exponents[earlier] + quadrants[q, q]
            for p in range(q):
                if earlier >> p & 1:
                    total += quadrants[q, p]
            exponents[earlier | 1 << q] = total
        for p in range(q + 1):
            quadrants[q, p] = 0.0


@kernel
def from_terms(
    labels: Array, corners: Array, side: int, terms: Array, steps: Array, exponents: Array
) -> None:
    """Use one level's terms, and no pixels."""
    quadrants = np.zeros((4, 4))
    for block in range(len(corners)):
        top, left = corners[block, 0], corners[block, 1]
        for k in range(len(terms)):
            for q in range(4):
                i, j = top + q // 2 * side, left + q % 2 * side
                if i >= labels.shape[0] or j >= labels.shape[1]:
                    continue
                row, column, surround = i // side, j // side, 0.0
                for d in range(len(steps)):
                    down, right = steps[d, 0], steps[d, 1]
                    p = place(labels, k, top, left, side, i + down * side, j + right * side)
                    if p < SURROUND:
                        quadrants[max(p, q), min(p, q)] = 2 * terms[k, row, column, 1 + d]
                    elif p == SURROUND:
                        surround += terms[k, row, column, 1 + d]
                    p = place(labels, k, top, left, side, i - down * side, j - right * side)
                    if p == SURROUND:
                        surround += terms[k, row - down, column - right, 1 + d]
                quadrants[q, q] = terms[k, row, column, 0] + 2 * surround
            sum_groups(quadrants, exponents[block, k])


@kernel
def from_pixels(
    labels: Array,
    corners: Array,
    side: int,
    x: Array,
    lags: Array,
    coefficients: Array,
    exponents: Array,
) -> None:
    """Serve blocks that are smaller than the ring's leaves."""
    quadrants = np.zeros((4, 4))
    for block in range(len(corners)):
        top, left = corners[block, 0], corners[block, 1]
        for k in range(len(x)):
            for i in range(top, min(top + 2 * side, labels.shape[0])):
                for j in range(left, min(left + 2 * side, labels.shape[1])):
                    q = place(labels, k, top, left, side, i, j)
                    own = coefficients[k, DIAGONAL] * x[k, i, j]
                    for d in range(len(lags)):
                        weight = coefficients[k, FIRST_LAG + 2 * d + 1]
                        for sign in range(-1, 2, 2):
                            v, w = i + sign * lags[d, 0], j + sign * lags[d, 1]
                            p = place(labels, k, top, left, side, v, w)
                            if p == SURROUND or (p == q and sign > 0):
                                own += weight * x[k, v, w]
                            elif p < q:
                                quadrants[q, p] += weight * x[k, v, w] * x[k, i, j]
                    quadrants[q, q] += own * x[k, i, j]
            sum_groups(quadrants, exponents[block, k])


@kernel
def from_scratch(
    labels: Array,
    corners: Array,
    side: int,
    x: Array,
    lags: Array,
    coefficients: Array,
    exponents: Array,
) -> None:
    """Evaluate eq. 9 anew for every group, as section 3.2.2 supposes for comparison."""
    for block in range(len(corners)):
        top, left = corners[block, 0], corners[block, 1]
        for k in range(len(x)):
            for group in range(1, GROUPS):
                members = group | 1 << SURROUND
                for d in range(-1, len(lags)):  # first the squares
                    down, right = (0, 0) if d < 0 else (lags[d, 0], lags[d, 1])
                    products = 0.0
                    for i in range(top, top + 2 * side):
                        for j in range(left, left + 2 * side):
                            if not group >> place(labels, k, top, left, side, i, j) & 1:
                                continue
                            v, w = i + down, j + right
                            if members >> place(labels, k, top, left, side, v, w) & 1:
                                products += x[k, i, j] * x[k, v, w]
                            v, w = i - down, j - right
                            if place(labels, k, top, left, side, v, w) == SURROUND:
                                products += x[k, i, j] * x[k, v, w]
                    weight = coefficients[k, DIAGONAL if d < 0 else FIRST_LAG + 2 * d + 1]
                    exponents[block, k, group] += weight * products


@kernel
def correct(
    labels: Array,
    corners: Array,
    side: int,
    x: Array,
    offsets: Array,
    beta: Array,
    reach: int,
    exponents: Array,
) -> None:
    """Subtract the correction of section 3.3.2, which turns xᵗB²x into the pseudo-likelihood.

    That form also counts the residual of each pixel outside a region, which is all prediction.
    """
    parts, predictions = np.empty(SURROUND + 1), np.empty(GROUPS)
    for block in range(len(corners)):
        top, left = corners[block, 0], corners[block, 1]
        for k in range(len(x)):
            for i in range(top - reach, top + 2 * side + reach):
                for j in range(left - reach, left + 2 * side + reach):
                    q = place(labels, k, top, left, side, i, j)
                    inland = reach <= (i - top) % side < side - reach
                    inland = inland and reach <= (j - left) % side < side - reach
                    if q == SURROUND or (inland and q < SURROUND):
                        continue
                    for p in range(len(parts)):
                        parts[p] = 0.0
                    for d in range(len(offsets)):
                        for sign in range(-1, 2, 2):
                            v, w = i + sign * offsets[d, 0], j + sign * offsets[d, 1]
                            p = place(labels, k, top, left, side, v, w)
                            if p != ELSEWHERE:
                                parts[p] += beta[k, d] * x[k, v, w]
                    predictions[0] = parts[SURROUND]
                    for p in range(4):
                        for earlier in range(1 << p):
                            predictions[earlier | 1 << p] = predictions[earlier] + parts[p]
                    for group in range(GROUPS):
                        if not group >> q & 1:
                            exponents[block, k, group] -= predictions[group] ** 2
