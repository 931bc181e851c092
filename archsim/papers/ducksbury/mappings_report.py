"""The report of the study of mappings for Ducksbury's Markov mesh: its tables and charts."""

import math
from collections.abc import Callable, Iterable
from itertools import product
from pathlib import Path

from matplotlib.axes import Axes

from archsim.analysis.claims import published
from archsim.papers.ducksbury.mappings_study import (
    BLOCK_COLUMNS,
    BLOCK_ROWS,
    COMPARABLE_ERROR,
    EXACT,
    MAPPINGS,
    MOSAIC_SIDE,
    NODE_COUNTS,
    PAPER,
    TOPOLOGIES,
    URBAN,
    Design,
    Measurement,
    Measurements,
    scaling_design,
)
from archsim.papers.ducksbury.table_1 import BRODATZ_PAR, FORMS
from archsim.report import figures
from archsim.report.markdown import Page, render
from archsim.report.tables import Table
from archsim.report.text import percent, seconds, size, times

TEMPLATE = Path(__file__).with_name("mappings_study.md.jinja")
TABULATED_NODE_COUNTS = (4, 16, 64, 256)
CURVE_LABELS = {mapping: mapping for mapping in MAPPINGS} | {"farm": "farm (urban statistics)"}
MARKERS = "os^D"

Quantity = Callable[[Design], float]


def page(runs: Measurements) -> Page:
    """Return the report. Any design that it needs and that is not in `runs` is simulated."""
    text = prose(runs)
    charts = {
        "blocks.svg": _block_chart(runs),
        "scaling.svg": _scaling_chart(runs),
        "quality.svg": _quality_chart(runs),
    }
    # This comes last, since the text and the charts add to the runs.
    rows = [[*design, *measurement] for design, measurement in sorted(runs.items())]
    csv = Table(Design._fields + Measurement._fields, rows).csv()
    return Page(text, charts | {"runs.csv": csv})


def prose(runs: Measurements) -> str:
    """Return the report's text."""
    gains = runs.gains()
    gain_rows = [
        [change.capitalize(), times(gain.if_first), times(gain.if_last)]
        for change, gain in gains.items()
    ]
    serial = [runs[design] for design in URBAN if design.statistics == "serial"]
    return render(
        TEMPLATE,
        runs=runs,
        design=scaling_design,
        paper=PAPER,
        exact=EXACT,
        best=runs.best(),
        most_nodes=max(NODE_COUNTS),
        published_seconds=published("ducksbury")["seconds"][BRODATZ_PAR],
        gains=gains,
        comparable_error=COMPARABLE_ERROR,
        mean_diagonal=MOSAIC_SIDE**2 / (2 * MOSAIC_SIDE - 1),
        statistics_share=min(run.statistics_seconds / run.seconds for run in serial),
        best_table=_best_table(runs),
        gain_table=Table(["Change", "Gain if made first", "Gain if made last"], gain_rows),
        scaling_table=_scaling_table(runs),
        urban_table=_urban_table(runs),
    )


def _best_table(runs: Measurements) -> Table:
    designs = [design._replace(form=form) for form, design in product(FORMS, [PAPER, runs.best()])]
    rows = [
        [
            design.mapping,
            design.form,
            seconds(runs.seconds(design)),
            times(runs.speed_up(design)),
            percent(runs[design].labels_differing),
            f"{runs[design].pixel_error:.1%}",
        ]
        for design in designs
    ]
    return Table(["Mapping", "Loops", "Time", "Speed-up", "Labels differing", "Pixel error"], rows)


def _scaling_table(runs: Measurements) -> Table:
    header = ["Mapping", "T800s"]
    header += [f"Time, {topology}" for topology in TOPOLOGIES]
    header += ["Efficiency, mesh"]
    header += [f"Traffic, {topology}" for topology in TOPOLOGIES]
    rows = []
    for mapping, nodes in product(CURVE_LABELS, TABULATED_NODE_COUNTS):
        designs = [scaling_design(mapping, topology, nodes) for topology in TOPOLOGIES]
        run_times = [seconds(runs.seconds(design)) for design in designs]
        efficiency = percent(runs.efficiency(scaling_design(mapping, "mesh", nodes)))
        traffic = [size(runs[design].link_bytes) for design in designs]
        rows.append([CURVE_LABELS[mapping], nodes, *run_times, efficiency, *traffic])
    return Table(header, rows)


