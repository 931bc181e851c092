"""Runs side by side."""

import numpy as np
import pytest
from bottlenecks import bsp, giving, run_case
from rigs import plain

import archsim
from archsim.report.comparison import files
from archsim.scenario import jobs


def fixed_work(system, cycles: int = 120_000, mapping: str | None = None):
    """The same work on any machine. Only a machine of several nodes can run it in halves."""
    if mapping == "halves" and system.machine.size == 1:
        raise ValueError("halves need two nodes")
    nodes = {"halves": 2, "serial": 1, None: system.machine.size}[mapping]
    bsp(system, [cycles // nodes] * nodes + [0] * (system.machine.size - nodes))
    return {"mapping": mapping or "spread", "answer": np.arange(3)}


def words(comparison):
    return " ".join(str(comparison).split())


def column(comparison, key):
    return [run[key] for run in comparison.runs]


def test_efficiency_is_only_against_fewer_of_the_same_processor():
    fast = plain(processor={"clock": "2 GHz"}, nodes=4)
    machines = [fast, plain(nodes=1), plain(nodes=4)]
    comparison = archsim.compare(*(archsim.run(fixed_work, machine) for machine in machines))
    _, one, four = column(comparison, "seconds")
    assert column(comparison, "efficiency") == [None, 1, pytest.approx(one / four / 4)]
    assert column(comparison, "speed_up")[1] == pytest.approx(0.25 / 2, rel=0.02)
    assert "No efficiency is given" in str(comparison)


def test_a_serial_run_on_a_grid_is_the_baseline_for_its_other_mappings():
    def workload(system, mapping):
        nodes = range(1 if mapping == "serial" else 2)
        for node in nodes:
            system.start(node, archsim.Actor.spend, 600 // len(nodes))
        system.run()

    scenario = {"machine": plain(nodes=4), "workload": {"name": workload}}
    comparison = archsim.compare(scenario, vary={"workload.mapping": ["serial", "halves"]})
    assert column(comparison, "efficiency") == [0.25, 0.5]


def test_a_smaller_task_earns_no_efficiency_and_a_caution():
    runs = archsim.run(fixed_work, plain(nodes=1)), archsim.run(fixed_work, plain(), cycles=10)
    comparison = archsim.compare(*runs)
    assert column(comparison, "efficiency") == [1, None]
    assert "The workloads differ in cycles" in words(comparison)


def test_the_differences_sum_to_the_difference_with_or_without_a_path(monkeypatch):
    results = [run_case(case) for case in ("serial", "latency", "timers", "overhead", "nothing")]
    monkeypatch.setattr(jobs, "DEFAULT_SPANS", 0)
    comparison = archsim.compare(*results, run_case("imbalance"))
    assert column(comparison, "time_from")[-2:] == ["critical path", "busiest node"]
    for run in comparison.runs:
        assert min(run["time"].values()) >= 0
        assert sum(run["time"].values()) == pytest.approx(run["seconds"], abs=1e-18)
        gap = run["seconds"] - results[0].seconds
        assert sum(run["difference"].values()) == pytest.approx(gap, abs=1e-18)
    assert comparison.runs[-1]["difference"]["computing: set up"] == pytest.approx(-90e-6)
    assert comparison.runs[-1]["difference"]["computing: work"] == pytest.approx(80e-6)
    assert len(set(column(comparison, "name"))) == 6
    assert b"No critical path was kept" in files(comparison)["report.html"]


def test_a_machine_that_cannot_run_the_mapping_runs_its_default_and_says_so():
    scenario = {"machine": "t800-grid", "workload": {"name": fixed_work, "mapping": "halves"}}
    comparison = archsim.compare(scenario, machines=["t800", "t800-grid"])
    assert column(comparison, "mapping") == ["spread", "halves"]
    assert "t800 cannot run the halves mapping, and ran its default, spread." in words(comparison)
    with pytest.raises(archsim.InputError, match="halves need two nodes"):
        archsim.compare(
            scenario, machines=["t800"], vary={"workload.mapping": ["serial", "halves"]}
        )


def test_variants_are_crossed_and_named():
    comparison = archsim.compare(
        fixed_work, machines=["t800-grid", "ideal"], vary={"machine.rows": [1, 2]}, cycles=800
    )
    assert column(comparison, "processors") == [4, 8, 4, 8]
    assert column(comparison, "name")[1:3] == ["t800-grid, rows=2", "ideal, rows=1"]
    assert comparison.document["identical_answers"] is True


def test_one_machine_is_compared_with_the_scenarios_own():
    scenario = {"machine": "t800", "workload": {"name": fixed_work}}
    comparison = archsim.compare(scenario, machines=["t800-grid"])
    assert column(comparison, "name") == ["t800", "t800-grid"]


@pytest.mark.parametrize(
    ("first", "other", "verdict"),
    [
        ({"labels": np.eye(4)}, {"labels": np.eye(4), "more": [1]}, "labels are identical"),
        ({"labels": np.eye(4)}, {"labels": np.zeros((4, 4))}, "25% of the labels differ"),
        ({"labels": np.eye(4)}, {"labels": 1 - np.eye(4)}, "or 0% once renumbered"),
        ({"labels": np.zeros((2, 8))}, {"labels": np.zeros((4, 4))}, "4 × 4, and in the base"),
        ({"x": [1.0, np.nan]}, {"x": [1.0, np.nan]}, "arrays are identical"),
        ({"x": [1.0, 2.0]}, {"x": [1.0, 2.5]}, "50% of the values in x differ, by at most 0.5"),
        ({"x": [1.0, 2.0]}, {"x": [1.0, np.inf]}, "50% of the values in x differ."),
        ({"x": np.uint8([1])}, {"x": np.uint8([2])}, "by at most 1."),
        ({"x": [1]}, {}, "x is absent"),
        ({"n": 1}, {"n": 2}, "no array. These metrics differ: n."),
    ],
)
def test_answers_are_compared(first, other, verdict):
    results = [archsim.run(giving(**outputs), plain()) for outputs in (first, other)]
    comparison = archsim.compare(*results)
    assert verdict in words(comparison)
    assert comparison.json()


def test_the_verdict_names_the_phase_or_the_part_that_saves_most():
    by_phase = archsim.compare(run_case("serial"), run_case("idle"))
    assert "It saves most on computing in “set up”: 90 µs, but gives" in words(by_phase)
    by_waiting = archsim.compare(run_case("one processor"), run_case("timers"))
    assert "It saves most on queueing and waiting: 90 µs" in words(by_waiting)


def test_a_comparison_shows_only_its_documented_names():
    comparison = archsim.compare(run_case("serial"), run_case("idle"))
    public = {name for name in dir(comparison) if not name.startswith("_")}
    assert public == {"runs", "results", "document", "json", "save"}


def test_different_inputs_are_called_out():
    def workload(system, x: archsim.Array):
        return giving(total=int(x.sum()))(system)

    comparison = archsim.compare(*(archsim.run(workload, plain(), x=np.ones(n)) for n in (2, 3)))
    assert comparison.document["same_inputs"] is False
    assert "The inputs differ in x" in words(comparison)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "needs two runs"),
        ({"vary": {"machine.rows": "1..99"}}, "past the limit"),
        ({"machines": ["t800", "t80"]}, "did you mean t800"),
        ({"machines": ["t800", "ideal"], "mapping": "frm"}, "workload.mapping"),
        ({"vary": {"seed": [1, 2]}, "overrides": {"seed": 3}}, "seed is given twice"),
    ],
)
def test_a_bad_comparison_is_refused_before_anything_runs(options, cause, monkeypatch):
    monkeypatch.delattr(jobs.Job, "run")
    with pytest.raises(archsim.InputError, match=cause):
        archsim.compare("pyramid", **options)
