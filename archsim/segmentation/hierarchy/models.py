"""Each class's parameters, in the form that the ring and the decisions use.

Under every functional, a region x of class k scores `constant − scales[k] × xᵗAx`, where A has
one entry for each lag. A is B for L and LW, B² for PL, and the identity for PL-all, whose x are
residuals. Models are made from Gaussian fields or auto-binary textures.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from archsim.counting import Array, Runner, directly, kernel
from archsim.segmentation.fields import Field, Prior, log_determinant, offsets, reach
from archsim.segmentation.fields.textures import Textures, pack
from archsim.segmentation.hierarchy.groups import pieces
from archsim.segmentation.hierarchy.options import Options
from archsim.segmentation.hierarchy.pyramid import DIAGONAL, FIRST_LAG, ONE, TWO

HELIX_ROWS = 40  # half to forget its start, and half to measure
HELIX_WIDTHS = (6, 13, 7, 6)  # by the neighbours' reach, so that a state has at most 18 bits


class Models(NamedTuple):
    """All that a window of one shape needs to know of the classes."""

    shape: tuple[int, int]  # of the part of the window that is in the image
    textures: Textures
    coefficients: Array  # [class, coefficient]: see pyramid.py
    scales: Array  # [class]
    stages: tuple[int, ...]  # the sides of the blocks that they can score
    constants: Array  # [stage, cut below, cut at the right, class, group]: see groups.py


def gaussian_models(fields: Sequence[Field], shape: tuple[int, int], options: Options) -> Models:
    """Prepare fields for a window. This is set-up, and is not counted."""
    textures = pack(fields, shape)
    for k, field in enumerate(fields):
        if field.order > options.order:
            raise ValueError(f"class {k} has order {field.order}, but order is {options.order}")
    rectangles = pieces(options.stages, shape).rectangles
    determinants = np.zeros((len(fields), len(rectangles)))
    if options.functional == "L":
        for k, field in enumerate(fields):
            determinants[k] = [log_determinant(field, *size) for size in rectangles]
    return directly(fold, textures, determinants, shape, options.stages, options)


async def fold(
    runner: Runner,
    textures: Textures,
    determinants: Array,
    shape: tuple[int, int],
    stages: tuple[int, ...],
    options: Options,
) -> Models:
    """Return the models, given ln|B| for each class and each of the `pieces`' rectangles."""
    classes = len(determinants)
    rectangles, shares = pieces(stages, shape)
    coefficients = np.zeros((classes, FIRST_LAG + 2 * len(options.lags)))
    coefficients[:, [ONE, TWO]] = 1, 2
    factors = _factors(textures.offsets, options)
    await runner.run(fold_matrix, textures.beta[0, 0], factors, coefficients)
    *kinds_of_block, groups, _ = shares.shape
    scales = np.empty(classes)
    constants = np.zeros((*kinds_of_block, classes, groups))
    await runner.run(
        fold_constants,
        textures.variance[0, 0],
        determinants,
        rectangles,
        shares.reshape(-1, groups, len(rectangles)),
        scales,
        constants.reshape(-1, classes, groups),
    )
    return Models(shape, textures, coefficients, scales, stages, constants)


def _factors(offsets: Array, options: Options) -> Array:
    """Return rows (coefficient, a, b): it sums the products of B's entries a and b.

    Entry -1 is the diagonal, and entry n is at the nth offset or its opposite.
    """
    lags = [(0, 0), *map(tuple, options.lags)]
    diagonal = -1, np.zeros(2, int)
    entries = [diagonal, *enumerate(offsets), *enumerate(-offsets)]
    first_factors = entries if options.functional == "PL" else [diagonal]  # B², or else B
    rows = []
    for (a, start), (b, end) in product(first_factors, entries):
        lag = tuple(end - start)
        if lag in lags:
            rows.append((DIAGONAL + 2 * lags.index(lag), a, b))
    return np.array(rows)


