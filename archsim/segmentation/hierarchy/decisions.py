"""The two steps of each stage (section 3.1): region growing, and then connectivity.

For connectivity, blocks touch along their sides, and not at their corners.
"""

import math
from typing import NamedTuple

import numpy as np

from archsim.counting import Array, Runner, kernel
from archsim.segmentation.hierarchy.groups import GROUPS, WHOLE
from archsim.segmentation.hierarchy.scores import Evidence, score

UNDECIDED = -1

NONE = -1


async def grow(runner: Runner, evidence: Evidence, labels: Array, side: int) -> None:
    """Split the blocks along the boundary, all at once, into quadrants of this side."""
    blocks = labels[:: 2 * side, :: 2 * side].size
    corners = np.empty((blocks, 2), np.int64)
    found = await runner.run(find_boundary, labels, 2 * side, corners)
    if found:
        corners = corners[:found]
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
    """Give a label to every pixel of a block that is in the image."""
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


class _Survey(NamedTuple):
    """The regions of the classes that must be connected."""

    blocks: Array  # the label of each block
    regions: Array  # the region of each block, or NONE
    region_count: int
    stray: int  # the smallest region that is not alone in its class, or NONE


async def connect(runner: Runner, evidence: Evidence, labels: Array, side: int) -> None:
    """Leave each class in `options.connected` one region at most.

    The smallest stray region is given to a class that it touches, or bridged to its own by one
    block, whichever scores higher. Only repairs that leave fewer regions count, so this ends.
    """
    classes = len(evidence.centred)
    held = np.isin(np.arange(classes), evidence.options.connected)

    async def survey(labels: Array) -> _Survey:
        blocks = labels[::side, ::side].copy()
        regions = np.full(blocks.shape, NONE)
        region_count, stray = await runner.run(find_regions, blocks, held, regions)
        return _Survey(blocks, regions, region_count, stray)

    while True:
        blocks, regions, region_count, stray = await survey(labels)
        if stray == NONE:
            return
        heirs = np.zeros(classes, bool)
        bridges = np.zeros(blocks.shape, bool)
        stray_class = await runner.run(find_repairs, blocks, regions, stray, heirs, bridges)
        # A repair is some blocks, and the class to which they move.
        repairs = [(np.argwhere(regions == stray), k) for k in range(classes) if heirs[k]]
        repairs += [(bridge[None], stray_class) for bridge in np.argwhere(bridges)]

        best_gain, best_labels = -math.inf, labels
        for moved, to in repairs:
            trial = labels.copy()
            gain = await _relabel(runner, evidence, trial, side, moved * side, to)
            if gain < best_gain:  # false if the gain overflowed to NaN, so a repair is still made
                continue
            is_bridge = to == stray_class
            if is_bridge and (await survey(trial)).region_count >= region_count:
                continue
            best_gain, best_labels = gain, trial
        labels[:] = best_labels


async def _relabel(
    runner: Runner, evidence: Evidence, labels: Array, side: int, moved: Array, to: int
) -> float:
    """Move blocks to a class one at a time, and return the gain in score."""
    gain = 0.0
    for i, j in moved:
        parent = np.array([(i - i % (2 * side), j - j % (2 * side))])
        [scores] = await score(runner, evidence, labels, parent, side)
        gain = await runner.run(move, labels, i, j, side, to, scores, gain)
    return gain


@kernel
def move(labels: Array, i: int, j: int, side: int, to: int, scores: Array, gain: float) -> float:
    """Give the block at (i, j) to the class `to`, and return `gain` plus the change in score."""
    top, left, old = i - i % (2 * side), j - j % (2 * side), labels[i, j]
    own, left_behind, joined = 0, 0, 0
    for q in range(4):
        row, column = top + q // 2 * side, left + q % 2 * side
        if row == i and column == j:
            own = 1 << q
        elif row < labels.shape[0] and column < labels.shape[1]:
            left_behind |= int(labels[row, column] == old) << q
            joined |= int(labels[row, column] == to) << q
    paint(labels, i, j, side, to)
    gain += scores[to, joined | own] - scores[to, joined]
    return float(gain + scores[old, left_behind] - scores[old, left_behind | own])


@kernel
def beside(grid: Array, i: int, j: int, direction: int) -> tuple[int, int]:
    """Return the block on one of four sides, or at the grid's edge the block itself."""
    step = 2 * (direction & 1) - 1
    if direction < 2:
        return min(max(i + step, 0), grid.shape[0] - 1), j
    return i, min(max(j + step, 0), grid.shape[1] - 1)


@kernel
def find_regions(blocks: Array, held: Array, regions: Array) -> tuple[int, int]:
    """Number the regions of the held classes.

    Return how many there are, and the smallest that is not alone in its class.
    """
    found, columns = 0, blocks.shape[1]
    queue, sizes = np.empty(blocks.size, np.int64), np.empty(blocks.size, np.int64)
    owners, in_class = np.empty(blocks.size, np.int64), np.zeros(len(held), np.int64)
    for start in range(blocks.size):
        i, j = start // columns, start % columns
        label = blocks[i, j]
        if held[label] and regions[i, j] == NONE:
            regions[i, j], queue[0], visited, size = found, start, 0, 1
            while visited < size:
                for direction in range(4):
                    at = queue[visited]
                    i, j = beside(blocks, at // columns, at % columns, direction)
                    if blocks[i, j] == label and regions[i, j] == NONE:
                        regions[i, j], queue[size] = found, i * columns + j
                        size += 1
                visited += 1
            sizes[found], owners[found] = size, label
            in_class[label] += 1
            found += 1
    stray = NONE
    for region in range(found):
        if in_class[owners[region]] > 1 and (stray == NONE or sizes[region] < sizes[stray]):
            stray = region
    return found, stray


@kernel
def find_repairs(blocks: Array, regions: Array, stray: int, heirs: Array, bridges: Array) -> int:
    """Mark the classes that touch a region, and the blocks that would join it to more of its own.

    Return its class.
    """
    label = NONE
    for row in range(blocks.shape[0]):
        for column in range(blocks.shape[1]):
            if regions[row, column] != stray:
                continue
            label = blocks[row, column]
            for outward in range(4):
                i, j = beside(blocks, row, column, outward)
                if blocks[i, j] != label:
                    heirs[blocks[i, j]] = 1
                    for onward in range(4):
                        v, w = beside(blocks, i, j, onward)
                        if blocks[v, w] == label and regions[v, w] != stray:
                            bridges[i, j] = 1
    return label
