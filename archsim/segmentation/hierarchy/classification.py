"""Give each small window one class, by its pseudo-likelihood (Figs. 12h and 15c)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from archsim.counting import Array, Runner, kernel
from archsim.segmentation.fields import Field, VaryingField, data_terms
from archsim.segmentation.hierarchy.growing import paint


async def classify_windows(
    runner: Runner, image: ArrayLike, fields: Sequence[Field | VaryingField], side: int
) -> Array:
    """Return each pixel's class, as a byte. Windows at the bottom and right may be smaller."""
    if side < 1:
        raise ValueError(f"a window's side must be positive, not {side}")
    with runner.phase("classify"):
        scores = await data_terms(runner, image, fields)
        labels = np.empty(scores.shape[1:], np.int16)
        await runner.run(recognise, scores, side, labels)
    return labels.astype(np.uint8)


@kernel
def recognise(scores: Array, side: int, labels: Array) -> None:
    """Choose the class for which eq. 12a is greatest."""
    classes, rows, columns = scores.shape
    for top in range(0, rows, side):
        for left in range(0, columns, side):
            best, most = 0, 0.0
            for k in range(classes):
                total = 0.0
                for i in range(top, min(top + side, rows)):
                    for j in range(left, min(left + side, columns)):
                        total += scores[k, i, j]
                if k == 0 or total > most:
                    best, most = k, total
            paint(labels, top, left, side, best)
