"""The paper's three statistics of a window, coded into one byte.

A window needs no pixel outside itself, so windows can be measured anywhere and in any order.

As in the mesh, the literal loops apply each definition to every pixel as it is stated, and the
factored ones share sums, keep to integers and skip what cannot count. Both give the same codes.
"""

import math
from functools import cache

import numpy as np

from archsim.counting import Array, Runner, kernel
from archsim.errors import InputError
from archsim.segmentation.mesh.model import LEVELS, Form
from archsim.segmentation.mesh.pixels import check_levels

MIN_WINDOW, MAX_WINDOW = 6, 32
DEFAULT_WINDOW = 16
TOP_CODE = 63  # with more codes, a thousand windows could not fill the learned histograms

SOBEL = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]], np.int32)
SOBEL_GAIN = 6  # the most that |across| + |down| can be, for each level of a window's range
EDGE_STEP = 40  # grey levels across a significant edge
EXTREMUM_MARGIN = 60  # and from the window's mean to a significant extremum

BINS = 16  # of the histogram about the window's mean
BIN_WIDTH = 8  # in grey levels
# The bin of each difference from the mean, starting at -LEVELS.
BIN_OF = (np.arange(-LEVELS, LEVELS) // BIN_WIDTH + BINS // 2).clip(0, BINS - 1).astype(np.int32)
DEVIATIONS = (2, 4, 6, 8, 12, 16, 20, 24)  # of the standard Gaussians

# More than this is no more urban. The first two are shares of the window's inner pixels.
FULL_EDGES, FULL_EXTREMA, FULL_MISFIT = 0.2, 0.01, 0.06
EDGE_SHARE = 0.75  # of a window's detail; extrema have the rest


@cache
def standard_gaussians() -> Array:
    """Return the share of each Gaussian in each bin. The end bins take the tails."""
    limits = [-math.inf, *(BIN_WIDTH * (k - BINS // 2) for k in range(1, BINS)), math.inf]
    return np.diff([[math.erf(x / (d * math.sqrt(2))) / 2 for x in limits] for d in DEVIATIONS])


@kernel
def edges(x: Array, mask: Array, literal: bool) -> int:
    """Count the pixels where Sobel's operator, which gives 4 times a step, finds a large one."""
    found = 0
    for m in range(1, x.shape[0] - 1):
        for n in range(1, x.shape[1] - 1):
            if literal:
                across, down = 0, 0
                for i in range(3):
                    for j in range(3):
                        across += mask[i, j] * x[m + i - 1, n + j - 1]
                        down += mask[j, i] * x[m + i - 1, n + j - 1]
            else:
                falling = x[m + 1, n + 1] - x[m - 1, n - 1]
                rising = x[m - 1, n + 1] - x[m + 1, n - 1]
                across = falling + rising + 2 * (x[m, n + 1] - x[m, n - 1])
                down = falling - rising + 2 * (x[m + 1, n] - x[m - 1, n])
            if abs(across) + abs(down) > 4 * EDGE_STEP:
                found += 1
    return found


@kernel
def extrema(x: Array, mean: float, literal: bool) -> int:
    """Count the peaks and pits, among their eight neighbours, that are far from the mean."""
    found = 0
    for m in range(1, x.shape[0] - 1):
        for n in range(1, x.shape[1] - 1):
            far = abs(x[m, n] - mean) > EXTREMUM_MARGIN
            if far or literal:
                balance = 0
                for i in range(m - 1, m + 2):
                    for j in range(n - 1, n + 2):
                        balance += int(x[m, n] > x[i, j]) - int(x[m, n] < x[i, j])
                if abs(balance) == 8 and far:
                    found += 1
    return found


@kernel
def misfit(x: Array, mean: float, gaussians: Array, histogram: Array) -> float:
    """Return the least chi-squared distance, ½ Σ (o − e)² / (o + e), to a standard Gaussian."""
    for k in range(BINS):
        histogram[k] = 0
    for m in range(x.shape[0]):
        for n in range(x.shape[1]):
            k = math.floor((x[m, n] - mean) / BIN_WIDTH) + BINS // 2
            histogram[min(max(k, 0), BINS - 1)] += 1
    least = 1.0
    for g in range(len(gaussians)):
        total = 0.0
        for k in range(BINS):
            observed, expected = histogram[k] / x.size, gaussians[g, k]
            if observed + expected > 0.0:
                total += (observed - expected) ** 2 / (observed + expected)
        least = min(least, total / 2)
    return least


@kernel
def literal_code(x: Array, mask: Array, gaussians: Array, histogram: Array, literal: bool) -> int:
    """Multiply detail by misfit: woodland has as much detail as a town, but is Gaussian."""
    total = 0
    for m in range(x.shape[0]):
        for n in range(x.shape[1]):
            total += x[m, n]
    mean, inner = total / x.size, (x.shape[0] - 2) * (x.shape[1] - 2)
    edged = min(edges(x, mask, literal) / (inner * FULL_EDGES), 1.0)
    peaked = min(extrema(x, mean, literal) / (inner * FULL_EXTREMA), 1.0)
    mixed = min(misfit(x, mean, gaussians, histogram) / FULL_MISFIT, 1.0)
    return round(TOP_CODE * (EDGE_SHARE * edged + (1 - EDGE_SHARE) * peaked) * mixed)


@kernel
def least_distance(histogram: Array, pixels: int, gaussians: Array) -> float:
    """Return `misfit` from its histogram, or FULL_MISFIT if that is less."""
    least = 2 * FULL_MISFIT
    for g in range(len(gaussians)):
        gaussian = gaussians[g]
        total = 0.0
        for k in range(BINS):
            observed, expected = histogram[k] / pixels, gaussian[k]
            if observed + expected > 0.0:
                total += (observed - expected) ** 2 / (observed + expected)
                if total >= least:
                    break
        least = min(least, total)
    return least / 2


@kernel
def factored_code(x: Array, mask: Array, gaussians: Array, histogram: Array, bins: Array) -> int:
    """Return `literal_code`, skipping each statistic that cannot change it."""
    height, width = x.shape
    total = 0
    low = high = x[0, 0]
    for m in range(height):
        row = x[m]
        for n in range(width):
            level = row[n]
            total += level
            if level < low:
                low = level
            elif level > high:
                high = level
    mean, inner = total / x.size, (height - 2) * (width - 2)
    detail = 0.0
    if SOBEL_GAIN * (high - low) > 4 * EDGE_STEP:
        detail += EDGE_SHARE * min(edges(x, mask, False) / (inner * FULL_EDGES), 1.0)
    if max(high - mean, mean - low) > EXTREMUM_MARGIN:
        detail += (1 - EDGE_SHARE) * min(extrema(x, mean, False) / (inner * FULL_EXTREMA), 1.0)
    if TOP_CODE * detail < 0.5:
        return 0

    for k in range(BINS):
        histogram[k] = 0
    # Levels are whole, so rounding the mean up moves none of them to another bin.
    shift = LEVELS - (total + x.size - 1) // x.size
    for m in range(height):
        row = x[m]
        for n in range(width):
            histogram[bins[row[n] + shift]] += 1
    return round(TOP_CODE * detail * (least_distance(histogram, x.size, gaussians) / FULL_MISFIT))


def check_window(shape: tuple[int, ...], window: int) -> None:
    """Refuse a window that is out of range, or does not fit in an image of this shape."""
    if not MIN_WINDOW <= window <= MAX_WINDOW:
        raise InputError(f"a window is {MIN_WINDOW} to {MAX_WINDOW} pixels, not {window}", "window")
    if min(shape) < window:
        raise InputError(
            f"an image of shape {shape} is smaller than a window of {window}", "window"
        )


def window_bounds(shape: tuple[int, ...], window: int) -> tuple[list[int], list[int]]:
    """Return the rows and the columns at which windows start and end. The last take any rest."""
    check_window(shape, window)
    rows, columns = ([*range(0, length - window + 1, window), length] for length in shape)
    return rows, columns


async def window_codes(
    runner: Runner, levels: Array, window: int = DEFAULT_WINDOW, form: Form = "factored"
) -> Array:
    """Return a code from 0 to 63 for each window, as bytes by the windows' rows and columns.

    `levels` are the bytes of an image, or of any part of one that is cut along `window_bounds`.
    """
    check_levels(levels)
    rows, columns = window_bounds(levels.shape, window)
    codes = np.empty((len(rows) - 1, len(columns) - 1), np.uint8)
    gaussians = standard_gaussians()
    histogram = np.empty(BINS, np.int32)
    with runner.phase("statistics"):
        for i, j in np.ndindex(codes.shape):
            pixels = levels[rows[i] : rows[i + 1], columns[j] : columns[j + 1]].copy()
            args = pixels, SOBEL, gaussians, histogram
            if form == "literal":
                codes[i, j] = await runner.run(literal_code, *args, True)
            else:
                codes[i, j] = await runner.run(factored_code, *args, BIN_OF)
    return codes
