"""Read the inputs that are annotated as pictures or masks, and the keys that go with them."""

import typing
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import Enum
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import numpy as np

from archsim.counting import Array
from archsim.errors import InputError, blaming
from archsim.scenario.arrays import Total
from archsim.scenario.inputs import (
    Given,
    Inputs,
    Reader,
    is_list_of_arrays,
    load_arrays,
    parts,
    sources_of,
)
from archsim.segmentation.pictures import channels, check_scales_agree, labelled, on_one_scale

if TYPE_CHECKING:
    from archsim.segmentation.generating import Plan

MAX_FRAMES = 1000


class Kind(Enum):
    """What an annotation asks `SCENE` to make of an array."""

    PICTURE = "picture"
    MASK = "mask"


def read_scene(given: Given, directory: Path, seed: int) -> Inputs:
    """Read these keys together, since pictures share a scale and a truth must fit its image.

    Every size is checked before a file is decoded or a picture is generated.
    """
    table = dict(given)
    is_stream = {"image", "frames"} <= given.annotations.keys()
    repeats = _take_repeats(table) if is_stream else None
    kinds = {key: kind for key in table if (kind := _kind(key, given.annotations))}
    files = {key: table[key] for key in kinds if not _is_empty(table[key])}
    others = {key: value for key, value in table.items() if key not in kinds}
    values = _classes(others, directory)
    total = Total()
    plan = _plan(table, values, total) if "generate" in others else None
    if repeats:
        _check_repeats(repeats, plan.pixels if plan else _pixels(files.get("image"), directory))
    arrays = load_arrays(files, directory, total, masked=True)

    pictures = {key: arrays.get(key, []) for key in kinds if kinds[key] is Kind.PICTURE}
    scaled = _as_pictures(pictures, keep_floats="fields" in values)
    if not values:  # fields or models would describe classes that have no patch
        with blaming("input.train"):
            images = scaled.get("image") or scaled.get("frames", [])
            check_scales_agree(images, scaled.get("train", []))
    for key, greys in scaled.items():
        values[key] = _one_or_all(key, greys, given)
    if is_stream and isinstance(values.get("frames"), list) and values["frames"]:
        values["image"] = _last_frame(values, is_generated=bool(plan))
    notes = {"truth_is_ordered": True} if plan else {}
    for key in [key for key in kinds if key not in pictures]:
        labels, ordered = _as_masks(key, arrays.get(key, []), values)
        values[key] = _one_or_all(key, labels, given)
        if key == "truth":
            notes["truth_is_ordered"] = ordered
    if plan:
        values |= plan.generated(seed)
    if repeats:
        values["frames"] = [values["image"]] * repeats

    shown = [values.get(key) for key in ("image", *pictures) if kinds.get(key) is not Kind.MASK]
    image = next((each for each in shown if isinstance(each, np.ndarray)), None)
    return Inputs(values, {} if image is None else {"image": _preview(image)}, notes)


SCENE = Reader(read_scene)
Picture: TypeAlias = Annotated[Array, SCENE, Kind.PICTURE]  # grey, from 0 to 255
Mask: TypeAlias = Annotated[Array, SCENE, Kind.MASK]  # a label for each pixel


def _kind(key: str, annotations: Mapping[str, Any]) -> Kind | None:
    if key not in annotations:
        return Kind.MASK if key == "truth" else None
    return next((part for part in parts(annotations[key]) if isinstance(part, Kind)), None)


def _classes(table: Mapping[str, Any], directory: Path) -> dict[str, Any]:
    """Read the keys that describe classes by their statistics, and not by pictures."""
    values: dict[str, Any] = {}
    if "fields" in table:
        from archsim.segmentation.generating import read_fields  # slow, and seldom needed

        values["fields"] = read_fields(table["fields"], "input.fields")
    if "models" in table:
        with blaming("input.models"):
            values["models"] = _models(table["models"], directory)
    return values


def _plan(table: Mapping[str, Any], classes: Mapping[str, Any], total: Total) -> "Plan":
    """Check the table `generate`, and add its size to the total."""
    from archsim.segmentation.generating import Plan

    plan = Plan(table["generate"], classes.get("fields", []))
    if both := plan.makes & table.keys():
        raise InputError("this is generated, and so cannot be given too", f"input.{min(both)}")
    with blaming("input.generate"):
        total.add(plan.samples)
    return plan


