"""A kernel gives Python's value, or an error that names its line."""

import math
import tracemalloc
from typing import NamedTuple

import numpy as np
import pytest

from archsim.counting import KernelError, count, kernel

MASK = 2**64 - 1


def cordic_sine(angle):
    x, y = 0.6072529350088813, 0.0
    for i in range(24):
        d = 1.0 if angle > 0 else -1.0
        x, y = x - d * y * 2**-i, y + d * x * 2**-i
        angle -= d * math.atan(2**-i)
    return y


def powers(k):
    return math.pow(2, k), math.pow(k, 4)


def power_mod(base, exponent, modulus):
    result = 1
    while exponent:
        if exponent & 1:
            result = result * base % modulus
        base, exponent = base * base % modulus, exponent >> 1
    return result


def largest(values):
    _max = 0
    for _offset in values:
        _max = max(_max, int(_offset))
    return _max


def least(values):
    best = math.inf
    for value in values:
        if value < best:
            best = int(value)
    return best


def fnv(data):
    state = 14695981039346656037
    for byte in data:
        state = (state ^ int(byte)) * 1099511628211 & MASK
    return state % 1000, state


def splitmix(seed, draws):
    z = 0
    for _ in range(draws):
        seed = (seed + 0x9E3779B97F4A7C15) % 2**64
        z = (seed ^ seed >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return (z ^ z >> 31) / 2**64


def xorshift(state, draws):
    for _ in range(draws):
        state ^= state << 13
        state &= MASK
        state ^= state >> 7
        state = (state ^ state << 17) & MASK
    return state


def slices(a):
    out = np.zeros((3, 4), a.dtype)
    out[0] = a[:4]
    out[1, ::-1] = a[1:9:2]
    out[2, 1:] = a[-1]
    out[:, 1:3] = out[:, 0:2]
    return out[::2, 1:]


def flags(x, limit=3, *, strict=False):
    is_over = x > limit if strict else x >= limit
    return is_over, not is_over, is_over + is_over


def casts(x):
    return np.int16(x), np.float32(x), np.bool_(x), np.uint8(x / 100)


def neighbours(image, i, j):
    total = 0
    for di, dj in (-1, 0), (1, 0), (0, -1), (0, 1):
        if dj == 1 and j == 3:
            continue
        total += image[i + di, j + dj]
    return total


def power(base, exponent):
    return base**exponent


def aligned(addresses, mask):
    return int(addresses[0]) + 1 & mask


def up_to_a_zero(values):
    total = 0
    for i in range(10**18):
        if values[i] == 0:
            break
        total += values[i]
    return total


def endless(n):
    x = 0
    if n:
        x = 1.5
        while True:
            return x
    return x


def reused_names(pairs, values):
    total = 0.0
    for row in pairs:
        first, second = row
        total += first * second
    for row in values:
        total += row
    return total


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (cordic_sine, [0.5]),
        (powers, [-3]),
        (powers, [70]),
        (power, [3, 39]),
        (up_to_a_zero, [np.array([1, 2, 0], np.int32)]),
        (endless, [1]),
        (power, [-1, 10**12 + 1]),
        (aligned, [np.array([2**63 + 9], np.uint64), -4]),
        (reused_names, [np.arange(6).reshape(3, 2), np.ones(2)]),
        (power_mod, [3, 10**6, 10**10 + 19]),
        (largest, [np.array([2**63 + 5, 7], np.uint64)]),
        (least, [np.array([2**60 + 3, 2**60 + 1])]),
        (fnv, [np.frombuffer(b"archsim", np.uint8)]),
        (splitmix, [42, 100]),
        (xorshift, [88172645463325252, 100]),
        (slices, [np.arange(10, dtype=np.int16)]),
        (flags, [3]),
        (flags, [3, 4]),
        (casts, [300.7]),
        (neighbours, [np.arange(16).reshape(4, 4), 2, 3]),
    ],
)
def test_it_gives_pythons_value(function, arguments):
    np.testing.assert_equal(kernel(function)(*arguments), function(*arguments))


def test_keywords_and_booleans():
    assert kernel(flags)(3, strict=True) == (False, True, 0)
    assert [type(each) for each in kernel(flags)(x=3)] == [bool, bool, int]


def factorial(n):
    product = 1
    for k in range(1, n + 1):
        product *= k  # here
    return product


