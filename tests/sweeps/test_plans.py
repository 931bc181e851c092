import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import archsim
from archsim import InputError
from archsim.scenario.grids import axes_of
from archsim.scenario.scenarios import Scenario
from archsim.sweeps.plans import make_plan

BASE = {"machine": {"model": "t800-grid", "rows": 3}, "workload": {"name": "w.py:w", "n": 1}}


def plan(vary=None, designs=(), fixed=None, **sweep):
    return make_plan(Scenario("s", BASE | {"sweep": sweep}), vary or {}, designs, fixed or {})


def tables(made, section):
    return [made.scenario(point).table[section] for point in range(len(made.points))]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1,2.5, true", [1, 2.5, True]),
        ("1..3,8, -1..0", [1, 2, 3, 8, -1, 0]),
        ("20 MHz,30MHz", ["20 MHz", "30MHz"]),
        ("[4,2],[1],[]", [[4, 2], [1], []]),
        ("[20 MHz, [a, 1]]", [["20 MHz", ["a", 1]]]),
        ("\"a,b\", 'c]', it's, o'clock", ["a,b", "c]", "it's", "o'clock"]),
        ('{model="t800", rows=2},pyramid', [{"model": "t800", "rows": 2}, "pyramid"]),
        ("a.py:f,../b.toml", ["a.py:f", "../b.toml"]),
    ],
)
def test_values_are_read_as_people_type_them(text, values):
    (axis,) = axes_of({"workload.x": text})
    assert [setting.changes["workload.x"] for setting in axis.settings] == values


@given(st.text("[]{},.\"'\\=1a -", max_size=12))
def test_any_text_gives_values_or_a_refusal(text):
    try:
        (axis,) = axes_of({"workload.x": text})
    except InputError:
        return
    assert len({str(setting.cells) for setting in axis.settings}) == len(axis.settings) > 0


def test_a_grid_is_a_product_and_keys_can_go_together():
    made = plan({"machine.rows, machine.columns": "[1,2],4", "workload.n": range(2)})
    assert [tuple(point.cells.values()) for point in made.points] == [
        (1, 2, 0),
        (1, 2, 1),
        (4, 4, 0),
        (4, 4, 1),
    ]


def test_machine_replaces_the_table_and_machine_model_keeps_its_keys():
    fixed = {"machine.link": "free"}
    assert tables(plan({"machine": ["t800"]}, fixed=fixed), "machine") == [
        {"model": "t800", "link": "free"}
    ]
    assert tables(plan({"machine.model": ["t800"]}), "machine") == [{"model": "t800", "rows": 3}]


def test_each_design_has_its_own_keys_and_grid():
    designs = [
        {"name": "a", "machine": {"model": "pyramid", "copies": 2}, "vary": {"workload.n": [5, 6]}},
        {"machine": {"columns": 7}},
    ]
    made = make_plan(Scenario("s", BASE | {"sweep": {"designs": designs}}), {"seed": "0,1"}, (), {})
    assert [point.cells["design"] for point in made.points] == ["a"] * 4 + ["machine.columns=7"] * 2
    assert [table["n"] for table in tables(made, "workload")] == [5, 5, 6, 6, 1, 1]
    assert tables(made, "machine")[3:5] == [
        {"model": "pyramid", "copies": 2},
        {"model": "t800-grid", "rows": 3, "columns": 7},
    ]


def test_the_caller_adds_to_the_table_and_overrides_it():
    table = {"machine": {"rows": [1, 2], "columns": [1, 2]}, "workload.n": [1, 2]}
    scenario = Scenario("s", BASE | {"sweep": {"vary": table}})
    made = make_plan(scenario, {"machine.rows": [9], "seed": [0]}, (), {"workload.n": 7})
    assert made.axes == [("machine.columns",), ("machine.rows",), ("seed",)]
    assert tables(made, "workload") == [{"name": "w.py:w", "n": 7}] * 2


def test_arrays_that_look_alike_get_cells_of_their_own():
    made = plan({"input.image": [np.zeros((9, 9)), np.ones((9, 9))]})
    assert made.points[0].cells != made.points[1].cells


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "nothing varies"),
        ({"vary": {"machin.rows": "1"}}, "did you mean machine.rows"),
        ({"vary": {"machine.rows": "1,,2"}}, "a value is missing"),
        ({"vary": {"machine.rows": "1,1"}}, "1 is given twice"),
        ({"vary": {"machine.rows": "4..1"}}, "runs upwards"),
        ({"vary": {"machine.rows": "[1,2"}}, "brackets"),
        ({"vary": {"machine.rows": 4}}, "should be a list"),
        ({"vary": {"machine.rows": []}}, "no values"),
        ({"vary": {"seed": "a"}}, "whole number"),
        ({"vary": {"machine.rows,machine.columns": "[1,2,3]"}}, "each of the 2 keys"),
        ({"vary": {"machine.rows": "1", "machine.rows,seed": "1"}}, "given twice"),
        ({"vary": {"machine.rows": "1"}, "fixed": {"machine.rows": 2}}, "cannot be fixed"),
        ({"designs": [{"name": "a"}, {"name": "a"}]}, "two designs are called a"),
        ({"varry": {}}, "sweep.varry: unknown key: did you mean vary"),
    ],
)
def test_a_bad_plan_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        plan(**arguments)


@pytest.mark.parametrize(
    "vary",
    [
        {"seed": "0..99999999999999999"},
        {"seed": range(10**30)},
        {f"workload.k{k}": range(10) for k in range(30)},
    ],
)
def test_too_many_points_are_refused_before_they_are_listed(vary):
    began = time.process_time()
    with pytest.raises(InputError, match="limit of 100,000"):
        plan(vary)
    assert time.process_time() - began < 1


@pytest.mark.parametrize(
    "given",
    [
        {"overrides": {"workload.seed": 5}},
        {"designs": [{"name": "a"}, {"workload": {"seed": 5}}]},
        {"designs": [{"vary": {"workload.seed": [1, 2]}}]},
    ],
)
def test_a_seed_that_would_hide_the_varied_one_is_refused(project, given):
    with pytest.raises(InputError, match=r"workload\.seed: this would hide the seed"):
        archsim.sweep("s.toml", {"seed": "0..2"}, **given)
