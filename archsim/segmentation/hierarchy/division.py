"""Divide an image into windows, and prepare the classes for each. This is set-up."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

from archsim.segmentation.fields import Field, Prior, VaryingField, local_field
from archsim.segmentation.fields.textures import pack
from archsim.segmentation.hierarchy.binary import binary_models
from archsim.segmentation.hierarchy.models import Models, gaussian_models
from archsim.segmentation.hierarchy.options import Options

Texture: TypeAlias = Field | VaryingField | Prior


class Window(NamedTuple):
    """A job that depends on no other: `image[area]`, under these models."""

    area: tuple[slice, slice]
    models: Models


def windows(shape: tuple[int, ...], classes: Sequence[Texture], options: Options) -> list[Window]:
    """Return the windows row by row. Those at the bottom and right may be cut short."""
    fields = [texture for texture in classes if not isinstance(texture, Prior)]
    binary = [texture for texture in classes if isinstance(texture, Prior)]
    if fields if options.functional == "auto-binary" else binary:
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

    side, found = options.window, []
    for top in range(0, shape[0], side):
        for left in range(0, shape[1], side):
            size = min(side, shape[0] - top), min(side, shape[1] - left)
            local = (local_field(field, top, left, size) for field in fields)
            area = slice(top, top + size[0]), slice(left, left + size[1])
            found.append(Window(area, models(size, *local)))
    return found
