"""The second step of a stage (section 3.1): leave some classes one region each.

Blocks touch along their sides, and not at their corners. A block is known here by its index in the
flattened labels, so its neighbours are 1 and a `stride` away.
"""

import math
from typing import NamedTuple

import numpy as np

from archsim.counting import Array, Runner, kernel
from archsim.segmentation.hierarchy.blocks import MARGIN, Blocks
from archsim.segmentation.hierarchy.scores import Evidence, score

MARKED = -3  # in place of a label


class _Survey(NamedTuple):
    """The regions of the classes that must be connected."""

    region_count: int
    stray: Array  # the blocks of the smallest region that is not alone in its class, if any is


class _Repair(NamedTuple):
    """Some blocks of one class, and the class to which they would move."""

    moved: Array
    old: int
    new: int


async def connect(runner: Runner, evidence: Evidence, blocks: Blocks) -> None:
    """Leave each class in `options.connected` one region at most.

    The smallest stray region is given to a class that it touches, or bridged to its own by one
    block, whichever scores higher. Only repairs that leave fewer regions count, so this ends.
    """
    classes = len(evidence.models.scales)
    held = np.isin(np.arange(classes), evidence.options.connected)
    labels = blocks.labels.reshape(-1)
    while True:
        survey = await _survey(runner, blocks, held)
        if not len(survey.stray):
            return
        best, *_ = repairs = await _repairs(runner, blocks, survey.stray, classes)
        if len(repairs) > 1:
            best = await _best_repair(runner, evidence, blocks, repairs, held, survey.region_count)
        await runner.run(relabel, labels, best.moved, best.new)


async def _survey(runner: Runner, blocks: Blocks, held: Array) -> _Survey:
    members = np.empty(blocks.down * blocks.across, np.int64)
    labels = blocks.labels.reshape(-1)
    stride = blocks.labels.shape[1]
    region_count, first, last = await runner.run(
        find_regions, labels, stride, blocks.down, blocks.across, held, members
    )
    return _Survey(region_count, members[first:last])


async def _repairs(runner: Runner, blocks: Blocks, stray: Array, classes: int) -> list[_Repair]:
    """Return a repair for each class that touches a stray region, and then one for each bridge."""
    labels = blocks.labels.reshape(-1)
    own = int(labels[stray[0]])
    heirs = np.zeros(classes, bool)
    bridges = np.empty(4 * len(stray), np.int64)
    found = await runner.run(find_repairs, labels, blocks.labels.shape[1], stray, heirs, bridges)
    repairs = [_Repair(stray, own, k) for k in range(classes) if heirs[k]]
    repairs += [_Repair(bridges[n : n + 1], int(labels[bridges[n]]), own) for n in range(found)]
    return repairs


async def _best_repair(
    runner: Runner,
    evidence: Evidence,
    blocks: Blocks,
    repairs: list[_Repair],
    held: Array,
    region_count: int,
) -> _Repair:
    """Make each repair and undo it, and return the last of those that gain most."""
    best, *_ = repairs
    stray_class = best.old
    best_gain = -math.inf
    corner = np.empty((1, 2), np.int64)
    for repair in repairs:
        gain = 0.0
        for block in repair.moved.tolist():
            quadrant = await runner.run(find_parent, block, blocks.labels.shape[1], corner)
            [scores] = await score(runner, evidence, blocks, corner)
            gain = await runner.run(move, blocks.labels, corner, quadrant, repair.new, scores, gain)
        is_better = not gain < best_gain  # also if the gain overflowed to NaN
        if is_better and repair.new == stray_class and held[repair.old]:
            # A bridge may cut a region of the class that it is taken from.
            is_better = (await _survey(runner, blocks, held)).region_count < region_count
        if is_better:
            best = repair
            best_gain = gain
        await runner.run(relabel, blocks.labels.reshape(-1), repair.moved, repair.old)
    return best


@kernel
def relabel(labels: Array, members: Array, label: int) -> None:
    """Give some blocks a label."""
    for block in members:
        labels[block] = label


@kernel
def find_parent(block: int, stride: int, corner: Array) -> int:
    """Make `corner` a list of only this block's parent, and return which quadrant the block is."""
    i = block // stride - MARGIN
    j = block % stride - MARGIN
    corner[0, 0] = i & -2
    corner[0, 1] = j & -2
    return 2 * (i & 1) + (j & 1)


