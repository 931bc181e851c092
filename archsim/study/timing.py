"""A run's timeline and critical path, small enough to store however long the run was."""

from collections import Counter
from itertools import groupby
from typing import Any

import numpy as np

from archsim.engine import Record, log
from archsim.engine.log import Span
from archsim.hardware import SWITCH

KINDS = {
    log.COUNTED: "computing",
    log.DECLARED: "computing",
    log.OVERHEAD: "message handling",
    log.TRANSFER: "transfer",
    log.LATENCY: "transfer",
    log.TIMER: "timer",
    log.PROCESSOR_QUEUE: "queueing for a processor",
    log.LINK_QUEUE: "queueing for a link",
}
ON_A_WIRE = log.TRANSFER, log.LATENCY, log.LINK_QUEUE
MOST_STEPS = 2000
MOST_PLACES = 20


def timeline(record: Record) -> dict[str, Any] | None:
    """Return the percentage of each bin that each row spent in each state; the rest was idle.

    A row is a node, a run of nodes, or a bank as its last lane saw it.
    """
    if not (book := record.system.log):
        return None
    ticks = book.timeline(record.ticks)
    widths = np.minimum(
        record.ticks - book.bin_ticks * np.arange(ticks.shape[2], dtype=float), book.bin_ticks
    )
    rows = []
    for row, by_state in enumerate(ticks):
        places = np.flatnonzero(book.rows == row)
        shares = np.rint(100 * by_state / (widths * len(places))).astype(int).tolist()
        states = dict(zip(log.STATES[:-1], shares, strict=False))
        rows.append({"first": int(places[0]), "last": int(places[-1]), **states})
    return {"bin_seconds": book.bin_ticks / record.machine.ticks_a_second, "rows": rows}


def path_totals(record: Record, path: list[Span] | None) -> dict[str, Any] | None:
    """Return the path's ticks, divided three ways. Each division sums to the run's ticks."""
    if path is None:
        return None
    wires = list(record.system.wires)
    kinds, phases, places = Counter[str](), Counter[str](), Counter[str]()
    for span in path:
        kinds[KINDS[span.kind]] += span.end - span.start
        phases[span.phase] += span.end - span.start
        places[_place(record, wires, span)] += span.end - span.start
    most = dict(places.most_common(MOST_PLACES))
    if rest := places.total() - sum(most.values()):
        most["elsewhere"] = rest
    return {
        "by_kind": dict(kinds.most_common()),
        "by_phase": dict(phases.most_common()),
        "by_place": most,
    }


def path_steps(record: Record, path: list[Span] | None) -> list[dict[str, Any]] | None:
    """Return the path in order. Of a long one, each slice of time shows its longest step."""
    if path is None:
        return None
    wires = list(record.system.wires)
    if len(path) > MOST_STEPS:
        slices = [
            [*spans] for _, spans in groupby(path, lambda s: s.start * MOST_STEPS // record.ticks)
        ]
        path = [
            max(spans, key=lambda s: s.end - s.start)._replace(
                start=spans[0].start, end=spans[-1].end
            )
            for spans in slices
        ]
    return [
        {
            "kind": KINDS[span.kind],
            "start": span.start,
            "end": span.end,
            "nodes": _ends(wires, span),
            "phase": span.phase,
            "what": span.what,
        }
        for span in path
    ]


def _ends(wires: list[tuple[int, int]], span: Span) -> list[int]:
    """Return a step's node, the two ends of its link, or nothing for a wire between cells."""
    if span.kind not in ON_A_WIRE:
        return [span.place]
    return list(wires[span.place]) if span.place >= 0 else []


def _place(record: Record, wires: list[tuple[int, int]], span: Span) -> str:
    names = ["switch" if end == SWITCH else record.nodes[end].name for end in _ends(wires, span)]
    return " → ".join(names) or "wires between cells"
