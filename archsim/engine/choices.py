"""A choice among channels, with a time-out: occam's ALT."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from archsim.engine.actors import Actor
    from archsim.engine.channels import Channel


class Chooser:
    """One actor's choices, made on the common clock, since a sender behind may yet come first."""

    def __init__(self, actor: "Actor") -> None:
        self.actor, self.scheduler = actor, actor.scheduler
        self.channels: Sequence[Channel] | None = None  # while a choice is open
        self.chosen: Channel | None = None
        self.deadline: float = math.inf
        self.alarm: float = math.inf  # one serves every deadline, or unused ones would pile up

    def open(self, channels: Sequence["Channel"], deadline: int | None) -> None:
        self.channels, self.chosen = channels, None
        self.deadline = math.inf if deadline is None else max(deadline, self.actor.now)
        for channel in channels:
            channel.watch(self)
        self._set_alarm()

    def review_at(self, time: int) -> None:
        self.scheduler.at(max(time, self.actor.now), self._review)

    def _set_alarm(self) -> None:
        if self.deadline < self.alarm:
            self.alarm = self.deadline
            self.scheduler.at(int(self.alarm), self._ring)

    def _ring(self) -> None:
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
        offers = [(offer, c) for c in self.channels if (offer := c.first()) and offer[0] <= now]
        if offers:
            (_, since, cause), self.chosen = min(offers, key=lambda offer: offer[0][0])
        elif self.deadline <= now:
            since, cause = now, self.actor.timer_span(now)
        else:
            return
        for channel in self.channels:
            channel.choice = None
        self.channels, self.deadline = None, math.inf
        self.actor.release(now, since, cause)
