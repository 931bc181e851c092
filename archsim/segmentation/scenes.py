"""Generated images with a known truth. A mask gives each pixel's class, as a byte."""

from collections.abc import Sequence

import numpy as np

from archsim.counting import Array
from archsim.segmentation.fields import Field, as_labels, synthesise


def disc(shape: tuple[int, int], radius: float | None = None) -> Array:
    """Return a mask with a central disc of class 1, on a ground of class 0.

    The radius is 0.3 of the shorter side, unless given.
    """
    rows, columns = shape
    if radius is None:
        radius = 0.3 * min(shape)
    i, j = np.indices(shape)
    distance = np.hypot(i - (rows - 1) / 2, j - (columns - 1) / 2)
    return np.array(distance <= radius, np.uint8)


def sinusoid(shape: tuple[int, int], amplitude: float | None = None, phase: float = 0.0) -> Array:
    """Return class 0 above one period of a sinusoid and class 1 below, as in Fig. 10.

    The amplitude is an eighth of the height, unless given.
    """
    rows, columns = shape
    if amplitude is None:
        amplitude = rows / 8
    i, j = np.indices(shape)
    boundary = (rows - 1) / 2 + amplitude * np.sin(2 * np.pi * j / columns + phase)
    return np.array(i > boundary, np.uint8)


def two_squares(shape: tuple[int, int] = (64, 64)) -> Array:
    """Return two squares of class 1 on the diagonal, after Fig. 8: 20x20 in a 64x64 image."""
    mask = np.zeros(shape, np.uint8)
    side = min(shape) * 5 // 16
    top, left = shape[0] // 8, shape[1] // 8
    mask[top : top + side, left : left + side] = 1
    return mask | mask[::-1, ::-1]


def voronoi(shape: tuple[int, int], classes: int, cells: int, rng: np.random.Generator) -> Array:
    """Return a mask of the cells of so many random sites, dealt to the classes in turn."""
    rows, columns = shape
    if not 1 <= classes <= cells <= rows * columns:
        raise ValueError(f"{cells} cells cannot give {classes} classes a pixel each in {shape}")
    i, j = np.ogrid[:rows, :columns]
    mask = np.zeros(shape, np.uint8)
    nearest = np.full(shape, np.inf)
    for cell, site in enumerate(rng.choice(mask.size, cells, replace=False)):
        site_row, site_column = divmod(site, columns)
        distance = (i - site_row) ** 2 + (j - site_column) ** 2
        mask[distance < nearest] = cell % classes
        nearest = np.minimum(nearest, distance)
    return mask


def compose(mask: Array, sources: Sequence[Field | Array], rng: np.random.Generator) -> Array:
    """Return an image of the mask's shape, in which class k is filled from `sources[k]`.

    A source is a field to sample, or an image to crop at a random place.
    """
    mask = as_labels(mask, mask.shape, len(sources))
    image = np.empty(mask.shape)
    for label, source in enumerate(sources):
        if isinstance(source, Field):
            sample = synthesise(source, mask.shape, rng)
        elif source.ndim != 2 or np.less(source.shape, mask.shape).any():
            raise ValueError(f"sample {label}, of shape {source.shape}, cannot cover {mask.shape}")
        else:
            rows, columns = mask.shape
            top, left = rng.integers(np.subtract(source.shape, mask.shape) + 1)
            sample = source[top : top + rows, left : left + columns]
        np.copyto(image, sample, where=mask == label)
    return image
