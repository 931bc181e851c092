"""Time the kernel compiler beside release 0.1.0, which used Numba, and beside Numba itself.

compiler.py [compiling] [reproducing] [running]
"""

import json
import math
import os
import resource
import runpy
import subprocess
import sys
import tempfile
import time
import types
from pathlib import Path

import numba
import numpy as np

ROOT = Path(__file__).parents[2]
KERNELS = ROOT / "models" / "published" / "rtl_kernels.py"
RELEASE = "7d77559"
REPEATS = 7

# Each kernel's first call. The first kernel pays for the imports, and is left out.
COMPILE = """
import json, runpy, sys, time
cases = runpy.run_path(sys.argv[1])["INPUTS"]
seconds = []
for kernel, make_arguments in cases.items():
    arguments = make_arguments()
    start = time.process_time()
    kernel(*arguments)
    seconds.append(time.process_time() - start)
print(json.dumps(seconds[1:]))
"""


def noise(shape, low, high, dtype=np.int32):
    return np.random.default_rng(0).integers(low, high, shape).astype(dtype)


def uniform(shape, low=-1, high=1):
    return np.random.default_rng(0).uniform(low, high, shape)


N = 2_000_000
LARGE = {
    "dot": lambda: (noise(N, -300, 300, np.int64), noise(N, -300, 300, np.int64)),
    "axpy": lambda: (77, noise(N, -9999, 9999), noise(N, -9999, 9999)),
    "fir": lambda: (
        noise(100_031, -8000, 8000, "i2"),
        noise(32, -2000, 2000, "i2"),
        noise(100_000, 0, 1, "i2"),
    ),
    "biquad": lambda: (noise(N, -8000, 8000, "i2"), noise(N, 0, 1, "i2"), 1105, 2210, -18727, 6763),
    "gemm8": lambda: (*noise((2, 200, 200), -128, 128, "i1"), noise((200, 200), 0, 1)),
    "conv3x3": lambda: (
        noise((802, 802), 0, 256, "u1"),
        noise(9, -20, 40, "i1"),
        noise((800, 800), 0, 1, "u1"),
    ),
    "stencil": lambda: tuple(noise((2, 1400, 1400), 0, 9999)),
    "histogram": lambda: (noise(4 * N, 0, 256, "u1"), noise(256, 0, 1)),
    "insertion_sort": lambda: (noise(5000, 0, 99999),),
    "heap_sort": lambda: (noise(100_000, 0, 99999),),
    "crc32_table": lambda: (noise(N, 0, 256, "u1"), noise(256, -(2**31), 2**31)),
    "sieve": lambda: (noise(N, 0, 1, "u1"),),
    "edit_distance": lambda: (*noise((2, 2000), 0, 4, "u1"), noise(2001, 0, 1)),
    "gcd_sum": lambda: tuple(noise((2, 100_000), 1, 2**20)),
    "collatz": lambda: (50_000,),
    "fft": lambda: (*noise((2, 2**16), -8000, 8000, "i2"), *noise((2, 2**15), -11000, 11000, "i2")),
    "sdot": lambda: tuple(uniform((2, N))),
    "saxpy": lambda: (0.7, *uniform((2, N))),
    "matmul": lambda: tuple(uniform((3, 200, 200))),
    "jacobi": lambda: tuple(uniform((2, 1400, 1400))),
    "sfir": lambda: (uniform(200_015), uniform(16), uniform(200_000)),
    "horner": lambda: (uniform(9), *uniform((2, 500_000))),
    "nbody": lambda: (uniform((1000, 4)), uniform((1000, 3))),
    "softmax": lambda: tuple(uniform((2, 10_000, 50))),
    "likelihood": lambda: tuple(uniform((3, N), 20, 900)),
    "field_energy": lambda: (uniform((700, 700)), uniform(6), noise((6, 2), -2, 3), 0.5),
}


def in_each_version(*arguments):
    """Yield Python's output and CPU time with the release and with this tree, and empty caches."""
    with tempfile.TemporaryDirectory() as scratch:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-xC", scratch], input=archive, check=True)
        for tree in scratch, ROOT:
            subprocess.run(
                [sys.executable, "-m", "compileall", "-q", f"{tree}/archsim"], check=True
            )
            with tempfile.TemporaryDirectory() as empty:
                environment = os.environ | {"PYTHONPATH": str(tree), "NUMBA_CACHE_DIR": empty}
                before = children_seconds()
                output = subprocess.check_output(
                    [sys.executable, *arguments], env=environment, cwd=empty, stderr=subprocess.PIPE
                )
                yield output, children_seconds() - before


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def spread(ratios):
    mean = math.exp(np.mean(np.log(ratios)))
    return f"{mean:.2f}× ({min(ratios):.2f} to {max(ratios):.2f})"


def compiling():
    released, now = (
        np.array(json.loads(out)) for out, _ in in_each_version("-c", COMPILE, KERNELS)
    )
    medians = [f"{1000 * np.median(seconds):.0f} ms" for seconds in (released, now)]
    print(f"Compiling a kernel: {medians[0]} and {medians[1]}, {spread(released / now)}")


def reproducing():
    released, now = (seconds for _, seconds in in_each_version("-m", "archsim", "reproduce"))
    print(f"A first reproduce: {released:.1f} s and {now:.1f} s, {released / now:.2f}×")


def with_numba(module):
    """Return a copy of a module's names, with Numba's function for each kernel."""
    names = dict(module)
    for name, value in module.items():
        if hasattr(value, "__wrapped__"):
            function = types.FunctionType(value.__wrapped__.__code__, names)
            names[name] = numba.njit(boundscheck=True)(function)
    return names


def seconds_for(function, make_arguments):
    """Return the time of a call on fresh arguments."""
    arguments = make_arguments()
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def running():
    module = runpy.run_path(str(KERNELS))
    peers = with_numba(module)
    ratios = {"Integer": {}, "Float": {}}
    for name, make_arguments in LARGE.items():
        contenders = module[name].measure, peers[name]
        turns = [[seconds_for(f, make_arguments) for f in contenders] for _ in range(REPEATS)]
        own, peer = np.min(turns, axis=0)
        is_float = any(np.asarray(given).dtype.kind == "f" for given in make_arguments())
        ratios["Float" if is_float else "Integer"][name] = own / peer
    for kind, by_name in ratios.items():
        print(f"{kind} kernels take {spread(list(by_name.values()))} of Numba's time:")
        print("   ", ", ".join(f"{name} {ratio:.2f}" for name, ratio in by_name.items()))


if __name__ == "__main__":
    for part in sys.argv[1:] or ("compiling", "reproducing", "running"):
        globals()[part]()
