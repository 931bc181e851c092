"""One direction of a link, and the messages that cross the machine on it."""

import functools
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from archsim.engine.cpus import Job, Rank
from archsim.engine.log import LATENCY, OVERHEAD, TRANSFER
from archsim.hardware import SWITCH

if TYPE_CHECKING:
    from archsim.engine.channels import Channel
    from archsim.engine.system import System


class Ticks(NamedTuple):
    """A link's `Timing`, in ticks."""

    startup: int
    byte: int
    byte_both_ways: int
    latency: int


class Wire:
    """A wire and its traffic. Where only one channel can affect it, nothing more is needed."""

    __slots__ = (
        *("busy", "byte", "bytes", "channels", "free_at", "latency", "messages", "number"),
        *("queue", "source", "startup", "target", "timing"),
    )

    def __init__(self, number: int, source: int, target: int, timing: Ticks) -> None:
        self.number, self.source, self.target, self.timing = number, source, target, timing
        self.startup, self.byte, _, self.latency = timing
        self.channels = self.messages = self.bytes = self.busy = self.free_at = 0
        self.queue: Queue | None = None


class Queue:
    """Gives a wire to one message at a time, in order of arrival.

    Traffic in the other direction slows a transfer, so its end is revised whenever that starts or
    stops. Progress is counted in units that make both speeds whole.
    """

    def __init__(self, wire: Wire, system: "System") -> None:
        self.wire, self.scheduler = wire, system.scheduler
        self.opposite: Queue | None = None
        self.arrivals: list[tuple[Message, int, int]] = []  # with its hop and its cause
        self.waiting: deque[tuple[Message, int, int]] = deque()
        self.sending: tuple[Message, int, int] | None = None
        self.speeds = wire.timing.byte_both_ways or 1, wire.byte or 1  # alone; both ways
        self.start = self.revised = self.end = self.left = self.speed = 0

    def request(self, message: "Message", hop: int, cause: int) -> None:
        self.wire.messages += 1
        self.wire.bytes += message.size
        if self.wire.startup or self.wire.byte * message.size:
            self.arrivals.append((message, hop, cause))
            self.scheduler.grants[self._grant] = None
        else:
            message.entered(hop, cause)
            message.left(hop, self.scheduler.now, cause)

    def _grant(self) -> None:
        self.waiting += sorted(self.arrivals, key=lambda arrival: arrival[0].rank)
        self.arrivals.clear()
        if self.waiting and not self.sending:
            message, hop, cause = self.sending = self.waiting.popleft()
            self.start = self.revised = self.scheduler.now
            self.left = (self.wire.startup + self.wire.byte * message.size) * self.speeds[0]
            self._revise_both()
            message.entered(hop, cause)

    def _revise_both(self) -> None:
        now = self.scheduler.now
        shared = bool(self.sending and self.opposite and self.opposite.sending)
        for queue in self, self.opposite:
            if queue and queue.sending:
                queue.left -= (now - queue.revised) * queue.speed
                queue.revised, queue.speed = now, queue.speeds[shared]
                queue.end = now + -(-max(queue.left, 0) // queue.speed)
                self.scheduler.at(queue.end, queue._finish)

    def _finish(self) -> None:
        if self.sending and self.end == self.scheduler.now:  # and not an end since revised
            (message, hop, cause), self.sending = self.sending, None
            self.wire.busy += self.end - self.start
            self._revise_both()
            message.left(hop, self.start, cause)
            if self.waiting:
                self.scheduler.grants[self._grant] = None


class Message:
    """A message on wires that it may have to share.

    Store-and-forward takes in a whole message before it sends it on. Cut-through, and any switch,
    sends the head on at once. Either holds a blocked message in a buffer and not on the wires
    behind it, so routing cannot deadlock.
    """

    def __init__(
        self, channel: "Channel", size: int, rank: Rank, phase: str, arrive: Callable[..., None]
    ) -> None:
        self.channel, self.size, self.rank, self.phase = channel, size, rank, phase
        self.system, self.wires, self.arrive = channel.system, channel.wires, arrive
        self.scheduler = channel.scheduler
        # The leg under way runs to the next node that stores the message, or to the end.
        self.leg_end = self.hops_left = 0
        self.tail = -1, 0, 0, 0  # the latest arrival that a hop allows; that hop, its end and span

    def depart(self, hop: int, cause: int) -> None:
        self.leg_end = len(self.wires) if self.system.cuts_through else hop + 1
        while self.leg_end < len(self.wires) and self.wires[self.leg_end].source == SWITCH:
            self.leg_end += 1
        self.hops_left = self.leg_end - hop
        self._request(hop, cause)

    def entered(self, hop: int, cause: int) -> None:
        if hop + 1 < self.leg_end:
            now = self.scheduler.now
            head = now + self.wires[hop].latency
            cause = self._log(LATENCY, hop, now, head, cause)
            self.scheduler.at(head, self._request, hop + 1, cause)

    def left(self, hop: int, start: int, cause: int) -> None:
        now = self.scheduler.now
        arrival = now + sum(wire.latency for wire in self.wires[hop : self.leg_end])
        self.tail = max(self.tail, (arrival, hop, now, self._log(TRANSFER, hop, start, now, cause)))
        self.hops_left -= 1
        if self.hops_left:
            return
        arrival, hop, end, cause = self.tail
        cause = self._log(LATENCY, hop, end, arrival, cause)
        if self.leg_end < len(self.wires):
            self.scheduler.at(arrival, self._forward, self.leg_end, start, cause)
        else:
            self.arrive(arrival, cause)

    def _request(self, hop: int, cause: int) -> None:
        queue = self.wires[hop].queue
        assert queue
        queue.request(self, hop, cause)

    def _forward(self, hop: int, since: int, cause: int) -> None:
        node = self.system.node(self.wires[hop].source)
        node.need(message=self.size)
        if not node.cpu or not (ticks := node.processor.messages.forward * node.period):
            return self.depart(hop, cause)
        account, done = node.account("forwarding"), functools.partial(self.depart, hop)
        node.cpu.wake(since, self.rank, account)
        node.cpu.request(
            Job(self.rank, True, ticks, OVERHEAD, account, self.channel.name, cause, done)
        )

    def _log(self, kind: int, hop: int, start: int, end: int, cause: int) -> int:
        return self.channel.log_span(kind, self.wires[hop], start, end, cause, self.phase)
