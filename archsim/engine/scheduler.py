"""The order in which things happen.

Within one instant: timed events fire and actors run until all are blocked; then choices among
channels are made; then processors and wires are granted. Every request of an instant is in before
any is granted, so no result depends on the order in which they were made.
"""

import math
from collections import deque
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

import simpy

if TYPE_CHECKING:
    from archsim.engine.processes import Process

STEPS_BETWEEN_CHECKS = 2**10


class _Pause(Awaitable[None]):
    """Awaiting this hands control back to the scheduler, with no Python frame in between."""

    __await__ = (None,).__iter__  # type: ignore[assignment]


PAUSE = _Pause()


class Scheduler:
    """Keeps the common clock, and what is ready to run or to be decided at this instant."""

    __slots__ = "_due", "_environment", "choices", "current", "grants", "now", "ready"

    def __init__(self) -> None:
        self.now = 0
        self.current: Any = None  # the process that is running
        self.ready: deque[Process] = deque()
        # These two are sets that keep their order.
        self.choices: dict[Callable[[], None], None] = {}
        self.grants: dict[Callable[[], None], None] = {}
        self._environment = simpy.Environment()
        self._due: dict[int, list[tuple[Any, ...]]] = {}

    def at(self, time: int, action: Callable[..., None], *args: Any) -> None:
        """Call `action(*args)` when the clock reaches `time`."""
        if time not in self._due:
            self._due[time] = []
            self._environment.timeout(time - self.now, time).callbacks.append(self._fire)
        self._due[time].append((action, args))

    def run(self, check: Callable[["Process"], None]) -> None:
        """Run until nothing is left to happen, showing `check` a process every so many steps."""
        ready = self.ready
        next_ready = ready.popleft
        while True:
            for _ in range(STEPS_BETWEEN_CHECKS):
                if ready:
                    self.current = process = next_ready()
                    try:
                        process.coroutine.send(None)
                    except StopIteration as stop:
                        process.finish(stop.value)
                    except Exception as error:
                        raise process.failure(error) from error
                elif not self._advance():
                    return
            check(process)

    def _advance(self) -> bool:
        """Make the next decisions or fire the next events, and say whether there were any."""
        self.current = None
        waiting = self.choices or self.grants
        if waiting and self.now not in self._due:
            decisions = list(waiting)
            waiting.clear()
            for decide in decisions:
                decide()
        elif self._environment.peek() < math.inf:
            self._environment.step()
        else:
            return False
        return True

    def _fire(self, event: simpy.Event) -> None:
        self.now = event.value  # type: ignore[assignment]
        for action, args in self._due.pop(self.now):
            action(*args)
