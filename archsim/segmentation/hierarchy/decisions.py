"""The first step of a stage (section 3.1): region growing."""

import numpy as np

from archsim.counting import Array, Runner, kernel
from archsim.segmentation.hierarchy.blocks import MARGIN, OUTSIDE, Blocks, blank_blocks, split
from archsim.segmentation.hierarchy.groups import GROUPS, WHOLE
from archsim.segmentation.hierarchy.scores import Evidence, score


async def grow(runner: Runner, evidence: Evidence, parents: Blocks) -> Blocks:
    """Return the parents' quadrants, with those along the boundary labelled anew, all at once."""
    blocks = blank_blocks((parents.height, parents.width), parents.side // 2)
    corners = np.empty((parents.down * parents.across, 2), np.int64)
    found = await runner.run(split, parents, blocks, corners)
    if found:
        corners = corners[:found]
        scores = await score(runner, evidence, blocks, corners)
        await runner.run(choose, blocks.labels, corners, scores)
    return blocks


@kernel
def choose(labels: Array, corners: Array, scores: Array) -> None:
    """Give each parent the best of its C⁴ labellings. On a tie it keeps its label.

    A labelling scores the sum of its classes' scores, so the classes can be tried one at a time:
    `best[group]` is the most that those tried so far can make of that group. It overwrites the
    scores of the first.
    """
    classes = scores.shape[1]
    taken = np.empty((classes, GROUPS), np.int64)
    for parent in range(len(corners)):
        top = MARGIN + corners[parent, 0]
        left = MARGIN + corners[parent, 1]
        old = labels[top, left]
        first = max(old, 0)
        best = scores[parent, first]
        k = first
        for turn in range(1, classes):
            k = k + 1 if k + 1 < classes else 0
            own = scores[parent, k]
            # Largest first, so that the smaller groups still hold the last turn's values.
            end = -1 if turn < classes - 1 else WHOLE - 1
            for group in range(WHOLE, end, -1):
                most = best[group] + own[0]
                best_part = 0
                part = group
                while part:
                    total = best[group ^ part] + own[part]
                    if total > most:
                        most = total
                        best_part = part
                    part = (part - 1) & group
                best[group] = most
                taken[k, group] = best_part
        group = WHOLE
        while group:
            part = group if k == first else taken[k, group]
            if part and k != old:
                for q in range(4):
                    if part >> q & 1 and labels[top + (q >> 1), left + (q & 1)] != OUTSIDE:
                        labels[top + (q >> 1), left + (q & 1)] = k
            group ^= part
            k = k - 1 if k else classes - 1


@kernel
def paint(labels: Array, top: int, left: int, side: int, label: int) -> None:
    """Give a label to every pixel of a block that is in the image."""
    right = min(left + side, labels.shape[1])
    for i in range(top, min(top + side, labels.shape[0])):
        row = labels[i]
        for j in range(left, right):
            row[j] = label
