"""A sweep in words and tables, for its page and for the terminal."""

import math
from collections.abc import Sequence
from typing import Any

from archsim.report import text
from archsim.report.tables import Table
from archsim.scenario.grids import SEED, Row
from archsim.sweeps.columns import SPREAD, magnitude, unit_of
from archsim.sweeps.curves import effect, grouped, varied_axes
from archsim.sweeps.points import FIGURES, NOTES
from archsim.sweeps.results import Swept, is_key
from archsim.sweeps.search import Requirement

MAX_METRICS = 2  # in a table, besides those that the question names
MAX_NAMED = 3  # of the designs that gave no result for one reason
MAX_NUMBERED = 30  # of the designs on a front


SATURATED = 0.8  # a part that is busy for this share of the time is the limit


def shown(column: str, value: Any) -> str:
    """Return a cell as people read it."""
    if value is None or isinstance(value, str | bool) or is_key(column):
        return "–" if value is None else str(value)
    match unit_of(column):
        case "s":
            return text.seconds(value)
        case "B":
            return text.size(value)
        case "%":
            return text.percent(value)
        case "W" | "J" as unit:
            return f"{text.number(value)} {unit}"
    return text.number(value)


def with_spread(column: str, design: Row) -> str:
    spread = design.get(column + SPREAD)
    return shown(column, design[column]) + (f" ± {shown(column, spread)}" if spread else "")


def finding(swept: Swept) -> list[str]:
    """Return the sentences that answer the sweep's question."""
    if not (design := swept.best or swept.nearest):
        reason = next(row["reason"] for row in swept.rows if row["status"] != "ok")
        first_line = reason.partition("\n")[0]
        return ["No design ran.", f"The first reason was: {first_line}"]
    if swept.nearest:
        missed = (r.column for r in swept.question.requirements if not r.met_by(design))
        slow = any(
            unit_of(c) in ("s", "cycle") or c not in FIGURES for c in missed if not is_key(c)
        )
        saturated = (design["bottleneck_busy"] or 0) >= SATURATED
        lead = "It is limited by" if slow and saturated else "Its busiest part is"
        advice = ["No one part limits it: run this design alone to see its critical path."]
        return _shortfall(swept, design) + _bottleneck(lead, design) + advice * (slow > saturated)
    about, others = (_choice if swept.question.is_a_search else _range)(swept, design)
    return about + _bottleneck("Its busiest part is", design) + others


def _bottleneck(lead: str, design: Row) -> list[str]:
    busy = design["bottleneck_busy"]
    share = f", busy {text.percent(busy)} of the time" if isinstance(busy, float | int) else ""
    return [] if design["bottleneck"] is None else [f"{lead} {design['bottleneck']}{share}."]


def _range(swept: Swept, fastest: Row) -> tuple[list[str], list[str]]:
    """Return what there is to say of the fastest design, and of the others."""
    designs, time = swept.verdict.meeting, with_spread("seconds", fastest)
    slowest = designs[-1]
    if len(designs) == 1:
        only = f"The only design that ran, {swept.name(fastest)}," if swept.keys else "The scenario"
        return [f"{only} takes {time}."], []
    if slowest["seconds"] == fastest["seconds"]:
        same = f"All {len(designs):,} designs take the same time, {time}."
        return [same, f"The cheapest is {swept.name(fastest)}."], []
    longer = shown("seconds", slowest["seconds"])
    if fastest["seconds"]:
        longer = f"{_factor(slowest['seconds'] / fastest['seconds'])} as long"
    return (
        [f"The fastest of {len(designs):,} designs is {swept.name(fastest)}, at {time}."],
        [*_ties(swept), f"The slowest, {swept.name(slowest)}, takes {longer}."],
    )


def _choice(swept: Swept, best: Row) -> tuple[list[str], list[str]]:
    question, meeting, among = swept.question, swept.verdict.meeting, swept.finished
    objective, needs = question.objective, text.listed(map(str, question.requirements))
    scope = f"that meets {needs}" if needs else f"of {len(among):,}"
    if word := {("seconds", False): "fastest", ("cost", False): "cheapest"}.get(objective):
        lead = f"The {word} design {scope}"
    else:
        extreme = "highest" if objective.maximised else "lowest"
        lead = f"The design with the {extreme} {objective.column} {scope}"
    figures = text.listed(
        f"{column} = {with_spread(column, best)}"
        for column in dict.fromkeys([objective.column, *question.bounded])
    )
    verb = "qualifies" if len(meeting) == 1 else "qualify"
    count = [f"{len(meeting):,} of {text.plural(len(among), 'design')} {verb}."] * bool(needs)
    return [f"{lead} is {swept.name(best)}.", f"It has {figures}."], _ties(swept) + count


def _ties(swept: Swept) -> list[str]:
    objective = swept.question.objective
    scores = list(map(objective.score, swept.verdict.meeting))
    ties = scores.count(scores[0]) - 1
    others = f"{ties:,} other designs tie" if ties > 1 else "One other design ties"
    return [f"{others} with it on {objective.column}."] * bool(ties)


def _shortfall(swept: Swept, nearest: Row) -> list[str]:
    requirements = swept.question.requirements
    misses = [_miss(each, nearest) for each in requirements if not each.met_by(nearest)]
    return [
        f"No design meets {text.listed(map(str, requirements))}.",
        f"The nearest of {len(swept.finished):,} is {swept.name(nearest)}, "
        f"with {text.listed(misses)}.",
    ]


