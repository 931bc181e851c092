"""Where the classes of Cohen and Cooper's methods come from.

A fit to training patches or earlier examples is offline set-up. A fit to the image that is to be
segmented is handed back as a routine, for a machine to run.
"""

import math
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import numpy as np
from pydantic import BeforeValidator

from archsim.counting import Array, Runner
from archsim.errors import InputError
from archsim.segmentation import hierarchy, limits
from archsim.segmentation.fields import (
    Field,
    Prior,
    VaryingField,
    fit_binary,
    fit_likelihood,
    fit_pseudo_likelihood,
    offsets,
)
from archsim.segmentation.fields.gaussian import TERMS
from archsim.segmentation.hierarchy import starts
from archsim.segmentation.limits import blaming_key
from archsim.segmentation.pictures import LUMA

T = TypeVar("T")
OneOrMore = Annotated[
    tuple[T, ...], BeforeValidator(lambda given: given if np.iterable(given) else [given])
]
UNSUPERVISED = {"clusters": starts.find_by_clusters, "grey-levels": starts.find_by_grey_levels}
Fields = Sequence[Field | VaryingField]
Fit = Callable[[Runner, Array], Coroutine[Any, Any, Fields]]  # a routine, which takes the image


class Classes(NamedTuple):
    """Each class's field, or else the routine that fits them to the image.

    With a `fit`, the `fields` are blanks, which have only the order and degree of those to come.
    """

    fields: Fields
    fit: Fit | None = None


class Sources(NamedTuple):
    """The inputs that can describe the classes. Each is empty if it was not given."""

    train: Sequence[Array] = ()  # a patch of each class
    fields: Sequence[Field] = ()  # each class's parameters
    examples: Sequence[Array] = ()  # images that are already segmented
    example_labels: Sequence[Array] = ()  # and a mask of each

    @property
    def has_examples(self) -> bool:
        """Whether any example, or any example's mask, was given."""
        return len(self.examples) > 0 or len(self.example_labels) > 0


class Example(NamedTuple):
    """An image whose classes are known."""

    image: Array
    labels: Array


