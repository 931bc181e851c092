"""Refit each class by pseudo-likelihood from the pixels that carry its label (section 5).

Two regressions do it: of a pixel on its coordinates, for the mean, and then of a centred pixel on
its pairs of neighbours, for β and σ². Each sums z zᵗ over a class's pixels, where z is 1, the
regressors and last the pixel. The sums are kept by row, tile and class, as lower triangles.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from archsim.counting import Array, Kernel, Runner, kernel
from archsim.segmentation.fields.bands import ALONE, Band, Peers, Rows, sum_in_row_order
from archsim.segmentation.fields.checks import as_labels, as_pixels
from archsim.segmentation.fields.elimination import eliminate
from archsim.segmentation.fields.estimation import MIN_VARIANCE
from archsim.segmentation.fields.gaussian import Field, VaryingField
from archsim.segmentation.fields.textures import Textures, centre, pack

MIN_PIXELS = 256  # a class with fewer keeps its parameters
COUPLING = 0.5  # the weight, in a tile's fit, of a pixel one tile away


async def refit(
    runner: Runner, image: ArrayLike, labels: ArrayLike, fields: Sequence[Field]
) -> list[Field]:
    """Return each class's field, of the same order and degree, fitted to its own pixels.

    `image` and `labels` are by row and column. A class keeps its mean if it has under 256 pixels,
    and its β and σ² if under 256 have all their neighbours in the class. The new fields need not be
    valid. This is the adaptation of section 5.
    """
    textures = await _refitted(runner, image, labels, fields, None)
    return [textures.field(0, 0, c) for c in range(len(fields))]


async def refit_varying(
    runner: Runner, image: ArrayLike, labels: ArrayLike, fields: Sequence[Field], tile: int
) -> list[VaryingField]:
    """As `refit`, with parameters that change slowly between square tiles (sections 5 and 8)."""
    textures = await _refitted(runner, image, labels, fields, tile)
    down, across, classes = textures.variance.shape
    varying = []
    for c in range(classes):
        grid = [tuple(textures.field(i, j, c) for j in range(across)) for i in range(down)]
        varying.append(VaryingField(tile, tuple(grid)))
    return varying


async def _refitted(
    runner: Runner, image: ArrayLike, labels: ArrayLike, fields: Sequence[Field], tile: int | None
) -> Textures:
    image = as_pixels(image)
    textures = pack(fields, image.shape, tile)
    labels = as_labels(labels, image.shape, len(fields))
    await adapt(runner, image, labels, textures, Band.whole(len(image)), ALONE)
    return textures


async def adapt(
    runner: Runner, image: Array, labels: Array, textures: Textures, band: Band, peers: Peers
) -> None:
    """Refit `textures` in place. Plain ones have kernels of their own, which are cheaper."""

    async def sums_of(summer: Kernel[..., None], pixels: Array, size: int) -> Array:
        down, across, classes = textures.variance.shape
        sums = await sum_in_row_order(
            runner,
            band,
            peers,
            tile=textures.tile,
            shape=(across, classes, size, size),
            summer=summer,
            args=(pixels, labels, textures),
        )
        if down * across > 1:
            await runner.run(pool_tiles, sums.reshape(down, across, classes, -1))
        return sums

    summer = sum_levels if textures.are_plain else sum_coordinates
    sums = await sums_of(summer, image, textures.mean.shape[-1] + 1)
    await runner.run(solve, sums, 0, textures.mean, np.empty_like(textures.variance))
    size = len(textures.offsets) + 2
    if textures.are_plain:
        sums = await sums_of(sum_near_neighbours, image, size)
    else:
        x = np.empty((len(textures.pairs), *image.shape))
        await runner.run(centre, image, textures, band.rows.top, x)
        sums = await sums_of(sum_neighbours, x, size)
    await runner.run(solve, sums, 1, textures.beta, textures.variance)


@kernel
def add_products(z: Array, sums: Array) -> None:
    """Add z zᵗ to a lower triangle."""
    for m in range(len(z)):
        row, factor = sums[m], z[m]
        for n in range(m + 1):
            row[n] += factor * z[n]


@kernel
def sum_levels(image: Array, labels: Array, textures: Textures, rows: Rows, by_row: Array) -> None:
    """Count and sum each class's pixels by row, a run at a time: all that a plain mean needs."""
    width = image.shape[1]
    for i in range(rows.first, rows.last):
        pixels, classes, sums = image[i], labels[i], by_row[i - rows.first, 0]
        c, left, total = classes[0], 0, 0.0
        for j in range(width):
            if classes[j] != c:
                sums[c, 0, 0] += j - left
                sums[c, 1, 0] += total
                c, left, total = classes[j], j, 0.0
            total += pixels[j]
        sums[c, 0, 0] += width - left
        sums[c, 1, 0] += total


