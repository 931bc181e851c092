"""Label a rectangular block or a whole image, and alternate labelling with learning.

A block needs only the edges of the blocks above it and to its left. However an image is cut into a
grid of blocks, and in whatever order those allow, labels and counts are the same bit for bit.
"""

from typing import NamedTuple

import numpy as np

from archsim.counting import Array, Runner
from archsim.segmentation.mesh.initial import start
from archsim.segmentation.mesh.learning import count_by_rows, count_patterns, learn
from archsim.segmentation.mesh.model import Counts, Method, Model
from archsim.segmentation.mesh.pixels import check_levels
from archsim.segmentation.mesh.recurrence import Scratch, scan
from archsim.segmentation.mesh.unrolled import MAX_UNROLLED_STATES, unrolled_scan


class Edge(NamedTuple):
    """What a block hands to the block below it, or to the block on its right."""

    pairs: Array  # Y for each column, or Z for each row
    marginals: Array  # and an H for each
    levels: Array  # the last row or column of pixels
    guesses: Array  # their labels so far, which look-ahead may yet replace
    labels: Array  # the last row or column of the labels that are final


class Side(NamedTuple):
    """The part of an edge that the recurrence reads and overwrites."""

    pairs: Array
    marginals: Array

    def first(self) -> "Side":
        """Return a view of the side's first pixel."""
        return Side(self.pairs[:1], self.marginals[:1])

    def rest(self) -> "Side":
        """Return a view of all but its first pixel."""
        return Side(self.pairs[1:], self.marginals[1:])


class Block(NamedTuple):
    """A block's labels, and the edges that it hands on.

    Under look-ahead, `labels` lag a row and a column behind the pixels, and the last blocks catch
    up. Either way, `np.block` of all the blocks' labels is the labelled image.
    """

    labels: Array
    below: Edge
    right: Edge


async def label_block(
    runner: Runner,
    levels: Array,
    method: Method,
    model: Model,
    counts: Counts | None = None,
    *,
    above: Edge | None = None,
    left: Edge | None = None,
    last_row: bool = True,
    last_column: bool = True,
) -> Block:
    """Label a block, and add its patterns to `counts` if they are given.

    An edge is None at the image's border. `last_row` and `last_column` say whether the block
    reaches the bottom and the right of the image.
    """
    check_levels(levels)
    if counts is not None and model.fused:
        raise ValueError("a fused model cannot learn: train each texture, then fuse them")
    rows, columns = levels.shape
    lower = _filter_state(above, columns, model)
    right = _filter_state(left, rows, model)
    pixels = _framed(levels, above and above.levels, left and left.levels)
    guesses = _framed(np.zeros_like(levels), above and above.guesses, left and left.guesses)
    literal = method.form == "literal"
    with runner.phase("label"):
        if literal or model.states > MAX_UNROLLED_STATES:
            await _scan(runner, method, model, pixels, guesses, lower, right)
        else:
            await _scan_unrolled(
                runner, method, model, pixels, guesses, lower, right, last_row, last_column
            )

    if method.look_ahead:
        final = np.s_[: None if last_row else -1, : None if last_column else -1]
    else:
        final = np.s_[-rows:, -columns:]
    settled = guesses[final]
    labels = _framed(settled, above and above.labels, left and left.labels)
    if counts is not None:
        with runner.phase("learn"):
            count = count_patterns if literal else count_by_rows
            await runner.run(count, pixels[final].copy(), labels, counts)

    lower_edge = Edge(
        *lower,
        levels=pixels[-1:, -columns:],
        guesses=guesses[-1:, -columns:],
        labels=_last_row(labels, settled.shape[1]),
    )
    # The right edge keeps its corner, which is how a block hears from its diagonal neighbour.
    right_edge = Edge(*right, levels=pixels[:, -1:], guesses=guesses[:, -1:], labels=labels[:, -1:])
    return Block(settled, lower_edge, right_edge)


async def label_image(
    runner: Runner, levels: Array, method: Method, model: Model, counts: Counts | None = None
) -> Array:
    """Return a label for each of the levels, as bytes, by one raster pass of the recurrence.

    A part of an image is labelled as if it were whole. Its patterns are added to `counts` if given.
    """
    block = await label_block(runner, levels, method, model, counts)
    return block.labels


async def _scan(
    runner: Runner,
    method: Method,
    model: Model,
    pixels: Array,
    guesses: Array,
    above: Side,
    left: Side,
) -> None:
    """Label a framed block with the loops that serve any number of states."""
    literal = method.form == "literal"
    scratch = Scratch.empty(model)
    await runner.run(scan, model, pixels, guesses, above, left, scratch, literal, method.look_ahead)


async def _scan_unrolled(
    runner: Runner,
    method: Method,
    model: Model,
    pixels: Array,
    guesses: Array,
    above: Side,
    left: Side,
    last_row: bool,
    last_column: bool,
) -> None:
    """Label what a framed block has of the image's border with loops, and the rest without."""
    if len(left.pairs) == pixels.shape[0]:
        await _scan(runner, method, model, pixels[:1], guesses[:1], above, left.first())
        left = left.rest()
    if len(above.pairs) == pixels.shape[1] and len(left.pairs):
        column = guesses[:, :1].copy()
        await _scan(runner, method, model, pixels[:, :1].copy(), column, above.first(), left)
        guesses[:, :1] = column
        above = above.rest()
    if len(above.pairs) and len(left.pairs):
        unrolled = unrolled_scan(tuple(model.bounds.tolist()), method.look_ahead)
        P = model.transition.reshape(model.states, -1)
        await runner.run(
            unrolled, model.emission, P, pixels, guesses, above, left, last_row, last_column
        )


def _filter_state(edge: Edge | None, length: int, model: Model) -> Side:
    """Return the pairs and marginals that `scan` starts from along one side, and overwrites."""
    if edge is None:
        S = model.states
        return Side(np.zeros((length, S, S)), np.zeros((length, S)))
    if len(edge.pairs) != length:
        raise ValueError(f"an edge of {len(edge.pairs)} pixels does not fit a side of {length}")
    return Side(edge.pairs.copy(), edge.marginals.copy())


def _framed(inside: Array, above: Array | None, left: Array | None) -> Array:
    """Return the array behind the row above it and the column to its left."""
    if above is not None:
        inside = np.concatenate((above, inside))
    if left is not None:
        inside = np.concatenate((left, inside), axis=1)
    return np.ascontiguousarray(inside)


def _last_row(framed: Array, columns: int) -> Array:
    return framed[-1:, framed.shape[1] - columns :]


class Segmentation(NamedTuple):
    """A byte for each pixel, and the model that chose them."""

    labels: Array
    model: Model


async def refine(runner: Runner, levels: Array, method: Method, model: Model) -> Segmentation:
    """Improve a model by labelling and learning in turn, and label once more with the result."""
    method.check_size(levels.size, model.states)
    for _ in range(method.iterations):
        counts = Counts.zeros(model.states)
        await label_image(runner, levels, method, model, counts)
        model = await learn(runner, counts, method.order)
    return Segmentation(await label_image(runner, levels, method, model), model)


async def segment(runner: Runner, levels: Array, method: Method, states: int) -> Segmentation:
    """Segment rows and columns of bytes without supervision: `start`, and then `refine`."""
    method.check_size(levels.size, states)
    model = await start(runner, levels, states)
    return await refine(runner, levels, method, model)
