"""Score the array that a workload returns as `labels` against the input's `truth`."""

import hashlib
from typing import Any

import numpy as np

from archsim.counting import Array
from archsim.errors import InputError
from archsim.scenario.answers import Score, Scorer
from archsim.scenario.inputs import Inputs
from archsim.segmentation.inputs import supervised_classes
from archsim.segmentation.pictures import truth_labels
from archsim.segmentation.scoring import matched, pixel_error


def score_labels(array: Array, inputs: Inputs, notes: dict[str, Any]) -> Score:
    """An array that is not a map of labels from 0 to 255 is left as it is."""
    if array.ndim != 2 or not np.array_equal(array, array.astype(np.uint8)):
        return Score()
    labels = array.astype(np.uint8)
    entries: dict[str, Any] = {"sha256": hashlib.sha256(labels.tobytes()).hexdigest()}
    truth, truth_is_ordered = _truth(inputs)
    if truth is None or truth.shape != labels.shape:
        return Score(entries, labels)

    labels_are_ordered = notes.get("labels_are_ordered", supervised_classes(inputs.values))
    numbered_alike = bool(labels_are_ordered and truth_is_ordered)
    if not numbered_alike:
        truth = matched(truth, labels).astype(np.uint8)
    entries |= {"matched": not numbered_alike, "pixel_error": pixel_error(labels, truth)}
    if numbered_alike and entries["pixel_error"] > 0.5:
        entries["pixel_error_if_matched"] = pixel_error(labels, truth, match=True)
    return Score(entries, labels, {"truth": truth})


def _truth(inputs: Inputs) -> tuple[Array | None, bool]:
    """Return the true labels, if there are any, and whether their order is known."""
    truth = inputs.values.get("truth")
    if not isinstance(truth, np.ndarray):
        return None, False
    if "truth_is_ordered" in inputs.notes:
        return truth, inputs.notes["truth_is_ordered"]
    try:  # the workload took it as a plain array, which need not be a mask
        return truth_labels(truth, supervised_classes(inputs.values))
    except InputError:
        return None, False


def label_difference(baseline: Array, other: Array) -> dict[str, Any]:
    """Two runs may find the same regions, and only number them differently."""
    if baseline.dtype != np.uint8:
        return {}
    return {"share_if_renumbered": pixel_error(other, baseline, match=True)}


LABELS = Scorer(score_labels, label_difference, notes=("labels_are_ordered",))
