"""Actor arrays: many identical actors that advance together, with a clock for each lane.

A bank is one actor to the core, which only gives it its turns. Its lanes' clocks are kept here.
"""

from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

from archsim.counting import Array, Kernel, PerLane, Profile, Work
from archsim.engine.actors import not_a_kernel
from archsim.engine.core.steps import HOLD
from archsim.engine.core.tables import (
    COUNTED,
    DECLARED,
    DECLARED_LABEL,
    NEVER,
    NO_CAUSE,
    NO_LABEL,
    STALLED,
    WAITING,
)
from archsim.engine.lane_copies import LaneCopies
from archsim.engine.nodes import Model, Node
from archsim.engine.processes import Phase, Process
from archsim.engine.runtime import PAUSE
from archsim.engine.shared_units import UnitPool
from archsim.errors import SimulationError

MAX_STALLS = 16  # that are kept until it is known which lane will finish last
MAX_LEAD = 2**8  # the steps that a daemon may take beyond what is known to be in the run


class BankNode(Node):
    """Identical cells, on which one actor function runs as an array."""

    def __init__(self, place: int, model: Model, name: str, lanes: int, level: int | None) -> None:
        super().__init__(place, model)
        self._name = name
        self.lanes = lanes
        self.level = level
        self.units: UnitPool | None = None
        self.process: BankProcess | None = None

    @property
    def name(self) -> str:
        return self._name


class Stall(NamedTuple):
    """A wait of every lane for its wires."""

    starts: Array
    ends: Array
    delay: int  # of a wire
    cause: Callable[[int, int], int]  # logs the last wire to reach a lane, given an account too


class Step(NamedTuple):
    """A stretch of each lane's time: waiting, and then up to `busy` ticks of some kind."""

    account: int
    kind: int
    starts: Array
    ends: Array
    busy: Array | int
    latest: int
    work: tuple[Profile, str, Array] | None  # a kernel call's profile, placement and counts

    def ticks_until(self, end: int) -> tuple[int, int]:
        """Return the lanes' ticks of waiting and of this kind, as far as a time."""
        begun = np.maximum(self.ends - self.busy, self.starts)
        starts, begun, ends = (np.minimum(each, end) for each in (self.starts, begun, self.ends))
        return int((begun - starts).sum()), int((ends - begun).sum())


