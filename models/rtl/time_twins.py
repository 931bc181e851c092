"""Time the C twins of the reference kernels on every configuration's RTL.

    python models/rtl/time_twins.py [SIMULATORS] > models/published/c-cycles.csv

It needs Debian's gcc-riscv64-unknown-elf, picolibc-riscv64-unknown-elf and clang, and what
`archsim validate-cores` needs.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from archsim.analysis import rtl
from archsim.hardware.riscv import bench
from archsim.hardware.riscv.flow import CALL
from archsim.hardware.riscv.linking import CODE
from archsim.hardware.riscv.memory import ALIGNMENT, ARGUMENT_REGISTERS, DATA, STACK

TWINS = Path(__file__).with_name("twins.c")
GNU = "riscv64-unknown-elf-"
COMPILERS = {"gcc": [GNU + "gcc"], "clang": ["clang", "--target=riscv32-unknown-elf"]}
FLAGS = ["-O2", "-mno-relax", "-ffreestanding", "-ffp-contract=off", "-fno-math-errno"]
PICOLIBC = Path("/usr/lib/picolibc/riscv64-unknown-elf/lib")
LAYOUT = f"""SECTIONS {{
    .start 0 : {{ *(.start) }}
    .all {CODE} : {{ *(.text*) *(.rodata* .srodata* .data* .sdata* .bss* .sbss*) }}
    /DISCARD/ : {{ *(.eh_frame) }}
}}"""
INEXACT = {"softmax"}  # whose arrays' last bits depend on the library's exp


def output(*command):
    return subprocess.check_output(list(map(str, command)), text=True).strip()


def passed(arguments, has_fpu):
    """Return the words that C takes as integers, and those that it takes in the FPU's registers."""
    words, floats = [], []
    address = DATA
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            words += address, *argument.shape
            address += argument.nbytes + -argument.nbytes % ALIGNMENT
        elif isinstance(argument, float):
            (floats if has_fpu else words).append(int(np.float32(argument).view(np.int32)))
        else:
            words.append(argument)
    return words, floats


def start_up(function, words, floats, result, has_fpu):
    """Return assembly that calls a function from where the test bench expects."""
    lines = ['.section .start, "ax"', f".org {bench.RESET}", f"li sp, {STACK}"]
    if has_fpu:
        lines += "li t0, 0x2000", "csrs mstatus, t0"
    for k, word in enumerate(floats):
        lines += f"li t0, {word}", f"fmv.w.x fa{k}, t0"
    lines += [f"li a{k}, {word}" for k, word in enumerate(words[:ARGUMENT_REGISTERS])]
    lines += "j 1f", f".org {CALL}", f"1: jal {function}"
    lines.append("fsw fa0, -32(sp)" if has_fpu and isinstance(result, float) else "sw a0, -32(sp)")
    lines += "li t0, 0x80000000", "sw a0, (t0)", "j ."
    return "\n".join(lines) + "\n"


def image_of(function, compiler, assembly, has_fpu):
    isa, abi = ("rv32imf", "ilp32f") if has_fpu else ("rv32im", "ilp32")
    machine = f"-march={isa}", f"-mabi={abi}"
    libraries = (
        PICOLIBC / isa / abi / "libc.a",
        output(GNU + "gcc", *machine, "-print-libgcc-file-name"),
    )
    with tempfile.TemporaryDirectory() as folder:
        script, source, start, twin, elf, image = (
            Path(folder, name) for name in ("a.ld", "a.s", "a.o", "twin.o", "a.elf", "a.bin")
        )
        script.write_text(LAYOUT)
        source.write_text(assembly)
        output(GNU + "as", *machine, "-mno-relax", source, "-o", start)
        output(*compiler, *machine, *FLAGS, f"-DONLY_{function}", "-c", TWINS, "-o", twin)
        options = "-melf32lriscv", "--no-relax", "--no-warn-rwx-segments", "-T", script
        output(GNU + "ld", *options, start, twin, *libraries, "-o", elf)
        output(GNU + "objcopy", "-O", "binary", elf, image)
        return image.read_bytes()


def cycles_of(case, compiler, core, simulator):
    """Run a twin on the arrays of archsim's trial, and check that it gives the same result."""
    own = case.trial(core)
    words, floats = passed(case.make_arguments(), core.has_fpu)
    assembly = start_up(case.name, words, floats, own.result, core.has_fpu)
    image = image_of(case.name, compiler, assembly, core.has_fpu)
    stack = np.array(words[ARGUMENT_REGISTERS:], np.int32).tobytes()
    before = (image.ljust(STACK, b"\0") + stack).ljust(DATA, b"\0") + own.before[DATA:]
    timed = bench.on_rtl(simulator, core, own._replace(before=before))
    if not timed.agrees and case.name not in INEXACT:
        sys.exit(f"the twin of {case.name} leaves another result")
    return timed.cycles


if __name__ == "__main__":
    simulators = rtl.build_simulators(Path(sys.argv[1]) if sys.argv[1:] else None, lambda _: None)
    versions = [f"{name} {output(*command, '-dumpversion')}" for name, command in COMPILERS.items()]
    print("case", "configuration", *versions, sep=",")
    for case in rtl.reference_cases():
        if case.group in (rtl.INTEGER, rtl.FLOAT):
            for name, configuration in rtl.CONFIGURATIONS.items():
                bench_keys = configuration.core(), simulators[configuration.model]
                cycles = [cycles_of(case, command, *bench_keys) for command in COMPILERS.values()]
                print(case.name, name, *cycles, sep=",", flush=True)
