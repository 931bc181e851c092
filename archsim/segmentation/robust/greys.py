"""Pictures whose classes are plainly different grey levels, which need no model of texture.

Cells cannot see a dot or a thin line, so these pictures are labelled pixel by pixel.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from archsim.counting import Array
from archsim.segmentation.robust import potts
from archsim.segmentation.robust.clusters import k_means
from archsim.segmentation.robust.filters import box, in_tiles, one_hot, shifts

PLAIN = 3.8  # deviations between adjacent classes. Cutting up a flat histogram gives 3.2
WHITE = 0.94  # the least ratio between mean steps of one pixel and of two, either way
PRICE = 1.5  # in nats, of a pixel's length of boundary
STEPS = 50


def by_grey_level(image: Array, classes: int, patches: Sequence[Array]) -> Array | None:
    """Return labels, or None if no slight smoothing sets every class's greys apart."""
    noise = _white_noise(image)
    for reach in range(3):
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
        elif noise:  # which is known better than the spreads, since these include smoothed edges
            spreads = np.minimum(spreads, noise / (2 * reach + 1))
        order = means.argsort()
        gaps = np.diff(means[order])
        gaps_needed = PLAIN * (spreads[order][1:] + spreads[order][:-1]) / 2
        if (gaps > gaps_needed).all():
            deviation = (2 * reach + 1) * spreads.mean() + 1e-4
            return in_tiles(partial(_label_tile, means, float(deviation)), image, smooth)
    return None


def _white_noise(image: Array) -> float | None:
    """Return the deviation of the noise, if a pixel is no more like its neighbour than the next."""
    at = shifts(image, 2)
    near = [np.abs(at(i, j) - image).mean() for i, j in ((0, 1), (1, 0))]
    far = [np.abs(at(i, j) - image).mean() for i, j in ((0, 2), (2, 0))]
    if min(near + far) <= WHITE * max(near + far):
        return None
    return float(np.mean(near) * np.sqrt(np.pi) / 2)


def _nearest(values: Array, means: Array) -> Array:
    return np.asarray(np.abs(np.subtract.outer(means, values)).argmin(axis=0))


def _spread(values: Array, mean: float) -> float:
    """Estimate a normal deviation from the mean distance, which smoothed edges sway less."""
    return float(np.sqrt(np.pi / 2) * np.abs(values - mean).sum() / max(len(values), 1))


def _label_tile(means: Array, deviation: float, image: Array, smooth: Array) -> Array:
    scores = -((np.subtract.outer(means, image) / deviation) ** 2) / (2 * PRICE)
    start = one_hot(_nearest(smooth, means), len(means))
    scores = np.maximum(scores - scores.max(axis=0), -10)  # past any boundary's price
    return np.asarray(potts.shares(scores, start, STEPS).argmax(axis=0))
