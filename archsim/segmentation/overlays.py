"""A segmentation drawn over its photograph, pixel for pixel."""

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgba_array

from archsim.counting import Array
from archsim.report.figures import COLOURS
from archsim.segmentation.scoring import boundary

TINT = 0.4  # the share of its class's colour in a pixel that is not on a boundary
GOLDEN_ANGLE = 0.382  # of a turn: hues that step by this stay far apart


def tinted(image: Array, labels: Array) -> Array:
    """Tint each class of a grey image, and edge it in its full colour. Return RGB bytes."""
    classes = int(labels.max()) + 1
    further_hues = np.arange(classes - len(COLOURS)) * GOLDEN_ANGLE % 1
    rgba = np.vstack([to_rgba_array(COLOURS), colormaps["hsv"](further_hues)])
    palette = rgba[:, :3].astype(np.float32) * 255
    strength = np.where(boundary(labels), np.float32(1), np.float32(TINT))[..., None]
    return _bytes(strength * palette[labels] + (1 - strength) * _bytes(image)[..., None])


def contoured(image: Array, contours: Array) -> Array:
    """Draw graded contours on a grey image, from yellow for the lowest to red for the highest."""
    palette = colormaps["autumn"](np.linspace(0, 1, contours.max()), bytes=True)[::-1, :3]
    picture = _bytes(image)[..., None].repeat(3, axis=2)
    picture[contours > 0] = palette[contours[contours > 0] - 1]
    return picture


def _bytes(values: Array) -> Array:
    return np.asarray(np.rint(values).clip(0, 255), np.uint8)
