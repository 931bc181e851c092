"""Run scenarios on several machines, or with several values of a key, and name each run."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple, TypeVar

from archsim.analysis.comparison import Run
from archsim.errors import InputError
from archsim.scenario.grids import Setting, Vary, axes_of
from archsim.scenario.jobs import check, prepare
from archsim.scenario.results import Result
from archsim.scenario.scenarios import Scenario, from_here

MAX_RUNS = 32
T = TypeVar("T")
Subject = tuple[str, Scenario | Result]  # with its name, which may be empty


class _Variant(NamedTuple):
    labels: list[str]  # what sets it apart
    subject: Scenario | Result
    falls_back: bool = False  # whether it may drop a mapping that its machine cannot run


def run_variants(
    subjects: Sequence[Subject],
    machines: Sequence[Any] = (),
    vary: Mapping[Any, Any] = {},
    overrides: Mapping[str, Any] = {},
    announce: Callable[[str], None] = lambda name: None,
) -> list[Run]:
    """Simulate each scenario on each machine with each setting, once all have been checked."""
    variants = list(_variants(subjects, machines, vary, overrides))
    if len(variants) < 2:
        raise InputError(
            "a comparison needs two runs: give more scenarios or results, --machine NAME, "
            "or --vary KEY=A,B"
        )
    for variant in variants:
        if isinstance(variant.subject, Scenario):
            prepare(variant.subject)  # a misspelt mapping is refused, and not fallen back from
            _attempt(check, variant.subject, variant.falls_back)
    results, dropped = [], []
    for labels, subject, falls_back in variants:
        mapping = None
        if isinstance(subject, Scenario):
            announce(", ".join(labels))
            subject, mapping = _attempt(_simulated, subject, falls_back)
        results.append(subject)
        dropped.append(mapping)
    names = _names([variant.labels for variant in variants], results)
    return list(map(Run, names, results, dropped))


def _simulated(scenario: Scenario) -> Result:
    return replace(prepare(scenario).run(), record=None)  # a record holds every span


def _variants(
    subjects: Sequence[Subject], machines: Sequence[Any], vary: Vary, overrides: Mapping[str, Any]
) -> Iterator[_Variant]:
    scenarios = sum(isinstance(subject, Scenario) for _, subject in subjects)
    if (machines or vary or overrides) and not scenarios:
        saved = ", ".join(name for name, _ in subjects if name) or "these runs"
        raise InputError(f"{saved}: a result cannot be changed, so give a scenario in its place")
    axes = [*axes_of({"machine": machines} if machines else {}), *axes_of(vary)]
    keys = Counter([*overrides, *(key for axis in axes for key in axis.keys)])
    for key in (key for key, count in keys.items() if count > 1):
        raise InputError(f"{key} is given twice: list all its values in one place")
    grid = [axis.settings for axis in axes]
    runs = len(subjects) + scenarios * (math.prod(map(len, grid)) - 1)
    if runs > MAX_RUNS:
        raise InputError(f"{runs:,} runs are past the limit of {MAX_RUNS}: use a sweep")
    if runs == 1 and machines:  # one other machine is compared with the scenario's own
        grid[0] = [Setting({}, {}), *grid[0]]
    for name, subject in subjects:
        if isinstance(subject, Result):
            yield _Variant([name] * bool(name), subject)
            continue
        own = [name] * (scenarios > 1 or not axes)
        for settings in product(*grid):
            changes = {key: value for each in settings for key, value in each.changes.items()}
            labels = own + [_label(*cell) for each in settings for cell in each.cells.items()]
            scenario = subject.changed(
                {k: from_here(v) for k, v in {**overrides, **changes}.items()}
            )
            origin = f"{subject.origin} ({', '.join(labels)})" if changes else subject.origin
            falls_back = "machine" in changes and "workload.mapping" not in changes
            yield _Variant(labels, replace(scenario, origin=origin), falls_back)


def _label(key: str, value: object) -> str:
    last = key.rpartition(".")[2]
    return str(value) if last in ("machine", "model", "name", "mapping") else f"{last}={value}"


def _attempt(
    action: Callable[[Scenario], T], scenario: Scenario, falls_back: bool
) -> tuple[T, str | None]:
    """Act on a scenario or else on it without its mapping. Return any mapping that was dropped."""
    try:
        return action(scenario), None
    except InputError:
        keys = scenario.table["workload"]
        if not (falls_back and isinstance(keys, Mapping) and keys.get("mapping")):
            raise
    rest = {key: value for key, value in keys.items() if key != "mapping"}
    return action(scenario.changed({"workload": rest})), str(keys["mapping"])


def _names(labels: list[list[str]], results: list[Result]) -> list[str]:
    """Add to each run's labels whatever else differs, until no two have the same name."""
    facets: list[Callable[[Result], str]] = [
        lambda result: result.machine["name"],
        lambda result: result.scenario["name"],
        lambda result: f"{result.processors:,} processor{'s' * (result.processors > 1)}",
        lambda result: result.workload["mapping"] or "",
    ]
    for facet in facets:
        values, counts = list(map(facet, results)), Counter(map(tuple, labels))
        if len(set(values)) > 1:
            labels = [
                [*own, value] if value and (not own or counts[tuple(own)] > 1) else own
                for own, value in zip(labels, values, strict=True)
            ]
    names = [", ".join(own) or r.machine["name"] for own, r in zip(labels, results, strict=True)]
    return [f"{name} ({k})" if names.count(name) > 1 else name for k, name in enumerate(names, 1)]
