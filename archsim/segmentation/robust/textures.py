"""A texture is the mean of its features and the ways in which they vary."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from archsim.counting import Array
from archsim.segmentation.robust.features import cell_features
from archsim.segmentation.robust.filters import blur, box

# How far a texture is expected to drift, either way, between its patch and the image.
GAIN, BRIGHTNESS, SHARPNESS, DEGREES, ZOOM = 1.35, 0.2, 0.3, 10, 1.16
DRIFT_WEIGHT = 2.5  # each copy drifts in one way, and a picture may in several
DRIFT_SIDE = 96  # of the part of a patch on which drift is tried
LAG = 4  # in cells: windows this far apart share no pixel, and mostly share a class
MAX_CELLS = 2**16  # that a covariance is taken over
FEW_CELLS = 30  # a texture measured on fewer leans mostly on what was assumed of it
RIDGE = 0.03


class Texture(NamedTuple):
    mean: Array
    scatter: Array  # the covariance of the features' means over windows of 3x3 cells
    drift: Array  # the covariance of `mean` itself between pictures


class Cells:
    """An image's features, as rows with an entry for each cell."""

    def __init__(self, image: Array) -> None:
        grid = cell_features(image)
        self.shape = grid.shape[1:]
        self.features = grid.reshape(len(grid), -1)
        self.windows = self.averaged(1)

    def averaged(self, reach: int) -> Array:
        return np.stack([box(row.reshape(self.shape), reach).ravel() for row in self.features])

    def local_scatter(self) -> Array:
        """Estimate the scatter within textures with no labels, from windows near each other."""
        index = np.arange(self.windows.shape[1]).reshape(self.shape)
        here = thinned(np.concatenate([index[LAG:], index[:, LAG:]], axis=None))
        there = thinned(np.concatenate([index[:-LAG], index[:, :-LAG]], axis=None))
        return second_moment(self.windows[:, here] - self.windows[:, there]) / 2

    def measured(self, where: Array) -> tuple[Array, Array]:
        """Return the mean and the scatter of the cells with these indices."""
        windows = self.windows[:, where := thinned(where)]
        mean = self.features[:, where].mean(axis=1, dtype=np.float64)
        return mean, second_moment(windows - windows.mean(axis=1, keepdims=True))


def thinned(rows: Array, most: int = MAX_CELLS) -> Array:
    return rows[:: len(rows) // most + 1]


def second_moment(columns: Array) -> Array:
    columns = columns.astype(np.float64)
    return np.asarray(columns @ columns.T / max(columns.shape[1], 1))


def regular(covariance: Array) -> Array:
    """Make a covariance invertible, and distrust the directions in which it seems least."""
    return np.asarray(covariance + np.diag(RIDGE * covariance.diagonal() + 1e-5))


def blend(own: Array, count: int, assumed: Array, weight: float) -> Array:
    return np.asarray((count * own + weight * assumed) / (count + weight))


def from_patch(patch: Array, usual_scatter: Array) -> Texture:
    """Measure a patch, and how its mean moves when the patch is made to drift."""
    cells = Cells(patch)
    count = cells.features.shape[1]
    mean, scatter = cells.measured(np.arange(count))
    top, left = (max(length - DRIFT_SIDE, 0) // 2 for length in patch.shape)
    middle = patch[top : top + DRIFT_SIDE, left : left + DRIFT_SIDE]
    means = cell_features(_drifted(middle)).mean(axis=(2, 3), dtype=np.float64)
    scatter = blend(scatter, count, usual_scatter, FEW_CELLS)
    shift = means.mean(axis=1) - means[:, 0]
    return Texture(mean + shift, scatter, DRIFT_WEIGHT * np.cov(means))


def _drifted(patch: Array) -> Array:
    """Return the patch, and ten copies that each differ from it in one way."""
    mean, detail = patch.mean(), patch - blur(patch, 1)
    copies = [patch]
    for way in 1, -1:
        copies += [
            mean + (patch - mean) * GAIN**way,
            patch + way * BRIGHTNESS,
            patch + way * SHARPNESS * detail,
            _warped(patch, np.exp(1j * np.radians(way * DEGREES))),
            _warped(patch, ZOOM**way),
        ]
    return np.stack(copies)


def _warped(patch: Array, factor: complex) -> Array:
    """Turn and scale about the centre, as multiplying by `factor` does in the complex plane."""
    margin, size = max(patch.shape) // 4 + 2, patch.shape[::-1]
    centre = complex(*size) / 2
    shift = centre * (1 - factor) + complex(margin, margin)
    matrix = factor.real, -factor.imag, shift.real, factor.imag, factor.real, shift.imag
    source = Image.fromarray(np.pad(patch, margin, "symmetric"))
    return np.asarray(
        source.transform(size, Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC)
    )
