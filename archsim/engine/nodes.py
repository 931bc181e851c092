"""A processor's books: its time and work by phase, and the memory that it needs."""

from collections import Counter
from typing import TYPE_CHECKING

from archsim.counting import Array, Profile, Work
from archsim.engine.log import IDLE, STATE_OF, STATES, WAITING
from archsim.errors import SimulationError
from archsim.hardware import Processor

if TYPE_CHECKING:
    from archsim.engine.cpus import Cpu
    from archsim.engine.processes import Process


class Account:
    """One phase on one node."""

    __slots__ = "declared", "executions", "phase", "ticks"

    def __init__(self, phase: str) -> None:
        self.phase = phase
        self.ticks = [0] * (IDLE + 1)  # by kind
        self.executions: dict[str, dict[Profile, Array]] = {}  # by memory placement
        self.declared: dict[str, int] = {}

    def count(self, profile: Profile, times: Array, placement: str) -> None:
        executions = self.executions.setdefault(placement, {})
        if profile in executions:
            executions[profile] += times
        else:
            executions[profile] = times.copy()

    def declare(self, operations: dict[str, int]) -> None:
        self.declared = dict(Counter(self.declared) + Counter(operations))

    @property
    def states(self) -> dict[str, int]:
        ticks = dict.fromkeys(STATES, 0)
        for kind, spent in enumerate(self.ticks):
            ticks[STATES[STATE_OF[kind]]] += spent
        return ticks

    @property
    def busy(self) -> int:
        """The ticks spent computing and communicating."""
        return sum(self.ticks[:WAITING])

    @property
    def work(self) -> Work:
        return sum(map(Work, self.executions.values()), Work())


class Node:
    """A node of the machine, or a bank of `lanes` cells, whose ticks are summed over its lanes."""

    cpu: "Cpu | None" = None  # only where there is something to share
    forwards = False
    lanes = 1
    level: int | None = None
    accounted = 0  # ticks up to the end of its last activity
    data = buffers = largest_message = 0  # bytes

    def __init__(self, place: int, name: str, processor: Processor, period: int) -> None:
        self.place, self.name, self.processor, self.period = place, name, processor, period
        self.accounts: dict[str, Account] = {}
        self.processes: list[Process] = []

    def account(self, phase: str) -> Account:
        if phase not in self.accounts:
            self.accounts[phase] = Account(phase)
        return self.accounts[phase]

    @property
    def memory(self) -> int:
        """The most bytes needed: every actor's largest kernel call at once, and the buffers."""
        return max(self.data, self.largest_message) + self.buffers

    def need(self, data: int = 0, buffers: int = 0, message: int = 0) -> None:
        self.data += data
        self.buffers += buffers
        self.largest_message = max(self.largest_message, message)
        capacity = self.processor.capacity
        if capacity and self.memory > capacity.value:
            raise SimulationError(
                f"{self.name} needs {self.memory:,} bytes of memory and has {capacity}: "
                "split the data, or raise the processor's capacity"
            )
