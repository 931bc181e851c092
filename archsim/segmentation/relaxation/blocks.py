"""Blocks that relax as if they were pixels: the hybrid suggested in section 8."""

import numpy as np

from archsim.counting import Array, kernel
from archsim.segmentation.fields import Band, Prior
from archsim.segmentation.fields.bands import Rows

DIAGONAL = 0.7  # the weight of a block's diagonal neighbours, which are √2 as far


def block_prior(prior: Prior, side: int, strength: float) -> Prior:
    """Return a prior in which a boundary costs by its length, and a bias counts by area."""
    b = strength * side
    return Prior((b, b, DIAGONAL * b, DIAGONAL * b), tuple(side**2 * a for a in prior.bias))


@kernel
def sum_quadrants(fine: Array, rows: Rows, first: int, coarse: Array) -> None:
    """Add each 2x2 block of these rows into `coarse`, from its row `first` on."""
    for c in range(len(fine)):
        for i in range(rows.first, rows.last):
            sums = coarse[c, first + ((i - rows.first) >> 1)]
            for j in range(fine.shape[2]):
                sums[j >> 1] += fine[c, i, j]


def enlarged(blocks: Array, side: int, band: Band, width: int) -> Array:
    """Spread the labels of a band's own blocks over its own rows. The halo is left blank."""
    labels = np.zeros((band.depth, width), np.uint8)
    rows, columns = np.arange(band.stop - band.start) // side, np.arange(width) // side
    labels[band.own] = blocks[:, columns][rows]
    return labels
