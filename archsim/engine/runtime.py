"""The core as Python sees it: its tables, which grow, and the functions that it offers."""

import functools
from collections.abc import Awaitable, Callable
from typing import Any

import numpy as np

from archsim.counting import Array
from archsim.engine import layout
from archsim.engine.core import accounts, choices, pricing, routes, scheduler, steps, tables
from archsim.engine.core.tables import SPARE_ROWS, State
from archsim.errors import SimulationError

IS_COMPILED = True  # tests turn this off, to step through the rules in Python
FIRST_ROWS = 2**8  # of a table that grows
FIRST_SPANS = 2**18  # the system gives memory only to the pages that are written
POOLS = ("messages", "crossings", "parcels", "bursts")


class _Pause(Awaitable[None]):
    """Awaiting this hands control back to the scheduler, with no Python frame in between."""

    __await__ = (None,).__iter__  # type: ignore[assignment]


PAUSE = _Pause()


class Core:
    """One run's `State`, with the core's functions bound to it.

    Handles are given this before the run, and `load` fills it in as the run begins.
    """

    def __init__(self) -> None:
        self.labels = {label: -index for index, label in enumerate(tables.LABELS)}
        self.environment: Any = None  # SimPy's, once it has been asked for
        self.processes: list[Any] = []  # by their rows
        self.guards_used = 0
        self.blocks_used = 0
        self.close()

    def close(self) -> None:
        """Refuse what channels ask for, outside the run."""
        self.perform: Callable[[int, int, int], bool] = _refuse
        self.list_send: Callable[[int, int], None] = _refuse
        self.list_receive: Callable[[int], None] = _refuse

    def load(
        self,
        nodes: Array,
        actors: Array,
        network: layout.Network,
        accounts: int,
        rows: int,
        cap: int | None,
    ) -> None:
        """Take the tables that describe a run, and make the others.

        `rows` are those of the timeline, and `cap` is the most spans to keep.
        """
        wires = network.wires
        shared = np.flatnonzero(nodes["is_shared"])
        resources = np.zeros(len(wires) + len(shared), tables.RESOURCE)
        resources["subject"] = np.append(np.arange(len(wires)), shared)
        resources["kind"][: len(wires)] = tables.WIRE
        wires["resource"] = np.arange(len(wires))
        nodes["resource"][shared] = np.arange(len(wires), len(resources))
        choosers = np.zeros(len(actors), tables.CHOOSER)
        choosers["alarm"] = choosers["deadline"] = tables.NEVER

        self._clock = np.zeros(1, tables.CLOCK)
        self._log = np.zeros(1, tables.LOG)
        self._tables = {
            "nodes": nodes,
            "actors": actors,
            "choosers": choosers,
            "channels": network.channels,
            "senders": np.zeros(len(network.channels), tables.END),
            "receivers": np.zeros(len(network.channels), tables.END),
            "wires": wires,
            "routes": network.routes,
            "resources": resources,
            "bins": np.zeros((rows, len(set(tables.STATE_OF)), tables.BINS), tables.BIN),
            "events": np.zeros(FIRST_ROWS, tables.EVENT),
            "messages": np.zeros(FIRST_ROWS, tables.MESSAGE),
            "crossings": np.zeros(FIRST_ROWS, tables.CROSSING),
            "parcels": np.zeros(FIRST_ROWS, tables.PARCEL),
            "bursts": np.zeros(FIRST_ROWS, tables.BURST),
            "spans": np.empty(min(cap or 0, FIRST_SPANS) + SPARE_ROWS + 1, tables.SPAN),
            "guards": np.zeros(FIRST_ROWS, tables.GUARD),
            "ticks": np.zeros((accounts + FIRST_ROWS, tables.IDLE + 1), np.int64),
            "blocks": np.zeros(FIRST_ROWS, tables.BLOCK),
            "counts": np.zeros(FIRST_ROWS, np.int64),
        }
        self.clock: Any = self._clock[0]
        self.log: Any = self._log[0]
        self.log["is_on"] = self.log["is_complete"] = self.logs = cap is not None
        self.log["cap"] = min(cap or 0, tables.NEVER)
        self.clock["outside"] = tables.NEVER
        self._resident = _resident(self._state())

        # NumPy is slow to reach one element, so the fields that are used often have these views.
        self.current = self._clock["current"].data
        self.common_time = self._clock["now"].data
        self.end = self._clock["end"].data
        self.outside = self._clock["outside"].data
        self.now = actors["now"].data
        self.account = actors["account"].data
        self.last_span = actors["last_span"].data
        self.chosen = choosers["chosen"].data
        self.held = nodes["held"].data
        self.buffers = nodes["buffers"].data
        self.counts = self["counts"].data

        bind = self._resident.compiled
        self.perform = bind(steps.perform)
        self.list_send = bind(steps.list_send)
        self.list_receive = bind(steps.list_receive)
        self.advance: Callable[[], int] = bind(scheduler.advance)
        self.finish: Callable[[int], None] = bind(steps.finish)

    def __getitem__(self, table: str) -> Array:
        return self._tables[table]

    # The other functions are loaded or compiled only if a run needs them.

    @functools.cached_property
    def price(self) -> Callable[[int, int], int]:
        return self._resident.compiled(pricing.price)  # type: ignore[no-any-return]

    @functools.cached_property
    def awaken(self) -> Callable[[int, int], None]:
        return self._resident.compiled(steps.awaken)  # type: ignore[no-any-return]

    @functools.cached_property
    def _list_choices(self) -> Any:
        return self._resident.compiled(choices.list_choices)

    @functools.cached_property
    def _add_span(self) -> Any:
        return self._resident.compiled(accounts.add_span)

    def add_span(
        self, kind: int, place: int, start: int, end: int, cause: int, account: int, label: int
    ) -> int:
        """Log a span that the core knows nothing of, and return its number."""
        number: int = self._add_span(kind, place, start, end, cause, account, label)
        self.reserve("spans", number + SPARE_ROWS + 1)
        return number

    def running(self) -> Any:
        """Return the process whose own code is running."""
        if self.perform is _refuse:
            _refuse()
        return self.processes[self.current[0]]

    async def wait(self, end: int, since: int, cause: int) -> None:
        """Have the running actor wait for something that is under way from `since` to `end`."""
        actor = self["actors"][self.current[0]]
        actor["until"], actor["since"], actor["cause"] = end, since, cause
        if self.perform(steps.WAIT, 0, 0):
            await PAUSE

    def list_choices(self, tree: int, numbers: list[int]) -> None:
        """Give the running actor channels to choose among, in twice as many rows of `guards`."""
        count = len(numbers)
        self["guards"]["channel"][tree + count : tree + 2 * count] = numbers
        self._list_choices(tree, count)

    def new_guards(self, count: int) -> int:
        """Return the first of so many new rows of `guards`."""
        self.guards_used += count
        self.reserve("guards", self.guards_used)
        return self.guards_used - count

    def new_blocks(self, prices: Array) -> int:
        """Return the first of some new rows of `blocks`, which have these prices."""
        first = self.blocks_used
        self.blocks_used += len(prices)
        self.reserve("blocks", self.blocks_used)
        self.reserve("counts", len(prices))
        self["blocks"]["price"][first : self.blocks_used] = prices
        return first

    def label(self, text: str) -> int:
        """Return the `what` of a span that stands for this text."""
        return self.labels.setdefault(text, -len(self.labels))

    def cut(self) -> None:
        """Account for what is under way as the run ends."""
        self.reserve("spans", self.log["kept"] + 2 * len(self["resources"]) + SPARE_ROWS)
        self._resident.compiled(scheduler.cut)()

    def complete_timeline(self, end: int) -> None:
        """Add the spans that were kept to the bins, once the run has ended."""
        self._resident.compiled(accounts.complete_timeline)(end)

    def refill(self, budget: int) -> None:
        """Grow any table that is nearly full, and allow so many more steps."""
        used = {pool: self.clock[pool]["used"] for pool in POOLS}
        used |= {"events": self.clock["events"], "spans": self.log["kept"]}
        for table, rows in used.items():
            self.reserve(table, rows + SPARE_ROWS + 1)
        self.clock["budget"] = budget

    def reserve(self, table: str, rows: int) -> None:
        """Make sure that a table has so many rows."""
        old = self._tables[table]
        if rows > len(old):
            new = self._tables[table] = np.zeros((2 * rows, *old.shape[1:]), old.dtype)
            new.reshape(-1).view(np.uint8)[: old.nbytes] = old.reshape(-1).view(np.uint8)
            self._resident.state = self._state()
            self.counts = self["counts"].data

    def _state(self) -> State:
        rows = {"clock": self._clock, "log": self._log}
        return State(
            **{name: _by_attribute(row)[0] for name, row in rows.items()},
            **{name: _by_attribute(table) for name, table in self._tables.items()},
        )


def follower(survey: routes.Survey) -> Callable[[], Any]:
    """Return `routes.follow`, bound to a survey."""
    return _resident(survey).compiled(routes.follow)  # type: ignore[no-any-return]


def _by_attribute(table: Array) -> Any:
    """Compiled code needs no such view, which is slow to make."""
    return table.view(np.recarray) if table.dtype.names and not IS_COMPILED else table


class _Interpreted:
    """Stands in for a `Resident`, and runs the functions as they are."""

    def __init__(self, state: Any) -> None:
        self.state = state

    def compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any) -> Any:
            result = function(self.state, *args)
            return result.item() if isinstance(result, np.generic) else result

        return call


def _resident(state: Any) -> Any:
    if not IS_COMPILED:
        return _Interpreted(state)
    from archsim.counting.residents import Resident  # only now is LLVM needed

    return Resident(state)


def _refuse(*_: int) -> Any:
    raise SimulationError("a channel or a wire can be used only by its own system's actors")
