"""What is kept for each processor as a run goes on: its accounts, and the memory that it needs."""

import gc
from typing import Any

from archsim.engine.books import Books
from archsim.engine.core.tables import NEVER
from archsim.engine.memory import Holdings
from archsim.engine.payloads import Sizes
from archsim.errors import SimulationError
from archsim.hardware import Machine, Processor


class Model:
    """What the nodes that have one processor share in a run."""

    def __init__(self, machine: Machine, processor: Processor, books: Books) -> None:
        self.machine = machine
        self.processor = processor
        self.books = books
        self.period = machine.ticks(1 / processor.clock.value)
        self.sizes = Sizes(processor)
        self.capacity = int(processor.capacity.value) if processor.capacity else NEVER
        self.sites: dict[object, Any] = {}  # see `calls`


class Node:
    """A node of the machine, or a bank of `lanes` cells, whose ticks are summed over its lanes."""

    lanes = 1
    level: int | None = None

    def __init__(self, place: int, model: Model) -> None:
        self.place = place
        self.model = model
        self.sizes = model.sizes
        self.executor = model.processor.executor()
        self.holdings = Holdings(model.sizes)
        self.last_sites: dict[object, Any] = {}  # by kernel: see `calls`
        self.held = 0  # the most bytes that its actors have held
        self.actors = 0  # that were started on it
        self.accounts: dict[str, int] = {}  # by phase

    @property
    def name(self) -> str:
        return self.model.machine.node_name(self.place)

    def account(self, phase: str) -> int:
        """Return the account of a phase, which is opened when it is first asked for."""
        if phase not in self.accounts:
            self.accounts[phase] = self.model.books.open(phase)
        return self.accounts[phase]

    def need(self, data: int) -> None:
        """Note that the node holds more bytes of data than ever. Raise if they do not fit."""
        core = self.model.books.core
        if data + core.buffers[self.place] > self.model.capacity:
            before = self.holdings.add(())
            gc.collect()  # arrays in cycles of garbage are not held
            data = max(data - before + self.holdings.add(()), self.held)
        self.held = core.held[self.place] = data
        if data + core.buffers[self.place] > self.model.capacity:
            raise self.too_small()

    def too_small(self) -> SimulationError:
        """Return the error of a node whose memory is full."""
        row = self.model.books.core["nodes"][self.place]
        needed = max(row["held"], row["largest_message"]) + row["buffers"]
        return SimulationError(
            f"{self.name} needs {needed:,} bytes of memory and has "
            f"{self.model.processor.capacity}: split the data, or raise the processor's capacity"
        )
