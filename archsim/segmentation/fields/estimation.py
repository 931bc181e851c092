"""Fit a field to a training patch (section 3.3.1). This is set-up, and is not counted."""

import numpy as np
from numpy.typing import ArrayLike

from archsim.counting import Array
from archsim.segmentation.fields.checks import as_image
from archsim.segmentation.fields.gaussian import TERMS, Field, monomials, torus_frequencies
from archsim.segmentation.fields.neighbourhoods import offsets, reach

LEAST_VARIANCE = 1e-12  # of a constant patch, so that its likelihood stays finite
MARGIN = 1e-6  # by which a fitted λ clears zero
GRID = 64  # frequencies a side, in Whittle's integral


def fit_pseudo_likelihood(
    patch: ArrayLike, order: int, mask: ArrayLike | None = None, degree: int = 0
) -> Field:
    """Maximise eq. 12a, by least squares, over the pixels whose neighbours are all in `mask`.

    The mean is a polynomial of this degree. On photographs the result is seldom a valid field.
    """
    patch = as_image(patch)
    mask = np.ones(patch.shape, bool) if mask is None else np.asarray(mask, bool)
    if mask.shape != patch.shape:
        raise ValueError(f"the mask has shape {mask.shape}, but the patch has {patch.shape}")
    usable = np.all([mask, *_shifted(mask, order, 1), *_shifted(mask, order, -1)], axis=0)
    pairs, pixels = len(offsets(order)), int(usable.sum())
    if pixels <= pairs:
        raise ValueError(
            f"order {order} needs over {pairs} pixels with all their neighbours, "
            f"and this patch has {pixels}"
        )
    (mean, *trend), x = _centred(patch, mask, degree)
    sums = map(np.add, _shifted(x, order, 1), _shifted(x, order, -1))
    z = np.array([values[usable] for values in (*sums, x)])
    moments = z @ z.T / pixels
    beta = np.linalg.lstsq(moments[:-1, :-1], moments[:-1, -1])[0]
    variance = moments[-1, -1] - beta @ moments[:-1, -1]
    return Field(mean, max(variance, LEAST_VARIANCE), beta, trend)


def fit_likelihood(patch: ArrayLike, order: int, degree: int = 0) -> Field:
    """Maximise Whittle's asymptotic form of eq. 8. The result is always a valid field."""
    patch = as_image(patch)
    (mean, *trend), x = _centred(patch, np.ones(patch.shape, bool), degree)
    taper = np.outer(*map(_taper, patch.shape))  # untapered, σ² comes out too high
    x *= taper / np.sqrt((taper**2).sum())
    power = (x**2).sum() * (1 + MARGIN) + LEAST_VARIANCE  # a noiseless patch has no maximum
    correlations = np.array([(x * other).sum() / power for other in _shifted(x, order, 1)])
    beta = Field(0, 1, _whittle(correlations, order)).shrunk(MARGIN).beta
    return Field(mean, power * (1 - 2 * beta @ correlations), beta, trend)


def _whittle(correlations: Array, order: int) -> Array:
    """Return β. Newton's method finds θ = (1, β)/σ², in which the cost is convex."""
    frequencies = torus_frequencies(GRID, GRID).reshape(-1, 2)
    basis = np.vstack([np.ones(GRID**2), -2 * np.cos(offsets(order) @ frequencies.T)])
    observed = np.array([1, *-2 * correlations])

    def cost(theta: Array) -> float:
        precision = theta @ basis
        return theta @ observed - np.log(precision).mean() if precision.min() > 0 else np.inf

    theta = np.eye(len(observed))[0]
    for _ in range(200):
        scaled = basis / (theta @ basis)
        gradient = observed - scaled.mean(axis=1)
        step = np.linalg.lstsq(scaled @ scaled.T / GRID**2, gradient)[0]
        before = cost(theta)
        while gradient @ step > 1e-12 and cost(theta - step) > before - gradient @ step / 4:
            step /= 2
        if gradient @ step <= 1e-12:
            break
        theta = theta - step
    beta: Array = theta[1:] / theta[0]
    return beta


def _centred(patch: Array, mask: Array, degree: int) -> tuple[Array, Array]:
    """Return the least-squares polynomial over the mask, and the patch less that polynomial."""
    if not 0 <= degree < len(TERMS):
        raise ValueError(f"the mean's degree must be 0, 1 or 2, not {degree}")
    basis = monomials(patch.shape, TERMS[degree])
    coefficients = np.linalg.lstsq(basis[mask], patch[mask])[0]
    return coefficients, patch - basis @ coefficients


def _shifted(values: Array, order: int, sign: int) -> list[Array]:
    """Return each pixel's neighbour at each offset, or zero beyond the edge."""
    padded, (rows, columns) = np.pad(values, reach(order)), values.shape
    corners = reach(order) + sign * offsets(order)
    return [padded[i : i + rows, j : j + columns] for i, j in corners]


def _taper(length: int) -> Array:
    """Return Tukey's window, which rises over the first quarter and falls over the last."""
    position = (np.arange(length) + 0.5) / length
    rise = np.minimum(position, 1 - position).clip(max=0.25)
    return np.asarray(np.sin(2 * np.pi * rise) ** 2)
