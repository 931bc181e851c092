"""A choice among channels, with a time-out: occam's ALT."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from archsim.engine.actors import ActorProcess
    from archsim.engine.channels import Arrival, ChannelState


class Chooser:
    """One actor's choices, made on the common clock, since a sender behind may yet come first."""

    def __init__(self, actor: "ActorProcess") -> None:
        self.actor = actor
        self.scheduler = actor.scheduler
        self.channels: Sequence[ChannelState] | None = None  # while a choice is open
        self.chosen: int | None = None  # an index into the channels, unless the choice timed out
        self.deadline: float = math.inf
        self.alarm: float = math.inf  # one serves every deadline, or unused ones would pile up

    def open(self, channels: Sequence["ChannelState"], deadline: int | None) -> None:
        """Begin a choice, which releases the actor when it has been made."""
        self.channels = channels
        self.chosen = None
        self.deadline = math.inf if deadline is None else max(deadline, self.actor.now)
        for channel in channels:
            channel.watch(self)
        self._set_alarm()

    def review_at(self, time: int) -> None:
        """Look at the channels again at this time, when a message can be had."""
        self.scheduler.at(max(time, self.actor.now), self._review)

    def _set_alarm(self) -> None:
        if self.deadline < self.alarm:
            self.alarm = self.deadline
            self.scheduler.at(int(self.alarm), self._on_alarm)

    def _on_alarm(self) -> None:
        if self.alarm == self.scheduler.now:
            self.alarm = math.inf
            if self.deadline == self.scheduler.now:
                self._review()
            else:
                self._set_alarm()

    def _review(self) -> None:
        self.scheduler.choices[self._decide] = None

    def _decide(self) -> None:
        now = self.scheduler.now
        if self.channels is None or now < self.actor.now:
            return
        first: Arrival | None = None
        for index, channel in enumerate(self.channels):
            arrival = channel.next_arrival()
            if arrival and arrival.time <= now and (first is None or arrival.time < first.time):
                first = arrival
                self.chosen = index
        if first is None and now < self.deadline:
            return
        for channel in self.channels:
            channel.chooser = None
        self.channels = None
        self.deadline = math.inf
        if first:
            self.actor.release(now, first.since, first.cause)
        else:
            self.actor.release(now, now, self.actor.timer_span(now))
