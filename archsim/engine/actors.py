"""How an ordinary actor's clock advances as it computes and waits."""

from collections.abc import Coroutine
from fractions import Fraction
from typing import TYPE_CHECKING, Any, TypeVar

from archsim.counting import Kernel
from archsim.engine import payloads
from archsim.engine.cpus import Burst
from archsim.engine.log import NO_CAUSE, STALLED, TIMER, WAITING
from archsim.engine.nodes import Node
from archsim.engine.processes import Process
from archsim.engine.scheduler import PAUSE
from archsim.hardware.quantities import parse

if TYPE_CHECKING:
    from archsim.engine.choices import Chooser
    from archsim.engine.simulation import Simulation

R = TypeVar("R")
Duration = float | Fraction | str  # seconds, or text such as "50 us" or "100 cycles"


class ActorProcess(Process):
    """The state behind an `Actor`.

    An actor with a processor to itself runs ahead on its own clock, since nothing can interrupt
    it. One that shares a processor queues for it.
    """

    __slots__ = (
        "blocked",
        "chooser",
        "costs",
        "footprint",
        "is_observed",
        "latest_cause",
        "latest_end",
        "latest_start",
        "messages_sent",
        "pays_for_messages",
        "pending",
        "ready",
        "urgent",
    )

    def __init__(self, simulation: "Simulation", node: Node, name: str, urgent: bool) -> None:
        super().__init__(simulation, node, name)
        self.urgent = urgent
        self.costs = node.processor.messages
        self.pays_for_messages = not self.costs.are_free
        self.ready = self.scheduler.ready
        self.messages_sent = 0
        self.footprint = 0  # the bytes of its largest kernel call
        self.chooser: Chooser | None = None
        self.blocked = False
        # Of transfers in parallel: how many are unfinished, and the one that ends latest.
        self.pending = 0
        self.latest_start = self.latest_end = 0
        self.latest_cause = NO_CAUSE

    def begin(self, rank: int, coroutine: Coroutine[Any, Any, Any]) -> None:
        super().begin(rank, coroutine)
        # Whether a queue or the log must see each step: one test, where a step would need two.
        self.is_observed = bool(self.cpu or self.log)

    def execute(self, kernel: Kernel[..., R], args: tuple[Any, ...]) -> tuple[R, int]:
        """Run a kernel and note its work and memory. Return its result, and its cost in cycles."""
        processor = self.node.processor
        result, call, counts = self.node.executor.execute(kernel, args)
        word_sizes = processor.float_bytes, processor.int_bytes
        if word_sizes not in call.footprints:
            call.footprints[word_sizes] = payloads.size(args, processor)
        footprint = call.footprints[word_sizes]
        returned = result if isinstance(result, tuple) else (result,)
        for value in returned:
            if value is not None and not any(value is given for given in args):
                footprint += payloads.size(value, processor)
        if footprint > self.footprint:
            self.node.need(data=footprint - self.footprint)
            self.footprint = footprint
        placement = processor.placement(footprint)
        self.account.count(call.profile, counts, placement)
        return result, round(float(processor.prices(call.profile, placement).dot(counts)))

    async def spend(self, cycles: int, kind: int, what: str) -> None:
        """Keep the processor busy for some cycles, which are logged as this kind of span."""
        if not cycles:  # let the scheduler see a loop that takes no time
            self.ready.append(self)
            return await PAUSE
        ticks = cycles * self.period
        if self.cpu:
            self.cpu.request(
                Burst(
                    rank=(self.rank,),
                    urgent=self.urgent,
                    ticks=ticks,
                    kind=kind,
                    account=self.account,
                    what=what,
                    cause=self.last_span,
                    done=self._resume,
                )
            )
            return await PAUSE
        start = self.now
        self.now = end = start + ticks
        self.account.ticks[kind] += ticks
        if self.log:
            self.last_span = self.log.add(
                kind, self.node.place, start, end, self.last_span, self.account.phase, what
            )

    async def give_way(self) -> None:
        """Let the other actors that are ready run first."""
        self.ready.append(self)
        await PAUSE

    def parallel_cycles(self, transfers: int) -> int:
        """Return the cycles that it takes to start so many transfers at once."""
        cycles = transfers * self.costs.start
        if transfers > 1:
            cycles += self.costs.fork + (transfers - 1) * self.costs.branch
        return cycles

    def cycles(self, time: Duration) -> int:
        """Return a time as the nearest whole number of this node's cycles."""
        clock = self.node.processor.clock.value
        seconds = parse(time, "s", "cycle").at(clock) if isinstance(time, str) else Fraction(time)
        if seconds < 0:
            raise ValueError(f"a time cannot be negative, and this is {time}")
        return round(seconds * clock)

    async def wait_until(self, end: int, since: int, cause: int) -> None:
        """Wait for something that is under way from `since` to `end`."""
        self.blocked = True
        self.release(end, since, cause)
        if self.blocked:
            await PAUSE

    def timer_span(self, end: int) -> int:
        """Log a timer that runs from now to `end`, and return the span that ends the wait."""
        if not self.log or end <= self.now:
            return self.last_span
        return self.log.add(
            TIMER, self.node.place, self.now, end, self.last_span, self.account.phase, "timer"
        )

    def release(self, end: int, since: int, cause: int) -> None:
        """Finish, at `end`, one of the transfers that block this actor. It began at `since`."""
        if self.pending:
            if end > self.latest_end or (end == self.latest_end and since < self.latest_start):
                self.latest_end = end
                self.latest_start = since
                self.latest_cause = cause
            self.pending -= 1
            if self.pending:
                return
            end = self.latest_end
            since = self.latest_start
            cause = self.latest_cause
        now = self.now
        if end > now:
            if self.is_observed:
                if self.cpu:
                    return self.scheduler.at(end, self._wake, since, cause)
                assert self.log
                self.log.stall(self.node.place, now, max(since, now), end, self.account.phase)
                self.last_span = cause
            if since > now:
                self.account.ticks[WAITING] += since - now
                now = since
            self.account.ticks[STALLED] += end - now
            self.now = end
        if self is self.scheduler.current:  # it has not paused yet, and so need not
            self.blocked = False
        else:
            self.ready.append(self)

    def _wake(self, since: int, cause: int) -> None:
        assert self.cpu
        self.cpu.wake(since, (self.rank,), self.account)
        self._resume(cause)

    def _resume(self, cause: int) -> None:
        self.now = self.scheduler.now
        self.last_span = cause
        self.ready.append(self)

    def finish(self, result: Any) -> None:
        super().finish(result)
        if not self.cpu:
            self.node.accounted = self.now
