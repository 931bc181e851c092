"""What is kept for each processor as a run goes on: its accounts, and the memory that it needs."""

import functools
from typing import Any

from archsim.engine.books import Books
from archsim.engine.memory import Holdings
from archsim.engine.payloads import Sizes
from archsim.errors import SimulationError
from archsim.hardware import Machine, Processor
from archsim.hardware.executors import Executor


class Model:
    """What the nodes that have one processor share in a run."""

    def __init__(self, machine: Machine, processor: Processor, books: Books) -> None:
        self.machine = machine
        self.processor = processor
        self.books = books
        self.period = machine.ticks(1 / processor.clock.value)
        self.sizes = Sizes(processor)
        self.sites: dict[object, Any] = {}  # see `calls`


class Node:
    """A node of the machine, or a bank of `lanes` cells, whose ticks are summed over its lanes."""

    lanes = 1
    level: int | None = None
    actors = 0  # that were started on it
    held = 0  # the most bytes that they have held

    def __init__(self, place: int, model: Model) -> None:
        self.place = place
        self.model = model
        self.sizes = model.sizes
        self.accounts: dict[str, int] = {}  # by phase

    @functools.cached_property
    def name(self) -> str:
        return self.model.machine.node_name(self.place)

    @functools.cached_property
    def executor(self) -> Executor:
        return self.model.processor.executor()

    @functools.cached_property
    def holdings(self) -> Holdings:
        return Holdings(self.sizes)

    def account(self, phase: str) -> int:
        """Return the account of a phase, which is opened when it is first asked for."""
        if phase not in self.accounts:
            self.accounts[phase] = self.model.books.open(phase)
        return self.accounts[phase]

    def need(self, data: int) -> None:
        """Note that the node holds more bytes of data than ever. Raise if they do not fit."""
        core = self.model.books.core
        self.held = core.held[self.place] = data
        capacity = self.model.processor.capacity
        if capacity and data + core.buffers[self.place] > int(capacity.value):
            raise self.too_small()

    def too_small(self) -> SimulationError:
        """Return the error of a node whose memory is full."""
        row = self.model.books.core["nodes"][self.place]
        needed = max(row["held"], row["largest_message"]) + row["buffers"]
        return SimulationError(
            f"{self.name} needs {needed:,} bytes of memory and has "
            f"{self.model.processor.capacity}: split the data, or raise the processor's capacity"
        )
