"""Run the very code that is priced on a core's RTL, under the test bench in `models/rtl`."""

import hashlib
import struct
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from archsim.counting import FLOAT64, Kernel
from archsim.hardware.riscv.cores import Core
from archsim.hardware.riscv.executors import CoreExecutor
from archsim.hardware.riscv.flow import CALL
from archsim.hardware.riscv.instructions import A0, RA, SP
from archsim.hardware.riscv.linking import CODE
from archsim.hardware.riscv.memory import ARGUMENT_REGISTERS, DATA, FIRST_ARGUMENT, MEMORY, STACK

RESET = 0x80
S1 = 9
NOP = 0x00000013
SPIN = 0x0000006F  # j .
FPU_ON = [0x000022B7, 0x3002A073]  # lui t0, 2; csrs mstatus, t0
# After the call: addi s1, s1, -1; bnez s1, 0x88; lui t0, 0x80000; sw a0, 0(t0), which ends the run.
AGAIN_OR_EXIT = [0xFFF48493, 0xFA0490E3, 0x800002B7, 0x00A2A023, SPIN]


class Trial(NamedTuple):
    """Some calls of a program on the same memory, and what the last of them is priced at."""

    before: bytes  # all of the memory, with the start-up code
    after: bytes  # the arrays, as the translated code leaves them
    code_hash: str
    cycles: int
    instructions: int


class Timed(NamedTuple):
    """What the RTL did in the last call."""

    cycles: int
    instructions: int
    agrees: bool  # whether it left the same arrays as the translated code
    seconds: float  # that Verilator took


def trial(core: Core, kernel: Kernel[..., Any], args: tuple[Any, ...], calls: int = 1) -> Trial:
    """Price a kernel from empty caches, and keep what is needed to run it on RTL."""
    executor = CoreExecutor(FLOAT64, core)
    call = kernel.call_for_32_bits(args, FLOAT64)
    MEMORY.bytes[DATA:] = 0
    arguments = executor.layout.copy_in(args)
    build = executor.build(call, arguments.are_disjoint)
    listing = build.listing
    host_counts = np.zeros(len(listing.blocks), np.int64)
    call.run(host_counts, *args)
    executor.load(build, arguments, host_counts)

    program = listing.flow.program
    before = bytearray(executor.layout.end)
    before[CODE : CODE + len(program.image)] = program.image
    before[FIRST_ARGUMENT:] = MEMORY.bytes[FIRST_ARGUMENT : len(before)].data
    words = struct.unpack_from(f"<{ARGUMENT_REGISTERS}I", before, FIRST_ARGUMENT)
    start_up = _start_up(words, program.entry, calls, core.has_fpu)
    struct.pack_into(f"<{len(start_up)}I", before, 0, *start_up)
    for _ in range(calls):
        counts = host_counts.copy()
        executor.load(build, arguments, counts)
        executor.run(build, counts)
    end_of_arrays = executor.layout.heap[0] or executor.layout.end
    return Trial(
        before=bytes(before),
        after=MEMORY.bytes[DATA:end_of_arrays].tobytes(),
        code_hash=hashlib.sha256(program.image).hexdigest()[:12],
        cycles=round(listing.prices.dot(counts)),
        instructions=listing.totals(counts)["instructions"],
    )


def _start_up(arguments: tuple[int, ...], entry: int, calls: int, has_fpu: bool) -> list[int]:
    """Return the code below a program. It reads no data, so that the data cache starts empty."""
    code = [SPIN] * (RESET // 4) + _set(S1, calls) + (FPU_ON if has_fpu else []) + _set(SP, STACK)
    for register, word in enumerate(arguments, A0):
        code += _set(register, word)
    distance = entry - CALL
    offset = (distance & 0x7FE) << 20 | (distance & 0x800) << 9 | distance & 0xFF000
    return [*code, *[NOP] * (CALL // 4 - len(code)), offset | RA << 7 | 0x6F, *AGAIN_OR_EXIT]


def _set(register: int, word: int) -> list[int]:
    """Return a `lui` and an `addi`."""
    upper = word + 0x800 & 0xFFFFF000
    return [
        upper | register << 7 | 0x37,
        (word & 0xFFF) << 20 | register << 15 | register << 7 | NOP,
    ]


def on_rtl(simulator: Path, core: Core, priced: Trial, trace: Path | None = None) -> Timed:
    """Run a trial on a simulator that `build.sh` made. A trace has each cycle and address."""
    # The buses of a core with caches take two cycles for a word, and those of the others one.
    waits = core.word_cycles - (2 if core.data_cache else 1)
    with tempfile.TemporaryDirectory() as folder:
        before, after = Path(folder, "before"), Path(folder, "after")
        before.write_bytes(priced.before)
        options = [f"+wait={waits}", *([f"+trace={trace}"] if trace else [])]
        command = [*map(str, (simulator, before, after, CALL)), *options]
        cycles, instructions, seconds = subprocess.check_output(command, text=True).split()
        agrees = after.read_bytes()[DATA : DATA + len(priced.after)] == priced.after
    return Timed(int(cycles), int(instructions), agrees, float(seconds))