def total_from(start, values):
    for value in values:
        start += value  # here
    return start


def brighten(image):
    for i in range(len(image)):
        image[i] += 100  # here


def scale(image, gain):
    image[0] = image[0] * gain  # here


def shift(x, k):
    return x << k  # here


def whole(x):
    return round(x)  # here


def root(x):
    return math.sqrt(x)  # here


def logarithm(x):
    return math.log(x)  # here


def inverse(base, k):
    return base**k  # here


def paired(a, b):
    for _ in zip(a, b, strict=True):  # here
        pass


def found(values):
    for value in values:
        if value > 100:
            _found = value
    return _found  # here


@pytest.mark.parametrize(
    ("function", "arguments", "error"),
    [
        (factorial, [25], OverflowError),
        (total_from, [2**63 - 200, np.full(3, 100, np.uint8)], OverflowError),
        (brighten, [np.array([100, 200], np.uint8)], OverflowError),
        (scale, [np.array([200], np.uint8), -1.0], OverflowError),
        (shift, [1, 70], OverflowError),
        (shift, [1, -1], ValueError),
        (whole, [math.nan], ValueError),
        (whole, [1e19], OverflowError),
        (root, [-1.0], ValueError),
        (logarithm, [0.0], ValueError),
        (inverse, [3, -1], ValueError),
        (inverse, [3, 40], OverflowError),
        (paired, [np.ones(5), np.ones(3)], ValueError),
        (found, [np.ones(3)], UnboundLocalError),
    ],
)
def test_or_else_an_error_names_the_line(function, arguments, error):
    compiled = kernel(function)
    lines = enumerate(compiled.source.text.splitlines(), compiled.source.line)
    (line,) = (number for number, text in lines if text.endswith("# here"))
    with pytest.raises(error, match=f"line {line}, in kernel {function.__name__}"):
        compiled(*arguments)


def test_a_sum_is_exact_up_to_the_largest_integer():
    values = np.full(1000, 255, np.uint8)
    assert kernel(total_from)(2**63 - 1 - 255_000, values) == 2**63 - 1


def test_a_number_that_does_not_fit_is_never_stored():
    image = np.array([100, 200], np.uint8)
    with pytest.raises(OverflowError):
        kernel(brighten)(image)
    assert image.tolist() == [200, 200]


def test_an_unrolled_loop_has_no_steps_and_no_tests_of_its_constants():
    counts = count(neighbours, np.ones((4, 4)), 1, 1).counts
    assert (counts["loop_step"], counts["add"], counts["int_order"]) == (0, 4, 1)


def test_arrays_made_in_a_loop_are_freed():
    @kernel
    def churn(trips):
        kept = np.zeros(1000)
        for i in range(trips):
            made = np.full(1000, kept[0] + 1)
            if i % 2:
                kept = made
        return kept

    churn(1)
    tracemalloc.start()
    last = churn(20_000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert last.tolist() == [10_000] * 1000
    assert peak < 100_000


class Parts(NamedTuple):
    row: np.ndarray
    first: float


def test_a_returned_view_is_of_the_argument():
    @kernel
    def last_row(parts):
        return parts, parts.row[::-2]

    row = np.arange(5.0)
    parts, view = last_row(Parts(row, 1.0))
    view[0] = 9
    assert (type(parts), view.tolist(), row[4]) == (Parts, [9, 2, 0], 9)
    assert parts.row is row


def test_a_read_only_array_is_not_written():
    with pytest.raises(KernelError, match="read-only"):
        kernel(brighten)(np.frombuffer(b"a", np.uint8))


def test_a_wide_sum_needs_no_c_library():
    @kernel
    def accumulate(totals, j, n):
        for _ in range(n):
            totals[0] += (j & 0xFFFFFFFF) | 3

    totals = np.zeros(1, np.uint64)
    accumulate(totals, np.int64(4), 3)
    assert totals[0] == 21


def test_a_loop_over_a_long_constant_tuple_stays_a_loop():
    pairs = tuple((k, k / 2) for k in range(1000))

    @kernel
    def weighted(x):
        total = 0.0
        for k, weight in pairs:
            total += weight * x if k % 3 else 0.0
        return total

    result, work = weighted.measure(2.0)
    assert (result, work.counts["loop_step"]) == (weighted.__wrapped__(2.0), 1000)
