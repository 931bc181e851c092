"""The kernels that change labels: sweeps (section 4.1) and perturbations (section 4.4).

A pixel is stale if something that its decision reads has changed since it was last tested. Testing
only the stale pixels gives the same labels as testing all, and makes the later passes cheap.
Two classes need only one number, the log odds of eq. 7, so each kernel has a branch for them.
"""

import math
from typing import NamedTuple

import numpy as np

from archsim.counting import Array, kernel
from archsim.segmentation.fields.bands import Rows
from archsim.segmentation.fields.conditionals import Scorer, score_span
from archsim.segmentation.fields.neighbourhoods import Code, first_column
from archsim.segmentation.fields.regions import Frame, Votes, challenger, prior_odds

WORD = 2**32 - 1
MAX_REACH = 3  # of a prior's neighbourhood
UNSCORED = math.inf  # in place of the scores of a pixel that has not been tested yet


class Rule(NamedTuple):
    """How a pixel is decided."""

    votes: Votes
    reach: int  # in rows, of the frame's `steps`, which lead to the pixels that read a label
    codes: int  # in a pass
    boundary_only: bool
    support: Array  # room for `challenger` to work in


class Stale(NamedTuple):
    """What is still to be tested."""

    pixels: Array  # a flag for each cell of the frame
    rows: Array  # for each row, how many more codes must visit it before none of it is stale


@kernel
def on_boundary(cells: Array, at: int, stride: int, outside: int) -> bool:
    """Say whether a pixel has a 4-neighbour of another class."""
    own = cells[at]
    return (  # type: ignore[no-any-return]
        (cells[at - stride] != own and cells[at - stride] != outside)
        or (cells[at + stride] != own and cells[at + stride] != outside)
        or (cells[at - 1] != own and cells[at - 1] != outside)
        or (cells[at + 1] != own and cells[at + 1] != outside)
    )


@kernel
def mark_rows(first: int, last: int, codes: int, rows: Array) -> None:
    """Have every code visit these rows, or those of them that exist."""
    for i in range(max(first, 0), min(last + 1, len(rows))):
        rows[i] = codes


@kernel
def mark_boundary(frame: Frame, codes: int, stale: Stale) -> None:
    """Mark as stale the pixels that have a 4-neighbour of another class."""
    cells, flags, stride = frame.cells, stale.pixels, frame.stride
    for i in range(len(stale.rows)):
        start = frame.origin + i * stride
        stop = start + frame.width
        up = stride if i > 0 else 0
        before = cells[start]
        for at in range(start, stop):
            own = cells[at]
            if own != before:
                flags[at - 1] = flags[at] = True
                stale.rows[i] = codes
                before = own
            if own != cells[at - up]:
                flags[at - up] = flags[at] = True
                stale.rows[i - 1] = stale.rows[i] = codes


@kernel
def mark_near_boundary(frame: Frame, flags: Array) -> None:
    """Flag every pixel that has a neighbour of another class, and a few more.

    A path to that neighbour crosses a boundary within the neighbourhood, so it is enough to flag
    the readers of the pixels on one side of each boundary.
    """
    cells, stride = frame.cells, frame.stride
    for start in range(frame.origin, len(cells) - frame.origin, stride):
        up = stride if start > frame.origin else 0
        before = cells[start]
        for at in range(start, start + frame.width):
            own = cells[at]
            if own != before or own != cells[at - up]:
                before = own
                flags[at] = True
                for step in frame.steps:
                    flags[at + step] = flags[at - step] = True


@kernel
def mark_dissenters(scores: Array, frame: Frame, votes: Votes, rows: Rows, flags: Array) -> None:
    """Flag the pixels, of two classes, that would change though all their neighbours agreed."""
    cells = frame.cells
    # With a stride of 0, one row stands for a whole neighbourhood. The odds round as in `sweep`.
    alike = np.zeros(2 * MAX_REACH + 1, np.uint8)
    among_zeros = prior_odds(alike, MAX_REACH, 0, votes.pair_odds)
    for j in range(len(alike)):
        alike[j] = 1
    among_ones = prior_odds(alike, MAX_REACH, 0, votes.pair_odds)
    for i in range(rows.first, rows.last):
        start = frame.origin + i * frame.stride
        zeros, ones = scores[0, i], scores[1, i]
        for j in range(frame.width):
            if cells[start + j]:
                if among_ones + ones[j] < zeros[j]:
                    flags[start + j] = True
            elif among_zeros + ones[j] > zeros[j]:
                flags[start + j] = True


@kernel
def sweep(
    scores: Array, scorer: Scorer, frame: Frame, rule: Rule, code: Code, rows: Rows, stale: Stale
) -> int:
    """Give each pixel of a code its best class, keeping its own on a tie. Count the changes.

    If only the boundary is tested, `scorer` finds the scores that are still `UNSCORED`.
    """
    cells, flags, stride = frame.cells, stale.pixels, frame.stride
    two_classes = len(scores) == 2
    changes = 0
    for i in range(rows.first, rows.last):
        if not stale.rows[i]:
            continue
        stale.rows[i] -= 1
        start = frame.origin + i * stride
        stop = start + frame.width
        zeros, ones = scores[0, i], scores[len(scores) - 1, i]
        earlier_changes = changes
        for at in range(start + first_column(code, rows.top + i), stop, code.period):
            if flags[at]:
                flags[at] = False
                j = at - start
                if rule.boundary_only:
                    if not on_boundary(cells, at, stride, frame.outside):
                        continue
                    if zeros[j] == UNSCORED:
                        score_span(scorer, i, j, j + 1, scores)
                if two_classes:
                    odds = prior_odds(cells, at, stride, rule.votes.pair_odds) + ones[j] - zeros[j]
                    if not (odds < 0 if cells[at] else odds > 0):
                        continue
                    cells[at] = 1 - cells[at]
                else:
                    rival, gain = challenger(scores, frame, rule.votes, i, j, rule.support)
                    if not gain > 0:
                        continue
                    cells[at] = rival
                for step in frame.steps:
                    flags[at + step] = flags[at - step] = True
                changes += 1
        if changes > earlier_changes:
            mark_rows(i - rule.reach, i + rule.reach, rule.codes, stale.rows)
    return changes


