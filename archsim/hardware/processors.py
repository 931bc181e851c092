"""Price counted work as a simple compiler's code would run on a processor."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    model_validator,
)

from archsim.counting import (
    FLOAT64,
    KINDS,
    Array,
    Block,
    Format,
    Operation,
    Profile,
    Work,
    format_named,
    kernel,
)
from archsim.counting.work import ONE_OF_EACH
from archsim.errors import suggestion
from archsim.hardware.catalogue import Model, NotedValue, Part
from archsim.hardware.executors import Executor
from archsim.hardware.quantities import Frequency, Size, parse
from archsim.hardware.riscv.cores import Cache, Core, Cycles, DataCache, Pipeline
from archsim.schema import Schema, key_error

if TYPE_CHECKING:
    from archsim.hardware.riscv.listings import Listing

Placement = Literal["on-chip", "arrays-off-chip", "data-off-chip", "off-chip", "fit"]
AS_NEEDED = BeforeValidator(lambda size: None if size == "as needed" else size)
NONE = BeforeValidator(lambda cache: None if cache == "none" else cache)
CORE_KEYS = ("pipeline", "instruction_cache", "data_cache", "word_cycles")
# The only values that some keys can have with an `isa`.
RV32_KEYS: dict[str, list[object]] = {
    "precision": ["single"],
    "format": ["float64", "float32"],
    "memory": ["on-chip"],
    "scale": [1],
}
OFF_CHIP = {
    "on-chip": (),
    "arrays-off-chip": ("arrays",),
    "data-off-chip": ("arrays", "scalars"),
    "off-chip": ("arrays", "scalars", "code"),
}
ACCESSES = OFF_CHIP["off-chip"]
# The kinds of operation that have a constant operand, and the keys of a cost that depend on it.
WITH_CONSTANT = {kind for kind in KINDS if kind.endswith("_constant")} - {"float_constant"}
FOR_CONSTANTS = ("per_bit", "per_unit", "prefixed", "special")
MULTIPLIER_RULE = (
    "The multiplier's price and power are for a significand of this many bits. Under a format, "
    "they go with the square of that format's."
)
FormatName = Annotated[str, BeforeValidator(lambda name: format_named(str(name)).name)]


class Cost(Schema):
    """The instructions for one kind of operation. A bare number is its `cycles`."""

    cycles: NonNegativeFloat = 0  # of the CPU, while the floating-point unit may still be busy
    joint: NonNegativeFloat = 0  # of both, once the floating-point unit is free
    fpu: NonNegativeFloat = 0  # of the floating-point unit after that, while the CPU goes on
    scalars: NonNegativeFloat = 0  # memory accesses to variables
    arrays: NonNegativeFloat = 0  # memory accesses to arrays and constants
    code: NonNegativeFloat = 0  # bytes fetched
    per_bit: NonNegativeFloat = 0  # cycles for each bit of a constant operand, after its first
    per_unit: NonNegativeFloat = 0  # cycles for each unit of a constant operand
    prefixed: bool = False  # whether a long constant needs prefix instructions
    special: dict[int, "Cost"] = {}  # constants that have cheaper code

    @model_validator(mode="before")
    @classmethod
    def _from_number(cls, given: Any) -> Any:
        return {"cycles": given} if isinstance(given, int | float) else given


class Messages(Schema):
    """Processor cycles spent on communication."""

    start: NonNegativeInt = 0  # at each end of a message
    copy_word: NonNegativeInt = 0  # for each word copied into a buffer, or within a node
    fork: NonNegativeInt = 0  # to do several transfers in parallel
    branch: NonNegativeInt = 0  # for each of them after the first
    choice: NonNegativeInt = 0  # to choose among channels
    guard: NonNegativeInt = 0  # for each channel in a choice, and for its time-out
    forward: NonNegativeInt = 0  # to pass on a message for another node

    @functools.cached_property
    def are_free(self) -> bool:
        """Whether sending and receiving take none of the processor's time."""
        return not (self.start or self.copy_word or self.fork or self.branch)


class Scheduler(Schema):
    """Processor cycles spent on sharing the processor."""

    switch: NonNegativeInt = 0  # when an actor is pre-empted, or its time slice ends
    slice: NonNegativeInt = 0  # an actor yields at the second multiple of this; 0 means never
    timer: NonNegativeInt = 0  # to start waiting for a time


class _Priced(NamedTuple):
    """The cost of one operation, with what its constant operand adds."""

    cost: Cost
    operand_cycles: float = 0
    prefixes: int = 0  # instructions, each of one byte and one cycle


