"""The handle through which an actor computes, waits and communicates."""

import operator
from collections.abc import Coroutine, Mapping, Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any, TypeVar

from archsim.counting import Kernel, Work
from archsim.engine import payloads
from archsim.engine.choices import Chooser
from archsim.engine.cpus import Job
from archsim.engine.log import COUNTED, DECLARED, NO_CAUSE, OVERHEAD, STALLED, TIMER, WAITING
from archsim.engine.nodes import Node
from archsim.engine.processes import Process
from archsim.engine.scheduler import PAUSE
from archsim.hardware.quantities import parse

if TYPE_CHECKING:
    from archsim.engine.channels import Channel
    from archsim.engine.system import System

R = TypeVar("R")
Duration = float | Fraction | str  # seconds, or text such as "50 us" or "100 cycles"


class Actor(Process):
    """The first argument of an actor's function.

    An actor with a processor to itself runs ahead on its own clock, since nothing can interrupt
    it. One that shares a processor queues for it.
    """

    __slots__ = (
        *(
            "blocked",
            "cause",
            "chooser",
            "costs",
            "distinct",
            "followed",
            "footprint",
            "index",
            "pays",
        ),
        *("pending", "ready", "sent", "since", "until", "urgent"),
    )

    def __init__(self, system: "System", node: Node, name: str, urgent: bool) -> None:
        super().__init__(system, node, name)
        self.index, self.urgent = node.place, urgent
        self.costs = node.processor.messages
        self.ready, self.pays = self.scheduler.ready, not self.costs.are_free
        self.sent = self.footprint = 0
        self.distinct: Sequence[Channel] = ()  # the last list of channels found to have no repeat
        self.chooser: Chooser | None = None
        self.blocked = False
        # Of transfers in parallel: how many are unfinished, and the latest's end, start and span.
        self.pending = self.until = self.since = 0
        self.cause = NO_CAUSE

    def begin(self, rank: int, coroutine: Coroutine[Any, Any, Any]) -> None:
        super().begin(rank, coroutine)
        self.followed = bool(self.cpu or self.log)  # one test, where a step would need two

    async def run(self, kernel: Kernel[..., R], *args: Any) -> R:
        """Run a kernel for real, and take the time that its operations would take here."""
        if not isinstance(kernel, Kernel):
            name = getattr(kernel, "__name__", "its first argument")
            raise TypeError(
                f"node.run takes a @kernel and then its arguments, and {name} is not one"
            )
        result, call, counts = kernel.execute(args)
        processor, known = self.node.processor, call.footprints
        if (key := (processor.float_bytes, processor.int_bytes)) not in known:
            known[key] = payloads.size(args, processor)
        footprint = known[key]
        for made in result if isinstance(result, tuple) else (result,):
            if made is not None and not any(made is given for given in args):
                footprint += payloads.size(made, processor)
        if footprint > self.footprint:
            self.node.need(data=footprint - self.footprint)
            self.footprint = footprint
        placement = processor.placement(footprint)
        self.account.count(call.profile, counts, placement)
        cycles = round(float(processor.prices(call.profile, placement).dot(counts)))
        await self.spend(cycles, COUNTED, kernel.source.name)
        return result

    async def spend(self, cycles: int, _kind: int = DECLARED, _what: str = "declared") -> None:
        """Compute for a declared number of cycles."""
        if type(cycles) is not int or cycles <= 0:
            if (cycles := operator.index(cycles)) < 0:
                raise ValueError(f"{cycles} cycles cannot be spent")
            if not cycles:  # let the scheduler see a loop that takes no time
                self.ready.append(self)
                return await PAUSE
        ticks = cycles * self.period
        if self.followed:
            if self.cpu:
                job = (self.rank,), self.urgent, ticks, _kind, self.account, _what, self.last
                self.cpu.request(Job(*job, self._go_on))
                return await PAUSE
            assert self.log
            span = _kind, self.index, self.now, self.now + ticks, self.last
            self.last = self.log.add(*span, self.account.phase, _what)
        self.account.ticks[_kind] += ticks
        self.now += ticks

    async def declare(self, time: Duration | None = None, **operations: int) -> None:
        """Do work that is not a kernel, such as `mul=14, add=9`, in this time or at its price."""
        work = Work.of(**operations)
        self.account.declare(operations)
        await self.spend(self.node.processor.cycles(work) if time is None else self.cycles(time))

    async def sleep(self, time: Duration) -> None:
        """Leave the processor to others for a while."""
        end = self.now + self.cycles(time) * self.period
        await self.spend(self.node.processor.scheduler.timer, OVERHEAD, "timer")
        await self.wait_until(end, end, self.timer_span(end))
        await self.spend(0)

    async def parallel(
        self, send: Mapping["Channel", Any] = {}, receive: Sequence["Channel"] = ()
    ) -> list[Any]:
        """Send and receive on several channels at once. Return what was received, in order."""
        transfers, costs = len(send) + len(receive), self.costs
        if not transfers:
            return []
        if receive is not self.distinct:
            if len(set(receive)) < len(receive):
                raise ValueError("a channel cannot be received from twice at once")
            self.distinct = receive
        if self.pays:
            copying = sum(channel.copy_cycles(value) for channel, value in send.items())
            forking = costs.fork + (transfers - 1) * costs.branch if transfers > 1 else 0
            await self.spend(transfers * costs.start + forking + copying, OVERHEAD, "parallel")
        self.pending, self.blocked = transfers, True
        for channel, value in send.items():
            channel.offer(self, value)
        for channel in receive:
            channel.request(self)
        if self.blocked:
            await PAUSE
        return [channel.delivered for channel in receive]

    async def choose(
        self, channels: Sequence["Channel"], timeout: Duration | None = None
    ) -> tuple["Channel | None", Any]:
        """Receive on whichever channel is ready first. Return it and the value, or two Nones.

        Of several that are ready, the one that has waited longest wins, and then the first listed.
        """
        deadline = None if timeout is None else self.now + self.cycles(timeout) * self.period
        guards = len(channels) + (timeout is not None)
        await self.spend(self.costs.choice + guards * self.costs.guard, OVERHEAD, "choice")
        choice = self.chooser = self.chooser or Chooser(self)
        choice.open(channels, deadline)
        await PAUSE
        return (choice.chosen, await choice.chosen.receive()) if choice.chosen else (None, None)

    def cycles(self, time: Duration) -> int:
        """Return a time as the nearest whole number of this node's cycles."""
        clock = self.node.processor.clock.value
        seconds = parse(time, "s", "cycle").at(clock) if isinstance(time, str) else Fraction(time)
        if seconds < 0:
            raise ValueError(f"a time cannot be negative, and this is {time}")
        return round(seconds * clock)

    async def wait_until(self, end: int, since: int, cause: int) -> None:
        self.blocked = True
        self.release(end, since, cause)
        if self.blocked:
            await PAUSE

    def timer_span(self, end: int) -> int:
        if not self.log or end <= self.now:
            return self.last
        return self.log.add(
            TIMER, self.index, self.now, end, self.last, self.account.phase, "timer"
        )

    def release(self, end: int, since: int, cause: int) -> None:
        """Finish, at `end`, one of the transfers that block this actor."""
        if self.pending:
            if end > self.until or (end == self.until and since < self.since):
                self.until, self.since, self.cause = end, since, cause
            self.pending -= 1
            if self.pending:
                return
            end, since, cause = self.until, self.since, self.cause
        now = self.now
        if end > now:
            if self.followed:
                if self.cpu:
                    return self.scheduler.at(end, self._wake, since, cause)
                self._log_stall(end, since, cause)
            if since > now:
                self.account.ticks[WAITING] += since - now
                now = since
            self.account.ticks[STALLED] += end - now
            self.now = end
        if self is self.scheduler.current:  # it has not paused yet, and now need not
            self.blocked = False
        else:
            self.ready.append(self)

    def _log_stall(self, end: int, since: int, cause: int) -> None:
        assert self.log
        self.log.stall(self.index, self.now, max(since, self.now), end, self.account.phase)
        self.last = cause

    def _wake(self, since: int, cause: int) -> None:
        assert self.cpu
        self.cpu.wake(since, (self.rank,), self.account)
        self._go_on(cause)

    def _go_on(self, cause: int) -> None:
        self.now, self.last = self.scheduler.now, cause
        self.ready.append(self)

    def finish(self, result: Any) -> None:
        super().finish(result)
        if not self.cpu:
            self.node.accounted = self.now
