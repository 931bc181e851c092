"""What an actor asks for, and the steps by which that is done.

An actor's own code asks by `perform`, and goes on at once if that did not block. Otherwise the
scheduler takes the steps that are left, and then hands the actor back to its code.
"""

from archsim.engine.core.accounts import charge
from archsim.engine.core.agenda import at, checked, fail, make_ready
from archsim.engine.core.channels import offer, settle
from archsim.engine.core.choices import chosen_channel, open_choice
from archsim.engine.core.cpus import queue_work
from archsim.engine.core.queues import pop, push, push_front
from archsim.engine.core.tables import (
    CANNOT_RECEIVE,
    CANNOT_SEND,
    CHOICE_LABEL,
    COUNTED,
    DECLARED,
    EVENT_LABEL,
    NEVER,
    OVERHEAD,
    READY,
    RECEIVED_TWICE,
    TIMER_LABEL,
    Row,
    State,
)
from archsim.engine.core.waits import block, claim, release, release_by_timer

# What can be asked for, with the meaning of `what` and `amount`.
SEND = 0  # a channel, and bytes
RECEIVE = 1  # a channel
TRANSFER_LISTED = 2  # a label
COMPUTE = 3  # a label, and the cycles of a kernel
SPEND = 4  # a label, and cycles of declared work
CHOOSE = 5  # nothing, and the cycles of the time-out or -1
SLEEP = 6  # nothing, and cycles
WAIT = 7  # nothing: the time, its start and its cause are in the actor's row
GIVE_WAY = 8  # to the other actors that are ready
HOLD = 9  # nothing, and a time that the common clock must reach: no account is charged

# The steps that follow those.
START_TRANSFERS = 10
OPEN_CHOICE = 11
TAKE_CHOSEN = 12
WAIT_FOR_TIMER = 13
CATCH_UP = 14  # with an event outside the machine
RESUME = 15  # the actor's own code


def list_send(core: State, number: int, size: int) -> None:
    """Add a send to the transfers that the running actor is about to start."""
    channel = core.channels[number]
    claim(core, core.senders[number], channel.source, number, CANNOT_SEND)
    channel.payload = size
    push(core.senders, core.actors[core.clock.current].sends, number)


def list_receive(core: State, number: int) -> None:
    """Add a receive to the transfers that the running actor is about to start."""
    receiver = core.receivers[number]
    claim(core, receiver, core.channels[number].target, number, CANNOT_RECEIVE)
    if receiver.is_listed:
        fail(core, RECEIVED_TWICE, number)
    else:
        receiver.is_listed = True
        push(core.receivers, core.actors[core.clock.current].receives, number)


def perform(core: State, step: int, what: int, amount: int) -> bool:
    """Do something for the running actor, and say whether its code must pause."""
    if step == SEND:
        list_send(core, what, amount)
        step = TRANSFER_LISTED
    elif step == RECEIVE:
        list_receive(core, what)
        step = TRANSFER_LISTED
    actor = core.actors[core.clock.current]
    actor.step = step
    actor.what = what
    actor.amount = amount
    return not proceed(core, core.clock.current)


def proceed(core: State, number: int) -> bool:
    """Take an actor's steps until one blocks, and say whether its own code may go on."""
    clock = core.clock
    actor = core.actors[number]
    actor.is_blocked = False
    while actor.step != RESUME:
        if clock.budget <= 0:
            push_front(core.actors, clock.ready, number)
            return False
        clock.budget -= 1
        _take_step(core, number, actor)
        if actor.is_blocked:
            return False
    if clock.fault:
        return False
    if clock.is_in_step and actor.now > clock.now:
        at(core, actor.now, READY, number)
        return False
    return True


