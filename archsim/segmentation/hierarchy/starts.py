"""Section 5's three sources of first parameters, and the classifier of small windows that they use.

Whatever reads the image to be segmented is a routine, so that a machine can run it. The functions
named `start_from_...` and `varying_start` need no machine, and are not counted.
"""

import math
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
    refit_varying,
)
from archsim.segmentation.fields.checks import check_classes
from archsim.segmentation.fields.estimation import Sample, fit_pooled
from archsim.segmentation.hierarchy.clustering import cluster, divide_by_scatter
from archsim.segmentation.hierarchy.decisions import paint
from archsim.segmentation.hierarchy.first_fits import fit_class, shrunk
from archsim.segmentation.hierarchy.options import Options

PHASE = "fit"  # of whatever a machine does to find the classes' parameters
SMALL_WINDOW = 16
SMOOTHING = 7  # the side of the box over which a crude segmentation averages
MARGIN = 1e-3  # by which λ clears zero, where the functional needs a valid field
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
            raise _too_few_pixels(k, classes) from error
        fields.append(field.shrunk(MARGIN) if _needs_valid_fields(options) else field)
    return fields


def start_from_clusters(
    image: ArrayLike, classes: int, options: Options, degrees: Sequence[int] = ()
) -> list[Field]:
    """Find the classes by clustering an image's windows: section 5's first start.

    A field is fitted to each 16x16 window, their parameters are clustered, and each cluster is
    fitted as a whole.
    """
    return directly(find_by_clusters, as_image(image), classes, options, degrees)


def start_from_grey_levels(
    image: ArrayLike, classes: int, options: Options, degrees: Sequence[int] = ()
) -> list[Field]:
    """Find the classes by local grey level, darkest first: section 5's third start."""
    return directly(find_by_grey_levels, as_image(image), classes, options, degrees)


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
    return directly(vary, image, fields, tile, options, labels)


