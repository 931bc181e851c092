"""The processors that compute the ring, and the wires between them (sections 3.2.1 to 3.2.3).

A block's *within* term is xᵗBx over its own pixels, and its *between* term with a neighbouring
block sums the products that cross their border. A leaf computes these from pixels (eq. 9), and a
processor higher up sums the terms of the level below (eq. 10). Neither adds to a zero or multiplies
by a one that the hardware would not.

`terms[k, block, 0]` is the within term of a block under class k, and `terms[k, block, 1 + d]` its
between term with the block one step away in `STEPS[d]`, or zero if there is none. The blocks of
each size are numbered row by row, largest first.

`coefficients[k]` is a row of pairs, a number and its double: first the gain 1, then the entry of
the class's matrix at lag (0, 0), then its entry at each other lag.
"""

from functools import lru_cache
from itertools import zip_longest
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from archsim.counting import Array, Kernel, kernel
from archsim.segmentation.hierarchy.options import Options

STEPS = np.array([(1, 0), (0, 1), (1, 1), (1, -1)])
KINDS = 1 + len(STEPS)

# Indexes into a class's coefficients.
ONE, TWO, DIAGONAL, FIRST_LAG = 0, 1, 2, 4

Phase: TypeAlias = Literal["within", "between"]

ZERO = -1  # an input tied to zero
# The kinds of term. All but the first are between terms.
WITHIN, BELOW, RIGHT, BELOW_RIGHT, BELOW_LEFT = range(KINDS)
NAMES = ("within", "below", "right", "below right", "below left")
MOVES = np.concatenate([[(0, 0)], STEPS])  # from a block to the other block of each kind of term


def level_start(across: int) -> int:
    """Return the number of the first block, at the level with this many blocks across."""
    return (across * across - 1) // 3


