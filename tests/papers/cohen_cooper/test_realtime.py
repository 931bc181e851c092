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


def test_break_even_by_hand():
    times = {"within": 20, "between": 40, "decide": 40, "distribute": 500, "load": None}
    mesh = {"cost": 100, "frames_per_second": 1}
    mesh |= {f"phases.{phase}.seconds": time for phase, time in times.items()}
    assert realtime.break_even(mesh, {"cost": 120, "frames_per_second": 2}) == pytest.approx(3)
    assert realtime.break_even(mesh, {"cost": 30, "frames_per_second": 1}) is None


def made_up_row(design, rate):
    return {
        "design": design,
        "workload.window": 64,
        "frames_per_second": rate,
        "latency_seconds": 1.0,
        "cost": 100,
        "watts": 1,
        "pixel_error": 0.01,
        "bottleneck": "node 0",
        "phases.within.seconds": 1.0,
        "phases.between.seconds": 1.0,
    }


@pytest.mark.parametrize(
    ("ring_rate", "machine_rate", "conclusion"),
    [
        (90, 30, "true of the ring, and of a whole machine"),
        (90, 10, "true of the ring, but not of a whole machine"),
        (20, 10, "true neither of the ring nor"),
    ],
)
def test_the_conclusion_follows_from_the_rates(ring_rate, machine_rate, conclusion):
    machines = [made_up_row(design, machine_rate) for design in realtime.FAMILIES]
    ring = made_up_row("ring", ring_rate)
    text = realtime.page(realtime.Rates(machines, {8: ring}, ring)).text
    assert conclusion in text
    assert ("too slow" in text) == (machine_rate < 25)
    assert ("larger than it need be" in text) == (ring_rate >= 25)
