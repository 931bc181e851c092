"""Seaming (section 4.5): where windows meet, only the classes that they found compete."""

import math

import numpy as np

from archsim.counting import Array, Runner, kernel
from archsim.segmentation.fields import Band, Peers
from archsim.segmentation.fields.bands import Rows


async def census(
    runner: Runner, labels: Array, classes: int, window: int, band: Band, peers: Peers
) -> Array:
    """Return which classes each window of the whole image holds."""
    grid = math.ceil(band.height / window), math.ceil(labels.shape[1] / window)
    found = np.zeros((*grid, classes), np.uint8)
    await peers.take_sums(found)
    await runner.run(find_classes, labels, window, band.rows, found)
    await peers.pass_sums(found)
    return found


@kernel
def find_classes(labels: Array, window: int, rows: Rows, found: Array) -> None:
    for i in range(rows.first, rows.last):
        for j in range(labels.shape[1]):
            found[(rows.top + i) // window, j // window, labels[i, j]] = 1


@kernel
def rule_out(found: Array, window: int, rows: Rows, scores: Array) -> None:
    """Forbid at each pixel the classes in none of the windows round the nearest window corner."""
    for i in range(rows.first, rows.last):
        corner = (rows.top + i + window // 2) // window
        above, below = found[max(corner - 1, 0)], found[min(corner, len(found) - 1)]
        for j in range(scores.shape[2]):
            corner = (j + window // 2) // window
            left, right = max(corner - 1, 0), min(corner, len(above) - 1)
            for c in range(len(scores)):
                if not (above[left, c] or above[right, c] or below[left, c] or below[right, c]):
                    scores[c, i, j] = -math.inf
