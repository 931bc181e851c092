"""The ring in software: one processor computes a window's terms, level by level.

It does only the operations that the terms need, whatever the `datapath` and `layout`, and its terms
are those of the pyramid's cells to the bit. It skips the blocks that lie beyond the image's edge.
"""

import math
from dataclasses import replace
from functools import lru_cache
from itertools import groupby, product
from typing import NamedTuple

import numpy as np

from archsim.counting import Array, Runner, kernel
from archsim.segmentation.hierarchy.models import Models
from archsim.segmentation.hierarchy.options import Options
from archsim.segmentation.hierarchy.pyramid import (
    KINDS,
    MOVES,
    Phase,
    Products,
    Rectangle,
    blank_terms,
    kinds_in,
    level_sides,
    level_start,
    level_terms,
    term_runs,
    wiring,
)
from archsim.segmentation.hierarchy.unrolling import Extent, unrolled_leaves, unrolled_rings

MAX_UNROLLED_SIDE = 4  # a larger block has rows that are long enough for loops

# The columns of a table of products: a `Rectangle`, its lag, and what to do with its sum.
TOP, LEFT, HEIGHT, WIDTH, DOWN, RIGHT, WEIGHT = range(7)
UNWEIGHTED = -1
UNFINISHED = -2  # the next rectangle has the same lag, and adds to the same sum


