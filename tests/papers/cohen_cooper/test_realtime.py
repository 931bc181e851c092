from pathlib import Path

import pytest

from archsim.papers.cohen_cooper.realtime import break_even, ring_design, swept
from archsim.papers.cohen_cooper.realtime_report import cells
from archsim.report.text import number

COMMITTED = Path(__file__).parents[3] / "reports" / "real-time" / "README.md"


def test_a_sample_of_the_committed_study_is_current():
    full = {"name": "Full pyramid, one T800", "input.frames": 4, "workload.window": 64}
    machine, ring = swept([full, ring_design(32)])
    page = COMMITTED.read_text(encoding="utf-8")
    assert " | ".join(cells(machine)) in page
    assert f"| 32 | {number(ring['frames_per_second'])} |" in page


def test_break_even_by_hand():
    times = {"within": 20, "between": 40, "decide": 40, "distribute": 500}
    mesh = {
        "cost": 100,
        "frames_per_second": 1,
        **{f"phases.{k}.seconds": t for k, t in times.items()},
    }
    assert break_even(mesh, {"cost": 120, "frames_per_second": 2}) == pytest.approx(3)
    assert break_even(mesh, {"cost": 30, "frames_per_second": 1}) is None
