"""What happened when: spans up to a cap, and a timeline in a fixed number of bins."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any, NamedTuple, Protocol

from archsim.counting import Array, Work
from archsim.engine.core.tables import (
    COUNTED,
    DECLARED,
    IDLE,
    LATENCY,
    NO_CAUSE,
    OVERHEAD,
    STALLED,
    STATE_OF,
    TIMER,
    TRANSFER,
    WAITING,
)

__all__ = [
    "CELL_WIRE", "COUNTED", "DECLARED", "IDLE", "LATENCY", "LINK_QUEUE", "NO_CAUSE", "OVERHEAD",
    "PROCESSOR_QUEUE", "STALLED", "STATES", "STATE_OF", "TIMER", "TRANSFER", "WAITING",
    "Span", "Spans", "Timeline",
]  # fmt: skip

# Besides the core's kinds of span, these appear on a critical path.
PROCESSOR_QUEUE = 9
LINK_QUEUE = 10

STATES = ("computing", "communicating", "waiting", "idle")
CELL_WIRE = -1  # the place of a span on a wire between cells
BATCH = 2**12  # spans that are made at once


class Span(NamedTuple):
    """One stretch of time, in ticks, on one processor or link."""

    kind: int
    place: int  # an index into the record's links for a transfer or latency, or else its nodes
    start: int
    end: int
    cause: int  # the index of the span whose end let this one begin
    phase: str
    what: str  # the kernel or the channel
    work: Work | None = None  # for a bank, that of the lane which finished last


class Names(Protocol):
    """The text for each of some numbers."""

    def __getitem__(self, number: int, /) -> str: ...


class Spans(Sequence[Span]):
    """A run's spans, in the order in which they were simulated.

    They stay in the core's rows, and each `Span` is made when it is asked for.
    """

    def __init__(
        self, rows: Array, phases: Names, whats: Names, works: Mapping[int, Work], complete: bool
    ) -> None:
        self._rows = rows
        self._phases = phases  # by account
        self._whats = whats
        self._works = works  # by span
        self.complete = complete  # false if any span was not kept

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self._at(range(len(self))[index])
        return self._at([range(len(self))[index]])[0]

    def __iter__(self) -> Iterator[Span]:
        for first in range(0, len(self), BATCH):
            yield from self[first : first + BATCH]

    def chain(self, last: int) -> list[Span]:
        """Return a span, its cause, that one's cause, and so on."""
        causes = self._rows["cause"].data
        numbers = []
        while last != NO_CAUSE:
            numbers.append(last)
            last = causes[last]
        return self._at(numbers)

    def _at(self, numbers: Sequence[int]) -> list[Span]:
        rows = self._rows.take(numbers)
        columns = [rows[name].tolist() for name in ("kind", "place", "start", "end", "cause")]
        phases = map(self._phases.__getitem__, rows["account"].tolist())
        whats = map(self._whats.__getitem__, rows["what"].tolist())
        fields = zip(*columns, phases, whats, map(self._works.get, numbers), strict=True)
        return list(map(tuple.__new__, repeat(Span), fields))  # which makes no Python call


class Timeline(NamedTuple):
    """How the processors spent a run, in equal bins of time. It has every span, kept or not."""

    bin_ticks: int
    row_of: Array  # the row of each node and bank; the nodes of a large machine share rows
    ticks: Array  # by row, state and bin
