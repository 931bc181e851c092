"""The points of a sweep: a list of designs, each crossed with a grid."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, product
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator

from archsim.errors import InputError, blaming, suggestion
from archsim.hardware.catalogue import covers
from archsim.scenario.grids import MAX_POINTS, Axis, Row, Setting, Vary, axes_of, cell
from archsim.scenario.scenarios import Scenario, from_here
from archsim.schema import Schema, validated

DESIGN = "design"  # the column that names an entry of the list of designs
SECTIONS = ("machine", "workload", "input", "seed")

Texts = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class Asked(Schema):
    require: Texts = []
    minimise: str | None = None
    maximise: str | None = None
    pareto: Texts = []  # two columns, each of which may have "min:" or "max:" in front
    plot: Texts = []


class SweepKeys(Asked):
    """A scenario's `[sweep]` table."""

    vary: dict[str, Any] = {}
    designs: list[dict[str, Any]] = []


def sweep_keys(scenario: Scenario) -> SweepKeys:
    table = scenario.table.get("sweep", {})
    if isinstance(table, Mapping):
        table = {key.replace("imize", "imise"): value for key, value in table.items()}
    with blaming(scenario.origin):
        return validated(SweepKeys, table, "sweep")


@dataclass(frozen=True)
class Plan:
    base: Scenario
    fixed: dict[str, Any]  # set at every point, even one that replaces the whole machine
    axes: list[tuple[str, ...]]
    points: list[Setting]

    def scenario(self, point: int) -> Scenario:
        changes = self.fixed | self.points[point].changes
        return self.base.changed(dict(sorted(changes.items())))

    def constants(self) -> Row:
        """Return the scenario's dotted keys, but for those that every point replaces."""
        replaced = set.intersection(*(set(point.changes) for point in self.points))
        given = dict(_dotted(self.base.table, afresh=False))
        kept = {k: v for k, v in given.items() if not any(covers(key, k) for key in replaced)}
        return {key: cell(value) for key, value in (kept | self.fixed).items() if key != "title"}


class _Design(NamedTuple):
    setting: Setting
    axes: list[Axis]  # its own, besides those that all designs have


def make_plan(
    scenario: Scenario,
    vary: Vary,
    designs: Sequence[Mapping[str, Any]],
    fixed: Mapping[str, Any],
) -> Plan:
    """Lay the caller's keys over those of the `[sweep]` table, and list the points.

    An axis of the table gives way if the caller varies or fixes one of its keys.
    """
    table = sweep_keys(scenario)
    fixed = {key: value for key, value in fixed.items() if key.split(".")[0] != "sweep"}
    own = [_from_here(axis) for axis in axes_of(vary)]
    taken = {*fixed, *chain.from_iterable(axis.keys for axis in own)}
    with blaming(f"{scenario.origin}: sweep"):
        shared = [axis for axis in axes_of(table.vary) if taken.isdisjoint(axis.keys)] + own
        listed = [_design(each) for each in ([] if designs else table.designs)]
    listed += [_design(each, from_caller=True) for each in designs]
    if not (shared or listed):
        raise InputError(
            f"{scenario.origin}: nothing varies: give --vary KEY=A,B,C, as in "
            "--vary machine.rows=1,2,4, or add a [sweep] table"
        )
    for name in _repeated([design.setting.cells[DESIGN] for design in listed]):
        raise InputError(f"two designs are called {name}")
    grids = [(d.setting, d.axes + shared) for d in listed or [_Design(Setting({}, {}), [])]]
    for setting, axes in grids:
        _check_keys([*setting.changes, *(key for axis in axes for key in axis.keys)], fixed)
    total = sum(math.prod(len(axis.settings) for axis in axes) for _, axes in grids)
    if total > MAX_POINTS:
        raise InputError(f"this sweep has {total:,} points, past the limit of {MAX_POINTS:,}")
    points = [
        _merged([setting, *others])
        for setting, axes in grids
        for others in product(*(axis.settings for axis in axes))
    ]
    names = [axis.keys for axis in [*(a for design in listed for a in design.axes), *shared]]
    base = replace(
        scenario,
        table={key: value for key, value in scenario.table.items() if key != "sweep"},
        directory=scenario.directory.absolute(),
    )
    return Plan(base, fixed, list(dict.fromkeys([(DESIGN,)] * bool(listed) + names)), points)


def _design(table: Mapping[str, Any], from_caller: bool = False) -> _Design:
    changes = dict(
        _dotted({k: v for k, v in table.items() if k not in ("name", "vary")}, afresh=True)
    )
    cells = {key: cell(value) for key, value in changes.items()}
    name = str(table.get("name") or ", ".join(f"{k}={v}" for k, v in cells.items()) or "as given")
    with blaming(f"design {name}"):
        if not isinstance(vary := table.get("vary", {}), Mapping):
            raise InputError("vary: should be a table of keys and their values")
        axes = axes_of(vary)
    if from_caller:
        changes, axes = {k: from_here(v) for k, v in changes.items()}, [*map(_from_here, axes)]
    return _Design(Setting(changes, {DESIGN: name} | cells), axes)


def _dotted(
    table: Mapping[str, Any], holder: str = "", *, afresh: bool
) -> Iterator[tuple[str, Any]]:
    """With `afresh`, naming a model or a workload replaces its whole table."""
    for name, value in table.items():
        key = f"{holder}.{name}" if holder else name
        if isinstance(value, Mapping):
            yield from _dotted(value, key, afresh=afresh)
        elif afresh and (
            key == "workload.name" or (key.startswith("machine.") and name == "model")
        ):
            yield holder, value
        else:
            yield key, value


def _from_here(axis: Axis) -> Axis:
    settings = [
        Setting({key: from_here(value) for key, value in changes.items()}, cells)
        for changes, cells in axis.settings
    ]
    return Axis(axis.keys, settings)


def _check_keys(keys: list[str], fixed: Mapping[str, Any]) -> None:
    for key in keys:
        if (section := key.split(".")[0]) not in SECTIONS:
            hint = suggestion(section, SECTIONS).replace("?", key.removeprefix(section) + "?")
            raise InputError(f"{key}: a key is given with its table, as in machine.rows: {hint}")
        if key in fixed:
            raise InputError(f"{key} is varied, and so cannot be fixed too")
    for key in _repeated(keys):
        raise InputError(f"{key} is given twice: list all its values in one place")


def _repeated(names: list[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def _merged(settings: list[Setting]) -> Setting:
    return Setting(
        {key: value for setting in settings for key, value in setting.changes.items()},
        {key: value for setting in settings for key, value in setting.cells.items()},
    )
