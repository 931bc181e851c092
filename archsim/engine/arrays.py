"""Actor arrays: many identical actors that advance together, with a clock for each lane."""

from typing import TYPE_CHECKING, Any

import numpy as np

from archsim.counting import Array, Kernel, PerLane, Work
from archsim.engine.log import COUNTED, DECLARED, STALLED, WAITING
from archsim.engine.nodes import Node
from archsim.engine.processes import Process
from archsim.engine.shared_units import SharedUnits
from archsim.errors import SimulationError

if TYPE_CHECKING:
    from archsim.engine.system import System
    from archsim.engine.taps import Taps, Wave

LAST_TICK = 2**62
MAX_STALLS = 16  # that are kept until it is known which lane will finish last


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
        self.horizon = 0  # the latest time of any ordinary actor on which it has had to wait
        self.stalls: list[tuple[Array, Array, Taps, list[Wave]]] = []  # not yet logged

    @property
    def latest(self) -> int:
        return int(self.now.max())

    async def run(self, kernel: Kernel[..., Any], *args: Any) -> PerLane:
        """Run a kernel in every lane. Wrap in `PerLane` each argument that differs among them."""
        results, profile, counts = kernel.measure_lanes(self.lanes, *args)
        processor = self.node.processor
        placement = processor.placement(0)
        self.account.count(profile, counts.sum(axis=0), placement)
        ticks = (
            np.rint(counts @ processor.prices(profile, placement)).astype(np.int64) * self.period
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
        self.log_stalls(lane)
        end = int(self.now[lane])
        span = kind, self.node.place, end - int(ticks[lane]), end, self.last
        self.last = self.log.add(*span, self.account.phase, what, work)

    def log_stalls(self, lane: int) -> None:
        place, phase = self.node.place, self.account.phase
        for before, arrivals, taps, waves in self.stalls:
            if self.log and (start := int(before[lane])) < (arrival := int(arrivals[lane])):
                self.log.stall(place, start, max(start, arrival - taps.delay), arrival, phase)
                self.last = taps.cause(waves, lane, phase)
        self.stalls.clear()

    def wait_for(self, arrivals: Array, taps: "Taps", waves: list["Wave"]) -> None:
        stalls = np.maximum(arrivals - self.now, 0)
        in_transit = int(np.minimum(stalls, taps.delay).sum())
        self.account.ticks[STALLED] += in_transit
        self.account.ticks[WAITING] += int(stalls.sum()) - in_transit
        before, self.now = self.now, self.now + stalls
        if self.log:
            if len(self.stalls) == MAX_STALLS:
                self.log_stalls(int(before.argmax()))
            self.stalls.append((before, self.now, taps, waves))

    def finish(self, result: Any) -> None:
        super().finish(result)
        self.log_stalls(int(self.now.argmax()))
        if self.node.units:
            self.node.units.grant_if_all_ask()
        self.node.accounted = int(self.now.sum())
