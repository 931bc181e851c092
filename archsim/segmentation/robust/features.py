"""What is measured in each cell of 4x4 pixels. Grey levels are in units of their own deviation."""

from collections.abc import Iterator
from itertools import chain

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
    cells = [_in_cells(np.tanh(2 * (image - level)), 0) for level in LEVELS]
    cells += [_in_cells(pattern, 1) for pattern in _patterns(image)]
    for step, smooth in (1, image), (2, box(image, 1)), (4, blur(box(image, 1), 1)):
        cells += [_in_cells(energy, step) for energy in _energies(smooth, step)]
    return np.stack(cells)


def _in_cells(feature: Array, reach: int) -> Array:
    """Leave out the pixels that looked past the border, which would be a texture of their own."""
    rows, columns = feature.shape[-2:]
    top, left = min(reach, (rows - 1) // 2), min(reach, (columns - 1) // 2)
    inner = feature[..., top : rows - top, left : columns - left]
    margins = (top, top + -rows % CELL), (left, left + -columns % CELL)
    return pooled(np.pad(inner, [*[(0, 0)] * (feature.ndim - 2), *margins], "symmetric"), CELL)


def _energies(smooth: Array, step: int) -> Iterator[Array]:
    """Slopes and curvatures at one scale. In logarithms, a change of contrast is a shift."""
    at = shifts(smooth, step)
    ring = [at(step * i, step * j) - smooth for i, j in RING]
    axes, diagonals = sum(ring[0::2]), sum(ring[1::2])
    responses = chain(
        (ring[k] - ring[k + 4] for k in range(4)),
        (ring[k] + ring[k + 4] for k in range(4)),
        (np.maximum(axes, 0), np.minimum(axes, 0)),  # dark spots, and light ones
        (ring[1] - ring[3] + ring[5] - ring[7], diagonals - 2 * axes),
    )
    return (np.log(np.abs(response) + QUIET) for response in responses)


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
