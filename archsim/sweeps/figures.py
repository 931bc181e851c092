"""A sweep's scaling curves and its Pareto front."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from archsim.report.figures import COLOURS, FAINT, GREY, INK, figure
from archsim.scenario.grids import Row
from archsim.sweeps import curves as sweep_curves
from archsim.sweeps.columns import SPREAD, magnitude, unit_of
from archsim.sweeps.curves import Keys, Level, Panel, grouped, is_numeric, level
from archsim.sweeps.plans import DESIGN
from archsim.sweeps.results import Swept, is_key
from archsim.sweeps.search import Objective
from archsim.sweeps.text import MAX_NUMBERED, shown

WIDTH = 9.8
MAX_PANELS, MAX_CATEGORIES, MAX_TICKS, MAX_MARKS = 6, 24, 12, 2000
TICK_LETTERS = 100  # that fit side by side along an axis
MARKERS = "osD^vP"
RED = "#b3261e"


def curves(swept: Swept, column: str) -> Figure | None:
    """Draw a figure against each key that changes it, or against the first if none does."""
    aim, varied = swept.question.sense(column), sweep_curves.varied_axes(swept)
    telling = [axis for axis in varied if sweep_curves.effect(swept, axis, column) != 1]
    panels = [sweep_curves.panel(swept, axis, aim) for axis in telling[:MAX_PANELS] or varied[:1]]
    if not panels:
        return None
    heights = [
        2.6 + 1.4 / len(panels)
        if is_numeric(swept.designs, panel.axis)
        else 1.2 + 0.32 * min(len(grouped(_rows(panel), panel.axis)), MAX_CATEGORIES)
        for panel in panels
    ]
    drawing = figure(WIDTH, sum(heights))
    grid = {"height_ratios": heights, "hspace": 0.08}
    places = drawing.subplots(len(panels), 1, gridspec_kw=grid, squeeze=False)[:, 0]
    for axes, panel in zip(places, panels, strict=True):
        (_lines if is_numeric(swept.designs, panel.axis) else _dots)(axes, swept, panel, aim)
        _legend(axes, panel.across * _told_apart(panel))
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
    _legend(axes, by)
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
    room = min(MAX_TICKS, TICK_LETTERS // (2 + max(map(len, map(_label, places.values())))) or 1)
    ticks = ordered[:: math.ceil(len(ordered) / room)]
    plain = all(values == (place,) for place, values in places.items())
    if ticks == ordered or not plain or axes.get_xscale() == "log":
        axes.set_xticks(ticks, [_label(places[tick]) for tick in ticks])
    axes.xaxis.set_minor_locator(ticker.NullLocator())
    axes.set_xlabel(_short(", ".join(panel.axis), 80))
    _ring(axes, swept, _chosen(swept, rows), key, column)
    held = ", ".join(v if k == DESIGN else f"{k}={v}" for k, v in panel.held.items())
    axes.set_title(_short(held and f"for {held}", 100), fontsize=9, loc="left")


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
    order = sorted(groups, key=lambda values: aim.score(bests[values]))[:MAX_CATEGORIES]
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
    each = ", a dot for each setting of the other keys" * (len(panel.curves) > len(MARKERS))
    axes.set_title(f"by {_short(', '.join(panel.axis), 60)}{more}{each}", fontsize=9, loc="left")


def _told_apart(panel: Panel) -> bool:
    return 1 < len(panel.curves) <= len(MARKERS)


def _marks(axes: Axes, rows: Sequence[Row], x: str, y: str, k: int, label: str | None) -> None:
    spreads: dict[str, Any] = {
        f"{name}err": [row.get(column + SPREAD) or 0 for row in rows]
        for name, column in (("x", x), ("y", y))
        if any(row.get(column + SPREAD) for row in rows) and len(rows) <= MAX_MARKS
    }
    places = _values(rows, x), _values(rows, y)
    if spreads:
        axes.errorbar(*places, **spreads, fmt="none", ecolor=COLOURS[k], elinewidth=1, capsize=3)
    style: Any = {
        "markersize": 5.5 if len(rows) < 60 else 2.5,
        "rasterized": len(rows) > MAX_MARKS,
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
    axis.set_major_formatter(lambda value, _: _tick(column, float(value)))
    axis.grid(color=FAINT)


def _tick(column: str, value: float) -> str:
    if is_key(column) or (abs(value) >= 1e6 and unit_of(column) not in ("s", "B", "W", "J")):
        return str(ticker.EngFormatter()(value))
    return shown(column, value)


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
    for k, place in enumerate(list(zip(*places, strict=True))[:MAX_NUMBERED], 1):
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


def _legend(axes: Axes, keys: Keys) -> None:
    if axes.get_legend_handles_labels()[1]:
        title = ",\n".join(_short(key) for key in keys if key != DESIGN)
        style: Any = {"frameon": False, "fontsize": 9, "title_fontsize": 9, "alignment": "left"}
        axes.legend(title=title, loc="upper left", bbox_to_anchor=(1.01, 1), **style)


def _rows(panel: Panel) -> list[Row]:
    return [row for rows in panel.curves.values() for row in rows]


def _having(rows: Iterable[Row], *columns: str) -> list[Row]:
    return [row for row in rows if not any(math.isnan(_values([row], c)[0]) for c in columns)]


def _values(rows: Iterable[Row], column: str) -> list[float]:
    """A design that did not run has a place along a key, and leaves a gap in a figure's curve."""
    usable = is_key(column) or not column
    found = (magnitude(row[column]) if usable or row["status"] == "ok" else None for row in rows)
    return [math.nan if value is None else value for value in found]


def _label(values: Level) -> str:
    label = ", ".join(_short(str(value)) for value in values if value is not None) or "–"
    return " " * label.startswith("_") + label  # a legend would leave it out


def _short(words: str, most: int = 34) -> str:
    half = most // 2
    return words if len(words) <= most else f"{words[: half - 1]}…{words[-half:]}"