async def ring_terms(runner: Runner, centred: Array, models: Models, options: Options) -> Array:
    """Return every class's within and between terms (eqs. 9 and 10), as [class, block, kind].

    `centred` is what `centre_window` returns. The work falls in the phases `within` and `between`.
    """
    terms = blank_terms(len(centred), options)
    below = None
    for side in level_sides(options):
        level = level_terms(terms, options.window // side)
        extent = Extent.covering(models.shape, side)
        phases: list[Phase] = ["within"]
        if side < options.window and kinds_in("between", options):
            phases.append("between")
        for phase in phases:
            with runner.phase(phase):
                if below is not None and options.method != "direct":
                    rings = unrolled_rings(phase, options)
                    for children, parents in zip(below, level, strict=True):
                        await runner.run(rings, children, parents, *extent)
                elif options.method == "shared":
                    await _shared_leaves(runner, centred, terms, models, phase, options)
                else:
                    await _leaves(runner, centred, level, models, phase, options)
        below = level
    return terms


async def _leaves(
    runner: Runner, centred: Array, level: Array, models: Models, phase: Phase, options: Options
) -> None:
    """Compute one phase's terms of a level from the pixels."""
    side = options.window // level.shape[1]
    extent = Extent.covering(models.shape, side)
    for x, terms, coefficients in zip(centred, level, models.coefficients, strict=True):
        if side <= MAX_UNROLLED_SIDE:
            leaves = unrolled_leaves(side, phase, options)
            weights = coefficients[leaves.weights].tolist()
            await runner.run(leaves.kernel, x, terms, *extent, *weights)
            continue
        for kind in kinds_in(phase, options):
            for bounds, areas in _product_tables(models.shape, side, kind, options):
                await runner.run(large_leaves, x, terms, kind, side, *bounds, areas, coefficients)


class _Span(NamedTuple):
    """Rows, or columns, of blocks whose terms the image's edge cuts in the same way."""

    start: int
    stop: int
    room: int  # a term reads no further than this from its block's first pixel


def _spans(length: int, side: int, move: int) -> list[_Span]:
    """Divide the blocks along one axis that have a partner `move` blocks on."""
    ahead = max(move, 0)
    blocks = range(max(-move, 0), math.ceil(length / side) - ahead)
    spans = []
    for room, group in groupby(blocks, lambda n: min(length - side * n, side * (1 + ahead))):
        alike = list(group)
        spans.append(_Span(alike[0], alike[-1] + 1, room))
    return spans


@lru_cache(maxsize=256)
def _product_tables(
    shape: tuple[int, int], side: int, kind: int, options: Options
) -> list[tuple[tuple[int, int, int, int], Array]]:
    """Return the bounds of each rectangle of like blocks, and their products inside the image."""
    height, width = shape
    down, right = MOVES[kind].tolist()
    tables = []
    for rows, columns in product(_spans(height, side, down), _spans(width, side, right)):
        table = []
        for run in term_runs(side, kind, options):
            areas = _clipped(run.areas, run.lag, rows.room, columns.room)
            if areas:
                *earlier, last = areas
                table += [(*area, *run.lag, UNFINISHED) for area in earlier]
                table.append((*last, *run.lag, UNWEIGHTED if run.weight is None else run.weight))
        if table:
            bounds = rows.start, rows.stop, columns.start, columns.stop
            tables.append((bounds, np.array(table)))
    return tables


def _clipped(areas: list[Rectangle], lag: Array, height: int, width: int) -> list[Rectangle]:
    """Return the pixels of `areas` that, with their partners `lag` on, are within these bounds."""
    bottom, end = ((height, width) - lag.clip(min=0)).tolist()
    return [
        area._replace(
            height=min(area.height, bottom - area.top), width=min(area.width, end - area.left)
        )
        for area in areas
        if area.top < bottom and area.left < end
    ]


@kernel
def large_leaves(
    x: Array,
    terms: Array,
    kind: int,
    side: int,
    start_row: int,
    stop_row: int,
    start_column: int,
    stop_column: int,
    areas: Array,
    coefficients: Array,
) -> None:
    """Eq. 9 for one kind of term, in a rectangle of blocks that share a table of products."""
    for i in range(start_row, stop_row):
        for j in range(start_column, stop_column):
            term = 0.0
            products = 0.0
            for area in areas:
                top = side * i + area[TOP]
                left = side * j + area[LEFT]
                bottom = top + area[HEIGHT]
                end = left + area[WIDTH]
                shift = area[RIGHT]
                for row in range(top, bottom):
                    here = x[row]
                    there = x[row + area[DOWN]]
                    for column in range(left, end):
                        products += here[column] * there[column + shift]
                weight = area[WEIGHT]
                if weight != UNFINISHED:
                    term += products if weight == UNWEIGHTED else products * coefficients[weight]
                    products = 0.0
            terms[i, j, kind] = term


async def _shared_leaves(
    runner: Runner, centred: Array, terms: Array, models: Models, phase: Phase, options: Options
) -> None:
    leaves, *_ = wiring(_lean(options))
    means = models.textures.mean[0, 0, :, 0].copy()  # each class's constant term
    flat_terms = terms.reshape(len(terms), -1)
    extent = Extent.covering(models.shape, leaves.side)
    across = options.window // leaves.side
    for bank in leaves.banks:
        if bank.phase == phase:
            rows, columns = np.divmod(bank.slots // KINDS - level_start(across), across)
            in_image = (rows < extent.down) & (columns < extent.across)
            circuit, weights = bank.arguments(models.coefficients)
            arguments = circuit, weights, bank.inputs[in_image], bank.slots[in_image], flat_terms
            await runner.run(run_shared_bank, centred[0], models.shape, means, *arguments)


@lru_cache(maxsize=8)
def _lean(options: Options) -> Options:
    return replace(options, datapath="minimal", layout="pairs")


@kernel
def run_shared_bank(
    y: Array,
    shape: tuple[int, int],
    means: Array,
    circuit: Products,
    weights: Array,
    inputs: Array,
    slots: Array,
    terms: Array,
) -> None:
    """Run a bank of leaves with sums that are taken once, and serve every class (section 8).

    Σ (a − δ)(b − δ) = Σ ab − δ Σ (a + b) + nδ², where y is centred on class 0's mean.
    """
    pairs, runs = circuit
    classes, window = len(means), len(y)
    delta, shift, term = np.empty(classes), np.zeros((classes, len(pairs) + 1)), np.empty(classes)
    for k in range(classes):
        delta[k] = means[k] - means[0]
        square = delta[k] * delta[k]
        for n in range(len(pairs)):
            shift[k, n + 1] = shift[k, n] + square
    for lane in range(len(inputs)):
        for k in range(classes):
            term[k] = 0.0
        for lag in range(len(runs) - 1):
            products, sums, n = 0.0, 0.0, 0
            for pair in range(runs[lag], runs[lag + 1]):
                a, b = inputs[lane, pairs[pair, 0]], inputs[lane, pairs[pair, 1]]
                ai, aj, bi, bj = a // window, a % window, b // window, b % window
                if max(ai, bi) < shape[0] and max(aj, bj) < shape[1]:
                    products += y[ai, aj] * y[bi, bj]
                    sums += y[ai, aj] + y[bi, bj]
                    n += 1
            for k in range(classes if n else 0):
                centred = products - delta[k] * sums + shift[k, n] if k else products
                term[k] += centred * weights[k, lag] if lag < weights.shape[1] else centred
        for k in range(classes):
            terms[k, slots[lane]] = term[k]
