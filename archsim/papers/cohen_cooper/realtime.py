"""The study of Cohen and Cooper's claim that their design "will easily run in real time".

It sweeps the whole machines of `scenarios/real-time.toml`, and then the ring on its own.
"""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import archsim
from archsim.report import figures
from archsim.report.markdown import Page, render
from archsim.report.tables import Table
from archsim.report.text import number, percent, seconds
from archsim.scenario.scenarios import Scenario

TEMPLATE = Path(__file__).with_name("realtime.md.jinja")
REAL_TIME = 25  # frames a second
PAPERS_WINDOW = 64
# Everything but the cells takes no time, since they are the only part that the paper sizes.
BARE_RING = {
    "model": "pyramid",
    "controller": "instant",
    "controllers": 4,
    "bus": "free",
    "pixel_port": "free",
    "subtractor": "instant",
    "read_out_port": "free",
}
LEAF_MULTIPLIERS = (8, 16, 32, 64)
UPPER_MULTIPLIERS = 2  # for each level above the leaves
MESSAGE_PHASES = ("distribute", "forwarding")
SIZE_LABELS = {
    "machine.nodes": "{} nodes",
    "workload.window": "window {}",
    "machine.controllers": "{} controllers",
    "machine.copies": "copies: {}",
}

Row = dict[str, Any]  # of a sweep


class Family(NamedTuple):
    """What the study must know of one of the scenario's designs."""

    modern: bool  # whether any part is later than the papers
    pyramid: bool
    shares_units: bool = False  # whether a level's cells share a few multipliers and adders


FAMILIES = {
    "T800 mesh": Family(modern=False, pyramid=False),
    "Full pyramid, one T800": Family(modern=False, pyramid=True),
    "Shared pyramid, T800s": Family(modern=False, pyramid=True, shares_units=True),
    "Epiphany mesh": Family(modern=True, pyramid=False),
    "Shared pyramids, Epiphany cores": Family(modern=True, pyramid=True, shares_units=True),
}


class Rates(NamedTuple):
    """The rows of the study's two sweeps."""

    machines: list[Row]
    shared_rings: dict[int, Row]  # by the number of multipliers at the leaves
    full_ring: Row  # with a multiplier and an adder in every cell


def simulate_designs() -> Rates:
    """Run every whole machine, and every ring on its own."""
    machines = sweep_rows()
    ring_designs = [ring_design(multipliers) for multipliers in [*LEAF_MULTIPLIERS, None]]
    *shared_rings, full_ring = sweep_rows(ring_designs)
    return Rates(machines, dict(zip(LEAF_MULTIPLIERS, shared_rings, strict=True)), full_ring)


def sweep_rows(designs: Sequence[Mapping[str, Any]] = ()) -> list[Row]:
    """Run the shipped scenario on these designs, or else on its own, and return a row for each."""
    rows = archsim.sweep(Scenario.installed("real-time"), designs=designs).rows
    for row in rows:
        if row["status"] != "ok":
            raise archsim.SimulationError(f"{design_name(row)}: {row['reason']}")
    return rows


def ring_design(leaf_multipliers: int | None) -> dict[str, Any]:
    """Return a bare ring whose leaves share so many multipliers and adders. None shares nothing."""
    machine = dict(BARE_RING)
    if leaf_multipliers:
        machine["multipliers"] = [leaf_multipliers, UPPER_MULTIPLIERS]
        machine["adders"] = [leaf_multipliers, UPPER_MULTIPLIERS]
    return {"name": f"ring {leaf_multipliers}", "machine": machine, "input.frames": 4}


def cost_per_rate(row: Row) -> float:
    """Return what a machine costs for each frame a second that it gives."""
    return float(row["cost"] / row["frames_per_second"])


def break_even(mesh: Row, pyramid: Row) -> float | None:
    """Return how many times as fast a mesh's ring must run to match a pyramid's cost per rate.

    Return None if even a ring that took no time would not do.
    """
    left_out = {f"phases.{phase}.seconds" for phase in MESSAGE_PHASES}
    phase_columns = [name for name in mesh if name.startswith("phases.") and name not in left_out]
    computing = sum(mesh[name] or 0 for name in phase_columns)
    ring_share = (mesh["phases.within.seconds"] + mesh["phases.between.seconds"]) / computing
    affordable_share = cost_per_rate(pyramid) / cost_per_rate(mesh) - (1 - ring_share)
    return ring_share / affordable_share if affordable_share > 0 else None


