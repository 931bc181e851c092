"""The points of a sweep: a list of designs, each crossed with a grid."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from archsim.errors import InputError, blaming, suggestion
from archsim.hardware.catalogue import covers
from archsim.hardware.descriptions import idle_reasons, refuse_idle
from archsim.scenario import grids
from archsim.scenario.grids import MAX_POINTS, SEED, Axis, Row, Setting, Vary, axes_of, cell
from archsim.scenario.scenarios import Scenario
from archsim.schema import dotted, validated
from archsim.sweeps.columns import DESIGN, SECTIONS, Keys, section_of
from archsim.sweeps.search import Question

# For keys that have no effect. The search goes past the first number only to clear a suspect.
MIN_MACHINES_CHECKED = 8
MAX_MACHINES_CHECKED = 500


class SweepTable(Question):
    """A scenario's `[sweep]` table."""

    vary: dict[str, Any] = {}
    designs: list[dict[str, Any]] = []


@dataclass(frozen=True)
class Plan:
    """The points to run. A point is known by its index in `points`."""

    base: Scenario
    fixed: dict[str, Any]  # set at every point, even one that replaces the whole machine
    axes: list[Keys]
    points: list[Setting]
    question: Question  # that of the `[sweep]` table

    def scenario(self, point: int) -> Scenario:
        """Return the scenario that a point runs."""
        changes = self.fixed | self.points[point].changes
        return self.base.changed(dict(sorted(changes.items())))

    def constants(self) -> Row:
        """Return the scenario's dotted keys, but for those that every point replaces."""
        replaced = set.intersection(*(set(point.changes) for point in self.points))
        kept = {
            key: value
            for key, value in _dotted_items(self.base.table)
            if not any(covers(other, key) for other in replaced)
        }
        return {key: cell(value) for key, value in (kept | self.fixed).items() if key != "title"}


class _Design(NamedTuple):
    name: str
    changes: Axis  # with one setting
    axes: list[Axis]  # its own, besides those that all designs have

    def from_here(self) -> "_Design":
        axes = [axis.from_here() for axis in self.axes]
        return _Design(self.name, self.changes.from_here(), axes)


def make_plan(
    scenario: Scenario, vary: Vary, designs: Sequence[Mapping[str, Any]], fixed: Mapping[str, Any]
) -> Plan:
    """Lay the caller's keys over those of the `[sweep]` table, and list the points.

    An axis of the table gives way if the caller varies or fixes one of its keys.
    """
    table = _sweep_table(scenario)
    fixed = {key: value for key, value in fixed.items() if section_of(key) != "sweep"}
    callers_axes = [axis.from_here() for axis in axes_of(vary)]
    taken = set(fixed).union(*(axis.keys for axis in callers_axes))
    listed = [_design(each).from_here() for each in designs]
    with blaming(f"{scenario.origin}: sweep"):
        shared = [axis for axis in axes_of(table.vary) if taken.isdisjoint(axis.keys)]
        listed = listed or [_design(each) for each in table.designs]
    shared += callers_axes
    if not (shared or listed):
        raise InputError(
            f"{scenario.origin}: nothing varies: give --vary KEY=A,B,C, as in "
            "--vary machine.rows=1,2,4, or add a [sweep] table"
        )
    for name, count in Counter(design.name for design in listed).items():
        if count > 1:
            raise InputError(f"two designs are called {name}")

    each_grid = [[design.changes, *design.axes, *shared] for design in listed] or [shared]
    for axes in each_grid:
        _check_keys(axes, fixed)
    total = sum(map(grids.grid_size, each_grid))
    if total > MAX_POINTS:
        raise InputError(f"this sweep has {total:,} points, past the limit of {MAX_POINTS:,}")

    varied: list[Keys] = [(DESIGN,)] if listed else []
    varied += [axis.keys for design in listed for axis in design.axes]
    varied += [axis.keys for axis in shared]
    rest = {key: value for key, value in scenario.table.items() if key != "sweep"}
    plan = Plan(
        base=replace(scenario, table=rest, directory=scenario.directory.absolute()),
        fixed=fixed,
        axes=list(dict.fromkeys(varied)),
        points=[point for axes in each_grid for point in grids.grid(axes)],
        question=table,
    )
    _check_seed(plan)
    _check_effects(plan)
    return plan


