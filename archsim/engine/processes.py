"""What an actor and an actor array have in common."""

from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from archsim.engine.log import NO_CAUSE
from archsim.engine.nodes import Node
from archsim.errors import SimulationError, located

if TYPE_CHECKING:
    from archsim.engine.system import System

NOT_ASYNCIO = "actors do not run on asyncio, so wait with node.sleep"


class Process:
    """An `async def` function at work on a node, with a clock of its own."""

    __slots__ = (
        *("account", "coroutine", "cpu", "daemon", "finished", "last", "log", "name", "node"),
        *("now", "period", "rank", "_result", "scheduler", "system"),
    )

    def __init__(self, system: "System", node: Node, name: str) -> None:
        self.system, self.node, self.name = system, node, name
        self.scheduler, self.log, self.period = system.scheduler, system.log, node.period
        self.account = node.account("main")
        self.now: Any = 0  # in ticks; for an array, of each lane
        self.last = NO_CAUSE  # the latest span on the chain that led here
        self.finished = self.daemon = False

    @property
    def result(self) -> Any:
        """What the function returned."""
        if not self.finished:
            raise SimulationError(f"{self} has no result until system.run() has returned")
        return self._result

    @property
    def latest(self) -> int:
        return int(self.now)

    @property
    def time(self) -> float:
        """The simulated time, in seconds."""
        return self.latest / self.system.machine.ticks_a_second

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Put the time and the work of a `with` block under this name."""
        outer, self.account = self.account, self.node.account(str(name))
        try:
            yield
        finally:
            self.account = outer

    def begin(self, rank: int, coroutine: Coroutine[Any, Any, Any]) -> None:
        self.rank, self.coroutine, self.cpu = rank, coroutine, self.node.cpu

    def finish(self, result: Any) -> None:
        self.finished, self._result = True, result

    def failure(self, error: Exception) -> SimulationError:
        hint = f"\n  {NOT_ASYNCIO}" if "event loop" in str(error) else ""
        return SimulationError(f"{self} failed at {self.time:.9g} s: {located(error)}{hint}")

    def __str__(self) -> str:
        return f"{self.name} on {self.node.name}"
