"""Connectivity: step 2 of each stage (section 3.1). Blocks touch along sides, not at corners."""

import math

import numpy as np

from archsim.counting import Array, Runner, kernel
from archsim.segmentation.hierarchy.growing import paint
from archsim.segmentation.hierarchy.scores import Evidence, score

NONE = -1


async def connect(runner: Runner, evidence: Evidence, labels: Array, side: int) -> None:
    """Leave each class in `options.connected` one region at most.

    The smallest stray region is given to a class that it touches, or bridged to its own by one
    block, whichever scores higher. Only repairs that leave fewer regions count, so this ends.
    """
    held = np.isin(np.arange(len(evidence.centred)), evidence.options.connected)

    async def survey(labels: Array) -> tuple[Array, Array, int, int]:
        blocks = labels[::side, ::side].copy()
        regions = np.full(blocks.shape, NONE)
        return blocks, regions, *await runner.run(find_regions, blocks, held, regions)

    while True:
        blocks, regions, count, stray = await survey(labels)
        if stray == NONE:
            return
        heirs, bridges = np.zeros(len(held), bool), np.zeros(blocks.shape, bool)
        label = await runner.run(find_repairs, blocks, regions, stray, heirs, bridges)
        repairs = [
            (np.argwhere(regions == stray), heir) for heir in range(len(held)) if heirs[heir]
        ]
        repairs += [(bridge[None], label) for bridge in np.argwhere(bridges)]
        most, best = -math.inf, labels
        for moved, to in repairs:
            trial = labels.copy()
            gain = await _relabel(runner, evidence, trial, side, moved * side, to)
            # "Not less", so that a gain which overflowed to NaN still makes a repair.
            if not gain < most and (to != label or (await survey(trial))[2] < count):
                most, best = gain, trial
        labels[:] = best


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
