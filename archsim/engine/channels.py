"""One-way channels from one actor to another."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from archsim.engine import payloads
from archsim.engine.choices import Chooser
from archsim.engine.log import LATENCY, NO_CAUSE, OVERHEAD, TRANSFER
from archsim.engine.nodes import Node
from archsim.engine.payloads import END
from archsim.engine.scheduler import PAUSE
from archsim.engine.wires import Message, Wire
from archsim.errors import SimulationError

if TYPE_CHECKING:
    from archsim.engine.actors import Actor
    from archsim.engine.system import System


class Inbox:
    """Something that can be received from, and so iterated over until it is closed."""

    __slots__ = ("messages",)
    messages: int  # received so far

    async def receive(self) -> Any: ...

    def __aiter__(self) -> "Inbox":
        return self

    async def __anext__(self) -> Any:
        if (value := await self.receive()) is END:
            raise StopAsyncIteration
        return value


class Channel(Inbox):
    """A rendezvous: the transfer starts when both ends are ready, and its end releases both."""

    __slots__ = (
        *("bytes_received", "bytes_sent", "choice", "delivered", "given_name"),
        *("own_wire", "reader", "receiver", "scheduler", "sender", "size", "source", "system"),
        *(
            "capacity",
            "duration",
            "number",
            "order",
            "scalar",
            "target",
            "value",
            "wires",
            "writer",
        ),
    )

    def __init__(self, system: "System", source: Node, target: Node, wires: list[Wire], name: str):
        self.system, self.scheduler, self.number = system, system.scheduler, len(system.channels)
        self.source, self.target, self.wires, self.given_name = source, target, wires, name
        self.own_wire: Wire | None = None  # set where no other traffic can affect this channel's
        self.writer: Actor | None = None  # each end belongs to the first actor that uses it
        self.reader: Actor | None = None
        self.sender: Actor | None = None  # and these are set while that actor waits for the other
        self.receiver: Actor | None = None
        self.choice: Chooser | None = None
        self.value: Any = None
        self.delivered: Any = None
        self.scalar: type | None = None  # of the last value, if the next like it has the same size
        self.duration: int | None = None  # of this transfer, if there is nothing to queue or log
        self.capacity = self.order = self.size = 0
        self.messages = self.bytes_sent = self.bytes_received = 0

    @property
    def name(self) -> str:
        self.given_name = self.given_name or f"{self.source.name} → {self.target.name}"
        return self.given_name

    async def send(self, value: Any) -> None:
        """Send a copy of a value."""
        actor = self.scheduler.current
        if actor.pays:
            await actor.spend(actor.costs.start + self.copy_cycles(value), OVERHEAD, self.name)
        actor.blocked = True
        self.offer(actor, value)
        if actor.blocked:
            await PAUSE

    async def receive(self) -> Any:
        """Return the next value, which is END once the channel has been closed."""
        actor = self.scheduler.current
        if actor.pays:
            await actor.spend(actor.costs.start, OVERHEAD, self.name)
        actor.blocked = True
        self.request(actor)
        if actor.blocked:
            await PAUSE
        return self.delivered

    async def close(self) -> None:
        """Send END, which finishes an `async for` over the channel."""
        await self.send(END)

    def copy_cycles(self, value: Any) -> int:
        if self.wires and not self.capacity:
            return 0  # the link's own engine moves the bytes
        processor = self.source.processor
        words = -(-payloads.size(value, processor) // processor.int_bytes)
        return words * processor.messages.copy_word

    def offer(self, actor: "Actor", value: Any) -> None:
        if actor is not self.writer:
            self.writer = self._claim(actor, self.source, self.writer, "send")
        if type(value) is self.scalar:
            self.value = value
        else:
            self._pack(value)
        if self.own_wire is None:
            self.order = actor.sent = actor.sent + 1
        self.bytes_sent += self.size
        if self.receiver is not None or self.capacity:
            self._meet(actor, self.receiver)
        else:
            self.sender = actor
            if self.choice is not None:
                self.choice.review_at(actor.now)

    def request(self, actor: "Actor") -> None:
        if actor is not self.reader:
            self.reader = self._claim(actor, self.target, self.reader, "receive")
        if self.sender is not None or self.capacity:
            self._meet(self.sender, actor)
        else:
            self.receiver = actor

    def watch(self, choice: Chooser) -> None:
        self.reader = self._claim(choice.actor, self.target, self.reader, "receive")
        self.choice = choice
        if offer := self.first():
            choice.review_at(offer[0])

    def first(self) -> tuple[int, int, int] | None:
        """Return when the next message can be had, since when it was under way, and its cause."""
        return (self.sender.now, self.sender.now, self.sender.last) if self.sender else None

    def _meet(self, sender: Any, receiver: Any) -> None:
        self.sender = self.receiver = None
        self.delivered = self.value
        self.messages += 1
        self.bytes_received += self.size
        start = sender.now if sender.now >= receiver.now else receiver.now
        if self.duration is not None:
            end = start + self.duration
            cause = NO_CAUSE
        elif arrival := self._carry(
            sender, start, (sender if sender.now == start else receiver).last
        ):
            end, cause = arrival
        else:
            return
        sender.release(end, start, cause)
        receiver.release(end, start, cause)

    def _carry(
        self, sender: "Actor", ready: int, cause: int, parcel: Any = None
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
        arrive: Callable[..., None] = functools.partial(self._arrive, parcel, ready)
        rank = sender.rank, self.order
        message = Message(self, self.size, rank, sender.account.phase, arrive)
        self.scheduler.at(ready, message.depart, 0, cause)
        return None

    def _arrive(self, parcel: Any, start: int, end: int, cause: int) -> None:
        for actor in self.writer, self.reader:
            assert actor
            actor.release(end, start, cause)

    def log_span(self, kind: int, wire: Wire, start: int, end: int, cause: int, phase: str) -> int:
        log = self.system.log
        if log and start < end:
            return log.add(kind, wire.number, start, end, cause, phase, self.name)
        return cause

    def settle(self) -> None:
        """Credit a wire of its own with this channel's traffic, which is all that it carried."""
        if wire := self.own_wire:
            wire.messages, wire.bytes = self.messages, self.bytes_sent
            wire.busy = wire.messages * wire.startup + wire.bytes * wire.byte

    def _pack(self, value: Any) -> None:
        self.size = payloads.size(value, self.source.processor)
        self.scalar = type(value) if type(value) in (int, float) else None
        self.value = value if self.scalar else payloads.copied(value)
        if (wire := self.own_wire) and not self.system.log:
            self.duration = wire.startup + self.size * wire.byte + wire.latency
        for node in self.source, self.target:
            if self.size > node.largest_message:
                node.need(message=self.size)

    def _claim(self, actor: "Actor", node: Node, owner: "Actor | None", verb: str) -> "Actor":
        if actor.node is not node:
            raise SimulationError(f"only an actor on {node.name} can {verb} on channel {self.name}")
        if owner and owner is not actor:
            raise SimulationError(
                f"{owner} already uses this end of channel {self.name}: give each actor its own "
                "channel, and choose among them"
            )
        return actor
