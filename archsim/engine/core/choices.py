"""A choice among channels, with a time-out: occam's ALT.

It is made on the common clock, since a sender that is behind may yet come first.

Each chooser keeps a tournament among its channels, so that a choice does not take longer for a long
list. With n channels, entries n to 2n - 1 say when each one's next message can be had. Entry k < n
is the earlier of entries 2k and 2k + 1, so entry 1 is the winner.
"""

from archsim.engine.core.agenda import at
from archsim.engine.core.queues import push
from archsim.engine.core.tables import (
    CANNOT_RECEIVE,
    NEVER,
    REVIEW,
    TIME_OUT,
    TIMER_LABEL,
    Row,
    State,
)
from archsim.engine.core.waits import block, claim, release, release_by_timer


def list_choices(core: State, tree: int, count: int) -> None:
    """Give the running actor a list of channels, whose numbers are in the leaves of a new tree."""
    chooser = core.choosers[core.clock.current]
    chooser.tree = tree
    chooser.count = count
    chooser.version += 1
    for position in range(count):
        leaf = core.guards[tree + count + position]
        channel = core.channels[leaf.channel]
        claim(core, core.receivers[leaf.channel], channel.target, leaf.channel, CANNOT_RECEIVE)
        leaf.position = position
        leaf.time = NEVER
        if channel.version != chooser.version:  # and not listed twice
            channel.version = chooser.version
            channel.position = position
            leaf.time = _next_time(core, leaf.channel)
    for entry in range(count - 1, 0, -1):
        _play(core, tree, entry)


def note_change(core: State, number: int) -> None:
    """Tell whoever chooses among a channel's messages that the next one is not what it was."""
    channel = core.channels[number]
    if not channel.version:
        return
    reader = core.receivers[number].actor
    chooser = core.choosers[reader]
    if channel.version != chooser.version:
        return
    time = _next_time(core, number)
    entry = chooser.count + channel.position
    core.guards[chooser.tree + entry].time = time
    while entry > 1:
        entry >>= 1
        _play(core, chooser.tree, entry)
    if chooser.is_open and time < NEVER:
        at(core, max(time, core.actors[reader].now), REVIEW, reader)


def _next_time(core: State, number: int) -> int:
    channel = core.channels[number]
    sender = core.senders[number]
    time = NEVER
    if channel.parcels.head:
        time = core.parcels[channel.parcels.head].time
    elif sender.is_waiting and not channel.capacity:
        time = core.actors[sender.actor].now
    return time


def _play(core: State, tree: int, entry: int) -> None:
    """The message that has waited longest wins, and then the first listed."""
    one = core.guards[tree + 2 * entry]
    other = core.guards[tree + 2 * entry + 1]
    is_tied = other.time == one.time
    other_wins = (other.time < one.time) | (is_tied & (other.position < one.position))
    winner = core.guards[tree + 2 * entry + other_wins]
    result = core.guards[tree + entry]
    result.time = winner.time
    result.position = winner.position
    result.channel = winner.channel


def _first_time(core: State, chooser: Row) -> int:
    return core.guards[chooser.tree + 1].time if chooser.count else NEVER


def open_choice(core: State, number: int, deadline: int) -> None:
    """Begin a choice, which releases the actor when it has been made."""
    actor = core.actors[number]
    chooser = core.choosers[number]
    block(actor, 1)
    chooser.is_open = True
    chooser.deadline = max(deadline, actor.now)
    first = _first_time(core, chooser)
    if first < NEVER:
        at(core, max(first, actor.now), REVIEW, number)
    _set_alarm(core, number)


def _set_alarm(core: State, number: int) -> None:
    chooser = core.choosers[number]
    if chooser.deadline < chooser.alarm:
        chooser.alarm = chooser.deadline
        at(core, chooser.alarm, TIME_OUT, number)


def time_out(core: State, number: int) -> None:
    chooser = core.choosers[number]
    if chooser.alarm == core.clock.now:
        chooser.alarm = NEVER
        if chooser.deadline == core.clock.now:
            review(core, number)
        else:
            _set_alarm(core, number)


def review(core: State, number: int) -> None:
    """Have a chooser decide, once every offer of this instant is in."""
    chooser = core.choosers[number]
    if not chooser.is_asked:
        chooser.is_asked = True
        push(core.choosers, core.clock.choices, number)


def decide(core: State, number: int) -> None:
    """Make a choice, if a message can be had or its time is up."""
    chooser = core.choosers[number]
    chooser.is_asked = False
    now = core.clock.now
    has_message = _first_time(core, chooser) <= now
    if not chooser.is_open or now < core.actors[number].now:
        return
    if not has_message and now < chooser.deadline:
        return
    chooser.is_open = False
    chooser.deadline = NEVER
    if not has_message:
        chooser.chosen = -1
        release_by_timer(core, number, now, TIMER_LABEL)
        return
    winner = core.guards[chooser.tree + 1]
    chooser.chosen = winner.position
    first = core.channels[winner.channel].parcels.head
    if first:
        since, cause = core.parcels[first].since, core.parcels[first].cause
    else:
        since, cause = winner.time, core.actors[core.senders[winner.channel].actor].last_span
    release(core, number, now, since, cause)


def chosen_channel(core: State, chooser: Row) -> int:
    number: int = core.guards[chooser.tree + chooser.count + chooser.chosen].channel
    return number
