"""A sweep's scaling curves and its Pareto front."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from archsim.analysis import sweep_curves
from archsim.analysis.search import Objective
from archsim.analysis.sweep import Swept, is_key
from archsim.analysis.sweep_columns import SPREAD, magnitude
from archsim.analysis.sweep_curves import Keys, Level, Panel, grouped, is_numeric, level
from archsim.report.figures import COLOURS, FAINT, GREY, INK, figure
from archsim.report.sweep_text import MOST_NUMBERED, shown
from archsim.study.sweeps.axes import Row
from archsim.study.sweeps.plans import DESIGN

WIDTH = 9.8
MOST_PANELS, MOST_CATEGORIES, MOST_TICKS, MOST_MARKS = 6, 24, 10, 2000
MARKERS = "osD^vP"
RED = "#b3261e"


def curves(swept: Swept, column: str) -> Figure | None:
    """Draw a figure against each key that varies."""
    aim = swept.question.sense(column)
    axes = sweep_curves.varied_axes(swept)[:MOST_PANELS]
    if not (panels := [sweep_curves.panel(swept, axis, aim) for axis in axes]):
        return None
    lines = [p for p in panels if is_numeric(swept.designs, p.axis)]
    lists = [p for p in panels if p not in lines]
    rows = [[p] for p in lists] + [lines[k : k + 2] for k in range(0, len(lines), 2)]
    categories = [min(len(grouped(_rows(p), p.axis)), MOST_CATEGORIES) for p in lists]
    heights = [1.2 + 0.32 * count for count in categories] + [4.0] * (len(rows) - len(lists))
    drawing = figure(WIDTH, sum(heights))
    grid = drawing.subfigures(len(rows), 1, height_ratios=heights, squeeze=False)[:, 0]
    for strip, row in zip(grid, rows, strict=True):
        for place, panel in zip(strip.subplots(1, len(row), squeeze=False)[0], row, strict=True):
            (_lines if panel in lines else _dots)(place, swept, panel, aim)
            _legend(place, panel.across * _told_apart(panel), beside=len(row) == 1)
    return drawing


def front(swept: Swept) -> Figure:
    """Draw every design, and number those on the front as its table does."""
    x, y = (axis.column for axis in swept.front_axes)
    drawing = figure(WIDTH, 4.8)
    axes = drawing.subplots()
    designs, unbeaten = _having(swept.finished, x, y), swept.front()
    few = [a for a in sweep_curves.varied_axes(swept) if len(grouped(designs, a)) <= len(MARKERS)]
    by = min(few, key=lambda axis: is_numeric(designs, axis), default=())
    for k, (values, rows) in enumerate(grouped(designs, by).items()):
        _marks(axes, rows, x, y, k, label=_label(values) if by else None)
    # Each step holds what a design achieves until the next one improves on it.
    places = _values(unbeaten, x), _values(unbeaten, y)
    axes.step(*places, where="post", color=INK, linewidth=1, zorder=1)
    _scale(axes, "x", swept, x, designs)
    _scale(axes, "y", swept, y, designs)
    _ring(axes, swept, _chosen(swept, designs), x, y)
    _legend(axes, by, beside=True)
    for name, aim in zip("xy", swept.front_axes, strict=True):
        better = "higher" if aim.maximised else "lower"
        axes.set(**{f"{name}label": f"{_short(aim.column)} ({better} is better)"})
    _number(axes, swept.front_axes, places)
    return drawing


def _lines(axes: Axes, swept: Swept, panel: Panel, aim: Objective) -> None:
    key, column = panel.axis[0], aim.column
    for k, (values, rows) in enumerate(panel.curves.items()):
        rows = sorted(rows, key=Objective(key).score)
        axes.plot(_values(rows, key), _values(rows, column), color=COLOURS[k], linewidth=1.4)
        label = _label(values) if _told_apart(panel) else None
        _marks(axes, _having(rows, column), key, column, k, label=label)
    rows = _rows(panel)
    places = {float(magnitude(values[0]) or 0): values for values in grouped(rows, panel.axis)}
    if unrun := set(_values((row for row in rows if row["status"] != "ok"), key)):
        style: Any = {"transform": axes.get_xaxis_transform(), "clip_on": False, "zorder": 4}
        axes.plot([*unrun], [0] * len(unrun), "x", color=RED, label="no result", **style)
    if len(panel.curves) == 1 and column == "seconds":
        _ideal(axes, sorted(_having(rows, column), key=Objective(key).score), key)
    _scale(axes, "y", swept, column, rows)
    ordered = sorted(places)
    if len(ordered) > 2 and ordered[0] > 0 and _is_geometric(ordered):
        axes.set_xscale("log")
    ticks = ordered[:: math.ceil(len(ordered) / MOST_TICKS)]
    axes.set_xticks(ticks, [_label(places[tick], "\n") for tick in ticks])
    axes.xaxis.set_minor_locator(ticker.NullLocator())
    axes.set_xlabel(_short(" with ".join(panel.axis), 60))
    _ring(axes, swept, _chosen(swept, rows), key, column)
    held = ", ".join(v if k == DESIGN else f"{k}={v}" for k, v in panel.held.items())
    axes.set_title(textwrap.fill(_short(held, 120), 56), fontsize=9)


def _is_geometric(ordered: Sequence[float]) -> bool:
    """Say whether ticks would be spread more evenly on a logarithmic axis."""

    def least_gap(places: Sequence[float]) -> float:
        gaps = (b - a for a, b in pairwise(places))
        return min(gaps) / (places[-1] - places[0])

    return least_gap([*map(math.log, ordered)]) > least_gap(ordered)


def _ideal(axes: Axes, rows: Sequence[Row], key: str) -> None:
    processors = _values(rows, "processors")
    if len(set(processors)) == len(rows) > 1 and processors[-1] >= 2 * processors[0]:
        times = [rows[0]["seconds"] * processors[0] / count for count in processors]
        axes.plot(_values(rows, key), times, "--", color=GREY, linewidth=1, label="ideal speed-up")


def _dots(axes: Axes, swept: Swept, panel: Panel, aim: Objective) -> None:
    """Draw a row of dots for each value of a key that is not a number."""
    column, groups = aim.column, grouped(_rows(panel), panel.axis)
    bests = {v: min(_having(rows, column), key=aim.score, default={}) for v, rows in groups.items()}
    order = sorted(groups, key=lambda values: aim.score(bests[values]))[:MOST_CATEGORIES]
    height = {values: k for k, values in enumerate(order)}

    def placed(rows: Iterable[Row]) -> list[Row]:
        heights = ((row, height.get(level(row, panel.axis))) for row in _having(rows, column))
        return [row | {"": place} for row, place in heights if place is not None]

    apart = _told_apart(panel)
    for k, (values, rows) in enumerate(panel.curves.items() if apart else [((), _rows(panel))]):
        _marks(axes, placed(rows), column, "", k, label=_label(values) if apart else None)
    _scale(axes, "x", swept, column, _rows(panel))
    _ring(axes, swept, placed(_chosen(swept, _rows(panel))), column, "")
    axes.set_yticks(range(len(order)), [_label(values) for values in order])
    axes.set_ylim(len(order) - 0.4, -0.75)
    axes.grid(axis="y", color=FAINT)
    for k, values in enumerate(order):
        if best := bests[values]:
            place = magnitude(best[column]) or 0, k
            _note(axes, shown(column, best[column]), place, (0, 7), ha="center", va="bottom")
        else:
            _note(axes, "no result", (0, k), (6, 0), xycoords=axes.get_yaxis_transform(), color=RED)
    more = f": the best {len(order)} of {len(groups):,}" if len(groups) > len(order) else ""
    axes.set_title(_short(" with ".join(panel.axis), 80) + more, fontsize=10, loc="left")


def _told_apart(panel: Panel) -> bool:
    return 1 < len(panel.curves) <= len(MARKERS)


def _marks(axes: Axes, rows: Sequence[Row], x: str, y: str, k: int, label: str | None) -> None:
    spreads: dict[str, Any] = {
        f"{name}err": [row.get(column + SPREAD) or 0 for row in rows]
        for name, column in (("x", x), ("y", y))
        if any(row.get(column + SPREAD) for row in rows) and len(rows) <= MOST_MARKS
    }
    places = _values(rows, x), _values(rows, y)
    if spreads:
        axes.errorbar(*places, **spreads, fmt="none", ecolor=COLOURS[k], elinewidth=1, capsize=3)
    style: Any = {
        "markersize": 5.5 if len(rows) < 60 else 2.5,
        "rasterized": len(rows) > MOST_MARKS,
    }
    axes.plot(*places, MARKERS[k], color=COLOURS[k], label=label, zorder=3, **style)


def _scale(axes: Axes, name: str, swept: Swept, column: str, rows: Iterable[Row]) -> None:
    """Set up the axis of a figure, and shade what the requirements on it rule out."""
    axis, ruled = (axes.xaxis, axes.axvspan) if name == "x" else (axes.yaxis, axes.axhspan)
    needs = [
        r for r in swept.question.requirements if r.column == column and r.comparison[0] in "<>"
    ]
    bounds = [float(each.bound) for each in needs]
    values = _values(_having(rows, column), column) + bounds
    for each, bound in zip(needs, bounds, strict=True):
        line = axes.axvline if name == "x" else axes.axhline
        line(bound, color=RED, linewidth=1, linestyle=":", label=_short(str(each)))
    low, high = min(values, default=0), max(values, default=0)
    if low > 0 and high > 12 * low:
        axes.set(**{f"{name}scale": "log"})
        steps = (1, 2, 5) if high < 300 * low else (1,)
        axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=12))
        axis.set_minor_locator(ticker.NullLocator())
    else:
        whole = all(value.is_integer() for value in values) and high >= 4
        axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole))
        if low >= 0 and high > 0:
            reach = max(1.08 * high, getattr(axes, f"get_{name}lim")()[1])
            axes.set(**{f"{name}lim": (0, reach)})
    axes.set(**{f"{name}margin": 0.07})
    ends = getattr(axes, f"get_{name}lim")()
    for each, bound in zip(needs, bounds, strict=True):
        ruled(bound, ends[each.comparison[0] == "<"], color=RED, alpha=0.05, linewidth=0)
    axes.set(**{f"{name}lim": ends, f"{name}label": _short(column)})
    axis.set_major_formatter(lambda v, _: f"{v:,g}" if is_key(column) else shown(column, float(v)))
    axis.grid(color=FAINT)


def _chosen(swept: Swept, rows: Iterable[Row]) -> list[Row]:
    chosen = swept.best or swept.nearest
    return [row for row in rows if row is chosen and swept.question.is_a_search]


def _ring(axes: Axes, swept: Swept, chosen: Sequence[Row], x: str, y: str) -> None:
    if chosen:
        style: Any = {"markersize": 14, "fillstyle": "none", "color": INK, "clip_on": False}
        label = "best" if swept.best else "nearest"
        axes.plot(_values(chosen, x), _values(chosen, y), "o", label=label, **style)


def _number(axes: Axes, aims: Sequence[Objective], places: tuple[list[float], list[float]]) -> None:
    """Put numbers on the side where no design can be. Designs that are close share a label."""
    to_axes = axes.transScale + axes.transLimits
    crowds: list[tuple[Any, Any, list[int]]] = []
    for k, place in enumerate(list(zip(*places, strict=True))[:MOST_NUMBERED], 1):
        here = to_axes.transform(place)
        if crowds and (abs(here - crowds[-1][1]) < 0.04).all():
            crowds[-1][2].append(k)
        else:
            crowds.append((place, here, [k]))
    right, up = (aim.maximised for aim in aims)
    for place, _, numbers in crowds:
        label = str(numbers[0]) + (f"–{numbers[-1]}" if numbers[1:] else "")
        sides = {"ha": "left" if right else "right", "va": "bottom" if up else "top"}
        _note(axes, label, place, (6 if right else -6, 5 if up else -5), **sides)


def _note(axes: Axes, words: str, place: Any, offset: tuple[int, int], **style: Any) -> None:
    style = {"fontsize": 8.5, "color": INK, "va": "center", **style}
    axes.annotate(words, place, offset, textcoords="offset points", **style)


def _legend(axes: Axes, keys: Keys, beside: bool) -> None:
    if not (labels := axes.get_legend_handles_labels()[1]):
        return
    names = [key for key in keys if key != DESIGN]
    where: Any = {"loc": "upper left", "bbox_to_anchor": (1.01, 1)}
    if not beside:
        columns = max(1, 52 // (max(map(len, labels)) + 6))
        where = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.17), "ncols": columns}
        where |= {"columnspacing": 1, "handletextpad": 0.4}
    title = ",\n".join(map(_short, names)) if beside else _short(", ".join(names), 60)
    axes.legend(title=title, frameon=False, fontsize=9, title_fontsize=9, **where)


def _rows(panel: Panel) -> list[Row]:
    return [row for rows in panel.curves.values() for row in rows]


def _having(rows: Iterable[Row], *columns: str) -> list[Row]:
    return [row for row in rows if not any(math.isnan(_values([row], c)[0]) for c in columns)]


def _values(rows: Iterable[Row], column: str) -> list[float]:
    """A design that did not run has a place along a key, and leaves a gap in a figure's curve."""
    usable = is_key(column) or not column
    found = (magnitude(row[column]) if usable or row["status"] == "ok" else None for row in rows)
    return [math.nan if value is None else value for value in found]


def _label(values: Level, between: str = ", ") -> str:
    shown = [str(value) for value in values if value is not None]
    alike = len(set(shown)) == 1 and between == "\n"
    label = between.join(map(_short, shown[:1] if alike else shown)) or "–"
    return " " * label.startswith("_") + label  # a legend would leave it out


def _short(words: str, most: int = 34) -> str:
    half = most // 2
    return words if len(words) <= most else f"{words[: half - 1]}…{words[-half:]}"
