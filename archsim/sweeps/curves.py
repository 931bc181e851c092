"""How a figure changes along each axis of a sweep, with the other keys held."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from archsim.scenario.grids import SEED, Row
from archsim.sweeps.columns import magnitude, quantity
from archsim.sweeps.plans import DESIGN
from archsim.sweeps.results import Swept
from archsim.sweeps.search import Objective

MAX_CURVES = 6

Keys = tuple[str, ...]
Level = tuple[Any, ...]


class Panel(NamedTuple):
    """Curves along one axis. They are told apart by `across`, and agree in the keys `held`."""

    axis: Keys
    across: Keys
    held: Row
    curves: dict[Level, list[Row]]  # with the designs that did not run


def level(row: Row, keys: Iterable[str]) -> Level:
    return tuple(row[key] for key in keys)


def grouped(rows: Iterable[Row], keys: Sequence[str]) -> dict[Level, list[Row]]:
    groups = defaultdict[Level, list[Row]](list)
    for row in rows:
        groups[level(row, keys)].append(row)
    return groups


def varied_axes(swept: Swept) -> list[Keys]:
    """Return the axes, but for the seeds and those with one value."""
    axes = dict.fromkeys(tuple(key for key in axis if key != SEED) for axis in swept.axes)
    return [axis for axis in axes if axis and len(grouped(_having(swept.designs, axis), axis)) > 1]


def is_numeric(rows: Sequence[Row], axis: Keys) -> bool:
    """Say whether the first key can place each of an axis's values along a line."""
    firsts = [values[0] for values in grouped(_having(rows, axis), axis)]
    places = set(map(magnitude, firsts))
    units = {found.unit for v in firsts if isinstance(v, str) and (found := quantity(v))}
    return (
        axis != (DESIGN,) and None not in places and len(places) == len(firsts) and len(units) < 2
    )


def effect(swept: Swept, axis: Keys, column: str) -> float | None:
    """Return the greatest factor by which changing only this axis changes a positive figure."""
    factors = []
    for group in grouped(_having(swept.finished, axis), _others(swept, axis)).values():
        values = [value for row in group if (value := magnitude(row[column])) is not None]
        if len(values) > 1:
            low, high = min(values), max(values)
            if low <= 0 and low != high:
                return None
            factors.append(high / low if low != high else 1)
    return max(factors, default=None)


def panel(swept: Swept, axis: Keys, figure: Objective) -> Panel:
    """If there are too many curves, keep those through the chosen design and one key away."""
    rows, others = _having(swept.designs, axis), _others(swept, axis)
    chosen = swept.best or swept.nearest
    if chosen is None or chosen not in rows:
        chosen = min(rows, key=lambda row: (row["status"] != "ok", figure.score(row)))
    effects = {other: effect(swept, other, figure.column) for other in varied_axes(swept)}
    for idle in (other for other in effects if effects[other] == 1 and other != axis):
        if len(_having(rows, idle)) == len(rows):  # its curves would lie on one another
            rows = grouped(rows, idle)[level(chosen, idle)]
    across = tuple(key for key in others if len({row[key] for row in rows}) > 1)
    if len(curves := grouped(rows, across)) <= MAX_CURVES or not is_numeric(rows, axis):
        owners = {row[DESIGN] for row in rows} if DESIGN in others else set()
        return Panel(axis, across, {DESIGN: owners.pop()} if len(owners) == 1 else {}, curves)
    rivals = [other for other in effects if set(other) <= set(across)]
    kept = max(rivals, key=lambda other: effects[other] or 1, default=())
    held = {key: chosen[key] for key in across if key not in kept}
    curves = grouped((row for row in rows if level(row, held) == level(chosen, held)), kept)
    levels = list(curves)
    shown = {*levels[:: math.ceil(len(levels) / (MAX_CURVES - 1))], level(chosen, kept)}
    if len(levels) > MAX_CURVES:
        curves = {values: curve for values, curve in curves.items() if values in shown}
    return Panel(axis, kept, {k: v for k, v in held.items() if v is not None}, curves)


def _having(rows: Iterable[Row], axis: Keys) -> list[Row]:
    return [row for row in rows if None not in level(row, axis)]


def _others(swept: Swept, axis: Keys) -> list[str]:
    return [key for key in swept.keys if key not in axis]
