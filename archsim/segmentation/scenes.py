"""Generated images with a known truth. A mask gives each pixel's class, as a byte."""

from collections.abc import Sequence

import numpy as np

from archsim.counting import Array
from archsim.segmentation.fields import Field, as_labels, synthesise


def disc(shape: tuple[int, int], radius: float | None = None) -> Array:
    """Return a central disc of class 1. Its radius is 0.3 of the shorter side, unless given."""
    i, j = np.indices(shape)
    distance = np.hypot(i - (shape[0] - 1) / 2, j - (shape[1] - 1) / 2)
    return np.array(distance <= (0.3 * min(shape) if radius is None else radius), np.uint8)


def sinusoid(shape: tuple[int, int], amplitude: float | None = None, phase: float = 0.0) -> Array:
    """Return class 0 above one period of a sinusoid and class 1 below, as in Fig. 10.

    The amplitude is an eighth of the height, unless given.
    """
    i, j = np.indices(shape)
    amplitude = shape[0] / 8 if amplitude is None else amplitude
    boundary = (shape[0] - 1) / 2 + amplitude * np.sin(2 * np.pi * j / shape[1] + phase)
    return np.array(i > boundary, np.uint8)


def two_squares(shape: tuple[int, int] = (64, 64)) -> Array:
    """Return two squares of class 1 on the diagonal, after Fig. 8: 20x20 in a 64x64 image."""
    mask = np.zeros(shape, np.uint8)
    side = min(shape) * 5 // 16
    top, left = shape[0] // 8, shape[1] // 8
    mask[top : top + side, left : left + side] = 1
    return mask | mask[::-1, ::-1]


def voronoi(shape: tuple[int, int], classes: int, cells: int, rng: np.random.Generator) -> Array:
    """Return the cells of random sites, which are dealt to the classes in turn."""
    if not 1 <= classes <= cells <= shape[0] * shape[1]:
        raise ValueError(f"{cells} cells cannot give {classes} classes a pixel each in {shape}")
    i, j = np.ogrid[: shape[0], : shape[1]]
    mask, nearest = np.zeros(shape, np.uint8), np.full(shape, np.inf)
    for cell, site in enumerate(rng.choice(mask.size, cells, replace=False)):
        distance = (i - site // shape[1]) ** 2 + (j - site % shape[1]) ** 2
        mask[distance < nearest] = cell % classes
        nearest = np.minimum(nearest, distance)
    return mask


def compose(mask: Array, sources: Sequence[Field | Array], rng: np.random.Generator) -> Array:
    """Fill class k from `sources[k]`: a field to sample, or an image to crop at a random place."""
    mask = as_labels(mask, mask.shape, len(sources))
    image = np.empty(mask.shape)
    for label, source in enumerate(sources):
        if isinstance(source, Field):
            sample = synthesise(source, mask.shape, rng)
        elif source.ndim == 2 and min(spare := np.subtract(source.shape, mask.shape)) >= 0:
            top, left = rng.integers(spare + 1)
            sample = source[top : top + mask.shape[0], left : left + mask.shape[1]]
        else:
            raise ValueError(f"sample {label}, of shape {source.shape}, cannot cover {mask.shape}")
        np.copyto(image, sample, where=mask == label)
    return image
