"""Divide an image into windows, and segment each of them on its own."""

from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from archsim.counting import Array, Runner
from archsim.segmentation.fields import Band, Field, Prior, VaryingField, as_image, local_field
from archsim.segmentation.fields.conditionals import predict
from archsim.segmentation.fields.textures import centre, pack
from archsim.segmentation.hierarchy.decisions import UNDECIDED, connect, grow
from archsim.segmentation.hierarchy.models import Models, adapted, binary_models, gaussian_models
from archsim.segmentation.hierarchy.options import Options
from archsim.segmentation.hierarchy.pyramid import blank_terms
from archsim.segmentation.hierarchy.ring import ring_terms
from archsim.segmentation.hierarchy.scores import Evidence

Texture: TypeAlias = Field | VaryingField | Prior

Ring: TypeAlias = Callable[[Runner, Array, Models, Options], Awaitable[Array]]


class Window(NamedTuple):
    """A job that depends on no other: `image[area]`, under these models."""

    area: tuple[slice, slice]
    models: Models


def windows(shape: tuple[int, ...], classes: Sequence[Texture], options: Options) -> list[Window]:
    """Return the windows of an image of this shape, row by row, each as its area and models.

    Those at the bottom and right may be cut short. This is set-up, and is not counted.
    """
    fields = [texture for texture in classes if not isinstance(texture, Prior)]
    binary = [texture for texture in classes if isinstance(texture, Prior)]
    unsuitable = fields if options.functional == "auto-binary" else binary
    if unsuitable:
        raise ValueError("the auto-binary functional takes Priors, and the others take Fields")
    if not binary:
        has_trend = pack(fields, shape).terms.max() > 1  # which also checks that they fit the image
        if has_trend and options.method == "shared":
            raise ValueError("sums can be shared only among classes whose means are constant")
    if not set(options.connected) <= set(range(len(classes))):
        raise ValueError(f"connected lists classes from 0 to {len(classes) - 1}")

    @cache
    def models(size: tuple[int, int], *local: Field) -> Models:
        if binary:
            return binary_models(binary, size, options)
        return gaussian_models(local, size, options)

    rows, columns = shape
    side = options.window
    found = []
    for top in range(0, rows, side):
        for left in range(0, columns, side):
            height, width = min(side, rows - top), min(side, columns - left)
            local = [local_field(field, top, left, (height, width)) for field in fields]
            area = slice(top, top + height), slice(left, left + width)
            found.append(Window(area, models((height, width), *local)))
    return found


async def segment_image(
    runner: Runner,
    image: ArrayLike,
    classes: Sequence[Texture],
    options: Options,
    ring: Ring = ring_terms,
) -> Array:
    """Segment an image of any size, window by window (section 3).

    Return bytes, by row and column: label k is the texture `classes[k]`.
    """
    image = as_image(image)
    labels = np.empty(image.shape, np.uint8)
    for area, models in windows(image.shape, classes, options):
        labels[area] = await segment_window(runner, image[area], models, options, ring)
    return labels


async def segment_window(
    runner: Runner,
    pixels: Array,
    models: Models,
    options: Options,
    ring: Ring = ring_terms,
    history: list[Array] | None = None,
) -> Array:
    """Return the labels of one of an image's `windows`, given its pixels and its models.

    A mapping onto hardware passes its own `ring`. The labels after each of `options.stages` are
    appended to `history`.
    """
    evidence = await _find_evidence(runner, pixels, models, options, ring)
    return await decide(runner, evidence, ring, history)


async def centre_window(runner: Runner, pixels: Array, models: Models, options: Options) -> Array:
    """Return a window's pixels less each class's mean, as [class, row, column].

    This is the ring's input. It is a whole window in size, and zero beyond the image's edge. Under
    PL-all it holds residuals.
    """
    if pixels.shape != models.shape:
        raise ValueError(f"the models are for a {models.shape} window, not {pixels.shape}")
    if options.functional == "auto-binary" and not np.isin(pixels, (0, 1)).all():
        raise ValueError("the auto-binary functional needs an image of zeros and ones")
    centred = np.zeros((len(models.scales), options.window, options.window))
    with runner.phase("centre"):
        await runner.run(centre, as_image(pixels), models.textures, 0, centred)
        if options.functional == "PL-all":
            rows, columns = pixels.shape
            await _leave_residuals(runner, centred[:, :rows, :columns], models)
    return centred


async def decide(
    runner: Runner, evidence: Evidence, ring: Ring = ring_terms, history: list[Array] | None = None
) -> Array:
    """Label a window from its terms, from the top down (section 3.1). Return bytes.

    Only adaptation calls on `ring` again. Each stage's labels are appended to `history`.
    """
    pixels = evidence.pixels
    options = evidence.options
    labels = np.full(pixels.shape, UNDECIDED, np.int16)
    for side in options.stages:
        if options.adapt and side != options.stages[0]:
            with runner.phase("adapt"):
                models = await adapted(runner, pixels, labels, evidence.models, options)
            evidence = await _find_evidence(runner, pixels, models, options, ring)
        with runner.phase("decide"):
            await grow(runner, evidence, labels, side)
            if options.connected:
                await connect(runner, evidence, labels, side)
        if history is not None:
            history.append(labels.astype(np.uint8))
    return labels.astype(np.uint8)


async def _find_evidence(
    runner: Runner, pixels: Array, models: Models, options: Options, ring: Ring
) -> Evidence:
    centred = await centre_window(runner, pixels, models, options)
    if options.method == "scratch":
        terms = blank_terms(0, options)
    else:
        terms = await ring(runner, centred, models, options)
    return Evidence(pixels, centred, terms, models, options)


async def _leave_residuals(runner: Runner, x: Array, models: Models) -> None:
    """Subtract each pixel's prediction from all its neighbours, mirrored at the window's edge."""
    reach = models.textures.offsets.max(initial=0)
    mirrored = np.pad(x, [(0, 0), (reach, reach), (reach, reach)], "reflect")
    one_tile = models.textures._replace(tile=mirrored.size)
    errors = np.empty(mirrored.shape)
    await runner.run(predict, mirrored, one_tile, Band.whole(mirrored.shape[1]).rows, errors)
    _, rows, columns = x.shape
    x[:] = errors[:, reach : reach + rows, reach : reach + columns]