@kernel
def sum_near_neighbours(
    image: Array, labels: Array, textures: Textures, rows: Rows, by_row: Array
) -> None:
    """Do `sum_neighbours` for plain fields, a run of one class at a time, centring as it goes."""
    height, width = labels.shape
    last = by_row.shape[3] - 1
    for i in range(rows.first, rows.last):
        above, below = max(i - 1, 0), min(i + 1, height - 1)
        up, row, down = image[above], image[i], image[below]
        over, classes, under = labels[above], labels[i], labels[below]
        right = 0
        while right < width:
            left = right
            c = classes[left]
            pairs, mean = textures.pairs[c], textures.mean[0, 0, c, 0]
            sums = by_row[i - rows.first, 0, c]
            with_x, twice = sums[last], 2 * mean
            count, square = 0, 0.0
            right = width
            if pairs == 0:
                for j in range(left, width):
                    if classes[j] != c:
                        right = j
                        break
                    square += (row[j] - mean) ** 2
                count = right - left
            else:
                for j in range(left + 1, width):
                    if classes[j] != c:
                        right = j
                        break
                stop = right - 1 if above < i < below else 0
                for j in range(left + 1, stop):
                    if over[j] != c or under[j] != c:
                        continue
                    if pairs > 2 and (
                        over[j - 1] != c
                        or over[j + 1] != c
                        or under[j - 1] != c
                        or under[j + 1] != c
                    ):
                        continue
                    x = row[j] - mean
                    z1, z2 = down[j] + up[j] - twice, row[j + 1] + row[j - 1] - twice
                    count += 1
                    square += x**2
                    sums[1, 1] += z1**2
                    sums[2, 1] += z2 * z1
                    sums[2, 2] += z2**2
                    with_x[1] += x * z1
                    with_x[2] += x * z2
                    if pairs > 2:
                        z3, z4 = down[j + 1] + up[j - 1] - twice, down[j - 1] + up[j + 1] - twice
                        sums[3, 1] += z3 * z1
                        sums[3, 2] += z3 * z2
                        sums[3, 3] += z3**2
                        sums[4, 1] += z4 * z1
                        sums[4, 2] += z4 * z2
                        sums[4, 3] += z4 * z3
                        sums[4, 4] += z4**2
                        with_x[3] += x * z3
                        with_x[4] += x * z4
            sums[0, 0] += count
            with_x[last] += square


@kernel
def sum_coordinates(
    image: Array, labels: Array, textures: Textures, rows: Rows, by_row: Array
) -> None:
    """Sum z zᵗ by row, tile and class, where z is the mean's monomials and then the pixel."""
    z = np.zeros(by_row.shape[3])
    z[0] = 1.0
    for row in range(rows.first, rows.last):
        i = rows.top + row
        for j in range(image.shape[1]):
            c = labels[row, j]
            if len(z) > 2:
                linear = textures.terms[c] > 1
                z[1], z[2] = linear * i, linear * j
            if len(z) > 4:
                quadric = textures.terms[c] > 3
                z[3], z[4], z[5] = quadric * i * j, quadric * i * i, quadric * j * j
            z[len(z) - 1] = image[row, j]
            add_products(z, by_row[row - rows.first, j // textures.tile, c])


@kernel
def sum_neighbours(x: Array, labels: Array, textures: Textures, rows: Rows, by_row: Array) -> None:
    """Sum over the pixels whose neighbours all exist and share their label."""
    height, width = labels.shape
    z = np.zeros((len(x), by_row.shape[3]))  # by class, so that unused regressors stay zero
    for i in range(rows.first, rows.last):
        for j in range(width):
            c = labels[i, j]
            surrounded = True
            for k in range(textures.pairs[c]):
                di, dj = textures.offsets[k, 0], textures.offsets[k, 1]
                inside = di <= i < height - di and abs(dj) <= j < width - abs(dj)
                if not inside or labels[i + di, j + dj] != c or labels[i - di, j - dj] != c:
                    surrounded = False
                    break
                z[c, k + 1] = x[c, i + di, j + dj] + x[c, i - di, j - dj]
            if surrounded:
                z[c, 0], z[c, z.shape[1] - 1] = 1.0, x[c, i, j]
                add_products(z[c], by_row[i - rows.first, j // textures.tile, c])


@kernel
def pool_tiles(sums: Array) -> None:
    """Let each tile borrow from the others, by a weight that falls with each step away.

    It also takes the worth of MIN_PIXELS from its class as a whole, on which it falls back where
    the class is scarce. Entry 0 of the last axis counts pixels.
    """
    down, across, classes, size = sums.shape
    for c in range(classes):
        whole = np.zeros(size)
        for i in range(down):
            for j in range(across):
                for n in range(size):
                    whole[n] += sums[i, j, c, n]
        for n in range(size):
            if whole[0] < MIN_PIXELS:
                gain, share = 0.0, 0.0
            else:
                gain, share = 1.0, (MIN_PIXELS + 1) * whole[n] / whole[0]
            for i in range(down):
                for j in range(1, across):
                    sums[i, j, c, n] += COUPLING * sums[i, j - 1, c, n]
                for j in range(across - 2, -1, -1):
                    sums[i, j, c, n] += COUPLING * sums[i, j + 1, c, n]
            for j in range(across):
                for i in range(1, down):
                    sums[i, j, c, n] += COUPLING * sums[i - 1, j, c, n]
                for i in range(down - 2, -1, -1):
                    sums[i, j, c, n] += COUPLING * sums[i + 1, j, c, n]
                for i in range(down):
                    sums[i, j, c, n] = gain * sums[i, j, c, n] + share


@kernel
def solve(sums: Array, first: int, coefficients: Array, variance: Array) -> None:
    """Regress the last variable on those from `first` on, wherever there are enough pixels."""
    last = sums.shape[3] - 1
    for i in range(sums.shape[0]):
        for j in range(sums.shape[1]):
            for c in range(sums.shape[2]):
                moments, solution = sums[i, j, c], coefficients[i, j, c]
                pixels = moments[0, 0]
                if pixels >= MIN_PIXELS:
                    eliminate(moments, first, last)
                    variance[i, j, c] = max(moments[last, last] / pixels, MIN_VARIANCE)
                    for n in range(last - 1, first - 1, -1):
                        value = moments[last, n]
                        for m in range(n + 1, last):
                            value -= moments[m, n] * solution[m - first]
                        solution[n - first] = value
