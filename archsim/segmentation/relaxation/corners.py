"""Seaming (section 4.5) as independent jobs: one for the square around each window corner."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from archsim.counting import Array, Runner, kernel
from archsim.segmentation.fields import ALONE, Band, Field, VaryingField, local_field
from archsim.segmentation.relaxation.data_terms import classes_in_windows
from archsim.segmentation.relaxation.options import RelaxationOptions
from archsim.segmentation.relaxation.stages import relax

MARGIN = 4  # pixels that are relaxed with a square, so that its own edge leaves no seam
BOUNDARY_ONLY = RelaxationOptions(pixels="boundary")

Area = tuple[slice, slice]


class Corner(NamedTuple):
    """The square around one corner of the windows, and each class's field there."""

    area: Area  # of the image, margin included
    core: Area  # of the image, whose labels this corner decides
    fields: tuple[Field, ...]


def corners(
    shape: tuple[int, ...], fields: Sequence[Field | VaryingField], window: int
) -> list[Corner]:
    """Return squares that tile the image, half a window out of step with the windows."""
    height, width = shape
    found = []
    for rows, columns in product(_spans(height, window), _spans(width, window)):
        top, bottom = max(rows.start - MARGIN, 0), min(rows.stop + MARGIN, height)
        left, right = max(columns.start - MARGIN, 0), min(columns.stop + MARGIN, width)
        size = bottom - top, right - left
        corner = Corner(
            area=(slice(top, bottom), slice(left, right)),
            core=(rows, columns),
            fields=tuple(local_field(field, top, left, size) for field in fields),
        )
        found.append(corner)
    return found


def _spans(length: int, window: int) -> list[slice]:
    starts = range(-window // 2, length, window)
    return [slice(max(start, 0), min(start + window, length)) for start in starts]


async def seam_corner(runner: Runner, corner: Corner, pixels: Array, labels: Array) -> Array:
    """Return the labels of a corner's core, relaxed among the classes that its area holds.

    `pixels` and `labels` are those of the corner's area.
    """
    band = Band.whole(len(labels))
    with runner.phase("seam"):
        found = await classes_in_windows(
            runner, labels, len(corner.fields), max(labels.shape), band, ALONE
        )
    present = np.flatnonzero(found)
    fields = [corner.fields[k] for k in present]
    if len(present) > 1 and present[-1] == len(present) - 1:  # no class below them is missing
        labels = await relax(runner, pixels, fields, BOUNDARY_ONLY, labels)
    elif len(present) > 1:
        ranks = np.searchsorted(present, range(len(corner.fields)))
        start = await _renumbered(runner, labels, ranks)
        relaxed = await relax(runner, pixels, fields, BOUNDARY_ONLY, start)
        labels = await _renumbered(runner, relaxed, present)
    rows, columns = (
        slice(core.start - area.start, core.stop - area.start)
        for core, area in zip(corner.core, corner.area, strict=True)
    )
    return labels[rows, columns]


async def _renumbered(runner: Runner, labels: Array, numbers: Array) -> Array:
    renumbered = np.empty(labels.shape, np.uint8)
    with runner.phase("seam"):
        await runner.run(renumber, labels, numbers, renumbered)
    return renumbered


@kernel
def renumber(labels: Array, numbers: Array, renumbered: Array) -> None:
    """Replace each label with its entry in `numbers`."""
    width = labels.shape[1]
    for i in range(len(labels)):
        old, new = labels[i], renumbered[i]
        for j in range(width):
            new[j] = numbers[old[j]]
