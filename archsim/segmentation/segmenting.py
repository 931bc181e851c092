"""Segment a picture with no simulation, by the default method or by one of the papers'."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from archsim.counting import Array
from archsim.errors import InputError, suggestion
from archsim.scenario.arrays import read_array
from archsim.segmentation import robust
from archsim.segmentation.pictures import grey, on_one_scale

if TYPE_CHECKING:
    from archsim.segmentation.mesh import Model

Picture: TypeAlias = ArrayLike | PathLike[str]
SavedModel: TypeAlias = "Model | str | PathLike[str]"
METHODS = "robust", "hierarchical", "relaxation", "markov-mesh", "texture-fusion", "urban"


@dataclass(frozen=True)
class Answer:
    labels: Array
    image: Array  # as the method saw it: grey, from 0 to 255
    contours: Array | None = None  # of urban land, as `urban.Regions` has them
    trained: Sequence["Model"] = ()  # one for each patch, from texture fusion


def segment(
    image: Picture,
    train: Sequence[Picture] = (),
    classes: int | None = None,
    method: str = "robust",
    *,
    models: Sequence[SavedModel] = (),
    options: Mapping[str, Any] | None = None,
) -> Array:
    """Return a label for each pixel, as bytes. See docs/segment.md.

    Label k is the texture of the patch `train[k]`. With no patches, `classes` textures are found in
    the image itself. A picture is a grey or colour array, or the path of a file. `options` are the
    keys of one of the papers' methods, and `models` are saved textures for "texture-fusion".
    """
    return solve(image, train, classes, method, models, options or {}).labels


def solve(
    image: Picture,
    train: Sequence[Picture],
    classes: int | None,
    method: str,
    models: Sequence[SavedModel],
    options: Mapping[str, Any],
) -> Answer:
    if method not in METHODS:
        raise InputError(f"method: there is no {method!r}: {suggestion(str(method), METHODS)}")
    for name, given in ("train", train), ("models", models):
        if (
            isinstance(given, str | PathLike)
            or not hasattr(given, "__len__")
            or getattr(given, "ndim", 3) < 3
        ):
            raise InputError(f"{name}: should be a list, with an entry for each class")
    if len(models) and method != "texture-fusion":
        raise InputError(f"models: these are for texture-fusion, and not for {method}")
    classes = _classes_to_find(classes, len(train) + len(models))
    named = {"image": image} | {f"train[{k}]": patch for k, patch in enumerate(train)}
    pixels, *patches = on_one_scale([_grey(name, picture) for name, picture in named.items()])
    if method == "robust":
        return Answer(_robust(pixels, patches, classes, options), pixels)

    from archsim.segmentation import methods as paper_methods

    found = paper_methods.run(method, pixels, patches, classes, models, options)
    return Answer(image=pixels, **found)


def _classes_to_find(classes: int | None, known: int) -> int | None:
    if classes is None:
        return None
    if isinstance(classes, bool) or not isinstance(classes, Integral) or classes < 1:
        raise InputError(f"classes: should be a whole number, 1 or more, not {classes!r}")
    if known not in (0, classes):
        raise InputError(f"classes: this is {classes}, but the textures given number {known}")
    return None if known else int(classes)


def _grey(name: str, picture: Picture) -> Array:
    if isinstance(picture, str | PathLike):
        name, picture = str(picture), read_array(Path(picture))
    try:
        samples = np.asarray(picture)
        if samples.dtype.kind not in "biuf":
            raise InputError(f"it holds {samples.dtype}, and not plain numbers")
        return grey(samples)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None


def _robust(
    image: Array, patches: Sequence[Array], classes: int | None, options: Mapping[str, Any]
) -> Array:
    for key in options:
        raise InputError(f"{key}: the robust method has no options: choose one of the papers'")
    if not (count := classes or len(patches)):
        raise InputError("give a training patch for each class, or else the number of classes")
    if count > robust.MAX_CLASSES:
        raise InputError(f"classes: {count} is past the limit of {robust.MAX_CLASSES}")
    if len(patches) == 1:
        raise InputError("train: give a patch for each class, the background too, and not just one")
    # The products are small, and on a busy machine BLAS threads make them many times slower.
    with threadpool_limits(1, "blas"):
        return robust.supervised(image, patches) if patches else robust.unsupervised(image, count)
