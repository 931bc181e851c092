"""Micro-benchmarks in assembly, on the RTL and as priced. They set what no manual gives.

python micro.py [FOLDER OF SIMULATORS]

It needs binutils-riscv64-unknown-elf. Each figure is the cycles of one trip of a loop.
"""

import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from archsim.analysis.rtl import CONFIGURATIONS
from archsim.counting import FLOAT64, Profile
from archsim.hardware.riscv import bench
from archsim.hardware.riscv.executors import Build, CoreExecutor
from archsim.hardware.riscv.flow import Flow
from archsim.hardware.riscv.linking import CODE, Function, Program
from archsim.hardware.riscv.listings import Listing
from archsim.hardware.riscv.memory import DATA, MEMORY
from archsim.hardware.riscv.pipeline import passages
from archsim.hardware.riscv.translation import translate

TRIPS = 100
GNU = "riscv64-unknown-elf-"
LOOP = """
kernel: mv t5, ra; {before}; li t6, {trips}; j 9f
.balign 32
9: {body}; addi t6, t6, -1; beqz t6, 8f; j 9b
8: mv ra, t5; ret
leaf: ret
"""
CACHED = "vexriscv", "vexriscv-slow"


def times(count, code):
    return "; ".join([code] * count)


def in_lines(position, code, words=1, filler="nop"):
    """Return 8 KiB of code, twice the cache, with something at one position in each line."""
    return times(256, "; ".join([*[filler] * position, code, *[filler] * (8 - words - position)]))


def floats(*numbers):
    words = struct.unpack(f"{len(numbers)}I", struct.pack(f"{len(numbers)}f", *numbers))
    return "; ".join(f"li t0, {word}; fmv.w.x fa{k}, t0" for k, word in enumerate(words))


def benchmarks():
    """Yield a name, the configurations, the code before the loop, and its body."""
    for divisor in 1, 7, 100_000, -1, -8:
        before = f"li a1, 1000000; li a2, {divisor}"
        yield f"divide by {divisor}", ("ibex", "cv32e40p"), before, "div a3, a1, a2"
    yield "call", ("cv32e40p",), "", "call leaf"
    fpu = ("cv32e40p-fpu",)
    for x, y in (1, 3), (0, 3), (1, 2), (3, 2), (255, 256), (1.1, 2):
        yield f"{x} / {y}", fpu, floats(x, y), "fdiv.s fa2, fa0, fa1; fadd.s fa3, fa2, fa2"
    for x in 2, 0, 2.25, 10201:
        yield f"root of {x}", fpu, floats(x), "fsqrt.s fa2, fa0; fadd.s fa3, fa2, fa2"
    for count in 15, 18, 25:
        body = f"fdiv.s fa2, fa0, fa1; {times(count, 'addi a1, a1, 1')}; fsw fa2, 0(a0)"
        yield f"{count} sums during a quotient", fpu, floats(1, 3), body

    yield "load miss", CACHED, "", "addi a0, a0, 32; lw a1, 0(a0)"
    yield "store, then miss", CACHED, "", "addi a0, a0, 32; sw a1, -32(a0); lw a2, 0(a0)"
    yield "store, then load it", CACHED, "", "sw a1, 0(a0); lw a2, 0(a0)"
    for count in 2, 3, 6:
        yield f"{count} stores", CACHED, "", times(count, "sw a1, 0(a0)")
    for code in "nop", "mul a1, a1, a1", "div a1, a1, a1":
        yield f"fetch misses, {code}", CACHED, "", times(2048, code)
    for position in 4, 5, 6:
        load = in_lines(position, "lw a2, 0(a1)", filler="addi a1, a1, 8")
        yield f"load miss at {position} in a line", CACHED, "mv a1, a0", load
        yield f"call at {position}", CACHED, "", in_lines(position, "call leaf", words=2)
        skip = f"{times(position + 1, 'nop')}; bnez t6, 7f; {times(14 - position, 'nop')}; 7:"
        yield f"taken branch at {position + 1}", CACHED, "", times(128, skip)


def assembled(text):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.s").write_text(text)
        for command in (
            "as -march=rv32imf -mabi=ilp32 -mno-relax a.s -o a.o",
            f"ld -melf32lriscv -Ttext={CODE:#x} -e {CODE} a.o -o a.elf",
            "objcopy -O binary a.elf a.bin",
        ):
            subprocess.run((GNU + command).split(), cwd=folder, check=True)
        image = Path(folder, "a.bin").read_bytes()
    leaf = CODE + image.rindex(struct.pack("<I", 0x8067))  # the last `ret`
    functions = Function("kernel", CODE, leaf, False), Function("leaf", leaf, leaf + 4, True)
    return Program(image, CODE, functions, lines=())


def trial_of(program, core):
    """Price a program whose one argument points to 256 KiB of zeros."""
    flow = Flow(program)
    timed = passages(flow, core)
    translation = translate(trial_of, flow, core, timed)
    listing = Listing.of(Profile(()), ("", "", 0), core, flow, timed, translation.events)
    words = [DATA, *[0] * 7]
    MEMORY.pass_words(words)
    counts = np.zeros(len(listing.blocks), np.int64)
    CoreExecutor(FLOAT64, core).run(Build(None, listing, translation), counts)

    before = bytearray(DATA + 2**18)
    before[CODE : CODE + len(program.image)] = program.image
    start_up = [*bench.calling(words, CODE, 1, core.has_fpu), *bench.EXIT]
    struct.pack_into(f"<{len(start_up)}I", before, 0, *start_up)
    cycles = round(listing.prices.dot(counts))
    return bench.Trial(bytes(before), b"", None, "", len(program.image), cycles, instructions=0)


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else None
    print(f"{'':32}{'':14}{'RTL':>10}{'priced':>10}")
    for name, configurations, before, body in benchmarks():
        program = assembled(LOOP.format(before=before, body=body, trips=TRIPS))
        for configuration in configurations:
            core = CONFIGURATIONS[configuration].core()
            simulator = bench.simulator_of(CONFIGURATIONS[configuration].model, folder)
            priced = trial_of(program, core)
            cycles = bench.on_rtl(simulator, core, priced).cycles, priced.cycles
            print(f"{name:32}{configuration:14}", *(f"{each / TRIPS:9.2f}" for each in cycles))
