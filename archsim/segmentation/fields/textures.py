"""Every class's field, packed into arrays for the kernels."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from archsim.counting import Array, kernel
from archsim.segmentation.fields.checks import check_classes
from archsim.segmentation.fields.gaussian import Field, VaryingField
from archsim.segmentation.fields.neighbourhoods import PAIRS, offsets


class Textures(NamedTuple):
    """Parameters by tile row, tile column and class. Constant fields have one tile."""

    tile: int
    offsets: Array  # of the highest order among the classes
    pairs: Array  # how many of those offsets each class uses
    terms: Array  # how many coefficients each class's mean has
    mean: Array  # polynomial coefficients along the last axis
    variance: Array
    beta: Array

    @property
    def are_plain(self) -> bool:
        """Whether every class has one mean, variance and β everywhere, and an order up to 2."""
        is_one_tile = self.variance.shape[:2] == (1, 1)
        return is_one_tile and self.mean.shape[-1] == 1 and len(self.offsets) <= PAIRS[2]

    def field(self, down: int, across: int, c: int) -> Field:
        """Return the field of class c, in the tile at this row and column of the grid."""
        mean, *trend = self.mean[down, across, c, : self.terms[c]]
        beta = self.beta[down, across, c, : self.pairs[c]]
        return Field(mean, self.variance[down, across, c], beta, trend)


def pack(
    fields: Sequence[Field | VaryingField], shape: tuple[int, ...], tile: int | None = None
) -> Textures:
    """Lay the fields over an image of this shape. Given a `tile`, each tile gets its own copy."""
    check_classes(len(fields))
    tile = _common_tile(fields, tile) or max(shape)
    down, across = (math.ceil(length / tile) for length in shape)
    local = np.empty((down, across, len(fields)), object)  # a Field for each tile and class
    for c, field in enumerate(fields):
        if isinstance(field, Field):
            local[..., c] = field
        elif (len(field.fields), len(field.fields[0])) == (down, across):
            local[..., c] = field.fields
        else:
            raise ValueError(f"class {c} needs {down}x{across} tiles to cover this image")

    pairs = np.array([len(offsets(field.order)) for field in fields])
    terms = np.array(
        [max(1 + len(field.trend) for field in local[..., c].flat) for c in range(len(fields))]
    )
    mean = np.zeros((*local.shape, terms.max()))
    variance = np.empty(local.shape)
    beta = np.zeros((*local.shape, pairs.max()))
    for index, tile_field in np.ndenumerate(local):
        mean[index][: 1 + len(tile_field.trend)] = tile_field.mean, *tile_field.trend
        variance[index] = tile_field.variance
        beta[index][: len(tile_field.beta)] = tile_field.beta
    widest = offsets(max(field.order for field in fields))
    return Textures(tile, widest, pairs, terms, mean, variance, beta)


def _common_tile(fields: Sequence[Field | VaryingField], tile: int | None) -> int | None:
    """Return the one side of tile that was asked for or that the fields have, if there is any."""
    tiles = {field.tile for field in fields if isinstance(field, VaryingField)}
    if tile is not None:
        tiles.add(tile)
    if len(tiles) > 1 or any(side < 1 for side in tiles):
        raise ValueError(f"all classes must share one positive tile size, not {sorted(tiles)}")
    return tiles.pop() if tiles else None


@kernel
def centre(image: Array, textures: Textures, top: int, x: Array) -> None:
    """Set x[c] to the image less the mean of class c. The first row is the image's row `top`."""
    tile, columns = textures.tile, image.shape[1]
    for c in range(len(x)):
        terms = textures.terms[c]
        for row in range(len(image)):
            i = top + row
            pixels, centred, gammas = image[row], x[c, row], textures.mean[i // tile]
            for left in range(0, columns, tile):
                gamma = gammas[left // tile, c]
                right = min(left + tile, columns)
                # Along a row, the mean is level + slope·j + curve·j².
                level = gamma[0]
                if terms == 1:
                    for j in range(left, right):
                        centred[j] = pixels[j] - level
                    continue
                level += gamma[1] * i
                slope, curve = gamma[2], 0.0
                if terms > 3:
                    level += gamma[4] * (i * i)
                    slope += gamma[3] * i
                    curve = gamma[5]
                for j in range(left, right):
                    centred[j] = pixels[j] - (level + (slope + curve * j) * j)
