"""Divide an image into windows, and segment each of them on its own."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from archsim.counting import Array, Runner, directly
from archsim.segmentation.fields import Field, Prior, VaryingField, local_field
from archsim.segmentation.fields.checks import as_pixels
from archsim.segmentation.fields.textures import pack
from archsim.segmentation.hierarchy.adaptation import adapted
from archsim.segmentation.hierarchy.blocks import painted, undecided_blocks
from archsim.segmentation.hierarchy.centring import centre
from archsim.segmentation.hierarchy.connectivity import connect
from archsim.segmentation.hierarchy.decisions import grow
from archsim.segmentation.hierarchy.models import Models, binary_models, gaussian_models
from archsim.segmentation.hierarchy.options import Options
from archsim.segmentation.hierarchy.pyramid import blank_terms
from archsim.segmentation.hierarchy.ring import ring_terms
from archsim.segmentation.hierarchy.scores import Evidence

Texture: TypeAlias = Field | VaryingField | Prior


class CentringRing(ABC):
    """Hardware that centres a window's pixels as well as computing its terms."""

    @abstractmethod
    async def evidence(
        self, runner: Runner, pixels: Array, models: Models, options: Options
    ) -> Evidence:
        """Return what the decisions in a window need."""


Ring: TypeAlias = Callable[[Runner, Array, Models, Options], Awaitable[Array]] | CentringRing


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
    image = as_pixels(image)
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
    return await centre(runner, _checked(pixels, models, options), models.textures, options)


async def decide(
    runner: Runner, evidence: Evidence, ring: Ring = ring_terms, history: list[Array] | None = None
) -> Array:
    """Label a window from its terms, from the top down (section 3.1). Return bytes.

    Only adaptation calls on `ring` again. Each stage's labels are appended to `history`.
    """
    options = evidence.options
    first_side, *_ = options.stages
    blocks = undecided_blocks(evidence.models.shape, 2 * first_side)
    for side in options.stages:
        if options.adapt and side != first_side:
            pixels = as_pixels(evidence.pixels)
            with runner.phase("adapt"):
                models = await adapted(runner, pixels, blocks, evidence.models, options)
            evidence = await _find_evidence(runner, pixels, models, options, ring)
        with runner.phase("decide"):
            blocks = await grow(runner, evidence, blocks)
            if options.connected:
                await connect(runner, evidence, blocks)
        if history is not None:
            history.append(directly(painted, blocks))  # for an observer, at no cost to the machine
    with runner.phase("decide"):
        return await painted(runner, blocks)


async def _find_evidence(
    runner: Runner, pixels: Array, models: Models, options: Options, ring: Ring
) -> Evidence:
    pixels = _checked(pixels, models, options)
    if isinstance(ring, CentringRing):
        return await ring.evidence(runner, pixels, models, options)
    centred = await centre(runner, pixels, models.textures, options)
    if options.method == "scratch":
        terms = blank_terms(0, options)
    else:
        terms = await ring(runner, centred, models, options)
    return Evidence(pixels, centred, terms, models, options)


def _checked(pixels: Array, models: Models, options: Options) -> Array:
    """Return a window's pixels, having checked that the models can take them."""
    if pixels.shape != models.shape:
        raise ValueError(f"the models are for a {models.shape} window, not {pixels.shape}")
    if options.functional == "auto-binary" and not np.isin(pixels, (0, 1)).all():
        raise ValueError("the auto-binary functional needs an image of zeros and ones")
    return as_pixels(pixels)
