"""The likelihood of a pixel given all its neighbours, under each class: eq. 18's data term."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from archsim.counting import Array, Runner, kernel
from archsim.errors import InputError
from archsim.segmentation.fields.bands import Band, Rows
from archsim.segmentation.fields.checks import as_image
from archsim.segmentation.fields.gaussian import Field, VaryingField
from archsim.segmentation.fields.textures import Textures, centre, pack

MAX_DEGREES = 10**6  # by which Student's t is Gaussian


class Noise(NamedTuple):
    """The law of a residual of unit variance: ln p(e) = peak − misfit(e²)."""

    degrees: float  # of freedom of Student's t, or 0 for the paper's Gaussian
    peak: float


def check_degrees(degrees: float | None) -> None:
    """Refuse degrees of freedom at which Student's t has no variance, or is simply Gaussian."""
    if degrees is not None and not 2 < degrees <= MAX_DEGREES:
        raise InputError(f"must be above 2 and at most {MAX_DEGREES:,}, not {degrees}", "degrees")


def noise(degrees: float | None) -> Noise:
    """Return Student's t with these degrees of freedom, or the Gaussian for None."""
    if degrees is None:
        return Noise(0.0, -math.log(2 * math.pi) / 2)
    check_degrees(degrees)
    gammas = math.lgamma((degrees + 1) / 2) - math.lgamma(degrees / 2)
    return Noise(float(degrees), gammas - math.log(math.pi * (degrees - 2)) / 2)


async def residuals(
    runner: Runner, image: ArrayLike, fields: Sequence[Field | VaryingField]
) -> Array:
    """Return each pixel less its conditional mean in eq. 5, as [class, row, column]."""
    image = as_image(image)
    textures = pack(fields, image.shape)
    x = np.empty((len(fields), *image.shape))
    errors = np.empty(x.shape)
    await runner.run(centre, image, textures, 0, x)
    await runner.run(predict, x, textures, Band.whole(len(image)).rows, errors)
    return errors


async def data_terms(
    runner: Runner,
    image: ArrayLike,
    fields: Sequence[Field | VaryingField],
    degrees: float | None = None,
) -> Array:
    """Return the logarithm of eq. 5, as [class, row, column].

    With `degrees` of freedom, the residual is Student's t of the same variance, and not Gaussian.
    """
    scores = await residuals(runner, image, fields)
    _, rows, columns = scores.shape
    textures = pack(fields, (rows, columns))
    await runner.run(weigh, scores, textures, noise(degrees), Band.whole(rows).rows)
    return scores


@kernel
def predict(x: Array, textures: Textures, rows: Rows, errors: Array) -> None:
    """Set `errors` to x − Σ β (x₊ + x₋). A neighbour beyond the image is at the mean."""
    classes, height, width = x.shape
    tile, sums = textures.tile, np.empty(width)
    for c in range(classes):
        for i in range(rows.first, rows.last):
            error, betas = errors[c, i], textures.beta[(rows.top + i) // tile]
            for j in range(width):
                error[j] = x[c, i, j]
            for k in range(textures.pairs[c]):
                di, dj = textures.offsets[k, 0], textures.offsets[k, 1]
                for j in range(width):
                    sums[j] = 0.0
                if i + di < height:
                    for j in range(max(0, -dj), min(width, width - dj)):
                        sums[j] = x[c, i + di, j + dj]
                if i - di >= 0:
                    for j in range(max(0, dj), min(width, width + dj)):
                        sums[j] += x[c, i - di, j - dj]
                for left in range(0, width, tile):
                    beta = betas[left // tile, c, k]
                    for j in range(left, min(left + tile, width)):
                        error[j] -= beta * sums[j]


@kernel
def misfit(square: float, degrees: float) -> float:
    """Return how far below its peak the log density is, at a residual with this square."""
    if degrees == 0:
        return 0.5 * square
    return 0.5 * (degrees + 1) * math.log(1 + square / (degrees - 2))


@kernel
def weigh(scores: Array, textures: Textures, law: Noise, rows: Rows) -> None:
    """Replace each residual with its log likelihood."""
    classes, _, width = scores.shape
    tile = textures.tile
    for c in range(classes):
        for i in range(rows.first, rows.last):
            for left in range(0, width, tile):
                precision = 1 / textures.variance[(rows.top + i) // tile, left // tile, c]
                peak = law.peak + 0.5 * math.log(precision)
                for j in range(left, min(left + tile, width)):
                    scores[c, i, j] = peak - misfit(scores[c, i, j] ** 2 * precision, law.degrees)
