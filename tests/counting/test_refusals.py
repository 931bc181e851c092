"""Nothing in a kernel is silently free, and nothing reads stray memory."""

import inspect

import numpy as np
import pytest

from archsim.counting import KernelError, count, kernel

TABLE = np.ones(3)


def helper(x):
    return x


def whole_array(x):
    return x * 2.0


def library_sum(x):
    return np.sum(x)


def method(x):
    return x.sum()


def sliced(x):
    return x[1:]


def comprehension(x):
    return [v for v in x if v]


def undecorated_call(x):
    return helper(x[0])


def global_array(x):
    return TABLE[0]


def matrix_product(x):
    return x @ x


def float_index(x):
    return x[0.5]


UNCOUNTABLE = (
    *(whole_array, library_sum, method, sliced, comprehension),
    *(undecorated_call, global_array, matrix_product, float_index),
)


@pytest.mark.parametrize("function", UNCOUNTABLE)
def test_an_uncountable_construct_is_refused_by_line(function):
    lines, first = inspect.getsourcelines(function)
    with pytest.raises(KernelError, match=f"line {first + 1}, in kernel {function.__name__}") as e:
        count(function, np.ones(3))
    assert lines[1].strip() in str(e.value)


@kernel
def swap(table, i, j):
    table[i, j], table[0, 0] = table[0, 0], table[j][i]


@pytest.mark.parametrize(("i", "j"), [(-1, 0), (0, -1), (2, 0), (0, 2), (0, 3)])
def test_an_index_out_of_range_raises_with_its_line(i, j):
    with pytest.raises(IndexError, match=r"line \d+, in kernel swap: index out of range"):
        swap(np.zeros((2, 3)), i, j)


def test_an_argument_that_is_not_an_array_is_named():
    with pytest.raises(TypeError, match="not a list"):
        swap([[1.0]], 0, 0)
