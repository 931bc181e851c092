"""Sort what a workload returns into arrays, metrics and notes, and score it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from archsim import plugins
from archsim.counting import Array
from archsim.errors import SimulationError, located
from archsim.plugins import Hook
from archsim.scenario.inputs import Inputs
from archsim.scenario.values import digest, plain

NOTES = ("mapping", "offline")  # names that describe the run, and are not metrics
SCORER_ERROR = "scorer_error"  # the entry of an answer that could not be scored


@dataclass(frozen=True)
class Score:
    """What a `Scorer` makes of an array.

    `entries` are numbers and text, which join the result's `answer`. `array`, if given, is stored
    in place of the workload's, and `pictures` are arrays of bytes to keep with the result.
    """

    entries: dict[str, Any] = field(default_factory=dict)
    array: Array | None = None
    pictures: dict[str, Array] = field(default_factory=dict)


@dataclass(frozen=True)
class Scorer:
    """Judges any returned array that has the name under which an entry point registers it.

    `score(array, inputs, notes)` returns a `Score`. It is given the run's `Inputs`, and a dict of
    those of the workload's outputs that are named in `notes`, which are then not metrics.

    `difference(baseline, other)` is optional. It returns further entries for a comparison of two
    runs whose arrays have one shape, and differ.
    """

    score: Callable[[Array, Inputs, dict[str, Any]], Score]
    difference: Callable[[Array, Array], dict[str, Any]] | None = None
    notes: tuple[str, ...] = ()


class Answer(NamedTuple):
    arrays: dict[str, Array]
    metrics: dict[str, Any]
    notes: dict[str, Any]
    entries: dict[str, Any]  # the `answer` of result.json
    pictures: dict[str, Array]


def scorer_of(name: str) -> Scorer | None:
    if name not in plugins.registered(Hook.SCORERS):
        return None
    scorer: Scorer = plugins.load(Hook.SCORERS, name)
    return scorer


def scored(outputs: Mapping[str, Any], inputs: Inputs) -> Answer:
    arrays, metrics = _arrays_and_metrics(outputs)
    notes = _take(metrics, NOTES)
    # Every result of format 1 has both of these entries.
    entries: dict[str, Any] = {"sha256": digest(arrays) if arrays else None, "pixel_error": None}
    pictures = dict(inputs.pictures)
    for name, array in arrays.items():
        if name not in plugins.registered(Hook.SCORERS):
            continue
        # A run may have taken hours, so a fault in a plug-in must not stop it from being saved.
        try:
            score = _score(name, array, inputs, metrics)
        except Exception as error:
            entries[SCORER_ERROR] = f"The scorer of {name} failed: {located(error)}"
            continue
        entries |= plain(score.entries)
        pictures |= score.pictures
        if score.array is not None:
            arrays[name] = score.array
    return Answer(arrays, metrics, notes, entries, pictures)


def _score(name: str, array: Array, inputs: Inputs, metrics: dict[str, Any]) -> Score:
    scorer = scorer_of(name)
    if not isinstance(scorer, Scorer):
        raise TypeError("its entry point should name an archsim.Scorer")
    score = scorer.score(array, inputs, _take(metrics, scorer.notes))
    if not (isinstance(score, Score) and isinstance(score.entries, Mapping)):
        raise TypeError("it should return archsim.Score({name: value})")
    return score


def _take(metrics: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: metrics.pop(name) for name in names if name in metrics}


def _arrays_and_metrics(outputs: Mapping[str, Any]) -> tuple[dict[str, Array], dict[str, Any]]:
    arrays, metrics = {}, {}
    for name, value in outputs.items():
        if (array := _as_array(value)) is not None:
            arrays[str(name)] = array
        elif isinstance(value, str) or isinstance(plain(value), int | float | None):
            metrics[str(name)] = plain(value)
        else:
            raise SimulationError(
                f"the workload's {name} is not a number, text or a rectangular array of numbers"
            )
    return arrays, metrics


def _as_array(value: Any) -> Array | None:
    if isinstance(value, np.ndarray | list | tuple):
        with suppress(ValueError):  # its parts have unequal lengths
            array = np.asarray(value)
            if array.ndim and array.dtype.kind in "biufc":
                return np.ascontiguousarray(array)
    return None
