"""Set runs side by side: their speed, where their time differs, and whether their answers agree.

The first run is the baseline.
"""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from archsim.analysis.usage import Usage, formats_of
from archsim.counting import Array
from archsim.scenario.answers import scorer_of
from archsim.scenario.results import FORMAT, Result

TOTALS = ("seconds", "processors", "operations", "messages", "link_bytes", "cost", "joules")
_MESSAGE_KINDS = ("transfer", "message handling", "queueing for a link")


class Run(NamedTuple):
    """A result, and the name under which a comparison shows it."""

    name: str
    result: Result
    dropped_mapping: str | None = None  # that the scenario named, and this machine cannot run


class Part(NamedTuple):
    """A part of a run's time: one phase's computing, `MESSAGES` or `WAITING`."""

    name: str  # its key in the `time` and `difference` of comparison.json
    phase: str | None = None


MESSAGES = Part("messages")
WAITING = Part("queueing and waiting")


class _Efficiency(NamedTuple):
    value: float | None = None
    against: str | None = None  # the name of the run that it is measured against


def compared(runs: Sequence[Run]) -> dict[str, Any]:
    """Return the document that `compare --json` prints."""
    baseline = runs[0].result
    times = [time_by_part(run.result) for run in runs]
    baseline_time = times[0]
    parts = sorted({part for time in times for part in time}, key=lambda part: part.name)
    entries: list[dict[str, Any]] = []
    for run, time in zip(runs, times, strict=True):
        result = run.result
        usage = Usage(result)
        efficiency = _efficiency(result, runs)
        entries.append(
            {
                "name": run.name,
                "machine": result.machine["name"],
                "workload": result.workload["name"],
                "mapping": result.workload["mapping"],
                "dropped_mapping": run.dropped_mapping,
                **{key: result[key] for key in TOTALS},
                "overflows": usage.overflows,
                **usage.code_counts,
                "formats": formats_of(result),
                "speed_up": baseline.seconds / result.seconds if result.seconds else None,
                "efficiency": efficiency.value,
                "efficiency_against": efficiency.against,
                "utilisation": usage.utilisation,
                "metrics": result.metrics,
                "answer": result.answer | _agreement(baseline, result),
                "different_inputs": _differing(baseline.inputs, result.inputs),
                "different_keys": _different_keys(baseline, result),
                "time_from": "critical path" if result.critical_path else "busiest node",
                "time": {part.name: float(time.get(part, 0)) for part in parts},
                "difference": {
                    part.name: float(time.get(part, 0) - baseline_time.get(part, 0))
                    for part in parts
                },
            }
        )
    verdicts = {entry["answer"]["identical"] for entry in entries}
    return {
        "format": FORMAT,
        "same_inputs": not any(entry["different_inputs"] for entry in entries),
        "identical_answers": None if verdicts == {None} else verdicts == {True},
        "runs": entries,
    }


def time_by_part(result: Result) -> dict[Part, Fraction]:
    """Divide a run's seconds exactly: its critical path, or else the time of its busiest node."""
    ticks = _path_ticks(result) if result.critical_path else _busiest_node_ticks(result)
    ticks[WAITING] = result.ticks - ticks.total()
    return {part: Fraction(count, result.ticks_a_second) for part, count in ticks.items() if count}


def _computing_in(phase: str) -> Part:
    return Part(f"computing: {phase}", phase)


def _path_ticks(result: Result) -> Counter[Part]:
    path = result.critical_path
    computing = path["by_kind_and_phase"].get("computing", {})
    ticks = Counter({_computing_in(phase): count for phase, count in computing.items()})
    ticks[MESSAGES] = sum(path["by_kind"].get(kind, 0) for kind in _MESSAGE_KINDS)
    return ticks


def _busiest_node_ticks(result: Result) -> Counter[Part]:
    usage = Usage(result)
    busiest = int((usage.states.computing + usage.states.communicating).argmax())
    ticks_a_cycle = round(result.ticks_a_second * usage.cycle)
    ticks = Counter[Part]()
    phases = usage.nodes[busiest]["phases"]
    for phase, spent in phases.items():
        ticks[_computing_in(phase)] = round(ticks_a_cycle * spent["cycles"]["computing"])
    communicating = sum(spent["cycles"]["communicating"] for spent in phases.values())
    ticks[MESSAGES] = round(ticks_a_cycle * communicating)
    return ticks


def _efficiency(result: Result, runs: Sequence[Run]) -> _Efficiency:
    """Return the speed-up for each processor, against the smallest machine of the same processors.

    No count of unlike processors is a fair divisor, so a run with no such peer has no efficiency.
    """
    model = _processor_model(result)
    if model is None or not result.seconds:
        return _Efficiency()
    peers = [  # among which is this run itself
        run
        for run in runs
        if _processor_model(run.result) == model
        and run.result.inputs == result.inputs
        and not _different_keys(run.result, result)
    ]
    smallest = min(peers, key=lambda run: (_size(run.result), run.result.seconds))
    size = _size(smallest.result)
    if size > 1 and size == result.processors:
        return _Efficiency()
    value = smallest.result.seconds * size / (result.seconds * result.processors)
    return _Efficiency(value, against=smallest.name)


def _size(result: Result) -> int:
    """A run that stays on one node of a larger machine is as good a baseline as one processor."""
    nodes_used = sum(1 for node in result.nodes if node["phases"])
    return 1 if nodes_used == 1 else int(result.processors)


def _processor_model(result: Result) -> str | None:
    """Return the hash of the model of a machine's processors, if they are all of one kind."""
    names = {node["processor"] for node in result.nodes}
    if len(names) > 1 or Usage(result).banks:
        return None
    return str(result.machine["timing_models"][names.pop()])


def _different_keys(baseline: Result, other: Result) -> list[str]:
    """The mapping is left out, since it changes where the work is done and not what it is."""
    if baseline.workload["name"] != other.workload["name"]:
        return ["name"]
    keys = _differing(baseline.workload["keys"], other.workload["keys"])
    return [key for key in keys if key != "mapping"]


def _differing(baseline: dict[str, Any], other: dict[str, Any]) -> list[str]:
    return [key for key in baseline | other if baseline.get(key) != other.get(key)]


def _agreement(baseline: Result, other: Result) -> dict[str, Any]:
    """Compare two answers: the labels if both runs have them, and otherwise every array."""
    if baseline.labels is not None and other.labels is not None:
        names = ["labels"]
    else:
        names = list(baseline.arrays | other.arrays)
    differences = {}
    for name in names:
        if difference := _difference(name, baseline.arrays.get(name), other.arrays.get(name)):
            differences[name] = difference
    return {"identical": not differences if names else None, "differences": differences}


def _difference(name: str, baseline: Array | None, other: Array | None) -> dict[str, Any]:
    """Say how two arrays of this name differ. The answer is empty if they do not."""
    if baseline is None or other is None or baseline.shape != other.shape:
        shapes = [None if array is None else list(array.shape) for array in (baseline, other)]
        return {"shapes": shapes}
    unequal = (baseline != other) & ~(np.isnan(baseline) & np.isnan(other))
    if not unequal.any():
        return {}
    # Complex arithmetic holds the difference of any two types, unsigned ones included.
    with np.errstate(over="ignore", invalid="ignore"):
        largest = abs(baseline[unequal].astype(complex) - other[unequal]).max()
    difference = {
        "share": float(unequal.mean()),
        "largest": float(largest) if np.isfinite(largest) else None,
    }
    scorer = scorer_of(name)
    if scorer and scorer.difference:
        difference |= scorer.difference(baseline, other)
    return difference
