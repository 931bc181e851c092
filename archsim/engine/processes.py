"""What an actor and an actor array have in common."""

import traceback
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from archsim.engine.log import NO_CAUSE
from archsim.engine.nodes import Node
from archsim.errors import SimulationError, located

if TYPE_CHECKING:
    from archsim.engine.simulation import Simulation

NOT_ASYNCIO = "actors do not run on asyncio, so wait with node.sleep"


class Process:
    """An `async def` function at work on a node, with a clock of its own."""

    __slots__ = (
        "account",
        "coroutine",
        "cpu",
        "daemon",
        "finished",
        "last_span",
        "log",
        "machine",
        "name",
        "node",
        "now",
        "period",
        "rank",
        "result",
        "scheduler",
    )

    def __init__(self, simulation: "Simulation", node: Node, name: str) -> None:
        self.machine = simulation.machine
        self.scheduler = simulation.scheduler
        self.log = simulation.log
        self.node = node
        self.name = name
        self.period = node.period
        self.account = node.account("main")
        self.now: Any = 0  # in ticks; for an array, of each lane
        self.last_span = NO_CAUSE  # the latest on the chain that led here
        self.finished = False
        self.daemon = False

    @property
    def latest(self) -> int:
        """The time in ticks; for an array, that of the lane which is furthest on."""
        return int(self.now)

    @property
    def seconds(self) -> float:
        """The same time, in seconds."""
        return self.latest / self.machine.ticks_a_second

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Charge the time and the work of a `with` block to the account of this phase."""
        outer = self.account
        self.account = self.node.account(str(name))
        try:
            yield
        finally:
            self.account = outer

    def begin(self, rank: int, coroutine: Coroutine[Any, Any, Any]) -> None:
        """Take the function's coroutine, and the rank that breaks ties with other processes."""
        self.rank = rank
        self.coroutine = coroutine
        self.cpu = self.node.cpu

    def finish(self, result: Any) -> None:
        """Note that the function has returned."""
        self.finished = True
        self.result = result

    def failure(self, error: Exception) -> SimulationError:
        """Return the error of a run in which this process raised an exception."""
        message = f"{self} failed at {self.seconds:.9g} s: {located(error)}"
        frames = traceback.walk_tb(error.__traceback__)
        if any(frame.f_globals.get("__package__") == "asyncio" for frame, _ in frames):
            message += f"\n  {NOT_ASYNCIO}"
        return SimulationError(message)

    def __str__(self) -> str:
        return f"{self.name} on {self.node.name}"
