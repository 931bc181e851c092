"""The soft-float and math routines, run as the machine code that is timed, against NumPy."""

import math

import numpy as np
import pytest

import archsim


def on_core(name, kernel, *arrays):
    """Return the last array as a core's own code leaves it."""
    executor = archsim.processor(name).executor()
    call = kernel.call_for_32_bits(arrays, executor.rounding)
    arguments = executor.layout.copy_in(arrays)
    build = executor.build(call, arguments.are_disjoint)
    counts = np.zeros(len(build.listing.blocks), np.int64)
    counts[0] = len(arrays[0])  # in place of a run on the host, which would raise at 1 / 0
    executor.load(build, arguments, counts)
    executor.run(build, counts)
    return arguments.arrays[-1].copy()


@archsim.kernel
def arithmetic(x, y, out):
    for i in range(len(x)):
        a, b = x[i], y[i]
        out[0, i] = a + b
        out[1, i] = a - b
        out[2, i] = a * b
        out[3, i] = a / b
        out[4, i] = np.sqrt(a)
        out[5, i] = (a < b) + 2 * (a <= b) + 4 * (a == b) + 8 * (a > b) + 16 * (a >= b)
        out[6, i] = math.isnan(a) + 2 * math.isinf(a)
        out[7, i] = a % b


def operands():
    random = np.random.default_rng(0)
    x, y = random.integers(0, 2**32, (2, 90_000)).astype(np.uint32)
    y[:30_000] = x[:30_000] ^ y[:30_000] >> random.integers(5, 32, 30_000)  # near each other
    y[:15_000] ^= np.uint32(2**31)
    x[30_000:40_000] &= np.uint32(0x81FFFFFF)  # tiny
    y[35_000:45_000] &= np.uint32(0xBFF00000)  # short, which makes ties
    ends = np.array([0, 1, 0x7FFFFF, 0x800000, 0x3F800000, 0x7F7FFFFF, 0x7F800000, 0x7FC00000])
    pairs = np.reshape(np.meshgrid(*[[*ends, *ends + 2**31]] * 2), (2, -1)).astype(np.uint32)
    return np.hstack([[x, y], pairs]).view(np.float32)


@pytest.mark.parametrize("core", ["ibex", "cv32e40p-fpu"])
def test_arithmetic_is_numpys_bit_for_bit(core):
    x, y = operands()
    out = on_core(core, arithmetic, x, y, np.zeros((8, len(x)), np.float32))
    with np.errstate(all="ignore"):
        order = (x < y) + 2 * (x <= y) + 4 * (x == y) + 8 * (x > y) + 16 * (x >= y)
        kinds = np.isnan(x) + 2 * np.isinf(x)
        expected = np.array([x + y, x - y, x * y, x / y, np.sqrt(x), order, kinds, x % y], "f4")
    is_number = ~np.isnan(expected)
    assert np.array_equal(is_number, ~np.isnan(out))
    assert np.array_equal(out[is_number].view(np.uint32), expected[is_number].view(np.uint32))


@archsim.kernel
def conversions(signed, unsigned, x, out):
    for i in range(len(x)):
        out[0, i] = signed[i]
        out[1, i] = unsigned[i]
        out[2, i] = int(x[i])
        out[3, i] = math.floor(x[i])
        out[4, i] = math.ceil(x[i])
        out[5, i] = round(x[i])
        out[6, i] = np.uint32(2 * abs(x[i]))


@pytest.mark.parametrize("core", ["ibex", "cv32e40p-fpu"])
def test_conversions_are_numpys(core):
    random = np.random.default_rng(0)
    signed = (random.integers(-(2**31), 2**31, 20_000) >> random.integers(0, 32, 20_000)).astype(
        "i4"
    )
    unsigned = signed.view(np.uint32)
    x = (signed / random.choice([1.01, 2, 4, 7], len(signed))).astype(np.float32)
    out = on_core(core, conversions, signed, unsigned, x, np.zeros((7, len(x)), np.float32))
    wholes = [function(x) for function in (np.trunc, np.floor, np.ceil, np.rint)]
    assert np.array_equal(out, np.array([signed, unsigned, *wholes, np.trunc(2 * abs(x))], "f4"))


@archsim.kernel
def functions(wide, unit, out):
    for i in range(len(wide)):
        x, u = wide[i], unit[i]
        positive = math.exp(x)
        out[0, i] = positive
        out[1, i] = math.log(abs(x))
        out[2, i] = math.log2(abs(x))
        out[3, i] = math.log10(abs(x))
        out[4, i] = math.log1p(u)
        out[5, i] = math.sin(x)
        out[6, i] = math.cos(x)
        out[7, i] = math.tan(u)
        out[8, i] = math.atan(x)
        out[9, i] = math.asin(u)
        out[10, i] = math.acos(u)
        out[11, i] = math.sinh(x)
        out[12, i] = math.cosh(x)
        out[13, i] = math.tanh(x)
        out[14, i] = math.atan2(u, x)
        out[15, i] = math.hypot(u, x)
        out[16, i] = abs(x) ** u


def test_the_functions_of_math_are_near_and_the_same_with_an_fpu():
    random = np.random.default_rng(0)
    wide = (random.uniform(-80, 80, 5000) / 4.0 ** random.integers(0, 6, 5000)).astype("f4")
    unit = random.uniform(-1, 1, 5000).astype("f4")
    soft, hard = (
        on_core(core, functions, wide, unit, np.zeros((17, 5000), "f4"))
        for core in ("ibex", "cv32e40p-fpu")
    )
    expected = np.zeros((17, 5000))
    functions(wide, unit, expected)
    assert np.array_equal(soft, hard)
    np.testing.assert_allclose(soft[:2], expected[:2], rtol=2**-23)
    np.testing.assert_allclose(soft, expected, rtol=1e-6, atol=1e-9)
