"""Actor arrays: many identical actors that advance together, with a clock for each lane."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from archsim.counting import Array, Kernel, PerLane, Work
from archsim.engine.log import COUNTED, DECLARED, STALLED, WAITING
from archsim.engine.nodes import Node
from archsim.engine.processes import Process
from archsim.engine.shared_units import UnitPool
from archsim.errors import SimulationError

if TYPE_CHECKING:
    from archsim.engine.simulation import Simulation
    from archsim.engine.taps import ReceivingEnds, Wave

LAST_TICK = 2**62
MAX_STALLS = 16  # that are kept until it is known which lane will finish last


class BankNode(Node):
    """Identical cells, on which one actor function runs as an array."""

    units: UnitPool | None = None


class Stall(NamedTuple):
    """A wait of every lane for its wires."""

    starts: Array
    ends: Array
    taps: "ReceivingEnds"
    waves: list["Wave"]


class BankProcess(Process):
    """The state behind `Lanes`. The log follows whichever lane finishes last."""

    node: BankNode

    def __init__(self, simulation: "Simulation", bank: BankNode, name: str) -> None:
        super().__init__(simulation, bank, name)
        self.lanes = bank.lanes
        self.now = np.zeros(bank.lanes, np.int64)
        self.horizon = 0  # the latest time of any ordinary actor on which it has had to wait
        self.stalls: list[Stall] = []  # not yet logged

    @property
    def latest(self) -> int:
        return int(self.now.max())

    async def run(self, kernel: Kernel[..., Any], args: tuple[Any, ...]) -> PerLane:
        """Run a kernel in every lane, and advance each lane by its own cost."""
        processor = self.node.processor
        results, profile, counts = self.node.executor.execute_lanes(kernel, self.lanes, args)
        placement = processor.placement(0)
        self.account.count(profile, counts.sum(axis=0), placement)
        cycles = np.rint(counts @ processor.prices(profile, placement)).astype(np.int64)
        ticks = cycles * self.period
        if self.node.units:
            ends = await self.node.units.serve(self, profile, counts, ticks)
        else:
            ends = self.now + ticks
        lane = self._compute(COUNTED, ticks, ends)
        if self.log:
            work = Work({profile: counts[lane].copy()})
            self._log(COUNTED, lane, ticks, kernel.source.name, work)
        return results

    def spend(self, cycles: int | Array) -> None:
        """Advance the lanes by a declared number of cycles, the same for all or one for each."""
        ticks = np.broadcast_to(cycles, self.lanes).astype(np.int64, casting="safe") * self.period
        if ticks.min() < 0:
            raise ValueError("a negative number of cycles cannot be spent")
        lane = self._compute(DECLARED, ticks, self.now + ticks)
        if self.log:
            self._log(DECLARED, lane, ticks, "declared", None)

    def _compute(self, kind: int, ticks: Array, ends: Array) -> int:
        """Advance the lanes to their ends, and return the lane that ends last."""
        self.account.ticks[kind] += int(ticks.sum())
        self.account.ticks[WAITING] += int((ends - self.now - ticks).sum())
        self.now = ends
        lane = int(ends.argmax())
        if int(ends[lane]) * self.lanes > LAST_TICK:
            raise SimulationError("this run is too long for an array's clocks: round the clocks")
        return lane

    def _log(self, kind: int, lane: int, ticks: Array, what: str, work: Work | None) -> None:
        assert self.log
        self.log_stalls(lane)
        end = int(self.now[lane])
        start = end - int(ticks[lane])
        self.last_span = self.log.add(
            kind, self.node.place, start, end, self.last_span, self.account.phase, what, work
        )

    def log_stalls(self, lane: int) -> None:
        """Log the waits that have been kept, as one lane saw them."""
        phase = self.account.phase
        for stall in self.stalls:
            start = int(stall.starts[lane])
            end = int(stall.ends[lane])
            if self.log and start < end:
                sent = max(start, end - stall.taps.delay)
                self.log.stall(self.node.place, start, sent, end, phase)
                self.last_span = stall.taps.cause(stall.waves, lane, phase)
        self.stalls.clear()

    def wait_for(self, arrivals: Array, taps: "ReceivingEnds", waves: list["Wave"]) -> None:
        """Advance each lane to the arrival of its last wire, unless it is already later."""
        waits = np.maximum(arrivals - self.now, 0)
        in_transit = int(np.minimum(waits, taps.delay).sum())
        self.account.ticks[STALLED] += in_transit
        self.account.ticks[WAITING] += int(waits.sum()) - in_transit
        starts = self.now
        self.now = starts + waits
        if self.log:
            if len(self.stalls) == MAX_STALLS:
                self.log_stalls(int(starts.argmax()))
            self.stalls.append(Stall(starts, self.now, taps, waves))

    def finish(self, result: Any) -> None:
        super().finish(result)
        self.log_stalls(int(self.now.argmax()))
        if self.node.units:
            self.node.units.grant_if_all_ask()
        self.node.accounted = int(self.now.sum())
