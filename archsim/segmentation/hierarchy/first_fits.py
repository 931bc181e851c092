"""Fit a field to some of an image's pixels, and make it valid, in kernels.

These are `fit_pseudo_likelihood` and `Field.shrunk` as a machine runs them. Unlike a refit, a first
fit has no old parameters to fall back on, so it makes do with however few pixels determine it.
"""

import math

import numpy as np

from archsim.counting import Array, Runner, kernel
from archsim.segmentation.fields import Field, offsets, reach
from archsim.segmentation.fields.adaptation import add_products
from archsim.segmentation.fields.elimination import eliminate
from archsim.segmentation.fields.estimation import MIN_VARIANCE
from archsim.segmentation.fields.gaussian import TERMS
from archsim.segmentation.hierarchy.clustering import select

GRID = 32  # frequencies a side, among which the search for λ's minimum starts
REFINEMENTS = 12
MAX_CELLS = 256  # that one refinement keeps, since a flat valley would keep ever more


async def fit_class(
    runner: Runner, image: Array, labels: Array, k: int, order: int, degree: int = 0
) -> Field | None:
    """Return the field that best predicts the pixels labelled k, or None if there are too few."""
    if not 0 <= degree < len(TERMS):
        raise ValueError(f"the mean's degree must be 0, 1 or 2, not {degree}")
    mean = np.zeros(TERMS[degree])
    x = np.empty(image.shape)
    if degree:
        await runner.run(remove_trend, image, labels, k, mean, x)
    else:
        mean[0] = await runner.run(remove_mean, image, labels, k, x)
    beta = np.zeros(len(offsets(order)))
    variance = await runner.run(fit_weights, x, labels, k, offsets(order), reach(order), beta)
    return Field(mean[0], variance, beta, mean[1:]) if variance else None


async def shrunk(runner: Runner, field: Field, margin: float) -> Field:
    """Return the field with β scaled down, if need be, until λ is at least `margin`."""
    beta = field.beta.copy()
    await runner.run(shrink, beta, field.offsets, margin)
    return Field(field.mean, field.variance, beta, field.trend)


@kernel
def remove_mean(image: Array, labels: Array, k: int, x: Array) -> float:
    """Return the mean of the pixels labelled k, and set x to each of them less that mean."""
    rows, columns = image.shape
    total, count = 0.0, 0
    for i in range(rows):
        for j in range(columns):
            if labels[i, j] == k:
                total += image[i, j]
                count += 1
    mean = total / max(count, 1)
    for i in range(rows):
        for j in range(columns):
            if labels[i, j] == k:
                x[i, j] = image[i, j] - mean
    return mean


@kernel
def remove_trend(image: Array, labels: Array, k: int, mean: Array, x: Array) -> None:
    """Fit the polynomial `mean` to the pixels labelled k, and set x to each of them less it."""
    rows, columns = image.shape
    terms = len(mean)
    z = np.ones(terms + 1)
    moments = np.zeros((terms + 1, terms + 1))
    for i in range(rows):
        for j in range(columns):
            if labels[i, j] == k:
                set_monomials(i, j, terms, z)
                z[terms] = image[i, j]
                add_products(z, moments)
    regress(moments, mean)
    for i in range(rows):
        for j in range(columns):
            if labels[i, j] == k:
                set_monomials(i, j, terms, z)
                level = mean[0]
                for n in range(1, terms):
                    level += mean[n] * z[n]
                x[i, j] = image[i, j] - level


@kernel
def set_monomials(i: int, j: int, terms: int, z: Array) -> None:
    """Set z[1:terms] to i and j, and then to ij, i² and j² if there are so many."""
    z[1], z[2] = i, j
    if terms > 3:
        z[3], z[4], z[5] = i * j, i * i, j * j


