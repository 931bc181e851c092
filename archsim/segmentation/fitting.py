"""Where a workload's classes come from. All of this is offline set-up."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import numpy as np
from pydantic import BeforeValidator

from archsim.counting import Array
from archsim.errors import InputError
from archsim.segmentation import hierarchy, limits
from archsim.segmentation.fields import (
    Field,
    Prior,
    VaryingField,
    fit_binary,
    fit_likelihood,
    fit_pseudo_likelihood,
)

T = TypeVar("T")
OneOrMore = Annotated[
    tuple[T, ...], BeforeValidator(lambda given: given if np.iterable(given) else [given])
]
LUMA = np.array([299, 587, 114])  # so that pure red, green and blue stay apart in a mask
UNSUPERVISED = {
    "clusters": hierarchy.start_from_clusters,
    "grey-levels": hierarchy.start_from_grey_levels,
}


@contextmanager
def refusing(key: str) -> Iterator[None]:
    """Blame a key for any value that the arithmetic refuses."""
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{key}: {error}") from None


class Sources(NamedTuple):
    """What `[input]` says of the classes."""

    train: Sequence[Array]
    fields: Sequence[Field]
    examples: Sequence[Array]
    example_labels: Sequence[Array]


@dataclass(frozen=True)
class Fitting:
    """`docs/fields.md` describes each key."""

    estimator: Literal["likelihood", "pseudo-likelihood"] = "likelihood"
    orders: OneOrMore[int] = ()  # of each training patch's field, where they differ
    trend: OneOrMore[Literal[0, 1, 2]] = (0,)  # the degree of every class's mean, or of each
    classes: int | None = None  # to find in the image itself, when the input gives none
    start: Literal["clusters", "grey-levels"] = "clusters"
    start_tile: int | None = None  # the parameters vary between tiles of this side
    binary_a: tuple[float, ...] = ()  # eq. 7, for each auto-binary texture
    binary_b: tuple[tuple[float, ...], ...] = ()

    @property
    def notes(self) -> dict[str, Any]:
        """What a result should say about the classes."""
        offline = "preparing the classes' parameters"
        return {"labels_are_ordered": self.classes is None, "offline": offline}

    def fields(
        self, image: Array, sources: Sources, options: hierarchy.Options
    ) -> Sequence[Field | VaryingField]:
        """Return each class's Gaussian field: as given, fitted, or found in the image."""
        train, given, examples, example_labels = sources
        ways = train, given, examples or len(example_labels), self.classes is not None
        if sum(map(bool, ways)) != 1:
            raise InputError(
                "give exactly one of input.train, input.fields, input.examples and workload.classes"
            )
        limits.unused(self, 'functional = "auto-binary"', "binary_a", "binary_b")
        if not train:
            limits.unused(self, "input.train", "estimator", "orders")
        if self.classes is None:
            limits.unused(self, "workload.classes", "start")

        segmented: list[tuple[Array, Array]] = []
        if train:
            fields = self._trained(train, options.order)
        elif given:
            limits.unused(self, "fields that are fitted, and not given", "trend")
            limits.classes("input.fields", len(given))
            fields = list(given)
        elif self.classes is None:
            count, segmented = _segmented(examples, example_labels)
            with refusing("input.example_labels"):
                degrees = self._each("trend", count)
                fields = hierarchy.start_from_examples(segmented, count, options, degrees)
        else:
            limits.classes("workload.classes", self.classes)
            with refusing("workload.classes"):
                degrees = self._each("trend", self.classes)
                fields = UNSUPERVISED[self.start](image, self.classes, options, degrees)
        limits.scores("input.image", image.size, len(fields))
        if self.start_tile is None:
            return fields
        limits.tiles("start_tile", self.start_tile, image.shape, len(fields))
        alike = (pair for pair in reversed(segmented) if pair[0].shape == image.shape)
        guide, labels = next(alike, (image, None))
        return hierarchy.varying_start(guide, fields, self.start_tile, options, labels)

    def binary_textures(self, sources: Sources, order: int) -> list[Prior]:
        """Return each class's auto-binary field: as given, or fitted to its patch."""
        gaussian = "estimator", "orders", "trend", "classes", "start", "start_tile"
        limits.unused(self, "Gaussian fields, and not auto-binary ones", *gaussian)
        given = bool(self.binary_a or self.binary_b)
        if any(map(len, sources[1:])) or bool(sources.train) == given:
            raise InputError(
                "workload.functional: auto-binary takes its classes from input.train alone, "
                "or from workload.binary_a and workload.binary_b"
            )
        if not given:
            limits.classes("input.train", len(sources.train))
            textures = []
            for k, patch in enumerate(sources.train):
                with refusing(f"input.train[{k}]"):
                    textures.append(fit_binary(as_bits(patch), order))
            return textures
        if len(self.binary_a) != len(self.binary_b):
            raise InputError("workload.binary_a: give a number for each list in binary_b")
        limits.classes("workload.binary_b", len(self.binary_b))
        pulls = [2 * sum(map(abs, b)) for b in self.binary_b]
        limits.log_odds("binary_a", self.binary_a, limits.MAX_LOG_ODDS)
        limits.log_odds("binary_b", pulls, limits.MAX_LOG_ODDS)
        with refusing("workload.binary_b"):
            return list(map(Prior.binary, self.binary_a, self.binary_b))

    def _trained(self, train: Sequence[Array], order: int) -> list[Field]:
        limits.classes("input.train", len(train))
        orders = self._each("orders", len(train)) if self.orders else [order] * len(train)
        limits.within("workload.orders", min(orders), 0, order)
        limits.within("workload.orders", max(orders), 0, order)
        fit = fit_likelihood if self.estimator == "likelihood" else fit_pseudo_likelihood
        fields = []
        for k, degree in enumerate(self._each("trend", len(train))):
            with refusing(f"input.train[{k}]"):
                fields.append(fit(train[k], orders[k], degree=degree))
        return fields

    def _each(self, key: str, classes: int) -> list[Any]:
        values = getattr(self, key)
        if len(values) not in (1, classes):
            raise InputError(
                f"workload.{key}: give one value, or one for each of {classes} classes"
            )
        return list(values) * (classes // len(values))


def _segmented(
    examples: Sequence[Array], masks: Sequence[Array]
) -> tuple[int, list[tuple[Array, Array]]]:
    """Return how many classes the masks hold, and each example with its labels, darkest first."""
    masks = [masks] if isinstance(masks, np.ndarray) else masks
    greys = [mask[..., :3] @ LUMA[: mask.shape[2]] if mask.ndim == 3 else mask for mask in masks]
    if [grey.shape for grey in greys] != [example.shape for example in examples]:
        raise InputError("input.example_labels: give a mask of each of input.examples' sizes")
    levels = np.unique(np.concatenate([grey.ravel() for grey in greys]))
    limits.classes("input.example_labels", len(levels))
    labels = (np.searchsorted(levels, grey) for grey in greys)
    return len(levels), list(zip(examples, labels, strict=True))


def as_bits(picture: Array) -> Array:
    """Return a two-level picture as zeros, for black, and ones."""
    ones: Array = picture != 0
    if (picture[ones] != picture.max()).any():
        raise ValueError("the auto-binary functional needs only black and one lighter level")
    return ones.astype(np.float64)
