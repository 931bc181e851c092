"""Counts against hand counts, and results against the same function run by Python."""

import math
from typing import NamedTuple

import numpy as np
import pytest
import twins

from archsim.counting import PerLane, Work, count, counted, kernel


@pytest.mark.parametrize(("function", "arguments", "reference"), twins.CASES, ids=twins.NAMES)
def test_counts_equal_those_of_the_emulated_c(function, arguments, reference):
    work = count(function, *arguments())
    assert (work.mul, work.add, work.div) == (reference["mul"], reference["add"], reference["div"])


@kernel
def square(x):
    return x * x


@kernel
def sum_of_positive_squares(values):
    total = 0.0
    for value in values:
        if value <= 0:
            continue
        if value > 100:
            break
        total += square(value)
    return total


def test_counts_follow_the_data():
    result, work = sum_of_positive_squares.measure(np.array([1.0, -2, 3, 200, 5]))
    assert result == 10
    assert (work.mul, work.add, work.counts["compare"]) == (2, 2, 4 + 3)
    assert count(sum_of_positive_squares, np.array([-1.0, -2])).mul == 0


def test_only_the_operands_that_are_evaluated_count():
    @kernel
    def pick(x, y):
        inside = 0.0 < x * 2.0 < y * 3.0
        return x / y if inside or x + y > 9.0 else x - y

    for x, y, expected in (-1.0, 2.0, (1, 2, 0)), (1.0, 2.0, (2, 0, 1)), (9.0, 1.0, (2, 1, 1)):
        result, work = pick.measure(x, y)
        assert result == pick.__wrapped__(x, y)
        assert (work.mul, work.add, work.div) == expected


def test_a_while_loop_tests_once_more_than_it_runs():
    @kernel
    def halvings(x):
        steps = 0
        while x > 1.0:
            x = x / 2.0
            steps += 1
        return steps

    steps, work = halvings.measure(10.0)
    assert (steps, work.div, work.counts["compare"]) == (4, 4, 5)


def test_an_early_return_skips_the_rest():
    @kernel
    def first_above(table, limit):
        for i in range(table.shape[0]):
            row = table[i]
            for j in range(len(row)):
                if row[j] > limit:
                    return i, j
        limit = limit * 2.0
        return -1, -1

    table = np.arange(6.0).reshape(2, 3)
    found, work = first_above.measure(table, 3.5)
    assert (found, work.mul, work.counts["float_load"]) == ((1, 1), 0, 5)
    assert count(first_above, table, 9.0).mul == 1


def test_integer_arithmetic_is_not_floating_point_until_it_meets_a_float():
    @kernel
    def mixed(n):
        total = 0
        for i in range(n):
            total = total + i * 2
        for _ in range(n):
            total = total + 0.5
        return total

    result, work = mixed.measure(4)
    assert (result, work.mul, work.add) == (14.0, 0, 4)


class Line(NamedTuple):
    slope: float
    samples: np.ndarray


def test_named_tuples_allocation_and_library_functions():
    @kernel
    def evaluate(line):
        out = np.zeros(len(line.samples))
        for i in range(len(out)):
            out[i] = max(math.exp(line.slope * line.samples[i]), 1.5)
        return out

    samples = np.array([0, 1, 2], np.uint8)
    out, work = evaluate.measure(Line(0.5, samples))
    np.testing.assert_allclose(out, np.maximum(np.exp(0.5 * samples), 1.5))
    assert (work.counts["exp"], work.mul, work.counts["float_store"]) == (3, 3, 3 + 3)


def test_bytes_do_not_wrap():
    @kernel
    def difference(pixels):
        return pixels[0] - pixels[1]

    assert difference(np.array([1, 200], np.uint8)) == -199


def test_lanes_match_one_call_each():
    rows = np.array([[1.0, -2.0], [3.0, 4.0], [-1.0, -1.0]])
    results, profile, counts = sum_of_positive_squares.measure_lanes(3, PerLane(rows))
    for row, result, lane in zip(rows, results.values, counts, strict=True):
        expected, work = sum_of_positive_squares.measure(row)
        assert result == expected
        assert Work({profile: lane}).counts == work.counts


def test_a_routine_is_counted_by_phase():
    async def routine(runner, x):
        with runner.phase("twice"):
            x = await runner.run(square, await runner.run(square, x))
        return await runner.run(square, x)

    result, phases = counted(routine, 2.0)
    assert result == 256
    assert {name: work.mul for name, work in phases.items()} == {"twice": 2, "main": 1}


def loops_over_elements(x, y):
    total = 0.0
    for i, (a, b) in enumerate(zip(x, y, strict=False)):
        x = y
        total += a * b + i
    for step in (-1.0, 0.5):
        total = total * step
    return total


def library_functions(x, y):
    lowest = float("inf")
    for k in range(len(x)):
        assert x[k] < 100
        lowest = min(lowest, math.hypot(x[k], y[k]) % 2 + math.atan2(x[k], 2**k) * (1.0 / 9.0))
    return lowest


def types_do_not_leak_from_a_branch_that_leaves(x, y):
    total, flags = 0, np.zeros(len(x), dtype=np.bool_)
    for k in range(len(x)):
        scale = 2
        if x[k] > 2:
            scale = 0.5
            flags[k] = True
            continue
        total += scale * k
    return total + (10 if ~flags[2] else 0) + np.zeros(1, dtype=y.dtype)[0]


@pytest.mark.parametrize(
    ("function", "mul", "div"),
    [
        (loops_over_elements, 3 + 2, 0),
        (library_functions, 3 * 4, 3 * 2),
        (types_do_not_leak_from_a_branch_that_leaves, 0, 0),
    ],
)
def test_other_constructs_agree_with_python(function, mul, div):
    arguments = np.array([1.0, 2.0, 3.0]), np.array([4.0, 5.0, 6.0, 7.0])
    result, work = kernel(function).measure(*arguments)
    assert (result, work.mul, work.div) == (pytest.approx(function(*arguments)), mul, div)


@kernel
def clear(row):
    row[:] = 0


def test_a_call_knows_what_it_writes_and_what_it_makes():
    @kernel
    def juggle(read, viewed, passed, pair):
        first, _ = pair
        source, target = read, viewed[1:]
        for n in range(3, 6):
            made = np.zeros_like(read[:n])
            made[0] = source[0]
        target[0] = first[0]
        clear(passed)

    a = np.ones(8, np.int16)
    _, call, counts = juggle.execute((a, a, a, (a, 1)))
    assert call.writes == (False, True, True, False)
    assert [(counts[position], dtype) for position, dtype in call.allocations] == [(5, np.int16)]
