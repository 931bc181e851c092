"""Prices, against the reference kernels and instruction counts made by hand."""

import numpy as np
import pytest
import twins

import archsim
from archsim import InputError, Work, count, kernel

PLACEMENTS = {
    "on-chip": "cycles",
    "arrays-off-chip": "cycles_e3_arrays",
    "data-off-chip": "cycles_e3_data",
    "off-chip": "cycles_e3_all",
}


@pytest.fixture(scope="module")
def references():
    return [
        (count(function, *arguments()), figures) for function, arguments, figures in twins.CASES
    ]


@pytest.mark.parametrize(("memory", "column"), PLACEMENTS.items())
def test_the_t800_is_within_its_stated_error(references, memory, column):
    t800 = archsim.processor("t800-20", memory=memory)
    errors = np.abs([t800.cycles(work) / figures[column] - 1 for work, figures in references])
    assert errors.mean() < 0.05
    assert errors.max() < 0.15


@kernel
def scale(x, a):
    for i in range(len(x)):
        x[i] = x[i] * a


def cycles_an_element(**keys):
    t800 = archsim.processor("t800-20", **keys)
    short, long = (t800.cycles(count(scale, np.ones(n), 2.0)) for n in (100, 200))
    return (long - short) / 100


def test_one_loop_by_hand():
    # The step; an index and a load; a fused multiply; an index, an address and a store, of which
    # all but the last two cycles run while the unit multiplies.
    assert cycles_an_element(memory="on-chip") == 17 + (2 + 9.5) + 4 + max(2 + 7.5, 11) + 2
    double = cycles_an_element(memory="on-chip", precision="double")
    assert double == 17 + (2 + 11.5) + 5 + max(2 + 9.5, 18) + 3


def test_each_external_access_costs_its_extra_cycles():
    on_chip = cycles_an_element(memory="on-chip")
    assert cycles_an_element(memory="arrays-off-chip", external_cycles=5) == on_chip + 5 * 2
    assert cycles_an_element(memory="data-off-chip") == on_chip + 3 * (2 + 3 + 2 + 2 + 1)


def test_arrays_that_fit_stay_on_chip():
    core, work = archsim.processor("epiphany"), count(scale, np.ones(10), 2.0)
    assert core.cycles(work, 32 * 1024 + 1) - core.cycles(work, 32 * 1024) == 20 * 2 * 10


def test_a_new_processor_is_only_data(tmp_path):
    (tmp_path / "mine.toml").write_text('clock = "1 GHz"\ncosts = { mul = 4, other = 0 }')
    mine = archsim.processor(tmp_path / "mine.toml")
    assert mine.seconds(count(scale, np.ones(25), 2.0)) == 100e-9


def test_no_operation_is_free_by_omission():
    with pytest.raises(InputError, match=r"give a cost for add, div.*or one for `other`"):
        archsim.machine(processor={"clock": "1 GHz", "costs": {"mul": 4}})


def test_every_cost_moves_the_price_of_its_operation():
    t800 = archsim.processor("t800-20")
    for kind in t800.costs:
        dearer = archsim.processor("t800-20", costs={kind: {"cycles": 1000}})
        assert dearer.cycles(Work.of(**{kind: 1})) > t800.cycles(Work.of(**{kind: 1})) > 0


def test_the_vax_is_the_t800_scaled_by_linpack(references):
    work = references[0][0]
    ratio = archsim.processor("cvax").seconds(work) / archsim.processor("t800-20").seconds(work)
    assert ratio == pytest.approx(0.26465 / 0.41, rel=1e-3)


def update(x, y):
    for i in range(len(x)):
        y[i] += x[i]


def chained(x, y):
    rows = np.empty((1, 4))
    for i in range(len(x)):
        y[0] = rows[0][i - i]


def either(x, y):
    for i in range(len(x)):
        if i < 0 or i < -5:
            y[0] = 0.0


def forever(x, y):
    i = 0
    while True:
        i += 1
        if i == len(x):
            break


@pytest.mark.parametrize(
    ("function", "cycles"),
    [
        (update, 17 + (2 + 9.5) + 3 + (2 + 9.5) + 1 + max(3, 6) + 2),
        (chained, 17 + (2 + 2 + 1 + 9.5) + 9.5),
        (either, 17 + (2 + 1 + 2 + 5) + (2 + 2 + 2 + 5)),
        (forever, (2 + 1 + 1) + (2 + 2 + 3 + 5) + 4),
    ],
)
def test_code_patterns_by_hand(function, cycles):
    t800 = archsim.processor("t800-20", memory="on-chip")
    short, long = (t800.cycles(count(function, np.ones(n), np.ones(n))) for n in (100, 200))
    assert (long - short) / 100 == cycles