def _take_step(core: State, number: int, actor: Row) -> None:
    node = core.nodes[actor.node]
    step = actor.step
    if step == TRANSFER_LISTED:
        actor.step = START_TRANSFERS
        cycles = _count_transfers(core, actor, node)
        if node.pays_for_messages:
            _spend(core, number, cycles, OVERHEAD, actor.what)
    elif step == START_TRANSFERS:
        _start_transfer(core, actor)
    elif step == COMPUTE or step == SPEND:  # noqa: SIM109 (a kernel has no `in`)
        actor.step = RESUME
        _spend(core, number, actor.amount, COUNTED if step == COMPUTE else DECLARED, actor.what)
    elif step == CHOOSE:
        actor.step = OPEN_CHOICE
        guards = core.choosers[number].count
        if actor.amount < 0:
            actor.amount = NEVER
        else:
            cycles_left = (NEVER - 1 - actor.now) // node.period
            actor.amount = actor.now + min(actor.amount, cycles_left) * node.period
            guards += 1
        _spend(core, number, node.choice + guards * node.guard, OVERHEAD, CHOICE_LABEL)
    elif step == OPEN_CHOICE:
        actor.step = TAKE_CHOSEN
        open_choice(core, number, actor.amount)
    elif step == TAKE_CHOSEN:
        actor.step = RESUME
        if core.choosers[number].chosen >= 0:
            actor.step = TRANSFER_LISTED
            actor.what = chosen_channel(core, core.choosers[number])
            list_receive(core, actor.what)
    elif step == SLEEP:
        actor.step = WAIT_FOR_TIMER
        actor.amount = checked(actor.now + actor.amount * node.period)
        _spend(core, number, node.timer, OVERHEAD, TIMER_LABEL)
    elif step == WAIT_FOR_TIMER:
        actor.step = GIVE_WAY
        block(actor, 1)
        release_by_timer(core, number, actor.amount, TIMER_LABEL)
    elif step == CATCH_UP:
        actor.step = RESUME
        block(actor, 1)
        release_by_timer(core, number, core.clock.now, EVENT_LABEL)
    elif step == WAIT:
        actor.step = RESUME
        end = max(actor.until, core.clock.now)
        block(actor, 1)
        release(core, number, end, actor.since, actor.cause)
    elif step == HOLD:
        actor.step = RESUME
        actor.is_blocked = True
        at(core, actor.amount, READY, number)
    else:
        actor.step = RESUME
        _give_way(core, number)


def _give_way(core: State, number: int) -> None:
    core.actors[number].is_blocked = True
    make_ready(core, number)


def _spend(core: State, number: int, cycles: int, kind: int, what: int) -> None:
    """Keep an actor's processor busy. One that has it to itself runs ahead on its own clock."""
    actor = core.actors[number]
    node = core.nodes[actor.node]
    start = actor.now
    end = checked(start + cycles * node.period)
    if not cycles:  # let the scheduler see a loop that takes no time
        _give_way(core, number)
    elif node.is_shared:
        actor.is_blocked = True
        queue_work(core, number, end - start, kind, what)
    else:
        cause = actor.last_span
        actor.last_span = charge(core, kind, actor.node, start, end, cause, actor.account, what)
        actor.now = end


def _count_transfers(core: State, actor: Row, node: Row) -> int:
    """Have an actor wait for the transfers that it has listed, and return the cycles they cost."""
    count = 0
    words = 0
    number = actor.sends.head
    while number:
        channel = core.channels[number]
        if node.copy_word and (channel.capacity or not channel.hops):  # or a link moves the bytes
            words += -(-channel.payload // node.word)
        count += 1
        number = core.senders[number].next
    number = actor.receives.head
    while number:
        count += 1
        number = core.receivers[number].next
    actor.pending = count
    actor.until = -1
    cycles: int = count * node.start + words * node.copy_word
    if count > 1:
        cycles += node.fork + (count - 1) * node.branch
    return cycles


def _start_transfer(core: State, actor: Row) -> None:
    """Start one listed transfer, as a step takes only so many rows. The last may block."""
    is_send = actor.sends.head != 0
    number = pop(core.senders, actor.sends) if is_send else pop(core.receivers, actor.receives)
    if not actor.sends.head and not actor.receives.head:
        actor.step = RESUME
        actor.is_blocked = True
    if is_send:
        offer(core, number)
    else:
        core.receivers[number].is_listed = False
        core.receivers[number].is_waiting = True
    settle(core, number)


def awaken(core: State, number: int, step: int) -> None:
    """Have an actor that paused for something outside the core take a step."""
    core.actors[number].step = step
    make_ready(core, number)


def finish(core: State, end: int) -> None:
    """Note that the running actor has finished, at its own time or at a later one."""
    clock = core.clock
    actor = core.actors[clock.current]
    node = core.nodes[actor.node]
    actor.now = max(actor.now, end)
    node.unfinished -= 1
    node.last_finish = actor.now
    if not node.is_shared:
        node.accounted = actor.now
    if not actor.is_daemon:
        clock.unfinished -= 1
        clock.end = max(clock.end, actor.now, clock.now)
