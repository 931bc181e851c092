"""The order in which things happen.

Within one instant: events outside the machine happen, timed events fire, and actors run until all
are blocked; then choices among channels are made; then processors and wires are granted. Every
request of an instant is in before any is granted, so no time depends on the order in which they
were made.
"""

from archsim.engine.core.agenda import make_ready, next_time, take_event
from archsim.engine.core.choices import decide, review, time_out
from archsim.engine.core.cpus import forward, grant_processor, ring_alarm, stop_burst, wake
from archsim.engine.core.queues import pop
from archsim.engine.core.steps import proceed
from archsim.engine.core.tables import (
    ALARM,
    DEPART,
    FINISH,
    FORWARD,
    NEVER,
    READY,
    REQUEST,
    REVIEW,
    WAKE,
    WIRE,
    State,
)
from archsim.engine.core.wires import (
    cut_transfer,
    depart,
    finish_transfer,
    grant_wire,
    request_wire,
)

# The stages of an instant.
RUNNING = 0
FIRING = 1
CHOOSING = 2
GRANTING = 3

# Why `advance` returns, if not with an actor.
ATTEND = 0  # the budget of steps is spent, a table is nearly full, or there is a fault
OUTSIDE = -1  # an event outside the machine is due
STOPPED = -2  # the run has ended, or nothing is left to happen


def advance(core: State) -> int:
    """Go on until some actor's own code is to run, and return that actor."""
    clock = core.clock
    while clock.budget > 0:
        clock.current = 0
        if clock.stage == FIRING:
            _fire_next(core)
        elif clock.stage == GRANTING:
            _grant_next(core)
        elif clock.stage == CHOOSING:
            decide(core, pop(core.choosers, clock.choices))
            if not clock.choices.head:
                clock.stage = RUNNING
        elif clock.ready.head:
            number = pop(core.actors, clock.ready)
            clock.current = number
            clock.last_to_run = number
            clock.turns += 1
            if proceed(core, number):
                return number
        elif clock.outside <= clock.now:
            clock.turns += 1
            clock.budget -= 1
            return OUTSIDE
        elif not _begin_stage(core):
            return STOPPED
        clock.budget -= 1
    return ATTEND


def _begin_stage(core: State) -> bool:
    """Begin the next stage of this instant or of a later one, and say whether there is any."""
    clock = core.clock
    due = next_time(core)
    if due > clock.now:
        if clock.choices.head or clock.grants.head:
            clock.stage = CHOOSING if clock.choices.head else GRANTING
            return True
        time = min(due, clock.outside)
        if time == NEVER or (time > clock.end and not clock.unfinished):
            return False
        clock.now = time
    if clock.outside > clock.now:
        clock.stage = FIRING
        clock.last_of_batch = clock.serial
    return True


def _fire_next(core: State) -> None:
    kind, subject = take_event(core)
    if kind == FINISH:
        finish_transfer(core, subject)
    elif kind == DEPART:
        depart(core, subject)
    elif kind == FORWARD:
        forward(core, subject)
    elif kind == ALARM:
        ring_alarm(core, subject)
    elif kind == WAKE:
        wake(core, subject)
    elif kind == REQUEST:
        request_wire(core, subject)
    elif kind == REVIEW:
        review(core, subject)
    elif kind == READY:
        make_ready(core, subject)
    else:
        time_out(core, subject)
    clock = core.clock
    if next_time(core) > clock.now or core.events[1].serial > clock.last_of_batch:
        clock.stage = RUNNING


def _grant_next(core: State) -> None:
    resource = core.resources[pop(core.resources, core.clock.grants)]
    resource.is_asked = False
    if resource.kind == WIRE:
        grant_wire(core, resource.subject)
    else:
        grant_processor(core, resource.subject)
    if not core.clock.grants.head:
        core.clock.stage = RUNNING


def cut(core: State) -> None:
    """Account for the work and the transfers that daemons have under way as the run ends.

    It needs room for two spans on each node and one on each wire.
    """
    core.clock.now = core.clock.end
    for place in range(len(core.nodes)):
        if core.nodes[place].running:
            stop_burst(core, place)
    for number in range(len(core.wires)):
        cut_transfer(core, number)
