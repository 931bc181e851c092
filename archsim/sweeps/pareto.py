"""The designs that no other beats on every count."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from archsim.errors import InputError
from archsim.sweeps.columns import check_column, magnitude

R = TypeVar("R", bound=Mapping[str, Any])
Columns = str | Sequence[str]


def pareto_front(rows: Iterable[R], minimise: Columns = (), maximise: Columns = ()) -> list[R]:
    """Return the rows for which no other is as good in every column and better in one.

    They come in order of the first column, best first. Rows that tie are all kept, and a row that
    lacks one of the figures is left out.
    """
    rows = list(rows)
    signs = [(name, 1) for name in names(minimise)] + [(name, -1) for name in names(maximise)]
    if not signs:
        raise InputError("a Pareto front needs columns to minimise or maximise")
    for name, _ in signs if rows else ():
        check_column(name, rows)
    scores = {
        k: tuple(sign * _figure(row.get(name)) for name, sign in signs)
        for k, row in enumerate(rows)
    }
    scores = {k: score for k, score in scores.items() if not any(map(math.isnan, score))}
    # In this order a score can be beaten only by one before it, and only in the later columns.
    unbeaten, later = set(), np.empty((0, len(signs) - 1))
    for score in sorted(set(scores.values())):
        if not (later <= score[1:]).all(axis=1).any():
            unbeaten.add(score)
            later = np.vstack([later[~(later >= score[1:]).all(axis=1)], score[1:]])
    return [rows[k] for k in sorted(scores, key=scores.__getitem__) if scores[k] in unbeaten]


def names(given: Columns) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _figure(cell: Any) -> float:
    found = magnitude(cell)
    return math.nan if found is None else found
