"""The keys of `[input]` that describe a picture to segment, its classes and its truth."""

from collections.abc import Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import numpy as np

from archsim.counting import Array
from archsim.errors import InputError, blaming
from archsim.scenario.inputs import Inputs, Reader, load_arrays
from archsim.segmentation.pictures import grey, on_one_scale, truth_labels

NOT_PICTURES = ("truth", "fields", "models")
LISTS = ("train", "frames", "examples")  # one picture here stands for a list of one
MAX_FRAMES = 1000


def read_scene(table: dict[str, Any], directory: Path, seed: int) -> Inputs:
    """Read these keys together, since pictures share a scale and a truth must fit its image."""
    values: dict[str, Any] = {}
    repeats = table["frames"] if isinstance(table.get("frames"), int) else None
    for key, given in table.items():
        if key == "generate" or (key == "frames" and repeats is not None):
            continue
        if key == "fields":
            from archsim.segmentation.generating import read_fields  # slow, and seldom needed

            values[key] = read_fields(given, "input.fields")
            continue
        with blaming(f"input.{key}"):
            load = _models if key == "models" else load_arrays
            values[key] = load(given, directory)
    _read_as_pictures(values)
    truth_is_ordered = "truth" not in values or _read_as_truth(values)
    if "generate" in table:
        from archsim.segmentation.generating import generated

        made = generated(table["generate"], values, seed)
        if both := made.keys() & values.keys():
            raise InputError("this is generated, and so cannot be given too", f"input.{min(both)}")
        values |= made
    if repeats is not None:
        if not (1 <= repeats <= MAX_FRAMES and "image" in values):
            raise InputError(f"an image can be repeated 1 to {MAX_FRAMES} times", "input.frames")
        values["frames"] = [values["image"]] * repeats
    pictures = {"image": _preview(values["image"])} if "image" in values else {}
    return Inputs(values, pictures, {"truth_is_ordered": truth_is_ordered})


SCENE = Reader(
    read_scene,
    parameters=("image", "train", "truth", "fields", "models", "frames"),
    extras=("truth", "generate"),
)
Picture: TypeAlias = Annotated[Array, SCENE]  # grey, from 0 to 255
Mask: TypeAlias = Annotated[Array, SCENE]  # a label for each pixel


def _preview(image: Array) -> Array:
    low, high = min(image.min(), 0), max(image.max(), 255)
    return np.asarray(np.rint((image - low) * (255 / (high - low))), np.uint8)


def _models(given: Any, directory: Path) -> Any:
    """Return a list of mesh models, saved or trained in Python, or else the arrays given."""
    from archsim.segmentation.mesh import Model, load_model

    items = given if type(given) in (list, tuple) else [given]
    if not any(isinstance(item, Model) or _is_json(item) for item in items):
        return load_arrays(given, directory)
    models = []
    for item in items:
        if isinstance(item, Model):
            models.append(item)
        elif _is_json(item):
            try:
                models.append(load_model(directory / Path(item).expanduser()))
            except (OSError, ValueError) as error:
                raise InputError(str(error)) from None
        else:
            raise InputError("should be .json files, as `archsim save-model` writes")
    return models


def _is_json(given: object) -> bool:
    return isinstance(given, str | Path) and Path(given).suffix.lower() == ".json"


def _read_as_pictures(values: dict[str, Any]) -> None:
    """Make the pictures grey, and put them on one scale. A stream's image is its last frame."""
    greys: dict[str, list[Array]] = {}
    for key, given in values.items():
        if key in NOT_PICTURES:
            continue
        if key == "image" and not isinstance(given, np.ndarray):
            raise InputError("should be one picture", "input.image")
        is_one = isinstance(given, np.ndarray) and given.size > 0
        with blaming(f"input.{key}"):
            greys[key] = [grey(given)] if is_one else [grey(picture) for picture in given]
    scaled = iter(on_one_scale([*chain(*greys.values())], keep_floats="fields" in values))
    for key, pictures in greys.items():
        is_one = isinstance(values[key], np.ndarray) and key not in LISTS
        values[key] = next(scaled) if is_one else list(islice(scaled, len(pictures)))
    if frames := values.get("frames"):
        if "image" in values or len({frame.shape for frame in frames}) > 1:
            raise InputError(
                "a list holds pictures of one size, in place of an image", "input.frames"
            )
        values["image"] = frames[-1]


def _read_as_truth(values: dict[str, Any]) -> bool:
    with blaming("input.truth"):
        if not isinstance(values["truth"], np.ndarray):
            raise InputError("should be one picture")
        truth, ordered = truth_labels(values["truth"], supervised_classes(values))
        if "image" in values and truth.shape != values["image"].shape:
            raise InputError(f"it is {_size(truth)}, and the image is {_size(values['image'])}")
    values["truth"] = truth
    return ordered


def _size(picture: Array) -> str:
    rows, columns = picture.shape
    return f"{columns} wide by {rows} high"


def supervised_classes(values: Mapping[str, Any]) -> int | None:
    """Return the number of classes, if the input says what each label means."""
    trained = len(values.get("train", ())) + len(values.get("models", ()))
    return trained or len(values.get("fields", ())) or None
