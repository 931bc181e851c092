"""A choice among channels, with a time-out: occam's ALT."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from archsim.engine.actors import Actor
    from archsim.engine.channels import Channel


class Choice:
    """Decided on the common clock, since a sender that is behind may yet come first."""

    def __init__(self, actor: "Actor", channels: Sequence["Channel"], deadline: int | None) -> None:
        self.actor, self.channels, self.deadline = actor, channels, deadline
        self.scheduler = actor.scheduler
        self.chosen: Channel | None = None
        self.open = True
        for channel in channels:
            channel.watch(self)
        if deadline is not None:
            self.review_at(deadline)

    def review_at(self, time: int) -> None:
        self.scheduler.at(
            max(time, self.actor.now), self.scheduler.choices.setdefault, self._decide
        )

    def _decide(self) -> None:
        if not self.open:
            return
        now = self.scheduler.now
        offers = [(offer, c) for c in self.channels if (offer := c.first()) and offer[0] <= now]
        if offers:
            (_, since, cause), self.chosen = min(offers, key=lambda offer: offer[0][0])
        elif self.deadline is not None and self.deadline <= now:
            since, cause = now, self.actor.timer_span(now)
        else:
            return
        self.open = False
        for channel in self.channels:
            channel.choice = None
        self.actor.release(now, since, cause)