@kernel
def fit_weights(x: Array, labels: Array, k: int, pairs: Array, edge: int, beta: Array) -> float:
    """Fit β to the pixels of class k whose neighbours are too, and return σ², or 0 if too few.

    `pairs` holds the offsets, which reach `edge` pixels each way.
    """
    rows, columns = x.shape
    last = len(pairs)
    z = np.empty(last + 1)
    moments = np.zeros((last + 1, last + 1))
    count = 0
    for i in range(edge, rows - edge):
        for j in range(edge, columns - edge):
            if labels[i, j] != k:
                continue
            surrounded = True
            for n in range(last):
                di, dj = pairs[n, 0], pairs[n, 1]
                if labels[i + di, j + dj] != k or labels[i - di, j - dj] != k:
                    surrounded = False
                    break
                z[n] = x[i + di, j + dj] + x[i - di, j - dj]
            if surrounded:
                z[last] = x[i, j]
                add_products(z, moments)
                count += 1
    if count <= last:
        return 0.0
    regress(moments, beta)
    return max(float(moments[last, last]) / count, MIN_VARIANCE)


@kernel
def regress(moments: Array, solution: Array) -> None:
    """Regress the last variable on the others. Its entry of `moments` is left as what remains."""
    last = len(solution)
    eliminate(moments, 0, last)
    for n in range(last - 1, -1, -1):
        value = moments[last, n]
        for m in range(n + 1, last):
            value -= moments[m, n] * solution[m]
        solution[n] = value


@kernel
def shrink(beta: Array, pairs: Array, margin: float) -> None:
    """Scale β down, if need be, until λ is at least `margin` at every frequency."""
    bound, curvature = 1.0, 0.0
    for n in range(len(beta)):
        bound -= 2 * abs(beta[n])
        curvature += 2 * abs(beta[n]) * (pairs[n, 0] ** 2 + pairs[n, 1] ** 2)
    if bound >= margin:
        return
    least = least_eigenvalue(beta, pairs, curvature)
    if least < margin:
        for n in range(len(beta)):
            beta[n] *= (1 - margin) / (1 - least)


@kernel
def least_eigenvalue(beta: Array, pairs: Array, curvature: float) -> float:
    """Return the minimum of λ, by dividing the cells of frequencies that could hold it."""
    cells = np.empty((9 * MAX_CELLS, 2))
    values = np.empty(9 * MAX_CELLS)
    side = 2 * math.pi / GRID
    count = GRID * GRID
    for n in range(count):
        cells[n, 0], cells[n, 1] = side * (n // GRID), side * (n % GRID)
    least = 1.0
    for _ in range(REFINEMENTS):
        for n in range(count):
            value = 1.0
            for d in range(len(beta)):
                angle = cells[n, 0] * pairs[d, 0] + cells[n, 1] * pairs[d, 1]
                value -= 2 * beta[d] * math.cos(angle)
            values[n] = value
            least = min(least, value)
        count = divide_cells(cells, values, count, least + curvature * side**2 / 4, side / 3)
        side /= 3
    return least


@kernel
def divide_cells(cells: Array, values: Array, count: int, bound: float, side: float) -> int:
    """Replace the cells with the ninths of the lowest ones within `bound`. Return their number."""
    if count > MAX_CELLS:
        ranked = np.empty(count)
        for n in range(count):
            ranked[n] = values[n]
        bound = min(bound, select(ranked, count, MAX_CELLS - 1))
    ties = MAX_CELLS  # how many cells that are just at the bound there is room for
    for n in range(count):
        if values[n] < bound:
            ties -= 1
    kept = 0
    for n in range(count):
        if values[n] == bound:
            ties -= 1
        if values[n] < bound or (values[n] == bound and ties >= 0):
            cells[kept, 0], cells[kept, 1] = cells[n, 0], cells[n, 1]
            kept += 1
    for n in range(kept - 1, -1, -1):  # backwards, so that no cell is overwritten before its turn
        down, across = cells[n, 0], cells[n, 1]
        for child in range(9):
            cells[9 * n + child, 0] = down + side * (child // 3 - 1)
            cells[9 * n + child, 1] = across + side * (child % 3 - 1)
    return 9 * kept
