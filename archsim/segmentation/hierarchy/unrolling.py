"""Write the cells' arithmetic out as straight code, for a processor that loops over a level.

A cell's own function is called with formulas in place of numbers, and so returns the formula of its
term. That code does the cell's operations in the cell's order, and reads no table as it runs.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from archsim.counting import Kernel
from archsim.segmentation.hierarchy.generated import generated_kernel, indented, plus
from archsim.segmentation.hierarchy.options import Options
from archsim.segmentation.hierarchy.pyramid import (
    MOVES,
    WITHIN,
    Phase,
    child_terms,
    kinds_in,
    leaf_circuit,
    leaf_term,
    ring_term,
    term_runs,
)

# When block (i, j) has a neighbour so many columns on.
HAS_COLUMN = {1: "j < last_column", -1: "j > 0"}


class _Input(NamedTuple):
    """A pixel, or a child's term, by its distance from the block's first pixel or child."""

    row: int
    column: int
    kind: int | None = None  # of a child's term

    @property
    def name(self) -> str:
        return f"x{self.row}_{self.column}".replace("-", "m")

    @property
    def element(self) -> str:
        column = plus("left", self.column)
        subscripts = column if self.kind is None else f"{column}, {self.kind}"
        return f"row{self.row}[{subscripts}]"


class _Formula:
    """Source text with a `{}` for each of its inputs, which can be added and multiplied."""

    def __init__(self, text: str, inputs: Sequence[_Input] = (), operator: str = "") -> None:
        self.text = text
        self.inputs = tuple(inputs)
        self.operator = operator  # that is applied last

    def __add__(self, other: "_Formula") -> "_Formula":
        text = f"{self.text} + {other.bracketed_if('+')}"
        return _Formula(text, self.inputs + other.inputs, "+")

    def __mul__(self, other: "_Formula") -> "_Formula":
        text = f"{self.bracketed_if('+')} * {other.bracketed_if('+', '*')}"
        return _Formula(text, self.inputs + other.inputs, "*")

    def bracketed_if(self, *operators: str) -> str:
        return f"({self.text})" if self.operator in operators else self.text


class Extent(NamedTuple):
    """The blocks of a level that hold some of the image. The terms of the others are zero."""

    down: int
    across: int
    last_row: int
    last_column: int

    @classmethod
    def covering(cls, shape: tuple[int, int], side: int) -> "Extent":
        """Return the blocks of this side that cover a window with so many pixels."""
        down, across = (math.ceil(length / side) for length in shape)
        return cls(down, across, last_row=down - 1, last_column=across - 1)


class Leaves(NamedTuple):
    """A `_level_kernel` of one class's centred pixels, and which of its coefficients it takes."""

    kernel: Kernel[..., None]
    weights: list[int]


@lru_cache(maxsize=64)
def unrolled_leaves(side: int, phase: Phase, options: Options) -> Leaves:
    """Return the code for one phase's terms of blocks of this side, from their pixels (eq. 9)."""
    formulas = {}
    used = set()
    for kind in kinds_in(phase, options):
        taps, circuit, weights = leaf_circuit(term_runs(side, kind, options), alike=[])
        pixels = [_Formula("{}", [_Input(row, column)]) for row, column in taps.tolist()]
        names = [_Formula(f"w{weight}") for weight in weights]
        formulas[kind] = _traced(leaf_term, pixels, circuit, names)
        used.update(weights.tolist())
    weights_taken = sorted(used)
    parameters = [f"w{weight}" for weight in weights_taken]
    return Leaves(_level_kernel(f"{phase}_leaves", side, formulas, parameters), weights_taken)


@lru_cache(maxsize=64)
def unrolled_rings(phase: Phase, options: Options) -> Kernel[..., None]:
    """Return a `_level_kernel` that sums one class's terms into the level above (eq. 10)."""
    formulas = {}
    for kind in kinds_in(phase, options):
        children = [_Formula("{}", [_Input(*child)]) for child in child_terms(kind, options)]
        doubled = len(children) - 4 if kind == WITHIN else 0
        formulas[kind] = _traced(ring_term, children, doubled, [_Formula("2.0")])
    return _level_kernel(f"{phase}_rings", 2, formulas, [])


def _traced(cell: Kernel[..., float], *arguments: Any) -> _Formula:
    formula: _Formula = cell.source.function(*arguments)
    return formula


def _level_kernel(
    name: str, side: int, formulas: dict[int, _Formula], weights: list[str]
) -> Kernel[..., None]:
    """Return a loop over blocks that each have this many rows and columns of the source.

    It takes the source, the terms to fill, the fields of an `Extent`, and the weights.
    """
    uses = Counter(each for formula in formulas.values() for each in formula.inputs)
    repeated = sorted(each for each in uses if uses[each] > 1)  # which are worth a variable

    def loads(move: Sequence[int]) -> list[str]:
        """Load those that lie in the block so many blocks away."""
        return [
            f"{each.name} = {each.element}"
            for each in repeated
            if np.array_equal((each.row // side, each.column // side), move)
        ]

    def stores(down: int) -> list[str]:
        """Compute the terms whose other block is so many rows down."""
        lines = []
        for kind, formula in formulas.items():
            if MOVES[kind, 0] != down:
                continue
            operands = [each.name if uses[each] > 1 else each.element for each in formula.inputs]
            store = [
                *loads(MOVES[kind]),
                f"row_terms[j, {kind}] = {formula.text.format(*operands)}",
            ]
            right = MOVES[kind, 1]
            lines += [f"if {HAS_COLUMN[right]}:", *indented(store)] if right else store
        return lines

    block = stores(down=0)
    if WITHIN not in formulas:
        block = [*loads(MOVES[WITHIN]), *block, "if i < last_row:", *indented(stores(down=1))]

    rows = []
    for row in sorted({each.row for each in uses}):
        index = plus("top", row)
        if row >= side:  # the last row of blocks has nothing below it, and will not read this
            index += " if i < last_row else top"
        rows.append(f"row{row} = source[{index}]")
    parameters = ["source", "terms", *Extent._fields, *weights]
    lines = [
        f"def {name}({', '.join(parameters)}):",
        "    for i in range(down):",
        f"        top = {side} * i",
        *indented(rows, 2),
        "        row_terms = terms[i]",
        "        for j in range(across):",
        f"            left = {side} * j",
        *indented(block, 3),
    ]
    return generated_kernel(name, lines)
