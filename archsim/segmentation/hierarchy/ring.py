"""The ring in software: one processor computes a window's terms, level by level.

It does only the operations that the terms need, whatever the `datapath` and `layout`, and its terms
are those of the pyramid's cells to the bit.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from archsim.counting import Array, Runner, kernel
from archsim.segmentation.hierarchy.models import Models
from archsim.segmentation.hierarchy.options import Options
from archsim.segmentation.hierarchy.pyramid import (
    MOVES,
    Phase,
    Products,
    blank_terms,
    kinds_in,
    level_sides,
    level_terms,
    term_runs,
    wiring,
)
from archsim.segmentation.hierarchy.unrolling import unrolled_leaves, unrolled_rings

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
        phases: list[Phase] = ["within"]
        if side < options.window and kinds_in("between", options):
            phases.append("between")
        for phase in phases:
            with runner.phase(phase):
                if below is not None and options.method != "direct":
                    for children, parents in zip(below, level, strict=True):
                        await runner.run(unrolled_rings(phase, options), children, parents)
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
    for x, terms, coefficients in zip(centred, level, models.coefficients, strict=True):
        if side <= MAX_UNROLLED_SIDE:
            leaves = unrolled_leaves(side, phase, options)
            await runner.run(leaves.kernel, x, terms, *coefficients[leaves.weights].tolist())
            continue
        for kind in kinds_in(phase, options):
            areas = _product_table(side, kind, options)
            down, right = MOVES[kind].tolist()
            await runner.run(large_leaves, x, terms, kind, down, right, areas, coefficients)


@lru_cache(maxsize=256)
def _product_table(side: int, kind: int, options: Options) -> Array:
    rows = []
    for run in term_runs(side, kind, options):
        *earlier, last = run.areas
        rows += [(*area, *run.lag, UNFINISHED) for area in earlier]
        rows.append((*last, *run.lag, UNWEIGHTED if run.weight is None else run.weight))
    return np.array(rows)


@kernel
def large_leaves(
    x: Array, terms: Array, kind: int, down: int, right: int, areas: Array, coefficients: Array
) -> None:
    """Eq. 9 for one kind of term, whose other block is so many blocks `down` and to the `right`."""
    across = len(terms)
    side = len(x) // across
    for i in range(across - down):
        for j in range(max(0, -right), min(across, across - right)):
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
    for bank in leaves.banks:
        if bank.phase == phase:
            circuit, weights = bank.arguments(models.coefficients)
            arguments = circuit, weights, bank.inputs, bank.slots, flat_terms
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
