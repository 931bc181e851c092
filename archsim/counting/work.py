"""What a kernel did: its blocks of operations, and how often each ran."""

import operator
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from archsim.counting.values import Array
from archsim.errors import suggestion

FLOAT_KINDS = ("mul", "add", "div", "compare", "abs", "sqrt", "exp", "log", "pow", "trig")

# Integer arithmetic as results show it, and the kinds that each name adds up.
INT_KINDS = {
    "int_mul": ("int_mul", "int_mul_constant"),
    "int_add": ("int_add", "int_add_constant"),
    "int_div": ("int_div",),
    "int_shift": ("int_shift", "int_shift_constant"),
    "int_logic": ("int_logic",),
    "int_compare": ("int_order", "int_differ"),
}

KINDS = (
    *FLOAT_KINDS,
    *("int_to_float", "float_to_int"),
    *("float_read", "float_operand", "float_write", "float_copy", "float_constant", "float_zero"),
    *("int_read", "int_write", "int_constant"),
    *("int_add", "int_add_constant", "int_mul", "int_mul_constant", "int_div"),
    *("int_shift", "int_shift_constant", "int_logic", "int_order", "int_differ", "not"),
    *("float_load", "float_store", "int_load", "int_store", "byte_load", "byte_store"),
    *("address", "keep_address", "float_update", "int_update"),
    *("stride", "stride_constant", "later_subscript"),
    *("loop_entry", "loop_step", "branch", "branch_taken", "jump", "call"),
)


class Operation(NamedTuple):
    """One step of a stack machine. `value` is its constant operand, where it has one."""

    kind: str
    line: int
    value: int | None = None
    element: str | None = None  # what a stride steps over: "float", "int" or "byte"


class Block(NamedTuple):
    """Operations that always run together, in the order in which they run."""

    file: str
    kernel: str
    operations: tuple[Operation, ...]
    overflow_line: int | None = None  # if given, the block stands for an overflow on that line


@dataclass(frozen=True, eq=False)
class Profile:
    """The blocks of a kernel and its callees, for one set of argument types and row shapes."""

    blocks: tuple[Block, ...]


ONE_OF_EACH = Profile(tuple(Block("", "declared", (Operation(kind, 0),)) for kind in KINDS))


@dataclass(frozen=True, eq=False, repr=False)
class Work:
    """The exact operations that some kernel calls executed. Two `Work`s add with `+`.

    `count` gives the work of one call, and `Record.work` that of a run. `Processor.cycles` prices
    it.

    >>> import archsim
    >>> work = archsim.Work.of(mul=14, add=9) + archsim.Work.of(add=1)
    >>> work.mul, work.add
    (14, 10)
    """

    executions: Mapping[Profile, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, **operations: int) -> "Work":
        """Return work that is declared, such as `mul=14, add=9`, and not counted."""
        for kind, times in operations.items():
            if kind not in KINDS:
                raise ValueError(f"{kind} is not a kind of operation: {suggestion(kind, KINDS)}")
            if operator.index(times) < 0:
                raise ValueError(f"{kind} cannot be done {times} times")
        return cls({ONE_OF_EACH: np.array([operations.get(kind, 0) for kind in KINDS])})

    def blocks(self) -> Iterator[tuple[Block, int]]:
        """Yield each block that ran, with the number of times that it did."""
        for profile, counts in self.executions.items():
            for block, times in zip(profile.blocks, counts.tolist(), strict=True):
                if times:
                    yield block, times

    @property
    def counts(self) -> Counter[str]:
        """Executed operations by kind: arithmetic, accesses, subscripts, loops and branches."""
        counts: Counter[str] = Counter()
        for block, times in self.blocks():
            for operation in block.operations:
                counts[operation.kind] += times
        return counts

    @property
    def operations(self) -> dict[str, int]:
        """Executed arithmetic by kind: `mul`, `add` and so on, then `int_mul`, `int_add`..."""
        counts = self.counts
        integer = {name: sum(counts[kind] for kind in kinds) for name, kinds in INT_KINDS.items()}
        return {kind: counts[kind] for kind in FLOAT_KINDS} | integer

    @property
    def overflows(self) -> Counter[tuple[str, str, int]]:
        """The floats that were too large for the processor's format, by file, kernel and line."""
        overflows: Counter[tuple[str, str, int]] = Counter()
        for block, times in self.blocks():
            if block.overflow_line is not None:
                overflows[block.file, block.kernel, block.overflow_line] += times
        return overflows

    @property
    def mul(self) -> int:
        """Floating-point multiplications."""
        return self.counts["mul"]

    @property
    def add(self) -> int:
        """Floating-point additions, subtractions and negations."""
        return self.counts["add"]

    @property
    def div(self) -> int:
        """Floating-point divisions."""
        return self.counts["div"]

    def __add__(self, other: "Work") -> "Work":
        merged = dict(self.executions)
        for profile, counts in other.executions.items():
            merged[profile] = merged.get(profile, 0) + counts
        return Work(merged)

    def __repr__(self) -> str:
        done = {kind: times for kind, times in self.operations.items() if times}
        # Beside floating point, integer arithmetic is mostly on subscripts.
        shown = [kind for kind in done if kind in FLOAT_KINDS] or done
        return f"Work({', '.join(f'{kind}={done[kind]}' for kind in shown)})"
