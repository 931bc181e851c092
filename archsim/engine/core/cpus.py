"""A processor shared among actors and forwarded messages.

High priority pre-empts low, and low is time-sliced. Each queue is first come, first served. An
actor that asks for more at the instant when its work ends has not blocked, and so keeps the
processor and its slice.
"""

from archsim.engine.core.accounts import charge, charge_wait, note_message
from archsim.engine.core.agenda import ask_for_grant, at, make_ready
from archsim.engine.core.queues import give_back, pop, push, push_by_rank, push_front, take
from archsim.engine.core.tables import ALARM, IDLE, MESSAGES_AN_ACTOR, NEVER, OVERHEAD, Row, State
from archsim.engine.core.wires import depart


def queue_work(core: State, number: int, ticks: int, kind: int, what: int) -> None:
    """Queue an actor's work for its processor. The actor is made ready when that is done."""
    actor = core.actors[number]
    burst = _new_burst(core, core.nodes[actor.node], number * MESSAGES_AN_ACTOR, ticks)
    burst.actor = number
    burst.is_urgent = actor.is_urgent
    burst.kind = kind
    burst.account = actor.account
    burst.what = what
    burst.cause = actor.last_span


def forward(core: State, number: int) -> None:
    """Store a message at a node on its way, and send it on once the processor has paid for that."""
    message = core.messages[number]
    place = core.wires[core.routes[message.hop]].source
    node = core.nodes[place]
    note_message(core, place, message.payload)
    if not node.forward:
        depart(core, number)
        return
    node.has_forwarded = True
    _note_wakening(core, node, message.since, message.rank, node.forwarding)
    burst = _new_burst(core, node, message.rank, node.forward * node.period)
    burst.message = number
    burst.is_urgent = True
    burst.kind = OVERHEAD
    burst.account = node.forwarding
    burst.what = message.channel
    burst.cause = message.cause


def _new_burst(core: State, node: Row, rank: int, ticks: int) -> Row:
    number = take(core, core.bursts, core.clock.bursts)
    burst = core.bursts[number]
    burst.rank = rank
    burst.actor = 0
    burst.message = 0
    burst.ticks = ticks
    burst.switching = 0
    push_by_rank(core.bursts, node.arrivals, number)
    ask_for_grant(core, node.resource)
    return burst


def wake(core: State, number: int) -> None:
    """End an actor's wait."""
    actor = core.actors[number]
    node = core.nodes[actor.node]
    _note_wakening(core, node, actor.since, number * MESSAGES_AN_ACTOR, actor.account)
    _resume(core, number, actor.cause)


def _resume(core: State, number: int, cause: int) -> None:
    actor = core.actors[number]
    actor.now = core.clock.now
    actor.last_span = cause
    make_ready(core, number)


def _note_wakening(core: State, node: Row, since: int, rank: int, account: int) -> None:
    """Note that a message, under way from `since`, has given the processor work to do."""
    is_tied = since == node.woken_since
    if not node.is_woken or since < node.woken_since or (is_tied and rank < node.woken_rank):
        node.is_woken = True
        node.woken_since = since
        node.woken_rank = rank
        node.woken_account = account
    ask_for_grant(core, node.resource)


def grant_processor(core: State, place: int) -> None:
    node = core.nodes[place]
    now = core.clock.now
    if node.is_woken and not node.running:
        _charge_stall(core, place)
    node.is_woken = False
    while node.arrivals.head:
        number = pop(core.bursts, node.arrivals)
        burst = core.bursts[number]
        queue = node.high if burst.is_urgent else node.low
        if burst.rank == node.ended_rank and now == node.ended_at:
            push_front(core.bursts, queue, number)
        else:
            push(core.bursts, queue, number)
            if burst.rank == node.slice_holder:
                node.slice_holder = 0

    if node.running and node.high.head and not core.bursts[node.running].is_urgent:
        push_front(core.bursts, node.low, stop_burst(core, place))
        _add_switch(core.bursts[node.high.head], node.switch)
    _start(core, node)
    if _slice_end(core, node) == now:
        push(core.bursts, node.low, stop_burst(core, place))
        _add_switch(core.bursts[node.low.head], node.switch)
        _start(core, node)
    if node.running:
        alarm = node.accounted + core.bursts[node.running].ticks
        alarm = min(alarm, _slice_end(core, node))
        if alarm != node.alarm:
            node.alarm = alarm
            at(core, alarm, ALARM, place)


def ring_alarm(core: State, place: int) -> None:
    node = core.nodes[place]
    now = core.clock.now
    if not node.running or now != node.alarm:  # this alarm has since been moved
        return
    burst = core.bursts[node.running]
    if now == node.accounted + burst.ticks:
        number = stop_burst(core, place)
        node.ended_rank = burst.rank
        node.ended_at = now
        if burst.actor:
            _resume(core, burst.actor, burst.cause)
        else:
            core.messages[burst.message].cause = burst.cause
            depart(core, burst.message)
        give_back(core.bursts, core.clock.bursts, number)
    ask_for_grant(core, node.resource)


def _add_switch(burst: Row, ticks: int) -> None:
    burst.ticks += ticks
    burst.switching += ticks


def _start(core: State, node: Row) -> None:
    queue = node.high if node.high.head else node.low
    if queue.head and not node.running:
        node.running = pop(core.bursts, queue)
        burst = core.bursts[node.running]
        if not burst.is_urgent and burst.rank != node.slice_holder:
            node.slice_holder = burst.rank
            node.slice_start = core.clock.now


def stop_burst(core: State, place: int) -> int:
    """Take the running burst off a processor, charge it for its time, and return it."""
    node = core.nodes[place]
    number: int = node.running
    burst = core.bursts[number]
    start = node.accounted
    now = core.clock.now
    switched = min(start + burst.switching, now)
    burst.ticks -= now - start
    burst.switching -= switched - start
    cause = charge(core, OVERHEAD, place, start, switched, burst.cause, burst.account, burst.what)
    burst.cause = charge(core, burst.kind, place, switched, now, cause, burst.account, burst.what)
    node.running = 0
    node.accounted = now
    return number


def _slice_end(core: State, node: Row) -> int:
    """Return when the running burst must give way to another of low priority.

    An actor that nobody waited for has been given one fresh slice after another.
    """
    if not (node.slice and node.low.head and node.running) or core.bursts[node.running].is_urgent:
        return NEVER
    first = (node.slice_start // node.slice + 2) * node.slice
    turn = 2 * node.slice
    later_turns = -(-max(core.clock.now - first, 0) // turn)
    end: int = first + later_turns * turn
    return end


def _charge_stall(core: State, place: int) -> None:
    """Account for the time since the processor was last in use."""
    node = core.nodes[place]
    now = core.clock.now
    start = node.accounted
    since = max(node.woken_since, start)
    if not node.unfinished and node.last_finish != now:
        core.ticks[node.woken_account, IDLE] += since - start
        start = since
    charge_wait(core, place, start, since, now, node.woken_account)
    node.accounted = now
