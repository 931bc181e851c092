"""What it takes to segment video in real time: whole machines, and the ring on its own."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import archsim
from archsim.scenario.scenarios import Scenario

Row = dict[str, Any]

RATE = 25  # frames a second
# Everything but the cells takes no time, which is the only part that the paper sizes.
BARE_RING = {
    "model": "pyramid",
    "controller": "instant",
    "controllers": 4,
    **dict.fromkeys(["bus", "pixel_port", "read_out_port"], "free"),
}
LEAF_MULTIPLIERS = 8, 16, 32, 64


class Study(NamedTuple):
    machines: list[Row]
    rings: list[Row]  # the last has a multiplier and an adder in every cell

    @property
    def period(self) -> list[Row]:
        """The machines whose parts are all of the papers' time."""
        return [row for row in self.machines if "Epiphany" not in row["design"]]

    @property
    def modern(self) -> list[Row]:
        return [row for row in self.machines if row not in self.period]


def front(rows: Sequence[Row]) -> list[Row]:
    return archsim.pareto_front(rows, minimise="cost", maximise="frames_per_second")


def cheapest_in_real_time(rows: Sequence[Row]) -> Row | None:
    return next((row for row in front(rows) if row["frames_per_second"] >= RATE), None)


def cost_of_a_frame(row: Row) -> float:
    """Return the cost of each frame a second."""
    return float(row["cost"] / row["frames_per_second"])


def break_even(mesh: Row, pyramid: Row) -> float | None:
    """Return how much faster a mesh's ring would need to be to match a pyramid, if any would do."""
    phases = {
        key.split(".")[1]: time or 0 for key, time in mesh.items() if key.startswith("phases.")
    }
    work = sum(time for name, time in phases.items() if name not in ("distribute", "forwarding"))
    ring = (phases["within"] + phases["between"]) / work
    allowed = cost_of_a_frame(pyramid) / cost_of_a_frame(mesh) - (1 - ring)
    return ring / allowed if allowed > 0 else None


def ring_design(multipliers: int | None) -> dict[str, Any]:
    units = {"multipliers": [multipliers, 2], "adders": [multipliers, 2]} if multipliers else {}
    return {"name": f"ring {multipliers}", "machine": BARE_RING | units, "input.frames": 4}


def study() -> Study:
    return Study(swept(), swept([*map(ring_design, (*LEAF_MULTIPLIERS, None))]))


def swept(designs: Sequence[Mapping[str, Any]] = ()) -> list[Row]:
    """Run the shipped scenario on these designs, or else on its own."""
    rows = archsim.sweep(Scenario.installed("real-time"), designs=designs).rows
    for row in rows:
        if row["status"] != "ok":
            raise archsim.SimulationError(f"{row['design']}: {row['reason']}")
    return rows
