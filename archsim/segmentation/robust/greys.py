"""Pictures whose classes are plainly different grey levels, which need no model of texture.

Cells cannot see a dot or a thin line, so these pictures are labelled pixel by pixel.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from archsim.counting import Array
from archsim.segmentation.robust import potts
from archsim.segmentation.robust.clusters import k_means
from archsim.segmentation.robust.filters import box, in_tiles, one_hot

PLAIN = 4.5  # deviations between adjacent classes. Cutting up a flat histogram gives √12 = 3.5
PRICE = 1.5  # in nats, of a pixel's length of boundary
STEPS = 50
REACHES = (0, 1, 2)


def by_grey_level(image: Array, classes: int, patches: Sequence[Array]) -> Array | None:
    """Return labels, or None if no slight smoothing sets every class's greys apart."""
    for reach in REACHES:
        smooth = box(image, reach)
        values = np.random.default_rng(0).choice(smooth.ravel(), 2**14)
        if patches:
            means = np.array([patch.mean() for patch in patches])
        else:
            found = k_means(values[:, None], classes)
            means = np.array([values[found == k].mean() for k in np.unique(found)])
        nearest = _nearest(values, means)
        spreads = np.array([_spread(values[nearest == k], mean) for k, mean in enumerate(means)])
        if patches:
            spreads = np.maximum(spreads, [box(patch, reach).std() for patch in patches])
        order = means.argsort()
        if (np.diff(means[order]) > PLAIN * (spreads[order][1:] + spreads[order][:-1]) / 2).all():
            deviation = (2 * reach + 1) * spreads.mean() + 1e-4
            return in_tiles(partial(_tile, means, float(deviation)), image, smooth)
    return None


def _nearest(values: Array, means: Array) -> Array:
    return np.asarray(np.abs(np.subtract.outer(means, values)).argmin(axis=0))


def _spread(values: Array, mean: float) -> float:
    return float(np.sqrt(np.pi / 2) * np.abs(values - mean).sum() / max(len(values), 1))


def _tile(means: Array, deviation: float, image: Array, smooth: Array) -> Array:
    scores = -((np.subtract.outer(means, image) / deviation) ** 2) / (2 * PRICE)
    start = one_hot(_nearest(smooth, means), len(means))
    return potts.shares(np.maximum(scores - scores.max(axis=0), -10), start, STEPS).argmax(axis=0)
