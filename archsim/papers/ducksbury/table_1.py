"""Ducksbury's (1992) Table 1 of run times, and its section of the reproduction report.

The paper leaves three choices unsaid that move the times, so every combination is simulated.
"""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import archsim
from archsim.analysis.claims import Claim, Verdict, published
from archsim.papers.studies import Progress, silent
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
T800_ENTRIES = (URBAN_PAR, BRODATZ_PAR)  # the others are the VAX's

SecondsByEntry = dict[str, float]


class Reading(NamedTuple):
    """One way to fill in what the paper leaves unsaid."""

    form: str  # of the loops
    memory: str  # where the T800s' code and data are; the VAX has only its calibrated speed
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


def simulate_table_1(progress: Progress = silent) -> Timings:
    """Simulate the five entries under every reading, and judge those of the chosen one."""
    return judge_times(dict(_simulate_readings(progress)))


def judge_times(readings: dict[Reading, SecondsByEntry]) -> Timings:
    """Return the times of every reading, with those of the chosen one as claims."""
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
            in_sample=True,
            use="the assumptions were chosen with the table in view",
            note=notes.get(entry, ""),
        )
        for entry, title in TITLES.items()
    ]
    return Timings(claims, readings)


def _simulate_readings(progress: Progress) -> Iterator[tuple[Reading, SecondsByEntry]]:
    def run(problem: str, machine: str | dict[str, Any], **keys: str) -> archsim.Result:
        progress(f"Table 1, {problem}: {', '.join(keys.values())}")
        return run_shipped(f"ducksbury-{problem}", machine, compare=False, **keys)

    for form in FORMS:
        urban_on_vax = run("urban", VAX, mapping="serial", form=form)
        brodatz_on_vax = run("brodatz", VAX, mapping="serial", form=form)
        for memory in MEMORIES:
            grid = {"model": GRID, "processor": {"memory": memory}}
            brodatz_on_grid = run("brodatz", grid, form=form)
            for mapping in URBAN_MAPPINGS:
                urban_on_grid = run("urban", grid, mapping=mapping, form=form)
                times = {
                    STATISTICS: urban_on_vax.metrics["statistics_seconds"],
                    URBAN_SEQ: urban_on_vax.metrics["mesh_seconds"],
                    URBAN_PAR: urban_on_grid.metrics["mesh_seconds"],
                    BRODATZ_SEQ: brodatz_on_vax.seconds,
                    BRODATZ_PAR: brodatz_on_grid.seconds,
                }
                yield Reading(form, memory, mapping), times


def _basis(entry: str) -> str:
    if entry not in T800_ENTRIES:
        return f"only scaled from the T800: {CHOSEN.form} loops"
    mapping = CHOSEN.urban_mapping if entry == URBAN_PAR else "strips"
    return f"simulated in {mapping}: {CHOSEN.form} loops, {CHOSEN.memory}"


def _notes(readings: dict[Reading, SecondsByEntry]) -> dict[str, str]:
    factored = readings[CHOSEN._replace(form="factored")][STATISTICS]
    strips = readings[CHOSEN._replace(urban_mapping="strips")][URBAN_PAR]
    return {
        STATISTICS: "The paper names its three statistics and defines none, so this times our own "
        f"definitions. With factored loops the same codes take {factored:.1f} s.",
        URBAN_PAR: f"In strips, which the paper's wording suggests, this takes {strips:.2f} s. "
        "Those strips are two rows high, so every second row is a first row.",
    }


def table_1_section(timings: Timings) -> Page:
    """Return the section that shows these timings, with its chart."""
    on_t800s = [claim for claim in timings.claims if claim.id in T800_ENTRIES]
    on_vax = [claim for claim in timings.claims if claim.id not in T800_ENTRIES]
    text = render(
        TEMPLATE,
        on_t800s=on_t800s,
        on_vax=on_vax,
        tolerance=TOLERANCE,
        claim_table=_claim_table,
        t800_reading_table=_t800_reading_table(timings, on_t800s),
        vax_reading_table=_vax_reading_table(timings, on_vax),
    )
    return Page(text, {"table-1.svg": _ratio_chart(timings)})


def _claim_table(claims: list[Claim]) -> Table:
    rows = [
        [claim.title, seconds(claim.published), seconds(claim.simulated), claim.verdict.markdown()]
        for claim in claims
    ]
    return Table(["Entry", "Published", "Simulated", "Verdict"], rows)


def _t800_reading_table(timings: Timings, claims: list[Claim]) -> Table:
    rows = []
    for reading, times in timings.readings.items():
        choices = [f"**{choice}**" if reading == CHOSEN else choice for choice in reading]
        rows.append([*choices, *_time_cells(times, claims)])
    return Table(["Loops", "Memory", "Urban in", *(claim.title for claim in claims)], rows)


def _vax_reading_table(timings: Timings, claims: list[Claim]) -> Table:
    rows = []
    for form in FORMS:
        times = timings.readings[CHOSEN._replace(form=form)]
        rows.append([f"**{form}**" if form == CHOSEN.form else form, *_time_cells(times, claims)])
    return Table(["Loops", *(claim.title for claim in claims)], rows)


def _time_cells(times: SecondsByEntry, claims: list[Claim]) -> list[str]:
    """Return each claim's time under one reading, with its difference from the published time."""
    return [
        f"{seconds(times[claim.id])} ({times[claim.id] / claim.published - 1:+.0%})"
        for claim in claims
    ]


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
