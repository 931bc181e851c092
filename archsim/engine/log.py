"""What happened when: spans up to a cap, and a timeline in a fixed number of bins."""

from typing import Any, NamedTuple

import numpy as np

from archsim.counting import Array, Work

# How time is spent. Plain integers, because they index lists on every step of a run.
COUNTED, DECLARED, OVERHEAD, STALLED, WAITING, IDLE = range(6)
TRANSFER, LATENCY, TIMER, PROCESSOR_QUEUE, LINK_QUEUE = range(6, 11)
STATES = ("computing", "communicating", "waiting", "idle")
STATE_OF = (0, 0, 1, 1, 2, 3)  # of each kind that is a processor's
NO_CAUSE = -1

BINS = 512
MAX_NODE_ROWS = 64
BATCH = 2**16


class Span(NamedTuple):
    kind: int
    place: int  # a wire's number for a transfer or its latency; otherwise a node's or a bank's
    start: int
    end: int
    cause: int  # the span whose end let this one begin
    phase: str
    what: str  # the kernel or the channel
    work: Work | None = None  # for a bank, that of the lane which finished last


class Log:
    def __init__(self, cap: int) -> None:
        self.cap, self.complete = cap, True
        self.spans: list[tuple[Any, ...]] = []
        self.bin_ticks = 1
        self._batch: list[int] = []  # the kind, place, start and end of spans not yet binned

    def begin(self, nodes: int, banks: int) -> None:
        """Give the timeline a row for each bank, and one for each node or run of nodes."""
        rows = min(nodes, MAX_NODE_ROWS)
        self.rows = np.append(np.arange(nodes) * rows // nodes, np.arange(rows, rows + banks))
        self._bins = np.zeros((rows + banks, len(STATES), BINS))

    def add(self, *span: Any) -> int:
        """Record the fields of a `Span`, and return its number."""
        if span[0] < TRANSFER:
            self._batch += span[:4]
            if len(self._batch) == 4 * BATCH:
                self._fold()
        if len(self.spans) == self.cap:
            self.complete = False
            return NO_CAUSE
        self.spans.append(span)
        return len(self.spans) - 1

    def stall(self, place: int, start: int, since: int, end: int, phase: str) -> None:
        """Record a wait for a message that was under way from `since`."""
        for kind, first, last in (WAITING, start, since), (STALLED, since, end):
            if first < last:
                self.add(kind, place, first, last, NO_CAUSE, phase, "")

    def timeline(self, end: int) -> Array:
        """Return the ticks spent in each state, by row, state and bin."""
        self._fold()
        self._widen(end)
        return self._bins[:, :, : -(-end // self.bin_ticks)]

    def _widen(self, end: float) -> None:
        while end > self.bin_ticks * BINS:
            pairs = self._bins[:, :, 0::2] + self._bins[:, :, 1::2]
            self._bins = np.concatenate([pairs, np.zeros_like(pairs)], axis=2)
            self.bin_ticks *= 2

    def _fold(self) -> None:
        kind, place, start, end = np.array(self._batch, float).reshape(-1, 4).T
        self._batch.clear()
        self._widen(end.max(initial=0))
        # A span is a step up at its start and a step down at its end, each shared by two bins.
        steps = np.zeros((*self._bins.shape[:2], BINS + 2))
        track = self.rows[place.astype(int)], np.take(STATE_OF, kind.astype(int))
        for time, sign in (start, 1), (end, -1):
            whole, part = np.divmod(time, self.bin_ticks)
            np.add.at(steps, (*track, whole.astype(int)), sign * (self.bin_ticks - part))
            np.add.at(steps, (*track, whole.astype(int) + 1), sign * part)
        self._bins += steps.cumsum(axis=2)[:, :, :BINS]
