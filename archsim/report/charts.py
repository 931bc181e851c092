"""Charts of a run's time: by node as it passes, by phase, by level of cells, and beside others."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from archsim.analysis.comparison import MESSAGES, WAITING, Part
from archsim.analysis.usage import Usage
from archsim.counting import Array
from archsim.report.figures import (
    BLUE,
    DARK_GREY,
    FAINT,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PINK,
    SKY_BLUE,
    WIDTH,
    YELLOW,
    figure,
)
from archsim.report.run_tables import longest_phases
from archsim.report.text import clipped, number, seconds, time_unit

STATE_COLOURS = {"computing": SKY_BLUE, "communicating": ORANGE, "waiting": FAINT}
QUEUEING_COLOUR = PINK
PATH_KINDS = {  # the kinds of step on the critical path that have each colour
    STATE_COLOURS["computing"]: ("computing",),
    STATE_COLOURS["communicating"]: ("transfer", "message handling"),
    QUEUEING_COLOUR: ("queueing for a link", "queueing for a processor"),
    STATE_COLOURS["waiting"]: ("timer",),
}
PHASE_COLOURS = (BLUE, SKY_BLUE, GREEN, PINK, YELLOW, DARK_GREY)
PART_COLOURS = {MESSAGES: ORANGE, WAITING: FAINT}

ROW_PIXELS = 24  # the height of a row of the timeline
GAP_PIXELS = 3  # between its rows
MAX_ROWS = 96
MAX_ROW_NAMES = 24
MAX_JOINS = 400  # more lines than this from row to row would hide the rows
VISIBLE_SHARE = 0.02  # a colour that never fills this much of a bin is left out of the legend
MAX_LINEAR_RATIO = 50  # of the slowest run to the fastest, past which the scale is logarithmic

Step = dict[str, Any]  # of the critical path in details.json


class _Extent(NamedTuple):
    """Where a picture goes in the coordinates of its axes, in matplotlib's order."""

    left: float
    right: float
    bottom: float
    top: float


def timeline(usage: Usage) -> Figure:
    """Draw what each node did as time passed, with the critical path above the rows and over them.

    Time is cut into bins. In each bin, a row stacks the share that it spent in each state.
    """
    result = usage.result
    recorded = result.details["timeline"]
    rows = recorded["rows"][:MAX_ROWS]
    steps = result.details["critical_path"]
    unit, unit_seconds = time_unit(usage.seconds)
    inches = 1 + min(0.24 * len(rows), 4.8)
    if steps:
        inches += 0.35
    drawing = figure(WIDTH, inches)
    axes = drawing.subplots()

    # Row k is centred on y = k, and y grows downwards.
    top = -0.5
    bottom = len(rows) - 0.5
    shares = np.array([[row[state] for state in STATE_COLOURS] for row in rows]) / 100
    bin_count = len(rows[0]["computing"])
    bin_edges = np.arange(bin_count + 1) * recorded["bin_seconds"] / unit_seconds
    end = bin_edges[-1]
    _draw_stacks(axes, shares, STATE_COLOURS.values(), _Extent(0, end, bottom, top))
    named_rows = range(0, len(rows), math.ceil(len(rows) / MAX_ROW_NAMES))
    names = {float(row): clipped(rows[row]["name"], 28) for row in named_rows}
    legend: list[Artist] = [
        Patch(color=colour, label=state) for state, colour in STATE_COLOURS.items()
    ]
    legend.append(Patch(facecolor="white", edgecolor=GREY, linewidth=0.5, label="idle"))

    if steps:
        strip_height = max(len(rows) / 20, 1)
        top -= 1.4 * strip_height
        names[top + strip_height / 2] = "critical path"
        tick_length = 1 / (result.ticks_a_second * unit_seconds)
        path = _path_shares(steps, (bin_edges / tick_length).clip(max=result.ticks))
        strip = _Extent(0, end, top + strip_height, top)
        _draw_stacks(axes, np.array([list(path.values())]), path.keys(), strip)
        if path[QUEUEING_COLOUR].max() > VISIBLE_SHARE:
            legend.append(Patch(color=QUEUEING_COLOUR, label="queueing on the path"))
        legend.append(_draw_path_line(axes, steps, tick_length))

    axes.set_yticks(list(names), list(names.values()))
    axes.set(xlim=(0, usage.seconds / unit_seconds), ylim=(bottom, top), xlabel=f"time, {unit}")
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    _add_legend(drawing, legend, columns=6)
    return drawing