def _one_for_each(plan: Plan, section: str) -> list[int]:
    """Return one point for each design and each setting of the keys in a section."""
    keys = [key for axis in plan.axes for key in axis if section_of(key) in (DESIGN, section)]
    cells = (tuple(map(setting.cells.get, keys)) for setting in plan.points)
    return list({values: point for point, values in enumerate(cells)}.values())


def _check_effects(plan: Plan) -> None:
    """Refuse a key of the machine that has no effect at any point that gives it."""
    points = _one_for_each(plan, "machine")
    reasons: dict[str, str | None] = {}
    for checked, point in enumerate(random.Random(0).sample(points, len(points))):
        if checked >= (MAX_MACHINES_CHECKED if any(reasons.values()) else MIN_MACHINES_CHECKED):
            break
        machine = plan.scenario(point).table.get("machine")
        if not isinstance(machine, str | Mapping):
            continue
        with suppress(InputError):  # the point's row will say what is wrong
            for key, reason in idle_reasons(machine, plan.base.directory).items():
                if key not in reasons or reason is None:
                    reasons[key] = reason
    with blaming(plan.base.origin):
        refuse_idle(reasons, "machine")


def _check_seed(plan: Plan) -> None:
    """Refuse to vary a seed that the workload would never be given."""
    if not any(SEED in axis for axis in plan.axes):
        return
    for point in _one_for_each(plan, "workload"):
        is_varied = SEED in plan.points[point].changes
        workload = plan.scenario(point).table.get("workload") if is_varied else None
        if isinstance(workload, Mapping) and SEED in workload:
            cause = (
                "this would hide the seed that is varied: remove it, or vary it in place of seed"
            )
            raise InputError(cause, "workload.seed")


def _sweep_table(scenario: Scenario) -> SweepTable:
    table = scenario.table.get("sweep", {})
    if isinstance(table, Mapping):
        table = {key.replace("imize", "imise"): value for key, value in table.items()}
    with blaming(scenario.origin):
        return validated(SweepTable, table, "sweep")


def _design(table: Mapping[str, Any]) -> _Design:
    given = {key: value for key, value in table.items() if key not in ("name", "vary")}
    changes = dict(_dotted_items(given, names_replace=True))
    cells = {key: cell(value) for key, value in changes.items()}
    described = ", ".join(f"{key}={value}" for key, value in cells.items())
    name = str(table.get("name") or described or "as given")
    setting = Setting(changes, {DESIGN: name} | cells)
    vary = table.get("vary", {})
    with blaming(f"design {name}"):
        if not isinstance(vary, Mapping):
            raise InputError("should be a table of keys and their values", "vary")
        return _Design(name, Axis(tuple(changes), [setting]), axes_of(vary))


def _dotted_items(
    table: Mapping[str, Any], parent: str = "", *, names_replace: bool = False
) -> Iterator[tuple[str, Any]]:
    """With `names_replace`, the name of a model or a workload stands for its whole table."""
    for name, value in table.items():
        key = dotted(parent, name)
        is_name = key == "workload.name" or (key.startswith("machine.") and name == "model")
        if isinstance(value, Mapping):
            yield from _dotted_items(value, key, names_replace=names_replace)
        elif names_replace and is_name:
            yield parent, value
        else:
            yield key, value


def _check_keys(axes: list[Axis], fixed: Mapping[str, Any]) -> None:
    for key in (key for axis in axes for key in axis.keys):
        section = section_of(key)
        if section not in SECTIONS:
            rest = key.removeprefix(section)
            hint = suggestion(key, [known + rest for known in SECTIONS] if rest else SECTIONS)
            raise InputError(f"a key is given with its table, as in machine.rows: {hint}", key)
        if key in fixed:
            raise InputError(f"{key} is varied, and so cannot be fixed too")
    grids.check_keys_differ(axes)
