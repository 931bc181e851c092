"""Bundles of one-number wires, to, from and between actor arrays."""

import bisect
import functools
from collections import deque
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from archsim.counting import Array, PerLane
from archsim.engine.arrays import BankNode, BankProcess
from archsim.engine.channels import Inbox
from archsim.engine.core.steps import GIVE_WAY, RESUME
from archsim.engine.log import CELL_WIRE, LATENCY
from archsim.engine.nodes import Node
from archsim.engine.payloads import END
from archsim.engine.processes import Process
from archsim.engine.runtime import PAUSE
from archsim.errors import InputError, SimulationError


class Wire(NamedTuple):
    """What every wire between cells has in common."""

    word: int  # the bytes of a number
    delay: int  # in ticks


class Wave(NamedTuple):
    """One send: a number on each wire of a bundle."""

    values: Array  # empty, if it closes the wires
    times: Array  # at which each was sent
    cause: int
    horizon: int  # no ordinary actor can learn of it before this, whichever wires it reads


class Reader(NamedTuple):
    """Taps that read a bundle, with the waves that they have yet to receive from it."""

    taps: "ReceivingEnds"
    queue: deque[Wave]
    bytes: int  # that one wave brings them


class SendingEnds:
    """The state behind `Outputs`: `width` wires from one node or bank."""

    def __init__(self, source: Node, width: int) -> None:
        self.core = source.model.books.core
        self.source = source
        self.width = width
        self.readers: list[Reader] = []

    @property
    def bytes(self) -> int:
        """The bytes that readers have received so far."""
        return sum(reader.bytes * reader.taps.waves for reader in self.readers)

    async def send(self, numbers: Array) -> None:
        """Queue a wave for every reader. With no numbers, it closes the wires."""
        process = self.core.running()
        if process.node is not self.source:
            raise SimulationError(f"only an actor on {self.source.name} can send on its outputs")
        if isinstance(process, BankProcess):
            horizon = process.horizon
            times = process.now
            if process.stalls:
                process.log_stalls(int(process.now.argmax()))
        else:
            horizon = process.latest
            times = np.array(horizon)
        if not len(numbers):
            horizon = max(horizon, process.latest)
        cause = self.core.last_span[process.number]
        if times.shape != (self.width,):
            times = np.full(self.width, times)
        wave = Wave(numbers, times, cause, horizon)
        for reader in self.readers:
            reader.queue.append(wave)
            reader.taps.wake_if_fed()
        if self.core.perform(GIVE_WAY, 0, 0):  # which keeps the waves in flight few
            await PAUSE


class ReceivingEnds:
    """The state behind `Taps`. `index` counts through the sources' wires, and -1 reads zero."""

    def __init__(
        self, sources: Sequence[SendingEnds], target: Node, index: Array, wire: Wire
    ) -> None:
        for ends in sources:
            if not isinstance(ends.source, BankNode) and not isinstance(target, BankNode):
                raise InputError(
                    f"a wire has a bank at one end or both: join {ends.source.name} to "
                    f"{target.name} by a channel, which takes the machine's links"
                )
        self.core = target.model.books.core
        self.sources = sources
        self.target = target
        self.index = index
        self.name = f"wires to {target.name}"
        self.bounds = list(accumulate(source.width for source in sources))
        if index.size and not -1 <= index.min() <= index.max() < self.bounds[-1]:
            raise ValueError(f"an index of the {self.name} is not one of {self.bounds[-1]} outputs")
        if isinstance(target, BankNode) and index.shape[:-1] not in ((), (target.lanes,)):
            raise ValueError(f"the index of the {self.name} needs a row for each lane")
        self.per_lane = isinstance(target, BankNode) and index.ndim == 2
        rows = index if self.per_lane else index.reshape(1, -1)
        self.columns = np.ascontiguousarray(rows.T)
        self.word, self.delay = wire
        below = [np.count_nonzero(index < bound) for bound in (0, *self.bounds)]
        wires_from = np.diff(below).tolist()
        self.wires: int = sum(wires_from)
        self.queues: list[deque[Wave]] = [deque() for _ in sources]
        for source, queue, wires in zip(sources, self.queues, wires_from, strict=True):
            source.readers.append(Reader(self, queue, bytes=wires * self.word))
        self.waiting: Process | None = None
        self.waves = 0  # received so far

    @property
    def messages(self) -> int:
        """The numbers received so far."""
        return self.waves * self.wires

    @property
    def bytes(self) -> int:
        """The bytes received so far."""
        return self.messages * self.word

    @property
    def unreceived(self) -> int:
        """The most waves of numbers that any source has sent and these taps have not received."""
        return max(sum(len(wave.values) > 0 for wave in queue) for queue in self.queues)

    def wake_if_fed(self) -> None:
        """Let the waiting reader go on, if there is a wave from every source."""
        if self.waiting and all(self.queues):
            self.core.awaken(self.waiting.number, RESUME)
            self.waiting = None

    async def receive(self) -> Any:
        """Wait for a wave from every source, and return the numbers that the index picks."""
        process = self.core.running()
        if process.node is not self.target:
            raise SimulationError(f"only an actor on {self.target.name} can read the {self.name}")
        if process.daemon and isinstance(process, BankProcess):
            await process.keep_within_run()
        if not all(self.queues):
            self.waiting = process
            await PAUSE
        waves = [queue.popleft() for queue in self.queues]
        last = max(waves, key=lambda wave: wave.horizon)
        if isinstance(process, BankProcess):
            process.horizon = max(process.horizon, last.horizon)
        if not all(len(wave.values) for wave in waves):
            if not isinstance(process, BankProcess):
                await self.core.wait(last.horizon, since=last.horizon, cause=last.cause)
            return END
        self.waves += 1
        values = np.concatenate([*(wave.values for wave in waves), [0]]).take(self.index)
        sent = self._times(waves).take(self.columns).max(axis=0, initial=-self.delay)
        if isinstance(process, BankProcess):
            process.wait_for(sent + self.delay, self.delay, functools.partial(self.cause, waves))
            return PerLane(values) if self.per_lane else values
        end = max(sent.item() + self.delay, last.horizon)
        cause = last.cause if end == last.horizon else self.cause(waves, 0, process.account)
        await self.core.wait(end, since=end - self.delay, cause=cause)
        return values

    def cause(self, waves: list[Wave], lane: int, account: int) -> int:
        """Log the last wire to reach a lane, and return its span."""
        times = self._times(waves)
        tapped = self.columns[:, lane if self.per_lane else 0]
        wire = tapped[times[tapped].argmax()]
        cause = waves[bisect.bisect(self.bounds, wire)].cause
        if not self.core.logs:
            return cause
        sent = int(times[wire])
        label = self.core.label(self.name)
        end = sent + self.delay
        return self.core.add_span(LATENCY, CELL_WIRE, sent, end, cause, account, label)

    def _times(self, waves: list[Wave]) -> Array:
        """Return when each wire was fed. The last entry makes index -1 arrive at time zero."""
        return np.concatenate([*(wave.times for wave in waves), [-self.delay]])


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


class Taps(Inbox):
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
