"""The kernels that change labels (section 4.1).

A pixel is stale if something that its decision reads has changed since it was last tested. Testing
only the stale pixels gives the same labels as testing all, and makes the later passes cheap.
"""

from typing import NamedTuple

import numpy as np

from archsim.counting import Array, kernel
from archsim.segmentation.fields.bands import Rows
from archsim.segmentation.fields.neighbourhoods import Code, first_column
from archsim.segmentation.fields.regions import Votes, challenger


class Rule(NamedTuple):
    """How a pixel is decided."""

    votes: Votes
    readers: Array  # the offsets of the pixels whose decisions read its label
    boundary_only: bool


@kernel
def on_boundary(labels: Array, i: int, j: int) -> bool:
    own = labels[i, j]
    return (  # type: ignore[no-any-return]
        (i > 0 and labels[i - 1, j] != own)
        or (j > 0 and labels[i, j - 1] != own)
        or (i + 1 < labels.shape[0] and labels[i + 1, j] != own)
        or (j + 1 < labels.shape[1] and labels[i, j + 1] != own)
    )


@kernel
def mark_readers(readers: Array, i: int, j: int, stale: Array) -> None:
    for k in range(len(readers)):
        row, column = i + readers[k, 0], j + readers[k, 1]
        if 0 <= row < stale.shape[0] and 0 <= column < stale.shape[1]:
            stale[row, column] = True


@kernel
def sweep(scores: Array, labels: Array, rule: Rule, code: Code, rows: Rows, stale: Array) -> int:
    """Give each pixel of a code its best class, keeping its own on a tie. Count the changes."""
    support = np.empty(len(scores))
    changes = 0
    for i in range(rows.first, rows.last):
        for j in range(first_column(code, rows.top + i), labels.shape[1], code.period):
            if stale[i, j]:
                stale[i, j] = False
                if not rule.boundary_only or on_boundary(labels, i, j):
                    rival, gain = challenger(scores, labels, rule.votes, i, j, support)
                    if gain > 0:
                        labels[i, j] = rival
                        mark_readers(rule.readers, i, j, stale)
                        changes += 1
    return changes


@kernel
def notice_halo(
    before: Array, labels: Array, readers: Array, code: Code, rows: Rows, stale: Array
) -> None:
    """Mark the readers of each of a code's halo pixels that an exchange has changed."""
    for i in range(len(labels)):
        if not rows.first <= i < rows.last:
            for j in range(first_column(code, rows.top + i), labels.shape[1], code.period):
                if labels[i, j] != before[i, j]:
                    mark_readers(readers, i, j, stale)
