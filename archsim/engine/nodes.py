"""What is kept for each processor as a run goes on: its accounts, and the memory that it needs."""

from typing import TYPE_CHECKING

from archsim.engine.record import Account
from archsim.errors import SimulationError
from archsim.hardware import Processor

if TYPE_CHECKING:
    from archsim.engine.cpus import Cpu
    from archsim.engine.processes import Process


class Node:
    """A node of the machine, or a bank of `lanes` cells, whose ticks are summed over its lanes."""

    cpu: "Cpu | None" = None  # only where there is something to share
    forwards = False  # whether it lies in the middle of some route
    lanes = 1
    level: int | None = None
    accounted = 0  # ticks up to the end of its last activity
    data = buffers = largest_message = 0  # bytes

    def __init__(self, place: int, name: str, processor: Processor, period: int) -> None:
        self.place = place
        self.name = name
        self.processor = processor
        self.executor = processor.executor()
        self.period = period  # the ticks in one cycle of its clock
        self.accounts: dict[str, Account] = {}
        self.processes: list[Process] = []

    def account(self, phase: str) -> Account:
        """Return the account of a phase, which is opened when it is first asked for."""
        if phase not in self.accounts:
            self.accounts[phase] = Account(phase)
        return self.accounts[phase]

    @property
    def memory(self) -> int:
        """The most bytes needed: every actor's largest kernel call at once, and the buffers."""
        return max(self.data, self.largest_message) + self.buffers

    def need(self, data: int = 0, buffers: int = 0, message: int = 0) -> None:
        """Add bytes of data or buffers, or note a message's size. Raise if they do not fit."""
        self.data += data
        self.buffers += buffers
        self.largest_message = max(self.largest_message, message)
        capacity = self.processor.capacity
        if capacity and self.memory > capacity.value:
            raise SimulationError(
                f"{self.name} needs {self.memory:,} bytes of memory and has {capacity}: "
                "split the data, or raise the processor's capacity"
            )
