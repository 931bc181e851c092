"""The kernels that shake a converged labelling and judge the outcome (section 4.4)."""

import math
from typing import NamedTuple

import numpy as np

from archsim.counting import Array, kernel
from archsim.segmentation.fields.bands import Rows
from archsim.segmentation.fields.regions import Votes, challenger
from archsim.segmentation.relaxation.sweeps import Rule, on_boundary

WORD = 2**32 - 1


class Shake(NamedTuple):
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
