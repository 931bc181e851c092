"""Filters on the last two axes of an array. Importing SciPy's takes longer than a small image."""

from collections.abc import Callable
from functools import reduce
from itertools import product

import numpy as np

from archsim.counting import Array

TILE = 256
HALO = 16  # pixels around a tile that are labelled with it, and then dropped


def last_two_axes(
    values: Array, rows: tuple[int, int], columns: tuple[int, int]
) -> list[tuple[int, int]]:
    """Return the widths with which `np.pad` pads only the rows and columns."""
    return [(0, 0)] * (values.ndim - 2) + [rows, columns]


def shifts(values: Array, reach: int) -> Callable[[int, int], Array]:
    """Return a function that gives each pixel's neighbour (i, j), mirrored at the border."""
    padded = np.pad(values, last_two_axes(values, (reach, reach), (reach, reach)), "reflect")
    rows, columns = values.shape[-2:]
    return lambda i, j: padded[..., reach + i : reach + i + rows, reach + j : reach + j + columns]


def _over_square(combine: np.ufunc, values: Array, reach: int) -> Array:
    rows, columns = values.shape[-2:]
    values = np.pad(values, last_two_axes(values, (reach, reach), (reach, reach)), "symmetric")
    values = reduce(combine, (values[..., k : k + rows, :] for k in range(2 * reach + 1)))
    return reduce(combine, (values[..., k : k + columns] for k in range(2 * reach + 1)))


def box(values: Array, reach: int) -> Array:
    """Average over the square that extends `reach` pixels each way."""
    return _over_square(np.add, values, reach) / (2 * reach + 1) ** 2


def blur(values: Array, reach: int) -> Array:
    """Average over a box twice, which is nearly a Gaussian blur."""
    return box(box(values, reach), reach)


def interior(mask: Array, reach: int) -> Array:
    """Mark the pixels whose whole square, `reach` each way, is in the mask."""
    return _over_square(np.logical_and, mask, reach)


def pooled(values: Array, side: int) -> Array:
    """Average over tiles of this side, which must divide the shape."""
    values = reduce(np.add, (values[..., k::side, :] for k in range(side)))
    return reduce(np.add, (values[..., k::side] for k in range(side))) / side**2


def one_hot(labels: Array, classes: int) -> Array:
    """Return a plane for each class, which is 1 where the labels are that class."""
    return np.equal.outer(np.arange(classes), labels).astype(np.float32)


def in_tiles(label: Callable[..., Array], *planes: Array) -> Array:
    """Label overlapping tiles in turn, which bounds the memory and keeps the work in the cache."""
    labels = np.empty(planes[0].shape, np.uint8)
    rows, columns = planes[0].shape
    for top, left in product(range(0, rows, TILE), range(0, columns, TILE)):
        above, before = min(top, HALO), min(left, HALO)
        held = np.s_[top - above : top + TILE + HALO, left - before : left + TILE + HALO]
        found = label(*(plane[held] for plane in planes))
        labels[top : top + TILE, left : left + TILE] = found[above:, before:][:TILE, :TILE]
    return labels
