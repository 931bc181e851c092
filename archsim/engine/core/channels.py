"""How the two ends of a channel meet: in a rendezvous, or through a buffer.

A rendezvous starts when both ends are ready, and its end releases both. With a buffer, a send
returns once fewer than `capacity` messages are still to be received.
"""

from archsim.engine.core.accounts import check_memory, log_span, note_message
from archsim.engine.core.agenda import at, checked
from archsim.engine.core.choices import note_change
from archsim.engine.core.queues import give_back, pop, push, take
from archsim.engine.core.tables import DEPART, LATENCY, MESSAGES_AN_ACTOR, NEVER, TRANSFER, State
from archsim.engine.core.waits import release


def offer(core: State, number: int) -> None:
    """Put a channel's message on offer."""
    channel = core.channels[number]
    sender = core.senders[number]
    note_message(core, channel.source, channel.payload)
    note_message(core, channel.target, channel.payload)
    actor = core.actors[sender.actor]
    actor.messages_sent += 1
    channel.rank = sender.actor * MESSAGES_AN_ACTOR + actor.messages_sent
    sender.is_waiting = True


def settle(core: State, number: int) -> None:
    """Do whatever the two ends of a channel are ready for."""
    if core.channels[number].capacity:
        while _take(core, number) or _put(core, number):
            pass
    elif core.senders[number].is_waiting and core.receivers[number].is_waiting:
        _meet(core, number)
    note_change(core, number)


def _meet(core: State, number: int) -> None:
    channel = core.channels[number]
    sender = core.senders[number]
    receiver = core.receivers[number]
    sender.is_waiting = False
    receiver.is_waiting = False
    channel.messages += 1
    channel.bytes += channel.payload
    later = core.actors[sender.actor]
    if core.actors[receiver.actor].now > later.now:
        later = core.actors[receiver.actor]
    start = later.now
    end, cause = _carry(core, number, start, later.last_span, 0)
    if end < NEVER:
        release(core, sender.actor, end, start, cause)
        release(core, receiver.actor, end, start, cause)


def _put(core: State, number: int) -> bool:
    """Put the waiting sender's message into the buffer, and say whether that was possible."""
    channel = core.channels[number]
    sender = core.senders[number]
    has_new_slot = channel.slots_used < channel.capacity
    if not sender.is_waiting or not (has_new_slot or channel.freed.head):
        return False
    sender.is_waiting = False
    start, cause = core.actors[sender.actor].now, core.actors[sender.actor].last_span
    reserved = channel.slots_used * channel.largest_message
    if has_new_slot:
        channel.slots_used += 1
        slot = take(core, core.parcels, core.clock.parcels)
    else:
        slot = pop(core.parcels, channel.freed)
        if core.parcels[slot].time > start:
            start, cause = core.parcels[slot].time, core.parcels[slot].cause

    # Each slot that has been used holds the largest message, in the receiver's memory.
    channel.largest_message = max(channel.largest_message, channel.payload)
    core.nodes[channel.target].buffers += channel.slots_used * channel.largest_message - reserved
    check_memory(core, channel.target)

    push(core.parcels, channel.parcels, slot)
    parcel = core.parcels[slot]
    parcel.payload = channel.payload
    parcel.since = start
    parcel.time, parcel.cause = _carry(core, number, start, cause, slot)
    release(core, sender.actor, start, start, cause)
    return True


def _take(core: State, number: int) -> bool:
    """Give the waiting receiver the first message, and say whether that was possible."""
    channel = core.channels[number]
    receiver = core.receivers[number]
    if not receiver.is_waiting or not channel.parcels.head:
        return False
    parcel = core.parcels[channel.parcels.head]
    arrival, cause = parcel.time, parcel.cause
    if arrival == NEVER:
        return False
    receiver.is_waiting = False
    channel.messages += 1
    channel.bytes += parcel.payload
    push(core.parcels, channel.freed, pop(core.parcels, channel.parcels))
    actor = core.actors[receiver.actor]
    if arrival <= actor.now:
        parcel.time = actor.now
        parcel.cause = actor.last_span
    release(core, receiver.actor, arrival, parcel.since, cause)
    return True


def _carry(core: State, number: int, ready: int, cause: int, parcel: int) -> tuple[int, int]:
    """Start a transfer. Return its arrival, or NEVER if other traffic can move it, and its span."""
    channel = core.channels[number]
    if not channel.hops:
        return ready, cause
    account = core.actors[core.senders[number].actor].account
    if channel.own_wire:
        wire = core.wires[channel.own_wire]
        busy = wire.startup + channel.payload * wire.byte
        start = ready
        if busy:  # what takes no time does not queue
            start = max(wire.free_at, ready)
            wire.free_at = start + busy
        end = start + busy
        wire.messages += 1
        wire.bytes += channel.payload
        wire.busy += busy
        place = channel.own_wire - 1
        cause = log_span(core, TRANSFER, place, start, end, cause, account, number)
        cause = log_span(core, LATENCY, place, end, end + wire.latency, cause, account, number)
        return checked(end + wire.latency), cause

    taken = take(core, core.messages, core.clock.messages)
    message = core.messages[taken]
    message.rank = channel.rank
    message.channel = number
    message.parcel = parcel
    message.payload = channel.payload
    message.account = account
    message.sent = ready
    message.cause = cause
    message.hop = channel.route
    message.arrival = -1
    at(core, ready, DEPART, taken)
    return NEVER, cause


def deliver(core: State, number: int) -> None:
    """End the journey of a message whose arrival nothing can now move."""
    message = core.messages[number]
    channel = message.channel
    arrival, sent, cause = checked(message.arrival), message.sent, message.cause
    give_back(core.messages, core.clock.messages, number)
    if message.parcel:
        core.parcels[message.parcel].time = arrival
        core.parcels[message.parcel].cause = cause
        settle(core, channel)
    else:
        release(core, core.senders[channel].actor, arrival, sent, cause)
        release(core, core.receivers[channel].actor, arrival, sent, cause)
