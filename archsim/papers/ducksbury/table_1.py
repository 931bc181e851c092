"""Ducksbury's (1992) Table 1 of run times, and its section of the reproduction report.

The paper leaves three choices unsaid that move the times, so every combination is simulated.
"""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import archsim
from archsim.analysis.claims import Claim, Verdict, published
from archsim.report import figures
from archsim.report.markdown import Page, render
from archsim.report.tables import Table
from archsim.report.text import seconds
from archsim.scenario.scenarios import Scenario

TEMPLATE = Path(__file__).with_name("table_1.md.jinja")
TOLERANCE = 0.35
VAX = "vaxstation-3200"
GRID = "t800-grid"
FORMS = ("literal", "factored")
MEMORIES = ("off-chip", "on-chip")
URBAN_MAPPINGS = ("tiles", "strips")

# The ids of the table's five entries.
STATISTICS = "table1.statistics.seq"
URBAN_SEQ = "table1.urban.seq"
URBAN_PAR = "table1.urban.par"
BRODATZ_SEQ = "table1.brodatz.seq"
BRODATZ_PAR = "table1.brodatz.par"
TITLES = {
    STATISTICS: "Urban statistics, VAX",
    URBAN_SEQ: "Urban mesh, VAX",
    URBAN_PAR: "Urban mesh, 16 T800s",
    BRODATZ_SEQ: "Brodatz mesh, VAX",
    BRODATZ_PAR: "Brodatz mesh, 16 T800s",
}

SecondsByEntry = dict[str, float]


class Reading(NamedTuple):
    """One way to fill in what the paper leaves unsaid."""

    form: str  # of the loops
    memory: str  # where code and data are
    urban_mapping: str  # the Brodatz image is always in strips


# This was picked with the published times in view, so its agreement is no prediction.
CHOSEN = Reading(form="literal", memory="off-chip", urban_mapping="tiles")


class Timings(NamedTuple):
    """The table's entries as claims under the chosen reading, and their times under every one."""

    claims: list[Claim]
    readings: dict[Reading, SecondsByEntry]


def run_shipped(scenario: str, machine: str | dict[str, Any] = GRID, **keys: Any) -> archsim.Result:
    """Run a shipped scenario on a machine, with other values for some of its workload's keys."""
    return archsim.run(Scenario.installed(scenario), machine, **keys)


def simulate_table_1() -> Timings:
    """Simulate the five entries under every reading, and judge those of the chosen one."""
    readings = dict(_simulate_readings())
    papers_seconds = published("ducksbury")["seconds"]
    notes = _notes(readings)
    claims = [
        Claim(
            id=entry,
            title=title,
            published=papers_seconds[entry],
            simulated=readings[CHOSEN][entry],
            unit="s",
            verdict=Verdict.within(readings[CHOSEN][entry], papers_seconds[entry], TOLERANCE),
            basis=_basis(entry),
            note=notes.get(entry, ""),
        )
        for entry, title in TITLES.items()
    ]
    return Timings(claims, readings)


def _simulate_readings() -> Iterator[tuple[Reading, SecondsByEntry]]:
    for form, memory in product(FORMS, MEMORIES):
        vax = {"model": VAX, "processor": {"memory": memory}}
        grid = {"model": GRID, "processor": {"memory": memory}}
        keys = {"form": form, "compare": False}
        urban_on_vax = run_shipped("ducksbury-urban", vax, mapping="serial", **keys)
        brodatz_on_vax = run_shipped("ducksbury-brodatz", vax, mapping="serial", **keys)
        brodatz_on_grid = run_shipped("ducksbury-brodatz", grid, **keys)
        for mapping in URBAN_MAPPINGS:
            urban_on_grid = run_shipped("ducksbury-urban", grid, mapping=mapping, **keys)
            times = {
                STATISTICS: urban_on_vax.metrics["statistics_seconds"],
                URBAN_SEQ: urban_on_vax.metrics["mesh_seconds"],
                URBAN_PAR: urban_on_grid.metrics["mesh_seconds"],
                BRODATZ_SEQ: brodatz_on_vax.seconds,
                BRODATZ_PAR: brodatz_on_grid.seconds,
            }
            yield Reading(form, memory, mapping), times


