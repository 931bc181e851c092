"""Lay a machine and its channels out as the core's tables of nodes, wires and routes."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from archsim.counting import Array
from archsim.engine.core import routes, tables
from archsim.errors import InputError
from archsim.hardware import SWITCH, Link, Machine, Processor

MAX_HOPS = 2**28  # of all routes together, each of which takes four bytes
MAX_NODE_ROWS = 64  # of the timeline


class Network(NamedTuple):
    """The core's tables of these names, and the nodes that store messages on their way."""

    channels: Array
    wires: Array
    routes: Array
    forwarders: Array


def node_row(machine: Machine, processor: Processor) -> Array:
    """Return the row of a node that has this processor, before anything has happened."""
    period = machine.ticks(1 / processor.clock.value)
    capacity = processor.capacity
    values = {
        "period": period,
        **processor.messages.model_dump(),
        "timer": processor.scheduler.timer,
        "pays_for_messages": not processor.messages.are_free,
        "word": processor.int_bytes,
        "switch": processor.scheduler.switch * period,
        "slice": processor.scheduler.slice * period,
        "capacity": min(math.floor(capacity.value), tables.NEVER) if capacity else tables.NEVER,
    }
    row = np.zeros((), tables.NODE)
    for name, value in values.items():
        row[name] = value
    return row


def timeline_rows(nodes: int, banks: int) -> Array:
    """Return each place's row of the timeline. The nodes of a large machine share rows."""
    rows = min(nodes, MAX_NODE_ROWS)
    return np.append(np.arange(nodes) * rows // nodes, np.arange(rows, rows + banks))


def network(
    machine: Machine,
    sources: Array,
    targets: Array,
    run_ahead: bool,
    bind: Callable[[routes.Survey], Callable[[], Any]],
) -> Network:
    """Route channels. `bind` gives `routes.follow` for a survey, compiled or not."""
    moves = machine.moves(sources, targets)
    lengths = moves.hops(len(sources))
    total = int(lengths.sum())
    if total > MAX_HOPS:
        raise InputError(
            f"the channels' routes have {total:,} hops in all, which is past the limit of "
            f"{MAX_HOPS:,}: use fewer channels, or a topology with shorter routes"
        )
    ends_of_links = (machine.topology.max_links() + 2) * machine.size if total else 0
    room = min(total, ends_of_links + 2 * len(machine.attachments)) + 1
    survey = routes.Survey(
        route=np.ascontiguousarray(moves.route, np.int64),
        stride=moves.stride,
        length=moves.length,
        sources=np.ascontiguousarray(sources),
        hops=np.zeros(total, np.int32),
        wires=np.zeros((room, 2), np.int64),
        opposites=np.zeros(room, np.int64),
        uses=np.zeros(room, np.int64),
        passes=np.zeros(room, np.int64),
        slots=np.zeros(2 << room.bit_length(), np.int32),
    )
    wires = _wires(machine, survey, count=bind(survey)() if total else 0)

    channels = np.zeros(len(sources) + 1, tables.CHANNEL)
    made = channels[1:]
    made["source"] = sources
    made["target"] = targets
    made["hops"] = lengths
    made["route"] = lengths.cumsum() - lengths
    if run_ahead:
        direct = np.flatnonzero(lengths == 1)
        wire = survey.hops[made["route"][direct]]
        is_own = (survey.uses[wire] == 1) & (wires["opposite"][wire] == 0)
        made["own_wire"][direct] = wire * is_own
    is_passed_on = wires["is_stored"] & (survey.passes[: len(wires)] > 0)
    return Network(channels, wires, survey.hops, forwarders=wires["source"][is_passed_on])


def _wires(machine: Machine, survey: routes.Survey, count: int) -> Array:
    wires = np.zeros(count + 1, tables.WIRE_ROW)
    ends = survey.wires[: count + 1]
    wires["source"], wires["target"] = ends.T
    wires["is_stored"] = (wires["source"] != SWITCH) & (machine.switching != "cut-through")
    _set_link(wires, slice(None), machine, machine.link)
    for number in np.flatnonzero(ends.max(axis=1) >= machine.topology.nodes):
        _set_link(wires, number, machine, machine.link_between(*ends[number].tolist()))
    is_slowed = wires["speed_alone"] != wires["speed_both_ways"]
    wires["opposite"] = survey.opposites[: count + 1] * is_slowed
    return wires


def _set_link(wires: Array, which: Any, machine: Machine, link: Link) -> None:
    startup, byte, byte_both_ways, latency = map(machine.ticks, link.timing(machine.clock))
    common = math.gcd(byte, byte_both_ways)
    wires["startup"][which] = startup
    wires["byte"][which] = byte
    wires["latency"][which] = latency
    wires["speed_alone"][which] = byte_both_ways // common if common else 1
    wires["speed_both_ways"][which] = byte // common if common else 1