def _draw_stacks(axes: Axes, shares: Array, colours: Iterable[str], extent: _Extent) -> None:
    """Draw `shares[row, colour, bin]` as one picture, stacking the colours from the bottom up."""
    palette = np.asarray(255 * to_rgba_array([*colours, "white"])[:, :3], np.uint8)
    white = len(palette) - 1
    # The height of each line of pixels above the foot of its row, from the top line down.
    heights = np.arange(ROW_PIXELS + GAP_PIXELS)[::-1] - GAP_PIXELS // 2 + 0.5
    strips = []
    for row in shares:
        tops = row.cumsum(axis=0).clip(0, 1) * ROW_PIXELS
        tops = np.maximum(tops, row[0] > 0)  # the first colour shows, however small its share
        # A pixel's entry in the palette is the number of colours that end below it.
        strip = (heights[:, None, None] > tops).sum(axis=1)
        strip[heights < 0] = white
        strips.append(strip)
    axes.imshow(palette[np.concatenate(strips)], extent=extent, aspect="auto", interpolation="none")


def _path_shares(steps: Sequence[Step], bin_edges: Array) -> dict[str, Array]:
    """Return, for each colour, the share of each bin that the path has. Edges are in ticks."""
    step_ends = np.array([0, *(step["end"] for step in steps)], float)
    bin_widths = np.diff(bin_edges).clip(min=1)
    shares = {}
    for colour, kinds in PATH_KINDS.items():
        ticks = [sum(step["kinds"].get(kind, 0) for kind in kinds) for step in steps]
        ticks_so_far = np.interp(bin_edges, step_ends, np.cumsum([0.0, *ticks]))
        shares[colour] = np.diff(ticks_so_far) / bin_widths
    return shares


def _draw_path_line(axes: Axes, steps: Sequence[Step], tick_length: float) -> Line2D:
    """Draw the path thick along a row and thin between rows, and return the thick line."""
    whole: list[tuple[float, float]] = []
    along_rows: list[tuple[float, float]] = []
    for step in steps:
        if not step["rows"]:  # a wire between cells has none
            continue
        first_row = step["rows"][0]
        last_row = step["rows"][-1]
        ends = [(step["start"] * tick_length, first_row), (step["end"] * tick_length, last_row)]
        whole += ends
        if first_row == last_row:
            along_rows += [*ends, (np.nan, np.nan)]  # which breaks the line

    times, rows = np.reshape(whole, (-1, 2)).T
    if np.count_nonzero(np.diff(rows)) <= MAX_JOINS:
        axes.plot(times, rows, color=INK, linewidth=0.6)
    times, rows = np.reshape(along_rows, (-1, 2)).T
    (line,) = axes.plot(
        times, rows, label="critical path", color=INK, linewidth=1.8, solid_capstyle="butt"
    )
    return line


def phases(usage: Usage) -> Figure:
    """Draw a bar for the time that each phase took on its busiest processor."""
    longest = longest_phases(usage)
    times = [phase["seconds"] for phase in longest.values()]
    drawing = figure(6, 0.8 + 0.26 * len(times))
    axes = drawing.subplots()
    unit, unit_seconds = time_unit(max(times))
    _draw_labelled_bars(axes, [time / unit_seconds for time in times], map(seconds, times))
    _name_rows(axes, longest.keys())
    axes.set(xlabel=f"time on the phase's busiest processor, {unit}", xmargin=0.15)
    return drawing


