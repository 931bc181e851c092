"""Filters on the last two axes of an array. Importing SciPy's takes longer than a small image."""

from collections.abc import Callable
from functools import reduce
from itertools import product

import numpy as np

from archsim.counting import Array

TILE, HALO = 256, 16


def shifts(a: Array, reach: int) -> Callable[[int, int], Array]:
    """Return a function that gives each pixel's neighbour (i, j), mirrored at the border."""
    padded = np.pad(a, [(0, 0)] * (a.ndim - 2) + [(reach, reach)] * 2, "reflect")
    rows, columns = a.shape[-2:]
    return lambda i, j: padded[..., reach + i : reach + i + rows, reach + j : reach + j + columns]


def _over_square(combine: np.ufunc, a: Array, reach: int) -> Array:
    rows, columns = a.shape[-2:]
    a = np.pad(a, [(0, 0)] * (a.ndim - 2) + [(reach, reach)] * 2, "symmetric")
    a = reduce(combine, (a[..., k : k + rows, :] for k in range(2 * reach + 1)))
    return reduce(combine, (a[..., k : k + columns] for k in range(2 * reach + 1)))


def box(a: Array, reach: int) -> Array:
    """Average over the square that extends `reach` pixels each way."""
    return _over_square(np.add, a, reach) / (2 * reach + 1) ** 2


def blur(a: Array, reach: int) -> Array:
    return box(box(a, reach), reach)


def interior(mask: Array, reach: int) -> Array:
    return _over_square(np.logical_and, mask, reach)


def pooled(a: Array, side: int) -> Array:
    """Average over tiles of this side, which must divide the shape."""
    a = reduce(np.add, (a[..., k::side, :] for k in range(side)))
    return reduce(np.add, (a[..., k::side] for k in range(side))) / side**2


def one_hot(labels: Array, classes: int) -> Array:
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
