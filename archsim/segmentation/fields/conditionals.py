"""The likelihood of a pixel given all its neighbours, under each class: eq. 18's data term."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from archsim.counting import Array, Runner, directly, kernel
from archsim.errors import InputError
from archsim.segmentation.fields.bands import Band, Rows
from archsim.segmentation.fields.checks import as_pixels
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


class Scorer(NamedTuple):
    """An image and plain Gaussian fields, from which `score_span` scores any pixels."""

    image: Array
    offsets: Array
    pairs: Array
    table: Array  # a row for each class: its β, and then the columns named below

    @classmethod
    async def of(cls, runner: Runner, image: Array, textures: Textures) -> "Scorer":
        """Return the scorer of an image under textures that `are_plain`."""
        table = np.zeros((len(textures.pairs), PEAK + 1))
        await runner.run(tabulate, textures, noise(None).peak, table)
        return cls(image, textures.offsets, textures.pairs, table)


MEAN = 4
LEVEL = 5  # the mean of x − Σ β (x₊ + x₋), where x is not centred
HALF_PRECISION = 6
PEAK = 7


async def residuals(
    runner: Runner, image: ArrayLike, fields: Sequence[Field | VaryingField]
) -> Array:
    """Return each pixel less its conditional mean in eq. 5, as [class, row, column]."""
    image = as_pixels(image)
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
    image = as_pixels(image)
    textures = pack(fields, image.shape)
    scores = np.empty((len(fields), *image.shape))
    await score_rows(runner, image, textures, noise(degrees), Band.whole(len(image)).rows, scores)
    return scores


async def score_rows(
    runner: Runner,
    image: Array,
    textures: Textures,
    law: Noise,
    rows: Rows,
    scores: Array,
    *,
    refitted: bool = False,
) -> None:
    """Set these rows of `scores` to the data terms. Plain Gaussian fields take a single pass.

    Fields that are given are tabulated beforehand, and `refitted` ones on the runner.
    """
    if textures.are_plain and not law.degrees:
        if refitted:
            scorer = await Scorer.of(runner, image, textures)
        else:
            scorer = directly(Scorer.of, image, textures)
        await runner.run(score_plainly, scorer, rows, scores)
        return
    x = np.empty(scores.shape)
    await runner.run(centre, image, textures, rows.top, x)
    await runner.run(predict, x, textures, rows, scores)
    await runner.run(weigh, scores, textures, law, rows)


@kernel
def residual_at(
    x: Array, i: int, j: int, mean: float, beta: Array, offsets: Array, pairs: int
) -> float:
    """Return the residual of any one pixel. A neighbour beyond the image is at the mean."""
    height, width = x.shape
    error = x[i, j] - mean
    for k in range(pairs):
        di, dj = offsets[k, 0], offsets[k, 1]
        both = 0.0
        if i + di < height and 0 <= j + dj < width:
            both = x[i + di, j + dj] - mean
        if i >= di and 0 <= j - dj < width:
            both += x[i - di, j - dj] - mean
        error -= beta[k] * both
    return error  # type: ignore[no-any-return]


@kernel
def tabulate(textures: Textures, peak: float, table: Array) -> None:
    """Fill a `Scorer`'s table."""
    for c in range(len(table)):
        row = table[c]
        total = 0.0
        for k in range(textures.pairs[c]):
            row[k] = textures.beta[0, 0, c, k]
            total += row[k]
        precision = 1 / textures.variance[0, 0, c]
        row[MEAN] = textures.mean[0, 0, c, 0]
        row[LEVEL] = row[MEAN] * (1 - 2 * total)
        row[HALF_PRECISION] = 0.5 * precision
        row[PEAK] = peak + 0.5 * math.log(precision)


@kernel
def score_two(scorer: Scorer, i: int, left: int, right: int, scores: Array) -> None:
    """Score the inner pixels of a span for two classes, which share its sums of neighbours."""
    image, table = scorer.image, scorer.table
    up, row, down = image[i - 1], image[i], image[i + 1]
    zeros, ones = scores[0, i], scores[1, i]
    level0, half0, peak0 = table[0, LEVEL], table[0, HALF_PRECISION], table[0, PEAK]
    level1, half1, peak1 = table[1, LEVEL], table[1, HALF_PRECISION], table[1, PEAK]
    a0, a1, b0, b1 = table[0, 0], table[0, 1], table[1, 0], table[1, 1]
    # v, h, f and r sum the vertical, horizontal, falling and rising pairs of neighbours.
    if len(scorer.offsets) == 2:
        for j in range(left, right):
            x, v, h = float(row[j]), float(down[j] + up[j]), float(row[j + 1] + row[j - 1])
            zeros[j] = peak0 - half0 * (x - level0 - a0 * v - a1 * h) ** 2
            ones[j] = peak1 - half1 * (x - level1 - b0 * v - b1 * h) ** 2
        return
    a2, a3, b2, b3 = table[0, 2], table[0, 3], table[1, 2], table[1, 3]
    for j in range(left, right):
        x, v, h = float(row[j]), float(down[j] + up[j]), float(row[j + 1] + row[j - 1])
        f, r = float(down[j + 1] + up[j - 1]), float(down[j - 1] + up[j + 1])
        zeros[j] = peak0 - half0 * (x - level0 - a0 * v - a1 * h - a2 * f - a3 * r) ** 2
        ones[j] = peak1 - half1 * (x - level1 - b0 * v - b1 * h - b2 * f - b3 * r) ** 2