def levels(usage: Usage) -> Figure:
    """Draw three panels with a row for each level of cells: its size, its work and its time."""
    shown = usage.levels[:MAX_ROW_NAMES]
    rows = range(len(shown))
    drawing = figure(WIDTH, 0.7 + 0.3 * len(shown))
    cell_axes, work_axes, time_axes = drawing.subplots(1, 3, width_ratios=(3, 2, 2), sharey=True)

    # Centred bars, each as wide as the logarithm of its cells, show the machine's outline.
    cells = [level.cells for level in shown]
    widths = np.log2(cells) + 1.5
    bars = cell_axes.barh(rows, widths, left=-widths / 2, height=0.92, color=SKY_BLUE)
    cell_axes.bar_label(bars, [number(count) for count in cells], label_type="center", fontsize=9)
    cell_axes.set_yticks(rows, [f"level {level.level}" for level in shown])
    _style_panel(cell_axes, "cells", align="center", margin=0.02)

    labels = [
        f"{number(level.arithmetic)} integer" if level.is_integer else number(level.arithmetic)
        for level in shown
    ]
    _draw_labelled_bars(work_axes, [level.arithmetic for level in shown], labels)
    _style_panel(work_axes, "operations", align="left", margin=0.35)

    if usage.result.critical_path:
        title = "time on the critical path"
        times = [level.on_path or 0 for level in shown]
    else:
        title = "time a cell computes"
        times = [level.mean_computing for level in shown]
    _draw_labelled_bars(time_axes, times, map(seconds, times))
    _style_panel(time_axes, title, align="left", margin=0.35)
    return drawing


def _style_panel(axes: Axes, title: str, align: Any, margin: float) -> None:
    """Give a panel of labelled bars a title, and no scale or frame."""
    axes.set_title(title, fontsize=10, loc=align)
    axes.set(xticks=[], xmargin=margin)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def comparison(names: Sequence[str], parts: Mapping[Part, list[float]]) -> Figure:
    """Draw each run's time, and beside it each part's share. A part has a time for each run."""
    drawing = figure(WIDTH, 1.35 + 0.3 * len(names))
    total_axes, share_axes = drawing.subplots(1, 2, sharey=True)
    totals = np.reshape(list(parts.values()), (-1, len(names))).sum(axis=0)
    _draw_totals(total_axes, totals)
    legend = _draw_shares(share_axes, parts, totals)
    _name_rows(total_axes, names)
    _add_legend(drawing, legend, columns=4)
    return drawing


def _draw_totals(axes: Axes, totals: Array) -> None:
    rows = range(len(totals))
    fastest = totals.min()
    slowest = totals.max()
    if fastest > 0 and slowest > MAX_LINEAR_RATIO * fastest:
        # Dots, since the length of a bar means nothing on a logarithmic scale.
        axes.plot(totals, rows, "o", color=GREY)
        axes.set(xscale="log", xlim=(fastest / 2, slowest * 6), xlabel="time, s (log scale)")
        axes.grid(axis="y", color=FAINT)
    else:
        unit, unit_seconds = time_unit(slowest)
        axes.barh(rows, totals, color=GREY)
        axes.xaxis.set_major_formatter(lambda value, _: f"{value / unit_seconds:g}")
        axes.set(xlabel=f"time, {unit}", xlim=(0, 1.2 * slowest or 1))
    for row, total in enumerate(totals):
        axes.annotate(
            seconds(total),
            (total, row),
            xytext=(7, 0),
            textcoords="offset points",
            va="center",
            fontsize=9,
        )


def _draw_shares(axes: Axes, parts: Mapping[Part, list[float]], totals: Array) -> list[Artist]:
    """Stack the parts of each run into one bar of 100%, and return their entries for a legend."""
    phase_colours = iter(PHASE_COLOURS)
    left = np.zeros(len(totals))
    legend: list[Artist] = []
    for part, times in parts.items():
        colour = PART_COLOURS.get(part) or next(phase_colours)
        widths = 100 * np.array(times) / np.where(totals, totals, 1)
        axes.barh(range(len(totals)), widths, left=left, color=colour)
        legend.append(Patch(color=colour, label=part.name))
        left = left + widths
    axes.set(xlim=(0, 100), xlabel="share of that time, %")
    axes.tick_params(axis="y", length=0)
    return legend


def _draw_labelled_bars(axes: Axes, lengths: Sequence[float], labels: Iterable[str]) -> None:
    bars = axes.barh(range(len(lengths)), lengths)
    axes.bar_label(bars, list(labels), padding=3, fontsize=9)


def _name_rows(axes: Axes, names: Iterable[str]) -> None:
    """Label a chart's bars, from the top down."""
    labels = [clipped(name) for name in names]
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def _add_legend(drawing: Figure, handles: list[Artist], columns: int) -> None:
    labels = [clipped(str(handle.get_label()), 30) for handle in handles]
    place: Any = "outside upper center"
    drawing.legend(handles, labels, loc=place, ncols=columns, frameon=False, fontsize=9)
