"""What is to happen: timed events, in order of time and then of scheduling, and what is ready."""

from archsim.engine.core.queues import note_use, push
from archsim.engine.core.tables import NEVER, Row, State


def checked(time: int) -> int:
    """Return a time, unless the clock cannot hold it."""
    if time >= NEVER:
        raise OverflowError("the clock has run out")
    return time


def at(core: State, time: int, kind: int, subject: int) -> None:
    """Schedule an event."""
    clock = core.clock
    clock.events += 1
    clock.serial += 1
    note_use(core, core.events, clock.events)
    hole = clock.events
    while hole > 1 and core.events[hole >> 1].time > time:
        _copy(core.events[hole], core.events[hole >> 1])
        hole >>= 1
    event = core.events[hole]
    event.time = checked(time)
    event.serial = clock.serial
    event.kind = kind
    event.subject = subject


def next_time(core: State) -> int:
    """Return the time of the first event."""
    return core.events[1].time if core.clock.events else NEVER


def take_event(core: State) -> tuple[int, int]:
    """Remove the first event, and return its kind and subject."""
    events = core.events
    kind, subject = int(events[1].kind), int(events[1].subject)
    last = events[core.clock.events]
    core.clock.events -= 1
    count = core.clock.events
    hole = 1
    while 2 * hole <= count:
        child = 2 * hole
        child += _precedes(events[child + 1], events[child])
        if not _precedes(events[child], last):
            break
        _copy(events[hole], events[child])
        hole = child
    _copy(events[hole], last)
    return kind, subject


def _precedes(one: Row, other: Row) -> bool:
    # With no `and` or `or`, there is no branch to mispredict.
    return bool((one.time < other.time) | ((one.time == other.time) & (one.serial < other.serial)))


def _copy(target: Row, source: Row) -> None:
    target.time = source.time
    target.serial = source.serial
    target.kind = source.kind
    target.subject = source.subject


def make_ready(core: State, actor: int) -> None:
    """Let an actor take its next step in this instant."""
    push(core.actors, core.clock.ready, actor)


def ask_for_grant(core: State, number: int) -> None:
    """Have a resource granted, once every request of this instant is in."""
    resource = core.resources[number]
    if not resource.is_asked:
        resource.is_asked = True
        push(core.resources, core.clock.grants, number)


def fail(core: State, fault: int, subject: int) -> None:
    """Stop the run after this step."""
    clock = core.clock
    clock.budget = 0
    if not clock.fault:
        clock.fault = fault
        clock.fault_subject = subject
        clock.fault_actor = clock.current
