"""Time a steady `processor.count` beside Verilator on the same call, in CPU time.

riscv.py [--simulators DIR] [reference] [larger]

Verilator's time is its simulation alone, without starting it or loading its memory.
"""

import argparse
import runpy
import time
from pathlib import Path
from statistics import geometric_mean

import numpy as np

import archsim
from archsim.analysis import rtl
from archsim.hardware.riscv import bench

KERNELS = runpy.run_path(str(rtl.PUBLISHED / "rtl_kernels.py"))
REPEATS = 9
TARGET, TARGET_WITH_CACHES = 1000, 500
noise, uniform = KERNELS["noise"], KERNELS["uniform"]

# Some ten to twenty times the work of the reference inputs.
LARGER = {
    "dot": lambda: (noise(1, 100_000, -99, 99), noise(2, 100_000, -99, 99)),
    "fir": lambda: (
        noise(5, 8031, -8000, 8000, np.int16),
        noise(6, 32, -2000, 2000, np.int16),
        np.zeros(8000, np.int16),
    ),
    "gemm8": lambda: (*noise(8, (2, 64, 64), -128, 128, np.int8), np.zeros((64, 64), np.int32)),
    "stencil": lambda: (noise(12, (300, 340), 0, 9999), np.zeros((300, 340), np.int32)),
    "heap_sort": lambda: (noise(16, 12_000, 0, 99999),),
    "sieve": lambda: (np.zeros(200_000, np.uint8),),
    "gcd_sum": lambda: (noise(26, 8000, 1, 1 << 20), noise(27, 8000, 1, 1 << 20)),
    "collatz": lambda: (4000,),
    "matmul": lambda: (*uniform(54, (2, 32, 32), -1, 1), np.zeros((32, 32), np.float32)),
    "nbody": lambda: (uniform(61, (48, 4), 0.1, 4), np.zeros((48, 3), np.float32)),
}
INPUTS = {
    "reference": KERNELS["INPUTS"],
    "larger": {KERNELS[name]: make for name, make in LARGER.items()},
}


def steady_seconds(processor, kernel, make_arguments):
    """Return the median time of a call on fresh arguments, once it is compiled."""
    seconds = []
    for arguments in [make_arguments() for _ in range(REPEATS)]:
        start = time.process_time()
        processor.cycles(processor.count(kernel, *arguments))
        seconds.append(time.process_time() - start)
    return np.median(seconds[1:])


def speed_up(processor, simulator, kernel, make_arguments):
    priced = bench.trial(processor.core, kernel, make_arguments())
    verilator = bench.on_rtl(simulator, processor.core, priced).seconds
    return verilator / steady_seconds(processor, kernel, make_arguments)


def show(title, ratios, target):
    mean = geometric_mean(ratios)
    verdict = "meets" if mean >= target else "MISSES"
    spread = f"({min(ratios):,.0f} to {max(ratios):,.0f})"
    print(f"  {title:16}{mean:7,.0f}× {spread:20} {verdict} {target:,}×", flush=True)


def compare(inputs, simulators):
    without_caches, with_caches = [], []
    for name, (model, word_cycles) in rtl.CONFIGURATIONS.items():
        processor = archsim.processor(model, word_cycles=word_cycles)
        ratios = [speed_up(processor, simulators[model], *case) for case in inputs.items()]
        show(name, ratios, TARGET_WITH_CACHES if processor.data_cache else TARGET)
        (with_caches if processor.data_cache else without_caches).extend(ratios)
    show("Without caches", without_caches, TARGET)
    show("With caches", with_caches, TARGET_WITH_CACHES)
    print(f"  {'All':16}{geometric_mean(without_caches + with_caches):7,.0f}×")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(INPUTS))
    parser.add_argument("--simulators", type=Path)
    options = parser.parse_args()
    built = rtl.build_simulators(options.simulators, lambda _: None)
    for part in options.parts:
        print(f"{len(INPUTS[part])} kernels on the {part} inputs, as a geometric mean:")
        compare(INPUTS[part], built)
