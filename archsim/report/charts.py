"""A run's time, drawn: by node as it passes, by phase, by level, and beside other runs."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from archsim.analysis.comparison import MESSAGES, WAITING
from archsim.analysis.usage import Usage
from archsim.counting import Array
from archsim.report.figures import COLOURS, FAINT, GREY, INK, WIDTH, figure
from archsim.report.run_tables import longest_phases
from archsim.report.text import clipped, number, seconds, time_unit

STATES = {"computing": COLOURS[4], "communicating": COLOURS[1], "waiting": FAINT}
QUEUEING = COLOURS[3]
STEPS = {  # the kinds of step on the critical path that have each colour
    STATES["computing"]: ("computing",),
    STATES["communicating"]: ("transfer", "message handling"),
    QUEUEING: ("queueing for a link", "queueing for a processor"),
    STATES["waiting"]: ("timer",),
}
PIXELS, GAP = 24, 3  # of a row of the timeline, and between rows
MAX_ROWS, MAX_NAMES, MAX_JOINS = 96, 24, 400


def timeline(usage: Usage) -> Figure:
    """Each row stacks the states of each slice of time, with the critical path drawn over it."""
    result, book = usage.result, usage.result.details["timeline"]
    rows, steps = book["rows"][:MAX_ROWS], result.details["critical_path"]
    unit, scale = time_unit(usage.seconds)
    drawing = figure(WIDTH, 1 + min(0.24 * len(rows), 4.8) + 0.35 * bool(steps))
    axes = drawing.subplots()
    shares = np.array([[row[state] for state in STATES] for row in rows]) / 100
    edges = np.arange(shares.shape[2] + 1) * book["bin_seconds"] / scale
    _stack(axes, shares, STATES.values(), (0, edges[-1], len(rows) - 0.5, -0.5))
    every = -(-len(rows) // MAX_NAMES)
    names = {float(k): clipped(row["name"], 28) for k, row in enumerate(rows) if k % every == 0}
    handles: list[Any] = [Patch(color=colour, label=state) for state, colour in STATES.items()]
    handles.append(Patch(facecolor="white", edgecolor=GREY, linewidth=0.5, label="idle"))
    top = -0.5
    if steps:
        height, tick = max(len(rows) / 20, 1), 1 / (result.ticks_a_second * scale)
        top -= 1.4 * height
        names[top + height / 2] = "critical path"
        kinds = _path_shares(steps, (edges / tick).clip(max=result.ticks))
        _stack(axes, kinds[None], STEPS, (0, edges[-1], top + height, top))
        handles += [Patch(color=QUEUEING, label="queueing on the path")] * int(
            kinds[2].max() > 0.02
        )
        handles.append(_path_line(axes, steps, tick))
    axes.set_yticks(list(names), list(names.values()))
    axes.set(xlim=(0, usage.seconds / scale), ylim=(len(rows) - 0.5, top), xlabel=f"time, {unit}")
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    _legend(drawing, handles)
    return drawing


def _stack(axes: Axes, shares: Array, colours: Iterable[str], extent: Any) -> None:
    """Draw shares, by row, colour and bin, as one picture. Any of the first gets a pixel."""
    palette = np.asarray(255 * to_rgba_array([*colours, "white"])[:, :3], np.uint8)
    tops = np.maximum(shares.cumsum(axis=1).clip(0, 1) * PIXELS, shares[:, :1] > 0)
    heights = np.arange(PIXELS + GAP)[::-1] - GAP // 2 + 0.5
    entries = (heights[None, :, None, None] > tops[:, None]).sum(axis=2)
    entries[:, heights < 0] = -1
    axes.imshow(
        palette[np.concatenate(entries)], extent=extent, aspect="auto", interpolation="none"
    )


def _path_shares(steps: list[Any], edges: Array) -> Array:
    """Return the share of each bin for which the path has each colour."""
    ends = np.array([0, *(step["end"] for step in steps)], float)
    spent = [[sum(s["kinds"].get(k, 0) for k in kinds) for s in steps] for kinds in STEPS.values()]
    so_far = [np.interp(edges, ends, np.cumsum([0.0, *ticks])) for ticks in spent]
    return np.asarray(np.diff(so_far) / np.diff(edges).clip(min=1))


def _path_line(axes: Axes, steps: list[Any], tick: float) -> Line2D:
    """The line is thick along a row, and thin where it passes to another."""
    points = [
        [(step["start"] * tick, step["rows"][0]), (step["end"] * tick, step["rows"][-1])]
        for step in steps
        if step["rows"]
    ]
    corners = np.reshape(points, (-1, 2))
    if np.count_nonzero(np.diff(corners[:, 1])) <= MAX_JOINS:  # or they would hide the rows
        axes.plot(*corners.T, color=INK, linewidth=0.6)
    along = np.reshape([[a, b, (np.nan, np.nan)] for a, b in points if a[1] == b[1]], (-1, 2))
    style: Any = {"color": INK, "linewidth": 1.8, "solid_capstyle": "butt"}
    return axes.plot(*along.T, label="critical path", **style)[0]


def phases(usage: Usage) -> Figure:
    spent = {name: phase["seconds"] for name, phase in longest_phases(usage).items()}
    drawing = figure(6, 0.8 + 0.26 * len(spent))
    axes = drawing.subplots()
    unit, scale = time_unit(max(spent.values()))
    bars = axes.barh(range(len(spent)), [t / scale for t in spent.values()])
    axes.bar_label(bars, list(map(seconds, spent.values())), padding=3, fontsize=9)
    _name_rows(axes, spent)
    axes.set(xlabel=f"time on the phase's busiest processor, {unit}", xmargin=0.15)
    return drawing


def pyramid(usage: Usage) -> Figure:
    """Each level is as wide as the logarithm of its cells."""
    levels = usage.levels[:MAX_NAMES]
    drawing = figure(WIDTH, 0.7 + 0.3 * len(levels))
    shape, work, time = drawing.subplots(1, 3, width_ratios=(3, 2, 2), sharey=True)
    rows, widths = range(len(levels)), np.log2([level.cells for level in levels]) + 1.5
    bars = shape.barh(rows, widths, left=-widths / 2, height=0.92, color=COLOURS[4])
    shape.bar_label(bars, [number(each.cells) for each in levels], label_type="center", fontsize=9)
    shape.set_yticks(rows, [f"level {level.level}" for level in levels])
    counts = [level.operations.total() for level in levels]
    work.bar_label(work.barh(rows, counts), list(map(number, counts)), padding=3, fontsize=9)
    kept = bool(usage.result.critical_path)
    spent = [(level.on_path or 0) if kept else level.busy for level in levels]
    time.bar_label(time.barh(rows, spent), list(map(seconds, spent)), padding=3, fontsize=9)
    titles = "cells", "operations", "time on the critical path" if kept else "time a cell computes"
    for axes, title in zip((shape, work, time), titles, strict=True):
        axes.set_title(title, fontsize=10, loc="center" if axes is shape else "left")
        axes.set(xticks=[], xmargin=0.02 if axes is shape else 0.35)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    return drawing


def comparison(names: list[str], parts: dict[str, list[float]]) -> Figure:
    """Each run's time, and beside it the share of each part."""
    drawing = figure(WIDTH, 1.35 + 0.3 * len(names))
    total, shares = drawing.subplots(1, 2, sharey=True)
    rows, spent = range(len(names)), np.reshape([*parts.values()], (-1, len(names))).sum(axis=0)
    if spent.max() > 50 * spent.min() > 0:  # the length of a bar means nothing on this scale
        total.plot(spent, rows, "o", color=GREY)
        total.set(
            xscale="log", xlim=(spent.min() / 2, spent.max() * 6), xlabel="time, s (log scale)"
        )
        total.grid(axis="y", color=FAINT)
    else:
        unit, scale = time_unit(spent.max())
        total.barh(rows, spent, color=GREY)
        total.xaxis.set_major_formatter(lambda value, _: f"{value / scale:g}")
        total.set(xlabel=f"time, {unit}", xlim=(0, 1.2 * spent.max() or 1))
    for row, time in enumerate(spent):
        offset: Any = {"xytext": (7, 0), "textcoords": "offset points", "va": "center"}
        total.annotate(seconds(time), (time, row), fontsize=9, **offset)
    colours = iter(COLOURS[k] for k in (0, 4, 2, 3, 6, 7))
    fixed, left, handles = {MESSAGES: COLOURS[1], WAITING: FAINT}, np.zeros(len(names)), []
    for part, times in parts.items():
        widths = 100 * np.array(times) / np.where(spent, spent, 1)
        handles.append(Patch(color=fixed.get(part) or next(colours), label=part))
        shares.barh(rows, widths, left=left, color=handles[-1].get_facecolor())
        left = left + widths
    _name_rows(total, names)
    shares.set(xlim=(0, 100), xlabel="share of that time, %")
    shares.tick_params(axis="y", length=0)
    _legend(drawing, handles, 4)
    return drawing


def _name_rows(axes: Axes, names: Iterable[str]) -> None:
    """Label a chart's bars, from the top down."""
    labels = [clipped(name) for name in names]
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def _legend(drawing: Figure, handles: list[Any], columns: int = 6) -> None:
    labels = [clipped(handle.get_label(), 30) for handle in handles]
    place: Any = "outside upper center"
    drawing.legend(handles, labels, loc=place, ncols=columns, frameon=False, fontsize=9)
