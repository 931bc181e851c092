"""A run's timeline and critical path, small enough to store however long the run was."""

from collections import Counter, defaultdict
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
MAX_STEPS = 2000
MAX_PLACES = 20


def timeline(record: Record) -> dict[str, Any] | None:
    """Return the percentage of each bin that each row spent in each state; the rest was idle.

    `handling` gives, for each node, those of its communicating ticks that took its processor.
    `links` divides the ticks of all hops into what a message costs, and what its bytes do.
    """
    if not (book := record.system.log):
        return None
    ticks = book.timeline(record.ticks)
    widths = np.minimum(
        record.ticks - book.bin_ticks * np.arange(ticks.shape[2], dtype=float), book.bin_ticks
    )
    rows = []
    for name, places in _rows(record):
        spent = ticks[np.unique(book.rows[places])].sum(axis=0)
        shares = np.rint(100 * spent / (widths * len(places))).clip(spent >= 1, 100)
        rows.append(
            {"name": name, **dict(zip(log.STATES[:-1], shares.astype(int).tolist(), strict=False))}
        )
    wires = record.system.wires.values()
    return {
        "bin_seconds": book.bin_ticks / record.machine.ticks_a_second,
        "rows": rows,
        "handling": [
            sum(account.ticks[log.OVERHEAD] for account in node.accounts.values())
            for node in record.nodes
        ],
        "links": {
            "latency": sum(wire.messages * (wire.startup + wire.latency) for wire in wires),
            "bytes": sum(wire.busy - wire.messages * wire.startup for wire in wires),
        },
    }


def _rows(record: Record) -> list[tuple[str, list[int]]]:
    """A row is a node, a run of nodes, or the banks of a level as their last lanes saw them."""
    assert record.system.log
    size, levels = record.machine.size, defaultdict[str, list[int]](list)
    rows = []
    for _, run in groupby(range(size), record.system.log.rows.tolist().__getitem__):
        places = list(run)
        first, last = (record.nodes[place].name for place in (places[0], places[-1]))
        rows.append((first if first == last else f"{first}–{last.removeprefix('node ')}", places))
    for bank in (bank for bank in record.system.banks if bank.processes):
        levels[bank.name if bank.level is None else f"level {bank.level}"].append(bank.place)
    return [*rows, *levels.items()]


def path_totals(record: Record, path: list[Span] | None) -> dict[str, Any] | None:
    """Return the path's ticks, divided five ways. Each division sums to the run's ticks."""
    if path is None:
        return None
    alike = Counter[tuple[int, int, str]]()
    for span in path:
        alike[span.kind, span.place, span.phase] += span.end - span.start
    wires = list(record.system.wires)
    kinds, phases, places, parts = (Counter[str]() for _ in range(4))
    both = defaultdict[str, Counter[str]](Counter)
    for (kind, place, phase), ticks in alike.items():
        ends = _ends(wires, kind, place)
        kinds[KINDS[kind]] += ticks
        phases[phase] += ticks
        both[KINDS[kind]][phase] += ticks
        places[_place(record, ends)] += ticks
        parts[_part(record, ends)] += ticks
    most = dict(places.most_common(MAX_PLACES))
    if rest := places.total() - sum(most.values()):
        most["elsewhere"] = rest
    return {
        "by_kind": dict(kinds.most_common()),
        "by_phase": dict(phases.most_common()),
        "by_kind_and_phase": {kind: dict(both[kind].most_common()) for kind in sorted(both)},
        "by_part": dict(parts.most_common()),
        "by_place": most,
    }


def path_steps(record: Record, path: list[Span] | None) -> list[dict[str, Any]] | None:
    """Return the path in order. A long one is cut into slices, each named for its longest step."""
    if path is None:
        return None
    wires = list(record.system.wires)
    row_of = {place: row for row, (_, places) in enumerate(_rows(record)) for place in places}
    slices = MAX_STEPS if len(path) > MAX_STEPS else record.ticks
    steps = []
    for _, group in groupby(path, lambda span: span.start * slices // record.ticks):
        spans, kinds = list(group), Counter[str]()
        for span in spans:
            kinds[KINDS[span.kind]] += span.end - span.start
        longest = max(spans, key=lambda span: span.end - span.start)
        ends = _ends(wires, longest.kind, longest.place)
        steps.append(
            {
                "start": spans[0].start,
                "end": spans[-1].end,
                "kinds": dict(kinds),
                "place": _place(record, ends),
                "rows": [row_of[end] for end in ends if end != SWITCH],
                "phase": longest.phase,
                "what": longest.what,
            }
        )
    return steps


def _ends(wires: list[tuple[int, int]], kind: int, place: int) -> list[int]:
    """Return a step's node, the two ends of its link, or nothing for a wire between cells."""
    if kind not in ON_A_WIRE:
        return [place]
    return list(wires[place]) if place >= 0 else []


def _place(record: Record, ends: list[int]) -> str:
    names = ["switch" if end == SWITCH else record.nodes[end].name for end in ends]
    return " → ".join(names) or "wires between cells"


def _part(record: Record, ends: list[int]) -> str:
    if len(ends) != 1:
        return "links" if ends else "cell wires"
    if ends[0] < record.machine.size:
        return "processors"
    level = record.nodes[ends[0]].level
    return "cells" if level is None else f"level {level}"
