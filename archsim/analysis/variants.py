"""Run scenarios on several machines, or with several values of a key, and name each run."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from archsim.analysis.comparison import Run
from archsim.errors import InputError
from archsim.scenario.grids import Setting, Vary, axes_of, check_keys_differ, grid, grid_size
from archsim.scenario.jobs import check, prepare
from archsim.scenario.results import Result
from archsim.scenario.scenarios import Scenario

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
    results = []
    dropped_mappings = []
    for variant in variants:
        if isinstance(variant.subject, Scenario):
            announce(", ".join(variant.labels))
            result, dropped = _attempt(_simulated, variant.subject, variant.falls_back)
        else:
            result = variant.subject
            dropped = None
        results.append(result)
        dropped_mappings.append(dropped)
    names = _names([variant.labels for variant in variants], results)
    return list(map(Run, names, results, dropped_mappings))


def _simulated(scenario: Scenario) -> Result:
    return replace(prepare(scenario).run(), record=None)  # a record holds every span


def _variants(
    subjects: Sequence[Subject], machines: Sequence[Any], vary: Vary, overrides: Mapping[str, Any]
) -> Iterator[_Variant]:
    scenarios = sum(isinstance(subject, Scenario) for _, subject in subjects)
    results = len(subjects) - scenarios
    if (machines or vary or overrides) and not scenarios:
        saved = ", ".join(name for name, _ in subjects if name) or "these runs"
        raise InputError(f"{saved}: a result cannot be changed, so give a scenario in its place")
    axes = axes_of(vary)
    if machines:
        axes = axes_of({"machine": machines}) + axes
    check_keys_differ(axes, overrides)
    runs = results + scenarios * grid_size(axes)
    if runs > MAX_RUNS:
        raise InputError(f"{runs:,} runs are past the limit of {MAX_RUNS}: use a sweep")
    if runs == 1 and machines:  # one other machine is compared with the scenario's own
        axes[0].settings.insert(0, Setting({}, {}))
    for name, subject in subjects:
        if isinstance(subject, Result):
            yield _Variant([name] if name else [], subject)
        else:
            labels = [name] if scenarios > 1 or not axes else []
            variants = [_variant(subject, labels, point, overrides) for point in grid(axes)]
            tried = [each.subject for each in variants if isinstance(each.subject, Scenario)]
            for variant, scenario in zip(variants, tried, strict=True):
                yield variant._replace(subject=scenario.without_keys_ruled_out([subject, *tried]))


def _variant(
    scenario: Scenario, labels: list[str], point: Setting, overrides: Mapping[str, Any]
) -> _Variant:
    labels = labels + [_label(key, value) for key, value in point.cells.items()]
    setting = Setting({**overrides, **point.changes}, point.cells).from_here()
    changed = scenario.changed(setting.changes)
    if point.changes:
        changed = replace(changed, origin=f"{scenario.origin} ({', '.join(labels)})")
    falls_back = "machine" in point.changes and "workload.mapping" not in point.changes
    return _Variant(labels, changed, falls_back)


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
    for values in zip(*map(_descriptions, results), strict=True):
        if len(set(values)) == 1:
            continue
        counts = Counter(map(tuple, labels))
        for own, value in zip(labels, values, strict=True):
            if value and (not own or counts[tuple(own)] > 1):
                own.append(value)
    names = [
        ", ".join(own) or result.machine["name"]
        for own, result in zip(labels, results, strict=True)
    ]
    return [
        f"{name} ({number})" if names.count(name) > 1 else name
        for number, name in enumerate(names, 1)
    ]


def _descriptions(result: Result) -> list[str]:
    """Return what could tell a run from another, the most telling first."""
    noun = "processors" if result.processors > 1 else "processor"
    return [
        result.machine["name"],
        result.scenario["name"],
        f"{result.processors:,} {noun}",
        result.workload["mapping"] or "",
    ]
