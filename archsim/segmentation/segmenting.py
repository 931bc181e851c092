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
from archsim.errors import InputError, blaming, suggestion
from archsim.scenario.arrays import Total, as_array, read_array
from archsim.segmentation import gaps, robust
from archsim.segmentation.pictures import Channels, channels, check_scales_agree, on_one_scale

if TYPE_CHECKING:
    from archsim.segmentation.mesh import Model

PictureLike: TypeAlias = ArrayLike | PathLike[str]
SavedModel: TypeAlias = "Model | str | PathLike[str]"
METHODS = "robust", "hierarchical", "relaxation", "markov-mesh", "texture-fusion", "urban"


@dataclass(frozen=True)
class Segmented:
    """The labels of a picture, and what else `archsim segment` can draw or save."""

    labels: Array
    image: Array  # as the method saw it: grey, from 0 to 255
    contours: Array | None = None  # of urban land, as `urban.Regions` has them
    trained: Sequence["Model"] = ()  # one for each patch, from texture fusion


def segment(
    image: PictureLike,
    train: Sequence[PictureLike] = (),
    classes: int | None = None,
    method: str = "robust",
    *,
    models: Sequence[SavedModel] = (),
    options: Mapping[str, Any] | None = None,
) -> Array:
    """Label each pixel of a picture by its texture, with no simulation.

    `image` is a grey or colour array, or the path of a file. The result is an array of bytes with
    the same rows and columns. Give either `train`, a sample patch of each class, or `classes`, the
    number of textures to find in the image itself. With patches, label k is the texture of
    `train[k]`. Pixels with no data, such as masked ones, take the labels of their surroundings.

    `method` is `"robust"`, or one of the papers' methods: `"hierarchical"`, `"relaxation"`,
    `"markov-mesh"`, `"texture-fusion"` or `"urban"`. `options` holds the keys of a paper's method,
    and `models` holds saved textures for `"texture-fusion"`. Bad input raises `InputError`.

    >>> import archsim
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> smooth, rough = rng.normal(128, 3, (64, 64)), rng.normal(128, 30, (64, 64))
    >>> labels = archsim.segment(np.hstack([smooth, rough]), train=[smooth, rough])
    >>> labels.shape
    (64, 128)
    >>> labels[32, [10, 118]].tolist()
    [0, 1]
    """
    return solve(image, train, classes, method, models, options or {}).labels


def solve(
    image: PictureLike,
    train: Sequence[PictureLike],
    classes: int | None,
    method: str,
    models: Sequence[SavedModel],
    options: Mapping[str, Any],
) -> Segmented:
    """Do the work of `segment`, and return the labels with all that goes with them."""
    if method not in METHODS:
        raise InputError(f"there is no {method!r}: {suggestion(str(method), METHODS)}", "method")
    _check_is_list("train", train)
    _check_is_list("models", models)
    if len(models) and method != "texture-fusion":
        raise InputError(f"these are for texture-fusion, and not for {method}", "models")
    classes = _classes_to_find(classes, known=len(train) + len(models))
    named = {"image": image} | {f"train[{k}]": patch for k, patch in enumerate(train)}
    max_bordering = gaps.MAX_BORDERING_TRAINED if len(train) else gaps.MAX_BORDERING_UNTRAINED
    whole, *samples = _channels(named, max_bordering if method == "robust" else 0)
    cropped = [sample.samples[sample.extent] for sample in samples]
    pixels, *patches = on_one_scale([whole.samples, *cropped])
    if not len(models):  # or else the patches are only some of the classes
        check_scales_agree([pixels[whole.extent]], patches)
    if method == "robust":
        labels = _robust(pixels[whole.extent], patches, classes, options)
        sides = zip(whole.extent, pixels.shape, strict=True)
        margins = [(part.start, size - part.stop) for part, size in sides]
        return Segmented(np.pad(labels, margins, "edge"), pixels)

    from archsim.segmentation import methods  # the default needs none of its slow imports

    found = methods.run(method, pixels, patches, classes, models, options)
    return Segmented(found.labels, pixels, found.contours, found.trained)


def _check_is_list(key: str, given: object) -> None:
    """Refuse one picture or one path, where there should be one for each class."""
    is_path = isinstance(given, str | PathLike)
    is_one_picture = getattr(given, "ndim", 3) < 3
    if is_path or is_one_picture or not hasattr(given, "__len__"):
        raise InputError("should be a list, with an entry for each class", key)


def _classes_to_find(classes: int | None, known: int) -> int | None:
    """Return how many classes are to be found in the image, or None if they are `known`."""
    if classes is None:
        return None
    if isinstance(classes, bool) or not isinstance(classes, Integral) or classes < 1:
        raise InputError(f"should be a whole number, 1 or more, not {classes!r}", "classes")
    if known not in (0, classes):
        raise InputError(f"this is {classes}, but the textures given number {known}", "classes")
    return None if known else int(classes)


def _channels(named: Mapping[str, PictureLike], max_bordering: float) -> list[Channels]:
    """Read pictures, once their sizes together are known to be within the limit."""
    sources: dict[str, Path | Array] = {}
    for name, picture in named.items():
        with blaming(name):
            sources[name] = (
                Path(picture) if isinstance(picture, str | PathLike) else as_array(picture)
            )
    Total().add_all(sources.values())
    pictures = []
    for name, source in sources.items():
        samples = read_array(source, masked=True)
        with blaming(str(source) if isinstance(source, Path) else name):
            pictures.append(channels(samples, max_bordering))
    return pictures


def _robust(
    image: Array, patches: Sequence[Array], classes: int | None, options: Mapping[str, Any]
) -> Array:
    if options:
        first_key = next(iter(options))
        raise InputError("the robust method has no options: choose one of the papers'", first_key)
    count = classes or len(patches)
    if not count:
        raise InputError("give a training patch for each class, or else the number of classes")
    if count > robust.MAX_CLASSES:
        raise InputError(f"{count} is past the limit of {robust.MAX_CLASSES}", "classes")
    if len(patches) == 1:
        raise InputError(
            "give a patch for each class, the background too, and not just one", "train"
        )
    # The products are small, and on a busy machine BLAS threads make them many times slower.
    with threadpool_limits(1, "blas"):
        return robust.supervised(image, patches) if patches else robust.unsupervised(image, count)
