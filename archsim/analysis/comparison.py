"""Runs side by side. The first is the baseline."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from archsim.analysis.usage import Usage
from archsim.counting import Array
from archsim.scenario.answers import scorer_of
from archsim.scenario.results import FORMAT, Result

MESSAGES, WAITING = "messages", "queueing and waiting"
TOTALS = ("seconds", "processors", "operations", "messages", "link_bytes", "cost", "joules")


class Run(NamedTuple):
    name: str
    result: Result
    dropped_mapping: str | None = None  # that the scenario named, and this machine cannot run


def compared(runs: Sequence[Run]) -> dict[str, Any]:
    """Return the document that `compare --json` prints."""
    first, parts = runs[0].result, [time_by_part(run.result) for run in runs]
    names = sorted({part for each in parts for part in each})
    entries: list[dict[str, Any]] = []
    for (name, result, dropped), own in zip(runs, parts, strict=True):
        efficiency, against = _efficiency(result, runs)
        entries.append(
            {
                "name": name,
                "machine": result.machine["name"],
                "workload": result.workload["name"],
                "mapping": result.workload["mapping"],
                "dropped_mapping": dropped,
                **{key: result[key] for key in TOTALS},
                "speed_up": first.seconds / result.seconds if result.seconds else None,
                "efficiency": efficiency,
                "efficiency_against": against,
                "utilisation": Usage(result).utilisation,
                "metrics": result.metrics,
                "answer": result.answer | _agreement(first, result),
                "different_inputs": _differing(first.inputs, result.inputs),
                "different_keys": _different_keys(first, result),
                "time_from": "critical path" if result.critical_path else "busiest node",
                "time": {part: float(own.get(part, 0)) for part in names},
                "difference": {p: float(own.get(p, 0) - parts[0].get(p, 0)) for p in names},
            }
        )
    verdicts = {entry["answer"]["identical"] for entry in entries}
    return {
        "format": FORMAT,
        "same_inputs": not any(entry["different_inputs"] for entry in entries),
        "identical_answers": None if verdicts == {None} else verdicts == {True},
        "runs": entries,
    }


def time_by_part(result: Result) -> dict[str, Fraction]:
    """Divide a run's time exactly: its critical path, or else the time of its busiest node."""
    ticks = Counter[str]()
    if path := result.critical_path:
        computing, kinds = path["by_kind_and_phase"].get("computing", {}), Counter(path["by_kind"])
        ticks[MESSAGES] = kinds["transfer"] + kinds["message handling"]
        ticks[MESSAGES] += kinds["queueing for a link"]
    else:
        usage = Usage(result)
        place = int(usage.states[: len(usage.nodes), :2].sum(axis=1).argmax())
        rate = round(result.ticks_a_second * usage.cycle)  # ticks in a cycle
        spent = {name: phase["cycles"] for name, phase in usage.nodes[place]["phases"].items()}
        computing = {phase: round(rate * cycles["computing"]) for phase, cycles in spent.items()}
        ticks[MESSAGES] = round(rate * sum(cycles["communicating"] for cycles in spent.values()))
    ticks.update({f"computing: {phase}": spent for phase, spent in computing.items()})
    ticks[WAITING] = result.ticks - ticks.total()
    return {part: Fraction(t, result.ticks_a_second) for part, t in ticks.items() if t}


def _efficiency(result: Result, runs: Sequence[Run]) -> tuple[float | None, str | None]:
    """Speed-up for each processor, against the smallest machine of the same processors.

    No count of unlike processors is a fair divisor, so a run with no such peer has none.
    """
    peers = [
        run
        for run in runs
        if _processor(run.result) == _processor(result) is not None
        and run.result.inputs == result.inputs
        and not _different_keys(run.result, result)
    ]
    if not (peers and result.seconds):
        return None, None
    name, least, _ = min(peers, key=lambda run: (_size(run.result), run.result.seconds))
    if 1 < _size(least) == result.processors:
        return None, None
    return least.seconds * _size(least) / (result.seconds * result.processors), name


def _size(result: Result) -> int:
    """A run that stays on one node of a larger machine is as good a baseline as one processor."""
    alone = sum(bool(node["phases"]) for node in result.nodes) == 1
    return 1 if alone else int(result.processors)


def _processor(result: Result) -> str | None:
    """Return the hash of the model of a machine's processors, if they are all of one kind."""
    name, *others = {node["processor"] for node in result.nodes}
    alike = not others and len(result.nodes) == len(Usage(result).nodes)
    return str(result.machine["timing_models"][name]) if alike else None


def _different_keys(first: Result, other: Result) -> list[str]:
    """The mapping changes where the work is done, and not what the work is."""
    if first.workload["name"] != other.workload["name"]:
        return ["name"]
    return [k for k in _differing(first.workload["keys"], other.workload["keys"]) if k != "mapping"]


def _differing(first: dict[str, Any], other: dict[str, Any]) -> list[str]:
    return [key for key in first | other if first.get(key) != other.get(key)]


def _agreement(first: Result, other: Result) -> dict[str, Any]:
    """The answer is the labels if both runs have them, and otherwise every array."""
    labelled = first.labels is not None and other.labels is not None
    names = ["labels"] if labelled else list(first.arrays | other.arrays)
    found = {name: _difference(first.arrays.get(name), other.arrays.get(name)) for name in names}
    differences = {name: difference for name, difference in found.items() if difference}
    for name, difference in differences.items():
        scorer = scorer_of(name)
        if "share" in difference and scorer and scorer.difference:
            difference |= scorer.difference(first.arrays[name], other.arrays[name])
    return {"identical": not differences if names else None, "differences": differences}


def _difference(first: Array | None, other: Array | None) -> dict[str, Any]:
    if first is None or other is None or first.shape != other.shape:
        return {"shapes": [None if each is None else list(each.shape) for each in (first, other)]}
    unequal = (first != other) & ~(np.isnan(first) & np.isnan(other))
    if not unequal.any():
        return {}
    with np.errstate(over="ignore", invalid="ignore"):
        largest = abs(first[unequal].astype(complex) - other[unequal]).max()
    return {"share": float(unequal.mean()), "largest": float(largest) if largest < np.inf else None}
