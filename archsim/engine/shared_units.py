"""Multipliers and adders for which the cells of several banks queue."""

from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

import numpy as np

from archsim.counting import Array, Profile, Work
from archsim.engine.scheduler import PAUSE

if TYPE_CHECKING:
    from archsim.engine.arrays import Bank, Lanes


class SharedUnits:
    """Cell k multiplies on multiplier k mod m, and then does the rest on adder k mod a.

    A unit serves one kernel call of all its cells, in order of arrival, before any of the next.
    """

    def __init__(self, name: str, multipliers: int | None, adders: int | None) -> None:
        self.name, self.limits = name, (multipliers, adders)
        self.banks: list[Bank] = []
        self.free_at: list[Array] = []
        self.busy: list[Array] = []  # the ticks of each multiplier, and of each adder
        self.requests: dict[Bank, tuple[Lanes, Array, Array]] = {}
        self.ends: dict[Bank, Array] = {}

    @property
    def counts(self) -> list[int]:
        """The multipliers and the adders. More than one for each cell would never be used."""
        cells = sum(bank.lanes for bank in self.banks)
        return [min(limit or cells, cells) for limit in self.limits]

    async def serve(self, lanes: "Lanes", profile: Profile, counts: Array, ticks: Array) -> Array:
        """Return when each lane ends a call of so many ticks, once every bank has made one."""
        per_block = [sum(op.kind == "mul" for op in block.operations) for block in profile.blocks]
        each = lanes.node.processor.cycles(Work.of(mul=1)) * lanes.period
        multiplying = np.minimum(counts @ per_block * each, ticks)
        self.requests[lanes.node] = lanes, multiplying, ticks - multiplying
        self.grant_if_all_ask()
        await PAUSE
        return self.ends.pop(lanes.node)

    def grant_if_all_ask(self) -> None:
        running = sum(not process.finished for bank in self.banks for process in bank.processes)
        if not 0 < len(self.requests) == running:
            return
        if not self.busy:
            self.free_at, self.busy = (
                [np.zeros(n, np.int64) for n in self.counts] for _ in range(2)
            )
        edges = pairwise(accumulate((bank.lanes for bank in self.banks), initial=0))
        places = {bank: slice(*edge) for bank, edge in zip(self.banks, edges, strict=True)}
        times, *stages = np.zeros((3, places[self.banks[-1]].stop), np.int64)
        for bank, (lanes, *durations) in self.requests.items():
            for row, values in zip((times, *stages), (lanes.now, *durations), strict=True):
                row[places[bank]] = values
        for stage, free_at, busy in zip(stages, self.free_at, self.busy, strict=True):
            times = _queued(times, stage, free_at, busy)
        horizon = max(process.horizon for bank in self.banks for process in bank.processes)  # type: ignore[attr-defined]
        for bank, (lanes, *_) in self.requests.items():
            self.ends[bank], lanes.horizon = times[places[bank]], horizon
            lanes.scheduler.ready.append(lanes)
        self.requests.clear()


def _queued(ready: Array, durations: Array, free_at: Array, busy: Array) -> Array:
    """Return when each job ends, job k queueing for unit k mod n, and move `free_at` on."""
    padding = -len(ready) % len(free_at)
    arrive, takes = (np.pad(a, (0, padding)).reshape(-1, len(free_at)) for a in (ready, durations))
    arrive = np.where(takes > 0, arrive, 0)  # a job of no length neither waits nor delays
    order = arrive.argsort(axis=0, kind="stable")
    arrive, takes = np.take_along_axis(arrive, order, 0), np.take_along_axis(takes, order, 0)
    served = takes.cumsum(axis=0)
    ends = served + np.maximum(np.maximum.accumulate(arrive - (served - takes)), free_at)
    free_at[:] = ends[-1]
    busy += served[-1]
    np.put_along_axis(served, order, ends, 0)
    return np.where(durations > 0, served.ravel()[: len(ready)], ready)
