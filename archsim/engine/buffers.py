"""Channels that let the sender go on before the receiver is ready."""

from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from archsim.engine.channels import Channel
from archsim.engine.log import NO_CAUSE

if TYPE_CHECKING:
    from archsim.engine.actors import Actor


@dataclass(slots=True)
class Parcel:
    value: Any
    size: int
    arrival: tuple[int, int, int] | None = None  # when, since when it was under way, and its span


class BufferedChannel(Channel):
    """A send returns as soon as fewer than `capacity` messages are still to be received."""

    def __init__(self, *args: Any, capacity: int) -> None:
        super().__init__(*args)
        self.capacity = capacity
        self.parcels: deque[Parcel] = deque()
        self.freed: deque[tuple[int, int]] = deque()  # when each used slot was emptied, and why
        self.slots = self.reserved = self.largest = 0

    def first(self) -> tuple[int, int, int] | None:
        return self.parcels[0].arrival if self.parcels else None

    def _meet(self, sender: "Actor | None", receiver: "Actor | None") -> None:
        self.sender, self.receiver = sender, receiver
        while self._take() or self._put():
            pass

    def _put(self) -> bool:
        if not (sender := self.sender) or (self.slots == self.capacity and not self.freed):
            return False
        if self.slots < self.capacity:
            self.slots += 1
            self.freed.appendleft((0, NO_CAUSE))
        freed = self.freed.popleft()
        start, cause = freed if freed[0] > sender.now else (sender.now, sender.last)
        self._reserve()
        self.sender = None
        self.parcels.append(parcel := Parcel(self.value, self.size))
        if arrival := self._carry(sender, start, cause, parcel):
            self._note_arrival(parcel, start, *arrival)
        sender.release(start, start, cause)
        return True

    def _take(self) -> bool:
        if not (receiver := self.receiver) or not (arrival := self.first()):
            return False
        parcel, self.receiver = self.parcels.popleft(), None
        self.delivered = parcel.value
        self.messages += 1
        self.bytes_received += parcel.size
        end, _, cause = arrival
        self.freed.append((end, cause) if end > receiver.now else (receiver.now, receiver.last))
        receiver.release(*arrival)
        return True

    def _arrive(self, parcel: Parcel, start: int, end: int, cause: int) -> None:
        self._note_arrival(parcel, start, end, cause)
        self._meet(self.sender, self.receiver)

    def _note_arrival(self, parcel: Parcel, start: int, end: int, cause: int) -> None:
        parcel.arrival = end, start, cause
        if self.choice:
            self.choice.review_at(end)

    def _reserve(self) -> None:
        """Each slot that has been used holds the largest message, in the receiver's memory."""
        self.largest = max(self.largest, self.size)
        if more := self.slots * self.largest - self.reserved:
            self.reserved += more
            self.target.need(buffers=more)
