"""Bundles of one-number wires, to, from and between actor arrays."""

import bisect
from collections import deque
from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from archsim.counting import Array, PerLane
from archsim.engine.arrays import Bank, Lanes
from archsim.engine.channels import Inbox
from archsim.engine.log import LATENCY
from archsim.engine.nodes import Node
from archsim.engine.payloads import END
from archsim.engine.processes import Process
from archsim.engine.scheduler import PAUSE
from archsim.errors import SimulationError

if TYPE_CHECKING:
    from archsim.engine.system import System


class Wave(NamedTuple):
    values: Array  # none, if it closes the wires
    times: Array
    cause: int
    horizon: int  # no ordinary actor can learn of it before this, whichever wires it reads


class Outputs:
    """The sending ends of `width` wires. A send never blocks, and reaches every tap."""

    def __init__(self, system: "System", source: Node, width: int) -> None:
        self.scheduler, self.source, self.width = system.scheduler, source, width
        self.readers: list[tuple[Taps, deque[Wave]]] = []
        self.bytes_sent = 0

    async def send(self, values: PerLane | Array) -> None:
        """Put one number on each wire."""
        numbers = np.array(values.values if isinstance(values, PerLane) else values).ravel()
        if len(numbers) != self.width:
            raise ValueError(f"{len(numbers)} numbers were sent on {self.width} wires")
        self.bytes_sent += sum(taps.bytes_from[self] for taps, _ in self.readers)
        await self._send(numbers)

    async def close(self) -> None:
        await self._send(np.empty(0))

    async def _send(self, numbers: Array) -> None:
        process = self.scheduler.current
        if process.node is not self.source:
            raise SimulationError(f"only an actor on {self.source.name} can send on its outputs")
        if isinstance(process, Lanes) and process.stalls:
            process.log_stalls(int(process.now.argmax()))
        horizon = process.horizon if isinstance(process, Lanes) else process.now
        horizon = horizon if len(numbers) else max(horizon, process.latest)
        wave = Wave(numbers, np.broadcast_to(process.now, self.width), process.last, horizon)
        for taps, queue in self.readers:
            queue.append(wave)
            if taps.waiting and all(taps.queues):
                self.scheduler.ready.append(taps.waiting)
                taps.waiting = None
        self.scheduler.ready.append(process)  # keeps the waves in flight few
        await PAUSE


class Taps(Inbox):
    """The receiving ends of wires. `index` counts through the sources' outputs; -1 reads zero."""

    def __init__(self, system: "System", sources: Sequence[Outputs], target: Node, index: Array):
        self.system, self.sources, self.target, self.index = system, sources, target, index
        self.name = f"wires to {target.name}"
        self.bounds = list(accumulate(source.width for source in sources))
        if index.size and not -1 <= index.min() <= index.max() < self.bounds[-1]:
            raise ValueError(f"an index of the {self.name} is not one of {self.bounds[-1]} outputs")
        if isinstance(target, Bank) and index.shape[:-1] not in ((), (target.lanes,)):
            raise ValueError(f"the index of the {self.name} needs a row for each lane")
        self.per_lane = isinstance(target, Bank) and index.ndim == 2
        self.columns = np.ascontiguousarray((index if self.per_lane else index.reshape(1, -1)).T)
        self.word, self.delay = system.cell_wire()
        below = [int(np.count_nonzero(index < bound)) for bound in (0, *self.bounds)]
        self.wires = below[-1] - below[0]
        self.bytes_from = dict(zip(sources, (np.diff(below) * self.word).tolist(), strict=True))
        self.queues: list[deque[Wave]] = [deque() for _ in sources]
        for source, queue in zip(sources, self.queues, strict=True):
            source.readers.append((self, queue))
        self.waiting: Process | None = None
        self.messages = 0

    async def receive(self) -> Any:
        """Return a number from each wire. A bank's lanes get a row each, or share a single row."""
        process = self.system.scheduler.current
        if process.node is not self.target:
            raise SimulationError(f"only an actor on {self.target.name} can read the {self.name}")
        if not all(self.queues):
            self.waiting = process
            await PAUSE
        waves = [queue.popleft() for queue in self.queues]
        last = max(waves, key=lambda wave: wave.horizon)
        if isinstance(process, Lanes):
            process.horizon = max(process.horizon, last.horizon)
        if not all(len(wave.values) for wave in waves):
            if not isinstance(process, Lanes):
                await process.wait_until(last.horizon, last.horizon, last.cause)
            return END
        self.messages += self.wires
        values = np.concatenate([*(wave.values for wave in waves), [0]]).take(self.index)
        sent = self._times(waves).take(self.columns).max(axis=0, initial=-self.delay)
        if isinstance(process, Lanes):
            process.wait_for(sent + self.delay, self, waves)
            return PerLane(values) if self.per_lane else values
        end = max(int(sent[0]) + self.delay, last.horizon)
        cause = last.cause if end == last.horizon else self.cause(waves, 0, process.account.phase)
        await process.wait_until(end, end - self.delay, cause)
        return values

    def cause(self, waves: list[Wave], lane: int, phase: str) -> int:
        """Log the last wire to reach a lane, and return its span."""
        times = self._times(waves)
        tapped = self.columns[:, lane if self.per_lane else 0]
        output = tapped[times[tapped].argmax()]
        cause, sent = waves[bisect.bisect(self.bounds, output)].cause, int(times[output])
        if log := self.system.log:
            cause = log.add(LATENCY, -1, sent, sent + self.delay, cause, phase, self.name)
        return cause

    def _times(self, waves: list[Wave]) -> Array:
        return np.concatenate([*(wave.times for wave in waves), [-self.delay]])
