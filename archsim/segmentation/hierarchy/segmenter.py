"""Segment one window, and a whole image window by window."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from archsim.counting import Array, Runner
from archsim.segmentation.fields import Field, as_image
from archsim.segmentation.fields.textures import centre
from archsim.segmentation.hierarchy.growing import UNDECIDED, grow
from archsim.segmentation.hierarchy.models import Models, gaussian_models
from archsim.segmentation.hierarchy.options import Options
from archsim.segmentation.hierarchy.ring import ring_terms
from archsim.segmentation.hierarchy.scores import Evidence

Ring: TypeAlias = Callable[[Runner, Array, Models, Options], Awaitable[Array]]


class Window(NamedTuple):
    """A job that depends on no other: `image[area]`, under these models."""

    area: tuple[slice, slice]
    models: Models


def windows(shape: tuple[int, ...], classes: Sequence[Field], options: Options) -> list[Window]:
    """Divide an image, row by row. This is set-up, and is not counted."""
    side, found, prepared = options.window, [], {}
    for top in range(0, shape[0], side):
        for left in range(0, shape[1], side):
            size = min(side, shape[0] - top), min(side, shape[1] - left)
            if size not in prepared:
                prepared[size] = gaussian_models(classes, size, options)
            area = slice(top, top + size[0]), slice(left, left + size[1])
            found.append(Window(area, prepared[size]))
    return found


async def segment_image(
    runner: Runner,
    image: ArrayLike,
    classes: Sequence[Field],
    options: Options,
    ring: Ring = ring_terms,
) -> Array:
    """Return each pixel's class, as a byte."""
    image = as_image(image)
    labels = np.empty(image.shape, np.uint8)
    for area, models in windows(image.shape, classes, options):
        labels[area] = await segment_window(runner, image[area], models, options, ring)
    return labels


async def segment_window(
    runner: Runner, pixels: Array, models: Models, options: Options, ring: Ring = ring_terms
) -> Array:
    """Return the labels of one of an image's `windows`. A pyramid passes its own `ring`."""
    centred = await centre_window(runner, pixels, models, options)
    terms = await ring(runner, centred, models, options)
    return await decide(runner, Evidence(terms, centred, models, options))


async def centre_window(runner: Runner, pixels: Array, models: Models, options: Options) -> Array:
    """Return the ring's input, [class, row, column], which is zero beyond the image's edge."""
    centred = np.zeros((len(models.scales), options.window, options.window))
    with runner.phase("centre"):
        await runner.run(centre, np.ascontiguousarray(pixels, float), models.textures, 0, centred)
    return centred


async def decide(runner: Runner, evidence: Evidence) -> Array:
    """Label a window from its terms, from the top down."""
    labels = np.full(evidence.models.shape, UNDECIDED, np.int16)
    with runner.phase("decide"):
        for side in evidence.options.stages:
            await grow(runner, evidence, labels, side)
    return labels.astype(np.uint8)
