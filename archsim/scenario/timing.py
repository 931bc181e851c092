"""A run's timeline and critical path, small enough to store however long the run was."""

from collections import Counter, defaultdict
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from archsim.engine import Record, log
from archsim.engine.log import Span
from archsim.hardware import SWITCH

# What a result calls each kind of span that can lie on a critical path.
KIND_NAMES = {
    log.COUNTED: "computing",
    log.DECLARED: "computing",
    log.OVERHEAD: "message handling",
    log.TRANSFER: "transfer",
    log.LATENCY: "transfer",
    log.TIMER: "timer",
    log.PROCESSOR_QUEUE: "queueing for a processor",
    log.LINK_QUEUE: "queueing for a link",
}
ON_A_LINK = log.TRANSFER, log.LATENCY, log.LINK_QUEUE
MAX_STEPS = 2000
MAX_PLACES = 20


class Row(NamedTuple):
    """A row of the timeline: a node, a run of nodes, or the banks of a level."""

    name: str
    places: list[int]


def timeline(record: Record) -> dict[str, Any] | None:
    """Return the percentage of each bin that each row spent in each state. The rest was idle.

    `handling` gives, for each node, those of its communicating ticks that took its processor.
    `links` divides the ticks of all hops into what a message costs, and what its bytes do.
    """
    bins = record.timeline
    if bins is None:
        return None
    bin_starts = bins.bin_ticks * np.arange(bins.ticks.shape[-1], dtype=float)
    bin_widths = np.minimum(record.ticks - bin_starts, bins.bin_ticks)
    rows = []
    for row in _rows(record):
        spent = bins.ticks[np.unique(bins.row_of[row.places])].sum(axis=0)
        least = np.where(spent >= 1, 1, 0)  # so that a brief state does not round away
        shares = np.rint(100 * spent / (bin_widths * len(row.places))).clip(least, 100)
        by_state = dict(zip(log.STATES, shares.astype(int).tolist(), strict=True))
        del by_state["idle"]
        rows.append({"name": row.name, **by_state})
    return {
        "bin_seconds": bins.bin_ticks / record.machine.ticks_a_second,
        "rows": rows,
        "handling": [
            sum(account.ticks[log.OVERHEAD] for account in node.accounts.values())
            for node in record.nodes
        ],
        "links": {
            "latency": sum(link.messages * (link.startup + link.latency) for link in record.links),
            "bytes": sum(link.busy - link.messages * link.startup for link in record.links),
        },
    }


def _rows(record: Record) -> list[Row]:
    assert record.timeline
    row_of = record.timeline.row_of.tolist()
    rows = []
    for _, run in groupby(range(record.machine.size), key=lambda place: row_of[place]):
        places = list(run)
        first = record.nodes[places[0]].name
        last = record.nodes[places[-1]].name
        name = first if first == last else f"{first}–{last.removeprefix('node ')}"
        rows.append(Row(name, places))
    levels: dict[str, list[int]] = defaultdict(list)
    for bank in record.banks:
        if bank.actors:
            levels[bank.name if bank.level is None else f"level {bank.level}"].append(bank.place)
    return rows + [Row(name, places) for name, places in levels.items()]


def path_totals(record: Record, path: list[Span] | None) -> dict[str, Any] | None:
    """Return the path's ticks, divided five ways. Each division sums to the run's ticks."""
    if path is None:
        return None
    alike: Counter[tuple[int, int, str]] = Counter()
    for span in path:
        alike[span.kind, span.place, span.phase] += span.end - span.start
    by_kind: Counter[str] = Counter()
    by_phase: Counter[str] = Counter()
    by_part: Counter[str] = Counter()
    by_place: Counter[str] = Counter()
    phases_of: dict[str, Counter[str]] = defaultdict(Counter)
    for (kind, place, phase), ticks in alike.items():
        ends = _ends(record, kind, place)
        by_kind[KIND_NAMES[kind]] += ticks
        by_phase[phase] += ticks
        by_part[_part_name(record, ends)] += ticks
        by_place[_place_name(record, ends)] += ticks
        phases_of[KIND_NAMES[kind]][phase] += ticks
    main_places = dict(by_place.most_common(MAX_PLACES))
    elsewhere = by_place.total() - sum(main_places.values())
    if elsewhere:
        main_places["elsewhere"] = elsewhere
    return {
        "by_kind": dict(by_kind.most_common()),
        "by_phase": dict(by_phase.most_common()),
        "by_kind_and_phase": {
            kind: dict(phases_of[kind].most_common()) for kind in sorted(phases_of)
        },
        "by_part": dict(by_part.most_common()),
        "by_place": main_places,
    }


def path_steps(record: Record, path: list[Span] | None) -> list[dict[str, Any]] | None:
    """Return the path in order. A long one is cut into slices, each named for its longest span."""
    if path is None:
        return None
    row_of = {place: number for number, row in enumerate(_rows(record)) for place in row.places}
    run_ticks = record.ticks
    slices = MAX_STEPS if len(path) > MAX_STEPS else run_ticks  # a slice a tick joins no spans
    steps = []
    for _, group in groupby(path, key=lambda span: span.start * slices // run_ticks):
        spans = list(group)
        kinds: Counter[str] = Counter()
        for span in spans:
            kinds[KIND_NAMES[span.kind]] += span.end - span.start
        longest = max(spans, key=lambda span: span.end - span.start)
        ends = _ends(record, longest.kind, longest.place)
        steps.append(
            {
                "start": spans[0].start,
                "end": spans[-1].end,
                "kinds": dict(kinds),
                "place": _place_name(record, ends),
                "rows": [row_of[end] for end in ends if end != SWITCH],
                "phase": longest.phase,
                "what": longest.what,
            }
        )
    return steps


def _ends(record: Record, kind: int, place: int) -> list[int]:
    """Return a span's node, the two ends of its link, or nothing for a wire between cells."""
    if kind not in ON_A_LINK:
        return [place]
    if place == log.CELL_WIRE:
        return []
    link = record.links[place]
    return [link.source, link.target]


def _place_name(record: Record, ends: list[int]) -> str:
    if not ends:
        return "wires between cells"
    return " → ".join("switch" if end == SWITCH else record.nodes[end].name for end in ends)


def _part_name(record: Record, ends: list[int]) -> str:
    match ends:
        case []:
            return "cell wires"
        case [place] if place < record.machine.size:
            return "processors"
        case [place]:
            level = record.nodes[place].level
            return "cells" if level is None else f"level {level}"
    return "links"