@kernel
def score_span(scorer: Scorer, i: int, left: int, right: int, scores: Array) -> None:
    """Score every class in row i, from column `left` up to `right`.

    The span has all its neighbours in the image, or else is of pixels on the image's border.
    """
    image = scorer.image
    inside = 0 < i < len(image) - 1 and left > 0 and right < image.shape[1]
    if inside and len(scores) == 2 and len(scorer.offsets) > 0:
        score_two(scorer, i, left, right, scores)
        return
    row = up = down = image[i]
    if inside:
        up, down = image[i - 1], image[i + 1]
    for c in range(len(scores)):
        found, field, pairs = scores[c, i], scorer.table[c], scorer.pairs[c]
        level, half, peak = field[LEVEL], field[HALF_PRECISION], field[PEAK]
        if pairs == 0:
            for j in range(left, right):
                found[j] = peak - half * (row[j] - level) ** 2
        elif not inside:
            for j in range(left, right):
                error = residual_at(image, i, j, field[MEAN], field, scorer.offsets, pairs)
                found[j] = peak - half * error**2
        elif pairs == 2:
            b0, b1 = field[0], field[1]
            for j in range(left, right):
                error = row[j] - level - b0 * (down[j] + up[j]) - b1 * (row[j + 1] + row[j - 1])
                found[j] = peak - half * error**2
        else:
            b0, b1, b2, b3 = field[0], field[1], field[2], field[3]
            for j in range(left, right):
                error = (
                    row[j]
                    - level
                    - b0 * (down[j] + up[j])
                    - b1 * (row[j + 1] + row[j - 1])
                    - b2 * (down[j + 1] + up[j - 1])
                    - b3 * (down[j - 1] + up[j + 1])
                )
                found[j] = peak - half * error**2


@kernel
def score_plainly(scorer: Scorer, rows: Rows, scores: Array) -> None:
    """Score whole rows, each as its first pixel, its inner ones and its last."""
    width = scores.shape[2]
    for i in range(rows.first, rows.last):
        left = 0
        while left < width:
            right = width
            if len(scorer.offsets) > 0 and left < width - 1:
                right = width - 1 if left else 1
            score_span(scorer, i, left, right, scores)
            left = right


@kernel
def predict_span(
    x: Array, i: int, left: int, right: int, beta: Array, pairs: int, blank: Array, errors: Array
) -> None:
    """Find the residuals of pixels whose neighbours are all within the image's columns.

    The terms follow `offsets`, order by order. `blank` stands for a row beyond the image.
    """
    row, below = x[i], len(x) - 1 - i
    if pairs == 0:
        for j in range(left, right):
            errors[j] = row[j]
        return
    up, down = x[i - 1] if i > 0 else blank, x[i + 1] if below > 0 else blank
    up2, down2 = x[i - 2] if i > 1 else blank, x[i + 2] if below > 1 else blank
    up3, down3 = x[i - 3] if i > 2 else blank, x[i + 3] if below > 2 else blank
    for j in range(left, right):
        e = row[j] - beta[0] * (down[j] + up[j]) - beta[1] * (row[j + 1] + row[j - 1])
        if pairs > 2:
            e = e - beta[2] * (down[j + 1] + up[j - 1]) - beta[3] * (down[j - 1] + up[j + 1])
            if pairs > 4:
                e = e - beta[4] * (down2[j] + up2[j]) - beta[5] * (row[j + 2] + row[j - 2])
                if pairs > 6:
                    e = (
                        e
                        - beta[6] * (down2[j + 1] + up2[j - 1])
                        - beta[7] * (down2[j - 1] + up2[j + 1])
                        - beta[8] * (down[j + 2] + up[j - 2])
                        - beta[9] * (down[j - 2] + up[j + 2])
                    )
                if pairs > 10:
                    e -= beta[10] * (down2[j + 2] + up2[j - 2])
                    e -= beta[11] * (down2[j - 2] + up2[j + 2])
                if pairs > 12:
                    e = e - beta[12] * (down3[j] + up3[j]) - beta[13] * (row[j + 3] + row[j - 3])
        errors[j] = e


@kernel
def predict(x: Array, textures: Textures, rows: Rows, errors: Array) -> None:
    """Set `errors` to x − Σ β (x₊ + x₋). A neighbour beyond the image is at the mean."""
    classes, _, width = x.shape
    tile, offsets, blank = textures.tile, textures.offsets, np.zeros(width)
    for c in range(classes):
        plane, pairs = x[c], textures.pairs[c]
        reach = 0
        for k in range(pairs):
            reach = max(reach, offsets[k, 0])
        for i in range(rows.first, rows.last):
            found, betas = errors[c, i], textures.beta[(rows.top + i) // tile]
            for left in range(0, width, tile):
                beta = betas[left // tile, c]
                right = min(left + tile, width)
                first = min(max(left, reach), right)
                last = max(min(right, width - reach), first)
                predict_span(plane, i, first, last, beta, pairs, blank, found)
                for j in range(left, first):
                    found[j] = residual_at(plane, i, j, 0.0, beta, offsets, pairs)
                for j in range(last, right):
                    found[j] = residual_at(plane, i, j, 0.0, beta, offsets, pairs)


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
            row = scores[c, i]
            for left in range(0, width, tile):
                precision = 1 / textures.variance[(rows.top + i) // tile, left // tile, c]
                peak = law.peak + 0.5 * math.log(precision)
                right = min(left + tile, width)
                if law.degrees == 0:
                    half = 0.5 * precision
                    for j in range(left, right):
                        row[j] = peak - half * row[j] ** 2
                else:
                    for j in range(left, right):
                        row[j] = peak - misfit(row[j] ** 2 * precision, law.degrees)
