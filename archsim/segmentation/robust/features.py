"""What is measured in each cell of 4x4 pixels. Grey levels are in units of their own deviation."""

from collections.abc import Iterator

import numpy as np

from archsim.counting import Array
from archsim.segmentation.robust.filters import blur, box, pooled, shifts

CELL = 4
RING = (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)
QUIET = 0.015  # a filter's response below this is as good as none
TIE = 0.05  # neighbours that differ by less than this are nearly equal
LEVELS = -1.6, -0.8, 0.0, 0.8, 1.6


def cell_features(image: Array) -> Array:
    """Return an array indexed by feature, and then as the image is, but in cells."""
    spare = [(0, 0)] * (image.ndim - 2) + [(0, -length % CELL) for length in image.shape[-2:]]
    image = np.pad(image, spare, "symmetric")
    kinds = _energies(image), _patterns(image), (np.tanh(2 * (image - at)) for at in LEVELS)
    return np.stack([pooled(feature, CELL) for kind in kinds for feature in kind])


def _energies(image: Array) -> Iterator[Array]:
    """Slopes and curvatures at three scales. In logarithms, a change of contrast is a shift."""
    for step, smooth in (1, image), (2, box(image, 1)), (4, blur(box(image, 1), 1)):
        at = shifts(smooth, step)
        ring = [at(step * i, step * j) - smooth for i, j in RING]
        axes, diagonals = sum(ring[0::2]), sum(ring[1::2])
        responses = [ring[k] - ring[k + 4] for k in range(4)]
        responses += [ring[k] + ring[k + 4] for k in range(4)]
        responses += [np.maximum(axes, 0), np.minimum(axes, 0)]  # dark spots, and light ones
        responses += [ring[1] - ring[3] + ring[5] - ring[7], diagonals - 2 * axes]
        for response in responses:
            yield np.log(np.abs(response) + QUIET)


def _patterns(image: Array) -> Iterator[Array]:
    """Which neighbours are lighter than a pixel, and which agree. Contrast hardly alters these."""
    at = shifts(image, 1)
    signs = [(step := at(i, j) - image) / (np.abs(step) + TIE) for i, j in RING]
    for k in range(4):
        yield signs[k] + signs[k + 4]
        yield signs[k] * signs[k + 4]
        for turn in 1, 2:
            yield signs[k] * signs[k - turn] + signs[k + 4] * signs[k + 4 - turn]
    balance = np.mean(signs, axis=0)
    yield 2 * balance * balance
    yield 2 * balance * balance * balance
