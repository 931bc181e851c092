"""What limits a run, on workloads that were built to have one limit each."""

import pytest
from bottlenecks import LIMITS, bsp, run_case
from hypothesis import given, settings
from hypothesis import strategies as st
from rigs import plain

import archsim
from archsim.analysis.bottlenecks import diagnose
from archsim.analysis.usage import Usage
from archsim.scenario import jobs


@pytest.mark.parametrize("case", LIMITS)
def test_the_limit_is_found_from_the_path_and_also_without_it(case, monkeypatch):
    kept = run_case(case)
    monkeypatch.setattr(jobs, "DEFAULT_SPANS", 0)
    lost = run_case(case)
    assert (lost.critical_path is None) == bool(lost.seconds)
    for result in kept, lost:
        diagnosis = diagnose(Usage(result))
        assert diagnosis.limit == LIMITS[case].limit
        assert diagnosis.even + sum(diagnosis.losses.values()) == pytest.approx(result.seconds)
    assert ("--explain" in str(lost)) == bool(lost.seconds)


def test_losses_match_a_hand_count():
    """Node 0 works alone for 400 ns, and then nodes 0 to 2 for 100, 200 and 600. Links are free."""
    machine = archsim.machine(processor={"clock": "1 GHz", "costs": {"other": 1}}, nodes=4)
    result = archsim.run(bsp, machine, loads=[100, 200, 600, 0], serial=400)
    diagnosis = diagnose(Usage(result))
    assert result.cycles == 1000
    assert diagnosis.serial == {"set up": 0}
    assert diagnosis.even * 1e9 == pytest.approx(1300 / 4)
    nanoseconds = {cause: lost * 1e9 for cause, lost in diagnosis.losses.items() if lost > 1e-15}
    assert nanoseconds == pytest.approx(
        {"idle processors": 1300 / 3 - 1300 / 4, "serial phase": 400 * 2 / 3, "imbalance": 300}
    )


@settings(max_examples=25)
@given(
    loads=st.lists(st.integers(0, 5000), min_size=1, max_size=4),
    serial=st.integers(0, 5000),
    nap=st.integers(0, 500),
    topology=st.sampled_from(["mesh", "ring", "tree", "crossbar"]),
    start=st.integers(0, 300),
)
def test_every_division_of_the_time_sums_to_it(loads, serial, nap, topology, start):
    costs = {"messages": {"start": start, "forward": start}}
    machine = plain(processor=costs, nodes=5, topology=topology, host={})
    result = archsim.run(bsp, machine, loads=loads, serial=serial, nap=nap)
    divisions = dict(result.critical_path)
    by_kind_and_phase = divisions.pop("by_kind_and_phase")
    assert sum(sum(phases.values()) for phases in by_kind_and_phase.values()) == result.ticks
    assert {sum(parts.values()) for parts in divisions.values()} == {result.ticks}
    diagnosis = diagnose(Usage(result))
    assert min(diagnosis.losses.values()) >= 0
    assert diagnosis.even + sum(diagnosis.losses.values()) == pytest.approx(result.seconds)
    assert result.finding.advice


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("balanced", "compute-bound and balanced: its 4 processors"),
        ("one processor", "its one processor computes for 100%"),
        ("imbalance", "node 2 computes for 90 µs, 3× the mean of 30 µs"),
        ("mild imbalance", "mostly compute-bound, but loses 30% of its time to load imbalance"),
        ("idle", "only 1 of its 4 processors had any work"),
        ("serial", "“set up” runs on node 0 alone, for 90 µs"),
        ("saturated", "node 0 → node 1 is busy for 99.7% of the run, carrying 80 kB"),
        ("bandwidth", "or use faster links"),
        ("latency", "a higher data rate will do little"),
        ("overhead", "150 messages that average 4 B"),
        ("forwarding", "kept busy forwarding"),
        ("dependencies", "the busiest is only 25% used"),
        ("nothing", "no simulated time"),
    ],
)
def test_the_finding_gives_the_evidence(case, words):
    assert words in str(run_case(case).finding)


@pytest.mark.parametrize(
    ("case", "helps", "does_not"),
    [
        ("balanced", "processors twice as fast", "free links"),
        ("saturated", "free links", "processors twice as fast"),
    ],
)
def test_reruns_bear_the_finding_out(case, helps, does_not):
    result = run_case(case, explain=True)
    assert result.what_if[helps]["seconds"] < 0.51 * result.seconds
    assert result.what_if[does_not]["seconds"] > 0.99 * result.seconds
    assert "Rerun with free links it takes" in " ".join(str(result).split())


@pytest.mark.parametrize(
    ("changes", "limit", "words"),
    [
        ({}, "controller", "machine.controllers"),
        ({"controllers": 8}, "controller", "Only 4 of the 8 controllers"),
        ({"bus.rate": "20 kB/s"}, "links", "a faster bus (machine.bus) and faster ports"),
        ({"cell.clock": "100 Hz"}, "cells", "faster cells"),
        ({"cell.clock": "100 kHz", "multipliers": 1}, "cells", "6 multipliers and 6,459 adders"),
    ],
)
def test_what_limits_a_pyramid(changes, limit, words, monkeypatch):
    overrides = {f"machine.{key}": value for key, value in changes.items()}
    found = archsim.run("pyramid", overrides=overrides).finding
    assert found.limit == limit
    assert words in str(found)
    monkeypatch.setattr(jobs, "DEFAULT_SPANS", 0)
    assert archsim.run("pyramid", overrides=overrides).finding.limit == limit


def test_a_host_that_does_no_work_is_not_an_idle_processor():
    result = archsim.run(bsp, plain(nodes=2, host={}), loads=[90_000, 90_000, 0])
    assert result.finding.limit == "computing"


def test_a_ports_arithmetic_is_not_the_controllers():
    usual = archsim.run("pyramid")
    own = usual.critical_path["by_place"]["controller 0"] / usual.ticks
    assert f"own work takes {own:.0%} of the time" in usual.finding.cause
    assert diagnose(Usage(usual)).losses["serial phase"] == 0
    slow = archsim.run("pyramid", overrides={"machine.subtractor.clock": "100 kHz"})
    assert "limited by the ports" in slow.finding.cause
