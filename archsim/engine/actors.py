"""An actor as its own function holds it. Each call asks the core, and pauses if it is told to."""

import functools
import operator
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from fractions import Fraction
from typing import TYPE_CHECKING, Any, TypeVar

from archsim.counting import Kernel, Work
from archsim.engine.calls import execute
from archsim.engine.channels import Channel, all_unpacked, unpacked
from archsim.engine.core.steps import CATCH_UP, CHOOSE, COMPUTE, SLEEP, SPEND, TRANSFER_LISTED
from archsim.engine.core.tables import DECLARED_LABEL, NEVER, PARALLEL_LABEL
from archsim.engine.payloads import WORD_BITS
from archsim.engine.processes import Phase, Process
from archsim.engine.runtime import PAUSE
from archsim.errors import SimulationError
from archsim.hardware.quantities import parse

if TYPE_CHECKING:
    import simpy

R = TypeVar("R")
Duration = float | Fraction | str  # seconds, or text such as "50 us" or "100 cycles"


class ActorProcess(Process):
    """The state behind an `Actor`."""

    # The channels of its last choice, and the rows of the core's `guards` that it has.
    choices: Sequence[Channel] = ()
    tree = 0
    tree_rows = 0
    # The parts of a cycle by which its declared times, and its sleeps, have been rounded down.
    work_owed: Fraction | int = 0
    sleep_owed: Fraction | int = 0

    def cycles(self, time: Duration) -> Fraction | int:
        """Return a time in this node's cycles."""
        clock = self.node.model.processor.clock.value
        return _cycles(time, clock.numerator, clock.denominator)

    def withdraw(self, listed: Sequence[Channel]) -> None:
        """Take back the sends of a `parallel` that cannot start, so that it can be tried again."""
        for channel in listed:
            channel._values.pop()
        self.core["actors"][self.number]["sends"]["head"] = 0

    def list_choices(self, channels: Sequence[Channel]) -> None:
        """Tell the core among which channels the next choices are."""
        core = self.core
        if any(channel._core is not core for channel in channels):
            raise SimulationError("a channel can be used only by its own system's actors")
        if 2 * len(channels) > self.tree_rows:
            self.tree_rows = 4 * len(channels)
            self.tree = core.new_guards(self.tree_rows)
        core.list_choices(self.tree, [channel._number for channel in channels])
        self.choices = channels if isinstance(channels, tuple) else list(channels)


@functools.lru_cache(maxsize=2**10)
def _cycles(time: Duration, hertz: int, divisor: int) -> Fraction | int:
    clock = Fraction(hertz, divisor)
    seconds = parse(time, "s", "cycle").at(clock) if isinstance(time, str) else Fraction(time)
    if seconds < 0:
        raise ValueError(f"a time cannot be negative, and this is {time}")
    cycles = seconds * clock
    return int(cycles) if cycles.denominator == 1 else cycles


def _rounded(cycles: Fraction | int) -> tuple[int, Fraction | int]:
    """Return the nearest whole cycles, and what is left over for the next time."""
    whole = max(round(cycles), 0)
    return whole, cycles - whole


