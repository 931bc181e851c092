"""The Gaussian Markov random field of section 2.1, which models one texture."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from archsim.counting import Array
from archsim.segmentation.fields.neighbourhoods import check_pair_count, offsets, order_of

TERMS = (1, 3, 6)  # of a polynomial mean, by degree
TORUS_MARGIN = 64  # rows and columns that a sample leaves out of its torus


@dataclass(frozen=True, init=False, eq=False)
class Field:
    """A pixel, given the rest, is normal about its mean plus Σ β (neighbour − mean): eq. 5.

    `variance` is that conditional variance, and `beta` has an entry for each row of `offsets`.
    `trend` makes the mean a polynomial (section 4.6): it holds the coefficients of i and j, or of
    i, j, ij, i² and j², for row i and column j.
    """

    mean: float
    variance: float
    beta: Array
    trend: Array

    def __init__(
        self, mean: float, variance: float, beta: ArrayLike = (), trend: ArrayLike = ()
    ) -> None:
        beta, trend = (np.array(values, np.float64).ravel() for values in (beta, trend))
        if not np.isfinite([mean, variance, *beta, *trend]).all():
            raise ValueError("a field's parameters must be finite")
        if variance <= 0:
            raise ValueError(f"a field's variance must be positive, not {variance}")
        if 1 + len(trend) not in TERMS:
            raise ValueError(f"a trend has 2 coefficients (linear) or 5, not {len(trend)}")
        check_pair_count(len(beta))
        vars(self).update(mean=float(mean), variance=float(variance), beta=beta, trend=trend)

    @property
    def order(self) -> int:
        """The order of the neighbourhood, from 0 for white noise to 6."""
        return order_of(len(self.beta))

    @property
    def offsets(self) -> Array:
        """The (row, column) offset that goes with each entry of `beta`, as [pair, 2]."""
        return offsets(self.order)

    @property
    def is_valid(self) -> bool:
        """Whether a stationary field has these conditionals: λ is positive everywhere."""
        return self.least_eigenvalue > 0

    @cached_property
    def least_eigenvalue(self) -> float:
        """The minimum of λ over all frequencies.

        No fixed grid will do, since fits to photographs come within 1e-5 of zero. So the cells
        that λ's greatest curvature allows to hold the minimum are divided again and again.
        """
        curvature = 2 * np.abs(self.beta) @ (self.offsets**2).sum(axis=1)
        centres = torus_frequencies(32, 32).reshape(-1, 2)
        side = 2 * math.pi / 32
        children = np.array([(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1)])
        for _ in range(12):
            values = self.eigenvalues(centres)
            lowest = np.argsort(values)[:256]  # a flat valley would keep ever more cells
            lowest = lowest[values[lowest] <= values.min() + curvature * side**2 / 4]
            side /= 3
            centres = (centres[lowest, None] + side * children).reshape(-1, 2)
        return float(values.min())

    def eigenvalues(self, frequencies: Array) -> Array:
        """Return λ(ω) = 1 − 2 Σ β cos(ω·d), for ω along the last axis: the factors of eq. 8a."""
        values = np.ones(frequencies.shape[:-1])
        for beta, (down, across) in zip(self.beta, self.offsets, strict=True):
            values -= 2 * beta * np.cos(frequencies[..., 0] * down + frequencies[..., 1] * across)
        return values

    def shrunk(self, margin: float) -> "Field":
        """Return this field with β scaled down, if need be, until λ is at least `margin`."""
        if self.least_eigenvalue >= margin:
            return self
        scale = (1 - margin) / (1 - self.least_eigenvalue)
        return Field(self.mean, self.variance, scale * self.beta, self.trend)

    def means(self, shape: tuple[int, ...]) -> Array:
        """Return the mean at each pixel of an image."""
        return np.asarray(monomials(shape, 1 + len(self.trend)) @ [self.mean, *self.trend])


@dataclass(frozen=True)
class VaryingField:
    """A texture whose parameters change across the image (sections 5 and 8).

    `fields[i][j]` holds in the tile at row i and column j, which is `tile` pixels square.
    """

    tile: int
    fields: tuple[tuple[Field, ...], ...]

    def __post_init__(self) -> None:
        widths = {len(row) for row in self.fields}
        if self.tile < 1 or len(widths) != 1 or 0 in widths:
            raise ValueError("a varying field needs a positive tile and a full grid of fields")

    @property
    def order(self) -> int:
        """The highest order among the tiles."""
        return max(field.order for row in self.fields for field in row)


def monomials(shape: tuple[int, ...], terms: int) -> Array:
    """Return the first few of 1, i, j, ij, i² and j² at each pixel."""
    i, j = np.indices(shape, np.float64)
    powers = ((0, 0), (1, 0), (0, 1), (1, 1), (2, 0), (0, 2))[:terms]
    return np.stack([i**p * j**q for p, q in powers], axis=-1)


def torus_frequencies(rows: int, columns: int) -> Array:
    """Return the frequencies ω of a torus of this size, as [row, column, 2]."""
    return 2 * math.pi * np.moveaxis(np.indices((rows, columns)), 0, -1) / (rows, columns)


def log_determinant(field: Field, rows: int, columns: int) -> float:
    """Return ln|B| for a block wrapped into a torus: eq. 8a."""
    eigenvalues = field.eigenvalues(torus_frequencies(rows, columns))
    if (eigenvalues <= 0).any():
        raise ValueError(
            f"this field is not valid, and has no determinant on a {rows}x{columns} torus: "
            "fit it by likelihood, or shrink it"
        )
    return float(np.log(eigenvalues).sum())


def synthesise(field: Field, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Draw an image of this shape from a valid field.

    It is cut from a larger torus, so that opposite edges are not neighbours.
    """
    if not field.is_valid:
        raise ValueError(
            f"no stationary field has these β (λ falls to {field.least_eigenvalue:.3g}): "
            "fit it by likelihood, or shrink it"
        )
    rows, columns = shape
    torus = rows + TORUS_MARGIN, columns + TORUS_MARGIN
    real_columns = (columns + TORUS_MARGIN) // 2 + 1  # that a real transform keeps
    eigenvalues = field.eigenvalues(torus_frequencies(*torus)[:, :real_columns])
    spectrum = np.fft.rfft2(rng.standard_normal(torus)) * np.sqrt(field.variance / eigenvalues)
    sample: Array = np.fft.irfft2(spectrum, torus)[:rows, :columns] + field.means(shape)
    return sample


def local_field(field: Field | VaryingField, top: int, left: int, size: tuple[int, int]) -> Field:
    """Return the field at a window's middle, with its trend in the window's coordinates."""
    if isinstance(field, VaryingField):
        height, width = size
        middle_row, middle_column = top + height // 2, left + width // 2
        field = field.fields[middle_row // field.tile][middle_column // field.tile]
    if not len(field.trend):
        return field
    i, j, ij, ii, jj = np.pad(field.trend, (0, 5 - len(field.trend)))
    mean = field.mean + (i + ii * top + ij * left) * top + (j + jj * left) * left
    trend = i + ij * left + 2 * ii * top, j + ij * top + 2 * jj * left, ij, ii, jj
    return Field(mean, field.variance, field.beta, trend[: len(field.trend)])