def blank_terms(classes: int, options: Options) -> Array:
    """Return zeros, with room for a window's terms."""
    return np.zeros((classes, level_start(2 * options.window // options.leaf), KINDS))


def level_terms(terms: Array, across: int) -> Array:
    """Return a view of one level's terms, as [class, block row, block column, kind]."""
    level = terms[:, level_start(across) : level_start(2 * across)]
    return level.reshape(len(terms), across, across, KINDS)


class Products(NamedTuple):
    """The circuit of a leaf: which of its inputs it multiplies, in runs that share a lag."""

    pairs: Array  # [products, 2]
    runs: Array  # run k is pairs[runs[k] : runs[k + 1]]


@kernel
def leaf_term(pixels: Array, circuit: Products, weights: Array) -> float:
    """Eq. 9: each lag's sum of products, times its weight. A run with no weight is the squares."""
    pairs, runs = circuit
    term = 0.0
    for lag in range(len(runs) - 1):
        first = runs[lag]
        products = pixels[pairs[first, 0]] * pixels[pairs[first, 1]]
        for pair in range(first + 1, runs[lag + 1]):
            products += pixels[pairs[pair, 0]] * pixels[pairs[pair, 1]]
        if lag < len(weights):
            products *= weights[lag]
        term = term + products if lag else products
    return term


@kernel
def ring_term(terms: Array, gained: int, gain: Array) -> float:
    """Eq. 10: the sum of the first `gained` terms times the gain, plus the other terms."""
    total: float = terms[0]
    for k in range(1, len(terms)):
        total += terms[k]
        if k + 1 == gained:
            total *= gain[0]
    return total


class Bank(NamedTuple):
    """A set of identical processors in one level, which are called its lanes.

    Lane i computes `cell(its inputs, circuit, its class's weights)`.
    """

    name: str
    phase: Phase
    cell: Kernel[..., float]
    circuit: Any
    weights: Array  # which of a class's coefficients the cell takes
    inputs: Array  # [lanes, inputs], indices into the level's source, or -1 for zero
    slots: Array  # [lanes], indices into a class's flattened terms

    def arguments(self, coefficients: Array) -> tuple[Any, Array]:
        """Return the cell's arguments after its inputs, from one class's coefficients or all."""
        return self.circuit, coefficients.take(self.weights, axis=-1)


class Level(NamedTuple):
    """The processors for blocks of one side.

    Their source is the window's centred pixels, row by row, if `reads_pixels`. Otherwise it is the
    outputs of the level before, bank after bank.
    """

    side: int
    reads_pixels: bool
    banks: tuple[Bank, ...]
    idle: int  # processors that are built, but have no neighbour

    @property
    def lanes(self) -> int:
        """How many processors of the level have work to do."""
        return sum(len(bank.slots) for bank in self.banks)


class Rectangle(NamedTuple):
    """Some pixels, by their distance from a block's first pixel."""

    top: int
    left: int
    height: int
    width: int


class Run(NamedTuple):
    """The products of a term that share a lag: each pixel of `areas` times that `lag` on."""

    weight: int | None  # which coefficient multiplies their sum, if any does
    lag: Array
    areas: list[Rectangle]

    @property
    def length(self) -> int:
        """How many products there are."""
        return sum(area.height * area.width for area in self.areas)


def level_sides(options: Options) -> list[int]:
    """Return the side of the blocks at each level, from the leaves up."""
    side = options.leaf
    if options.method == "shared":  # the saving lies in applying the classes as late as possible
        side = max(side, options.stages[-1])
    return [side << height for height in range(int(options.window // side).bit_length())]


@lru_cache(maxsize=8)
def wiring(options: Options) -> tuple[Level, ...]:
    """Return the levels of a window's pyramid (section 3.2.3), from the leaves up."""
    levels: list[Level] = []
    for side in level_sides(options):
        reads_pixels = not levels or options.method == "direct"
        banks = _leaves(side, options) if reads_pixels else _rings(levels[-1], options)
        level = Level(side, reads_pixels, tuple(bank for bank in banks if len(bank.slots)), idle=0)
        if options.layout == "nine":
            level = level._replace(idle=9 * (options.window // side) ** 2 - level.lanes)
        levels.append(level)
    return tuple(levels)


def _areas(side: int, move: Array, lag: Array) -> list[Rectangle]:
    """Return each p such that p and p + lag lie one in a block and one in the block `move` on."""
    here, there = np.zeros_like(move), side * move  # the first pixels of the two blocks
    directions = [(here, there), (there, here)] if move.any() else [(here, here)]
    found = []
    for start, end in directions:
        low = np.maximum(start, end - lag)
        shape = np.minimum(start, end - lag) + side - low
        if shape.min() > 0:
            found.append(Rectangle(*low.tolist(), *shape.tolist()))
    return found


def _points(areas: list[Rectangle]) -> Array:
    """Return the (row, column) of each pixel of some rectangles, row by row."""
    found = [np.empty((0, 2), np.int64)]
    for top, left, height, width in areas:
        found.append(np.indices((height, width)).reshape(2, -1).T + np.array([top, left]))
    return np.concatenate(found)


@lru_cache(maxsize=64)
def kinds_in(phase: Phase, options: Options) -> tuple[int, ...]:
    """Return the kinds of term that the functional has in a phase: order 1 has no corners."""
    if phase == "within":
        return (WITHIN,)
    return tuple(
        kind
        for kind in range(1, KINDS)
        if any(_areas(options.leaf, MOVES[kind], lag) for lag in options.lags)
    )


def _blocks(across: int, kind: int, options: Options) -> tuple[Array, Array, Array]:
    """Return the block row, block column and slot of each processor for one kind of term."""
    down, right = MOVES[kind]
    rows, columns = np.mgrid[: across - down, max(0, -right) : across - max(0, right)]
    # With nine processors a block, each block of a pair has one for their between term.
    ends = 2 if kind != WITHIN and options.layout == "nine" else 1
    rows, columns = (np.tile(each.ravel().astype(np.int32), ends) for each in (rows, columns))
    return rows, columns, (level_start(across) + rows * across + columns) * KINDS + kind


def _widened(inputs: Array, width: int) -> Array:
    """Return each lane's inputs, with more tied to zero until there are `width`."""
    return np.pad(inputs, [(0, 0), (0, width - inputs.shape[1])], constant_values=ZERO)


def _leaves(side: int, options: Options) -> list[Bank]:
    """Return the banks that compute the terms of blocks of this side from their pixels."""

    def bank(kind: int, alike: list[list[Run]]) -> Bank:
        pixels, circuit, weights = leaf_circuit(term_runs(side, kind, options), alike)
        taps = pixels @ (options.window, 1)
        rows, columns, slots = _blocks(options.window // side, kind, options)
        inputs = (side * (rows * options.window + columns))[:, None] + taps.astype(np.int32)
        inputs = _widened(inputs, circuit.pairs.max() + 1)
        phase: Phase = "within" if kind == WITHIN else "between"
        return Bank(NAMES[kind], phase, leaf_term, circuit, weights, inputs, slots)

    kinds = kinds_in("between", options) if side < options.window else ()
    uniform = options.datapath == "uniform"
    alike = [term_runs(side, kind, options) for kind in kinds] if uniform else []
    between = [bank(kind, alike) for kind in kinds]
    if uniform:
        width = max((each.inputs.shape[1] for each in between), default=0)
        between = [each._replace(inputs=_widened(each.inputs, width)) for each in between]
    return [bank(WITHIN, []), *between]


def term_runs(side: int, kind: int, options: Options) -> list[Run]:
    """Return the products in one kind of term of a block of this side, in the order of summing."""
    # A within term meets each pair from both ends, so it takes the doubled coefficient.
    first_weight = FIRST_LAG + 1 if kind == WITHIN else FIRST_LAG
    runs = [
        Run(first_weight + 2 * k, lag, _areas(side, MOVES[kind], lag))
        for k, lag in enumerate(options.lags)
    ]
    runs = sorted((run for run in runs if run.areas), key=lambda run: -run.length)
    if kind == WITHIN:
        unit_diagonal = options.functional in ("L", "LW", "PL-all")
        weight = None if unit_diagonal else DIAGONAL
        runs.append(Run(weight, MOVES[WITHIN], [Rectangle(0, 0, side, side)]))
    return runs


def leaf_circuit(runs: list[Run], alike: list[list[Run]]) -> tuple[Array, Products, Array]:
    """Return the pixels, circuit and weights of a part that has room for any of `alike` too.

    A pixel is its (row, column) from the block's first.
    """
    lengths = ([run.length for run in each] for each in [runs, *alike])
    longest = [max(of_each_kind) for of_each_kind in zip_longest(*lengths, fillvalue=0)]
    starts = np.cumsum([0, *longest])
    factors = [_points(run.areas)[:, None] + np.array([(0, 0), run.lag]) for run in runs]
    # Pixels are numbered row by row, in a rectangle that holds them all.
    corner = np.min([each.min(axis=(0, 1)) for each in factors], axis=0)
    width = max(each.max() for each in factors) - corner.min() + 1
    numbers = [(each - corner) @ (width, 1) for each in factors]
    taps = np.unique(np.concatenate(numbers))
    pairs = np.full((starts[-1], 2), len(taps))  # spare multipliers read an input tied to zero
    for each, start in zip(numbers, starts, strict=False):
        pairs[start : start + len(each)] = np.searchsorted(taps, each)
    weights = [run.weight for run in runs if run.weight is not None]
    spare = [ONE] * (len(longest) - len(runs))
    pixels = corner + np.stack(np.divmod(taps, width), axis=1)
    return pixels, Products(pairs, starts), np.array(weights + spare, np.int64)


def child_terms(kind: int, options: Options) -> list[tuple[int, int, int]]:
    """Return the (row, column, kind) of each child's term in one of its parent's (Fig. 4).

    Between terms come first. In a within term they are doubled, and four within terms follow.
    """
    children = kinds_in("between", options)
    if kind == WITHIN:
        children += (WITHIN,)
    return [
        (row, column, child)
        for child in children
        for row, column in _points(_areas(2, MOVES[kind], MOVES[child])).tolist()
    ]


def _rings(below: Level, options: Options) -> list[Bank]:
    """Return the banks that sum the terms of the level below (Fig. 4)."""
    across = options.window // (2 * below.side)
    kinds = kinds_in("between", options)
    outputs = np.concatenate([bank.slots for bank in below.banks])
    # Where two processors compute a pair's term, the first feeds the level above.
    computed, first = np.unique(outputs, return_index=True)
    lane = np.full((2 * across, 2 * across, KINDS), ZERO, np.int32)
    lane.flat[computed - level_start(2 * across) * KINDS] = first

    def ring(kind: int) -> tuple[Array, Array]:
        rows, columns, slots = _blocks(across, kind, options)
        inputs = [
            lane[2 * rows + row, 2 * columns + column, child]
            for row, column, child in child_terms(kind, options)
        ]
        return np.stack(inputs, axis=1), slots

    def between(name: str, group: tuple[int, ...], has_gain: bool) -> Bank:
        inputs, slots = zip(*(ring(kind) for kind in group), strict=True)
        width = max(each.shape[1] for each in inputs)
        wires = np.concatenate([_widened(each, width) for each in inputs])
        return Bank(
            name=name,
            phase="between",
            cell=ring_term,
            circuit=width if has_gain else 0,
            weights=np.array([ONE]),
            inputs=wires,
            slots=np.concatenate(slots),
        )

    inputs, slots = ring(WITHIN)
    within = Bank(
        name="within",
        phase="within",
        cell=ring_term,
        circuit=inputs.shape[1] - 4,
        weights=np.array([TWO]),
        inputs=inputs,
        slots=slots,
    )
    uniform = options.datapath == "uniform"
    groups = {"between": kinds} if uniform else {"side": kinds[:2], "corner": kinds[2:]}
    return [within, *(between(name, group, uniform) for name, group in groups.items() if group)]
