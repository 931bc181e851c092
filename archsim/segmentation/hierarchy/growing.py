"""Region growing: step 1 of each stage (section 3.1)."""

import numpy as np

from archsim.counting import Array, Runner, kernel
from archsim.segmentation.hierarchy.groups import GROUPS, WHOLE
from archsim.segmentation.hierarchy.scores import Evidence, score

UNDECIDED = -1


async def grow(runner: Runner, evidence: Evidence, labels: Array, side: int) -> None:
    """Split the blocks along the boundary, all at once, into quadrants of this side."""
    corners = np.empty((labels[:: 2 * side, :: 2 * side].size, 2), np.int64)
    corners = corners[: await runner.run(find_boundary, labels, 2 * side, corners)]
    if len(corners):
        scores = await score(runner, evidence, labels, corners, side)
        await runner.run(choose, labels, corners, side, scores)


@kernel
def find_boundary(labels: Array, size: int, corners: Array) -> int:
    """List the blocks that are undecided or differ from one of their eight neighbours."""
    rows, columns = labels.shape
    found = 0
    for top in range(0, rows, size):
        for left in range(0, columns, size):
            label = labels[top, left]
            differs = label == UNDECIDED
            for i in range(max(top - size, 0), min(top + 2 * size, rows), size):
                for j in range(max(left - size, 0), min(left + 2 * size, columns), size):
                    differs = differs or labels[i, j] != label
            if differs:
                corners[found, 0], corners[found, 1] = top, left
                found += 1
    return found


@kernel
def paint(labels: Array, top: int, left: int, side: int, label: int) -> None:
    for i in range(top, min(top + side, labels.shape[0])):
        for j in range(left, min(left + side, labels.shape[1])):
            labels[i, j] = label


@kernel
def choose(labels: Array, corners: Array, side: int, scores: Array) -> None:
    """Give each block the best of its C⁴ labellings. On a tie it keeps its label.

    A labelling scores the sum of its classes' scores, so the classes can be tried one at a time:
    `best[group]` is the most that those tried so far can make of that group.
    """
    classes = scores.shape[1]
    best, taken = np.empty(GROUPS), np.zeros((classes, GROUPS), np.int64)
    for block in range(len(corners)):
        top, left = corners[block, 0], corners[block, 1]
        old = labels[top, left]
        first = max(old, 0)
        for group in range(GROUPS):
            best[group], taken[0, group] = scores[block, first, group], group
        for turn in range(1, classes):
            own = scores[block, (first + turn) % classes]
            # Largest first, so that the smaller groups still hold the last turn's values.
            for group in range(WHOLE, -1 if turn < classes - 1 else WHOLE - 1, -1):
                most, taken[turn, group] = best[group] + own[0], 0
                part = group
                while part:
                    total = best[group ^ part] + own[part]
                    if total > most:
                        most, taken[turn, group] = total, part
                    part = (part - 1) & group
                best[group] = most
        group = WHOLE
        for turn in range(classes - 1, -1, -1):
            part, label = taken[turn, group], (first + turn) % classes
            group ^= part
            for q in range(4):
                if part >> q & 1 and label != old:
                    paint(labels, top + q // 2 * side, left + q % 2 * side, side, label)