def check_clusters_fit(shape: tuple[int, ...], classes: int) -> None:
    """Refuse an image of this shape if it has too few small windows to cluster."""
    side = SMALL_WINDOW
    if math.prod(length // side for length in shape) < max(classes, 2):
        raise ValueError(f"a {shape} image has too few {side}x{side} windows to cluster")


async def find_by_clusters(
    runner: Runner, image: Array, classes: int, options: Options, degrees: Sequence[int]
) -> list[Field]:
    """Do the work of `start_from_clusters`."""
    check_classes(classes)
    check_clusters_fit(image.shape, classes)
    side = SMALL_WINDOW
    down, across = (length // side for length in image.shape)
    image = np.ascontiguousarray(image[: down * side, : across * side])
    tiles = image.reshape(down, side, across, side).swapaxes(1, 2).reshape(-1, side, side)
    one_class = np.zeros((side, side), np.uint8)
    rows = []
    for tile in tiles:
        fit = await fit_class(runner, np.ascontiguousarray(tile), one_class, 0, options.order)
        assert fit  # a window has enough pixels for the highest order
        rows.append((fit.mean, await runner.run(logarithm, fit.variance), *fit.beta))
    points = np.array(rows)
    # Adjacent windows mostly share a class, so they show how much each parameter varies in one.
    await runner.run(divide_by_scatter, points.reshape(down, across, -1))
    of_windows = await cluster(runner, points, classes)
    labels = np.empty(image.shape, np.uint8)
    await runner.run(enlarge, of_windows.reshape(down, across), side, labels)
    return await _fit_classes(runner, image, labels, classes, options, degrees)


async def find_by_grey_levels(
    runner: Runner, image: Array, classes: int, options: Options, degrees: Sequence[int]
) -> list[Field]:
    """Do the work of `start_from_grey_levels`."""
    check_classes(classes)
    turned = np.empty(image.shape[::-1])
    smooth = np.empty(image.shape)
    await runner.run(smooth_and_turn, image, turned)
    await runner.run(smooth_and_turn, turned, smooth)
    labels = await cluster(runner, smooth.reshape(-1, 1), classes)
    return await _fit_classes(runner, image, labels.reshape(image.shape), classes, options, degrees)


async def vary(
    runner: Runner,
    image: ArrayLike,
    fields: Sequence[Field],
    tile: int,
    options: Options,
    labels: ArrayLike | None = None,
) -> list[VaryingField]:
    """Do the work of `varying_start`."""
    if labels is None:
        fits = await _settled(runner, image, fields, tile)
    else:
        fits = await refit_varying(runner, image, labels, fields, tile)
    usable = []
    for varying in fits:
        grid = []
        for row in varying.fields:
            grid.append(tuple([await _usable(runner, field, options) for field in row]))
        usable.append(VaryingField(tile, tuple(grid)))
    return usable


async def _settled(
    runner: Runner, image: ArrayLike, fields: Sequence[Field], tile: int
) -> list[VaryingField]:
    """Classify 16x16 windows and refit to them, in turn, until the two agree."""
    labels = await _classified(runner, image, fields, SMALL_WINDOW)
    varying = await refit_varying(runner, image, labels, fields, tile)
    for _ in range(MAX_ROUNDS):
        before = labels
        labels = await _classified(runner, image, varying, SMALL_WINDOW)
        if await runner.run(windows_agree, before, labels, SMALL_WINDOW):
            break
        varying = await refit_varying(runner, image, labels, fields, tile)
    return varying


async def _fit_classes(
    runner: Runner,
    image: Array,
    labels: Array,
    classes: int,
    options: Options,
    degrees: Sequence[int],
) -> list[Field]:
    fields = []
    for k, degree in zip(range(classes), degrees or [0] * classes, strict=True):
        field = await fit_class(runner, image, labels, k, options.order, degree)
        if field is None:
            raise _too_few_pixels(k, classes)
        fields.append(await _usable(runner, field, options))
    return fields


def _too_few_pixels(k: int, classes: int) -> ValueError:
    return ValueError(f"class {k} of {classes} has too few pixels to fit")


def _needs_valid_fields(options: Options) -> bool:
    return options.functional in ("L", "LW")


async def _usable(runner: Runner, field: Field, options: Options) -> Field:
    return await shrunk(runner, field, MARGIN) if _needs_valid_fields(options) else field


@kernel
def logarithm(value: float) -> float:
    """Return the natural logarithm."""
    return math.log(value)


@kernel
def enlarge(of_windows: Array, side: int, labels: Array) -> None:
    """Give each pixel the label of its window."""
    down, across = of_windows.shape
    for i in range(down * side):
        row = of_windows[i // side]
        for window in range(across):
            label = row[window]
            for j in range(window * side, (window + 1) * side):
                labels[i, j] = label


@kernel
def smooth_and_turn(image: Array, turned: Array) -> None:
    """Set `turned[j, i]` to the mean of the rows around `image[i, j]`, mirrored at the ends."""
    rows, columns = image.shape
    line = np.empty(rows + SMOOTHING - 1)
    sources = np.empty(len(line), np.int64)
    for n in range(len(line)):
        i = (n - SMOOTHING // 2) % (2 * rows)
        sources[n] = min(i, 2 * rows - 1 - i)
    for j in range(columns):
        for n in range(len(line)):
            line[n] = image[sources[n], j]
        total = 0.0
        for n in range(SMOOTHING - 1):
            total += line[n]
        for i in range(rows):
            total += line[i + SMOOTHING - 1]
            turned[j, i] = total / SMOOTHING
            total -= line[i]


@kernel
def windows_agree(before: Array, after: Array, side: int) -> bool:
    """Say whether two labellings, each constant in every window of this side, are the same."""
    for top in range(0, before.shape[0], side):
        for left in range(0, before.shape[1], side):
            if before[top, left] != after[top, left]:
                return False
    return True


async def classify_windows(
    runner: Runner, image: ArrayLike, fields: Sequence[Field | VaryingField], side: int
) -> Array:
    """Give each window of this side one class, by its pseudo-likelihood (Figs. 12h and 15c).

    Return a byte for each pixel. Windows at the bottom and right may be smaller.
    """
    if side < 1:
        raise ValueError(f"a window's side must be positive, not {side}")
    with runner.phase("classify"):
        return await _classified(runner, image, fields, side)


async def _classified(
    runner: Runner, image: ArrayLike, fields: Sequence[Field | VaryingField], side: int
) -> Array:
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