class Actor:
    """The first argument of an actor's function, which is usually called `node`.

    Through it the actor computes, waits and communicates. These calls, and those of channels, are
    all that takes simulated time. A *time* is a number of seconds, or text such as `"50 us"` or
    `"100 cycles"`. `System.start` makes an `Actor`; a workload does not.
    """

    __slots__ = "_core", "_process"

    def __init__(self, process: ActorProcess) -> None:
        self._process = process
        self._core = process.core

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
        return Phase(self._process, name)

    async def run(self, kernel: Kernel[..., R], /, *args: Any, **kwargs: Any) -> R:
        """Call a kernel, and take the time that its operations would take on this node.

        Its floats are rounded to the `format` of the node's processor.
        """
        if not isinstance(kernel, Kernel):
            raise not_a_kernel(kernel)
        process = self._process
        args = kernel.arguments(args, kwargs)
        result, cycles, label = execute(process.node, process.account, kernel, args)
        if self._core.perform(COMPUTE, label, cycles):
            await PAUSE
        return result

    async def spend(self, cycles: int) -> None:
        """Compute for a whole number of cycles. A result keeps this apart from counted work."""
        if type(cycles) is not int:
            cycles = operator.index(cycles)
        if cycles < 0:
            raise ValueError(f"{cycles} cycles cannot be spent")
        if self._core.perform(SPEND, DECLARED_LABEL, cycles):
            await PAUSE

    async def declare(self, time: Duration | None = None, **operations: int) -> None:
        """Do work that is not a kernel, such as `mul=14, add=9`.

        It takes `time` if that is given, and otherwise what the operations cost on this node.
        """
        process = self._process
        model = process.node.model
        if operations or time is None:
            cycles = model.processor.cycles(Work.of(**operations))
            model.books.declare(process.account, operations)
        if time is not None:
            cycles, process.work_owed = _rounded(process.cycles(time) + process.work_owed)
        if self._core.perform(SPEND, DECLARED_LABEL, cycles):
            await PAUSE

    async def sleep(self, time: Duration) -> None:
        """Wait for a time, and leave the processor to other actors meanwhile."""
        process = self._process
        cycles, process.sleep_owed = _rounded(process.cycles(time) + process.sleep_owed)
        if self._core.perform(SLEEP, 0, cycles):
            await PAUSE

    async def wait(self, event: "simpy.Event") -> Any:
        """Wait for an event of `system.environment`, and return its value or raise its exception.

        The processor is left to other actors meanwhile.
        """
        core = self._core
        if core.environment is None or getattr(event, "env", None) is not core.environment:
            raise TypeError(f"node.wait takes an event of system.environment, and not {event!r}")
        process = self._process

        def wake(_: object = None) -> None:
            event.defused = True  # the actor is told of any failure
            process.event = None
            core.awaken(process.number, CATCH_UP)

        if event.processed:
            wake()
        else:
            process.event = event
            event.callbacks.append(wake)
        await PAUSE
        if not event.ok:
            raise event.value  # type: ignore[misc]
        return event.value

    async def parallel(
        self, send: Mapping[Channel, Any] = {}, receive: Sequence[Channel] = ()
    ) -> list[Any]:
        """Send and receive on several channels at once, and wait until all have finished.

        `send` gives the value for each channel. The values received are returned in the order of
        `receive`.
        """
        if not send and not len(receive):
            return []
        # These are the steps of `Channel.send` and `receive`. A call would double their cost.
        for channel, value in send.items():
            if type(value) is int and value.bit_length() <= WORD_BITS:
                channel._values.append(value)
                channel._core.list_send(channel._number, channel._source.sizes.int_bytes)
                continue
            try:
                size = channel._put(value)
            except Exception:
                self._process.withdraw(list(send)[: list(send).index(channel)])
                raise
            channel._core.list_send(channel._number, size)
        for channel in receive:
            channel._core.list_receive(channel._number)
        if self._core.perform(TRANSFER_LISTED, PARALLEL_LABEL, 0):
            await PAUSE
        values = []
        are_numbers = True
        for channel in receive:
            value = channel._values[0]
            del channel._values[0]
            values.append(value)
            if type(value) is tuple:
                are_numbers = False
        return values if are_numbers else all_unpacked(self._process.node, values)

    async def choose(
        self, channels: Sequence[Channel], timeout: Duration | None = None
    ) -> tuple[Channel | None, Any]:
        """Receive on whichever channel is ready first, and return that channel and its value.

        Of several that are ready, the one that has waited longest wins, and then the first listed.
        If none is ready within `timeout`, return `(None, None)`.
        """
        process = self._process
        core = self._core
        patience = -1 if timeout is None else min(round(process.cycles(timeout)), NEVER)
        if not isinstance(channels, (list, tuple)) or channels != process.choices:
            process.list_choices(channels)
        if core.perform(CHOOSE, 0, patience):
            await PAUSE
        position = core.chosen[process.number]
        if position < 0:
            return None, None
        channel = process.choices[position]
        value = channel._values[0]
        del channel._values[0]
        return channel, unpacked(process.node, value) if type(value) is tuple else value

    def __repr__(self) -> str:
        return f"<actor {self._process}>"


def not_a_kernel(given: object) -> TypeError:
    """Return the error for something else that was given to `run`."""
    name = getattr(given, "__name__", "its first argument")
    return TypeError(f"node.run takes a @kernel and then its arguments, and {name} is not one")