def _basis(entry: str) -> str:
    parallel = {URBAN_PAR: f"in {CHOSEN.urban_mapping}", BRODATZ_PAR: "in strips"}
    where = parallel.get(entry, "on a VAX scaled from the T800")
    return f"simulated {where}: {CHOSEN.form} loops, {CHOSEN.memory}"


def _notes(readings: dict[Reading, SecondsByEntry]) -> dict[str, str]:
    factored = readings[CHOSEN._replace(form="factored")][STATISTICS]
    strips = readings[CHOSEN._replace(urban_mapping="strips")][URBAN_PAR]
    return {
        STATISTICS: "The paper names its three statistics and defines none, so this times our own "
        f"definitions. With factored loops the same codes take {factored:.1f} s.",
        URBAN_PAR: f"In strips, which the paper's wording suggests, this takes {strips:.2f} s: "
        "strips two rows high make every second row a cheap first row.",
    }


def table_1_section(timings: Timings) -> Page:
    """Return the section that shows these timings, with its chart."""
    rows = [
        [claim.title, seconds(claim.published), seconds(claim.simulated), claim.verdict.markdown()]
        for claim in timings.claims
    ]
    text = render(
        TEMPLATE,
        claims=timings.claims,
        tolerance=TOLERANCE,
        claim_table=Table(["Entry", "Published", "Simulated", "Verdict"], rows),
        reading_table=_reading_table(timings),
    )
    return Page(text, {"table-1.svg": _ratio_chart(timings)})


def _reading_table(timings: Timings) -> Table:
    claims = timings.claims
    rows: list[list[object]] = []
    for reading, times in timings.readings.items():
        choices = [f"**{choice}**" if reading == CHOSEN else choice for choice in reading]
        verdicts = [Verdict.within(times[claim.id], claim.published, TOLERANCE) for claim in claims]
        agreeing = sum(verdict.holds for verdict in verdicts)
        rows.append([*choices, *(seconds(times[claim.id]) for claim in claims), agreeing])
    rows.append(["Published", "", "", *(seconds(claim.published) for claim in claims), ""])
    return Table(["Loops", "Memory", "Urban in", *TITLES.values(), f"Within {TOLERANCE:.0%}"], rows)


def _ratio_chart(timings: Timings) -> bytes:
    """Draw each entry's times. A colour is a form and a memory, and a hollow mark is strips."""
    drawing = figures.figure(7.5, 3.3)
    axes = drawing.subplots()
    axes.axvspan(1 - TOLERANCE, 1 + TOLERANCE, color=figures.FAINT, label=f"within {TOLERANCE:.0%}")
    axes.axvline(1, color=figures.GREY, linewidth=1)
    rows = range(len(timings.claims))
    programs = list(product(FORMS, MEMORIES))
    for reading, times in timings.readings.items():
        program = programs.index((reading.form, reading.memory))
        colour = figures.COLOURS[program]
        offset = 0.12 * (program - 1.5)  # so that the four colours do not hide each other
        filled = reading.urban_mapping == CHOSEN.urban_mapping
        label = f"{reading.form}, {reading.memory}"
        if reading == CHOSEN:
            label += " (chosen)"
        axes.scatter(
            [times[claim.id] / claim.published for claim in timings.claims],
            [row + offset for row in rows],
            edgecolors=colour,
            facecolors=colour if filled else "none",
            label=label if filled else None,
            zorder=3,
        )
    axes.scatter([], [], edgecolors=figures.INK, facecolors="none", label="urban in strips")
    axes.set(xscale="log", xlabel="Simulated time ÷ published time")
    axes.set_xticks([0.125, 0.25, 0.5, 1, 2], ["⅛", "¼", "½", "1", "2"])
    axes.set_yticks(rows, [claim.title for claim in timings.claims])
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.grid(axis="y", color=figures.FAINT)
    drawing.legend(loc="outside right upper", frameon=False, fontsize=9)
    return figures.svg(drawing)