@dataclass(frozen=True)
class Fitting:
    """The keys that say how the classes are fitted. `docs/fields.md` describes each."""

    estimator: Literal["likelihood", "pseudo-likelihood"] = "likelihood"
    orders: OneOrMore[int] = ()  # of each training patch's field, where they differ
    trend: OneOrMore[Literal[0, 1, 2]] = (0,)  # the degree of every class's mean, or of each
    classes: int | None = None  # to find in the image itself, when the input gives none
    start: Literal["clusters", "grey-levels"] = "clusters"
    start_tile: int | None = None  # the parameters vary between tiles of this side
    binary_a: tuple[float, ...] = ()  # eq. 7, for each auto-binary texture
    binary_b: tuple[tuple[float, ...], ...] = ()

    def notes(self, image: Array, sources: Sources) -> dict[str, Any]:
        """What a result should say about the classes."""
        if self.classes is not None:
            return {"labels_are_ordered": False}
        if any(np.array_equal(example, image) for example in sources.examples):
            untimed = "fitting the classes to an example that is the image itself"
            return {"labels_are_ordered": True, "untimed": untimed}
        return {
            "labels_are_ordered": True,
            "offline": "preparing the classes' parameters from patches, examples or given values",
        }

    def gaussian_classes(
        self, shape: tuple[int, ...], sources: Sources, options: hierarchy.Options
    ) -> Classes:
        """Return the classes for an image of this shape, with any fit to the image left to do."""
        self._check_one_source(sources)
        examples: list[Example] = []
        if sources.train:
            fields = self._from_patches(sources.train, options.order)
        elif sources.fields:
            limits.check_unused(self, ["trend"], needs="fields that are fitted, and not given")
            limits.check_class_count("fields", len(sources.fields))
            fields = list(sources.fields)
        elif self.classes is None:
            count, examples = _labelled_examples(sources)
            degrees = _for_each_class("trend", self.trend, count)
            with blaming_key("example_labels"):
                fields = hierarchy.start_from_examples(examples, count, options, degrees)
        else:
            limits.check_class_count("classes", self.classes)
            if self.start == "clusters":
                with blaming_key("classes"):
                    starts.check_clusters_fit(shape, self.classes)
            degrees = _for_each_class("trend", self.trend, self.classes)
            fields = [_blank(options.order, TERMS[degree] - 1) for degree in degrees]
        limits.check_score_count("image", math.prod(shape), len(fields))
        if self.start_tile is None and self.classes is None:
            return Classes(fields)

        if self.start_tile is not None:
            limits.check_tiles("start_tile", self.start_tile, shape, len(fields))
            for image, labels in reversed(examples):
                if image.shape == shape:
                    return Classes(
                        hierarchy.varying_start(image, fields, self.start_tile, options, labels)
                    )
        blanks = [_blank(field.order, len(field.trend)) for field in fields]
        return Classes(blanks, partial(self._fit_to_image, fields, options))

    async def _fit_to_image(
        self, fields: Sequence[Field], options: hierarchy.Options, runner: Runner, image: Array
    ) -> Fields:
        """Find the classes, unless `fields` are already theirs, and then let them vary by tile."""
        with runner.phase(starts.PHASE):
            if self.classes is not None:
                degrees = _for_each_class("trend", self.trend, self.classes)
                find = UNSUPERVISED[self.start]
                with blaming_key("classes"):
                    fields = await find(runner, image, self.classes, options, degrees)
            if self.start_tile is None:
                return fields
            return await starts.vary(runner, image, fields, self.start_tile, options)

    def binary_textures(self, sources: Sources, order: int) -> list[Prior]:
        """Return each class's auto-binary field: as given, or fitted to its patch."""
        gaussian_keys = "estimator", "orders", "trend", "classes", "start", "start_tile"
        limits.check_unused(self, gaussian_keys, needs="Gaussian fields, and not auto-binary ones")
        has_parameters = bool(self.binary_a or self.binary_b)
        if sources.fields or sources.has_examples or bool(sources.train) == has_parameters:
            raise InputError(
                "auto-binary takes its classes from the input train alone, "
                "or from the keys binary_a and binary_b",
                "functional",
            )
        if has_parameters:
            return self._given_binary_textures()
        limits.check_class_count("train", len(sources.train))
        textures = []
        for k, patch in enumerate(sources.train):
            with blaming_key(f"train[{k}]"):
                textures.append(fit_binary(as_bits(patch), order))
        return textures

    def _check_one_source(self, sources: Sources) -> None:
        """Refuse any number of sources but one, and the keys that it would ignore."""
        given = [sources.train, sources.fields, sources.has_examples, self.classes is not None]
        if sum(map(bool, given)) != 1:
            raise InputError(
                "give exactly one of the inputs train, fields and examples, or else the key classes"
            )
        limits.check_unused(self, ["binary_a", "binary_b"], needs='functional = "auto-binary"')
        if not sources.train:
            limits.check_unused(self, ["estimator", "orders"], needs="the input train")
        if self.classes is None:
            limits.check_unused(self, ["start"], needs="the key classes")

    def _from_patches(self, patches: Sequence[Array], highest_order: int) -> list[Field]:
        limits.check_class_count("train", len(patches))
        orders = _for_each_class("orders", self.orders or [highest_order], len(patches))
        for order in orders:
            limits.check_range("orders", order, 0, highest_order)
        degrees = _for_each_class("trend", self.trend, len(patches))
        fit = fit_likelihood if self.estimator == "likelihood" else fit_pseudo_likelihood
        fields = []
        for k, patch in enumerate(patches):
            with blaming_key(f"train[{k}]"):
                fields.append(fit(patch, orders[k], degree=degrees[k]))
        return fields

    def _given_binary_textures(self) -> list[Prior]:
        if len(self.binary_a) != len(self.binary_b):
            raise InputError("give a number for each list in binary_b", "binary_a")
        limits.check_class_count("binary_b", len(self.binary_b))
        from_neighbours = [2 * sum(map(abs, b)) for b in self.binary_b]
        limits.check_log_odds("binary_a", self.binary_a, limits.MAX_LOG_ODDS)
        limits.check_log_odds("binary_b", from_neighbours, limits.MAX_LOG_ODDS)
        with blaming_key("binary_b"):
            return [Prior.binary(a, b) for a, b in zip(self.binary_a, self.binary_b, strict=True)]


def as_bits(picture: Array) -> Array:
    """Return a two-level picture as zeros, for black, and ones."""
    ones: Array = picture != 0
    if (picture[ones] != picture.max()).any():
        raise ValueError("the auto-binary functional needs only black and one lighter level")
    return ones.astype(np.float64)


def _blank(order: int, trend_terms: int) -> Field:
    return Field(0, 1, np.zeros(len(offsets(order))), np.zeros(trend_terms))


def _for_each_class(key: str, values: Sequence[int], classes: int) -> list[int]:
    """Return a value for each class, given those or else one for them all."""
    if len(values) == 1:
        return [values[0]] * classes
    if len(values) != classes:
        raise InputError(f"give one value, or one for each of {classes} classes", key)
    return list(values)


def _labelled_examples(sources: Sources) -> tuple[int, list[Example]]:
    """Return how many classes the masks hold, and each example with its labels, darkest first."""
    masks = sources.example_labels
    if isinstance(masks, np.ndarray):
        masks = [masks]
    greys = [_mask_levels(mask) for mask in masks]
    if [grey.shape for grey in greys] != [image.shape for image in sources.examples]:
        raise InputError("give a mask for each of the examples, of its size", "example_labels")
    levels = np.unique(np.concatenate([grey.ravel() for grey in greys]))
    limits.check_class_count("example_labels", len(levels))
    examples = [
        Example(image, np.searchsorted(levels, grey))
        for image, grey in zip(sources.examples, greys, strict=True)
    ]
    return len(levels), examples


def _mask_levels(mask: Array) -> Array:
    """Return a number for each pixel. Unrounded luma keeps pure red, green and blue apart."""
    if mask.ndim != 3:
        return mask
    colours = mask[..., :3]
    return np.asarray(colours @ LUMA[: colours.shape[2]])
