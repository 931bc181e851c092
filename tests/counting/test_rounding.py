"""Formats round as NumPy and exact fractions do, and overflows are counted by line."""

import math
import operator
from fractions import Fraction

import numpy as np
import pytest

from archsim.counting import Work, format_named, kernel

OPERATORS = operator.add, operator.sub, operator.mul, operator.truediv


@kernel
def arithmetic(x, y, out):
    for i in range(len(x)):
        out[0, i] = x[i] + y[i]
        out[1, i] = x[i] - y[i]
        out[2, i] = x[i] * y[i]
        out[3, i] = x[i] / y[i]
        out[4, i] = math.sqrt(abs(x[i]))


def in_format(name, x, y):
    out = np.zeros((5, len(x)))
    _, call, counts = arithmetic.execute((x, y, out), format_named(name))
    return out, Work({call.profile: counts})


@pytest.mark.parametrize("name", ["float32", "float16"])
def test_floats_are_numpys_bit_for_bit(name):
    bits = np.dtype(name).itemsize * 8
    patterns = np.random.default_rng(0).integers(0, 2**bits, (2, 200_000))
    x, y = patterns.astype(f"uint{bits}").view(name)
    with np.errstate(all="ignore"):
        y[y == 0] = 1
        expected = np.array([*(apply(x, y) for apply in OPERATORS), np.sqrt(abs(x))], float)
        out, work = in_format(name, x.astype(float), y.astype(float))
    is_number = ~np.isnan(expected)
    assert np.array_equal(is_number, ~np.isnan(out))
    assert out[is_number].tobytes() == expected[is_number].tobytes()
    assert work.overflows.total() == np.sum(
        np.isinf(expected[:4]) & np.isfinite(x) & np.isfinite(y)
    )


def test_bfloat16_is_float32_with_its_low_half_rounded_away():
    x = np.random.default_rng(0).normal(size=10_000).astype(np.float32)
    bits = x.view(np.uint32)
    expected = (bits + 0x7FFF + (bits >> 16 & 1) & 0xFFFF0000).view(np.float32)
    out, _ = in_format("bfloat16", x, np.ones(len(x)))
    assert np.array_equal(out[2], expected)


@pytest.mark.parametrize(("integer", "fraction"), [(1, 7), (8, 8), (12, 40), (30, 0)])
def test_fixed_point_is_exact_fractions_rounded_and_saturated(integer, fraction):
    end = 2 ** (integer + fraction - 1)
    random = np.random.default_rng(0)
    steps = random.integers(1 - end, end, (2, 2000)) >> random.integers(0, fraction + 1, (2, 2000))
    steps[1, steps[1] == 0] = 1
    x, y = steps / 2**fraction
    out, work = in_format(f"q{integer}.{fraction}", x, y)
    first_line = arithmetic.source.line + 2
    for line, (apply, row) in enumerate(zip(OPERATORS, out, strict=False), first_line):
        exact = map(apply, map(Fraction, x), map(Fraction, y))
        nearest = [round(number * 2**fraction) for number in exact]
        held = [min(max(number, -end), end - 1) for number in nearest]
        assert (row * 2**fraction).tolist() == held
        assert work.overflows[__file__, "arithmetic", line] == sum(map(operator.ne, held, nearest))


def test_fixed_point_takes_an_integer_operand_exactly():
    @kernel
    def mixed(x, n):
        return x / n, x * 2, x < 1

    result, call, counts = mixed.execute((0.25, 256), format_named("q1.15"))
    assert result == (2**-10, 0.5, True)
    assert not Work({call.profile: counts}).overflows
