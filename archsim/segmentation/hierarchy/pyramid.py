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
WITHIN = 0  # the first kind of term. Each other kind is a between term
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


class _Run(NamedTuple):
    weight: int | None
    pairs: Array  # [products, 2], offsets in the window from the block's first pixel


@lru_cache(maxsize=8)
def wiring(options: Options) -> tuple[Level, ...]:
    """Return the levels of a window's pyramid (section 3.2.3), from the leaves up."""
    side = options.leaf
    if options.method == "shared":  # the saving lies in applying the classes as late as possible
        side = max(side, options.stages[-1])
    levels: list[Level] = []
    while side <= options.window:
        reads_pixels = not levels or options.method == "direct"
        banks = _leaves(side, options) if reads_pixels else _rings(levels[-1], options)
        level = Level(side, reads_pixels, tuple(bank for bank in banks if len(bank.slots)), idle=0)
        if options.layout == "nine":
            level = level._replace(idle=9 * (options.window // side) ** 2 - level.lanes)
        levels.append(level)
        side *= 2
    return tuple(levels)


def _origins(side: int, move: Array, lag: Array) -> Array:
    """Return each p such that p and p + lag lie one in a block and one in the block `move` on."""
    here, there = np.zeros_like(move), side * move  # the first pixels of the two blocks
    directions = [(here, there), (there, here)] if move.any() else [(here, here)]
    found = []
    for start, end in directions:
        low = np.maximum(start, end - lag)
        shape = np.maximum(np.minimum(start, end - lag) + side - low, 0)
        found.append(low + np.indices(shape).reshape(2, -1).T)
    return np.concatenate(found)


def _kinds(options: Options) -> list[int]:
    """Return the kinds of between term that the functional has: order 1 has no corners."""
    return [
        kind
        for kind in range(1, KINDS)
        if any(len(_origins(options.leaf, MOVES[kind], lag)) for lag in options.lags)
    ]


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

    def bank(kind: int, alike: list[list[_Run]]) -> Bank:
        taps, circuit, weights = _circuit(_runs(side, kind, options), alike)
        rows, columns, slots = _blocks(options.window // side, kind, options)
        inputs = (side * (rows * options.window + columns))[:, None] + taps.astype(np.int32)
        inputs = _widened(inputs, circuit.pairs.max() + 1)
        phase: Phase = "within" if kind == WITHIN else "between"
        return Bank(NAMES[kind], phase, leaf_term, circuit, weights, inputs, slots)

    kinds = _kinds(options) if side < options.window else []
    uniform = options.datapath == "uniform"
    alike = [_runs(side, kind, options) for kind in kinds] if uniform else []
    between = [bank(kind, alike) for kind in kinds]
    if uniform:
        width = max((each.inputs.shape[1] for each in between), default=0)
        between = [each._replace(inputs=_widened(each.inputs, width)) for each in between]
    return [bank(WITHIN, []), *between]


def _runs(side: int, kind: int, options: Options) -> list[_Run]:
    """Return the products in one kind of term, lag by lag."""

    def pairs(lag: Array) -> Array:
        origins = _origins(side, MOVES[kind], lag)
        offsets: Array = np.stack([origins, origins + lag], axis=1) @ (options.window, 1)
        return offsets

    # A within term meets each pair from both ends, so it takes the doubled coefficient.
    first_weight = FIRST_LAG + 1 if kind == WITHIN else FIRST_LAG
    runs = [_Run(first_weight + 2 * k, pairs(lag)) for k, lag in enumerate(options.lags)]
    runs = sorted((run for run in runs if len(run.pairs)), key=lambda run: -len(run.pairs))
    if kind == WITHIN:
        unit_diagonal = options.functional in ("L", "LW", "PL-all")
        runs.append(_Run(None if unit_diagonal else DIAGONAL, pairs(MOVES[WITHIN])))
    return runs


def _circuit(runs: list[_Run], alike: list[list[_Run]]) -> tuple[Array, Products, Array]:
    """Return the pixels, circuit and weights of a part that has room for any of `alike` too."""
    lengths = ([len(run.pairs) for run in each] for each in [runs, *alike])
    longest = [max(of_each_kind) for of_each_kind in zip_longest(*lengths, fillvalue=0)]
    starts = np.cumsum([0, *longest])
    taps = np.unique(np.concatenate([run.pairs for run in runs]))
    pairs = np.full((starts[-1], 2), len(taps))  # spare multipliers read an input tied to zero
    for run, start in zip(runs, starts, strict=False):
        pairs[start : start + len(run.pairs)] = np.searchsorted(taps, run.pairs)
    weights = [run.weight for run in runs if run.weight is not None]
    spare = [ONE] * (len(longest) - len(runs))
    return taps, Products(pairs, starts), np.array(weights + spare, np.int64)


def _rings(below: Level, options: Options) -> list[Bank]:
    """Return the banks that sum the terms of the level below (Fig. 4)."""
    across = options.window // (2 * below.side)
    kinds = _kinds(options)
    outputs = np.concatenate([bank.slots for bank in below.banks])
    # Where two processors compute a pair's term, the first feeds the level above.
    computed, first = np.unique(outputs, return_index=True)
    lane = np.full((2 * across, 2 * across, KINDS), ZERO, np.int32)
    lane.flat[computed - level_start(2 * across) * KINDS] = first

    def ring(kind: int, children: list[int]) -> tuple[Array, Array]:
        rows, columns, slots = _blocks(across, kind, options)
        inputs = [
            lane[2 * rows + row, 2 * columns + column, child]
            for child in children
            for row, column in _origins(2, MOVES[kind], MOVES[child])
        ]
        return np.stack(inputs, axis=1), slots

    def between(name: str, group: list[int], has_gain: bool) -> Bank:
        inputs, slots = zip(*(ring(kind, kinds) for kind in group), strict=True)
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

    # The children's between terms come first, and are doubled. Their four within terms follow.
    inputs, slots = ring(WITHIN, [*kinds, WITHIN])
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
