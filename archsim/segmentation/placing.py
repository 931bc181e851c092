"""Prepare fields that a machine has fitted for each window and corner, in kernels.

For fields that are known beforehand, `hierarchy.windows` and `relaxation.corners` do this offline.
"""

from collections.abc import Sequence

import numpy as np

from archsim.counting import Array, Runner, kernel
from archsim.segmentation.fields import Field, VaryingField
from archsim.segmentation.fields.textures import pack
from archsim.segmentation.fitting import Fields
from archsim.segmentation.hierarchy import Models, Options
from archsim.segmentation.hierarchy.adaptation import log_determinants
from archsim.segmentation.hierarchy.groups import pieces
from archsim.segmentation.hierarchy.models import fold
from archsim.segmentation.hierarchy.segmenter import Window
from archsim.segmentation.hierarchy.starts import PHASE
from archsim.segmentation.relaxation.corners import Area, Corner

Shape = tuple[int, int]


async def place_in_windows(
    runner: Runner, windows: Sequence[Window], fields: Fields, options: Options
) -> list[Window]:
    """Return the windows with models of these fields, which must be valid under L."""
    determinants: dict[tuple[Shape, Field], Array] = {}
    models: dict[tuple[Shape, tuple[Field, ...]], Models] = {}

    async def determinants_of(field: Field, shape: Shape) -> Array:
        if (shape, field) not in determinants:
            rectangles = pieces(options.stages, shape).rectangles
            found = determinants[shape, field] = np.zeros(len(rectangles))
            if options.functional == "L":
                await runner.run(log_determinants, field.beta, field.offsets, rectangles, found)
        return determinants[shape, field]

    placed = []
    with runner.phase(PHASE):
        for window in windows:
            shape = window.models.shape
            local = await _local_fields(runner, fields, window.area)
            if (shape, local) not in models:
                tiles = [_at_middle(field, window.area) for field in fields]
                logs = np.array([await determinants_of(field, shape) for field in tiles])
                models[shape, local] = await fold(
                    runner, pack(local, shape), logs, shape, options.stages, options
                )
            placed.append(window._replace(models=models[shape, local]))
    return placed


async def place_in_corners(
    runner: Runner, corners: Sequence[Corner], fields: Fields
) -> list[Corner]:
    """Return the corners with these fields."""
    with runner.phase(PHASE):
        return [
            corner._replace(fields=await _local_fields(runner, fields, corner.area))
            for corner in corners
        ]


async def _local_fields(runner: Runner, fields: Fields, area: Area) -> tuple[Field, ...]:
    """Return each class's field at an area's middle, with its trend in the area's coordinates."""
    rows, columns = area
    local = []
    for given in fields:
        field = _at_middle(given, area)
        if len(field.trend):
            mean = np.array([field.mean, *field.trend])
            await runner.run(move_origin, mean, rows.start, columns.start)
            field = Field(mean[0], field.variance, field.beta, mean[1:])
        local.append(field)
    return tuple(local)


def _at_middle(field: Field | VaryingField, area: Area) -> Field:
    if isinstance(field, Field):
        return field
    row, column = (int(span.start + span.stop) // 2 for span in area)
    return field.fields[row // field.tile][column // field.tile]


@kernel
def move_origin(mean: Array, top: int, left: int) -> None:
    """Rewrite the coefficients of 1, i, j, and perhaps ij, i² and j², about this pixel."""
    i, j = mean[1], mean[2]
    ij, ii, jj = 0.0, 0.0, 0.0
    if len(mean) > 3:
        ij, ii, jj = mean[3], mean[4], mean[5]
    mean[0] = mean[0] + (i + ii * top + ij * left) * top + (j + jj * left) * left
    mean[1] = i + ij * left + 2 * ii * top
    mean[2] = j + ij * top + 2 * jj * left
