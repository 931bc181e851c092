"""A sweep's figures: how a column changes with each key, and the Pareto front."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from archsim.report.figures import COLOURS, FAINT, GREY, INK, figure
from archsim.scenario.grids import Row
from archsim.sweeps.columns import (
    DESIGN,
    SD,
    Keys,
    Level,
    grouped,
    is_key,
    level,
    magnitude,
    on_axis,
    quantity,
    shown,
    unit_of,
)
from archsim.sweeps.finding import effects, varied_axes
from archsim.sweeps.search import Objective

if TYPE_CHECKING:
    from archsim.sweeps.results import Sweep

WIDTH = 9.8  # inches
MARKERS = "osD^vP"
MAX_CURVES = len(MARKERS)
MAX_PANELS = 6
MAX_CATEGORIES = 24
MAX_TICKS = 12
MAX_VECTOR_MARKS = 2000  # more are drawn as pixels, with no error bars
TICK_LETTERS = 100  # that fit side by side along an axis
RED = "#b3261e"
_HEIGHT = f"{DESIGN}.height"  # a column added to rows, for their place in a list of categories


class Panel(NamedTuple):
    """Curves along one axis. They are told apart by `across`, and agree in the keys `held`."""

    axis: Keys
    across: Keys
    held: Row
    rows: list[Row]  # with the designs that did not run

    def curves(self) -> dict[Level, list[Row]]:
        """Return the designs of each curve, by its values for `across`."""
        return grouped(self.rows, self.across)


def panel(sweep: Sweep, axis: Keys, objective: Objective) -> Panel:
    """Choose the curves to draw. If there are too many, keep those near the best design."""
    rows = on_axis(sweep.designs, axis)
    chosen = sweep.best or sweep.nearest
    if chosen is None or chosen not in rows:
        chosen = min(rows, key=lambda row: (row["status"] != "ok", objective.score(row)))
    factors = effects(sweep, objective.column)
    for other, factor in factors.items():
        if other != axis and factor == 1 and on_axis(rows, other) == rows:
            rows = grouped(rows, other)[level(chosen, other)]  # its curves would coincide
    across = tuple(key for key in sweep.keys if key not in axis and len(grouped(rows, [key])) > 1)
    if len(grouped(rows, across)) <= MAX_CURVES or not _is_numeric(rows, axis):
        has_one_design = DESIGN in sweep.keys and DESIGN not in (*axis, *across)
        return Panel(axis, across, {DESIGN: chosen[DESIGN]} if has_one_design else {}, rows)

    # Only the other axis that matters most is kept, and of that only some values.
    candidates = [other for other in factors if set(other) <= set(across)]
    kept = max(candidates, key=lambda other: factors[other] or 1, default=())
    held = [key for key in across if key not in kept]
    rows = grouped(rows, held)[level(chosen, held)]
    levels = list(grouped(rows, kept))
    if len(levels) > MAX_CURVES:
        stride = math.ceil(len(levels) / (MAX_CURVES - 1))
        drawn = {*levels[::stride], level(chosen, kept)}
        rows = [row for row in rows if level(row, kept) in drawn]
    return Panel(axis, kept, {key: chosen[key] for key in held if chosen[key] is not None}, rows)


def curves(sweep: Sweep, column: str) -> Figure:
    """Draw a column against each axis that changes it, or against the first if none does."""
    objective = sweep.question.direction(column)
    factors = effects(sweep, column)
    telling = [axis for axis, factor in factors.items() if factor != 1] or list(factors)[:1]
    panels = [panel(sweep, axis, objective) for axis in telling[:MAX_PANELS]]
    heights = []
    for each in panels:
        if _is_numeric(sweep.designs, each.axis):
            heights.append(2.6 + 1.4 / len(panels))
        else:
            heights.append(1.2 + 0.32 * min(len(grouped(each.rows, each.axis)), MAX_CATEGORIES))
    drawing = figure(WIDTH, sum(heights))
    grid = drawing.add_gridspec(len(panels), height_ratios=heights, hspace=0.08)
    for place, each in enumerate(panels):
        draw = _draw_lines if _is_numeric(sweep.designs, each.axis) else _draw_dots
        draw(drawing.add_subplot(grid[place]), sweep, each, objective)
    return drawing


def front(sweep: Sweep, numbered: int) -> Figure:
    """Draw every design and the line of the front, on which the first few are numbered."""
    horizontal, vertical = sweep.front_axes
    drawing = figure(WIDTH, 4.8)
    axes = drawing.subplots()
    plot = _Plot(axes, sweep, horizontal.column, vertical.column)
    designs = plot.drawable(sweep.finished)
    few_valued = [axis for axis in varied_axes(sweep) if len(grouped(designs, axis)) <= MAX_CURVES]
    coloured_by = min(few_valued, key=lambda axis: _is_numeric(designs, axis), default=())
    plot.mark(designs, coloured_by)
    # Each step holds what a design achieves until the next one improves on it.
    unbeaten = sweep.front()
    axes.step(*plot.places(unbeaten), where="post", color=INK, linewidth=1, zorder=1)
    plot.scale("x", designs)
    plot.scale("y", designs)
    plot.circle_choice(designs)
    plot.legend(coloured_by)
    for axis, objective in ((axes.xaxis, horizontal), (axes.yaxis, vertical)):
        better = "higher" if objective.maximised else "lower"
        axis.set_label_text(f"{_short(objective.column)} ({better} is better)")
    _number_front(plot, unbeaten[:numbered], right=horizontal.maximised, above=vertical.maximised)
    return drawing


class _Plot(NamedTuple):
    """Axes that show one column of a sweep against another."""

    axes: Axes
    sweep: Sweep
    x: str
    y: str

    def places(self, rows: Sequence[Row]) -> tuple[list[float], list[float]]:
        return _values(rows, self.x), _values(rows, self.y)

    def drawable(self, rows: Iterable[Row]) -> list[Row]:
        return _with_value(_with_value(rows, self.x), self.y)

    def mark(self, rows: Sequence[Row], coloured_by: Keys) -> None:
        """Draw a marker for each design, with bars of one standard deviation."""
        for index, (values, group) in enumerate(grouped(rows, coloured_by).items()):
            group = self.drawable(group)
            places = self.places(group)
            bars: dict[str, Any] = {}
            for name, column in (("xerr", self.x), ("yerr", self.y)):
                if any(row.get(column + SD) for row in group):
                    bars[name] = [row.get(column + SD) or 0 for row in group]
            if bars and len(group) <= MAX_VECTOR_MARKS:
                colour = COLOURS[index]
                self.axes.errorbar(*places, **bars, fmt="none", c=colour, elinewidth=1, capsize=3)
            self.axes.plot(
                *places,
                MARKERS[index],
                color=COLOURS[index],
                label=_label(values) if coloured_by else None,
                markersize=5.5 if len(group) < 60 else 2.5,
                rasterized=len(group) > MAX_VECTOR_MARKS,
                zorder=3,
            )

    def scale(self, name: Literal["x", "y"], rows: Sequence[Row]) -> None:
        """Set up the axis of a measure, and shade what the requirements on it rule out."""
        axes = self.axes
        column = self.x if name == "x" else self.y
        axis = axes.xaxis if name == "x" else axes.yaxis
        draw_line = axes.axvline if name == "x" else axes.axhline
        shade = axes.axvspan if name == "x" else axes.axhspan
        get_limits = axes.get_xlim if name == "x" else axes.get_ylim
        bounds = {
            each: float(each.bound)
            for each in self.sweep.question.requirements
            if each.column == column and each.comparison not in ("==", "!=")
        }
        for requirement, bound in bounds.items():
            draw_line(bound, color=RED, linewidth=1, linestyle=":", label=_short(str(requirement)))

        values = [*_values(_with_value(rows, column), column), *bounds.values()]
        low = min(values, default=0)
        high = max(values, default=0)
        if low > 0 and high > 12 * low:
            axes.set(**{f"{name}scale": "log"})
            steps = (1, 2, 5) if high < 300 * low else (1,)
            axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=MAX_TICKS))
            axis.set_minor_locator(ticker.NullLocator())
        else:
            is_whole = all(value.is_integer() for value in values) and high >= 4
            axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10], integer=is_whole))
            if low >= 0 and high > 0:
                axes.set(**{f"{name}lim": (0, max(1.08 * high, *get_limits()))})
        axes.set(**{f"{name}margin": 0.07})

        start, end = get_limits()
        for requirement, bound in bounds.items():
            edge = start if requirement.margin.maximised else end
            shade(bound, edge, color=RED, alpha=0.05, linewidth=0)
        axes.set(**{f"{name}lim": (start, end)})
        axis.set_label_text(_short(column))
        axis.set_major_formatter(lambda value, _: _tick(column, float(value)))
        axis.grid(color=FAINT)

    def circle_choice(self, rows: Sequence[Row]) -> None:
        """Circle the design that a search chose, if it is among these."""
        chosen = self.sweep.best or self.sweep.nearest
        rows = [row for row in rows if chosen and chosen.items() <= row.items()]
        if rows and self.sweep.question.is_a_search:
            style: Any = {"markersize": 14, "fillstyle": "none", "color": INK, "clip_on": False}
            label = "best" if self.sweep.best else "nearest"
            self.axes.plot(*self.places(rows), "o", label=label, **style)

    def note(self, words: str, place: Any, offset: tuple[int, int], **style: Any) -> None:
        style = {"fontsize": 8.5, "color": INK, "va": "center", **style}
        self.axes.annotate(words, place, offset, textcoords="offset points", **style)

    def legend(self, keys: Keys) -> None:
        _, labels = self.axes.get_legend_handles_labels()
        if labels:
            title = ",\n".join(_short(key) for key in keys if key != DESIGN)
            style: Any = {"frameon": False, "fontsize": 9, "title_fontsize": 9, "alignment": "left"}
            self.axes.legend(title=title, loc="upper left", bbox_to_anchor=(1.01, 1), **style)


def _draw_lines(axes: Axes, sweep: Sweep, panel: Panel, objective: Objective) -> None:
    """Draw curves along a key that is a number."""
    key = panel.axis[0]
    plot = _Plot(axes, sweep, key, objective.column)
    lines = [sorted(rows, key=Objective(key).score) for rows in panel.curves().values()]
    for colour, rows in zip(COLOURS, lines, strict=False):
        axes.plot(*plot.places(rows), color=colour, linewidth=1.4)
    coloured_by = panel.across if len(lines) > 1 else ()
    plot.mark(panel.rows, coloured_by)
    if unrun := sorted(set(_values([row for row in panel.rows if row["status"] != "ok"], key))):
        on_the_axis: Any = {"transform": axes.get_xaxis_transform(), "clip_on": False, "zorder": 4}
        axes.plot(unrun, [0 for _ in unrun], "x", color=RED, label="no result", **on_the_axis)
    if len(lines) == 1 and objective.column == "seconds":
        _draw_ideal(plot, plot.drawable(lines[0]))
    plot.scale("y", panel.rows)
    _tick_at_values(axes, grouped(panel.rows, panel.axis))
    axes.set_xlabel(_short(", ".join(panel.axis), 80))
    plot.circle_choice(panel.rows)
    plot.legend(coloured_by)
    held = [value if name == DESIGN else f"{name}={value}" for name, value in panel.held.items()]
    if held:
        axes.set_title(_short(f"for {', '.join(held)}", 100), fontsize=9, loc="left")


def _draw_ideal(plot: _Plot, rows: Sequence[Row]) -> None:
    """If a curve adds processors, draw the times that a perfect speed-up would give."""
    counts = _values(rows, "processors")
    if len(set(counts)) == len(rows) > 1 and counts[-1] >= 2 * counts[0]:
        times = [rows[0]["seconds"] * counts[0] / count for count in counts]
        places = _values(rows, plot.x)
        plot.axes.plot(places, times, "--", color=GREY, linewidth=1, label="ideal speed-up")


def _tick_at_values(axes: Axes, levels: Iterable[Level]) -> None:
    """Label the values of a key, on whichever scale spreads them more evenly."""

    def least_gap(places: Sequence[float]) -> float:
        return min(after - before for before, after in pairwise(places)) / (places[-1] - places[0])

    by_place = {magnitude(values[0]) or 0.0: values for values in levels}
    places = sorted(by_place)
    can_be_log = len(places) > 2 and places[0] > 0
    is_log = can_be_log and least_gap([math.log(place) for place in places]) > least_gap(places)
    if is_log:
        axes.set_xscale("log")
    widest = max(len(_label(values)) for values in by_place.values())
    room = max(1, min(MAX_TICKS, TICK_LETTERS // (widest + 2)))
    ticks = places[:: math.ceil(len(places) / room)]
    are_plain_numbers = all(values == (place,) for place, values in by_place.items())
    if ticks == places or is_log or not are_plain_numbers:
        axes.set_xticks(ticks, [_label(by_place[tick]) for tick in ticks])
    axes.xaxis.set_minor_locator(ticker.NullLocator())


def _draw_dots(axes: Axes, sweep: Sweep, panel: Panel, objective: Objective) -> None:
    """Draw a row of dots for each value of a key that is not a number, the best at the top."""
    column = objective.column
    plot = _Plot(axes, sweep, column, _HEIGHT)
    bests = {
        values: min(_with_value(rows, column), key=objective.score, default={})
        for values, rows in grouped(panel.rows, panel.axis).items()
    }
    order = sorted(bests, key=lambda values: objective.score(bests[values]))[:MAX_CATEGORIES]
    heights = {values: height for height, values in enumerate(order)}
    dots = [row | {_HEIGHT: heights.get(level(row, panel.axis))} for row in panel.rows]
    settings = len(panel.curves())
    coloured_by = panel.across if 1 < settings <= MAX_CURVES else ()
    plot.mark(dots, coloured_by)
    plot.scale("x", panel.rows)
    plot.circle_choice(plot.drawable(dots))
    plot.legend(coloured_by)
    axes.set_yticks(range(len(order)), [_label(values) for values in order])
    axes.set_ylim(len(order) - 0.4, -0.75)
    axes.grid(axis="y", color=FAINT)
    finished = grouped(sweep.finished, panel.axis)
    for values, height in heights.items():
        if best := bests[values]:
            place = magnitude(best[column]), height
            plot.note(shown(column, best[column]), place, (0, 7), ha="center", va="bottom")
        else:
            edge = axes.get_yaxis_transform()
            words = "unknown" if values in finished else "no result"
            plot.note(words, (0, height), (6, 0), xycoords=edge, color=RED)
    title = f"by {_short(', '.join(panel.axis), 60)}"
    if len(bests) > len(order):
        title += f": the best {len(order)} of {len(bests):,}"
    if settings > MAX_CURVES:
        title += ", a dot for each setting of the other keys"
    axes.set_title(title, fontsize=9, loc="left")


def _number_front(plot: _Plot, designs: Sequence[Row], *, right: bool, above: bool) -> None:
    """Put numbers on the side where no design can be. Designs that are close share a label."""
    places = list(zip(*plot.places(designs), strict=True))
    on_page = (plot.axes.transScale + plot.axes.transLimits).transform(places)
    starts = [0]
    for index, position in enumerate(on_page):
        if abs(position - on_page[starts[-1]]).max() >= 0.04:
            starts.append(index)
    offset = (6 if right else -6, 5 if above else -5)
    sides = {"ha": "left" if right else "right", "va": "bottom" if above else "top"}
    for start, end in pairwise([*starts, len(places)]):
        label = f"{start + 1}–{end}" if end > start + 1 else str(end)
        plot.note(label, places[start], offset, **sides)


def _is_numeric(rows: Sequence[Row], axis: Keys) -> bool:
    """Say whether an axis's first key gives each of its values a place of its own on a line."""
    cells = [first for first, *_ in grouped(on_axis(rows, axis), axis)]
    places = {magnitude(cell) for cell in cells}
    quantities = [quantity(cell) for cell in cells if isinstance(cell, str)]
    units = {each.unit for each in quantities if each}
    return axis != (DESIGN,) and None not in places and len(places) == len(cells) and len(units) < 2


def _value(row: Row, column: str) -> float:
    """A design that did not run has a place along a key, and leaves a gap in a measure's curve."""
    value = magnitude(row[column]) if row["status"] == "ok" or is_key(column) else None
    return math.nan if value is None else value


def _values(rows: Iterable[Row], column: str) -> list[float]:
    return [_value(row, column) for row in rows]


def _with_value(rows: Iterable[Row], column: str) -> list[Row]:
    return [row for row in rows if not math.isnan(_value(row, column))]


def _tick(column: str, value: float) -> str:
    if is_key(column) or (abs(value) >= 1e6 and unit_of(column) not in ("s", "B", "W", "J")):
        return str(ticker.EngFormatter()(value))
    return shown(column, value)


def _label(values: Level) -> str:
    label = ", ".join(_short(str(value)) for value in values if value is not None) or "–"
    return f" {label}" if label.startswith("_") else label  # a legend would leave it out


def _short(words: str, length: int = 34) -> str:
    half = length // 2
    return words if len(words) <= length else f"{words[: half - 1]}…{words[-half:]}"