def _is_empty(given: object) -> bool:
    return isinstance(given, list | tuple) and not given


def _is_list(annotation: Any) -> bool:
    is_container = typing.get_origin(annotation) in (list, tuple, Sequence, Collection, Iterable)
    return is_container and SCENE in parts(annotation)


def _one_or_all(key: str, arrays: list[Array], given: Given) -> Array | list[Array]:
    """Return a list if the annotation asks for one, in which one picture stands for a list."""
    if any(map(_is_list, parts(given.annotations.get(key)))):
        return arrays
    if not arrays or is_list_of_arrays(given[key]):
        raise InputError("should be one picture", f"input.{key}")
    return arrays[0]


def _take_repeats(table: dict[str, Any]) -> int | None:
    """Remove and return `frames`, if it is a number of times to repeat the image."""
    frames = table.get("frames")
    if is_list_of_arrays(frames) and len(table["frames"]) > MAX_FRAMES:
        raise InputError(f"past the limit of {MAX_FRAMES} frames", "input.frames")
    if not isinstance(frames, int | np.integer):
        return None
    if not (1 <= frames <= MAX_FRAMES and table.keys() & {"image", "generate"}):
        raise InputError(f"an image can be repeated 1 to {MAX_FRAMES} times", "input.frames")
    return int(table.pop("frames"))


def _pixels(image: Any, directory: Path) -> int:
    """Return the size of the image, without decoding it."""
    total = Total()
    with blaming("input.image"):
        total.add_all(sources_of(image, directory), "image")
    return total.values


def _check_repeats(repeats: int, pixels: int) -> None:
    """Each frame counts, although they are one array, since each takes time to simulate."""
    with blaming("input.frames"):
        Total().add(repeats * pixels)


def _last_frame(values: Mapping[str, Any], is_generated: bool) -> Any:
    frames = values["frames"]
    if is_generated or "image" in values or len({frame.shape for frame in frames}) > 1:
        raise InputError("a list holds pictures of one size, in place of an image", "input.frames")
    return frames[-1]


def _preview(image: Array) -> Array:
    low = min(image.min(), 0)
    high = max(image.max(), 255)
    return np.asarray(np.rint((image - low) * (255 / (high - low))), np.uint8)


def _models(given: Any, directory: Path) -> list[Any]:
    """Return a list of mesh models, saved or trained in Python."""
    from archsim.segmentation.mesh import Model, load_model

    models = []
    for item in given if type(given) in (list, tuple) else [given]:
        if isinstance(item, Model):
            models.append(item)
        elif isinstance(item, str | Path) and Path(item).suffix.lower() == ".json":
            try:
                models.append(load_model(directory / Path(item).expanduser()))
            except (OSError, ValueError) as error:
                raise InputError(str(error)) from None
        else:
            raise InputError("should be .json files, as `archsim save-model` writes")
    return models


def _as_pictures(arrays: dict[str, list[Array]], keep_floats: bool) -> dict[str, list[Array]]:
    """Make the pictures of every key grey, and put them on one scale."""
    pictures = {}
    for key, found in arrays.items():
        with blaming(f"input.{key}"):
            pictures[key] = [channels(samples).samples for samples in found]
    scaled = iter(on_one_scale([*chain(*pictures.values())], keep_floats))
    return {key: list(islice(scaled, len(found))) for key, found in pictures.items()}


def _as_masks(key: str, masks: list[Array], values: Mapping[str, Any]) -> tuple[list[Array], bool]:
    """Return labels, and whether their order is known. A truth fits the image and its classes."""
    if not masks:
        return [], True
    with blaming(f"input.{key}"):
        labels, ordered = labelled(masks, supervised_classes(values) if key == "truth" else None)
        image = values.get("image")
        if key == "truth" and isinstance(image, np.ndarray) and labels[0].shape != image.shape:
            raise InputError(f"it is {_size(labels[0])}, and the image is {_size(image)}")
    return labels, ordered


def _size(picture: Array) -> str:
    rows, columns = picture.shape
    return f"{columns} wide by {rows} high"


def supervised_classes(values: Mapping[str, Any]) -> int | None:
    """Return the number of classes, if the input says what each label means."""
    counts = {key: len(value) for key, value in values.items() if isinstance(value, list)}
    return counts.get("train", 0) + counts.get("models", 0) or counts.get("fields") or None