@kernel
def move(labels: Array, corner: Array, quadrant: int, to: int, scores: Array, gain: float) -> float:
    """Give a parent's quadrant to the class `to`, and return `gain` plus the change in score."""
    top = MARGIN + corner[0, 0]
    left = MARGIN + corner[0, 1]
    old = labels[top + (quadrant >> 1), left + (quadrant & 1)]
    labels[top + (quadrant >> 1), left + (quadrant & 1)] = to
    left_behind = 0
    joined = 0
    for q in range(4):
        label = labels[top + (q >> 1), left + (q & 1)]
        if label == old:
            left_behind |= 1 << q
        elif label == to:
            joined |= 1 << q
    own = 1 << quadrant
    gain += scores[to, joined] - scores[to, joined ^ own]
    return float(gain + scores[old, left_behind] - scores[old, left_behind | own])


@kernel
def find_regions(
    labels: Array, stride: int, down: int, across: int, held: Array, members: Array
) -> tuple[int, int, int]:
    """List the blocks of the held classes in `members`, region by region.

    Return how many regions there are, and where the smallest that is not alone in its class starts
    and ends in that list. Meanwhile a listed block holds `MARKED` less its label.
    """
    starts = np.empty(len(members) + 1, np.int64)
    in_class = np.zeros(len(held), np.int64)
    found = 0
    listed = 0
    for i in range(MARGIN, MARGIN + down):
        first = i * stride + MARGIN
        end = first + across
        for seed in range(first, end):
            label = labels[seed]
            if label >= 0 and held[label]:
                starts[found] = listed
                listed = flood(labels, stride, seed, members, listed)
                in_class[label] += 1
                found += 1
    starts[found] = listed
    stray_start = 0
    stray_end = 0
    for region in range(found):
        start = starts[region]
        end = starts[region + 1]
        label = MARKED - labels[members[start]]
        for n in range(start, end):
            labels[members[n]] = label
        if in_class[label] > 1 and (stray_end == 0 or end - start < stray_end - stray_start):
            stray_start = start
            stray_end = end
    return found, stray_start, stray_end


@kernel
def flood(labels: Array, stride: int, seed: int, members: Array, listed: int) -> int:
    """Mark the region that holds the seed, add it to `members`, and return their new number."""
    label = labels[seed]
    mark = MARKED - label
    labels[seed] = mark
    members[listed] = seed
    visited = listed
    listed += 1
    while visited < listed:
        block = members[visited]
        visited += 1
        if labels[block - stride] == label:
            labels[block - stride] = mark
            members[listed] = block - stride
            listed += 1
        if labels[block + stride] == label:
            labels[block + stride] = mark
            members[listed] = block + stride
            listed += 1
        if labels[block - 1] == label:
            labels[block - 1] = mark
            members[listed] = block - 1
            listed += 1
        if labels[block + 1] == label:
            labels[block + 1] = mark
            members[listed] = block + 1
            listed += 1
    return listed


@kernel
def find_repairs(labels: Array, stride: int, stray: Array, heirs: Array, bridges: Array) -> int:
    """Mark the classes that touch a region, and list the blocks that join it to more of its own.

    Return how many such bridges there are. They are listed once each, in order.
    """
    own = labels[stray[0]]
    relabel(labels, stray, MARKED)
    steps = (-stride, stride, -1, 1)
    found = 0
    for block in stray:
        for outward in steps:
            beside = block + outward
            if labels[beside] >= 0:
                heirs[labels[beside]] = 1
                for onward in steps:
                    if labels[beside + onward] == own:
                        found = insert(bridges, found, beside)
                        break
    relabel(labels, stray, own)
    return found


@kernel
def insert(values: Array, count: int, value: int) -> int:
    """Add a value to the first `count` of a sorted list, if it is new. Return the new count."""
    place = count
    while place > 0 and values[place - 1] > value:
        place -= 1
    if place > 0 and values[place - 1] == value:
        return count
    for n in range(count, place, -1):
        values[n] = values[n - 1]
    values[place] = value
    return count + 1
