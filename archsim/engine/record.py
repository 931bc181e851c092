"""What a finished run leaves behind: plain data, which is all that analysis reads.

Times are in ticks, of which there are `machine.ticks_a_second` in a second. A *place* is an index
into `Record.nodes`.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, NamedTuple

from archsim.counting import Array, Profile, Work
from archsim.engine.log import (
    LATENCY,
    LINK_QUEUE,
    NO_CAUSE,
    PROCESSOR_QUEUE,
    STALLED,
    STATE_OF,
    STATES,
    TRANSFER,
    WAITING,
    Span,
    Spans,
    Timeline,
)
from archsim.hardware import Machine, Processor


@dataclass(slots=True)
class Account:
    """The time and the work of one phase on one node."""

    phase: str
    ticks: list[int]  # by kind of span
    executions: dict[str, dict[Profile, Array]]  # of each block, by memory placement
    declared: dict[str, int]  # operations, by kind

    @property
    def states(self) -> dict[str, int]:
        """The ticks spent computing, communicating, waiting and idle."""
        ticks = [0] * len(STATES)
        for state, spent in zip(STATE_OF, self.ticks, strict=True):
            ticks[state] += spent
        return dict(zip(STATES, ticks, strict=True))

    @property
    def busy(self) -> int:
        """The ticks spent computing and communicating."""
        return sum(self.ticks[:WAITING])

    @property
    def executing(self) -> int:
        """The busy ticks that took the processor, which leaves out waits for a transfer."""
        return sum(self.ticks[:STALLED])

    @property
    def work(self) -> Work:
        """The counted work."""
        if len(self.executions) == 1:
            return Work(*self.executions.values())
        return sum(map(Work, self.executions.values()), Work())


class UnitsRecord(NamedTuple):
    """The multipliers and adders that some banks shared."""

    name: str
    multipliers: int
    adders: int
    busiest_multiplier: int  # the ticks for which it was in use
    busiest_adder: int


@dataclass(slots=True)
class NodeRecord:
    """A node of the machine, or a bank of cells, whose figures are summed over its lanes."""

    place: int
    name: str
    processor: Processor
    period: int  # the ticks in one cycle of its clock
    lanes: int  # 1 for a node
    level: int | None  # that a bank was given
    units: int | None  # for a bank that shares units, their index in `Record.units`
    actors: int  # how many were started on it
    accounts: dict[str, Account]  # by phase
    idle_at_end: int  # the ticks from its last activity to the end of the run
    memory: int  # the most bytes that it needed
    bytes_sent: int
    bytes_received: int

    @property
    def states(self) -> dict[str, int]:
        """The ticks spent computing, communicating, waiting and idle, which cover the run."""
        ticks = dict.fromkeys(STATES, 0)
        ticks["idle"] = self.idle_at_end
        for account in self.accounts.values():
            for state, spent in account.states.items():
                ticks[state] += spent
        return ticks


@dataclass(slots=True)
class LinkRecord:
    """One direction of a link, from one node or switch to the next."""

    source: int
    target: int
    startup: int  # the ticks for which each message holds it, besides those of its bytes
    byte_ticks: int  # while the other direction is free
    latency: int
    messages: int
    bytes: int
    busy: int  # the ticks for which messages held it


class CellWires(NamedTuple):
    """All the wires to, from and between banks."""

    wires: int
    bytes: int


@dataclass(slots=True)
class ActorRecord:
    """An actor, or the function that ran on a bank."""

    name: str
    place: int
    end: int
    lane_ends: Array | None  # on a bank, the end of each lane
    result: Any
    daemon: bool
    last_span: int  # the index of the span that it last waited for


class Details(NamedTuple):
    """The parts of a `Record` that grow with the machine or the run."""

    nodes: list[NodeRecord]
    links: list[LinkRecord]
    cell_wires: CellWires
    units: list[UnitsRecord]
    actors: list[ActorRecord]
    spans: Spans
    timeline: Timeline | None


class Record:
    """What happened in a run. `System.run` returns it.

    Most workloads need only `seconds`, `cycles`, `messages` and `work`. The rest is the data from
    which a result and its report are made. Its times are in *ticks*, of which a second has
    `machine.ticks_a_second`.
    """

    def __init__(
        self, machine: Machine, ticks: int, messages: int, details: Callable[[], Details]
    ) -> None:
        self._machine = machine
        self._ticks = ticks
        self._messages = messages
        # On a large machine, listing the details is a tenth of a short run, so it waits for a use.
        self._details = functools.cache(details)

    @property
    def machine(self) -> Machine:
        """The machine on which the run was made."""
        return self._machine

    @property
    def ticks(self) -> int:
        """The time at which the last actor that is not a daemon ended, in ticks."""
        return self._ticks

    @property
    def seconds(self) -> float:
        """The length of the run, in seconds."""
        return self.ticks / self.machine.ticks_a_second

    @property
    def cycles(self) -> int:
        """The length of the run, in cycles of the machine's reference clock, rounded up."""
        return -(-self.ticks * self.machine.clock // self.machine.ticks_a_second)

    @property
    def messages(self) -> int:
        """How many messages were received. Each number on a wire between cells is one."""
        return self._messages

    @property
    def link_bytes(self) -> int:
        """The bytes that were moved, each counted once for each link or wire that it crossed."""
        return self.cell_wires.bytes + sum(link.bytes for link in self.links)

    @property
    def work(self) -> Work:
        """The work of all kernels. It leaves out declared work."""
        accounts = (account for node in self.nodes for account in node.accounts.values())
        return sum((account.work for account in accounts), Work())

    @property
    def nodes(self) -> list[NodeRecord]:
        """The time, work, memory and traffic of every node, used or not, and then of every bank."""
        return self._details().nodes

    @property
    def banks(self) -> list[NodeRecord]:
        """Those of `nodes` that are banks, in the order in which they were made."""
        return self.nodes[self.machine.size :]

    @property
    def links(self) -> list[LinkRecord]:
        """The traffic on each direction of a link that lies on some channel's route."""
        return self._details().links

    @property
    def cell_wires(self) -> CellWires:
        """How many wires the banks had, and the bytes that crossed them."""
        return self._details().cell_wires

    @property
    def units(self) -> list[UnitsRecord]:
        """The size and the load of each set of `SharedUnits`."""
        return self._details().units

    @property
    def actors(self) -> list[ActorRecord]:
        """Each actor's name, place, end and result, ordered by place and then by name."""
        return self._details().actors

    @property
    def spans(self) -> Spans:
        """The stretches of time on each processor and link, as many as the system's `spans` allows.

        `spans.complete` says whether that was all of them.
        """
        return self._details().spans

    @property
    def timeline(self) -> Timeline | None:
        """The processors' states in equal bins of time, or `None` if `spans` was `None`."""
        return self._details().timeline

    def busiest(self) -> tuple[str, float]:
        """Return the name of the busiest processor, link or shared unit, and its seconds in use."""
        loads: list[tuple[str, float]] = []
        for node in self.nodes:
            ticks = sum(account.executing for account in node.accounts.values())
            loads.append((node.name, ticks / node.lanes))
        name_of = self.machine.node_name
        for link in self.links:
            loads.append((f"link {name_of(link.source)} → {name_of(link.target)}", link.busy))
        for units in self.units:
            loads.append((f"{units.name} multipliers", units.busiest_multiplier))
            loads.append((f"{units.name} adders", units.busiest_adder))
        most = max(load for _, load in loads)
        busiest = next(name for name, load in loads if load == most)
        return busiest, most / self.machine.ticks_a_second

    def critical_path(self) -> list[Span] | None:
        """Return spans that cover the run once, each of which waited for the one before.

        Time between a span and its cause was spent queueing for that span's processor or link, and
        is a span of its own. The path is `None` unless every span was kept.
        """
        spans = self.spans
        if not spans.complete:
            return None
        others = (actor for actor in self.actors if not actor.daemon)
        last_actor = max(others, key=lambda actor: actor.end, default=None)
        chain = spans.chain(last_actor.last_span if last_actor else NO_CAUSE)
        backwards: list[Span] = []
        end = self.ticks
        for span, cause in zip_longest(chain, chain[1:]):
            ready = cause.end if cause else 0
            if ready == span.start < span.end == end:  # as most do, it fits as it is
                backwards.append(span)
                end = ready
                continue
            ready = min(ready, end)
            start = min(max(span.start, ready), end)
            if start < end:
                backwards.append(span._replace(start=start, end=end))
            if ready < start:
                queue = LINK_QUEUE if span.kind in (TRANSFER, LATENCY) else PROCESSOR_QUEUE
                backwards.append(span._replace(kind=queue, start=ready, end=start, work=None))
            end = ready
        return backwards[::-1]
