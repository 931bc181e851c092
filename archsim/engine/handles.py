"""What a workload holds: actors, channels, banks and their wires, with only the documented calls.

Each handle keeps its state in an object of the simulation. The calls that a run makes most often
take their first steps here, because passing them on would cost a Python call each time.
"""

import operator
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Self, TypeVar

import numpy as np

from archsim.counting import Array, Kernel, PerLane, Work
from archsim.engine.actors import ActorProcess, Duration
from archsim.engine.arrays import BankProcess
from archsim.engine.channels import ChannelState
from archsim.engine.choices import Chooser
from archsim.engine.log import COUNTED, DECLARED, OVERHEAD
from archsim.engine.payloads import END
from archsim.engine.processes import Process
from archsim.engine.scheduler import PAUSE
from archsim.engine.taps import ReceivingEnds, SendingEnds
from archsim.errors import SimulationError

R = TypeVar("R")


class StartedActor:
    """What `System.start` returns. After the run, it has the actor's result."""

    __slots__ = ("_process",)

    def __init__(self, process: Process) -> None:
        self._process = process

    @property
    def result(self) -> Any:
        """What the actor's function returned, or `None` for a daemon that was left waiting."""
        process = self._process
        if not process.finished:
            raise SimulationError(f"{process} has no result until system.run() has returned")
        return process.result

    def __repr__(self) -> str:
        return f"<actor {self._process}>"


class Actor:
    """The first argument of an actor's function, which is usually called `node`.

    Through it the actor computes, waits and communicates. These calls, and those of channels, are
    all that takes simulated time. A *time* is a number of seconds, or text such as `"50 us"` or
    `"100 cycles"`. `System.start` makes an `Actor`; a workload does not.
    """

    __slots__ = "_distinct", "_process"

    def __init__(self, process: ActorProcess) -> None:
        self._process = process
        self._distinct: Sequence[Channel] = ()  # the last list of channels found to have no repeat

    @property
    def index(self) -> int:
        """The number of the node on which the actor runs."""
        return self._process.node.place

    @property
    def time(self) -> float:
        """The simulated time, in seconds."""
        return self._process.seconds

    def phase(self, name: str) -> AbstractContextManager[None]:
        """Put the time and the work of a `with` block under this name in the result."""
        return self._process.phase(name)

    async def run(self, kernel: Kernel[..., R], *args: Any, **kwargs: Any) -> R:
        """Call a kernel, and take the time that its operations would take on this node.

        Its floats are rounded to the `format` of the node's processor.
        """
        if not isinstance(kernel, Kernel):
            raise _not_a_kernel(kernel)
        process = self._process
        result, cycles = process.execute(kernel, kernel.arguments(args, kwargs))
        await process.spend(cycles, COUNTED, kernel.source.name)
        return result

    async def spend(self, cycles: int) -> None:
        """Compute for a whole number of cycles. A result keeps this apart from counted work."""
        process = self._process
        if type(cycles) is int and cycles > 0 and not process.is_observed:
            ticks = cycles * process.period
            process.account.ticks[DECLARED] += ticks
            process.now += ticks
            return
        cycles = operator.index(cycles)
        if cycles < 0:
            raise ValueError(f"{cycles} cycles cannot be spent")
        await process.spend(cycles, DECLARED, "declared")

    async def declare(self, time: Duration | None = None, **operations: int) -> None:
        """Do work that is not a kernel, such as `mul=14, add=9`.

        It takes `time` if that is given, and otherwise what the operations cost on this node.
        """
        process = self._process
        work = Work.of(**operations)
        process.account.declare(operations)
        cycles = process.node.processor.cycles(work) if time is None else process.cycles(time)
        await process.spend(cycles, DECLARED, "declared")

    async def sleep(self, time: Duration) -> None:
        """Wait for a time, and leave the processor to other actors meanwhile."""
        process = self._process
        end = process.now + process.cycles(time) * process.period
        await process.spend(process.node.processor.scheduler.timer, OVERHEAD, "timer")
        await process.wait_until(end, since=end, cause=process.timer_span(end))
        await process.give_way()

    async def parallel(
        self, send: Mapping["Channel", Any] = {}, receive: Sequence["Channel"] = ()
    ) -> list[Any]:
        """Send and receive on several channels at once, and wait until all have finished.

        `send` gives the value for each channel. The values received are returned in the order of
        `receive`.
        """
        transfers = len(send) + len(receive)
        if not transfers:
            return []
        if receive is not self._distinct:
            if len(set(receive)) < len(receive):
                raise ValueError("a channel cannot be received from twice at once")
            self._distinct = receive
        process = self._process
        if process.pays_for_messages:
            copying = sum(channel._state.copy_cycles(value) for channel, value in send.items())
            await process.spend(process.parallel_cycles(transfers) + copying, OVERHEAD, "parallel")
        process.pending = transfers
        process.blocked = True
        for channel, value in send.items():
            channel._state.offer(process, value)
        for channel in receive:
            channel._state.request(process)
        if process.blocked:
            await PAUSE
        return [channel._state.delivered for channel in receive]

    async def choose(
        self, channels: Sequence["Channel"], timeout: Duration | None = None
    ) -> tuple["Channel | None", Any]:
        """Receive on whichever channel is ready first, and return that channel and its value.

        Of several that are ready, the one that has waited longest wins, and then the first listed.
        If none is ready within `timeout`, return `(None, None)`.
        """
        process = self._process
        guards = len(channels)
        deadline = None
        if timeout is not None:
            guards += 1
            deadline = process.now + process.cycles(timeout) * process.period
        await process.spend(process.costs.choice + guards * process.costs.guard, OVERHEAD, "choice")
        if process.chooser is None:
            process.chooser = Chooser(process)
        process.chooser.open([channel._state for channel in channels], deadline)
        await PAUSE
        if process.chooser.chosen is None:
            return None, None
        channel = channels[process.chooser.chosen]
        return channel, await channel.receive()

    def __repr__(self) -> str:
        return f"<actor {self._process}>"


