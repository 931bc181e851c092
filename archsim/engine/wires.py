"""One direction of a link, and the messages that cross the machine on it."""

import functools
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from archsim.engine.cpus import Burst, Rank
from archsim.engine.log import LATENCY, OVERHEAD, TRANSFER
from archsim.engine.scheduler import Scheduler
from archsim.hardware import SWITCH

if TYPE_CHECKING:
    from archsim.engine.channels import ChannelState


class LinkTicks(NamedTuple):
    """A link's `Timing`, in ticks."""

    startup: int
    byte: int
    byte_both_ways: int
    latency: int


class Wire:
    """A wire and its traffic. It has a queue only if more than one channel can affect it."""

    __slots__ = (
        "busy",
        "byte",
        "byte_both_ways",
        "bytes",
        "channels",
        "free_at",
        "latency",
        "messages",
        "number",
        "queue",
        "source",
        "startup",
        "target",
    )

    def __init__(self, number: int, source: int, target: int, ticks: LinkTicks) -> None:
        self.number = number
        self.source = source
        self.target = target
        self.startup, self.byte, self.byte_both_ways, self.latency = ticks
        self.channels = 0  # that are routed over it
        self.free_at = 0
        self.messages = self.bytes = self.busy = 0
        self.queue: WireQueue | None = None


@dataclass(slots=True)
class Crossing:
    """A message's use of one wire."""

    message: "Message"
    hop: int  # the wire's index in the message's route
    cause: int


class WireQueue:
    """Gives a wire to one message at a time, in order of arrival.

    Traffic in the other direction slows a transfer, so its end is revised whenever that starts or
    stops. Progress is counted in units that make both speeds whole.
    """

    def __init__(self, wire: Wire, scheduler: Scheduler) -> None:
        self.wire = wire
        self.scheduler = scheduler
        self.opposite: WireQueue | None = None
        self.arrivals: list[Crossing] = []  # of this instant
        self.waiting: deque[Crossing] = deque()
        self.speed_alone = wire.byte_both_ways or 1
        self.speed_both_ways = wire.byte or 1
        # The transfer under way: `remaining` units were left at the time `revised`.
        self.sending: Crossing | None = None
        self.start = self.revised = self.end = 0
        self.remaining = self.speed = 0

    def request(self, message: "Message", hop: int, cause: int) -> None:
        """Queue a message for the wire, unless it would hold the wire for no time."""
        self.wire.messages += 1
        self.wire.bytes += message.size
        if self.wire.startup or self.wire.byte * message.size:
            self.arrivals.append(Crossing(message, hop, cause))
            self.scheduler.grants[self._grant] = None
        else:
            message.entered(hop, cause)
            message.left(hop, self.scheduler.now, cause)

    def _grant(self) -> None:
        self.waiting += sorted(self.arrivals, key=_BY_RANK)
        self.arrivals.clear()
        if self.waiting and not self.sending:
            self.sending = crossing = self.waiting.popleft()
            self.start = self.revised = self.scheduler.now
            ticks_alone = self.wire.startup + self.wire.byte * crossing.message.size
            self.remaining = ticks_alone * self.speed_alone
            self._revise_both()
            crossing.message.entered(crossing.hop, crossing.cause)

    def _revise_both(self) -> None:
        now = self.scheduler.now
        both_ways = self.sending and self.opposite and self.opposite.sending
        for queue in self, self.opposite:
            if queue and queue.sending:
                queue.remaining -= (now - queue.revised) * queue.speed
                queue.revised = now
                queue.speed = queue.speed_both_ways if both_ways else queue.speed_alone
                queue.end = now + -(-max(queue.remaining, 0) // queue.speed)
                self.scheduler.at(queue.end, queue._finish)

    def _finish(self) -> None:
        crossing = self.sending
        if crossing and self.end == self.scheduler.now:  # and not an end since revised
            self.sending = None
            self.wire.busy += self.end - self.start
            self._revise_both()
            crossing.message.left(crossing.hop, self.start, crossing.cause)
            if self.waiting:
                self.scheduler.grants[self._grant] = None


_BY_RANK = attrgetter("message.rank")


class Message:
    """A message on wires that it may have to share.

    Store-and-forward takes in a whole message before it sends it on. Cut-through, and any switch,
    sends the head on at once. Either holds a blocked message in a buffer and not on the wires
    behind it, so routing cannot deadlock.

    A *leg* is the hops as far as the next node that stores the message, or to the end of its route.
    """

    def __init__(
        self,
        channel: "ChannelState",
        size: int,
        rank: Rank,
        phase: str,
        arrive: Callable[[int, int], None],
    ) -> None:
        self.channel = channel
        self.simulation = channel.simulation
        self.scheduler = channel.scheduler
        self.wires = channel.wires
        self.size = size
        self.rank = rank
        self.phase = phase
        self.arrive = arrive  # is given the time of arrival, and the span that brought it
        self.leg_end = 0
        self.hops_left = 0  # of this leg
        # The hop that holds up the arrival longest, with the end and the span of its transfer.
        self.arrival = -1
        self.slowest_hop = self.slowest_end = self.slowest_span = 0

    def depart(self, hop: int, cause: int) -> None:
        """Begin a leg at this hop."""
        self.leg_end = len(self.wires) if self.simulation.cuts_through else hop + 1
        while self.leg_end < len(self.wires) and self.wires[self.leg_end].source == SWITCH:
            self.leg_end += 1
        self.hops_left = self.leg_end - hop
        self._request(hop, cause)

    def entered(self, hop: int, cause: int) -> None:
        """Note that the head is on a wire, and send it on to the next wire of the leg."""
        if hop + 1 < self.leg_end:
            now = self.scheduler.now
            head = now + self.wires[hop].latency
            cause = self._log(LATENCY, hop, now, head, cause)
            self.scheduler.at(head, self._request, hop + 1, cause)

    def left(self, hop: int, start: int, cause: int) -> None:
        """Note that the tail has left a wire. The leg ends when it has left them all."""
        now = self.scheduler.now
        arrival = now + sum(wire.latency for wire in self.wires[hop : self.leg_end])
        transfer = self._log(TRANSFER, hop, start, now, cause)
        if (arrival, hop) > (self.arrival, self.slowest_hop):
            self.arrival = arrival
            self.slowest_hop = hop
            self.slowest_end = now
            self.slowest_span = transfer
        self.hops_left -= 1
        if self.hops_left:
            return
        flight = self._log(
            LATENCY, self.slowest_hop, self.slowest_end, self.arrival, self.slowest_span
        )
        if self.leg_end < len(self.wires):
            self.scheduler.at(self.arrival, self._forward, self.leg_end, start, flight)
        else:
            self.arrive(self.arrival, flight)

    def _request(self, hop: int, cause: int) -> None:
        queue = self.wires[hop].queue
        assert queue
        queue.request(self, hop, cause)

    def _forward(self, hop: int, since: int, cause: int) -> None:
        node = self.simulation.node(self.wires[hop].source)
        node.need(message=self.size)
        ticks = node.processor.messages.forward * node.period
        if not node.cpu or not ticks:
            return self.depart(hop, cause)
        account = node.account("forwarding")
        node.cpu.wake(since, self.rank, account)
        node.cpu.request(
            Burst(
                rank=self.rank,
                urgent=True,
                ticks=ticks,
                kind=OVERHEAD,
                account=account,
                what=self.channel.name,
                cause=cause,
                done=functools.partial(self.depart, hop),
            )
        )

    def _log(self, kind: int, hop: int, start: int, end: int, cause: int) -> int:
        return self.channel.log_span(kind, self.wires[hop], start, end, cause, self.phase)
