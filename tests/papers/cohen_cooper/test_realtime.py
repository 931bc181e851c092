"""The real-time study. Only two of its designs are simulated here."""

from pathlib import Path

import pytest

from archsim.papers.cohen_cooper import realtime
from archsim.report.text import number
from archsim.scenario.scenarios import Scenario

COMMITTED = Path(__file__).parents[3] / "reports" / "real-time" / "README.md"


def test_a_sample_of_the_committed_study_is_current(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("real-time").write_text("The study must not read this.")
    full = {"name": "Full pyramid, one T800", "input.frames": 4, "workload.window": 64}
    machine, ring = realtime.sweep_rows([full, realtime.ring_design(32)])
    page = COMMITTED.read_text(encoding="utf-8")
    assert " | ".join(realtime.machine_cells(machine)) in page
    assert f"| 32 | {number(ring['frames_per_second'])} |" in page


def test_every_design_of_the_scenario_has_a_family():
    designs = Scenario.installed("real-time").table["sweep"]["designs"]
    assert [design["name"] for design in designs] == list(realtime.FAMILIES)


def made_up_row(design, rate, cost=100):
    return {
        "design": design,
        "workload.window": 64,
        "frames_per_second": rate,
        "latency_seconds": 1.0,
        "cost": cost,
        "watts": 1,
        "pixel_error": 0.01,
        "bottleneck": "node 0",
    }


def made_up_rates(ring=90, pyramid=10, mesh=10, cost=100):
    machines = [
        made_up_row(design, pyramid if family.pyramid else mesh, cost)
        for design, family in realtime.FAMILIES.items()
    ]
    ring_row = made_up_row("ring", ring, cost=None)
    return realtime.Rates(machines, {8: ring_row}, ring_row)


@pytest.mark.parametrize(("rate", "answer"), [(30, "yes"), (20, "no"), (None, "not known")])
def test_the_conclusions_follow_from_the_rates(rate, answer):
    of_ring = realtime.prose(made_up_rates(ring=rate))
    assert f"The ring alone | **{answer}**" in of_ring
    assert ("larger than it need be" in of_ring) == (answer == "yes")
    of_pyramid = realtime.prose(made_up_rates(pyramid=rate))
    assert f"with a pyramid | **{answer}**" in of_pyramid
    assert ("too slow" in of_pyramid) == (answer == "no")
    of_mesh = realtime.prose(made_up_rates(mesh=rate))
    assert f"transputers alone | **{answer}**" in of_mesh
    assert f"modern parts | **{answer}**" in of_mesh
    assert ("cheapest machine known to keep up" in of_mesh) == (answer == "yes")


def test_the_better_value_wins():
    assert "A pyramid gives the most" in realtime.prose(made_up_rates(pyramid=11))
    assert "Transputers alone give the most" in realtime.prose(made_up_rates(mesh=11))


def test_a_stream_that_is_not_steady_is_listed_with_its_reason():
    rates = made_up_rates()
    assert "did not become steady: " not in realtime.prose(rates)
    rates.machines[0].update(frames_per_second=None, latency_seconds=None, not_steady="too short")
    assert "window 64* did not become steady: too short" in realtime.prose(rates)


def test_unpriced_machines_are_not_ranked():
    text = realtime.page(made_up_rates(cost=None)).text
    assert "for the money" not in text
    assert "of 5 of the machines is unknown" in text
