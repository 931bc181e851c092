"""What a sweep shows, in words: the best design, the keys that matter, and cautions."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from archsim.report import text
from archsim.scenario.grids import SEED, Row
from archsim.sweeps.columns import (
    BILLED,
    MEASURES,
    SD,
    Keys,
    grouped,
    is_key,
    magnitude,
    on_axis,
    shown,
    unit_of,
)
from archsim.sweeps.search import Objective, Requirement

if TYPE_CHECKING:
    from archsim.sweeps.results import Sweep

SATURATED = 0.8  # a part that is busy for this share of the time is the limit
MAX_LEFT_OUT = 10  # designs that one sentence names
_SUPERLATIVES = {Objective("seconds"): "fastest", Objective("cost"): "cheapest"}


def sentences(sweep: Sweep) -> list[str]:
    """Return the sentences that answer the sweep's question."""
    if sweep.nearest:
        return _shortfall(sweep, sweep.nearest) + _left_out(sweep)
    if sweep.best and sweep.question.is_a_search:
        return _choice(sweep, sweep.best) + _left_out(sweep)
    if sweep.best:
        return _fastest_and_slowest(sweep, sweep.best) + _left_out(sweep)
    if sweep.finished:
        return ["No design can be chosen.", *_left_out(sweep)]
    reason = next(row["reason"] for row in sweep.rows if row["status"] != "ok")
    first_line, _, _ = reason.partition("\n")
    return ["No design ran.", f"The first reason was: {first_line}"]


def _left_out(sweep: Sweep) -> list[str]:
    """Name the designs that lack a cost or a power by which they would be searched or drawn."""
    uses = dict.fromkeys(sweep.question.plot, "the plot")
    uses |= {axis.column: "the Pareto front" for axis in sweep.front_axes}
    uses |= dict.fromkeys(sweep.question.searched, "the search")
    found = []
    for column, figure in BILLED.items():
        lacking = [design for design in sweep.finished if design[column] is None]
        if column not in uses or not lacking:
            continue
        if len(lacking) == len(sweep.finished):
            found.append(
                f"No design has a figure for {column}, since each has a processor with no "
                f"{figure}: give its parts.chip.{figure}."
            )
            continue
        names = [sweep.name(design) for design in lacking[:MAX_LEFT_OUT]]
        if len(lacking) > MAX_LEFT_OUT:
            names.append(f"and {len(lacking) - MAX_LEFT_OUT:,} more")
        found.append(
            f"Left out of {uses[column]}, since a processor with no {figure} leaves {column} "
            f"unknown: {'; '.join(names)}."
        )
    return found


def _fastest_and_slowest(sweep: Sweep, fastest: Row) -> list[str]:
    count = len(sweep.qualifying)
    slowest = sweep.qualifying[-1]
    name = sweep.name(fastest)
    time = _with_deviation("seconds", fastest)
    if count == 1:
        subject = f"The only design that ran, {name}," if sweep.keys else "The scenario"
        return [f"{subject} takes {time}.", *_bottleneck(fastest)]
    if slowest["seconds"] == fastest["seconds"]:
        same = f"All {count:,} designs take the same time, {time}."
        if any(design["cost"] is None for design in sweep.qualifying):
            return [same, *_bottleneck(fastest)]
        return [same, f"The cheapest is {name}.", *_bottleneck(fastest)]
    if fastest["seconds"]:
        longer = f"{_factor(slowest['seconds'] / fastest['seconds'])} as long"
    else:
        longer = shown("seconds", slowest["seconds"])
    return [
        f"The fastest of {count:,} designs is {name}, at {time}.",
        *_bottleneck(fastest),
        *_ties(sweep),
        f"The slowest, {sweep.name(slowest)}, takes {longer}.",
    ]


def _choice(sweep: Sweep, best: Row) -> list[str]:
    objective = sweep.question.objective
    needs = text.listed(map(str, sweep.question.requirements))
    if objective in _SUPERLATIVES:
        subject = f"The {_SUPERLATIVES[objective]} design"
    else:
        extreme = "highest" if objective.maximised else "lowest"
        subject = f"The design with the {extreme} {objective.column}"
    searched = len(sweep._ranking.searched)
    scope = f"that meets {needs}" if needs else f"of {searched:,}"
    columns = dict.fromkeys([objective.column, *sweep.question.bounded])
    values = text.listed(f"{column} = {_with_deviation(column, best)}" for column in columns)
    found = [f"{subject} {scope} is {sweep.name(best)}.", f"It has {values}."]
    found += _bottleneck(best) + _ties(sweep)
    if needs:
        count = len(sweep.qualifying)
        verb = "qualifies" if count == 1 else "qualify"
        found.append(f"{count:,} of {text.plural(searched, 'design')} {verb}.")
    return found


def _shortfall(sweep: Sweep, nearest: Row) -> list[str]:
    requirements = sweep.question.requirements
    missed = [each for each in requirements if not each.met_by(nearest)]
    searched = len(sweep._ranking.searched)
    misses = text.listed(_miss(each, nearest) for each in missed)
    found = [
        f"No design meets {text.listed(map(str, requirements))}.",
        f"The nearest of {searched:,} is {sweep.name(nearest)}, with {misses}.",
    ]
    if not any(_may_measure_speed(each.column) for each in missed):
        return found + _bottleneck(nearest)
    if (nearest["bottleneck_busy"] or 0) >= SATURATED:
        return found + _bottleneck(nearest, lead="It is limited by")
    advice = "No one part limits it: run this design alone to see its critical path."
    return [*found, *_bottleneck(nearest), advice]


