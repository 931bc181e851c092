"""Run the very code that is priced on a core's RTL, under the test bench in `models/rtl`."""

import hashlib
import math
import os
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numpy as np

from archsim.counting import FLOAT64, Kernel
from archsim.errors import InputError, SimulationError
from archsim.hardware.riscv.cores import Core
from archsim.hardware.riscv.executors import CoreExecutor
from archsim.hardware.riscv.flow import CALL
from archsim.hardware.riscv.instructions import A0, RA, SP
from archsim.hardware.riscv.linking import CODE
from archsim.hardware.riscv.memory import ARGUMENT_REGISTERS, DATA, FIRST_ARGUMENT, MEMORY, STACK
from archsim.plugins import SHIPPED

BUILD_SCRIPT = SHIPPED / "models" / "rtl" / "build.sh"
LLVM_VERSION = ".".join(map(str, llvm.llvm_version_info))
SINGLE_TOLERANCE = 1e-4  # of a float result, against the host's double
RESET = 0x80
S1 = 9
NOP = 0x00000013
SPIN = 0x0000006F  # j .
FPU_ON = [0x000022B7, 0x3002A073]  # lui t0, 2; csrs mstatus, t0
AGAIN = [0xFFF48493, 0xFA0490E3]  # addi s1, s1, -1; bnez s1, 0x88
KEEP_A0, KEEP_FA0 = 0xFEA12023, 0xFEA12027  # sw a0 and fsw fa0, at FIRST_ARGUMENT
EXIT = [0x800002B7, 0x00A2A023, SPIN]  # lui t0, 0x80000; sw a0, 0(t0), which ends the run


class Trial(NamedTuple):
    """Some calls of a program on the same memory, and what the last of them is priced at."""

    before: bytes  # all of the memory, with the start-up code
    after: bytes  # the arrays, as the translated code leaves them
    result: int | float | None  # the host's, if there is one call and it returns one number
    code_hash: str
    code_bytes: int
    cycles: int
    instructions: int


class Timed(NamedTuple):
    """What the RTL did in the last call."""

    cycles: int
    instructions: int
    agrees: bool  # whether it left the trial's arrays and result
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
    result = call.run(host_counts, *args)
    executor.load(build, arguments, host_counts)

    program = listing.flow.program
    before = bytearray(executor.layout.end)
    before[CODE : CODE + len(program.image)] = program.image
    before[FIRST_ARGUMENT:] = MEMORY.bytes[FIRST_ARGUMENT : len(before)].data
    words = struct.unpack_from(f"<{ARGUMENT_REGISTERS}I", before, FIRST_ARGUMENT)
    keep_result = KEEP_FA0 if core.has_fpu and isinstance(result, float) else KEEP_A0
    start_up = [*calling(words, program.entry, calls, core.has_fpu), keep_result, *EXIT]
    struct.pack_into(f"<{len(start_up)}I", before, 0, *start_up)
    for _ in range(calls):
        counts = host_counts.copy()
        executor.load(build, arguments, counts)
        executor.run(build, counts)
    end_of_arrays = executor.layout.heap[0] or executor.layout.end
    return Trial(
        before=bytes(before),
        after=MEMORY.bytes[DATA:end_of_arrays].tobytes(),
        result=result if calls == 1 and isinstance(result, int | float) else None,
        code_hash=hashlib.sha256(program.image).hexdigest()[:12],
        code_bytes=len(program.image),
        cycles=round(listing.prices.dot(counts)),
        instructions=listing.totals(counts)["instructions"],
    )


def calling(arguments: tuple[int, ...], entry: int, calls: int, has_fpu: bool) -> list[int]:
    """Return the code that calls a program. It reads no data, so the data cache starts empty."""
    code = [SPIN] * (RESET // 4) + _set(S1, calls) + (FPU_ON if has_fpu else []) + _set(SP, STACK)
    for register, word in enumerate(arguments, A0):
        code += _set(register, word)
    distance = entry - CALL
    offset = (distance & 0x7FE) << 20 | (distance & 0x800) << 9 | distance & 0xFF000
    return [*code, *[NOP] * (CALL // 4 - len(code)), offset | RA << 7 | 0x6F, *AGAIN]


def _set(register: int, word: int) -> list[int]:
    """Return a `lui` and an `addi`."""
    upper = word + 0x800 & 0xFFFFF000
    return [
        upper | register << 7 | 0x37,
        (word & 0xFFF) << 20 | register << 15 | register << 7 | NOP,
    ]


def simulator_of(name: str, folder: Path | None = None) -> Path:
    """Return a shipped core's simulator, which is built in a folder, or the cache, if need be."""
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    folder = folder or Path(cache, "archsim", "rtl")
    command = ["bash", str(BUILD_SCRIPT), str(folder), name]
    environment = os.environ | {"PYTHON": sys.executable}
    try:
        built = subprocess.run(command, env=environment, capture_output=True, text=True)
    except FileNotFoundError:
        raise InputError("the simulators need bash, verilator, g++ and make") from None
    if built.returncode:
        raise InputError(built.stderr.strip())
    return folder.absolute() / name / "sim"


def verilator_version() -> str:
    return subprocess.check_output(["verilator", "--version"], text=True).split()[1]


def on_rtl(simulator: Path, core: Core, priced: Trial, trace: Path | None = None) -> Timed:
    """Run a trial on a core's simulator. A trace has each cycle and address."""
    # The buses of a core with caches take two cycles for a word, and those of the others one.
    waits = core.word_cycles - (2 if core.data_cache else 1)
    with tempfile.TemporaryDirectory() as folder:
        before, after = Path(folder, "before"), Path(folder, "after")
        before.write_bytes(priced.before)
        options = [f"+wait={waits}", *([f"+trace={trace}"] if trace else [])]
        command = [*map(str, (simulator, before, after, CALL)), *options]
        ran = subprocess.run(command, capture_output=True, text=True)
        if ran.returncode:
            raise SimulationError(f"{simulator} stopped: {ran.stderr.strip()}")
        memory = after.read_bytes()
    cycles, instructions, seconds = ran.stdout.split()
    arrays = memory[DATA : DATA + len(priced.after)]
    agrees = _with_one_nan(arrays) == _with_one_nan(priced.after) and _has(memory, priced.result)
    return Timed(int(cycles), int(instructions), agrees, float(seconds))


def _with_one_nan(content: bytes) -> bytes:
    """Translated code leaves the host's NaN, which on x86 has the sign that RISC-V's lacks."""
    return content.replace(struct.pack("<I", 0xFFC00000), struct.pack("<I", 0x7FC00000))


def _has(memory: bytes, result: int | float | None) -> bool:
    """Say whether the RTL returned a result."""
    if isinstance(result, float):
        (single,) = struct.unpack_from("<f", memory, FIRST_ARGUMENT)
        return math.isclose(single, result, rel_tol=SINGLE_TOLERANCE)
    (word,) = struct.unpack_from("<I", memory, FIRST_ARGUMENT)
    return result is None or word == result & 0xFFFFFFFF
