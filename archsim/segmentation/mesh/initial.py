"""The first model: a Gaussian for each state, and transitions that favour near states."""

import math
from typing import NamedTuple

import numpy as np

from archsim.counting import Array, Runner, kernel
from archsim.segmentation.mesh.model import LEVELS, Model, blank_model
from archsim.segmentation.mesh.pixels import check_levels

STIFFNESS = 30.0  # a state d steps from a neighbour's has weight 1 / (1 + STIFFNESS · d²)
ROUNDING_VARIANCE = 1 / 12  # all that a state of a single level has
MIN_DENSITY = 1e-25  # so that no level is impossible
UNWANTED = 1e-6  # the weight of a state left empty, as when there are fewer levels than states
MAX_ROUNDS = 50


class Gaussians(NamedTuple):
    """For each state, how many pixels it has, and the mean and variance of their levels."""

    sizes: Array
    means: Array
    variances: Array


@kernel
def count_levels(levels: Array, histogram: Array) -> None:
    """Add each pixel to the histogram."""
    for m in range(levels.shape[0]):
        for n in range(levels.shape[1]):
            histogram[levels[m, n]] += 1


@kernel
def moments(histogram: Array, first: int, end: int) -> tuple[int, float, float]:
    """Return the size, mean and variance of one part of a histogram."""
    size, total, squares = 0, 0.0, 0.0
    for level in range(first, end):
        size += histogram[level]
        total += histogram[level] * level
        squares += histogram[level] * level * level
    if size == 0:
        return 0, float(first), 0.0
    mean = total / size
    return size, mean, squares / size - mean * mean


@kernel
def fit_gaussians(histogram: Array, cuts: Array, fit: Gaussians) -> None:
    """Cut the histogram by k-means, and take the moments of each part.

    The first cuts come from halving the most scattered part, so a rare level can get a state.
    """
    sizes, means, variances = fit
    S = len(means)
    cuts[0], cuts[1] = 0, LEVELS
    for parts in range(1, S):
        worst, most, middle = 0, -1.0, 0.0
        for q in range(parts):
            size, mean, variance = moments(histogram, cuts[q], cuts[q + 1])
            if size * variance > most:
                worst, most, middle = q, size * variance, mean
        for q in range(parts, worst, -1):
            cuts[q + 1] = cuts[q]
        cuts[worst + 1] = min(int(middle) + 1, cuts[worst + 2])
    for _ in range(MAX_ROUNDS):
        for q in range(S):
            sizes[q], means[q], variances[q] = moments(histogram, cuts[q], cuts[q + 1])
        moved = False
        for q in range(1, S):
            cut = min(int((means[q - 1] + means[q]) / 2) + 1, LEVELS)
            moved = moved or cut != cuts[q]
            cuts[q] = cut
        if not moved:
            break


@kernel
def normalise(table: Array) -> None:
    """Scale each column of a table to sum to 1."""
    for given in range(table.shape[1]):
        total = 0.0
        for outcome in range(len(table)):
            total += table[outcome, given]
        for outcome in range(len(table)):
            table[outcome, given] /= total


@kernel
def fill_tables(fit: Gaussians, noise: float, model: Model) -> None:
    """Fill a model with weights in proportion to its probabilities."""
    sizes, means, variances = fit
    S, near = len(means), model.across
    for q in range(S):
        model.prior[q] = weight = 1.0 if sizes[q] > 0 else UNWANTED
        variance = variances[q] + noise**2 + ROUNDING_VARIANCE
        for level in range(LEVELS):
            density = math.exp(-0.5 * (level - means[q]) ** 2 / variance)
            model.emission[level, q] = density + MIN_DENSITY
        for k in range(S):
            near[q, k] = model.down[q, k] = weight / (1.0 + STIFFNESS * (q - k) ** 2)
        for r in range(S):
            for s in range(S):
                for t in range(S):
                    model.transition[q, r, s, t] = near[q, r] * near[q, t]


async def start(runner: Runner, levels: Array, states: int, noise: float = 0.0) -> Model:
    """Fit a first model to the histogram of some levels. Its states run from dark to light.

    Each Gaussian is widened by a standard deviation of `noise`, which gives context more say.
    """
    check_levels(levels)
    model = blank_model(states)
    histogram = np.zeros(LEVELS, np.int32)
    cuts = np.zeros(states + 1, np.int32)
    fit = Gaussians(*np.zeros((3, states)))
    with runner.phase("start"):
        await runner.run(count_levels, np.ascontiguousarray(levels), histogram)
        try:
            await runner.run(fit_gaussians, histogram, cuts, fit)
        except OverflowError:  # on a 32-bit core, if 33,026 pixels or more have one level
            await runner.run(fit_gaussians, histogram.astype(float), cuts, fit)
        await runner.run(fill_tables, fit, float(noise), model)
        for table in model.tables.values():
            await runner.run(normalise, table.reshape(len(table), -1))
    return model