def _may_measure_speed(column: str) -> bool:
    return not is_key(column) and (unit_of(column) in ("s", "cycle") or column not in MEASURES)


def _miss(requirement: Requirement, design: Row) -> str:
    column = requirement.column
    if design[column] is None:
        return f"no {column}"
    stated = f"{column} {_with_deviation(column, design)}"
    value = magnitude(design[column])
    bound = requirement.bound
    gap = requirement.gap(design)
    if gap >= 1 or value is None or isinstance(bound, str):
        return stated
    if gap == 0:
        return f"{stated} (just on the bound)"
    amount = text.times(1 / (1 - gap)) if gap >= 0.5 else text.percent(abs(value / bound - 1))
    return f"{stated} ({amount} too {'low' if value < bound else 'high'})"


def _bottleneck(design: Row, lead: str = "Its busiest part is") -> list[str]:
    if design["bottleneck"] is None:
        return []
    busy = design["bottleneck_busy"]
    share = f", busy {text.percent(busy)} of the time" if isinstance(busy, float | int) else ""
    return [f"{lead} {design['bottleneck']}{share}."]


def _ties(sweep: Sweep) -> list[str]:
    objective = sweep.question.objective
    best, *others = map(objective.score, sweep.qualifying)
    ties = others.count(best)
    subject = f"{ties:,} other designs tie" if ties > 1 else "One other design ties"
    return [f"{subject} with it on {objective.column}."] if ties else []


def _with_deviation(column: str, design: Row) -> str:
    mean = shown(column, design[column])
    deviation = design.get(column + SD)
    return f"{mean} ± {shown(column, deviation)}" if deviation else mean


def _factor(ratio: float) -> str:
    if ratio >= 1.005:
        return text.times(ratio)
    places = 1 - math.floor(math.log10(ratio - 1))  # three digits would show no difference
    return f"{ratio:.{places}f}×"


def varied_axes(sweep: Sweep) -> list[Keys]:
    """Return the axes, but for the seeds and those with one value."""
    axes = dict.fromkeys(tuple(key for key in axis if key != SEED) for axis in sweep.axes)
    return [axis for axis in axes if len(grouped(on_axis(sweep.designs, axis), axis)) > 1]


def effects(sweep: Sweep, column: str) -> dict[Keys, float | None]:
    """Return the greatest factor by which each axis alone changes a column, if there is one."""
    return {axis: _effect(sweep, axis, column) for axis in varied_axes(sweep)}


def _effect(sweep: Sweep, axis: Keys, column: str) -> float | None:
    held = [key for key in sweep.keys if key not in axis]
    factors = []
    for group in grouped(on_axis(sweep.finished, axis), held).values():
        values = [magnitude(row[column]) for row in group]
        numbers = [value for value in values if value is not None]
        if len(numbers) < 2:
            continue
        if min(numbers) == max(numbers):
            factors.append(1.0)
        elif min(numbers) > 0:
            factors.append(max(numbers) / min(numbers))
        else:
            return None
    return max(factors, default=None)


def influences(sweep: Sweep, column: str) -> str:
    """Say which keys matter to a column."""
    by_axis = effects(sweep, column)
    factors = {"/".join(axis): factor for axis, factor in by_axis.items() if factor}
    names = sorted(factors, key=lambda name: -factors[name])
    changes = [f"by up to {_factor(factors[n])} with {n}" for n in names if factors[n] > 1]
    found = []
    if changes:
        subject = "With the other keys held, it" if len(by_axis) > 1 else "It"
        found.append(f"{subject} changes {text.listed(changes)}.")
    if idle := [name for name in names if factors[name] == 1]:
        found.append(f"It does not change with {' or '.join(idle)}.")
    return " ".join(found)


def cautions(sweep: Sweep) -> list[str]:
    """Return what a reader should know before trusting the finding."""
    found = []
    if left_out := len(sweep.designs) - len(sweep.finished):
        count = sum(row["status"] != "ok" for row in sweep.rows)
        effect = f", which leaves out {text.plural(left_out, 'design')}" if sweep.has_seeds else ""
        points = text.plural(len(sweep.rows), "point")
        found.append(f"{count:,} of {points} gave no result{effect}.")
    error = sweep.best["pixel_error"] if sweep.best else None
    if error and "pixel_error" not in sweep.question.bounded:
        least = min(map(Objective("pixel_error").score, sweep.finished))
        if error > 1.1 * least:
            found.append(
                f"The designs give different answers: the one named gets {text.percent(error)} of "
                f"the pixels wrong, and the most accurate {text.percent(least)}."
            )
    overflowing = sum(bool(design.get("overflows")) for design in sweep.finished)
    if overflowing and "overflows" not in sweep.question.bounded:
        named = sweep.best or sweep.nearest
        among = ", the one named among them" if named and named["overflows"] else ""
        designs = text.plural(len(sweep.finished), "design")
        found.append(
            f"{overflowing:,} of {designs} had overflows{among}, which can spoil an answer. "
            'Require "overflows==0" to rule that out.'
        )
    deviations = {row[name] for row in sweep.finished for name in row if name.endswith(SD)}
    if deviations - {None} == {0}:
        found.append("The seed changes no figure of this scenario, so its replicates are alike.")
    return found
