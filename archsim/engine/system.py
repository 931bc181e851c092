"""What a workload calls to place actors and channels on a machine, and to run them."""

import inspect
import operator
from collections.abc import Callable, Coroutine, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from archsim.counting import Array
from archsim.engine.actors import Actor, ActorProcess
from archsim.engine.arrays import Bank, BankNode, BankProcess, Lanes
from archsim.engine.channels import Channel
from archsim.engine.collector import OBJECTS_BETWEEN_FREEZES, spare_new_objects
from archsim.engine.nodes import Node
from archsim.engine.processes import StartedActor
from archsim.engine.program import Program
from archsim.engine.record import Record
from archsim.engine.recording import record_of
from archsim.engine.shared_units import SharedUnits
from archsim.engine.simulation import Simulation
from archsim.engine.taps import Outputs, ReceivingEnds, SendingEnds, Taps
from archsim.errors import InputError, SimulationError
from archsim.hardware import Machine

if TYPE_CHECKING:
    import simpy

DEFAULT_SPANS = 200_000
MAX_CELLS = 2**25


class System:
    """A machine with a program on it. Make every channel and start every actor, and then `run`.

    A workload is given a `System` as its first argument. A script can make its own:

    >>> import archsim
    >>> async def actor(node):
    ...     await node.spend(100)
    ...     return node.index
    >>> system = archsim.System(archsim.machine("t800-grid"))
    >>> started = system.start(3, actor)
    >>> system.run().cycles, started.result
    (100, 3)

    `spans` is the most spans of time to keep for the critical path and traces, and `None` keeps no
    timeline either. `run_ahead=False` takes every step on the common clock, which is slower and
    gives exactly the same result. `progress` is called now and then with the simulated seconds.
    """

    def __init__(
        self,
        machine: Machine,
        *,
        spans: int | None = DEFAULT_SPANS,
        run_ahead: bool = True,
        progress: Callable[[float], None] | None = None,
    ) -> None:
        if spans is not None and operator.index(spans) < 0:
            raise InputError(f"a system cannot keep {spans} spans")
        self._program = Program(machine)
        self._simulation = Simulation(self._program, spans, run_ahead, progress)
        self._banks: dict[Bank, BankNode] = {}
        self._outputs: dict[Outputs, SendingEnds] = {}
        self._started = False
        self._record: Record | None = None

    @property
    def machine(self) -> Machine:
        """The machine on which the actors run."""
        return self._program.machine

    @property
    def environment(self) -> "simpy.Environment":
        """A SimPy environment whose `now` is the machine's time, in seconds.

        Its processes, resources and events run with the machine, in `run`. An actor waits for any
        of its events with `await node.wait(event)`.
        """
        return self._simulation.environment()

    @property
    def started(self) -> bool:
        """Whether `run` has been called."""
        return self._started

    @property
    def record(self) -> Record:
        """What `run` returned."""
        if self._record is None:
            raise SimulationError("a system has no record until system.run() has returned")
        return self._record

    def channel(self, source: int, target: int, *, capacity: int = 0, name: str = "") -> Channel:
        """Return a channel from node `source` to node `target`, routed if they are not neighbours.

        With no `capacity` it is a rendezvous, in which each end waits for the other. Otherwise it
        is a buffer of so many messages. `name` labels it in errors and reports.
        """
        if self._started:
            raise _already_started()
        if capacity and operator.index(capacity) < 0:
            raise InputError(f"a channel's capacity cannot be {capacity}")
        program = self._program
        nodes = program.nodes
        sending = nodes.get(source) or program.node(source)
        receiving = nodes.get(target) or program.node(target)
        number = len(program.channels) + 1
        channel = Channel(program.core, number, sending, receiving, capacity, name)
        program.channels.append(channel)
        program.ends += sending.place, receiving.place
        if capacity:
            program.capacities[number] = capacity
        if not number % OBJECTS_BETWEEN_FREEZES:
            spare_new_objects()
        return channel

    def start(
        self,
        where: int | Bank,
        function: Callable[..., Coroutine[Any, Any, Any]],
        *args: Any,
        name: str = "",
        priority: Literal["low", "high"] = "low",
        daemon: bool = False,
    ) -> StartedActor:
        """Have the `async def` function run as `function(node, *args)`, on a node or a bank.

        After the run, its value is the `.result` of what this returns. `name` labels the actor in
        errors, and is the function's unless given. An actor of `"high"` priority pre-empts those of
        `"low"` on its node. A `daemon` serves others, and is stopped when the last of them ends.

        The actor gets each array among `args` as it is now, and shares none with another node.
        """
        if self._started:
            raise _already_started()
        if inspect.iscoroutine(function):
            function.close()
            raise InputError(f"start takes {function.__name__} and then its arguments, not a call")
        node = self._node(where)
        name = name or getattr(function, "__name__", "actor")
        if priority not in ("low", "high"):
            raise InputError(f'a priority is "low" or "high", not {priority!r}')
        process: ActorProcess | BankProcess
        handle: Actor | Lanes
        if isinstance(node, BankNode):
            if node.process:
                raise InputError(f"{node.name} already runs {node.process.name}")
            process = node.process = BankProcess(node, name, daemon=daemon)
            handle = Lanes(process)
            if node.units:
                node.units.processes.append(process)
        else:
            process = ActorProcess(node, name, urgent=priority == "high", daemon=daemon)
            handle = Actor(process)
        self._program.add_process(process, function, handle, args)
        return StartedActor(process)

    def bank(
        self, name: str, lanes: int, *, level: int | None = None, units: SharedUnits | None = None
    ) -> Bank:
        """Return `lanes` new cells, on which one function runs as an array of actors.

        Reports show the banks of one `level` together. Banks that are given the same `units` queue
        for them.
        """
        if self._started:
            raise _already_started()
        cells = sum(bank.lanes for bank in self._banks.values())
        if not 1 <= lanes <= MAX_CELLS - cells:
            raise InputError(f"a machine has from 1 to {MAX_CELLS:,} cells")
        bank = Bank(name)
        self._banks[bank] = self._program.add_bank(name, lanes, level, units)
        return bank

    def outputs(self, source: int | Bank, width: int | None = None) -> Outputs:
        """Return the sending ends of wires: one for each lane of a bank, or `width` from a node."""
        node = self._node(source)
        ends = SendingEnds(node, width or node.lanes)
        self._program.outputs.append(ends)
        outputs = Outputs(ends)
        self._outputs[outputs] = ends
        return outputs

    def taps(self, sources: Sequence[Outputs], target: int | Bank, index: Array) -> Taps:
        """Wire a node or a bank to some outputs, and return the receiving ends.

        `index` picks the wires, counting through the sources in turn, and -1 reads zero. A bank's
        index has a row for each lane, or is one row that all lanes share. Each wire has a bank at
        one end or both.
        """
        if not sources or not all(source in self._outputs for source in sources):
            raise InputError("the sources of taps are one or more of this system's outputs")
        sending = [self._outputs[source] for source in sources]
        index = np.asarray(index, np.intp)
        ends = ReceivingEnds(sending, self._node(target), index, self._program.cell_wire)
        self._program.taps.append(ends)
        return Taps(ends)

    def run(self) -> Record:
        """Simulate until every actor but the daemons has finished, and return the run's record.

        A run that cannot finish raises a `SimulationError` that says why. A system runs once.
        """
        if self._started:
            raise _already_started()
        self._started = True
        self._simulation.run()
        self._record = record_of(self._program)
        return self._record

    def _node(self, where: int | Bank) -> Node:
        if not isinstance(where, Bank):
            return self._program.node(where)
        if where not in self._banks:
            raise InputError(f"{where} belongs to another system")
        return self._banks[where]


def _already_started() -> SimulationError:
    return SimulationError("a system runs once, and its actors and channels are made before")
