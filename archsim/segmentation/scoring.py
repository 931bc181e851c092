"""How far a segmentation is from the truth."""

import math

import numpy as np

from archsim.counting import Array


def pixel_error(labels: Array, truth: Array, match: bool = False) -> float:
    """Return the share of pixels at which two maps of labels, of one shape, differ.

    With `match`, the labels are first renumbered by `matched`, as unsupervised ones need.
    """
    _check_shapes(labels, truth)
    if match:
        labels = matched(labels, truth)
    return float(np.mean(labels != truth))


def matched(labels: Array, truth: Array) -> Array:
    """Renumber unsupervised labels, one to one, to agree with as much of the truth as possible.

    Labels left without a partner get numbers above any in the truth.
    """
    from scipy.optimize import linear_sum_assignment

    _check_shapes(labels, truth)
    found, found_at = np.unique(labels, return_inverse=True)
    true, true_at = np.unique(truth, return_inverse=True)
    spare_names = int(true[-1]) + 1 + np.arange(len(found) - len(true))
    names = np.append(true, spare_names)
    overlap = np.zeros((len(found), len(names)), np.int64)
    np.add.at(overlap, (found_at, true_at), 1)
    _, partners = linear_sum_assignment(overlap, maximize=True)
    renumbered: Array = names[partners][found_at]
    return renumbered


def boundary(labels: Array) -> Array:
    """Mark the pixels that have a differently labelled 4-neighbour."""
    around = np.pad(labels, 1, mode="edge")
    sides = around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]
    return np.asarray(np.any([side != labels for side in sides], axis=0))


def boundary_distance(labels: Array, truth: Array) -> float:
    """Return the mean distance from one boundary's pixels to the other, averaged both ways.

    It is infinite if only one of the two has a boundary, and zero if neither has.
    """
    from scipy.ndimage import distance_transform_edt

    _check_shapes(labels, truth)
    found, true = boundary(labels), boundary(truth)
    if not (found.any() and true.any()):
        return math.inf if found.any() or true.any() else 0.0
    found_to_true = distance_transform_edt(~true)[found]
    true_to_found = distance_transform_edt(~found)[true]
    return float(found_to_true.mean() + true_to_found.mean()) / 2


def _check_shapes(labels: Array, truth: Array) -> None:
    if labels.shape != truth.shape:
        raise ValueError(f"the labels have shape {labels.shape}, but the truth has {truth.shape}")
