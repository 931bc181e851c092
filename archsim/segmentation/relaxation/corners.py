"""Seaming (section 4.5) as independent jobs: one for the square around each window corner."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from archsim.counting import Array, Runner
from archsim.segmentation.fields import ALONE, Band, Field, VaryingField, local_field
from archsim.segmentation.relaxation.options import RelaxationOptions
from archsim.segmentation.relaxation.scores import census
from archsim.segmentation.relaxation.stages import relax

MARGIN = 4  # pixels that are relaxed with a square, so that its own edge leaves no seam
BOUNDARY_ONLY = RelaxationOptions(pixels="boundary")

Area = tuple[slice, slice]


class Corner(NamedTuple):
    area: Area  # of the image, margin included
    core: Area  # of the image, whose labels this corner decides
    fields: tuple[Field, ...]


def corners(
    shape: tuple[int, ...], fields: Sequence[Field | VaryingField], window: int
) -> list[Corner]:
    """Return squares that tile the image, half a window out of step with the windows."""
    rows, columns = (
        [slice(max(at, 0), min(at + window, length)) for at in range(-window // 2, length, window)]
        for length in shape
    )
    found = []
    for core in ((down, across) for down in rows for across in columns):
        top, left = (max(side.start - MARGIN, 0) for side in core)
        bottom, right = (min(side.stop + MARGIN, n) for side, n in zip(core, shape, strict=True))
        local = tuple(local_field(f, top, left, (bottom - top, right - left)) for f in fields)
        found.append(Corner((slice(top, bottom), slice(left, right)), core, local))
    return found


async def seam_corner(runner: Runner, corner: Corner, pixels: Array, labels: Array) -> Array:
    """Return the labels of a corner's core, relaxed among the classes that its area holds."""
    with runner.phase("seam"):
        band, classes = Band.whole(len(labels)), len(corner.fields)
        held = np.flatnonzero(await census(runner, labels, classes, max(labels.shape), band, ALONE))
    if len(held) > 1:
        fields, start = [corner.fields[k] for k in held], np.searchsorted(held, labels)
        labels = held[await relax(runner, pixels, fields, BOUNDARY_ONLY, start)].astype(np.uint8)
    inner = (
        slice(c.start - a.start, c.stop - a.start)
        for c, a in zip(corner.core, corner.area, strict=True)
    )
    return labels[tuple(inner)]
