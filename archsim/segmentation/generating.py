"""The keys `input.fields` and `input.generate`, which make a picture from random fields."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field as Bounds
from pydantic import PositiveFloat

from archsim.counting import Array
from archsim.errors import InputError
from archsim.schema import Schema, validated
from archsim.segmentation import scenes
from archsim.segmentation.fields import Field, synthesise

Side = Annotated[int, Bounds(ge=1, le=8192)]
MAX_FIELDS = 256  # since a label is a byte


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


def read_fields(given: Any, key: str) -> list[Field]:
    """Return each class's field, given a list of their tables."""
    if not isinstance(given, list):
        raise InputError("should be a list of tables, one for each class", key)
    if len(given) > MAX_FIELDS:
        raise InputError(f"{len(given)} classes are past the limit of {MAX_FIELDS}", key)
    fields = []
    for k, each in enumerate(given):
        keys = each if isinstance(each, Field) else validated(FieldKeys, each, f"{key}[{k}]")
        try:
            fields.append(Field(keys.mean, keys.variance, keys.beta, keys.trend))
        except ValueError as error:
            raise InputError(str(error), f"{key}[{k}]") from None
    return fields


class Plan:
    """The table `input.generate`, checked. Its size is known before anything is generated."""

    def __init__(self, table: Any, fields: list[Field]) -> None:
        """Take the table, and the `fields` of `[input]`, which serve if it has none."""
        self.keys = keys = validated(Generate, table, "input.generate")
        self.pixels = keys.rows * keys.columns
        if keys.scene == "town":
            from archsim.segmentation.urban.scene import SIDE  # slow, and seldom needed

            if unused := keys.model_fields_set - {"scene"}:
                cause = f"the town is always {SIDE} × {SIDE}, with no fields"
                raise InputError(cause, f"input.generate.{min(unused)}")
            self.pixels = SIDE**2
        self.fields = read_fields(keys.fields, "input.generate.fields") or fields
        self.makes = {"image", "truth", "train"} if keys.patch else {"image", "truth"}
        # Each class is sampled over the whole picture, and over its patch.
        self.samples = len(self.fields) * (self.pixels + (keys.patch or 0) ** 2)

    def generated(self, seed: int) -> dict[str, Any]:
        """Return the inputs that the table `makes`."""
        keys = self.keys
        rng = np.random.default_rng(seed)
        if keys.scene == "town":
            from archsim.segmentation.urban import town_and_fields

            image, truth = town_and_fields(rng)
            return {"image": image, "truth": truth}
        try:
            mask = _mask(keys, len(self.fields), rng)
            made: dict[str, Any] = {"image": scenes.compose(mask, self.fields, rng), "truth": mask}
        except ValueError as error:
            raise InputError(str(error), "input.generate") from None
        if keys.bytes:
            made["image"] = made["image"].round().clip(0, 255)
        if keys.patch:
            shape = keys.patch, keys.patch
            made["train"] = [synthesise(field, shape, rng) for field in self.fields]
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
