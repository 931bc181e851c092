"""Refit a window's fields between stages, from its own labels alone (section 5).

The fit is that of `fields.refit`. Labels by the block let it sum along *spans*, which are rows
(i, first column, end column) of pixels that all count, with no test at each pixel.
"""

import math
from functools import cache

import numpy as np

from archsim.counting import Array, Kernel, Runner, kernel
from archsim.segmentation.fields import Field, refit
from archsim.segmentation.fields.adaptation import MIN_PIXELS, solve
from archsim.segmentation.fields.estimation import MIN_VARIANCE
from archsim.segmentation.fields.neighbourhoods import neighbours, reach
from archsim.segmentation.fields.textures import pack
from archsim.segmentation.hierarchy.blocks import MARGIN, Blocks, painted
from archsim.segmentation.hierarchy.centring import neighbour_rows, neighbour_sums
from archsim.segmentation.hierarchy.generated import generated_kernel, indented
from archsim.segmentation.hierarchy.groups import pieces
from archsim.segmentation.hierarchy.models import Models, fold
from archsim.segmentation.hierarchy.options import Options

# A product of eigenvalues is turned into a logarithm before it can leave single precision.
SMALLEST_PRODUCT = 1e-15
LARGEST_PRODUCT = 1e15


async def adapted(
    runner: Runner, pixels: Array, parents: Blocks, models: Models, options: Options
) -> Models:
    """Return the models for the stage that splits these parents.

    Under L and LW, a class whose fit is invalid takes only its new mean.
    """
    old = [models.textures.field(0, 0, k) for k in range(len(models.scales))]
    if models.textures.terms.max() > 1:
        fields = await refit(runner, pixels, await painted(runner, parents), old)
    else:
        fields = [await _refitted(runner, pixels, parents, k, each) for k, each in enumerate(old)]

    stages = (parents.side // 2,)
    rectangles = pieces(stages, models.shape).rectangles
    determinants = np.zeros((len(fields), len(rectangles)))
    every_rectangle = pieces(options.stages, models.shape).rectangles
    for k, new in enumerate(fields):
        if options.functional not in ("L", "LW") or not new.order:
            continue
        if not await runner.run(is_valid, new.beta, new.offsets, every_rectangle):
            fields[k] = Field(new.mean, old[k].variance, old[k].beta, new.trend)
        if options.functional == "L":
            beta = fields[k].beta
            await runner.run(log_determinants, beta, new.offsets, rectangles, determinants[k])
    textures = pack(fields, models.shape)
    return await fold(runner, textures, determinants, models.shape, stages, options)


async def _refitted(runner: Runner, pixels: Array, blocks: Blocks, k: int, old: Field) -> Field:
    """Return class k's field, with a constant mean, fitted to its pixels."""
    spans = np.empty((blocks.height * blocks.across, 3), np.int64)
    found = await runner.run(find_spans, blocks, k, _half_widths(0), spans)
    if not old.order:
        return Field(*await runner.run(fit_noise, pixels, spans[:found], old.mean, old.variance))
    mean = await runner.run(mean_of, pixels, spans[:found], old.mean)
    found = await runner.run(find_spans, blocks, k, _half_widths(old.order), spans)
    size = len(old.beta) + 2
    moments = np.zeros((size, size))
    await runner.run(_moments(old.order), pixels, spans[:found], mean, moments)
    beta = np.array(old.beta)
    variance = np.array([[[old.variance]]])
    await runner.run(solve, moments[None, None, None], 1, beta[None, None, None], variance)
    return Field(mean, variance.item(), beta)


@cache
def _half_widths(order: int) -> Array:
    """Return how far to each side a pixel's neighbours go, in each row from the top."""
    steps = [(0, 0), *neighbours(order).tolist()]
    rows = range(-reach(order), reach(order) + 1)
    return np.array([max(right for down, right in steps if down == row) for row in rows])


@kernel
def find_spans(blocks: Blocks, k: int, half_widths: Array, spans: Array) -> int:
    """List and count the spans of pixels that are in class k, with all their neighbours."""
    labels, side, shift, height, width, _, _ = blocks
    margin = len(half_widths) >> 1
    found = 0
    first_above = 0
    for i in range(margin, height - margin):
        first = found
        if i > margin and margin < (i & (side - 1)) < side - margin:
            # The neighbours of this row and the one above are in the same row of blocks.
            for n in range(first_above, first):
                spans[found, 0] = i
                spans[found, 1] = spans[n, 1]
                spans[found, 2] = spans[n, 2]
                found += 1
            first_above = first
            continue
        j = margin
        while j < width - margin:
            end = width - margin
            resume = end
            for n in range(len(half_widths)):
                row = labels[MARGIN + ((i - margin + n) >> shift)]
                half_width = half_widths[n]
                column = MARGIN + ((j - half_width) >> shift)
                while row[column] == k:
                    column += 1
                other = (column - MARGIN) << shift  # where a block of another class starts
                if other - half_width < end:
                    end = other - half_width
                    resume = other + side + half_width
                    if end <= j:
                        break
            if end > j:
                spans[found, 0] = i
                spans[found, 1] = j
                spans[found, 2] = end
                found += 1
            j = resume
        first_above = first
    return found


@kernel
def mean_of(pixels: Array, spans: Array, old: float) -> float:
    """Return the mean of the pixels in some spans, or the old mean if they are too few."""
    count = 0
    total = 0
    for span in spans:
        row = pixels[span[0]]
        first = span[1]
        end = span[2]
        count += end - first
        for j in range(first, end):
            total += row[j]
    return total / count if count >= MIN_PIXELS else old


@kernel
def fit_noise(pixels: Array, spans: Array, mean: float, variance: float) -> tuple[float, float]:
    """Return the mean and variance of the pixels in some spans, or those given if they are few."""
    if not len(spans):
        return mean, variance
    origin = float(pixels[spans[0, 0], spans[0, 1]])  # keeps the squares small, for one pass
    count = 0
    total = 0.0
    squares = 0.0
    for span in spans:
        row = pixels[span[0]]
        first = span[1]
        end = span[2]
        count += end - first
        for j in range(first, end):
            value = row[j] - origin
            total += value
            squares += value**2
    if count < MIN_PIXELS:
        return mean, variance
    shift = total / count
    return origin + shift, max(squares / count - shift**2, MIN_VARIANCE)


@cache
def _moments(order: int) -> Kernel[..., None]:
    """Return a kernel that sums z zᵗ over spans, as the lower triangle that `solve` takes.

    z is 1, the centred sum of each pair of neighbours, and the centred pixel. The fit has no
    constant, so of the first column only the count is needed.
    """
    values = [f"{pair} - twice_mean" for pair in neighbour_sums(order)]
    values.append(f"row{reach(order)}[j] - mean")
    entries = [(m, n) for m in range(1, len(values) + 1) for n in range(1, m + 1)]
    lines = [
        "def moments(pixels, spans, mean, sums):",
        "    twice_mean = mean + mean",
        "    count = 0",
        *(f"    sum{m}_{n} = 0.0" for m, n in entries),
        "    for span in spans:",
        "        i = span[0]",
        "        first = span[1]",
        "        end = span[2]",
        "        count += end - first",
        *indented(neighbour_rows(order, "pixels", "i"), 2),
        "        for j in range(first, end):",
        *(f"            z{m} = {value}" for m, value in enumerate(values, 1)),
        *(f"            sum{m}_{n} += z{m} * z{n}" for m, n in entries),
        "    sums[0, 0] = count",
        *(f"    sums[{m}, {n}] = sum{m}_{n}" for m, n in entries),
    ]
    return generated_kernel("moments", lines)


@kernel
def is_valid(beta: Array, offsets: Array, rectangles: Array) -> bool:
    """Say whether every factor of eq. 8a is positive, on each rectangle."""
    bound = 0.0
    for coefficient in beta:
        bound += abs(coefficient)
    return bound < 0.5 or log_determinants(beta, offsets, rectangles, np.empty(len(rectangles)))


@kernel
def log_determinants(beta: Array, offsets: Array, rectangles: Array, determinants: Array) -> bool:
    """Evaluate eq. 8a on the machine, for each rectangle. Say whether every factor is positive.

    The cosine of a sum is expanded, so that only rows and columns need trigonometry.
    """
    pairs = len(beta)
    for r in range(len(rectangles)):
        rows = rectangles[r, 0]
        columns = rectangles[r, 1]
        cosines = np.empty((pairs, columns))
        sines = np.empty((pairs, columns))
        for d in range(pairs):
            fill_wave(2 * math.pi * offsets[d, 1] / columns, cosines[d], sines[d])
        factors = np.empty(columns)
        total = 0.0
        # Rows i and `rows` − i have the same factors.
        for i in range((rows >> 1) + 1):
            for j in range(columns):
                factors[j] = 1.0
            for d in range(pairs):
                angle = 2 * math.pi * (i * offsets[d, 0]) / rows
                cosine = 2 * beta[d] * math.cos(angle)
                row_cosines = cosines[d]
                if offsets[d, 0] and offsets[d, 1]:
                    sine = 2 * beta[d] * math.sin(angle)
                    row_sines = sines[d]
                    for j in range(columns):
                        factors[j] -= cosine * row_cosines[j] - sine * row_sines[j]
                else:
                    for j in range(columns):
                        factors[j] -= cosine * row_cosines[j]
            row_total = 0.0
            product = 1.0
            for factor in factors:
                if factor <= 0.0:
                    return False
                product *= factor
                if not SMALLEST_PRODUCT < product < LARGEST_PRODUCT:
                    row_total += math.log(product)
                    product = 1.0
            row_total += math.log(product)
            total += row_total if i == 0 or 2 * i == rows else 2 * row_total
        determinants[r] = total
    return True


@kernel
def fill_wave(step: float, cosines: Array, sines: Array) -> None:
    """Fill in the cosine and sine of each multiple of an angle, by turning through it."""
    step_cosine = math.cos(step)
    step_sine = math.sin(step)
    cosine = 1.0
    sine = 0.0
    for j in range(len(cosines)):
        cosines[j] = cosine
        sines[j] = sine
        turned = cosine * step_cosine - sine * step_sine
        sine = sine * step_cosine + cosine * step_sine
        cosine = turned
