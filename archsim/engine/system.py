"""Place actors and channels on a machine, and run them."""

import gc
import inspect
import operator
import sys
from collections import Counter
from collections.abc import Callable, Coroutine, Sequence
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from archsim.counting import SIMULATING, Array
from archsim.engine import diagnosis
from archsim.engine.actors import Actor
from archsim.engine.arrays import Bank, Lanes
from archsim.engine.buffers import BufferedChannel
from archsim.engine.channels import Channel
from archsim.engine.cpus import Cpu
from archsim.engine.log import Log
from archsim.engine.nodes import Node
from archsim.engine.processes import Process
from archsim.engine.ranks import identity
from archsim.engine.record import Record
from archsim.engine.scheduler import STEPS_BETWEEN_CHECKS, Scheduler
from archsim.engine.shared_units import SharedUnits
from archsim.engine.taps import Outputs, Taps
from archsim.engine.wires import Queue, Ticks, Wire
from archsim.errors import InputError, SimulationError
from archsim.hardware import SWITCH, Link, Machine, Processor

DEFAULT_SPANS = 200_000
MAX_CELLS = 2**25


class System:
    """Make every channel and start every actor, as occam would place them, and then `run`.

    `spans` caps the spans that are kept, and None keeps no timeline either. `run_ahead=False` takes
    every step on the common clock: that is slower, and gives exactly the same result.
    """

    record: Record

    def __init__(
        self,
        machine: Machine,
        *,
        spans: int | None = DEFAULT_SPANS,
        run_ahead: bool = True,
        progress: Callable[[float], None] | None = None,
    ) -> None:
        self.machine, self.run_ahead, self.progress = machine, run_ahead, progress
        self.scheduler = Scheduler()
        self.log = None if spans is None else Log(spans)
        self.cuts_through = machine.switching == "cut-through"
        self.nodes: dict[int, Node] = {}  # those in use, by place; banks come after the machine's
        self.banks: list[Bank] = []
        self.wires: dict[tuple[int, int], Wire] = {}
        self.channels: list[Channel] = []
        self.all_outputs: list[Outputs] = []
        self.all_taps: list[Taps] = []
        self.processes: list[Process] = []
        self.started = False
        self._calls: dict[Process, tuple[Callable[..., Any], tuple[Any, ...]]] = {}
        self._periods: dict[int, int] = {}
        self._timings: dict[int, Ticks] = {}

    def channel(self, source: int, target: int, *, capacity: int = 0, name: str = "") -> Channel:
        """Return a channel between two nodes: a rendezvous, or a buffer of so many messages."""
        self._check_not_started()
        ends = self.node(source), self.node(target)
        route = self.machine.route(ends[0].place, ends[1].place)
        wires = [self.wires.get(hop) or self._new_wire(*hop) for hop in pairwise(route)]
        for wire in wires:
            wire.channels += 1
        if len(route) > 2 and not self.cuts_through:
            for vertex in set(route[1:-1]) - {SWITCH}:
                self.node(vertex).forwards = True
        if not capacity:
            channel = Channel(self, *ends, wires, name)
        elif operator.index(capacity) > 0:
            channel = BufferedChannel(self, *ends, wires, name, capacity=capacity)
        else:
            raise InputError(f"a channel's capacity cannot be {capacity}")
        self.channels.append(channel)
        _spare_the_collector(len(self.channels))
        return channel

    def start(
        self,
        where: int | Bank,
        function: Callable[..., Coroutine[Any, Any, Any]],
        *args: Any,
        name: str = "",
        priority: Literal["low", "high"] = "low",
        daemon: bool = False,
    ) -> Process:
        """Have `function(node, *args)` run on a node or a bank. Its value becomes `.result`.

        A daemon serves others, and may still be waiting to receive when the run ends.
        """
        self._check_not_started()
        if inspect.iscoroutine(function):
            function.close()
            raise InputError(f"start takes {function.__name__} and then its arguments, not a call")
        node, name = self.node(where), name or getattr(function, "__name__", "actor")
        if priority not in ("low", "high"):
            raise InputError(f'a priority is "low" or "high", not {priority!r}')
        process: Process
        if not isinstance(node, Bank):
            process = Actor(self, node, name, priority == "high")
        elif not node.processes:
            process = Lanes(self, node, name)
        else:
            raise InputError(f"{node.name} already runs {node.processes[0].name}")
        process.daemon = daemon
        node.processes.append(process)
        self.processes.append(process)
        _spare_the_collector(len(self.processes))
        self._calls[process] = function, args
        return process

    def bank(
        self, name: str, lanes: int, *, level: int | None = None, units: SharedUnits | None = None
    ) -> Bank:
        """Return so many new cells, on which an actor runs as an array."""
        self._check_not_started()
        if not 1 <= lanes <= MAX_CELLS - sum(bank.lanes for bank in self.banks):
            raise InputError(f"a machine has from 1 to {MAX_CELLS:,} cells")
        cell = self._cells()[0]
        bank = Bank(self.machine.size + len(self.banks), name, cell, self._period(cell))
        bank.lanes, bank.level, bank.units = lanes, level, units
        if units:
            units.banks.append(bank)
        self.banks.append(bank)
        self.nodes[bank.place] = bank
        return bank

    def outputs(self, source: int | Bank, width: int | None = None) -> Outputs:
        """Return the sending ends of wires: one for each lane of a bank, or `width` from a node."""
        node = self.node(source)
        self.all_outputs.append(Outputs(self, node, width or node.lanes))
        return self.all_outputs[-1]

    def taps(self, sources: Sequence[Outputs], target: int | Bank, index: Array) -> Taps:
        """Wire a bank or a node to the outputs that `index` picks, counting through the sources."""
        self.all_taps.append(Taps(self, sources, self.node(target), np.asarray(index, np.intp)))
        return self.all_taps[-1]

    def run(self) -> Record:
        """Simulate until every actor has finished."""
        self._check_not_started()
        self.started = True
        watchdog = diagnosis.Watchdog(self)

        def check(process: Process) -> None:
            sys.set_coroutine_origin_tracking_depth(0)  # too dear to keep up after the first steps
            watchdog.check(STEPS_BETWEEN_CHECKS, process)
            if self.progress:
                self.progress(process.time)

        thresholds = gc.get_threshold()
        simulating = SIMULATING.set(True)
        gc.set_threshold(1_000_000)  # or the collector takes half the time of a large machine
        try:
            self._connect()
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
        for channel in self.channels:
            channel.settle()
        self.record = Record(self)
        return self.record

    def node(self, where: int | Node) -> Node:
        if isinstance(where, Node):
            return where
        if where not in self.nodes:
            if not 0 <= (where := operator.index(where)) < self.machine.size:
                last = self.machine.size - 1
                raise InputError(f"there is no node {where}: this machine has nodes 0 to {last}")
            processor = self.machine.processor_at(where)
            name = self.machine.node_name(where)
            self.nodes[where] = Node(where, name, processor, self._period(processor))
        return self.nodes[where]

    def cell_wire(self) -> tuple[int, int]:
        """Return the bytes of a number on a wire between cells, and the ticks that it takes."""
        cell, wire = self._cells()
        ticks = self._timing(wire)
        return cell.float_bytes, ticks.startup + cell.float_bytes * ticks.byte + ticks.latency

    def _cells(self) -> tuple[Processor, Link]:
        cells = self.machine.cells
        return (
            (cells.processor, cells.wire) if cells else (self.machine.processor, self.machine.link)
        )

    def _period(self, processor: Processor) -> int:
        if id(processor) not in self._periods:
            self._periods[id(processor)] = int(self.machine.ticks_a_second / processor.clock.value)
        return self._periods[id(processor)]

    def _timing(self, link: Link) -> Ticks:
        if id(link) not in self._timings:
            seconds, rate = link.timing(self.machine.clock), self.machine.ticks_a_second
            self._timings[id(link)] = Ticks(*(int(time * rate) for time in seconds))
        return self._timings[id(link)]

    def _new_wire(self, source: int, target: int) -> Wire:
        timing = self._timing(self.machine.link_between(source, target))
        self.wires[source, target] = wire = Wire(len(self.wires), source, target, timing)
        return wire

    def _connect(self) -> None:
        """Put a queue in front of whatever is shared."""
        for channel in self.channels:
            if self.run_ahead and len(channel.wires) == 1 and self._is_private(channel.wires[0]):
                channel.own_wire = channel.wires[0]
                continue
            for wire in channel.wires:
                if not wire.queue:
                    wire.queue = Queue(wire, self)
                    if (opposite := self._slows(wire)) and opposite.queue:
                        wire.queue.opposite, opposite.queue.opposite = opposite.queue, wire.queue
        for node in self.nodes.values():
            forwards = node.forwards and node.processor.messages.forward
            shared = len(node.processes) > 1 or forwards or not self.run_ahead
            if shared and not isinstance(node, Bank):
                node.cpu = Cpu(node, self.scheduler, self.log)
        if self.log:
            self.log.begin(self.machine.size, len(self.banks))

    def _is_private(self, wire: Wire) -> bool:
        return wire.channels == 1 and not self._slows(wire)

    def _slows(self, wire: Wire) -> Wire | None:
        """Return the other direction of a link, if its traffic slows this one."""
        coupled = wire.byte != wire.timing.byte_both_ways
        return self.wires.get((wire.target, wire.source)) if coupled else None

    def _launch(self) -> None:
        namesakes = Counter((process.node.place, process.name) for process in self.processes)

        def stable_rank(process: Process) -> tuple[object, ...]:
            key = process.node.place, process.name
            return *key, identity(*self._calls[process]) if namesakes[key] > 1 else None

        self.processes.sort(key=stable_rank)
        for rank, process in enumerate(self.processes):
            function, args = self._calls.pop(process)
            if not inspect.iscoroutinefunction(function):
                raise SimulationError(f"{process} is not a function written with async def")
            try:
                process.begin(rank, function(process, *args))
            except TypeError as error:
                raise process.failure(error) from None
        self.scheduler.ready += self.processes

    def _check_not_started(self) -> None:
        if self.started:
            raise SimulationError("a system runs once, and its actors and channels are made before")


def _spare_the_collector(made: int) -> None:
    """Move new objects to the oldest generation unexamined: they live as long as the run."""
    if not made % 64:
        gc.freeze()
        gc.unfreeze()