class BankProcess(Process):
    """The state behind `Lanes`. The log follows whichever lane finishes last."""

    def __init__(self, bank: BankNode, name: str, *, daemon: bool) -> None:
        super().__init__(bank, name, urgent=False, daemon=daemon)
        self.lanes = bank.lanes
        self.units = bank.units
        self.now = np.zeros(bank.lanes, np.int64)
        self.horizon = 0  # the latest time of any ordinary actor on which it has had to wait
        self.stalls: list[Stall] = []  # not yet logged
        self.copies = LaneCopies(bank.lanes)
        self.lead: deque[Step] = deque()  # of a daemon: steps that may outlast the run

    @property
    def latest(self) -> int:
        return int(self.now[self.now.argmax()])  # which is quicker than `max`

    async def run(self, kernel: Kernel[..., Any], args: tuple[Any, ...]) -> PerLane:
        """Run a kernel in every lane, and advance each lane by its own cost."""
        if self.daemon:
            await self.keep_within_run()
        model = self.node.model
        processor = model.processor
        execute = self.node.executor.execute_lanes
        if self.copies.may_matter(kernel, args, processor.rounding):
            with self.copies.given(kernel, args, processor.rounding) as own:
                results, profile, counts = execute(kernel, self.lanes, own)
        else:
            results, profile, counts = execute(kernel, self.lanes, args)
        placement = processor.placement(0)
        work = profile, placement, _column_sums(counts)
        model.books.count(self.account, *work)
        cycles = np.rint(counts @ processor.prices(profile, placement))
        ticks = self._ticks(cycles)
        if self.units:
            ends = await self.units.serve(self, profile, counts, ticks)
        else:
            ends = self.now + ticks
        lane = self._compute(COUNTED, ticks, ends, work)
        if self.core.logs:
            span = self._log(COUNTED, lane, ticks, self.core.label(kernel.source.name))
            if span != NO_CAUSE:
                model.books.span_works[span] = Work({profile: counts[lane].copy()})
        return results

    async def spend(self, cycles: int | Array) -> None:
        """Advance the lanes by a declared number of cycles, the same for all or one for each."""
        await self.keep_within_run()
        each = np.broadcast_to(cycles, self.lanes).astype(np.int64, casting="safe")
        if each.min() < 0:
            raise ValueError("a negative number of cycles cannot be spent")
        ticks = self._ticks(each)
        lane = self._compute(DECLARED, ticks, self.now + ticks, None)
        if self.core.logs:
            self._log(DECLARED, lane, ticks, DECLARED_LABEL)

    def _ticks(self, cycles: Array) -> Array:
        period = self.node.model.period
        self._check_time(int(cycles[cycles.argmax()]) * period)
        return cycles.astype(np.int64, copy=False) * period

    def _check_time(self, time: int) -> None:
        if time * self.lanes >= NEVER:
            raise SimulationError("this run is too long for an array's clocks: round the clocks")

    def _compute(self, kind: int, ticks: Array, ends: Array, work: Any) -> int:
        """Advance the lanes to their ends, and return the lane that ends last."""
        lane = int(ends.argmax())
        self._check_time(int(ends[lane]))
        busy = int(ticks.sum())
        account = self.core["ticks"][self.account]
        account[kind] += busy
        if self.units:
            account[WAITING] += int((ends - self.now).sum()) - busy
        self._advance(kind, ends, ticks if self.units else NEVER, int(ends[lane]), work)
        return lane

    def _advance(self, kind: int, ends: Array, busy: Array | int, latest: int, work: Any) -> None:
        core = self.core
        if self.daemon:
            known = max(core.common_time[0], core.end[0])
            while self.lead and self.lead[0].latest <= known:
                self.lead.popleft()
            self.lead.append(Step(self.account, kind, self.now, ends, busy, latest, work))
        elif latest > core.end[0]:
            core.end[0] = latest
        self.now = ends

    async def keep_within_run(self) -> None:
        """Hold back a daemon that nothing else holds back, or the run would never end."""
        if len(self.lead) > MAX_LEAD:
            earliest = int(self.now.min())
            if earliest > max(self.core.common_time[0], self.core.end[0]):
                self.horizon = max(self.horizon, earliest)
                if self.core.perform(HOLD, 0, earliest):
                    await PAUSE

    def cut(self, end: int) -> None:
        """Take back what a daemon's lanes did after the run had ended."""
        self.log_stalls(int(self.now.argmax()))
        for step in self.lead:
            if step.latest > end:
                account = self.core["ticks"][step.account]
                past = np.subtract(step.ticks_until(step.latest), step.ticks_until(end))
                account[[WAITING, step.kind]] -= past
                if step.work and step.starts.min() > end:
                    profile, placement, counts = step.work
                    self.node.model.books.count(step.account, profile, placement, -counts)
        self.lead.clear()
        self.now = np.minimum(self.now, end)

    def _log(self, kind: int, lane: int, ticks: Array, label: int) -> int:
        self.log_stalls(lane)
        core = self.core
        end = int(self.now[lane])
        start = end - int(ticks[lane])
        cause = core.last_span[self.number]
        span = core.add_span(kind, self.node.place, start, end, cause, self.account, label)
        core.last_span[self.number] = span
        return span

    def log_stalls(self, lane: int) -> None:
        """Log the waits that have been kept, as one lane saw them."""
        core = self.core
        place = self.node.place
        for stall in self.stalls:
            start = int(stall.starts[lane])
            end = int(stall.ends[lane])
            if start < end:
                sent = max(start, end - stall.delay)
                for kind, first, last in (WAITING, start, sent), (STALLED, sent, end):
                    if first < last:
                        core.add_span(kind, place, first, last, NO_CAUSE, self.account, NO_LABEL)
                core.last_span[self.number] = stall.cause(lane, self.account)
        self.stalls.clear()

    def wait_for(self, arrivals: Array, delay: int, cause: Callable[[int, int], int]) -> None:
        """Advance each lane to the arrival of its last wire, unless it is already later."""
        starts = self.now
        ends = np.maximum(arrivals, starts)
        waits = ends - starts
        latest = int(ends[ends.argmax()])
        self._check_time(latest)
        in_transit = int(np.minimum(waits, delay).sum())
        account = self.core["ticks"][self.account]
        account[STALLED] += in_transit
        account[WAITING] += int(waits.sum()) - in_transit
        self._advance(STALLED, ends, delay, latest, None)
        if self.core.logs:
            if len(self.stalls) == MAX_STALLS:
                self.log_stalls(int(starts.argmax()))
            self.stalls.append(Stall(starts, ends, delay, cause))

    def finish(self, result: Any) -> None:
        super().finish(result)
        self.log_stalls(int(self.now.argmax()))
        if self.units:
            self.units.grant_if_all_ask()


def _column_sums(counts: Array) -> Array:
    """This is several times as quick as `sum` for a tall, narrow array."""
    sums: Array = np.einsum("ij->j", counts)
    return sums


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
        return Phase(self._process, name)

    async def run(self, kernel: Kernel[..., Any], /, *args: Any, **kwargs: Any) -> PerLane:
        """Run a kernel in every lane, and return the one number that it gave in each.

        Wrap in `PerLane` each argument that differs among the lanes. If the kernel writes to any
        other array, each lane writes to a copy of its own.
        """
        if not isinstance(kernel, Kernel):
            raise not_a_kernel(kernel)
        return await self._process.run(kernel, kernel.arguments(args, kwargs))

    async def spend(self, cycles: int | Array) -> None:
        """Compute for a number of cycles in every lane, or for an array of one number for each."""
        await self._process.spend(cycles)

    def __repr__(self) -> str:
        return f"<actor {self._process}>"