def _miss(requirement: Requirement, design: Row) -> str:
    column, gap = requirement.column, requirement.gap(design)
    if design[column] is None:
        return f"no {column}"
    figure, value = f"{column} {with_spread(column, design)}", magnitude(design[column])
    if gap >= 1 or value is None or isinstance(bound := requirement.bound, str):
        return figure
    if not gap:
        return f"{figure} (just on the bound)"
    amount = text.times(1 / (1 - gap)) if gap >= 0.5 else text.percent(abs(value / bound - 1))
    return f"{figure} ({amount} too {'low' if value < bound else 'high'})"


def _factor(ratio: float) -> str:
    """Three figures would show a slight difference as none."""
    places = 2 if ratio >= 1.005 else 1 - math.floor(math.log10(ratio - 1))
    return text.times(ratio) if places == 2 else f"{ratio:.{places}f}×"


def influences(swept: Swept, column: str) -> str:
    """Say which keys matter to a figure."""
    effects = {"/".join(axis): effect(swept, axis, column) for axis in varied_axes(swept)}
    known = sorted(((f, name) for name, f in effects.items() if f), key=lambda pair: -pair[0])
    changes = [f"by up to {_factor(f)} with {name}" for f, name in known if f > 1]
    idle = [name for factor, name in known if factor == 1]
    lead = "With the other keys held, it" if len(effects) > 1 else "It"
    sentences = [f"{lead} changes {text.listed(changes)}."] * bool(changes)
    sentences += [f"It does not change with {' or '.join(idle)}."] * bool(idle)
    return " ".join(sentences)


def cautions(swept: Swept) -> list[str]:
    notes = []
    if missing := len(swept.designs) - len(swept.finished):
        unrun = sum(row["status"] != "ok" for row in swept.rows)
        which = f", which leaves out {text.plural(missing, 'design')}" * (
            swept.designs is not swept.rows
        )
        notes.append(f"{unrun:,} of {text.plural(len(swept.rows), 'point')} gave no result{which}.")
    errors = [d["pixel_error"] for d in swept.finished if d["pixel_error"] is not None]
    error = (swept.best or {}).get("pixel_error")
    if error and error > 1.1 * min(errors) and "pixel_error" not in swept.question.bounded:
        notes.append(
            f"The designs give different answers: the one named gets {text.percent(error)} of the "
            f"pixels wrong, and the most accurate {text.percent(min(errors))}."
        )
    spreads = [v for design in swept.finished for k, v in design.items() if k.endswith(SPREAD)]
    if 0 in spreads and not any(spreads):
        notes.append("The seed changes no figure of this scenario, so its replicates are alike.")
    return notes


def designs_table(swept: Swept, designs: Sequence[Row], *, brief: bool = False) -> Table:
    """Show the keys, the figures that were asked about, and others in which designs differ."""
    question = swept.question
    asked = [question.objective.column, *(each.column for each in question.requirements)]
    asked += [*(axis.column for axis in swept.front_axes), *question.plot]
    first = swept.designs[0]
    known = {*FIGURES, *NOTES, "status", "replicates"}
    metrics = [c for c in first if c not in known and not (is_key(c) or c.endswith(SPREAD))]
    metrics = [c for c in metrics if not c.startswith("phases.") and _differs(swept, c)]
    extra = [c for c in ("seconds", "processors", "cost", "pixel_error") if _differs(swept, c)]
    columns = [*asked, *([] if brief else [*extra, *metrics[:MAX_METRICS]]), "bottleneck"]
    columns = [c for c in dict.fromkeys(columns) if c in first and c not in swept.keys]
    spreads = {c + SPREAD for c in columns if any(d.get(c + SPREAD) for d in swept.finished)}
    columns = [each for c in columns for each in (c, c + SPREAD) if each in {c, *spreads}]
    rows = []
    for design in designs:
        figures = [shown(column, design[column]) for column in columns]
        if design["status"] != "ok":
            figures = [*[""] * (len(columns) - 1), design["status"]]
        rows.append([shown(key, design[key]) for key in swept.keys] + figures)
    ends = [key.rpartition(".")[2] for key in swept.keys]
    unique = (end not in (*columns, "model", "name") and ends.count(end) == 1 for end in ends)
    keys = [end if short else key for key, end, short in zip(swept.keys, ends, unique, strict=True)]
    return Table([*keys, *("±" if c in spreads else c for c in columns)], rows)


def _differs(swept: Swept, column: str) -> bool:
    return len({design[column] for design in swept.finished}) > 1


def setbacks(swept: Swept) -> list[tuple[str, list[str], str]]:
    """Return the status, the points and the reason, for each reason why points gave no result."""
    unrun = (row for row in swept.rows if row["status"] != "ok")
    found = []
    for (status, reason), rows in grouped(unrun, ["status", "reason"]).items():
        designs = list(grouped(rows, swept.keys).values())
        names = [swept.name(points[0]) + _seeds(points) for points in designs[:MAX_NAMED]]
        more = [f"and {len(designs) - MAX_NAMED:,} more"] * (len(designs) > MAX_NAMED)
        found.append((status, names + more, reason))
    return found


def _seeds(points: Sequence[Row]) -> str:
    if points[0].get(SEED) is None:
        return ""
    return f", at {len(points):,} seeds" if points[1:] else f", at seed {points[0][SEED]}"
