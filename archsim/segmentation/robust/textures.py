"""The features of each cell of 4x4 pixels, and a texture as their mean and the ways they vary.

Grey levels are in units of their own deviation.
"""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from PIL import Image

from archsim.counting import Array
from archsim.segmentation.robust.filters import blur, box, last_two_axes, pooled, shifts

CELL = 4
NEIGHBOURS = (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)
QUIET = 0.015  # a filter's response below this is as good as none
TIE = 0.05  # neighbours that differ by less than this are nearly equal
LEVELS = -1.6, -0.8, 0.0, 0.8, 1.6

# How far a texture is expected to drift, either way, between its patch and the image.
GAIN = 1.35
BRIGHTNESS = 0.2
SHARPNESS = 0.3
TURN_DEGREES = 10
ZOOM = 1.16
DRIFT_WEIGHT = 2.5  # each copy drifts in one way, and a picture may in several
DRIFT_SIDE = 96  # of the part of a patch on which drift is tried
LAG = 4  # in cells: windows this far apart share no pixel, and mostly share a class
MAX_CELLS = 2**16  # that a covariance is taken over
FEW_CELLS = 30  # a texture measured on fewer leans mostly on what was assumed of it
RIDGE = 0.03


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
    bottom, right = top + -rows % CELL, left + -columns % CELL  # out to whole cells
    padded = np.pad(inner, last_two_axes(inner, (top, bottom), (left, right)), "symmetric")
    return pooled(padded, CELL)


def _energies(smooth: Array, step: int) -> Iterator[Array]:
    """Slopes and curvatures at one scale. In logarithms, a change of contrast is a shift."""
    at = shifts(smooth, step)
    ring = [at(step * i, step * j) - smooth for i, j in NEIGHBOURS]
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
    steps = (at(i, j) - image for i, j in NEIGHBOURS)
    signs = [step / (np.abs(step) + TIE) for step in steps]
    for k in range(4):
        yield signs[k] + signs[k + 4]
        yield signs[k] * signs[k + 4]
        for turn in 1, 2:
            yield signs[k] * signs[k - turn] + signs[k + 4] * signs[k + 4 - turn]
    balance = np.mean(signs, axis=0)
    yield 2 * balance * balance
    yield 2 * balance * balance * balance


class TextureModel(NamedTuple):
    """The mean of a texture's features, and the two ways in which they vary."""

    mean: Array
    scatter: Array  # the covariance of the features' means over windows of 3x3 cells
    drift: Array  # the covariance of `mean` itself between pictures


class Moments(NamedTuple):
    """The mean of some cells' features, and the covariance of their windows."""

    mean: Array
    scatter: Array


class Cells:
    """An image's features, as rows with an entry for each cell."""

    def __init__(self, image: Array) -> None:
        grid = cell_features(image)
        self.shape = grid.shape[1:]
        self.features = grid.reshape(len(grid), -1)
        self.windows = self.averaged(1)

    def averaged(self, reach: int) -> Array:
        """Return the features averaged over the square of cells that extends `reach` each way."""
        return np.stack([box(row.reshape(self.shape), reach).ravel() for row in self.features])

    def local_scatter(self) -> Array:
        """Estimate the scatter within textures with no labels, from windows near each other."""
        index = np.arange(self.windows.shape[1]).reshape(self.shape)
        here = thinned(np.concatenate([index[LAG:], index[:, LAG:]], axis=None))
        there = thinned(np.concatenate([index[:-LAG], index[:, :-LAG]], axis=None))
        return second_moment(self.windows[:, here] - self.windows[:, there]) / 2

    def measured(self, where: Array) -> Moments:
        """Return the mean and the scatter of the cells with these indices."""
        where = thinned(where)
        windows = self.windows[:, where]
        mean = self.features[:, where].mean(axis=1, dtype=np.float64)
        return Moments(mean, second_moment(windows - windows.mean(axis=1, keepdims=True)))


def thinned(rows: Array, most: int = MAX_CELLS) -> Array:
    """Return evenly spaced rows, no more than `most` of them."""
    return rows[:: len(rows) // most + 1]


def second_moment(columns: Array) -> Array:
    """Return the mean of x xᵗ over the columns x."""
    columns = columns.astype(np.float64)
    return np.asarray(columns @ columns.T / max(columns.shape[1], 1))


def regular(covariance: Array) -> Array:
    """Make a covariance invertible, and distrust the directions in which it seems least."""
    return np.asarray(covariance + np.diag(RIDGE * covariance.diagonal() + 1e-5))


def blend(own: Array, count: int, assumed: Array, weight: float) -> Array:
    """Average an estimate from `count` cells with an assumed one, worth `weight` cells."""
    return np.asarray((count * own + weight * assumed) / (count + weight))


def from_patch(patch: Array, usual_scatter: Array) -> TextureModel:
    """Measure a patch, and how its mean moves when the patch is made to drift."""
    cells = Cells(patch)
    count = cells.features.shape[1]
    mean, scatter = cells.measured(np.arange(count))
    top, left = (max(length - DRIFT_SIDE, 0) // 2 for length in patch.shape)
    middle = patch[top : top + DRIFT_SIDE, left : left + DRIFT_SIDE]
    means = cell_features(_drifted(middle)).mean(axis=(2, 3), dtype=np.float64)
    scatter = blend(scatter, count, usual_scatter, FEW_CELLS)
    undrifted = means[:, 0]
    shift = means.mean(axis=1) - undrifted
    return TextureModel(mean + shift, scatter, DRIFT_WEIGHT * np.cov(means))


def _drifted(patch: Array) -> Array:
    """Return the patch, and ten copies that each differ from it in one way."""
    mean = patch.mean()
    detail = patch - blur(patch, 1)
    copies = [patch]
    for way in 1, -1:
        copies += [
            mean + (patch - mean) * GAIN**way,
            patch + way * BRIGHTNESS,
            patch + way * SHARPNESS * detail,
            _warped(patch, np.exp(1j * np.radians(way * TURN_DEGREES))),
            _warped(patch, ZOOM**way),
        ]
    return np.stack(copies)


def _warped(patch: Array, factor: complex) -> Array:
    """Turn and scale about the centre, as multiplying by `factor` does in the complex plane."""
    margin = max(patch.shape) // 4 + 2
    size = patch.shape[::-1]  # width and height, as Pillow takes them
    centre = complex(*size) / 2
    shift = centre * (1 - factor) + complex(margin, margin)
    matrix = factor.real, -factor.imag, shift.real, factor.imag, factor.real, shift.imag
    source = Image.fromarray(np.pad(patch, margin, "symmetric"))
    return np.asarray(
        source.transform(size, Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC)
    )