@kernel
def fold_matrix(beta: Array, factors: Array, coefficients: Array) -> None:
    """Add each class's entries of A, and their doubles, to its coefficients."""
    for k in range(len(coefficients)):
        for n in range(len(factors)):
            a, b = factors[n, 1], factors[n, 2]
            entry = (1.0 if a < 0 else -beta[k, a]) * (1.0 if b < 0 else -beta[k, b])
            coefficients[k, factors[n, 0]] += entry
            coefficients[k, factors[n, 0] + 1] += 2 * entry


@kernel
def fold_constants(
    variance: Array,
    determinants: Array,
    rectangles: Array,
    shares: Array,
    scales: Array,
    constants: Array,
) -> None:
    """Sum the part of eq. 8 that is free of the data over each group's rectangles."""
    for k in range(len(scales)):
        scales[k] = 0.5 / variance[k]
        per_pixel = math.log(2 * math.pi * variance[k])
        for r in range(len(rectangles)):
            constant = 0.5 * (determinants[k, r] - rectangles[r, 0] * rectangles[r, 1] * per_pixel)
            for block in range(len(shares)):
                for group in range(shares.shape[1]):
                    if shares[block, group, r]:
                        constants[block, k, group] += shares[block, group, r] * constant


def binary_models(textures: Sequence[Prior], shape: tuple[int, int], options: Options) -> Models:
    """Prepare auto-binary textures for a window (section 3.3.4). This is set-up, not counted.

    Eq. 16 for such a field is Q = bias Σ y + Σ b (y − ½)(y' − ½), over pixels and pairs of
    neighbours. Put x = y − μ. As x has only two values it is linear in x², so Q is a quadratic form
    like eq. 9, and the same ring computes it.
    """
    fields, diagonals, rates = [], [], []
    for texture in textures:
        log_partition, density = bulk(texture)
        # A missing neighbour stands at μ, so that is the density; but at ½ itself x² is constant.
        mu = (math.floor(32 * density) + 0.5) / 32
        bias = _bias(texture)
        coupling = sum(texture.b)
        per_square = (bias + 2 * coupling * (mu - 0.5)) / (1 - 2 * mu)
        per_pixel = bias * mu + coupling * (mu - 0.5) ** 2 - per_square * mu * (1 - mu)
        fields.append(Field(mu, 1, texture.b))
        diagonals.append((-2 * per_square, -4 * per_square))
        rates.append(per_pixel - log_partition)
    models = gaussian_models(fields, shape, options)
    models.coefficients[:, DIAGONAL : DIAGONAL + 2] = diagonals
    rectangles, shares = pieces(options.stages, shape)
    areas = shares @ rectangles.prod(axis=1)
    return models._replace(constants=areas[..., None, :] * np.array(rates)[:, None])


def _bias(texture: Prior) -> float:
    zero, one = texture.votes(2).bias
    return float(one - zero)


@lru_cache(maxsize=32)
def bulk(texture: Prior) -> tuple[float, float]:
    """Return eq. 15's −ln h for each pixel of a large region, and about what share are ones.

    Neither has a closed form. A transfer matrix sums over every image on a narrow helix, whose
    state is the latest pixels, back to the farthest neighbour, with the newest in the lowest bit.
    """
    width = HELIX_WIDTHS[reach(texture.order)]
    distances = offsets(texture.order) @ (width, 1)
    states = np.arange(1 << distances.max(initial=1))
    neighbours = (states[:, None] >> (distances - 1)) & 1  # [state, pair]
    pull = (neighbours - 0.5) @ np.array(texture.b, float)
    gains = np.stack([-pull / 2, pull / 2 + _bias(texture)], axis=1)
    weights = np.exp(gains - gains.max())
    chances = np.ones(len(states))
    growth = []
    for _ in range(HELIX_ROWS * width):
        chances = (chances[:, None] * weights).reshape(2, -1).sum(axis=0)
        growth.append(chances.sum())
        chances /= growth[-1]
    log_partition = np.log(growth[len(growth) // 2 :]).mean() + gains.max()
    return float(log_partition), float(chances[len(states) // 2 :].sum())