@kernel
def notice_halo(
    before: Array, frame: Frame, rule: Rule, code: Code, rows: Rows, stale: Stale
) -> None:
    """Mark the readers of each of a code's halo pixels that an exchange has changed."""
    cells, flags = frame.cells, stale.pixels
    for side in range(2):
        first = rows.last if side else max(rows.first - rule.reach, 0)
        last = min(rows.last + rule.reach, len(stale.rows)) if side else rows.first
        for i in range(first, last):
            start = frame.origin + i * frame.stride
            stop = start + frame.width
            for at in range(start + first_column(code, rows.top + i), stop, code.period):
                if cells[at] != before[at]:
                    for step in frame.steps:
                        flags[at + step] = flags[at - step] = True
                    mark_rows(i - rule.reach, i + rule.reach, rule.codes, stale.rows)


@kernel
def choose_likeliest(scores: Array, rows: Rows, labels: Array) -> None:
    """Give each pixel the first of the classes with the greatest data term."""
    classes, _, width = scores.shape
    for i in range(rows.first, rows.last):
        row, zeros, ones = labels[i], scores[0, i], scores[classes - 1, i]
        if classes == 2:
            for j in range(width):
                row[j] = ones[j] > zeros[j]
            continue
        for j in range(width):
            likeliest, best = 0, zeros[j]
            for c in range(1, classes):
                if scores[c, i, j] > best:
                    likeliest, best = c, scores[c, i, j]
            row[j] = likeliest


@kernel
def enlarge(blocks: Array, side: int, labels: Array) -> None:
    """Give each of `labels` that of the square block that it is in."""
    height, width = labels.shape
    shift = 0
    while 1 << shift < side:
        shift += 1
    for i in range(height):
        row, coarse = labels[i], blocks[i >> shift]
        for j in range(width):
            row[j] = coarse[j >> shift]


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
def flip(
    scores: Array,
    known_odds: Array,
    frame: Frame,
    rule: Rule,
    shake: Shake,
    rows: Rows,
    after: Array,
    stale: Stale,
) -> int:
    """Give the pixels that are close to a tie their second-best class, all at once: eq. 19.

    The frame is left alone, and `after` gets the new cells. `known_odds` are from `judge`.
    """
    cells, flags, stride = frame.cells, stale.pixels, frame.stride
    two_classes = len(scores) == 2
    is_certain = shake.probability >= 1
    flips = 0
    for i in range(rows.first, rows.last):
        start = frame.origin + i * stride
        zeros, ones = scores[0, i], scores[len(scores) - 1, i]
        earlier_flips = flips
        for j in range(frame.width):
            at = start + j
            after[at] = rival = cells[at]
            if two_classes:
                gain = known_odds[at] + ones[j] - zeros[j]
            else:
                rival, gain = challenger(scores, frame, rule.votes, i, j, rule.support)
            if not abs(gain) <= shake.epsilon:
                continue
            if rule.boundary_only and not on_boundary(cells, at, stride, frame.outside):
                continue
            if is_certain or uniform(shake.seed, shake.cycle, rows.top + i, j) < shake.probability:
                after[at] = 1 - cells[at] if two_classes else rival
                flags[at] = True
                for step in frame.steps:
                    flags[at + step] = flags[at - step] = True
                flips += 1
        if flips > earlier_flips:
            mark_rows(i - rule.reach, i + rule.reach, rule.codes, stale.rows)
    return flips


@kernel
def judge(
    scores: Array, frame: Frame, rule: Rule, known_odds: Array, rows: Rows, by_row: Array
) -> None:
    """Sum, for each row, ln p(y | its neighbours, the labels) + ln p(label | its neighbours).

    With two classes, leave each cell's prior odds in `known_odds`.
    """
    cells, support = frame.cells, rule.support
    two_classes = len(scores) == 2
    last_odds, surprise = 0.0, math.log(2)  # neighbouring pixels often have the same odds
    for i in range(rows.first, rows.last):
        start = frame.origin + i * frame.stride
        zeros, ones = scores[0, i], scores[len(scores) - 1, i]
        total = 0.0
        for j in range(frame.width):
            at = start + j
            if two_classes:
                known_odds[at] = odds = prior_odds(cells, at, frame.stride, rule.votes.pair_odds)
                if cells[at]:
                    odds = -odds
                    total += ones[j]
                else:
                    total += zeros[j]
                if odds != last_odds:
                    last_odds = odds
                    surprise = max(odds, 0.0) + math.log(1 + math.exp(-abs(odds)))
                total -= surprise
            else:
                challenger(scores, frame, rule.votes, i, j, support)
                largest = support[0]
                for c in range(1, len(scores)):
                    largest = max(largest, support[c])
                chances = 0.0
                for c in range(len(scores)):
                    chances += math.exp(support[c] - largest)
                own = cells[at]
                total += scores[own, i, j] + support[own] - largest - math.log(chances)
        by_row[i - rows.first, 0] = total
