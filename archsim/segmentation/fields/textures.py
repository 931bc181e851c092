"""Every class's field, packed into arrays for the kernels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from archsim.counting import Array, kernel
from archsim.segmentation.fields.checks import check_classes
from archsim.segmentation.fields.gaussian import Field, VaryingField
from archsim.segmentation.fields.neighbourhoods import offsets


class Textures(NamedTuple):
    """Parameters by tile row, tile column and class. Constant fields have one tile."""

    tile: int
    offsets: Array  # of the highest order among the classes
    pairs: Array  # how many of those offsets each class uses
    terms: Array  # how many coefficients each class's mean has
    mean: Array  # polynomial coefficients along the last axis
    variance: Array
    beta: Array

    def field(self, down: int, across: int, c: int) -> Field:
        mean, *trend = self.mean[down, across, c, : self.terms[c]]
        beta = self.beta[down, across, c, : self.pairs[c]]
        return Field(mean, self.variance[down, across, c], beta, trend)


def pack(
    fields: Sequence[Field | VaryingField], shape: tuple[int, ...], tile: int | None = None
) -> Textures:
    """Lay the fields over an image of this shape. Given a `tile`, each tile gets its own copy."""
    check_classes(len(fields))
    tiles = {field.tile for field in fields if isinstance(field, VaryingField)}
    tiles |= set() if tile is None else {tile}
    if len(tiles) > 1 or min(tiles, default=1) < 1:
        raise ValueError(f"all classes must share one positive tile size, not {sorted(tiles)}")
    tile = tiles.pop() if tiles else max(shape)
    grid = -(-shape[0] // tile), -(-shape[1] // tile)
    local = np.empty((*grid, len(fields)), object)
    for c, field in enumerate(fields):
        if isinstance(field, VaryingField) and (len(field.fields), len(field.fields[0])) != grid:
            raise ValueError(f"class {c} needs {grid[0]}x{grid[1]} tiles to cover this image")
        local[..., c] = field.fields if isinstance(field, VaryingField) else field

    pairs = np.array([len(offsets(field.order)) for field in fields])
    terms = np.array([max(1 + len(f.trend) for f in local[..., c].flat) for c in range(len(pairs))])
    mean, beta = np.zeros((*local.shape, terms.max())), np.zeros((*local.shape, pairs.max()))
    variance = np.empty(local.shape)
    for at, one in np.ndenumerate(local):
        mean[at][: 1 + len(one.trend)] = one.mean, *one.trend
        variance[at] = one.variance
        beta[at][: len(one.beta)] = one.beta
    widest = offsets(max(field.order for field in fields))
    return Textures(tile, widest, pairs, terms, mean, variance, beta)


@kernel
def centre(image: Array, textures: Textures, top: int, x: Array) -> None:
    """Set x[c] to the image less the mean of class c. The first row is the image's row `top`."""
    tile, columns = textures.tile, image.shape[1]
    for c in range(len(x)):
        terms = textures.terms[c]
        for row in range(len(image)):
            i = top + row
            for left in range(0, columns, tile):
                gamma = textures.mean[i // tile, left // tile, c]
                for j in range(left, min(left + tile, columns)):
                    mean = gamma[0]
                    if terms > 1:
                        mean += gamma[1] * i + gamma[2] * j
                    if terms > 3:
                        mean += gamma[3] * (i * j) + gamma[4] * (i * i) + gamma[5] * (j * j)
                    x[c, row, j] = image[row, j] - mean
