"""A pixel's likelihood when its neighbours of other classes count as missing (section 7)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from archsim.counting import Array, kernel
from archsim.segmentation.fields.bands import Rows
from archsim.segmentation.fields.checks import as_image
from archsim.segmentation.fields.conditionals import Noise, misfit
from archsim.segmentation.fields.elimination import eliminate
from archsim.segmentation.fields.gaussian import Field
from archsim.segmentation.fields.neighbourhoods import Code, first_column
from archsim.segmentation.fields.textures import Textures

SAME_CLASS = 0  # eq. 17: a missing neighbour is at the mean
TRUE_CONDITIONAL = 1  # Appendix C: it is integrated out
ENERGY = 2  # the terms of eq. 20 that hold this pixel

GRID = 64  # frequencies a side, in the integral for a covariance
TURN = 2 * GRID  # angles are counted in half steps of that grid
MIN_EIGENVALUE = 1e-3  # so that an invalid field has covariances too


class Conditioning(NamedTuple):
    """What `rescore` needs besides the pixels."""

    form: int
    textures: Textures
    law: Noise
    covariances: Array  # from `integrate_covariances`; only the true conditional reads them


@kernel
def integrate_covariances(textures: Textures, covariances: Array) -> None:
    """Set covariances[tile row, tile column, class, di, far + dj], for lags di ≥ 0 up to `far`.

    Each is the mean of σ² cos(ω·d) / λ(ω), over the midpoints of a grid on half the frequencies.
    """
    down, across, classes, lags, _ = covariances.shape
    far, cosines = lags - 1, np.empty(TURN)
    for angle in range(TURN):
        cosines[angle] = math.cos(2 * math.pi * angle / TURN)
    for place in range(down * across * classes):
        i, j, c = place // classes // across, place // classes % across, place % classes
        beta, sums = textures.beta[i, j, c], covariances[i, j, c]
        scale = 2 * textures.variance[i, j, c] / (GRID * GRID)
        for frequency in range(GRID * GRID // 2):
            u, v = 2 * (frequency // GRID) + 1, 2 * (frequency % GRID) + 1
            eigenvalue = 1.0
            for k in range(textures.pairs[c]):
                angle = u * textures.offsets[k, 0] + v * textures.offsets[k, 1]
                eigenvalue -= 2 * beta[k] * cosines[angle % TURN]
            power = scale / max(eigenvalue, MIN_EIGENVALUE)
            for di in range(lags):
                for dj in range(-far, far + 1):
                    sums[di, far + dj] += power * cosines[(u * di + v * dj) % TURN]


@kernel
def condition(
    covariance: Array, places: Array, values: Array, last: int, work: Array
) -> tuple[float, float]:
    """Return the residual and the variance of values[last], given the values before it."""
    far = len(covariance) - 1
    for m in range(last + 1):
        for n in range(m + 1):
            di, dj = places[m, 0] - places[n, 0], places[m, 1] - places[n, 1]
            work[m, n] = covariance[di, far + dj] if di >= 0 else covariance[-di, far - dj]
    eliminate(work, 0, last)
    for m in range(last + 1):
        for n in range(m):
            values[m] -= work[m, n] * values[n]
    return values[last], work[last, last]


@kernel
def rescore(
    x: Array,
    labels: Array,
    model: Conditioning,
    code: Code,
    rows: Rows,
    stale: Array,
    scores: Array,
) -> None:
    """Score each class at the stale pixels of a code, given only the neighbours of that class."""
    textures, (height, width) = model.textures, labels.shape
    most = 2 * len(textures.offsets) + 1
    places, values, work = np.empty((most, 2), np.int64), np.empty(most), np.empty((most, most))
    for i in range(rows.first, rows.last):
        for j in range(first_column(code, rows.top + i), width, code.period):
            if not stale[i, j]:
                continue
            down, across = (rows.top + i) // textures.tile, j // textures.tile
            for c in range(len(x)):
                if scores[c, i, j] == -math.inf:  # the class is ruled out here
                    continue
                mean, present = 0.0, 0
                for k in range(textures.pairs[c]):
                    for sign in range(-1, 2, 2):
                        row = i + sign * textures.offsets[k, 0]
                        column = j + sign * textures.offsets[k, 1]
                        if 0 <= row < height and 0 <= column < width and labels[row, column] == c:
                            places[present, 0], places[present, 1] = row, column
                            values[present] = x[c, row, column]
                            mean += textures.beta[down, across, c, k] * values[present]
                            present += 1
                error, variance = x[c, i, j] - mean, textures.variance[down, across, c]
                if model.form == TRUE_CONDITIONAL and present < 2 * textures.pairs[c]:
                    places[present, 0], places[present, 1], values[present] = i, j, x[c, i, j]
                    covariance = model.covariances[down, across, c]
                    error, variance = condition(covariance, places, values, present, work)
                square = error**2 - mean**2 if model.form == ENERGY else error**2
                peak = model.law.peak - 0.5 * math.log(variance)
                scores[c, i, j] = peak - misfit(square / variance, model.law.degrees)


@kernel
def _fill(x: Array, known: Array, offsets: Array, beta: Array) -> float:
    """Set each unknown pixel in turn to its conditional mean, and return the largest change."""
    height, width = x.shape
    largest = 0.0
    for i in range(height):
        for j in range(width):
            if not known[i, j]:
                mean = 0.0
                for k in range(len(beta)):
                    for sign in range(-1, 2, 2):
                        row, column = i + sign * offsets[k, 0], j + sign * offsets[k, 1]
                        if 0 <= row < height and 0 <= column < width:
                            mean += beta[k] * x[row, column]
                largest = max(largest, abs(mean - x[i, j]))
                x[i, j] = mean
    return largest


def fill_in(image: ArrayLike, known: ArrayLike, field: Field, sweeps: int = 1000) -> Array:
    """Return the image with each unknown pixel at its mean given all the known ones.

    `known` is a mask of the image's shape. This is result 5 of Appendix C, pixel by pixel, since
    updating all at once can diverge. It stops when no pixel moves by a millionth of σ, or after
    `sweeps`.
    """
    known = np.array(known, bool, order="C")
    if known.shape != np.shape(image):
        raise ValueError(f"the mask has shape {known.shape}, but the image has {np.shape(image)}")
    if not field.is_valid:
        raise ValueError("only a valid field has a mean to fill in with: shrink this one")
    image = as_image(np.where(known, image, 0))
    means = field.means(known.shape)
    x = np.where(known, image - means, 0.0)
    for _ in range(sweeps):
        if _fill(x, known, field.offsets, field.beta) < 1e-6 * math.sqrt(field.variance):
            break
    return np.where(known, image, x + means)
