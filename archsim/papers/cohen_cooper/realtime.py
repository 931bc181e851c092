"""The study of Cohen and Cooper's claim that their design "will easily run in real time".

It sweeps the whole machines of `scenarios/real-time.toml`, and then the ring on its own.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import archsim
from archsim.papers.studies import Progress, silent
from archsim.report import figures
from archsim.report.markdown import Page, render
from archsim.report.tables import Table
from archsim.report.text import MISSING, number, percent, seconds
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


def simulate_designs(progress: Progress = silent) -> Rates:
    """Run every whole machine, and every ring on its own."""
    machines = sweep_rows(progress=progress)
    ring_designs = [ring_design(multipliers) for multipliers in [*LEAF_MULTIPLIERS, None]]
    *shared_rings, full_ring = sweep_rows(ring_designs, progress)
    return Rates(machines, dict(zip(LEAF_MULTIPLIERS, shared_rings, strict=True)), full_ring)


def sweep_rows(designs: Sequence[Mapping[str, Any]] = (), progress: Progress = silent) -> list[Row]:
    """Run the shipped scenario on these designs, or else on its own, and return a row for each."""

    def report(done: int, total: int) -> None:
        progress(f"{done} of {total} designs done")

    rows = archsim.sweep(Scenario.installed("real-time"), designs=designs, progress=report).rows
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


def page(rates: Rates) -> Page:
    """Return the report on these rates, with its chart."""
    period = [row for row in rates.machines if not _family(row).modern]
    modern = [row for row in rates.machines if _family(row).modern]
    return Page(prose(rates), {"cost-and-rate.svg": _chart(_ranked(period), _ranked(modern))})


def prose(rates: Rates) -> str:
    """Return the report's text. No conclusion is drawn from a rate or a cost that is unknown."""
    period = [row for row in rates.machines if not _family(row).modern]
    modern = [row for row in rates.machines if _family(row).modern]
    pyramids = [row for row in period if _family(row).pyramid]
    meshes = [row for row in period if not _family(row).pyramid]
    best_value = min(_ranked(period), key=cost_per_rate, default=None)
    [papers_pyramid] = [
        row
        for row in pyramids
        if not _family(row).shares_units and row["workload.window"] == PAPERS_WINDOW
    ]
    enough = [count for count, row in rates.shared_rings.items() if _keeps_up(row)]
    every_row = [*rates.machines, *rates.shared_rings.values(), rates.full_ring]
    errors = [row["pixel_error"] for row in rates.machines]
    return render(
        TEMPLATE,
        real_time=REAL_TIME,
        name=design_name,
        rate=_rate,
        cost_per_rate=cost_per_rate,
        ring_keeps_up=_any_keeps_up([rates.full_ring]),
        pyramid_keeps_up=_any_keeps_up(pyramids),
        mesh_keeps_up=_any_keeps_up(meshes),
        modern_keeps_up=_any_keeps_up(modern),
        full_ring=rates.full_ring,
        shared_rings=rates.shared_rings,
        fewest_multipliers=min(enough, default=None),
        papers_pyramid=papers_pyramid,
        fastest_of_period=max(filter(_rate, period), key=_rate, default=None),
        best_pyramid=min(_ranked(pyramids), key=cost_per_rate, default=None),
        best_mesh=min(_ranked(meshes), key=cost_per_rate, default=None),
        best_value=best_value,
        copies_needed=math.ceil(REAL_TIME / _rate(best_value)) if best_value else None,
        cheapest_modern=next(filter(_keeps_up, _front(modern)), None),
        unranked=len(rates.machines) - len(_ranked(rates.machines)),
        unsteady=[row for row in every_row if row.get("not_steady")],
        least_error=min(errors),
        most_error=max(errors),
        period_table=_machine_table(period),
        modern_table=_machine_table(modern),
        ring_table=_ring_table(rates),
    )


def design_name(row: Row) -> str:
    """Return a row's design and its sizes, such as "T800 mesh, 16 nodes, window 32"."""
    sizes = [label.format(row[key]) for key, label in SIZE_LABELS.items() if row.get(key)]
    return ", ".join([row["design"], *sizes])


def machine_cells(row: Row) -> list[str]:
    """Return what the report's tables show of a whole machine."""
    return [
        design_name(row),
        _cell(row, "frames_per_second"),
        _cell(row, "latency_seconds", seconds),
        _cell(row, "cost"),
        _cell(row, "watts"),
        percent(row["pixel_error"]),
        row["bottleneck"],
    ]


def _family(row: Row) -> Family:
    return FAMILIES[row["design"]]


def _cell(row: Row, column: str, shown: Callable[[float], str] = number) -> str:
    value = row.get(column)
    return MISSING if value is None else shown(value)


def _rate(row: Row) -> float:
    """Return the frames a second, or 0 if the run found no steady rate."""
    return float(row.get("frames_per_second") or 0)


def _keeps_up(row: Row) -> bool:
    return _rate(row) >= REAL_TIME


def _any_keeps_up(rows: Sequence[Row]) -> bool | None:
    """Say whether some design keeps up, or return None if an unknown rate leaves that open."""
    if any(map(_keeps_up, rows)):
        return True
    return False if all(map(_rate, rows)) else None


def _ranked(rows: Sequence[Row]) -> list[Row]:
    """Return the machines whose rate and cost are both known."""
    return [row for row in rows if _rate(row) and row.get("cost") is not None]


def _front(rows: Sequence[Row]) -> list[Row]:
    """Return the machines that no other beats on both cost and rate, the cheapest first."""
    return archsim.pareto_front(_ranked(rows), minimise="cost", maximise="frames_per_second")


def _machine_table(rows: Sequence[Row]) -> Table:
    front = _front(rows)
    header = ["Design", "Frames a second", "Latency", "Cost, $", "Watts", "Error"]
    header += ["Bottleneck", "Pareto"]
    return Table(header, [[*machine_cells(row), "yes" if row in front else ""] for row in rows])


def _ring_table(rates: Rates) -> Table:
    rings = [*rates.shared_rings.items(), ("one in every cell", rates.full_ring)]
    rows = [[units, _cell(row, "frames_per_second"), row["bottleneck"]] for units, row in rings]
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
