"""Run a kernel on the host for its answer, and its machine code on a copy for its time."""

import ctypes
import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np

from archsim.counting import Array, Format, Kernel, KernelError, PerLane, Profile
from archsim.counting.builds import Call
from archsim.counting.values import held
from archsim.hardware.executors import Executor
from archsim.hardware.riscv.cores import Cache, Core
from archsim.hardware.riscv.flow import Flow
from archsim.hardware.riscv.linking import CODE, Program, program_of
from archsim.hardware.riscv.listings import Listing
from archsim.hardware.riscv.memory import MEMORY, STACK, Arguments, Layout
from archsim.hardware.riscv.pipeline import Passage, passages
from archsim.hardware.riscv.translation import Setting, Translation, translate

R = TypeVar("R")
# Single precision can take another path than the host did, and may never leave it.
SPARE_TRIPS = 100  # of any one loop, for each block that the host ran
SPARE_HEAP = 16  # times the most that each expression made at once
MAX_CODE_BYTES = STACK // 2
NO_LINE = -1  # a tag that no address has


class Build(NamedTuple):
    """A kernel's machine code for one core and one set of types."""

    call: Call  # whose profile is the listing
    listing: Listing
    translation: Translation


class CoreExecutor(Executor):
    """One node's core, whose caches stay warm from call to call."""

    def __init__(self, rounding: Format, core: Core) -> None:
        super().__init__(rounding)
        self.core = core
        self.has_state = any(core.caches)
        self.layout = Layout(int(core.data_cache.size.value) if core.data_cache else 0)
        self.generation = 0
        self.setting = Setting()
        if code := core.instruction_cache:
            self.code_tags = _tags(code)
            self.setting.code_tags = self.code_tags.ctypes.data
            self.setting.code_set_mask = code.sets - 1
        if data := core.data_cache:
            self.data_tags = _tags(data)
            self.setting.data_tags = self.data_tags.ctypes.data
            self.setting.data_set_mask = data.sets - 1
        self.code_offsets: dict[bytes, int] = {}  # each program follows the one before
        self.code_end = 0
        self.builds: dict[tuple[Call, bool], Build] = {}
        self.latest: Build | None = None

    def execute(self, kernel: Kernel[..., R], args: tuple[Any, ...]) -> tuple[R, Call, Array]:
        return kernel.executed_by(self._execute, args)

    def _execute(self, kernel: Kernel[..., R], args: tuple[Any, ...]) -> tuple[R, Call, Array]:
        call = kernel.call_for_32_bits(args, self.rounding)
        arguments = self.layout.copy_in(args)
        build = self.build(call, arguments.are_disjoint)
        counts = np.zeros(len(build.listing.blocks), np.int64)
        result = call.run(counts, *args)
        self.load(build, arguments, counts)
        self.run(build, counts)
        return result, build.call, counts

    def build(self, call: Call, are_disjoint: bool) -> Build:
        key = call, are_disjoint
        if key not in self.builds:
            shared = call.cores
            if (self.core, are_disjoint) not in shared:
                shared[self.core, are_disjoint] = _built(call, self.core, are_disjoint)
            self.builds[key] = shared[self.core, are_disjoint]
        return self.builds[key]

    def load(self, build: Build, arguments: Arguments, counts: Array) -> None:
        """Finish the memory for a call, given the host's counts."""
        words = arguments.words
        if build.call.typing.allocating:
            made = build.call.allocations
            size = sum(int(counts[k]) * held(dtype).itemsize + 32 for k, dtype in made)
            words = [*words, *self.layout.heap_of(SPARE_HEAP * size)]
        MEMORY.pass_words(words)
        MEMORY.load(CODE, build.listing.flow.program.image)

    def run(self, build: Build, counts: Array) -> None:
        """Run the program that is loaded, and put its counts after the host's."""
        listing = build.listing
        host_blocks = len(listing.source.blocks)
        setting = self.setting
        setting.memory = MEMORY.address
        setting.mask = MEMORY.mask
        setting.counts = ctypes.addressof(ctypes.c_char.from_buffer(counts.data, 8 * host_blocks))
        setting.limit = SPARE_TRIPS * (sum(counts.data[:host_blocks]) + 100)
        if self.has_state:
            setting.code_offset = self.warm_up(build)
        if stopped_at := build.translation.run(ctypes.addressof(setting)):
            _refuse(listing, stopped_at)

    def warm_up(self, build: Build) -> int:
        """Drop what the data cache should not hold. Return the distance to this node's code."""
        program = build.listing.flow.program
        if self.core.data_cache and self.generation != self.layout.generation:
            self.generation = self.layout.generation
            self.data_tags.fill(NO_LINE)
        elif self.core.data_cache and build is not self.latest:  # the last program's constants
            end = MAX_CODE_BYTES // self.core.data_cache.line_bytes
            self.data_tags[self.data_tags < end] = NO_LINE
        self.latest = build
        if self.core.instruction_cache and program.image not in self.code_offsets:
            self.code_offsets[program.image] = self.code_end
            size = len(program.image)
            self.code_end += size + -size % self.core.instruction_cache.line_bytes
        return self.code_offsets.get(program.image, 0)

    def execute_lanes(
        self, kernel: Kernel[..., Any], lanes: int, args: tuple[Any, ...]
    ) -> tuple[PerLane, Profile, Array]:
        raise KernelError(
            f"{kernel.source.name} cannot run on an actor array of RISC-V cores: give each core a "
            "node, or give the array's cells a processor that has `costs`"
        )


def _tags(cache: Cache) -> Array:
    return np.full(cache.sets * cache.ways, NO_LINE, np.int32)


def _built(call: Call, core: Core, are_disjoint: bool) -> Build:
    source = call.typing.program.source
    program = program_of(call.typing, core.has_fpu, are_disjoint)
    if len(program.image) > MAX_CODE_BYTES:
        source.refuse(source.line, f"its machine code is over {MAX_CODE_BYTES:,} bytes: split it")
    flow, timed, translation = _translated(source.function, program, core)
    kernel = source.file, source.name, source.line
    listing = Listing.of(call.profile, kernel, core, flow, timed, translation.events)
    return Build(dataclasses.replace(call, profile=listing), listing, translation)


@functools.lru_cache(maxsize=1024)  # calls on rows of different lengths share one
def _translated(
    function: Callable[..., Any], program: Program, core: Core
) -> tuple[Flow, list[Passage], Translation]:
    flow = Flow(program)
    timed = passages(flow, core)
    return flow, timed, translate(function, flow, core, timed)


def _refuse(listing: Listing, address: int) -> NoReturn:
    file, kernel, line = listing.source_lines().get(address, listing.kernel)
    place = f"{file}, line {line}, in kernel {kernel}"
    (block,) = (each for each in listing.flow.blocks.values() if each.last.address == address)
    if block.function.name == "allocate":
        raise MemoryError(f"{place}: the arrays that it makes do not fit in this processor's heap")
    what = "this fails" if block.last.kind in ("trap", "jalr") else "this loop does not end"
    raise KernelError(
        f"{place}: in this processor's single precision, {what}, unlike with doubles: loosen a "
        "tolerance, or scale the numbers"
    )