class _Inbox:
    """Something that can be received from, and so iterated over until it is closed."""

    __slots__ = ()

    async def receive(self) -> Any: ...

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        value = await self.receive()
        if value is END:
            raise StopAsyncIteration
        return value


class Channel(_Inbox):
    """A one-way connection from one actor to another, which `System.channel` makes.

    Each end belongs to the first actor that uses it. `async for value in channel` receives values
    until the sender closes the channel.
    """

    __slots__ = ("_state",)

    def __init__(self, state: ChannelState) -> None:
        self._state = state

    async def send(self, value: Any) -> None:
        """Send a copy of a number, array or text, or a tuple, list, dict or dataclass of them.

        This returns when the value has been received or, if the channel has a capacity, as soon as
        there is room for it.
        """
        state = self._state
        process = state.scheduler.current
        if process.pays_for_messages:
            cycles = process.costs.start + state.copy_cycles(value)
            await process.spend(cycles, OVERHEAD, state.name)
        process.blocked = True
        state.offer(process, value)
        if process.blocked:
            await PAUSE

    async def receive(self) -> Any:
        """Wait for the next value, and return it. It is `END` if the sender has called `close`."""
        state = self._state
        process = state.scheduler.current
        if process.pays_for_messages:
            await process.spend(process.costs.start, OVERHEAD, state.name)
        process.blocked = True
        state.request(process)
        if process.blocked:
            await PAUSE
        return state.delivered

    async def close(self) -> None:
        """Send `END`, which finishes the receiver's `async for` loop."""
        await self.send(END)

    def __repr__(self) -> str:
        return f"<channel {self._state.name}>"


def state_of(channel: Channel) -> ChannelState:
    """Return what the simulation knows of a channel."""
    return channel._state


class Bank:
    """Identical cells, which `System.bank` makes. Pass it to `start`, `outputs` and `taps`."""

    __slots__ = ("_name",)

    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return f"<bank {self._name}>"


class Lanes:
    """The first argument of a function that runs on a bank, where it takes the place of an `Actor`.

    A *lane* is one cell of the bank. Each call acts in every lane, and each lane keeps its own
    clock, so the outcome is that of one actor for each cell.
    """

    __slots__ = ("_process",)

    def __init__(self, process: BankProcess) -> None:
        self._process = process

    @property
    def time(self) -> float:
        """The simulated time of the lane that is furthest on, in seconds."""
        return self._process.seconds

    def phase(self, name: str) -> AbstractContextManager[None]:
        """Put the time and the work of a `with` block under this name in the result."""
        return self._process.phase(name)

    async def run(self, kernel: Kernel[..., Any], *args: Any, **kwargs: Any) -> PerLane:
        """Run a kernel in every lane, and return the one number that it gave in each.

        Wrap in `PerLane` each argument that differs among the lanes.
        """
        if not isinstance(kernel, Kernel):
            raise _not_a_kernel(kernel)
        return await self._process.run(kernel, kernel.arguments(args, kwargs))

    async def spend(self, cycles: int | Array) -> None:
        """Compute for a number of cycles in every lane, or for an array of one number for each."""
        self._process.spend(cycles)

    def __repr__(self) -> str:
        return f"<actor {self._process}>"


class Outputs:
    """The sending ends of wires that carry one number each, which `System.outputs` makes."""

    __slots__ = ("_ends",)

    def __init__(self, ends: SendingEnds) -> None:
        self._ends = ends

    async def send(self, values: PerLane | Array) -> None:
        """Put one number on each wire. This never waits, and reaches all `Taps` of the wires."""
        numbers = np.array(values.values if isinstance(values, PerLane) else values).ravel()
        if len(numbers) != self._ends.width:
            raise ValueError(f"{len(numbers)} numbers were sent on {self._ends.width} wires")
        await self._ends.send(numbers)

    async def close(self) -> None:
        """Send `END`, which finishes each reader's `async for` loop."""
        await self._ends.send(np.empty(0))


class Taps(_Inbox):
    """The receiving ends of wires, which `System.taps` makes.

    `async for values in taps` receives until one of the sources is closed.
    """

    __slots__ = ("_ends",)

    def __init__(self, ends: ReceivingEnds) -> None:
        self._ends = ends

    async def receive(self) -> Any:
        """Return a number from each wire, in the shape of the index, or `END` after a `close`.

        On a bank whose index has a row for each lane, the numbers come as a `PerLane`.
        """
        return await self._ends.receive()


def _not_a_kernel(given: object) -> TypeError:
    name = getattr(given, "__name__", "its first argument")
    return TypeError(f"node.run takes a @kernel and then its arguments, and {name} is not one")
