"""The keys of `[input]` that describe a picture to segment, its classes and its truth."""

from collections.abc import Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from pydantic import Field as Bounds
from pydantic import PositiveFloat

from archsim.counting import Array
from archsim.errors import InputError, blaming
from archsim.scenario.inputs import Inputs, Reader, load_arrays
from archsim.schema import Schema, validated
from archsim.segmentation import scenes
from archsim.segmentation.fields import Field, synthesise
from archsim.segmentation.pictures import grey, on_one_scale, truth_labels

NOT_PICTURES = ("truth", "fields", "models")
LISTS = ("train", "frames", "examples")  # one picture here stands for a list of one
MAX_FRAMES = 1000
Side = Annotated[int, Bounds(ge=1, le=8192)]


class FieldKeys(Schema):
    """One entry of `input.fields`."""

    mean: float
    variance: PositiveFloat
    beta: list[float] = []
    trend: list[float] = []


class Generate(Schema):
    """The table `input.generate`."""

    scene: Literal["town", "disc", "sinusoid", "squares", "voronoi"]
    rows: Side = 128
    columns: Side = 128
    fields: list[dict[str, Any]] = []  # those of [input], unless given here
    patch: Side | None = None  # the side of a training patch to make for each class
    bytes: bool = False  # round the image to whole greys from 0 to 255, as a camera would


def read_scene(table: dict[str, Any], directory: Path, seed: int) -> Inputs:
    """Read these keys together, since pictures share a scale and a truth must fit its image."""
    values: dict[str, Any] = {}
    repeats = table["frames"] if isinstance(table.get("frames"), int) else None
    for key, given in table.items():
        if key == "generate" or (key == "frames" and repeats is not None):
            continue
        if key == "fields":
            values[key] = _fields(given, "input.fields")
            continue
        with blaming(f"input.{key}"):
            load = _models if key == "models" else load_arrays
            values[key] = load(given, directory)
    _read_as_pictures(values)
    truth_is_ordered = "truth" not in values or _read_as_truth(values)
    if "generate" in table:
        made = _generated(validated(Generate, table["generate"], "input.generate"), values, seed)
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
            raise InputError("input.image: should be one picture")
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
                "input.frames: a list holds pictures of one size, in place of an image"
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


def _fields(given: Any, key: str) -> list[Field]:
    if not isinstance(given, list):
        raise InputError(f"{key}: should be a list of tables, one for each class")
    fields = []
    for k, each in enumerate(given):
        keys = each if isinstance(each, Field) else validated(FieldKeys, each, f"{key}[{k}]")
        try:
            fields.append(Field(keys.mean, keys.variance, keys.beta, keys.trend))
        except ValueError as error:
            raise InputError(f"{key}[{k}]: {error}") from None
    return fields


def _generated(keys: Generate, values: Mapping[str, Any], seed: int) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    if keys.scene == "town":
        from archsim.segmentation.urban import town_and_fields

        if unused := keys.model_fields_set - {"scene"}:
            cause = "the town is always 496 × 496, with no fields"
            raise InputError(cause, f"input.generate.{min(unused)}")
        image, truth = town_and_fields(rng)
        return {"image": image, "truth": truth}
    fields = _fields(keys.fields, "input.generate.fields") or values.get("fields", [])
    try:
        mask = _mask(keys, len(fields), rng)
        made: dict[str, Any] = {"image": scenes.compose(mask, fields, rng), "truth": mask}
    except ValueError as error:
        raise InputError(f"input.generate: {error}") from None
    if keys.bytes:
        made["image"] = made["image"].round().clip(0, 255)
    if keys.patch:
        made["train"] = [synthesise(field, (keys.patch, keys.patch), rng) for field in fields]
    return made


def _mask(keys: Generate, classes: int, rng: np.random.Generator) -> Array:
    shape = keys.rows, keys.columns
    if classes < 2 or (classes > 2 and keys.scene != "voronoi"):
        raise ValueError(f"a scene needs two fields, or more for voronoi, and has {classes}")
    if keys.scene == "voronoi":
        return scenes.voronoi(shape, classes, 2 * classes, rng)
    if keys.scene == "sinusoid":
        return scenes.sinusoid(shape, phase=rng.uniform(0, 2 * np.pi))
    return scenes.disc(shape) if keys.scene == "disc" else scenes.two_squares(shape)
