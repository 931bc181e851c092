"""What has been placed on a machine: its nodes, banks, channels, wires and processes."""

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from archsim.engine.arguments import Gifts
from archsim.engine.arrays import BankNode
from archsim.engine.books import Books
from archsim.engine.channels import Channel
from archsim.engine.collector import OBJECTS_BETWEEN_FREEZES, spare_new_objects
from archsim.engine.nodes import Model, Node
from archsim.engine.processes import Process
from archsim.engine.runtime import Core
from archsim.engine.shared_units import SharedUnits, UnitPool
from archsim.engine.taps import ReceivingEnds, SendingEnds, Wire
from archsim.errors import InputError
from archsim.hardware import Machine, Processor


class Start(NamedTuple):
    """A process, which is to call `function(handle, *args)` when the run begins."""

    process: Process
    function: Callable[..., Any]
    handle: object
    args: tuple[Any, ...]


class Program:
    """The state behind a `System`."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.core = Core()
        self.books = Books(self.core)
        self.gifts = Gifts()
        self.nodes: dict[int, Node] = {}  # those of the machine that are in use, by number
        self.banks: list[BankNode] = []
        self.unit_pools: dict[SharedUnits, UnitPool] = {}
        self.channels: list[Channel] = []  # the first is number 1
        self.ends: list[int] = []  # the source and the target of each in turn
        self.capacities: dict[int, int] = {}  # of those that have one, by number
        self.outputs: list[SendingEnds] = []
        self.taps: list[ReceivingEnds] = []
        self.starts: list[Start] = []
        self.processes: list[Process] = []  # in order of rank, once the run has begun
        self._models: dict[int, Model] = {}  # by `id`, because hashing a processor is slow

    def node(self, number: int) -> Node:
        """Return one of the machine's nodes, which is made when it is first asked for."""
        if number not in self.nodes:
            number = check_node(self.machine, number)
            self.nodes[number] = Node(number, self.model(self.machine.processor_at(number)))
        return self.nodes[number]

    def model(self, processor: Processor) -> Model:
        """Return what the nodes that have a processor share."""
        if id(processor) not in self._models:
            self._models[id(processor)] = Model(self.machine, processor, self.books)
        return self._models[id(processor)]

    def add_process(
        self, process: Process, function: Callable[..., Any], handle: object, args: tuple[Any, ...]
    ) -> None:
        """Have a process call `function(handle, *args)` when the run begins."""
        process.node.actors += 1
        self.gifts.note(process, (function, *args))
        self.starts.append(Start(process, function, handle, args))
        if not len(self.starts) % OBJECTS_BETWEEN_FREEZES:
            spare_new_objects()

    def add_bank(
        self, name: str, lanes: int, level: int | None, units: SharedUnits | None
    ) -> BankNode:
        """Make a bank, whose place comes after those of the machine's nodes, and return it."""
        cell = self.machine.cells.processor if self.machine.cells else self.machine.processor
        bank = BankNode(self.machine.size + len(self.banks), self.model(cell), name, lanes, level)
        if units:
            if units not in self.unit_pools:
                self.unit_pools[units] = UnitPool(units)
            bank.units = self.unit_pools[units]
            bank.units.add(bank)
        self.banks.append(bank)
        return bank

    @functools.cached_property
    def cell_wire(self) -> Wire:
        """The wire that joins cells."""
        machine = self.machine
        cells = machine.cells
        word = (cells.processor if cells else machine.processor).float_bytes
        timing = (cells.wire if cells else machine.link).timing(machine.clock)
        startup, byte, _, latency = map(machine.ticks, timing)
        return Wire(word, delay=startup + word * byte + latency)


def check_node(machine: Machine, number: int) -> int:
    """Return a node's number as a plain integer, unless the machine has no such node."""
    number = operator.index(number)
    if not 0 <= number < machine.size:
        last = machine.size - 1
        raise InputError(f"there is no node {number}: this machine has nodes 0 to {last}")
    return number
