"""What happened when: spans up to a cap, and a timeline in a fixed number of bins."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from archsim.counting import Array, Work

# The kinds of span. They are plain integers, because they index lists on every step of a run.
COUNTED = 0  # running a kernel
DECLARED = 1  # doing declared work
OVERHEAD = 2  # handling a message, a timer or a switch between actors
STALLED = 3  # waiting for a message that is under way
WAITING = 4  # waiting for anything else
IDLE = 5  # with no actor left
# The kinds above divide a processor's time. Those below do not.
TRANSFER = 6  # a message holds a wire
LATENCY = 7  # a message is in flight
TIMER = 8
PROCESSOR_QUEUE = 9  # this and the next appear only on a critical path
LINK_QUEUE = 10

STATES = ("computing", "communicating", "waiting", "idle")
STATE_OF = (0, 0, 1, 1, 2, 3)  # for each of a processor's kinds, its index in STATES
NO_CAUSE = -1
CELL_WIRE = -1  # the place of a span on a wire between cells

BINS = 512
MAX_NODE_ROWS = 64
BATCH = 2**16  # spans that are added to the timeline at once
BATCH_FIELDS = 4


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


class Spans(Sequence[Span]):
    """A run's spans, in the order in which they were simulated.

    They are stored as plain tuples, which are several times quicker to make than named ones.
    """

    def __init__(self, rows: list[tuple[Any, ...]], complete: bool) -> None:
        self._rows = rows
        self.complete = complete  # false if any span was not kept

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(map(Span._make, self._rows[index]))
        return Span._make(self._rows[index])

    def __iter__(self) -> Iterator[Span]:
        return map(Span._make, self._rows)


class Timeline(NamedTuple):
    """How the processors spent a run, in equal bins of time. It has every span, kept or not."""

    bin_ticks: int
    row_of: Array  # the row of each node and bank; the nodes of a large machine share rows
    ticks: Array  # by row, state and bin


class Log:
    """Collects the spans of a run. It keeps the first `cap`, and bins them all."""

    def __init__(self, cap: int) -> None:
        self._cap = cap
        self._complete = True
        self._spans: list[tuple[Any, ...]] = []
        self._bin_ticks = 1
        self._batch: list[int] = []  # the kind, place, start and end of spans not yet binned

    def begin(self, nodes: int, banks: int) -> None:
        """Give the timeline a row for each bank, and one for each node or run of nodes."""
        rows = min(nodes, MAX_NODE_ROWS)
        self._row_of = np.append(np.arange(nodes) * rows // nodes, np.arange(rows, rows + banks))
        self._bins = np.zeros((rows + banks, len(STATES), BINS))

    def add(
        self,
        kind: int,
        place: int,
        start: int,
        end: int,
        cause: int,
        phase: str,
        what: str,
        work: Work | None = None,
    ) -> int:
        """Record a `Span`, and return its index."""
        if kind <= IDLE:
            self._batch += kind, place, start, end
            if len(self._batch) == BATCH_FIELDS * BATCH:
                self._bin_batch()
        index = len(self._spans)
        if index == self._cap:
            self._complete = False
            return NO_CAUSE
        self._spans.append((kind, place, start, end, cause, phase, what, work))
        return index

    def stall(self, place: int, start: int, since: int, end: int, phase: str) -> None:
        """Record a wait for a message that was under way from `since`."""
        if start < since:
            self.add(WAITING, place, start, since, NO_CAUSE, phase, "")
        if since < end:
            self.add(STALLED, place, since, end, NO_CAUSE, phase, "")

    def spans(self) -> Spans:
        """Return the spans that were kept."""
        return Spans(self._spans, self._complete)

    def timeline(self, end: int) -> Timeline:
        """Return the timeline of a run that ended at this tick."""
        self._bin_batch()
        self._widen(end)
        bins_used = -(-end // self._bin_ticks)
        return Timeline(self._bin_ticks, self._row_of, self._bins[:, :, :bins_used])

    def _widen(self, end: float) -> None:
        while end > self._bin_ticks * BINS:
            pairs = self._bins[:, :, 0::2] + self._bins[:, :, 1::2]
            self._bins = np.concatenate([pairs, np.zeros_like(pairs)], axis=2)
            self._bin_ticks *= 2

    def _bin_batch(self) -> None:
        kind, place, start, end = np.array(self._batch, float).reshape(-1, BATCH_FIELDS).T
        self._batch.clear()
        self._widen(end.max(initial=0))
        # A span is a step up at its start and a step down at its end, each shared by two bins.
        steps = np.zeros((len(self._bins), len(STATES), BINS + 2))
        row = self._row_of[place.astype(int)]
        state = np.take(STATE_OF, kind.astype(int))
        for time, sign in (start, 1), (end, -1):
            whole, part = np.divmod(time, self._bin_ticks)
            np.add.at(steps, (row, state, whole.astype(int)), sign * (self._bin_ticks - part))
            np.add.at(steps, (row, state, whole.astype(int) + 1), sign * part)
        self._bins += steps.cumsum(axis=2)[:, :, :BINS]
