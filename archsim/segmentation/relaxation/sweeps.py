"""The kernels that change labels: sweeps (section 4.1) and perturbations (section 4.4).

A pixel is stale if something that its decision reads has changed since it was last tested. Testing
only the stale pixels gives the same labels as testing all, and makes the later passes cheap.
"""

import math
from typing import NamedTuple

import numpy as np

from archsim.counting import Array, kernel
from archsim.segmentation.fields.bands import Rows
from archsim.segmentation.fields.neighbourhoods import Code, first_column
from archsim.segmentation.fields.regions import Votes, challenger

WORD = 2**32 - 1


class Rule(NamedTuple):
    """How a pixel is decided."""

    votes: Votes
    readers: Array  # the offsets of the pixels whose decisions read its label
    boundary_only: bool


@kernel
def on_boundary(labels: Array, i: int, j: int) -> bool:
    """Say whether a pixel has a differently labelled 4-neighbour."""
    own = labels[i, j]
    return (  # type: ignore[no-any-return]
        (i > 0 and labels[i - 1, j] != own)
        or (j > 0 and labels[i, j - 1] != own)
        or (i + 1 < labels.shape[0] and labels[i + 1, j] != own)
        or (j + 1 < labels.shape[1] and labels[i, j + 1] != own)
    )


@kernel
def mark_readers(readers: Array, i: int, j: int, stale: Array) -> None:
    """Mark as stale the pixels whose decisions read the label at (i, j)."""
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


class Shake(NamedTuple):
    """One cycle of perturbation: a pixel flips with this probability if |ln R| ≤ epsilon."""

    epsilon: float
    probability: float
    seed: int
    cycle: int


@kernel
def mix(word: int) -> int:
    """Scramble 32 bits. The products fit in 64, so nothing depends on how integers overflow."""
    for _ in range(2):
        word = ((word >> 16 ^ word) * 0x45D9F3B) & WORD
    return word >> 16 ^ word


@kernel
def uniform(seed: int, cycle: int, i: int, j: int) -> float:
    """Return a number in [0, 1) that looks random, and is the same whichever processor asks."""
    return mix(mix(mix(mix(seed) ^ cycle) ^ i) ^ j) / (WORD + 1)


@kernel
def flip(scores: Array, before: Array, rule: Rule, shake: Shake, rows: Rows, labels: Array) -> int:
    """Give the pixels that are close to a tie their second-best class, all at once: eq. 19."""
    support = np.empty(len(scores))
    flips = 0
    for i in range(rows.first, rows.last):
        for j in range(labels.shape[1]):
            if not rule.boundary_only or on_boundary(before, i, j):
                rival, gain = challenger(scores, before, rule.votes, i, j, support)
                if abs(gain) <= shake.epsilon and (
                    uniform(shake.seed, shake.cycle, rows.top + i, j) < shake.probability
                ):
                    labels[i, j] = rival
                    flips += 1
    return flips


@kernel
def judge(scores: Array, labels: Array, votes: Votes, rows: Rows, by_row: Array) -> None:
    """Sum, for each row, ln p(y | its neighbours, the labels) + ln p(label | its neighbours)."""
    support = np.empty(len(scores))
    for i in range(rows.first, rows.last):
        for j in range(labels.shape[1]):
            challenger(scores, labels, votes, i, j, support)
            largest = support[0]
            for c in range(1, len(support)):
                largest = max(largest, support[c])
            odds = 0.0
            for c in range(len(support)):
                odds += math.exp(support[c] - largest)
            own = labels[i, j]
            by_row[i - rows.first, 0] += scores[own, i, j] + support[own] - largest - math.log(odds)
