"""A processor shared among actors and forwarded messages: two priorities, and time slices."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

from archsim.engine.log import IDLE, OVERHEAD, STALLED, WAITING, Log
from archsim.engine.nodes import Node
from archsim.engine.record import Account
from archsim.engine.scheduler import Scheduler

Rank = tuple[int, ...]


@dataclass(slots=True, eq=False)
class Burst:
    """A stretch of work for which an actor or a forwarded message needs the processor."""

    rank: Rank  # of its actor or its message
    urgent: bool
    ticks: int
    kind: int
    account: Account
    what: str
    cause: int
    done: Callable[[int], None]  # is given the burst's last span
    switching: int = 0  # how many of its next ticks go on switching to it

    def switch(self, ticks: int) -> None:
        """Add the cost of switching to this burst."""
        self.ticks += ticks
        self.switching += ticks


@dataclass(slots=True)
class Wakening:
    """A message, under way from `since`, that has given the processor work to do."""

    since: int
    rank: Rank
    account: Account


class Cpu:
    """High priority pre-empts low, and low is time-sliced. Each queue is first come, first served.

    An actor that asks for more at the instant when its work ends has not blocked, and so keeps the
    processor and its slice.
    """

    def __init__(self, node: Node, scheduler: Scheduler, log: Log | None) -> None:
        self.node = node
        self.scheduler = scheduler
        self.log = log
        self.switch = node.processor.scheduler.switch * node.period
        self.slice = node.processor.scheduler.slice * node.period
        self.high: deque[Burst] = deque()
        self.low: deque[Burst] = deque()
        self.arrivals: list[Burst] = []
        self.running: Burst | None = None
        self.ended: tuple[Rank, int] | None = None  # whose burst ended last, and when
        self.slice_holder: Rank | None = None
        self.slice_start = 0
        self.alarm = -1
        self.woken: list[Wakening] = []

    def request(self, burst: Burst) -> None:
        """Queue a burst, once every request of this instant is in."""
        self.arrivals.append(burst)
        self.scheduler.grants[self._grant] = None

    def wake(self, since: int, rank: Rank, account: Account) -> None:
        """Note that a message, under way from `since`, has given the processor work to do."""
        self.woken.append(Wakening(since, rank, account))
        self.scheduler.grants[self._grant] = None

    def _grant(self) -> None:
        now = self.scheduler.now
        if self.woken and not self.running:
            self._charge_stall(min(self.woken, key=attrgetter("since", "rank")))
        self.woken.clear()
        for burst in sorted(self.arrivals, key=attrgetter("rank")):
            queue = self.high if burst.urgent else self.low
            if self.ended == (burst.rank, now):
                queue.appendleft(burst)
            else:
                queue.append(burst)
                if burst.rank == self.slice_holder:
                    self.slice_holder = None
        self.arrivals.clear()

        if self.running and not self.running.urgent and self.high:
            self.low.appendleft(self._stop())
            self.high[0].switch(self.switch)
        self._start()
        if self._is_sliced() and self._slice_end() == now:
            self.low.append(self._stop())
            self.low[0].switch(self.switch)
            self._start()
        if self.running:
            alarm = self.node.accounted + self.running.ticks
            if self._is_sliced():
                alarm = min(alarm, self._slice_end())
            if alarm != self.alarm:
                self.alarm = alarm
                self.scheduler.at(alarm, self._on_alarm)

    def _on_alarm(self) -> None:
        now = self.scheduler.now
        if self.running and now == self.alarm:  # and not an alarm that has since been moved
            if now == self.node.accounted + self.running.ticks:
                burst = self._stop()
                self.ended = burst.rank, now
                burst.done(burst.cause)
            self.scheduler.grants[self._grant] = None

    def _start(self) -> None:
        queue = self.high or self.low
        if queue and not self.running:
            self.running = burst = queue.popleft()
            if not burst.urgent and burst.rank != self.slice_holder:
                self.slice_holder = burst.rank
                self.slice_start = self.scheduler.now

    def _stop(self) -> Burst:
        """Take the running burst off the processor, charge it for its time, and return it."""
        burst = self.running
        assert burst
        start = self.node.accounted
        now = self.scheduler.now
        switched = min(start + burst.switching, now)
        burst.ticks -= now - start
        burst.switching -= switched - start
        if start < switched:
            self._charge(burst, OVERHEAD, start, switched)
        if switched < now:
            self._charge(burst, burst.kind, switched, now)
        self.running = None
        self.node.accounted = now
        return burst

    def _charge(self, burst: Burst, kind: int, start: int, end: int) -> None:
        burst.account.ticks[kind] += end - start
        if self.log:
            burst.cause = self.log.add(
                kind, self.node.place, start, end, burst.cause, burst.account.phase, burst.what
            )

    def _is_sliced(self) -> bool:
        return bool(self.slice and self.low and self.running and not self.running.urgent)

    def _slice_end(self) -> int:
        """An actor that nobody waited for has been given one fresh slice after another."""
        first = (self.slice_start // self.slice + 2) * self.slice
        turn = 2 * self.slice
        later_turns = -(-max(self.scheduler.now - first, 0) // turn)
        return first + later_turns * turn

    def _charge_stall(self, wakening: Wakening) -> None:
        """Account for the time since the processor was last in use."""
        node = self.node
        account = wakening.account
        start = node.accounted
        since = max(wakening.since, start)
        now = self.scheduler.now
        alive = any(not process.finished or process.now == now for process in node.processes)
        account.ticks[WAITING if alive else IDLE] += since - start
        account.ticks[STALLED] += now - since
        node.accounted = now
        if self.log:
            self.log.stall(node.place, start if alive else since, since, now, account.phase)
