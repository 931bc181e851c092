"""Actor arrays: many identical actors that advance together, with a clock for each lane."""

import bisect
from collections import deque
from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from archsim.counting import Array, Kernel, PerLane, Work
from archsim.engine.channels import Inbox
from archsim.engine.log import COUNTED, DECLARED, LATENCY, STALLED, WAITING
from archsim.engine.nodes import Node
from archsim.engine.payloads import END
from archsim.engine.processes import Process
from archsim.engine.scheduler import PAUSE
from archsim.engine.units import SharedUnits
from archsim.errors import SimulationError

if TYPE_CHECKING:
    from archsim.engine.system import System

LAST_TICK = 2**62


class Bank(Node):
    """Identical cells, on which one actor function runs as an array."""

    units: SharedUnits | None = None


class Lanes(Process):
    """The first argument of a function that runs on a bank. The log follows its last lane."""

    node: Bank

    def __init__(self, system: "System", bank: Bank, name: str) -> None:
        super().__init__(system, bank, name)
        self.lanes = bank.lanes
        self.now = np.zeros(bank.lanes, np.int64)
        self.stalls: list[tuple[Array, Array, Taps, list[Wave]]] = []  # not yet logged

    @property
    def latest(self) -> int:
        return int(self.now.max())

    async def run(self, kernel: Kernel[..., Any], *args: Any) -> PerLane:
        """Run a kernel in every lane. Wrap in `PerLane` each argument that differs among them."""
        results, profile, counts = kernel.measure_lanes(self.lanes, *args)
        processor = self.node.processor
        self.account.count(profile, counts.sum(axis=0), processor.placement(0))
        ticks = (
            np.rint(counts @ processor.prices(profile, processor.placement(0))).astype(np.int64)
            * self.period
        )
        ends = self.now + ticks
        if self.node.units:
            ends = await self.node.units.serve(self, profile, counts, ticks)
        lane = self._compute(COUNTED, ticks, ends)
        if self.log:
            self._log(
                COUNTED, lane, ticks, kernel.source.name, Work({profile: counts[lane].copy()})
            )
        return results

    async def spend(self, cycles: int | Array) -> None:
        """Compute for a declared number of cycles, in every lane or in each."""
        ticks = np.broadcast_to(cycles, self.lanes).astype(np.int64, casting="safe") * self.period
        if ticks.min() < 0:
            raise ValueError("a negative number of cycles cannot be spent")
        lane = self._compute(DECLARED, ticks, self.now + ticks)
        if self.log:
            self._log(DECLARED, lane, ticks, "declared", None)

    def _compute(self, kind: int, ticks: Array, ends: Array) -> int:
        """Advance the lanes to their ends, and return the last."""
        self.account.ticks[kind] += int(ticks.sum())
        self.account.ticks[WAITING] += int((ends - self.now - ticks).sum())
        self.now, lane = ends, int(ends.argmax())
        if int(ends[lane]) * self.lanes > LAST_TICK:
            raise SimulationError("this run is too long for an array's clocks: round the clocks")
        return lane

    def _log(self, kind: int, lane: int, ticks: Array, what: str, work: Work | None) -> None:
        assert self.log
        end, place, phase = int(self.now[lane]), self.node.place, self.account.phase
        for before, arrivals, taps, waves in self.stalls:
            if (start := int(before[lane])) < (arrival := int(arrivals[lane])):
                self.log.stall(place, start, max(start, arrival - taps.delay), arrival, phase)
                self.last = taps.cause(waves, lane, phase)
        self.stalls.clear()
        span = kind, place, end - int(ticks[lane]), end, self.last, phase, what, work
        self.last = self.log.add(*span)

    def wait_for(self, arrivals: Array, taps: "Taps", waves: list["Wave"]) -> None:
        stalls = np.maximum(arrivals - self.now, 0)
        in_transit = int(np.minimum(stalls, taps.delay).sum())
        self.account.ticks[STALLED] += in_transit
        self.account.ticks[WAITING] += int(stalls.sum()) - in_transit
        before, self.now = self.now, self.now + stalls
        if self.log:
            self.stalls.append((before, self.now, taps, waves))

    def finish(self, result: Any) -> None:
        super().finish(result)
        self.node.accounted = int(self.now.sum())


class Wave(NamedTuple):
    values: Array
    times: Array
    cause: int


class Outputs:
    """The sending ends of `width` wires. A send never blocks, and reaches every tap."""

    def __init__(self, system: "System", source: Node, width: int) -> None:
        self.scheduler, self.source, self.width = system.scheduler, source, width
        self.readers: list[tuple[Taps, deque[Wave | None]]] = []
        self.bytes_sent = 0

    async def send(self, values: PerLane | Array) -> None:
        """Put one number on each wire."""
        process = self.scheduler.current
        numbers = np.array(values.values if isinstance(values, PerLane) else values).ravel()
        if len(numbers) != self.width:
            raise ValueError(f"{len(numbers)} numbers were sent on {self.width} wires")
        await self._send(Wave(numbers, np.broadcast_to(process.now, self.width), process.last))

    async def close(self) -> None:
        await self._send(None)

    async def _send(self, wave: Wave | None) -> None:
        if self.scheduler.current.node is not self.source:
            raise SimulationError(f"only an actor on {self.source.name} can send on its outputs")
        for taps, queue in self.readers:
            queue.append(wave)
            self.bytes_sent += taps.bytes_from[self] if wave else 0
            if taps.waiting and all(taps.queues):
                self.scheduler.ready.append(taps.waiting)
                taps.waiting = None
        self.scheduler.ready.append(self.scheduler.current)  # keeps the waves in flight few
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
        self.queues: list[deque[Wave | None]] = [deque() for _ in sources]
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
        waves = [wave for queue in self.queues if (wave := queue.popleft())]
        if len(waves) < len(self.queues):
            return END
        self.messages += self.wires
        values = np.concatenate([*(wave.values for wave in waves), [0]]).take(self.index)
        arrivals = (
            self._times(waves).take(self.columns).max(axis=0, initial=-self.delay) + self.delay
        )
        if isinstance(process, Lanes):
            process.wait_for(arrivals, self, waves)
            return PerLane(values) if self.per_lane else values
        end = max(int(arrivals[0]), process.scheduler.now)
        cause = self.cause(waves, 0, process.account.phase)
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
