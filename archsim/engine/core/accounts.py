"""Where time and memory go: accounts, spans up to a cap, and a timeline that has them all."""

from archsim.engine.core.agenda import fail
from archsim.engine.core.queues import note_use
from archsim.engine.core.tables import (
    BINS,
    IDLE,
    NO_CAUSE,
    NO_LABEL,
    OUT_OF_MEMORY,
    STALLED,
    STATE_OF,
    WAITING,
    State,
)


def charge(
    core: State, kind: int, node: int, start: int, end: int, cause: int, account: int, what: int
) -> int:
    """Add some of a processor's time to an account, and return its span."""
    core.ticks[account, kind] += end - start
    return log_span(core, kind, node, start, end, cause, account, what)


def charge_wait(core: State, node: int, start: int, since: int, end: int, account: int) -> None:
    """Account for a wait for a message that was under way from `since`."""
    charge(core, WAITING, node, start, since, NO_CAUSE, account, NO_LABEL)
    charge(core, STALLED, node, since, end, NO_CAUSE, account, NO_LABEL)


def log_span(
    core: State, kind: int, place: int, start: int, end: int, cause: int, account: int, what: int
) -> int:
    """Log a span and return it, or return its cause if it takes no time."""
    if start >= end or not core.log.is_on:
        return cause
    return add_span(core, kind, place, start, end, cause, account, what)


def add_span(
    core: State, kind: int, place: int, start: int, end: int, cause: int, account: int, what: int
) -> int:
    """Keep a span and return its number or, past the cap, only add it to the timeline."""
    log = core.log
    number: int = log.kept
    if number == log.cap:
        log.is_complete = False
        _bin(core, kind, place, start, end)
        return NO_CAUSE
    log.kept += 1
    note_use(core, core.spans, number)
    span = core.spans[number]
    span.kind = kind
    span.place = place
    span.start = start
    span.end = end
    span.cause = cause
    span.account = account
    span.what = what
    return number


def complete_timeline(core: State, end: int) -> None:
    """Add the spans that were kept to the timeline of a run that ended at this tick."""
    _widen(core, end)
    for number in range(core.log.kept):
        span = core.spans[number]
        _bin(core, span.kind, span.place, span.start, span.end)


def _bin(core: State, kind: int, node: int, start: int, end: int) -> None:
    if kind > IDLE or start >= end:
        return
    if (end - 1) >> core.log.shift >= BINS:
        _widen(core, end)
    shift = core.log.shift
    within = (1 << shift) - 1
    track = core.bins[core.nodes[node].row, STATE_OF[kind]]
    first = track[start >> shift]
    first.rise += 1.0
    first.moment += start & within
    last = track[(end - 1) >> shift]
    last.rise -= 1.0
    last.moment -= ((end - 1) & within) + 1


def _widen(core: State, end: int) -> None:
    """Join bins until they reach a time."""
    log = core.log
    width = float(1 << log.shift)
    doublings = 0
    while (end - 1) >> log.shift >= BINS:
        log.shift += 1
        doublings += 1
    if not doublings:
        return
    for row in core.bins:
        for track in row:
            for number in range(1, BINS):
                old = track[number]
                if old.rise or old.moment:
                    joined = number >> doublings
                    offset = (number - (joined << doublings)) * width
                    track[joined].rise += old.rise
                    track[joined].moment += old.moment + old.rise * offset
                    old.rise = 0.0
                    old.moment = 0.0


def note_message(core: State, number: int, size: int) -> None:
    """Make room on a node for a message."""
    if size > core.nodes[number].largest_message:
        core.nodes[number].largest_message = size
        check_memory(core, number)


def check_memory(core: State, number: int) -> None:
    node = core.nodes[number]
    if max(node.held, node.largest_message) + node.buffers > node.capacity:
        fail(core, OUT_OF_MEMORY, number)
