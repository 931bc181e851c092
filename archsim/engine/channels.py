"""How the two ends of a channel meet: in a rendezvous, or through a buffer."""

import functools
from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from archsim.engine import payloads
from archsim.engine.actors import ActorProcess
from archsim.engine.log import LATENCY, NO_CAUSE, TRANSFER
from archsim.engine.nodes import Node
from archsim.engine.wires import Message, Wire
from archsim.errors import SimulationError

if TYPE_CHECKING:
    from archsim.engine.choices import Chooser
    from archsim.engine.simulation import Simulation


@dataclass(slots=True)
class Arrival:
    """When a message can be had, since when it was under way, and the span that brought it."""

    time: int
    since: int
    cause: int


@dataclass(slots=True)
class BufferedMessage:
    """A message that has been sent into a buffer, and not yet received."""

    value: Any
    size: int
    arrival: Arrival | None = None  # until other traffic can no longer move it


class ChannelState:
    """The state behind a `Channel`, which is a rendezvous unless it is a `BufferedChannelState`.

    The transfer starts when both ends are ready, and its end releases both.
    """

    __slots__ = (
        "bytes",
        "chooser",
        "delivered",
        "duration",
        "given_name",
        "messages",
        "number",
        "order",
        "own_wire",
        "reader",
        "receiver",
        "scalar_type",
        "scheduler",
        "sender",
        "simulation",
        "size",
        "source",
        "target",
        "value",
        "wires",
        "writer",
    )

    def __init__(
        self, simulation: "Simulation", source: Node, target: Node, wires: list[Wire], name: str
    ) -> None:
        self.simulation = simulation
        self.scheduler = simulation.scheduler
        self.number = len(simulation.channels)
        self.source = source
        self.target = target
        self.wires = wires
        self.given_name = name
        self.own_wire: Wire | None = None  # set where no other traffic can affect this channel's
        # Each end belongs to the first actor that uses it.
        self.writer: ActorProcess | None = None
        self.reader: ActorProcess | None = None
        # These are set while that actor waits for the other end.
        self.sender: ActorProcess | None = None
        self.receiver: ActorProcess | None = None
        self.chooser: Chooser | None = None
        # The message that is on offer. Its `value`, `size` and `order` are set by `_load`.
        self.scalar_type: type | None = None  # if it is a number, whose size the next one shares
        self.duration: int | None = None  # of its transfer, if there is nothing to queue or log
        # What has been received. The last value is `delivered`.
        self.messages = self.bytes = 0

    @property
    def name(self) -> str:
        """The name that it was given, or else that of its route."""
        if not self.given_name:
            self.given_name = f"{self.source.name} → {self.target.name}"
        return self.given_name

    @property
    def unreceived(self) -> int:
        """How many messages have been offered and not received."""
        return 1 if self.sender else 0

    def copy_cycles(self, value: Any) -> int:
        """Return the cycles that the sender spends on copying a value."""
        if self.wires:
            return 0  # the link's own engine moves the bytes
        return self._cycles_to_copy(value)

    def offer(self, actor: ActorProcess, value: Any) -> None:
        """Give a value to the receiver, or leave the sender waiting for one."""
        if type(value) is self.scalar_type and actor is self.writer and self.own_wire is not None:
            self.value = value  # all else that `_load` works out is as it was for the last message
        else:
            self._load(actor, value)
        if self.receiver is not None:
            self._meet(actor, self.receiver)
        else:
            self.sender = actor
            if self.chooser is not None:
                self.chooser.review_at(actor.now)

    def request(self, actor: ActorProcess) -> None:
        """Take the value that is on offer, or leave the receiver waiting for one."""
        if actor is not self.reader:
            self.reader = self._claim(actor, self.target, self.reader, "receive")
        if self.sender is not None:
            self._meet(self.sender, actor)
        else:
            self.receiver = actor

    def watch(self, chooser: "Chooser") -> None:
        """Have a choice reviewed whenever a message can be had."""
        self.reader = self._claim(chooser.actor, self.target, self.reader, "receive")
        self.chooser = chooser
        if arrival := self.next_arrival():
            chooser.review_at(arrival.time)

    def next_arrival(self) -> Arrival | None:
        """Return when the next message can be had, if that is known."""
        sender = self.sender
        return Arrival(sender.now, sender.now, sender.last_span) if sender else None

    def log_span(self, kind: int, wire: Wire, start: int, end: int, cause: int, phase: str) -> int:
        """Log a span on a wire and return it, or return its cause if it takes no time."""
        log = self.simulation.log
        if log and start < end:
            return log.add(kind, wire.number, start, end, cause, phase, self.name)
        return cause

    def _load(self, actor: ActorProcess, value: Any) -> None:
        """Make a value the message that is on offer."""
        if actor is not self.writer:
            self.writer = self._claim(actor, self.source, self.writer, "send")
        if type(value) is not self.scalar_type:
            self._measure(value)
        self.value = value if self.scalar_type else payloads.copied(value)
        actor.messages_sent += 1
        self.order = actor.messages_sent  # breaks ties for a wire among one sender's messages

    def _measure(self, value: Any) -> None:
        """Work out a message's size and time, and check that both ends have room for it."""
        self.size = size = payloads.size(value, self.source.processor)
        self.scalar_type = type(value) if type(value) in (int, float) else None
        wire = self.own_wire
        if wire and not self.simulation.log:
            self.duration = wire.startup + size * wire.byte + wire.latency
        for node in self.source, self.target:
            if size > node.largest_message:
                node.need(message=size)

    def _claim(
        self, actor: ActorProcess, node: Node, owner: ActorProcess | None, verb: str
    ) -> ActorProcess:
        if actor.node is not node:
            raise SimulationError(f"only an actor on {node.name} can {verb} on channel {self.name}")
        if owner and owner is not actor:
            raise SimulationError(
                f"{owner} already uses this end of channel {self.name}: give each actor its own "
                "channel, and choose among them"
            )
        return actor

    def _cycles_to_copy(self, value: Any) -> int:
        processor = self.source.processor
        words = -(-payloads.size(value, processor) // processor.int_bytes)
        return words * processor.messages.copy_word

    def _meet(self, sender: ActorProcess, receiver: ActorProcess) -> None:
        self.sender = self.receiver = None
        self.delivered = self.value
        self.messages += 1
        self.bytes += self.size
        later = sender if sender.now >= receiver.now else receiver
        start = later.now
        if self.duration is not None:
            end = start + self.duration
            cause = NO_CAUSE
        elif arrival := self._carry(sender, start, later.last_span):
            end, cause = arrival
        else:
            return
        sender.release(end, start, cause)
        receiver.release(end, start, cause)

    def _carry(
        self, sender: ActorProcess, ready: int, cause: int, buffered: BufferedMessage | None = None
    ) -> tuple[int, int] | None:
        """Start a transfer. Return its arrival and its span, if no other traffic can move them."""
        if wire := self.own_wire:
            start = end = ready
            if busy := wire.startup + self.size * wire.byte:  # what takes no time does not queue
                start = max(wire.free_at, ready)
                wire.free_at = end = start + busy
            if sender.log:
                phase = sender.account.phase
                cause = self.log_span(TRANSFER, wire, start, end, cause, phase)
                cause = self.log_span(LATENCY, wire, end, end + wire.latency, cause, phase)
            return end + wire.latency, cause
        if not self.wires:
            return ready, cause
        arrive = functools.partial(self._arrive, buffered, ready)
        rank = sender.rank, self.order
        message = Message(self, self.size, rank, sender.account.phase, arrive)
        self.scheduler.at(ready, message.depart, 0, cause)
        return None

    def _arrive(self, buffered: BufferedMessage | None, start: int, end: int, cause: int) -> None:
        assert self.writer
        assert self.reader
        self.writer.release(end, start, cause)
        self.reader.release(end, start, cause)


class BufferedChannelState(ChannelState):
    """A channel whose send returns once fewer than `capacity` messages are still to be received."""

    def __init__(self, *args: Any, capacity: int) -> None:
        super().__init__(*args)
        self.capacity = capacity
        self.buffer: deque[BufferedMessage] = deque()
        self.freed: deque[tuple[int, int]] = deque()  # when each used slot was emptied, and why
        self.slots_used = 0
        self.largest_message = 0
        self.bytes_reserved = 0

    @property
    def unreceived(self) -> int:
        return len(self.buffer) + super().unreceived

    def copy_cycles(self, value: Any) -> int:
        return self._cycles_to_copy(value)

    def offer(self, actor: ActorProcess, value: Any) -> None:
        self._load(actor, value)
        self.sender = actor
        self._advance()

    def request(self, actor: ActorProcess) -> None:
        if actor is not self.reader:
            self.reader = self._claim(actor, self.target, self.reader, "receive")
        self.receiver = actor
        self._advance()

    def next_arrival(self) -> Arrival | None:
        return self.buffer[0].arrival if self.buffer else None

    def _advance(self) -> None:
        while self._take() or self._put():
            pass

    def _put(self) -> bool:
        """Put the waiting sender's message into the buffer, and say whether that was possible."""
        sender = self.sender
        if not sender:
            return False
        if self.slots_used < self.capacity:
            self.slots_used += 1
            start, cause = 0, NO_CAUSE
        elif self.freed:
            start, cause = self.freed.popleft()
        else:
            return False
        if start <= sender.now:
            start, cause = sender.now, sender.last_span
        self._reserve()
        self.sender = None
        message = BufferedMessage(self.value, self.size)
        self.buffer.append(message)
        if arrival := self._carry(sender, start, cause, message):
            self._note_arrival(message, start, *arrival)
        sender.release(start, start, cause)
        return True

    def _take(self) -> bool:
        """Give the waiting receiver the first message, and say whether that was possible."""
        receiver = self.receiver
        arrival = self.buffer[0].arrival if self.buffer else None
        if not receiver or not arrival:
            return False
        message = self.buffer.popleft()
        self.receiver = None
        self.delivered = message.value
        self.messages += 1
        self.bytes += message.size
        if arrival.time > receiver.now:
            self.freed.append((arrival.time, arrival.cause))
        else:
            self.freed.append((receiver.now, receiver.last_span))
        receiver.release(arrival.time, arrival.since, arrival.cause)
        return True

    def _arrive(self, buffered: BufferedMessage | None, start: int, end: int, cause: int) -> None:
        assert buffered
        self._note_arrival(buffered, start, end, cause)
        self._advance()

    def _note_arrival(self, message: BufferedMessage, start: int, end: int, cause: int) -> None:
        message.arrival = Arrival(end, start, cause)
        if self.chooser:
            self.chooser.review_at(end)

    def _reserve(self) -> None:
        """Each slot that has been used holds the largest message, in the receiver's memory."""
        self.largest_message = max(self.largest_message, self.size)
        more = self.slots_used * self.largest_message - self.bytes_reserved
        if more:
            self.bytes_reserved += more
            self.target.need(buffers=more)
