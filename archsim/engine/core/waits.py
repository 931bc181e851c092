"""How an actor waits for transfers, timers and choices, and how its clock moves when they end."""

from archsim.engine.core.accounts import charge_wait, log_span
from archsim.engine.core.agenda import at, checked, fail, make_ready
from archsim.engine.core.tables import TIMER, WAKE, Row, State


def block(actor: Row, count: int) -> None:
    """Have an actor wait until it has been released so many times."""
    actor.is_blocked = True
    actor.pending = count
    actor.until = -1


def release(core: State, number: int, end: int, since: int, cause: int) -> None:
    """Finish, at `end`, one of the things that block an actor. It began at `since`.

    An actor with a processor to itself moves its own clock, since nothing can interrupt it.
    """
    actor = core.actors[number]
    if end > actor.until or (end == actor.until and since < actor.since):
        actor.until = end
        actor.since = since
        actor.cause = cause
    actor.pending -= 1
    if actor.pending:
        return
    if actor.until > actor.now:
        if core.nodes[actor.node].is_shared:
            at(core, actor.until, WAKE, number)
            return
        under_way = max(actor.since, actor.now)
        charge_wait(core, actor.node, actor.now, under_way, actor.until, actor.account)
        actor.now = checked(actor.until)
        actor.last_span = actor.cause
    if number == core.clock.current:  # it has not paused yet, and so need not
        actor.is_blocked = False
    else:
        make_ready(core, number)


def release_by_timer(core: State, number: int, end: int, what: int) -> None:
    """Release an actor at a time for which nothing on the machine is the cause."""
    actor = core.actors[number]
    span = log_span(core, TIMER, actor.node, actor.now, end, actor.last_span, actor.account, what)
    release(core, number, end, end, span)


def claim(core: State, end: Row, node: int, channel: int, fault: int) -> None:
    """Give an end of a channel to the running actor, if that is on its node and it is not taken."""
    current = core.clock.current
    if end.actor != current:
        if end.actor or core.actors[current].node != node:
            fail(core, fault, channel)
        else:
            end.actor = current
