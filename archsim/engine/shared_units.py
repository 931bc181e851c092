"""Multipliers and adders for which the cells of several banks queue."""

import functools
import operator
from typing import NamedTuple, Protocol

import numpy as np

from archsim.counting import Array, Profile, Work
from archsim.engine.core.steps import RESUME
from archsim.engine.nodes import Node
from archsim.engine.runtime import PAUSE, Core
from archsim.errors import InputError


class SharedUnits:
    """Multipliers and adders that the cells of one or more banks share.

    Give the same `SharedUnits` to each of those banks, as `system.bank(..., units=units)`. `name`
    labels them in results. `multipliers` and `adders` say how many there are, and `None` means one
    for each cell.

    With m multipliers and a adders, cell k does all of a kernel call's multiplications on
    multiplier k mod m, and then the rest of the call on adder k mod a. A unit serves one call of
    all its cells, in order of arrival, before any cell's next call.
    """

    def __init__(self, name: str, multipliers: int | None, adders: int | None) -> None:
        for count in multipliers, adders:
            if count is not None and operator.index(count) < 0:
                raise InputError(f"{name} cannot have {count} multipliers or adders")
        self.name = name
        self.multipliers = multipliers
        self.adders = adders


class Sharer(Protocol):
    """What a pool needs to know of the process on a bank."""

    core: Core
    node: Node
    number: int
    now: Array
    horizon: int
    finished: bool


class Request(NamedTuple):
    """A bank's kernel call, with the ticks that each lane needs on each kind of unit."""

    process: Sharer
    multiplying: Array
    adding: Array


class Units:
    """Some units of one kind. Cell k queues for unit k mod their number."""

    def __init__(self, count: int) -> None:
        self.free_at = np.zeros(count, np.int64)
        self.busy = np.zeros(count, np.int64)  # the ticks of each so far

    def serve(self, ready: Array, durations: Array) -> Array:
        """Serve each cell once, and return when each is done."""
        count = len(self.free_at)
        padding = 0, -len(ready) % count
        # Each column is one unit's queue.
        lengths = np.pad(durations, padding).reshape(-1, count)
        arrivals = np.pad(ready, padding).reshape(-1, count)
        arrivals = np.where(lengths > 0, arrivals, 0)  # no length neither waits nor delays
        order = arrivals.argsort(axis=0, kind="stable")
        arrivals = np.take_along_axis(arrivals, order, axis=0)
        lengths = np.take_along_axis(lengths, order, axis=0)
        served = lengths.cumsum(axis=0)
        idle = np.maximum.accumulate(arrivals - (served - lengths))
        ends = served + np.maximum(idle, self.free_at)
        self.free_at = ends[-1]
        self.busy += served[-1]
        ends_by_cell = np.empty_like(ends)
        np.put_along_axis(ends_by_cell, order, ends, axis=0)
        return np.where(durations > 0, ends_by_cell.ravel()[: len(ready)], ready)


class UnitPool:
    """The state of some `SharedUnits` in one simulation."""

    def __init__(self, description: SharedUnits) -> None:
        self.name = description.name
        self.description = description
        self.cells = 0
        self.cells_of: dict[Node, slice] = {}
        self.processes: list[Sharer] = []
        self.requests: list[Request] = []
        self.ends: dict[Sharer, Array] = {}

    def add(self, bank: Node) -> None:
        """Number a bank's cells after those that already share the units."""
        self.cells_of[bank] = slice(self.cells, self.cells + bank.lanes)
        self.cells += bank.lanes

    @functools.cached_property
    def multipliers(self) -> Units:
        """The multipliers, which are made once every bank has been added."""
        return self._units(self.description.multipliers)

    @functools.cached_property
    def adders(self) -> Units:
        """The adders, which are made once every bank has been added."""
        return self._units(self.description.adders)

    def _units(self, limit: int | None) -> Units:
        return Units(min(limit or self.cells, self.cells))  # more would never be used

    async def serve(self, process: Sharer, profile: Profile, counts: Array, ticks: Array) -> Array:
        """Return when each lane ends a call of so many ticks, once every bank has made one."""
        model = process.node.model
        per_block = [sum(op.kind == "mul" for op in block.operations) for block in profile.blocks]
        ticks_each = model.processor.cycles(Work.of(mul=1)) * model.period
        multiplying = np.minimum(counts @ per_block * ticks_each, ticks)
        self.requests.append(Request(process, multiplying, adding=ticks - multiplying))
        self.grant_if_all_ask()
        await PAUSE
        return self.ends.pop(process)

    def grant_if_all_ask(self) -> None:
        """Serve the waiting calls, if there is one from each bank that is still running."""
        running = sum(not process.finished for process in self.processes)
        if not self.requests or len(self.requests) != running:
            return
        ready, multiplying, adding = np.zeros((3, self.cells), np.int64)
        for request in self.requests:
            cells = self.cells_of[request.process.node]
            ready[cells] = request.process.now
            multiplying[cells] = request.multiplying
            adding[cells] = request.adding
        multiplied = self.multipliers.serve(ready, multiplying)
        ends = self.adders.serve(multiplied, adding)
        horizon = max(process.horizon for process in self.processes)
        for request in self.requests:
            process = request.process
            self.ends[process] = ends[self.cells_of[process.node]]
            process.horizon = horizon
            process.core.awaken(process.number, RESUME)
        self.requests.clear()
