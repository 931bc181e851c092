"""A processor shared among actors and forwarded messages: two priorities, and time slices."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from archsim.engine.log import IDLE, OVERHEAD, STALLED, WAITING, Log
from archsim.engine.nodes import Account, Node
from archsim.engine.scheduler import Scheduler

Rank = tuple[int, ...]


@dataclass(slots=True, eq=False)
class Job:
    rank: Rank  # of its actor or its message
    urgent: bool
    ticks: int
    kind: int
    account: Account
    what: str
    cause: int
    done: Callable[[int], None]  # is given the job's last span
    switching: int = 0  # how many of its next ticks go on switching to it

    def switch(self, ticks: int) -> None:
        self.ticks += ticks
        self.switching += ticks


class Cpu:
    """High priority pre-empts low, and low is time-sliced. Each queue is first come, first served.

    An actor that asks for more at the instant when its work ends has not blocked, and so keeps the
    processor and its slice.
    """

    def __init__(self, node: Node, scheduler: Scheduler, log: Log | None) -> None:
        self.node, self.scheduler, self.log = node, scheduler, log
        self.switch = node.processor.scheduler.switch * node.period
        self.slice = node.processor.scheduler.slice * node.period
        self.high, self.low = deque[Job](), deque[Job]()
        self.arrivals: list[Job] = []
        self.running: Job | None = None
        self.ended: tuple[Rank, int] | None = None  # whose job ended last, and when
        self.slice_holder: Rank | None = None
        self.slice_start = 0
        self.alarm = -1
        self.woken: list[tuple[int, Rank, Account]] = []

    def request(self, job: Job) -> None:
        self.arrivals.append(job)
        self.scheduler.grants[self._grant] = None

    def wake(self, since: int, rank: Rank, account: Account) -> None:
        """Note that a message, under way from `since`, has given the processor work to do."""
        self.woken.append((since, rank, account))
        self.scheduler.grants[self._grant] = None

    def _grant(self) -> None:
        now = self.scheduler.now
        if self.woken and not self.running:
            self._charge_stall(*min(self.woken, key=lambda woken: woken[:2]))
        self.woken.clear()
        for job in sorted(self.arrivals, key=lambda job: job.rank):
            queue = self.high if job.urgent else self.low
            if self.ended == (job.rank, now):
                queue.appendleft(job)
            else:
                queue.append(job)
                if job.rank == self.slice_holder:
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
            alarm = min(alarm, self._slice_end()) if self._is_sliced() else alarm
            if alarm != self.alarm:
                self.alarm = alarm
                self.scheduler.at(alarm, self._ring)

    def _ring(self) -> None:
        now = self.scheduler.now
        if self.running and now == self.alarm:  # and not an alarm that has since been moved
            if now == self.node.accounted + self.running.ticks:
                job = self._stop()
                self.ended = job.rank, now
                job.done(job.cause)
            self.scheduler.grants[self._grant] = None

    def _start(self) -> None:
        if not self.running and (queue := self.high or self.low):
            self.running = job = queue.popleft()
            if not job.urgent and job.rank != self.slice_holder:
                self.slice_holder, self.slice_start = job.rank, self.scheduler.now

    def _stop(self) -> Job:
        job, start, now = self.running, self.node.accounted, self.scheduler.now
        assert job
        switched = min(start + job.switching, now)
        job.ticks -= now - start
        job.switching -= switched - start
        for kind, first, last in (OVERHEAD, start, switched), (job.kind, switched, now):
            job.account.ticks[kind] += last - first
            if self.log and first < last:
                span = kind, self.node.place, first, last, job.cause, job.account.phase, job.what
                job.cause = self.log.add(*span)
        self.running, self.node.accounted = None, now
        return job

    def _is_sliced(self) -> bool:
        return bool(self.slice and self.low and self.running and not self.running.urgent)

    def _slice_end(self) -> int:
        """An actor that nobody waited for has been given one fresh slice after another."""
        first = (self.slice_start // self.slice + 2) * self.slice
        return first + -(-max(self.scheduler.now - first, 0) // (2 * self.slice)) * 2 * self.slice

    def _charge_stall(self, since: int, _: Rank, account: Account) -> None:
        node, start, now = self.node, self.node.accounted, self.scheduler.now
        since = max(since, start)
        alive = any(not process.finished or process.now == now for process in node.processes)
        account.ticks[WAITING if alive else IDLE] += since - start
        account.ticks[STALLED] += now - since
        node.accounted = now
        if self.log:
            self.log.stall(node.place, start if alive else since, since, now, account.phase)
