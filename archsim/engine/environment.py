"""SimPy's environment, on the machine's time line."""

from typing import Any, NoReturn

import simpy
from simpy.events import NORMAL, EventPriority

from archsim.engine.core.tables import NEVER
from archsim.engine.runtime import Core
from archsim.errors import InputError

TOLERANCE = 2.0**-48  # the share of a time that is put down to the rounding of floats


class Environment(simpy.Environment):
    """The core stops at each of SimPy's events, and SimPy's `now` follows the core in between.

    The machine sees an event at the first tick that is not before it.
    """

    def __init__(self, core: Core, ticks_a_second: int) -> None:
        super().__init__()
        self._core = core
        self._rate = ticks_a_second
        self._is_attached = False  # to a run that has begun
        self._is_stepping = False

    @property
    def now(self) -> float:
        """The simulated time, in seconds."""
        if self._is_attached and not self._is_stepping:
            self._now = max(self._now, self._core.common_time[0] / self._rate)
        return self._now

    def schedule(
        self, event: simpy.Event, priority: EventPriority = NORMAL, delay: Any = 0
    ) -> None:
        """Schedule an event, and have the core stop for it."""
        now = self.now
        self._now = self._snapped(now + delay) if delay else now
        super().schedule(event, priority)
        self._now = now
        if self._is_attached and not self._is_stepping:
            self._note_next_event()

    def run(self, until: Any = None) -> NoReturn:
        """Refuse, since SimPy would leave the machine behind."""
        raise InputError(
            "system.run() runs this environment, with the machine. To run until some time, start "
            "an actor that sleeps until then"
        )

    def attach(self) -> None:
        """Join a run that has begun."""
        if self._now:
            raise InputError("only system.run() may advance system.environment")
        self._is_attached = True
        self._core.clock["is_in_step"] = True
        self._note_next_event()

    def take_turn(self) -> None:
        """Process the event at which the core has stopped."""
        self._is_stepping = True
        try:
            self.step()
        finally:
            self._is_stepping = False
        self._note_next_event()

    def _snapped(self, time: float) -> float:
        """Return a time, as that of a tick if it misses one only by the rounding of floats."""
        ticks = time * self._rate
        if ticks < NEVER and abs(ticks - round(ticks)) <= ticks * TOLERANCE:
            return max(round(ticks) / self._rate, self._now)
        return time

    def _note_next_event(self) -> None:
        time = self.peek()
        tick = NEVER
        if time * self._rate < NEVER:
            tick = round(time * self._rate)
            tick += tick / self._rate < time
        self._core.outside[0] = tick
