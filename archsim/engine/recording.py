"""Copy the state of a finished simulation into a `Record`."""

import functools
from typing import TYPE_CHECKING

from archsim.engine.arrays import BankNode, BankProcess
from archsim.engine.log import Spans
from archsim.engine.record import (
    ActorRecord,
    CellWires,
    Details,
    LinkRecord,
    NodeRecord,
    Record,
    UnitsRecord,
)
from archsim.engine.shared_units import UnitPool

if TYPE_CHECKING:
    from archsim.engine.simulation import Simulation


def record_of(simulation: "Simulation") -> Record:
    """Return the record of a simulation that has run."""
    ticks = max((process.latest for process in simulation.processes), default=0)
    messages = sum(channel.messages for channel in simulation.channels)
    messages += sum(taps.messages for taps in simulation.taps)
    details = functools.partial(_details, simulation, ticks)
    return Record(simulation.machine, ticks, messages, details)


def _details(simulation: "Simulation", ticks: int) -> Details:
    log = simulation.log
    pools = list(simulation.unit_pools.values())
    return Details(
        nodes=_nodes(simulation, ticks, pools),
        links=_links(simulation),
        cell_wires=CellWires(
            wires=sum(taps.wires for taps in simulation.taps),
            bytes=sum(taps.bytes for taps in simulation.taps),
        ),
        units=[_units(pool) for pool in pools],
        actors=_actors(simulation),
        spans=log.spans() if log else Spans([], complete=False),
        timeline=log.timeline(ticks) if log else None,
    )


def _nodes(simulation: "Simulation", ticks: int, pools: list[UnitPool]) -> list[NodeRecord]:
    nodes = [*map(simulation.node, range(simulation.machine.size)), *simulation.banks]
    sent = [0] * len(nodes)
    received = [0] * len(nodes)
    for channel in simulation.channels:
        sent[channel.source.place] += channel.bytes
        received[channel.target.place] += channel.bytes
    for outputs in simulation.outputs:
        sent[outputs.source.place] += outputs.bytes
    for taps in simulation.taps:
        received[taps.target.place] += taps.bytes
    return [
        NodeRecord(
            place=node.place,
            name=node.name,
            processor=node.processor,
            period=node.period,
            lanes=node.lanes,
            level=node.level,
            units=pools.index(node.units) if isinstance(node, BankNode) and node.units else None,
            actors=len(node.processes),
            accounts=node.accounts,
            idle_at_end=ticks * node.lanes - node.accounted,
            memory=node.memory,
            bytes_sent=sent[node.place],
            bytes_received=received[node.place],
        )
        for node in nodes
    ]


def _links(simulation: "Simulation") -> list[LinkRecord]:
    # A wire with only one channel keeps no totals as it runs, since the channel's are the same.
    for channel in simulation.channels:
        if wire := channel.own_wire:
            wire.messages = channel.messages
            wire.bytes = channel.bytes
            wire.busy = channel.messages * wire.startup + channel.bytes * wire.byte
    return [
        LinkRecord(
            source=wire.source,
            target=wire.target,
            startup=wire.startup,
            byte_ticks=wire.byte,
            latency=wire.latency,
            messages=wire.messages,
            bytes=wire.bytes,
            busy=wire.busy,
        )
        for wire in simulation.wires.values()
    ]


def _units(pool: UnitPool) -> UnitsRecord:
    return UnitsRecord(
        name=pool.name,
        multipliers=len(pool.multipliers.busy),
        adders=len(pool.adders.busy),
        busiest_multiplier=int(pool.multipliers.busy.max()),
        busiest_adder=int(pool.adders.busy.max()),
    )


def _actors(simulation: "Simulation") -> list[ActorRecord]:
    return [
        ActorRecord(
            name=process.name,
            place=process.node.place,
            end=process.latest,
            lane_ends=process.now if isinstance(process, BankProcess) else None,
            result=process.result,
            last_span=process.last_span,
        )
        for process in simulation.processes
    ]
