"""The first step of a window: subtract each class's mean, to make the ring's input."""

from functools import cache

import numpy as np

from archsim.counting import Array, Kernel, Runner, kernel
from archsim.segmentation.fields.neighbourhoods import offsets, order_of, reach
from archsim.segmentation.fields.textures import Textures
from archsim.segmentation.hierarchy.generated import generated_kernel, indented, plus
from archsim.segmentation.hierarchy.options import Options

QUADRIC_TERMS = 6


async def centre(runner: Runner, pixels: Array, textures: Textures, options: Options) -> Array:
    """Return a window's pixels less each class's mean, or under PL-all their residuals.

    The result is [class, row, column], a whole window in size, and zero beyond the image's edge.
    """
    centred = np.zeros((len(textures.terms), options.window, options.window))
    with runner.phase("centre"):
        for k, x in enumerate(centred):
            mean = textures.mean[0, 0, k, : textures.terms[k]]  # a window has one tile
            beta = textures.beta[0, 0, k, : textures.pairs[k]]
            if options.functional == "PL-all" and len(beta):
                await _leave_residuals(runner, pixels, mean, beta, x)
            else:
                await _subtract(runner, pixels, mean, x)
    return centred


async def _subtract(runner: Runner, pixels: Array, mean: Array, x: Array) -> None:
    if len(mean) == 1:
        await runner.run(subtract_constant, pixels, mean.item(), x)
    elif len(mean) < QUADRIC_TERMS:
        await runner.run(subtract_plane, pixels, mean, x)
    else:
        await runner.run(subtract_quadric, pixels, mean, x)


@kernel
def subtract_constant(pixels: Array, mean: float, x: Array) -> None:
    """Fill the top left of x with the pixels less a mean."""
    columns = pixels.shape[1]
    for i in range(len(pixels)):
        row = pixels[i]
        centred = x[i]
        for j in range(columns):
            centred[j] = row[j] - mean


@kernel
def subtract_plane(pixels: Array, gamma: Array, x: Array) -> None:
    """Subtract a mean whose coefficients are those of 1, i and j."""
    columns = pixels.shape[1]
    slope = gamma[2]
    for i in range(len(pixels)):
        row = pixels[i]
        centred = x[i]
        level = gamma[0] + gamma[1] * i
        for j in range(columns):
            centred[j] = row[j] - (level + slope * j)


@kernel
def subtract_quadric(pixels: Array, gamma: Array, x: Array) -> None:
    """Subtract a mean whose coefficients are those of 1, i, j, ij, i² and j²."""
    columns = pixels.shape[1]
    curve = gamma[5]
    for i in range(len(pixels)):
        row = pixels[i]
        centred = x[i]
        level = gamma[0] + (gamma[1] + gamma[4] * i) * i
        slope = gamma[2] + gamma[3] * i
        for j in range(columns):
            centred[j] = row[j] - (level + (slope + curve * j) * j)


async def _leave_residuals(
    runner: Runner, pixels: Array, mean: Array, beta: Array, errors: Array
) -> None:
    """Subtract each pixel's prediction from all its neighbours, mirrored at the window's edge."""
    order = order_of(len(beta))
    margin = reach(order)
    rows, columns = pixels.shape
    x = np.empty((rows + 2 * margin, columns + 2 * margin))
    await _subtract(runner, pixels, mean, x[margin:, margin:])
    await runner.run(mirror, x, _reflections(rows, margin), _reflections(columns, margin))
    await runner.run(_residuals(order), x, rows, columns, errors, *beta.tolist())


@cache
def _reflections(length: int, margin: int) -> Array:
    """Return pairs of a line in the margin and the line that it copies."""
    sources = np.pad(np.arange(margin, margin + length), margin, "reflect")
    return np.array([(line, source) for line, source in enumerate(sources) if line != source])


@kernel
def mirror(x: Array, rows: Array, columns: Array) -> None:
    """Fill the margin of x, given the `_reflections` of its rows and columns."""
    margin = len(rows) // 2
    bottom = len(x) - margin
    for n in range(len(columns)):
        column = columns[n, 0]
        source = columns[n, 1]
        for i in range(margin, bottom):
            x[i, column] = x[i, source]
    for n in range(len(rows)):
        row = x[rows[n, 0]]
        original = x[rows[n, 1]]
        for j in range(len(row)):
            row[j] = original[j]


def neighbour_rows(order: int, source: str, i: str) -> list[str]:
    """Return the source that names each row that is in reach of row `i` of an array."""
    margin = reach(order)
    return [
        f"row{margin + down} = {source}[{plus(i, down)}]" for down in range(-margin, margin + 1)
    ]


def neighbour_sums(order: int) -> list[str]:
    """Return the source of x₊ + x₋ for each pair of neighbours of column j of those rows."""
    middle = reach(order)
    return [
        f"row{middle + down}[{plus('j', right)}] + row{middle - down}[{plus('j', -right)}]"
        for down, right in offsets(order).tolist()
    ]


@cache
def _residuals(order: int) -> Kernel[..., None]:
    """Return a kernel that sets `errors` to x − Σ β (x₊ + x₋), where x has a margin."""
    margin = reach(order)
    sums = neighbour_sums(order)
    betas = [f"beta{n}" for n in range(len(sums))]
    predictions = [f"{beta} * ({pair})" for beta, pair in zip(betas, sums, strict=True)]
    lines = [
        f"def residuals(x, rows, columns, errors, {', '.join(betas)}):",
        f"    end = columns + {margin}",
        f"    for i in range({margin}, rows + {margin}):",
        *indented(neighbour_rows(order, "x", "i"), 2),
        f"        error = errors[i - {margin}]",
        f"        for j in range({margin}, end):",
        f"            error[j - {margin}] = row{margin}[j] - {' - '.join(predictions)}",
    ]
    return generated_kernel("residuals", lines)
