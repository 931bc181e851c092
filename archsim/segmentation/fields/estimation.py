"""Fit a field to a training patch (section 3.3.1). This is set-up, and is not counted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from archsim.counting import Array
from archsim.segmentation.fields.checks import as_image
from archsim.segmentation.fields.gaussian import TERMS, Field, monomials, torus_frequencies
from archsim.segmentation.fields.neighbourhoods import offsets, reach
from archsim.segmentation.fields.regions import Prior

MIN_VARIANCE = 1e-12  # of a constant patch, so that its likelihood stays finite
MARGIN = 1e-6  # by which a fitted λ clears zero
GRID = 64  # frequencies a side, in Whittle's integral
MAX_NEWTON_STEPS = 200
RIDGE = 0.1  # keeps a logistic fit finite on a patch that its neighbours predict without fail


class Sample(NamedTuple):
    """An image, and a mask of the pixels in it to fit to."""

    image: Array
    mask: Array

    @classmethod
    def whole(cls, image: Array) -> "Sample":
        """Return the sample of every pixel."""
        return cls(image, np.ones(image.shape, bool))


def fit_pseudo_likelihood(
    patch: ArrayLike, order: int, mask: ArrayLike | None = None, degree: int = 0
) -> Field:
    """Return the field of this order that maximises eq. 12a on a patch, by least squares.

    Only the pixels whose neighbours are all in `mask`, of the patch's shape, count. The mean is a
    polynomial of this degree. On photographs the result is seldom a valid field.
    """
    patch = as_image(patch)
    mask = np.ones(patch.shape, bool) if mask is None else np.asarray(mask, bool)
    if mask.shape != patch.shape:
        raise ValueError(f"the mask has shape {mask.shape}, but the patch has {patch.shape}")
    return fit_pooled([Sample(patch, mask)], order, degree)


def fit_pooled(samples: Sequence[Sample], order: int, degree: int) -> Field:
    """Fit one field by pseudo-likelihood to several masked images, which share an origin."""
    (mean, *trend), centred = _centred(samples, degree)
    z = _regressors(centred, order)
    moments = z @ z.T / z.shape[1]
    among_neighbours, with_pixel = moments[:-1, :-1], moments[:-1, -1]
    beta = _least_squares(among_neighbours, with_pixel)
    variance = moments[-1, -1] - beta @ with_pixel
    return Field(mean, max(variance, MIN_VARIANCE), beta, trend)


def fit_binary(patch: ArrayLike, order: int) -> Prior:
    """Return the auto-binary field of this order that best predicts a patch of zeros and ones.

    It maximises the product of eq. 6, which is a logistic regression.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    patch = as_image(patch)
    *sums, pixels = _regressors([Sample.whole(patch - 0.5)], order)
    # Each pixel's regressors take its sign, so that θ·z is the log odds of its true value.
    z = 2 * pixels * np.array([np.ones(len(pixels)), *sums])

    def cost(theta: Array) -> tuple[float, Array]:
        odds = theta @ z
        penalty = RIDGE * theta @ theta / 2
        return np.logaddexp(0, -odds).sum() + penalty, RIDGE * theta - z @ expit(-odds)

    bias, *b = minimize(cost, np.zeros(len(z)), jac=True, method="BFGS").x
    return Prior(tuple(b), (0.0, bias))


def fit_likelihood(patch: ArrayLike, order: int, degree: int = 0) -> Field:
    """Return the field of this order that maximises Whittle's asymptotic form of eq. 8 on a patch.

    The mean is a polynomial of this degree. The result is always a valid field.
    """
    patch = as_image(patch)
    (mean, *trend), [centred] = _centred([Sample.whole(patch)], degree)
    x = centred.image
    taper = np.outer(*map(_taper, patch.shape))  # untapered, σ² comes out too high
    x *= taper / np.sqrt((taper**2).sum())
    power = (x**2).sum() * (1 + MARGIN) + MIN_VARIANCE  # a noiseless patch has no maximum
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
    for _ in range(MAX_NEWTON_STEPS):
        scaled = basis / (theta @ basis)
        gradient = observed - scaled.mean(axis=1)
        step = _least_squares(scaled @ scaled.T / GRID**2, gradient)
        before = cost(theta)
        while gradient @ step > 1e-12 and cost(theta - step) > before - gradient @ step / 4:
            step /= 2
        if gradient @ step <= 1e-12:
            break
        theta = theta - step
    beta: Array = theta[1:] / theta[0]
    return beta


def _centred(samples: Sequence[Sample], degree: int) -> tuple[Array, list[Sample]]:
    """Return the least-squares polynomial over the masks, and the samples less that polynomial."""
    if not 0 <= degree < len(TERMS):
        raise ValueError(f"the mean's degree must be 0, 1 or 2, not {degree}")
    parts = [(sample, monomials(sample.image.shape, TERMS[degree])) for sample in samples]
    coefficients = _least_squares(
        np.concatenate([basis[sample.mask] for sample, basis in parts]),
        np.concatenate([sample.image[sample.mask] for sample in samples]),
    )
    centred = [Sample(sample.image - basis @ coefficients, sample.mask) for sample, basis in parts]
    return coefficients, centred


def _least_squares(matrix: Array, target: Array) -> Array:
    solution, *_ = np.linalg.lstsq(matrix, target)
    return solution


def _regressors(samples: Sequence[Sample], order: int) -> Array:
    """Return, for each pixel with all its neighbours, the sum of each pair and then the pixel."""
    parts = []
    for x, mask in samples:
        usable = np.all([mask, *_shifted(mask, order, 1), *_shifted(mask, order, -1)], axis=0)
        sums = map(np.add, _shifted(x, order, 1), _shifted(x, order, -1))
        parts.append(np.array([values[usable] for values in (*sums, x)]))
    z = np.hstack(parts)
    if z.shape[1] < len(z):
        raise ValueError(
            f"order {order} needs over {len(z) - 1} pixels with all their neighbours, "
            f"and this patch has {z.shape[1]}"
        )
    return z


def _shifted(values: Array, order: int, sign: int) -> list[Array]:
    """Return each pixel's neighbour at each offset, or zero beyond the edge."""
    rows, columns = values.shape
    padded = np.pad(values, reach(order))
    corners = reach(order) + sign * offsets(order)
    return [padded[i : i + rows, j : j + columns] for i, j in corners]


def _taper(length: int) -> Array:
    """Return Tukey's window, which rises over the first quarter and falls over the last."""
    position = (np.arange(length) + 0.5) / length
    rise = np.minimum(position, 1 - position).clip(max=0.25)
    return np.asarray(np.sin(2 * np.pi * rise) ** 2)
