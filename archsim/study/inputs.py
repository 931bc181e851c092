"""Turn a scenario's `[input]` table into arrays: read from files, written out, or generated."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field as Bounds
from pydantic import PositiveFloat

from archsim.counting import Array
from archsim.errors import InputError
from archsim.schema import Table, blaming, validated
from archsim.segmentation import scenes
from archsim.segmentation.fields import Field, synthesise
from archsim.study.images import grey, on_one_scale, read_array, truth_labels

PICTURES = ("image", "train", "frames", "examples")
MOST_FRAMES = 1000
Side = Annotated[int, Bounds(ge=1, le=8192)]


class FieldKeys(Table):
    mean: float
    variance: PositiveFloat
    beta: list[float] = []
    trend: list[float] = []


class Generate(Table):
    scene: Literal["town", "disc", "sinusoid", "squares", "voronoi"]
    rows: Side = 128
    columns: Side = 128
    fields: list[dict[str, Any]] = []  # those of [input], unless given here
    patch: Side | None = None  # the side of a training patch to make for each class
    bytes: bool = False  # round the image to whole greys from 0 to 255, as a camera would


@dataclass(frozen=True)
class Inputs:
    values: dict[str, Any]
    truth_is_ordered: bool = True


def load_inputs(table: Mapping[str, Any], directory: Path, seed: int) -> Inputs:
    values: dict[str, Any] = {}
    for key, given in table.items():
        if key == "fields":
            values[key] = _fields(given, "input.fields")
        elif key == "frames" and isinstance(given, int):
            continue
        elif key != "generate":
            with blaming(f"input.{key}"):
                values[key] = _loaded(given, directory)
    _read_as_pictures(values)
    ordered = "truth" not in values or _read_as_truth(values)
    if "generate" in table:
        made = _generated(validated(Generate, table["generate"], "input.generate"), values, seed)
        for key in sorted(made.keys() & values.keys()):
            raise InputError(f"input.{key}: this is generated, and so cannot be given too")
        values |= made
    if isinstance(count := table.get("frames"), int):
        if not (1 <= count <= MOST_FRAMES and "image" in values):
            raise InputError(f"input.frames: an image can be repeated 1 to {MOST_FRAMES} times")
        values["frames"] = [values["image"]] * count
    return Inputs(values, ordered)


def _loaded(given: Any, directory: Path) -> Any:
    if hasattr(given, "_fields"):  # a trained model, from Python
        return [given]
    if isinstance(given, str | Path):
        path = directory / Path(given).expanduser()
        return [_mesh_model(path)] if path.suffix.lower() == ".json" else read_array(path)
    if isinstance(given, list | tuple) and any(
        isinstance(g, str | Path | np.ndarray) or hasattr(g, "_fields") for g in given
    ):
        loaded = [_loaded(each, directory) for each in given]
        return [item for each in loaded for item in (each if isinstance(each, list) else [each])]
    try:
        if (array := np.array(given)).dtype.kind in "biuf" and array.ndim:
            return array
    except ValueError:  # the rows are ragged
        pass
    raise InputError("should be a file, a list of files, or a rectangular array of numbers")


def _mesh_model(path: Path) -> Any:
    from archsim.segmentation.mesh import load_model

    try:
        return load_model(path)
    except (OSError, ValueError) as error:
        raise InputError(str(error)) from None


def _read_as_pictures(values: dict[str, Any]) -> None:
    """Make the pictures grey, and put them on one scale. A stream's image is its last frame."""
    greys: dict[str, list[Array]] = {}
    for key in (key for key in PICTURES if key in values):
        given = values[key]
        if key == "image" and not isinstance(given, np.ndarray):
            raise InputError("input.image: should be one picture")
        with blaming(f"input.{key}"):
            greys[key] = [
                *map(grey, [given] if isinstance(given, np.ndarray) and given.size else given)
            ]
    scaled = iter(on_one_scale([*chain(*greys.values())], keep_floats="fields" in values))
    for key, pictures in greys.items():
        values[key] = next(scaled) if key == "image" else [*islice(scaled, len(pictures))]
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
            sizes = [f"{a.shape[1]} wide by {a.shape[0]} high" for a in (truth, values["image"])]
            raise InputError("it is {}, and the image is {}".format(*sizes))
    values["truth"] = truth
    return ordered


def supervised_classes(values: Mapping[str, Any]) -> int | None:
    """Return the number of classes, if the input says what each label means."""
    return (
        sum(len(values.get(key, ())) for key in ("train", "models"))
        or len(values.get("fields", ()))
        or None
    )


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

        for key in sorted(keys.model_fields_set - {"scene"}):
            raise InputError(f"input.generate.{key}: the town is always 496 × 496, with no fields")
        return dict(zip(("image", "truth"), town_and_fields(rng), strict=True))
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