def page(rates: Rates) -> Page:
    """Return the report on these rates, with its chart."""
    period = [row for row in rates.machines if not _family(row).modern]
    modern = [row for row in rates.machines if _family(row).modern]
    pyramids = [row for row in period if _family(row).pyramid]
    meshes = [row for row in period if not _family(row).pyramid]
    best_pyramid = min(pyramids, key=cost_per_rate)
    best_mesh = min(meshes, key=cost_per_rate)
    [papers_pyramid] = [
        row
        for row in pyramids
        if not _family(row).shares_units and row["workload.window"] == PAPERS_WINDOW
    ]
    enough = [count for count, row in rates.shared_rings.items() if _keeps_up(row)]
    text = render(
        TEMPLATE,
        real_time=REAL_TIME,
        name=design_name,
        cost_per_rate=cost_per_rate,
        full_ring=rates.full_ring,
        shared_rings=rates.shared_rings,
        fewest_multipliers=min(enough, default=None),
        papers_pyramid=papers_pyramid,
        fastest_of_period=max(period, key=lambda row: row["frames_per_second"]),
        best_pyramid=best_pyramid,
        best_mesh=best_mesh,
        pyramids_needed=math.ceil(REAL_TIME / best_pyramid["frames_per_second"]),
        break_even=break_even(best_mesh, best_pyramid),
        cheapest_modern=next(filter(_keeps_up, _front(modern)), None),
        period_table=_machine_table(period),
        modern_table=_machine_table(modern),
        ring_table=_ring_table(rates),
    )
    return Page(text, {"cost-and-rate.svg": _chart(period, modern)})


def design_name(row: Row) -> str:
    """Return a row's design and its sizes, such as "T800 mesh, 16 nodes, window 32"."""
    sizes = [label.format(row[key]) for key, label in SIZE_LABELS.items() if row.get(key)]
    return ", ".join([row["design"], *sizes])


def machine_cells(row: Row) -> list[str]:
    """Return what the report's tables show of a whole machine."""
    return [
        design_name(row),
        number(row["frames_per_second"]),
        seconds(row["latency_seconds"]),
        number(row["cost"]),
        number(row["watts"]),
        percent(row["pixel_error"]),
        row["bottleneck"],
    ]


def _family(row: Row) -> Family:
    return FAMILIES[row["design"]]


def _keeps_up(row: Row) -> bool:
    return bool(row["frames_per_second"] >= REAL_TIME)


def _front(rows: Sequence[Row]) -> list[Row]:
    """Return the machines that no other beats on both cost and rate, the cheapest first."""
    return archsim.pareto_front(rows, minimise="cost", maximise="frames_per_second")


def _machine_table(rows: Sequence[Row]) -> Table:
    front = _front(rows)
    header = ["Design", "Frames a second", "Latency", "Cost, $", "Watts", "Error"]
    header += ["Bottleneck", "Pareto"]
    return Table(header, [[*machine_cells(row), "yes" if row in front else ""] for row in rows])


def _ring_table(rates: Rates) -> Table:
    rings = [*rates.shared_rings.items(), ("one in every cell", rates.full_ring)]
    rows = [[units, number(row["frames_per_second"]), row["bottleneck"]] for units, row in rings]
    return Table(["Multipliers and adders at the leaves", "Frames a second", "Bottleneck"], rows)


def _chart(period: list[Row], modern: list[Row]) -> bytes:
    drawing = figures.figure(8, 4.6)
    axes = drawing.subplots()

    def plot(rows: list[Row], **style: Any) -> None:
        axes.plot(
            [row["cost"] for row in rows], [row["frames_per_second"] for row in rows], **style
        )

    axes.axhline(REAL_TIME, color=figures.INK, linewidth=1, label=f"{REAL_TIME} frames a second")
    dashed = {"color": figures.GREY, "linestyle": "--", "linewidth": 1}
    plot(_front(period), label="Pareto front of an era", **dashed)
    plot(_front(modern), **dashed)
    for design, marker, colour in zip(FAMILIES, "osD^v", figures.COLOURS, strict=False):
        rows = [row for row in period + modern if row["design"] == design]
        plot(rows, linestyle="none", marker=marker, color=colour, label=design)
    axes.set(xscale="log", yscale="log", xlabel="Assumed cost, dollars", ylabel="Frames a second")
    axes.grid(color=figures.FAINT)
    drawing.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    return figures.svg(drawing)
