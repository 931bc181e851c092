"""The totals of a finished run, and the chain of events that set its length."""

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from archsim.counting import Work
from archsim.engine.log import (
    LATENCY,
    LINK_QUEUE,
    NO_CAUSE,
    PROCESSOR_QUEUE,
    STALLED,
    STATES,
    TRANSFER,
    Span,
)
from archsim.engine.nodes import Node

if TYPE_CHECKING:
    from archsim.engine.system import System


class Record:
    def __init__(self, system: "System") -> None:
        self.system, self.machine = system, system.machine
        self.ticks = max((process.latest for process in system.processes), default=0)

    @property
    def seconds(self) -> float:
        return self.ticks / self.machine.ticks_a_second

    @property
    def cycles(self) -> int:
        """Of the machine's reference clock, rounded up."""
        return -(-self.ticks * self.machine.clock // self.machine.ticks_a_second)

    @property
    def messages(self) -> int:
        return sum(inbox.messages for inbox in (*self.system.channels, *self.system.all_taps))

    @property
    def link_bytes(self) -> int:
        """Bytes times the links or wires that they crossed."""
        between_cells = sum(taps.messages * taps.word for taps in self.system.all_taps)
        return between_cells + sum(wire.bytes for wire in self.system.wires.values())

    @property
    def work(self) -> Work:
        """All the counted work."""
        return sum((a.work for node in self.nodes for a in node.accounts.values()), Work())

    @functools.cached_property
    def nodes(self) -> list[Node]:
        """Every node, used or not, and then every bank."""
        return [*map(self.system.node, range(self.machine.size)), *self.system.banks]

    def states(self, node: Node) -> dict[str, int]:
        """Return the ticks that a node spent computing, communicating, waiting and idle."""
        ticks = dict.fromkeys(STATES, 0)
        ticks["idle"] = self.ticks * node.lanes - node.accounted
        for account in node.accounts.values():
            for state, spent in account.states.items():
                ticks[state] += spent
        return ticks

    def busiest(self) -> tuple[str, float]:
        """Return the processor, link or shared unit that was in use longest, and its seconds."""
        name, loads = self.machine.node_name, list[tuple[str, float]]()
        for node in self.nodes:
            ticks = sum(sum(account.ticks[:STALLED]) for account in node.accounts.values())
            loads.append((node.name, ticks / node.lanes))
        for wire in self.system.wires.values():
            loads.append((f"link {name(wire.source)} → {name(wire.target)}", wire.busy))
        for units in dict.fromkeys(bank.units for bank in self.system.banks):
            for kind, busy in zip(
                ("multipliers", "adders"), units.busy if units else (), strict=False
            ):
                loads.append((f"{units and units.name} {kind}", int(busy.max())))
        busiest, most = max(loads, key=lambda load: load[1])
        return busiest, most / self.machine.ticks_a_second

    def traffic(self) -> tuple[list[int], list[int]]:
        """Return the bytes that each node sent, and those that it received."""
        sent, received = [0] * len(self.nodes), [0] * len(self.nodes)
        for channel in self.system.channels:
            sent[channel.source.place] += channel.bytes_sent
            received[channel.target.place] += channel.bytes_received
        for outputs in self.system.all_outputs:
            sent[outputs.source.place] += outputs.bytes_sent
        for taps in self.system.all_taps:
            received[taps.target.place] += taps.messages * taps.word
        return sent, received

    def spans(self) -> Iterator[Span]:
        return (Span(*fields) for fields in (self.system.log.spans if self.system.log else ()))

    def critical_path(self) -> list[Span] | None:
        """Return spans that cover the run once, each waiting on the one before, if all were kept.

        Time between a span and its cause was spent queueing for that span's processor or wire.
        """
        log = self.system.log
        if not (log and log.complete):
            return None
        last = max(self.system.processes, key=lambda process: process.latest, default=None)
        path: list[Span] = []
        number, cursor = last.last if last else NO_CAUSE, self.ticks
        while number != NO_CAUSE:
            span = Span(*log.spans[number])
            ready = min(cursor, 0 if span.cause == NO_CAUSE else log.spans[span.cause][3])
            start = min(max(span.start, ready), cursor)
            queue = LINK_QUEUE if span.kind in (TRANSFER, LATENCY) else PROCESSOR_QUEUE
            queued = span._replace(kind=queue, start=ready, end=start, work=None)
            path += (s for s in (span._replace(start=start, end=cursor), queued) if s.start < s.end)
            number, cursor = span.cause, ready
        return path[::-1]
