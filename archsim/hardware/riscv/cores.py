"""A core's timings, as data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Self

from pydantic import Field, model_validator

from archsim.hardware.quantities import Size, parse
from archsim.schema import Schema, key_error

MAX_CACHE_BYTES = 2**22
Cycles = Annotated[int, Field(ge=1, le=10_000)]
Delay = Annotated[int, Field(ge=0, le=10_000)]


class Timing(Schema):
    """One kind of instruction."""

    cycles: Cycles = 1
    stall: Delay = 0  # of the next instruction, if that needs its result


class Pipeline(Schema):
    """The cycles of a core that issues one instruction at a time, in order."""

    alu: Timing = Timing()
    shift: Timing = Timing()
    mul: Timing = Timing()
    mulh: Timing = Timing()
    div: Timing = Timing()
    load: Timing = Timing()
    store: Timing = Timing()
    branch: Timing = Timing()
    jal: Timing = Timing()
    jalr: Timing = Timing()
    fpu: Timing = Timing()
    fdiv: Timing = Timing()  # or a square root. The whole FPU waits for its result.
    # What a branch adds. One that goes forwards and is not taken adds nothing.
    forward_taken: Delay = 0
    backward_taken: Delay = 0
    backward_not_taken: Delay = 0
    jalr_stall: Delay = 0  # more, when a jalr needs a result
    call_stall: Delay = 0  # more again, when that jalr links into the register that it reads
    divisor_zeros: bool = False  # whether a division adds a cycle for each leading zero
    fdiv_ends_early: bool = False  # whether an exact float quotient or root is ready sooner
    wrong_path: Annotated[int, Field(ge=0, le=8)] = (
        0  # instructions fetched past a mispredicted jump
    )


class Cache(Schema):
    """A cache that replaces the line that was used least recently."""

    size: Size
    line: Size = parse("32 B", "B")
    ways: int = Field(1, ge=1, le=64)
    miss: Delay = 0  # cycles, besides those of the line's words

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        line, size = self.line.value, self.size.value
        if line not in (4, 8, 16, 32, 64, 128, 256):
            raise key_error("line", "should be a power of two from 4 to 256 bytes")
        sets = size / line / self.ways
        if sets < 1 or sets != int(sets) or int(sets).bit_count() > 1 or size > MAX_CACHE_BYTES:
            raise key_error(
                "size",
                f"should be the line of {self.line} × {self.ways} ways × a power of two, up to "
                f"4 MiB, and this is {size} bytes (1 KiB is 1,024, and 1 kB is 1,000)",
            )
        return self

    @property
    def line_bytes(self) -> int:
        return int(self.line.value)

    @property
    def sets(self) -> int:
        return int(self.size.value) // self.line_bytes // self.ways


class DataCache(Cache):
    """A cache that writes through, and does not fetch a line to write to it."""

    store_queue: int = Field(1, ge=1, le=16)  # stores that may wait for the memory
    replay: Delay = 0  # cycles lost by loading what one of the last two cycles stored


@dataclass(frozen=True)
class Core:
    """All that the cycles of some machine code depend on."""

    has_fpu: bool
    pipeline: Pipeline
    instruction_cache: Cache | None
    data_cache: DataCache | None
    word_cycles: int  # for the memory to read or write one word

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Hashing the tables takes longer than a small kernel does."""
        return hash((self.has_fpu, self.pipeline, self.caches, self.word_cycles))

    @property
    def caches(self) -> tuple[Cache | None, DataCache | None]:
        return self.instruction_cache, self.data_cache

    def miss_cycles(self, cache: Cache) -> int:
        """Return the cycles that it takes to fetch a line."""
        return cache.line_bytes // 4 * self.word_cycles + cache.miss