def _urban_table(runs: Measurements) -> Table:
    header = ["Statistics", "Mesh", "Loops", "Statistics' time", "The rest", "Total"]
    header += ["Windows' labels differing"]
    rows = [
        [
            design.statistics,
            design.mapping,
            design.form,
            seconds(runs[design].statistics_seconds),
            seconds(runs[design].other_seconds),
            seconds(runs[design].seconds),
            percent(runs[design].labels_differing),
        ]
        for design in URBAN
    ]
    return Table(header, rows)


def _block_chart(runs: Measurements) -> bytes:
    drawing = figures.figure(6.5, 3.2)
    axes = drawing.subplots()
    for rows, marker in zip(BLOCK_ROWS, MARKERS, strict=True):
        speed_ups = [runs.speed_up(EXACT.with_block(rows, columns)) for columns in BLOCK_COLUMNS]
        axes.plot(BLOCK_COLUMNS, speed_ups, marker=marker, markersize=4, label=str(rows))
    axes.set_xscale("log", base=2)
    axes.set(xlabel="Columns in a block", ylabel="Speed-up over one T800")
    axes.set_yticks(range(0, PAPER.nodes + 1, 4))
    axes.grid(color=figures.FAINT)
    axes.legend(title="Rows in a block", frameon=False, loc="lower left", ncols=2)
    return figures.svg(drawing)


def _scaling_chart(runs: Measurements) -> bytes:
    def megabytes(design: Design) -> float:
        # One node has no traffic, and a logarithmic axis has no zero.
        return runs[design].link_bytes / 1e6 or math.nan

    quantities: dict[str, Quantity] = {
        "Seconds": runs.seconds,
        "Efficiency": runs.efficiency,
        "Link traffic, MB": megabytes,
    }
    drawing = figures.figure(9, 7.5)
    grid = drawing.subplots(len(quantities), len(TOPOLOGIES), sharex=True, sharey="row")
    for row, (name, quantity) in zip(grid, quantities.items(), strict=True):
        for axes, topology in zip(row, TOPOLOGIES, strict=True):
            _draw_curves(axes, CURVE_LABELS, topology, quantity)
            axes.set_yscale("log")
            axes.minorticks_off()
        row[0].set_ylabel(name)

    time_row, efficiency_row, traffic_row = grid
    ticks = [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0]
    efficiency_row[0].set_yticks(ticks, map(percent, ticks))
    for top, bottom, topology in zip(time_row, traffic_row, TOPOLOGIES, strict=True):
        top.set_title(topology.capitalize(), fontsize=11)
        bottom.set_xlabel("T800s")
    drawing.legend(handles=time_row[0].lines, loc="outside upper center", ncols=4, frameon=False)
    return figures.svg(drawing)


def _quality_chart(runs: Measurements) -> bytes:
    drawing = figures.figure(9, 3)
    left, right = drawing.subplots(1, 2, sharey=True)
    _draw_curves(left, MAPPINGS, "mesh", lambda design: 100 * runs[design].labels_differing)
    _draw_curves(right, MAPPINGS, "mesh", lambda design: 100 * runs[design].pixel_error)
    left.set(xlabel="T800s", ylabel="% of pixels")
    right.set_xlabel("T800s")
    left.set_title("Labels that differ from the sequential ones", fontsize=11)
    right.set_title("Labels that differ from the truth", fontsize=11)
    left.legend(frameon=False)
    return figures.svg(drawing)


def _draw_curves(axes: Axes, mappings: Iterable[str], topology: str, quantity: Quantity) -> None:
    """Draw a quantity against the number of nodes, with a curve for each mapping."""
    for mapping, marker in zip(mappings, MARKERS, strict=False):
        axes.plot(
            NODE_COUNTS,
            [quantity(scaling_design(mapping, topology, nodes)) for nodes in NODE_COUNTS],
            marker=marker,
            markersize=7 if mapping == "strips" else 4,  # or the tiles' marks would hide them
            linewidth=1.3,
            label=CURVE_LABELS[mapping],
        )
    axes.set_xscale("log", base=2)
    axes.set_xticks(NODE_COUNTS[::2])
    axes.grid(color=figures.FAINT)
