"""What an actor and an actor array have in common."""

from collections.abc import Coroutine
from traceback import walk_tb
from typing import Any

from archsim.engine.core.tables import NEVER
from archsim.engine.nodes import Node
from archsim.errors import SimulationError, located
from archsim.hardware import Machine

NOT_ASYNCIO = "actors do not run on asyncio, so wait with node.sleep"
CALLERS_OF_THE_CORE = [f"{__package__}.{name}" for name in ("actors", "channels", "runtime")]


class Process:
    """An `async def` function at work on a node. As the run begins, it gets a row of the core."""

    coroutine: Coroutine[Any, Any, Any]
    event: Any = None  # of SimPy's, while it waits for one

    def __init__(self, node: Node, name: str, *, urgent: bool, daemon: bool) -> None:
        self.core = node.model.books.core
        self.node = node
        self.name = name
        self.urgent = urgent
        self.daemon = daemon
        self.number = 0  # of its row, which is also its rank
        self.account = 0
        self.finished = False
        self.result: Any = None

    @property
    def latest(self) -> int:
        """The time in ticks; for an array, that of the lane which is furthest on."""
        return self.core.now[self.number]

    @property
    def seconds(self) -> float:
        """The same time, in seconds."""
        return self.latest / self.node.model.machine.ticks_a_second

    def finish(self, result: Any) -> None:
        """Note that the function has returned."""
        self.finished = True
        self.result = result
        self.core.finish(self.latest)

    def failure(self, error: Exception) -> SimulationError:
        """Return the error of a run in which this process raised an exception."""
        modules = [frame.f_globals.get("__name__") for frame, _ in walk_tb(error.__traceback__)]
        if isinstance(error, OverflowError) and modules[-1] in CALLERS_OF_THE_CORE:
            error = too_long(self.node.model.machine).with_traceback(error.__traceback__)
        message = f"{self} failed at {self.seconds:.9g} s: {located(error)}"
        if any(str(module).startswith("asyncio.") for module in modules):
            message += f"\n  {NOT_ASYNCIO}"
        return SimulationError(message)

    def __str__(self) -> str:
        return f"{self.name} on {self.node.name}"


def too_long(machine: Machine) -> SimulationError:
    """Return the error of a run whose clock has run out."""
    return SimulationError(
        f"the run is too long: this machine's clock counts {machine.ticks_a_second:,} ticks a "
        f"second, and stops at {NEVER / machine.ticks_a_second:.4g} s. Rounder clock rates and "
        "link times give a longer tick"
    )


class Phase:
    """Charges the time and the work of a `with` block to the account of a phase."""

    __slots__ = "_name", "_outer", "_process"

    def __init__(self, process: Process, name: str) -> None:
        self._process = process
        self._name = name

    def __enter__(self) -> None:
        process = self._process
        self._outer = process.account
        account = process.node.accounts.get(self._name) if type(self._name) is str else None
        if account is None:
            account = process.node.account(str(self._name))
        process.account = process.core.account[process.number] = account

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        process = self._process
        process.account = process.core.account[process.number] = self._outer


class StartedActor:
    """What `System.start` returns. After the run, it has the actor's result."""

    __slots__ = ("_process",)

    def __init__(self, process: Process) -> None:
        self._process = process

    @property
    def result(self) -> Any:
        """What the actor's function returned, or `None` for a daemon that had not finished."""
        process = self._process
        if not process.finished:
            raise SimulationError(f"{process} has no result until system.run() has returned")
        return process.result

    def __repr__(self) -> str:
        return f"<actor {self._process}>"
