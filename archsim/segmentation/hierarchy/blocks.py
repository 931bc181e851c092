"""A window's labels, which are kept by the block until the last stage has ended."""

import math
from typing import NamedTuple

import numpy as np

from archsim.counting import Array, Runner, kernel

UNDECIDED = -1
OUTSIDE = -2  # the label of a block that is wholly beyond the window or the image
MARGIN = 6  # blocks on every side, so that no neighbour's label needs a bounds check


class Blocks(NamedTuple):
    """The labels of one stage. That of block (i, j) is `labels[MARGIN + i, MARGIN + j]`."""

    labels: Array
    side: int
    shift: int  # from a pixel's row or column to its block's
    height: int  # in pixels, of the part of the window that is in the image
    width: int
    down: int  # how many blocks cover that part
    across: int


def blank_blocks(shape: tuple[int, ...], side: int) -> Blocks:
    """Return blocks of this side, all `OUTSIDE`, for a window with so many pixels."""
    height, width = shape
    down = math.ceil(height / side)
    across = math.ceil(width / side)
    # The last parent may have a row or a column of quadrants beyond the image.
    size = down + down % 2 + 2 * MARGIN, across + across % 2 + 2 * MARGIN
    labels = np.full(size, OUTSIDE, np.int16)
    return Blocks(labels, int(side), int(side).bit_length() - 1, height, width, down, across)


def undecided_blocks(shape: tuple[int, ...], side: int) -> Blocks:
    """Return the parents of the first stage."""
    blocks = blank_blocks(shape, side)
    blocks.labels[MARGIN : MARGIN + blocks.down, MARGIN : MARGIN + blocks.across] = UNDECIDED
    return blocks


@kernel
def cut_of(blocks: Blocks, i: int, j: int) -> int:
    """Say how the image's edge cuts the parent of block (i, j): 2 if below, plus 1 at the right."""
    return 2 * ((i + 2) * blocks.side > blocks.height) + ((j + 2) * blocks.side > blocks.width)


@kernel
def split(parents: Blocks, children: Blocks, corners: Array) -> int:
    """Give each parent's quadrants its label, and count the parents that are on a boundary.

    Such a parent is undecided, or differs from one of its eight neighbours. `corners` lists the
    (i, j) of its first quadrant.
    """
    labels = children.labels
    end = MARGIN + parents.across + 1
    found = 0
    for i in range(parents.down):
        above = parents.labels[MARGIN + i - 1]
        row = parents.labels[MARGIN + i]
        below = parents.labels[MARGIN + i + 1]
        upper = labels[MARGIN + 2 * i]
        lower = labels[MARGIN + 2 * i + 1]
        # Each of these is the one label of a column of three parents, or else UNDECIDED.
        west = OUTSIDE
        middle = OUTSIDE
        left = MARGIN
        for j in range(MARGIN, end):
            east = row[j]
            north = above[j]
            south = below[j]
            if (north != east and north != OUTSIDE) or (south != east and south != OUTSIDE):
                east = UNDECIDED
            if middle != OUTSIDE:
                label = row[j - 1]
                upper[left] = label
                upper[left + 1] = label
                lower[left] = label
                lower[left + 1] = label
                if (
                    middle == UNDECIDED
                    or (west != middle and west != OUTSIDE)
                    or (east != middle and east != OUTSIDE)
                ):
                    corners[found, 0] = 2 * i
                    corners[found, 1] = left - MARGIN
                    found += 1
                left += 2
            west = middle
            middle = east
    if children.down & 1:
        for j in range(labels.shape[1]):
            labels[MARGIN + children.down, j] = OUTSIDE
    if children.across & 1:
        for i in range(len(labels)):
            labels[i, MARGIN + children.across] = OUTSIDE
    return found


async def painted(runner: Runner, blocks: Blocks) -> Array:
    """Return the label of each pixel, as a byte."""
    pixels = np.empty((blocks.height, blocks.width), np.uint8)
    await runner.run(paint_runs, blocks, pixels)
    return pixels


@kernel
def paint_runs(blocks: Blocks, pixels: Array) -> None:
    """Fill each run of blocks that share a row and a label as one rectangle."""
    side = blocks.side
    for i in range(blocks.down):
        labels = blocks.labels[MARGIN + i]
        top = i * side
        bottom = min(top + side, blocks.height)
        j = MARGIN
        left = 0
        while left < blocks.width:
            label = labels[j]
            j += 1
            while labels[j] == label:
                j += 1
            right = min((j - MARGIN) * side, blocks.width)
            rest = right - ((right - left) & 3)
            for row in range(top, bottom):
                line = pixels[row]
                for column in range(left, rest, 4):  # a trip of a loop costs as much as a store
                    line[column] = label
                    line[column + 1] = label
                    line[column + 2] = label
                    line[column + 3] = label
                for column in range(rest, right):
                    line[column] = label
            left = right
