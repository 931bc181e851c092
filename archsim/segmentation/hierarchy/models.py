"""Each class's parameters, in the form that the ring and the decisions use.

Under every functional, a region x of class k scores `constant − scales[k] × xᵗAx`, where A has
one entry for each lag. A is B for L and LW, B² for PL, and the identity for PL-all, whose x are
residuals.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from archsim.counting import Array, Runner, directly, kernel
from archsim.segmentation.fields import Field, log_determinant
from archsim.segmentation.fields.textures import Textures, pack
from archsim.segmentation.hierarchy.groups import pieces
from archsim.segmentation.hierarchy.layout import DIAGONAL, FIRST_LAG, ONE, TWO
from archsim.segmentation.hierarchy.options import Options


class Models(NamedTuple):
    """All that a window of one shape needs to know of the classes."""

    shape: tuple[int, int]  # of the part of the window that is in the image
    textures: Textures
    coefficients: Array  # [class, coefficient]: see layout.py
    scales: Array  # [class]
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
        determinants[:] = [[log_determinant(f, *size) for size in rectangles] for f in fields]
    return directly(fold, textures, determinants, shape, options)


async def fold(
    runner: Runner,
    textures: Textures,
    determinants: Array,
    shape: tuple[int, int],
    options: Options,
) -> Models:
    """Return the models, given ln|B| for each class and each of the `pieces`' rectangles."""
    classes, (rectangles, shares) = len(determinants), pieces(options.stages, shape)
    coefficients = np.zeros((classes, FIRST_LAG + 2 * len(options.lags)))
    coefficients[:, [ONE, TWO]] = 1, 2
    factors = _factors(textures.offsets, options)
    await runner.run(fold_matrix, textures.beta[0, 0], factors, coefficients)
    scales, constants = np.empty(classes), np.zeros((*shares.shape[:3], classes, shares.shape[3]))
    await runner.run(
        fold_constants,
        textures.variance[0, 0],
        determinants,
        rectangles,
        shares.reshape(-1, *shares.shape[3:]),
        scales,
        constants.reshape(-1, *constants.shape[3:]),
    )
    return Models(shape, textures, coefficients, scales, constants)


def _factors(offsets: Array, options: Options) -> Array:
    """Return rows (coefficient, a, b): it sums the products of B's entries a and b.

    Entry -1 is the diagonal, and entry n is at the nth offset or its opposite.
    """
    lags = [(0, 0), *map(tuple, options.lags)]
    entries = [(-1, np.zeros(2, int)), *enumerate(offsets), *enumerate(-offsets)]
    return np.array(
        [
            (DIAGONAL + 2 * lags.index(tuple(end - start)), a, b)
            for a, start in (entries if options.functional == "PL" else entries[:1])
            for b, end in entries
            if tuple(end - start) in lags
        ]
    )


@kernel
def fold_matrix(beta: Array, factors: Array, coefficients: Array) -> None:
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
