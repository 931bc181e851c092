"""Section 5's three sources of first parameters, and the classifier of small windows that they use.

The starts are set-up, and are not counted.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from archsim.counting import Array, Runner, directly, kernel
from archsim.segmentation.fields import (
    Field,
    VaryingField,
    as_image,
    as_labels,
    data_terms,
    fit_pseudo_likelihood,
    refit_varying,
)
from archsim.segmentation.fields.checks import check_classes
from archsim.segmentation.fields.estimation import Sample, fit_pooled
from archsim.segmentation.hierarchy.decisions import paint
from archsim.segmentation.hierarchy.options import Options

SMALL_WINDOW = 16
SMOOTHING = 7  # the side of the box over which a crude segmentation averages
MARGIN = 1e-3  # by which λ clears zero, where the functional needs a valid field
MAX_POINTS = 4096  # that k-means looks at
MAX_ROUNDS = 8  # of classifying windows and refitting


def start_from_examples(
    examples: Sequence[tuple[ArrayLike, ArrayLike]],
    classes: int,
    options: Options,
    degrees: Sequence[int] = (),
) -> list[Field]:
    """Fit each class to its pixels in some earlier images: section 5's second start.

    Each example is (image, labels), of one shape. In each of the three starts, `degrees` gives the
    degree of each class's mean, and the result is a field for each class.
    """
    check_classes(classes)
    if not examples:
        raise ValueError("there must be at least one segmented image")
    checked = []
    for given_image, given_labels in examples:
        image = as_image(given_image)
        checked.append((image, as_labels(given_labels, image.shape, classes)))
    fields = []
    for k, degree in zip(range(classes), degrees or [0] * classes, strict=True):
        samples = [Sample(image, labels == k) for image, labels in checked]
        try:
            field = fit_pooled(samples, options.order, degree)
        except ValueError as error:
            raise ValueError(f"class {k} of {classes} has too few pixels to fit") from error
        fields.append(_usable(field, options))
    return fields


def start_from_clusters(
    image: ArrayLike, classes: int, options: Options, degrees: Sequence[int] = ()
) -> list[Field]:
    """Find the classes by clustering an image's windows: section 5's first start.

    A field is fitted to each 16x16 window, their parameters are clustered, and each cluster is
    fitted as a whole.
    """
    image = as_image(image)
    side = SMALL_WINDOW
    down, across = (length // side for length in image.shape)
    if down * across < max(classes, 2):
        raise ValueError(f"a {image.shape} image has too few {side}x{side} windows to cluster")
    image = image[: down * side, : across * side]
    tiles = image.reshape(down, side, across, side).swapaxes(1, 2).reshape(-1, side, side)
    fits = [fit_pseudo_likelihood(tile, options.order) for tile in tiles]
    points = np.array([(fit.mean, np.log(fit.variance), *fit.beta) for fit in fits])
    # Adjacent windows mostly share a class, so they show how much each parameter varies in one.
    grid = points.reshape(down, across, -1)
    parameters = points.shape[1]
    steps = np.concatenate([np.diff(grid, axis=axis).reshape(-1, parameters) for axis in (0, 1)])
    scatter = np.median(np.abs(steps), axis=0)
    labels = _clusters(points / np.where(scatter > 0, scatter, 1), classes).reshape(down, across)
    labels = labels.repeat(side, 0).repeat(side, 1)
    return start_from_examples([(image, labels)], classes, options, degrees)


def start_from_grey_levels(
    image: ArrayLike, classes: int, options: Options, degrees: Sequence[int] = ()
) -> list[Field]:
    """Find the classes by local grey level, darkest first: section 5's third start."""
    from scipy.ndimage import uniform_filter

    image = as_image(image)
    labels = _clusters(uniform_filter(image, SMOOTHING).reshape(-1, 1), classes)
    return start_from_examples([(image, labels.reshape(image.shape))], classes, options, degrees)


def varying_start(
    image: ArrayLike,
    fields: Sequence[Field],
    tile: int,
    options: Options,
    labels: ArrayLike | None = None,
) -> list[VaryingField]:
    """Refit the fields to a segmented image, with parameters that vary between tiles.

    Without `labels`, the image's own classified 16x16 windows stand for them (sections 5 and 8).
    """
    if labels is None:
        labels = _settled(image, fields, tile)
    usable = []
    for varying in directly(refit_varying, image, labels, fields, tile):
        grid = [tuple(_usable(field, options) for field in row) for row in varying.fields]
        usable.append(VaryingField(tile, tuple(grid)))
    return usable


def _settled(image: ArrayLike, fields: Sequence[Field], tile: int) -> Array:
    """Classify 16x16 windows and refit to them, in turn, until the two agree."""
    labels = directly(classify_windows, image, fields, SMALL_WINDOW)
    for _ in range(MAX_ROUNDS):
        varying = directly(refit_varying, image, labels, fields, tile)
        before = labels
        labels = directly(classify_windows, image, varying, SMALL_WINDOW)
        if np.array_equal(before, labels):
            break
    return labels


def _usable(field: Field, options: Options) -> Field:
    return field.shrunk(MARGIN) if options.functional in ("L", "LW") else field


def _clusters(points: Array, classes: int) -> Array:
    """Label points by k-means, in order of their first coordinate."""
    from scipy.cluster.vq import kmeans, vq

    check_classes(classes)
    points = (points - points.mean(axis=0)) / (points.std(axis=0).max() or 1)
    sample = np.random.default_rng(0).permutation(points)[:MAX_POINTS]
    centres, _ = kmeans(sample, min(classes, len(sample)), seed=0)
    first_coordinates = centres[:, 0]
    labels, _ = vq(points, centres[np.argsort(first_coordinates)])
    return np.asarray(labels)


async def classify_windows(
    runner: Runner, image: ArrayLike, fields: Sequence[Field | VaryingField], side: int
) -> Array:
    """Give each window of this side one class, by its pseudo-likelihood (Figs. 12h and 15c).

    Return a byte for each pixel. Windows at the bottom and right may be smaller.
    """
    if side < 1:
        raise ValueError(f"a window's side must be positive, not {side}")
    with runner.phase("classify"):
        scores = await data_terms(runner, image, fields)
        labels = np.empty(scores.shape[1:], np.int16)
        await runner.run(recognise, scores, side, labels)
    return labels.astype(np.uint8)


@kernel
def recognise(scores: Array, side: int, labels: Array) -> None:
    """Choose the class for which eq. 12a is greatest."""
    classes, rows, columns = scores.shape
    for top in range(0, rows, side):
        for left in range(0, columns, side):
            best, most = 0, 0.0
            for k in range(classes):
                total = 0.0
                for i in range(top, min(top + side, rows)):
                    for j in range(left, min(left + side, columns)):
                        total += scores[k, i, j]
                if k == 0 or total > most:
                    best, most = k, total
            paint(labels, top, left, side, best)
