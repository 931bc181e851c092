"""The state behind a `System`: its nodes, wires, channels and processes, and how they are run."""

import gc
import inspect
import operator
import sys
from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from archsim.counting import SIMULATING
from archsim.engine import diagnosis
from archsim.engine.arrays import BankNode
from archsim.engine.channels import BufferedChannelState, ChannelState
from archsim.engine.cpus import Cpu
from archsim.engine.log import Log
from archsim.engine.nodes import Node
from archsim.engine.processes import Process
from archsim.engine.ranks import identity
from archsim.engine.scheduler import STEPS_BETWEEN_CHECKS, Scheduler
from archsim.engine.shared_units import SharedUnits, UnitPool
from archsim.engine.taps import ReceivingEnds, SendingEnds
from archsim.engine.wires import LinkTicks, Wire, WireQueue
from archsim.errors import InputError, SimulationError
from archsim.hardware import SWITCH, Link, Machine, Processor

OBJECTS_BETWEEN_FREEZES = 64
RUN_GC_THRESHOLD = 1_000_000  # with the default, the collector takes half of a large machine's run


class Simulation:
    """One run of some actors on a machine."""

    def __init__(
        self,
        machine: Machine,
        *,
        spans: int | None,
        run_ahead: bool,
        progress: Callable[[float], None] | None,
    ) -> None:
        self.machine = machine
        self.run_ahead = run_ahead
        self.progress = progress
        self.scheduler = Scheduler()
        self.log = None if spans is None else Log(spans)
        self.cuts_through = machine.switching == "cut-through"
        self.nodes: dict[int, Node] = {}  # those of the machine that are in use, by number
        self.banks: list[BankNode] = []
        self.unit_pools: dict[SharedUnits, UnitPool] = {}
        self.wires: dict[tuple[int, int], Wire] = {}
        self.channels: list[ChannelState] = []
        self.outputs: list[SendingEnds] = []
        self.taps: list[ReceivingEnds] = []
        self.processes: list[Process] = []
        self._calls: dict[Process, tuple[Callable[..., Any], object, tuple[Any, ...]]] = {}
        # These are keyed by `id`, because hashing a model is slow.
        self._periods: dict[int, int] = {}
        self._link_ticks: dict[int, LinkTicks] = {}

    def node(self, number: int) -> Node:
        """Return one of the machine's nodes, which is made when it is first asked for."""
        if number not in self.nodes:
            number = operator.index(number)
            if not 0 <= number < self.machine.size:
                last = self.machine.size - 1
                raise InputError(f"there is no node {number}: this machine has nodes 0 to {last}")
            processor = self.machine.processor_at(number)
            name = self.machine.node_name(number)
            self.nodes[number] = Node(number, name, processor, self._period(processor))
        return self.nodes[number]

    def add_channel(self, source: int, target: int, capacity: int, name: str) -> ChannelState:
        """Route a new channel, and return it."""
        sending = self.nodes.get(source) or self.node(source)
        receiving = self.nodes.get(target) or self.node(target)
        route = self.machine.route(sending.place, receiving.place)
        wires = []
        for hop in pairwise(route):
            wire = self.wires.get(hop) or self._add_wire(hop)
            wire.channels += 1
            wires.append(wire)
        if len(route) > 2 and not self.cuts_through:
            for vertex in set(route[1:-1]) - {SWITCH}:
                self.node(vertex).forwards = True
        channel: ChannelState
        if capacity:
            channel = BufferedChannelState(self, sending, receiving, wires, name, capacity=capacity)
        else:
            channel = ChannelState(self, sending, receiving, wires, name)
        self.channels.append(channel)
        if not len(self.channels) % OBJECTS_BETWEEN_FREEZES:
            _spare_the_collector()
        return channel

    def add_process(
        self, process: Process, function: Callable[..., Any], handle: object, args: tuple[Any, ...]
    ) -> None:
        """Have a process call `function(handle, *args)` when the run begins."""
        process.node.processes.append(process)
        self.processes.append(process)
        self._calls[process] = function, handle, args
        if not len(self.processes) % OBJECTS_BETWEEN_FREEZES:
            _spare_the_collector()

    def add_bank(
        self, name: str, lanes: int, level: int | None, units: SharedUnits | None
    ) -> BankNode:
        """Make a bank, whose place comes after those of the machine's nodes, and return it."""
        cell = self.machine.cells.processor if self.machine.cells else self.machine.processor
        bank = BankNode(self.machine.size + len(self.banks), name, cell, self._period(cell))
        bank.lanes = lanes
        bank.level = level
        if units:
            if units not in self.unit_pools:
                self.unit_pools[units] = UnitPool(units)
            bank.units = self.unit_pools[units]
            bank.units.add(bank)
        self.banks.append(bank)
        return bank

    def cell_wire(self) -> tuple[int, int]:
        """Return the bytes of a number on a wire between cells, and the ticks that it takes."""
        cells = self.machine.cells
        word = (cells.processor if cells else self.machine.processor).float_bytes
        ticks = self._ticks_of(cells.wire if cells else self.machine.link)
        return word, ticks.startup + word * ticks.byte + ticks.latency

    def run(self) -> None:
        """Simulate until every actor has finished, or raise an error that says why one cannot."""
        watchdog = diagnosis.Watchdog(self)

        def check(process: Process) -> None:
            sys.set_coroutine_origin_tracking_depth(0)  # too slow to keep up after the first steps
            watchdog.check(STEPS_BETWEEN_CHECKS, process)
            if self.progress:
                self.progress(process.seconds)

        thresholds = gc.get_threshold()
        simulating = SIMULATING.set(True)
        gc.set_threshold(RUN_GC_THRESHOLD)
        try:
            self._queue_for_shared_wires()
            self._queue_for_shared_processors()
            if self.log:
                self.log.begin(self.machine.size, len(self.banks))
            self._launch()
            with diagnosis.forgotten_awaits(self):
                self.scheduler.run(check)
                if not all(process.finished or process.daemon for process in self.processes):
                    raise diagnosis.deadlock(self)
                diagnosis.check_all_received(self)
        finally:
            gc.set_threshold(*thresholds)
            SIMULATING.reset(simulating)
            for process in self.processes:
                if hasattr(process, "coroutine"):
                    process.coroutine.close()
        for process in self.processes:
            if not process.finished:
                process.finish(None)

    def _period(self, processor: Processor) -> int:
        if id(processor) not in self._periods:
            self._periods[id(processor)] = int(self.machine.ticks_a_second / processor.clock.value)
        return self._periods[id(processor)]

    def _ticks_of(self, link: Link) -> LinkTicks:
        if id(link) not in self._link_ticks:
            seconds = link.timing(self.machine.clock)
            rate = self.machine.ticks_a_second
            self._link_ticks[id(link)] = LinkTicks(*(int(time * rate) for time in seconds))
        return self._link_ticks[id(link)]

    def _add_wire(self, hop: tuple[int, int]) -> Wire:
        source, target = hop
        ticks = self._ticks_of(self.machine.link_between(source, target))
        wire = self.wires[hop] = Wire(len(self.wires), source, target, ticks)
        return wire

    def _queue_for_shared_wires(self) -> None:
        for channel in self.channels:
            if self.run_ahead and len(channel.wires) == 1:
                (wire,) = channel.wires
                if wire.channels == 1 and not self._opposing(wire):
                    channel.own_wire = wire
                    continue
            for wire in channel.wires:
                if wire.queue:
                    continue
                wire.queue = WireQueue(wire, self.scheduler)
                opposite = self._opposing(wire)
                if opposite and opposite.queue:
                    wire.queue.opposite = opposite.queue
                    opposite.queue.opposite = wire.queue

    def _opposing(self, wire: Wire) -> Wire | None:
        """Return the other direction of a link, if its traffic slows this one."""
        if wire.byte == wire.byte_both_ways:
            return None
        return self.wires.get((wire.target, wire.source))

    def _queue_for_shared_processors(self) -> None:
        for node in self.nodes.values():
            forwards = node.forwards and node.processor.messages.forward
            if len(node.processes) > 1 or forwards or not self.run_ahead:
                node.cpu = Cpu(node, self.scheduler, self.log)

    def _launch(self) -> None:
        """Rank the processes by what they are, and call their functions."""
        namesakes = Counter((process.node.place, process.name) for process in self.processes)

        def stable_rank(process: Process) -> tuple[object, ...]:
            key = process.node.place, process.name
            if namesakes[key] == 1:
                return key
            function, _, args = self._calls[process]
            return *key, identity(function, args)

        self.processes.sort(key=stable_rank)
        for rank, process in enumerate(self.processes):
            function, handle, args = self._calls.pop(process)
            if not inspect.iscoroutinefunction(function):
                raise SimulationError(f"{process} is not a function written with async def")
            try:
                process.begin(rank, function(handle, *args))
            except TypeError as error:
                raise process.failure(error) from None
        self.scheduler.ready += self.processes


def _spare_the_collector() -> None:
    """Move new objects to the oldest generation unexamined: they live as long as the run."""
    gc.freeze()
    gc.unfreeze()
