"""Nothing in a kernel is silently free, and nothing reads stray memory."""

import inspect
import runpy
import signal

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


def updated_slice(x):
    x[1:] += 1.0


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
    *(whole_array, library_sum, method, updated_slice, comprehension),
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


def test_failures_inside_compiled_code_name_the_kernel():
    def ratio(x):
        x[0] = x[0] / x[1]

    with pytest.raises(ZeroDivisionError, match="in kernel ratio"):
        count(ratio, np.zeros(2))
    with pytest.raises(KernelError, match=r"in kernel ratio: .* read-only"):
        count(ratio, np.frombuffer(bytes(16)))


def endless(x):
    i = 0
    while i < len(x):
        x[0] += 1


def test_a_signal_interrupts_an_endless_loop():
    count(endless, np.zeros(0))
    previous = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
    x = np.zeros(1)
    with pytest.raises(KeyboardInterrupt):
        count(endless, x)
    signal.signal(signal.SIGVTALRM, previous)
    assert 0 < x[0] < 10**10


def test_an_endless_loop_stops_at_the_limit(monkeypatch):
    def stuck(x):
        while x[0] >= 0:
            x[0] += 1

    monkeypatch.setattr("archsim.counting.library.MAX_TRIPS", 1000)
    with pytest.raises(RuntimeError, match="in kernel stuck: this loop went round 1,000 times"):
        count(stuck, np.zeros(1))


def test_a_function_whose_file_has_since_changed_is_refused(tmp_path):
    (path := tmp_path / "late.py").write_text("def f(x):\n    return x + x\n")
    function = runpy.run_path(str(path))["f"]
    assert kernel(function)(3.0) == 6
    path.write_text("def f(x):\n    return x * x * x\n")
    with pytest.raises(KernelError, match="has changed since f was loaded"):
        kernel(function)


def last_large(x):
    for i in range(len(x)):
        if x[i] > 1:
            value, seen = x[i], 1
    seen += 1
    return value + i + seen if len(x) > 1 and value > 0 else 0.0


@pytest.mark.parametrize("values", [[], [0.0, 0.0], [5.0], [0.0, 3.0, 1.0]])
def test_a_variable_that_was_never_set_raises_as_it_does_in_python(values):
    x = np.array(values)
    try:
        expected = last_large(x)
    except UnboundLocalError:
        with pytest.raises(UnboundLocalError, match="in kernel last_large: `seen` has not been"):
            count(last_large, x)
    else:
        assert kernel(last_large)(x) == expected
