"""Random kernels against CPython running the same source: results, arrays, errors and counts."""

import linecache
import math
import random
import re
import runpy
import traceback
from collections import Counter

import numpy as np
import pytest
from counting.interpreted import InFractions, InNumPy, Interpreter, TooLong, instrumented
from counting.random_programs import SPECIALS, Program, float_program

from archsim.counting import Work, format_named, kernel

RUNS = 24  # of each program
ERRORS = ArithmeticError, LookupError, ValueError
# A loop that ends so may run on after a number that does not fit, and meet another error first.
STORE = re.compile(r"^ +[^ ]+(\[|, )n\d+\] [-+^&]?= ")
FORMATS = ["float32", "float16", "q8.8", "q1.15", "q3.2", "q16.16", "q4.49", "q27.26"]


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))


def load(text, file):
    """Return a program's kernel, and its code for an `Interpreter`."""
    text = "TAPS = (1, 4, -2)\n" + text
    file.write_text(text)
    names = runpy.run_path(str(file), {"kernel": kernel, "math": math, "np": np})
    return names["main"], instrumented(text, str(file))


def exactly(values):
    """Return what tells -0.0 from 0.0 and 1 from 1.0, and makes NaN equal itself."""
    return [
        f"{each.dtype} {each.tolist()}" if isinstance(each, np.ndarray) else repr(each * 1)
        for each in values
    ]


def interpret(interpreter, arguments, file):
    """Return the results, or else the type of the error and its line."""
    try:
        return exactly(interpreter.main(*arguments))
    except ERRORS as error:
        frames = traceback.extract_tb(error.__traceback__)
        return type(error), [frame.lineno for frame in frames if frame.filename == str(file)][-1]


def execute(main, arguments, format="float64"):
    """Return the same of a kernel, with its work."""
    try:
        results, call, counts = main.execute(arguments, format_named(format))
    except ERRORS as error:
        return (type(error), int(re.search(r", line (\d+), in kernel", str(error))[1])), None
    return exactly(results), Work({call.profile: counts})


def check_program(seed, folder):
    """Return how many runs of a program ended in each way."""
    program = Program(seed)
    file = folder / f"program_{seed}.py"
    main, code = load(program.text, file)
    endings = Counter()
    for run in range(seed * RUNS, (seed + 1) * RUNS):
        ours, pythons = program.arguments(run), program.arguments(run)
        context = f"{file}, run {run}: {exactly(ours)}"
        python = Interpreter(code)
        found, work = execute(main, ours)
        try:
            expected = interpret(python, pythons, file)
        except TooLong:
            endings["too long"] += 1
            continue
        if found in [(OverflowError, line) for line in python.too_large]:
            endings["too large"] += 1
            continue
        if expected[0] is OverflowError and STORE.search(linecache.getline(str(file), expected[1])):
            assert not work, context
            endings[OverflowError] += 1
            continue
        assert found == expected, context
        assert exactly(ours) == exactly(pythons), context
        # What may be an integer or a float is counted as a float, which one run cannot tell.
        if work and not program.has("mixing"):
            assert +Counter(work.operations) == python.counts, context
            endings["counted"] += 1
        endings["value" if work else found[0]] += 1
    return endings


def check_format(format, seed, folder):
    """Return how many runs of a float program gave values, and how many results overflowed."""
    file = folder / f"floats_{seed}.py"
    main, code = load(float_program(seed), file)
    is_fixed = format.startswith("q")
    largest = format_named(format).largest
    draw = random.Random(seed)

    def number():
        sizes = [1, 1, 1, largest**0.5, largest * 1.2, 1 / largest]
        full = draw.uniform(-1, 1) * draw.choice(sizes)
        short = draw.randint(-64, 64) / 2 ** draw.randint(0, 12)  # these make ties
        return draw.choice([full] * 6 + [short] * 3 + [full if is_fixed else draw.choice(SPECIALS)])

    endings = Counter()
    for _ in range(RUNS):
        u, x, y = np.array([number() for _ in range(4)]), number(), number()
        ours, pythons = np.zeros((2, len(u), 2))
        context = f"{file} in {format}: {exactly([u, x, y])}"
        python = (InFractions if is_fixed else InNumPy)(code, format)
        found, work = execute(main, (u, ours, x, y), format)
        assert found == interpret(python, (u, pythons, x, y), file), context
        assert exactly([ours]) == exactly([pythons]), context
        if work:
            overflows = {line: times for (_, _, line), times in work.overflows.items()}
            assert overflows == python.overflows, context
            endings.update(value=1, overflows=sum(overflows.values()))
    return endings


def test_random_programs_do_what_python_does(tmp_path):
    endings = sum((check_program(seed, tmp_path) for seed in range(56)), Counter())
    assert endings["value"] > 500
    assert endings["counted"] > 150
    assert endings["too large"] + endings["too long"] < 200
    assert all(
        endings[error] for error in (OverflowError, ZeroDivisionError, IndexError, ValueError)
    )


@pytest.mark.parametrize("format", FORMATS)
def test_random_float_programs_round_as_numpy_and_fractions_do(format, tmp_path):
    first = 5 * FORMATS.index(format)
    endings = sum((check_format(format, first + k, tmp_path) for k in range(5)), Counter())
    assert endings["value"] > 30
    assert endings["overflows"] > 10