class Processor(Model):
    """A clock, and a price in cycles for each kind of operation. `archsim.processor` makes one.

    Its attributes are the keys of `[machine.processor]`.
    """

    clock: Frequency
    word: Size = parse("4 B", "B")
    precision: Literal["single", "double"] = "single"
    format: FormatName = FLOAT64.name
    links: NonNegativeInt | Literal["unlimited"] = "unlimited"
    capacity: Annotated[Size | None, AS_NEEDED] = None
    on_chip: Size | None = None
    memory: Placement = "on-chip"
    external_cycles: NonNegativeFloat = 0  # extra, for each access off the chip
    scale: PositiveFloat = 1  # multiplies the price of all work
    prefix_bits: int = Field(4, ge=1)
    costs: dict[str, Cost]
    double: dict[str, Cost] = {}  # the costs that differ in double precision
    messages: Messages = Messages()
    scheduler: Scheduler = Scheduler()
    parts: dict[Literal["chip", "memory", "multiplier", "adder"], Part] = {}
    multiplier_bits: int = Field(24, ge=1, le=128)  # of the significand that its price is for
    # With an `isa`, kernels are timed from their machine code, and `costs` serves declared work.
    isa: Literal["rv32im", "rv32imf"] | None = None
    pipeline: Pipeline = Pipeline()
    instruction_cache: Annotated[Cache | None, NONE] = None
    data_cache: Annotated[DataCache | None, NONE] = None
    word_cycles: Cycles = 1  # for the memory to read or write a word

    @model_validator(mode="after")
    def _check_costs(self) -> Self:
        for table in "costs", "double":
            if unknown := getattr(self, table).keys() - {*KINDS, "other"}:
                kind = min(unknown)
                raise key_error(f"{table}.{kind}", f"unknown operation: {suggestion(kind, KINDS)}")
        missing = [kind for kind in KINDS if kind not in self.costs]
        if missing and "other" not in self.costs:
            raise key_error("costs", f"give a cost for {', '.join(missing)}, or one for `other`")
        if self.memory == "fit" and self.on_chip is None:
            raise key_error("on_chip", 'this size is required when memory is "fit"')
        if self.word.value not in (1, 2, 4, 8, 16):
            raise key_error("word", "should be 1, 2, 4, 8 or 16 bytes")
        if self.isa:
            self._check_for_isa()
        return self

    def _check_for_isa(self) -> None:
        hints = {
            "format": ". Write fixed point with integers, as the core would run it",
            "memory": ". Set word_cycles, or a cache",
            "scale": ". Change the clock or the pipeline",
        }
        for key, allowed in RV32_KEYS.items():
            if getattr(self, key) not in allowed:
                choices = " or ".join(map(repr, allowed))
                raise key_error(
                    key, f"{self.isa} code is timed only with {choices}{hints.get(key, '')}"
                )
        if self.word.value != 4:
            raise key_error("word", f"{self.isa} has a word of 4 bytes")

    @functools.cached_property
    def core(self) -> Core | None:
        """What times its machine code, if it has an `isa`."""
        if not self.isa:
            return None
        caches = self.instruction_cache, self.data_cache
        return Core(self.isa == "rv32imf", self.pipeline, *caches, self.word_cycles)

    @functools.cached_property
    def int_bytes(self) -> int:
        """The size of an integer in memory and in messages."""
        return int(self.word.value)

    @functools.cached_property
    def float_bytes(self) -> int:
        """The size of a float in memory and in messages."""
        if self._rounds:
            return math.ceil(self.rounding.bits / 8)
        return 8 if self.precision == "double" else 4

    @functools.cached_property
    def rounding(self) -> Format:
        """The format that `format` names, to which kernels round their floats."""
        return format_named(self.format)

    @functools.cached_property
    def multiplier_scale(self) -> float:
        """The factor by which `format` changes the price and the power of the multiplier."""
        if not self._rounds:
            return 1
        return (self.rounding.significand / self.multiplier_bits) ** 2

    @property
    def _rounds(self) -> bool:
        """The default format stands for no rounding, and so says nothing of the hardware."""
        return self.format != FLOAT64.name

    @property
    def _has_scaled_multiplier(self) -> bool:
        part = self.parts.get("multiplier", Part())
        return self._rounds and bool(part.price or part.power)

    def figures(self, prefix: str = "") -> Iterator[NotedValue]:
        """Yield each key that has a source or an assumption, with `prefix` before its name."""
        yield from super().figures(prefix)
        key = "multiplier_bits"
        if self._has_scaled_multiplier and key not in self.sources | self.assumptions:
            yield NotedValue(prefix + key, str(self.multiplier_bits), "assumption", MULTIPLIER_RULE)

    def executor(self) -> Executor:
        """Return what runs kernels for one node that has this processor."""
        if not self.core:
            return Executor(self.rounding)
        from archsim.hardware.riscv.executors import CoreExecutor  # which loads LLVM

        return CoreExecutor(self.rounding, self.core)

    def count(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Work:
        """Run a kernel on this processor, with any caches empty, and return its `Work`.

        >>> import archsim
        >>> def line(x, slope, offset):
        ...     return slope * x + offset
        >>> ibex = archsim.processor("ibex")
        >>> ibex.cycles(ibex.count(line, 2, 3, 1))  # a call, a product, a sum and a return
        8
        """
        compiled = kernel(function)
        _, call, counts = self.executor().execute(compiled, compiled.arguments(args, kwargs))
        return Work({call.profile: counts})

    def assembly(self, work: Work) -> str:
        """Return the machine code that some `Work` ran, with each instruction's runs and cycles."""
        if not self.core:
            raise ValueError(f"{self.model} has no machine code: it is timed from its `costs`")
        from archsim.hardware.riscv.listings import assembly

        return assembly(self._listings(work))

    def totals(self, work: Work) -> Counter[str]:
        """Return the instructions of some `Work`, and its hits and misses, if it has an `isa`."""
        totals: Counter[str] = Counter()
        for listing, counts in self._listings(work):
            totals.update(listing.totals(counts))
        return totals

    def _listings(self, work: Work) -> list[tuple["Listing", Array]]:
        if not self.core:
            return []
        ran = work.executions.items()
        return [
            (self._listing(profile), counts)
            for profile, counts in ran
            if profile is not ONE_OF_EACH
        ]

    def _listing(self, profile: Profile) -> "Listing":
        from archsim.hardware.riscv.listings import Listing

        if not isinstance(profile, Listing) or profile.core != self.core:
            raise ValueError(
                f"{self.model} is timed from its own machine code, and this work did not run on "
                "it: count it with the processor's `count(kernel, ...)`"
            )
        return profile

    def cycles(self, work: Work, footprint: int = 0) -> int:
        """Return the cycles that some `Work` takes. `footprint` is the bytes of its arrays."""
        placement = self.placement(footprint)
        total = sum(
            float(self.prices(profile, placement).dot(executions))
            for profile, executions in work.executions.items()
        )
        return round(total)

    def seconds(self, work: Work, footprint: int = 0) -> float:
        """Return the time that some `Work` takes."""
        return float(self.cycles(work, footprint) / self.clock.value)

    def prices(self, profile: Profile, placement: Placement) -> Array:
        """Return the cycles of each straight run of a kernel's code."""
        key = profile, placement
        if key in self._prices:
            return self._prices[key]
        if self.core and profile is not ONE_OF_EACH:
            self._prices[key] = self._listing(profile).prices
        else:
            cycles = [sum(self._delays(block, placement)) for block in profile.blocks]
            self._prices[key] = np.array(cycles)
        return self._prices[key]

    def lines(self, work: Work, placement: Placement) -> Counter[tuple[str, str, int]]:
        """Return the cycles of some `Work` by file, kernel and source line."""
        lines: Counter[tuple[str, str, int]] = Counter()
        if self.core:
            for listing, counts in self._listings(work):
                lines += listing.lines(counts)
            return lines
        for block, times in work.blocks():
            delays = self._delays(block, placement)
            for operation, cycles in zip(block.operations, delays, strict=True):
                lines[block.file, block.kernel, operation.line] += round(times * cycles)
        return lines

    def placement(self, footprint: int) -> Placement:
        """Return what is off the chip during a call whose arrays take so many bytes."""
        if self.memory != "fit" or self.on_chip is None:
            return self.memory
        return "on-chip" if footprint <= self.on_chip.value else "arrays-off-chip"

    def changed(self, **keys: Any) -> Self:
        """Return a copy with other values for some attributes, which are not checked."""
        # `model_copy` would carry over the prices that this processor has cached.
        fields = {key: getattr(self, key) for key in type(self).model_fields}
        return self.model_construct(**fields | keys)

    def _idle_keys(self) -> dict[str, str]:
        idle: dict[str, str] = {}
        if not self.isa:
            idle |= dict.fromkeys(CORE_KEYS, "it matters only to a processor that has an isa")
        else:
            for kind in "store", "branch":
                idle[f"pipeline.{kind}.stall"] = f"a {kind} has no result to wait for"
        if self.isa == "rv32im":
            idle |= dict.fromkeys(
                ["pipeline.fpu", "pipeline.fdiv", "pipeline.fdiv_ends_early"], "rv32im has no FPU"
            )
        if self.isa and not self.instruction_cache:
            idle["pipeline.wrong_path"] = "it matters only to an instruction cache"
        if self.memory != "fit":
            idle["on_chip"] = 'it matters only if memory is "fit"'
        if not any(cost.prefixed for cost in self._costs_in_use(WITH_CONSTANT)):
            idle["prefix_bits"] = "no cost of a constant is prefixed"
        if not any(cost.model_dump(exclude_defaults=True) for cost in self._costs_in_use()):
            idle["scale"] = "every cost is 0"
        waiting = self._waiting_accesses()
        if not waiting:
            idle["external_cycles"] = (
                f'with memory "{self.memory}", no cost is of accesses off chip'
            )
            if self.memory != "on-chip":
                idle["memory"] = "it needs external_cycles, and costs that have accesses"
        if self._rounds and not self.double:
            idle["precision"] = "format sets the size of a float, and there are no double costs"
        if not self._has_scaled_multiplier:
            idle["multiplier_bits"] = (
                "it needs a format other than float64, and a multiplier with a price or a power"
            )

        if self.precision == "double":
            idle |= {f"costs.{kind}": f"double.{kind} replaces it" for kind in self.double}
            idle.pop("costs.other", None)
            idle["double.other"] = "give each kind of operation that differs by its name"
        else:
            idle["double"] = 'it matters only if precision is "double"'
        if self.costs.keys() >= set(KINDS):
            idle["costs.other"] = "every kind of operation has a cost of its own"
        on_chip = [access for access in ACCESSES if access not in waiting]
        for table in "costs", "double":
            for kind in getattr(self, table):
                for access in on_chip:
                    idle[f"{table}.{kind}.{access}"] = "these accesses take no external_cycles"
                if kind not in (*WITH_CONSTANT, "other"):
                    for key in FOR_CONSTANTS:
                        idle[f"{table}.{kind}.{key}"] = f"{kind} has no constant operand"
        return idle

    def _costs_in_use(self, kinds: Iterable[str] = KINDS) -> list[Cost]:
        costs = [self._priced(Operation(kind, line=0)).cost for kind in kinds]
        return costs + [special for cost in costs for special in cost.special.values()]

    def _waiting_accesses(self) -> list[str]:
        """Return the kinds of access to memory that can delay an operation."""
        if not self.external_cycles:
            return []
        costs = self._costs_in_use()
        off_chip = OFF_CHIP["arrays-off-chip" if self.memory == "fit" else self.memory]
        return [access for access in off_chip if any(getattr(cost, access) for cost in costs)]

    @functools.cached_property
    def _prices(self) -> dict[tuple[Profile, Placement], Array]:
        return {}

    def _delays(self, block: Block, placement: Placement) -> Iterator[float]:
        """Yield the cycles by which each operation delays the CPU."""
        code_wait, array_wait, scalar_wait = (
            self.external_cycles if kind in OFF_CHIP[placement] else 0
            for kind in ("code", "arrays", "scalars")
        )
        fpu_left = 0.0  # cycles for which the floating-point unit is still busy
        for position, operation in enumerate(block.operations, 1):
            cost, operand_cycles, prefixes = self._priced(operation)
            fetching = code_wait * (cost.code + prefixes) / self.int_bytes
            cycles = cost.cycles + operand_cycles + prefixes + fetching
            if cost.joint or cost.fpu:
                cycles = max(cycles, fpu_left) + cost.joint
                fpu_left = cost.fpu
            else:
                fpu_left -= cycles
            cycles += array_wait * cost.arrays + scalar_wait * cost.scalars
            if position == len(block.operations):
                cycles += max(fpu_left, 0)
            yield self.scale * cycles

    def _priced(self, operation: Operation) -> _Priced:
        cost = self.costs.get(operation.kind) or self.costs["other"]
        if self.precision == "double":
            cost = self.double.get(operation.kind, cost)
        constant = operation.value
        if constant is None:
            return _Priced(cost)

        special = cost.special
        if operation.element:  # the constant is a stride, which is in words where it can be
            sizes = {"float": self.float_bytes, "int": self.int_bytes, "byte": 1}
            constant *= sizes[operation.element]
            if constant % self.int_bytes:
                special = {}
            else:
                constant //= self.int_bytes
        if constant in special:
            return _Priced(special[constant])
        top_bit = max(abs(constant).bit_length() - 1, 0)
        prefixes = max(top_bit // self.prefix_bits, int(constant < 0)) if cost.prefixed else 0
        return _Priced(cost, cost.per_bit * top_bit + cost.per_unit * abs(constant), prefixes)
