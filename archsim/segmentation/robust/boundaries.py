"""Move the cells' boundaries to the pixel, and add regions that are too small for a cell.

A Markov field predicts a pixel from all sides, so it fails in every class beside a boundary. Here
any one quadrant of neighbours may do the predicting, and one usually lies within the region.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from archsim.counting import Array
from archsim.segmentation.robust import potts
from archsim.segmentation.robust.filters import blur, in_tiles, interior, one_hot, shifts
from archsim.segmentation.robust.textures import NEIGHBOURS, QUIET, second_moment, thinned

QUADRANTS = (0, 1, 2), (2, 3, 4), (4, 5, 6), (6, 7, 0)  # of NEIGHBOURS
DEGREES = 4  # of freedom of the residual, which is Student's t
GREYS = np.linspace(-5, 5, 201)
RARE = 1e-4  # the frequency of a grey that was never seen
MAX_PIXELS = 8000  # from the image, and half as many from the patch, that a model is fitted to
# These are all in nats, for a pixel or for a pixel's length.
GREY_WEIGHT = 0.5
MAX_EVIDENCE = 6.0
CELLS_VOTE = 1.0
PRICE = 10.0
STEPS = 50


class PixelModel(NamedTuple):
    """How one class predicts a pixel from its neighbours, and which greys it has."""

    residuals: Array  # a row for each quadrant, which turns a neighbourhood into its residual
    scales: Array  # the squared scale of each residual
    greys: Array  # the logarithm of the frequency of each of GREYS


def refined(image: Array, labels: Array, patches: Sequence[Array]) -> Array:
    """Return better labels. `patches` has one for each class, or none."""
    models = []
    classes = len(patches) if patches else labels.max() + 1
    for k in range(classes):
        inside = interior(labels == k, 3)
        if not (patches or inside.any()):
            inside = labels == k
        samples = [_samples(image, inside, MAX_PIXELS)]
        if patches:
            samples.append(_samples(patches[k], np.ones_like(patches[k], bool), MAX_PIXELS // 2))
        models.append(_fitted(np.hstack(samples)))
    return in_tiles(partial(_label_tile, models), image, labels)


def _neighbourhoods(image: Array) -> list[Array]:
    """Return a plane for each of the eight neighbours, a plane of ones, and last the image."""
    at = shifts(image, 1)
    return [*(at(i, j) for i, j in NEIGHBOURS), np.broadcast_to(np.float32(1), image.shape), image]


def _samples(image: Array, where: Array, most: int) -> Array:
    index = np.unravel_index(thinned(np.flatnonzero(where), most), image.shape)
    return np.stack([plane[index] for plane in _neighbourhoods(image)])


def _fitted(samples: Array) -> PixelModel:
    moments = second_moment(samples)
    residuals = np.zeros((len(QUADRANTS), len(samples)), np.float32)
    for row, quadrant in zip(residuals, QUADRANTS, strict=True):
        known = [*quadrant, len(NEIGHBOURS)]
        normal = moments[np.ix_(known, known)] + QUIET**2 * np.eye(len(known))
        row[known] = -np.linalg.solve(normal, moments[known, -1])
        row[-1] = 1
    squares = (residuals @ samples) ** 2 + QUIET**2
    scales = squares.mean(axis=1, keepdims=True)
    for _ in range(4):
        weighted = squares * (DEGREES + 1) / (DEGREES + squares / scales)
        scales = weighted.mean(axis=1, keepdims=True)
    counts = np.bincount(_grey_bins(samples[-1]), minlength=len(GREYS))
    frequencies = np.convolve(counts / counts.sum(), np.array([1, 4, 6, 4, 1]) / 16, "same")
    return PixelModel(residuals, scales, np.log(frequencies + RARE, dtype=np.float32))


def _grey_bins(values: Array) -> Array:
    bins = np.rint((values - GREYS[0]) / (GREYS[1] - GREYS[0]))
    return np.asarray(bins.clip(0, len(GREYS) - 1), np.intp)


def _label_tile(models: Sequence[PixelModel], image: Array, labels: Array) -> Array:
    around = np.reshape(_neighbourhoods(image), (-1, image.size))
    bins = _grey_bins(image)
    evidence = np.empty((len(models), *image.shape), np.float32)
    for plane, (residuals, scales, greys) in zip(evidence, models, strict=True):
        density = (1 + (residuals @ around) ** 2 / (DEGREES * scales)) ** (-(DEGREES + 1) / 2)
        either = (density / np.sqrt(scales)).sum(axis=0).reshape(image.shape)
        plane[:] = np.log(either + 1e-30) + GREY_WEIGHT * greys[bins]
    start = blur(one_hot(labels, len(models)), 4)
    scores = np.maximum(evidence - evidence.max(axis=0), -MAX_EVIDENCE) + CELLS_VOTE * start
    return np.asarray(potts.shares(scores / PRICE, start, STEPS, _prices(image)).argmax(axis=0))


def _prices(image: Array) -> Array:
    """A boundary is up to five times cheaper on a step that is larger than those around it."""
    down = np.diff(image, axis=0, append=image[-1:])
    across = np.diff(image, axis=1, append=image[:, -1:])
    step = np.hypot(down, across)
    return np.asarray(0.2 + 0.8 / (1 + (step / (blur(step, 3) + 2 * QUIET)) ** 2 / 2))
