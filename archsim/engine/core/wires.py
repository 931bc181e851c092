"""Messages on wires that they may have to share. A wire takes one at a time, in order of arrival.

Store-and-forward takes in a whole message before it sends it on. Cut-through, and any switch, sends
the head on at once. Either holds a blocked message in a buffer and not on the wires behind it, so
routing cannot deadlock.

A *leg* is the hops as far as the next node that stores the message, or to the end of its route.
"""

from archsim.engine.core.accounts import log_span
from archsim.engine.core.agenda import ask_for_grant, at
from archsim.engine.core.channels import deliver
from archsim.engine.core.queues import give_back, pop, push, push_by_rank, take
from archsim.engine.core.tables import FINISH, FORWARD, LATENCY, REQUEST, TRANSFER, Row, State


def depart(core: State, number: int) -> None:
    """Begin a message's next leg."""
    message = core.messages[number]
    first = message.hop
    route_end = _route_end(core, message)
    flight = core.wires[core.routes[first]].latency
    message.hop += 1
    while message.hop < route_end and not core.wires[core.routes[message.hop]].is_stored:
        flight += core.wires[core.routes[message.hop]].latency
        message.hop += 1
    message.hops_left = message.hop - first
    request_wire(core, _new_crossing(core, number, first, flight, message.cause))


def _route_end(core: State, message: Row) -> int:
    channel = core.channels[message.channel]
    end: int = channel.route + channel.hops
    return end


def _new_crossing(core: State, message: int, hop: int, flight: int, cause: int) -> int:
    number = take(core, core.crossings, core.clock.crossings)
    crossing = core.crossings[number]
    crossing.rank = core.messages[message].rank
    crossing.message = message
    crossing.hop = hop
    crossing.flight = flight
    crossing.cause = cause
    return number


def request_wire(core: State, number: int) -> None:
    """Queue a crossing for its wire, unless it would hold the wire for no time."""
    crossing = core.crossings[number]
    wire = core.wires[core.routes[crossing.hop]]
    size = core.messages[crossing.message].payload
    wire.messages += 1
    wire.bytes += size
    if wire.startup or (wire.byte and size):
        push_by_rank(core.crossings, wire.arrivals, number)
        ask_for_grant(core, wire.resource)
    else:
        _enter(core, crossing)
        _leave(core, number, core.clock.now)


def grant_wire(core: State, number: int) -> None:
    wire = core.wires[number]
    while wire.arrivals.head:
        push(core.crossings, wire.waiting, pop(core.crossings, wire.arrivals))
    if wire.sending or not wire.waiting.head:
        return
    wire.sending = pop(core.crossings, wire.waiting)
    crossing = core.crossings[wire.sending]
    wire.start = core.clock.now
    wire.end = wire.start + wire.startup + wire.byte * core.messages[crossing.message].payload
    wire.speed = wire.speed_alone
    wire.slack = 0
    is_opposed = wire.opposite and core.wires[wire.opposite].sending
    if is_opposed:
        _change_speed(core, wire, wire.speed_both_ways)
    at(core, wire.end, FINISH, number)
    if is_opposed:
        _revise(core, wire.opposite, core.wires[wire.opposite].speed_both_ways)
    _enter(core, crossing)


def _revise(core: State, number: int, speed: int) -> None:
    """Move the end of a transfer, because the other direction has started or stopped."""
    wire = core.wires[number]
    _change_speed(core, wire, speed)
    at(core, wire.end, FINISH, number)


def _change_speed(core: State, wire: Row, speed: int) -> None:
    # The units left are ticks × the old speed − slack. That product could be too large to hold.
    ticks = wire.end - core.clock.now
    units = ticks % speed * wire.speed - wire.slack
    new_ticks = max(ticks // speed * wire.speed - -units // speed, 0)
    wire.slack = (new_ticks - ticks // speed * wire.speed) * speed - units
    wire.end = core.clock.now + new_ticks
    wire.speed = speed


def finish_transfer(core: State, number: int) -> None:
    wire = core.wires[number]
    crossing = wire.sending
    if not crossing or wire.end != core.clock.now:  # this end has since been revised
        return
    wire.sending = 0
    wire.busy += wire.end - wire.start
    if wire.opposite and core.wires[wire.opposite].sending:
        _revise(core, wire.opposite, core.wires[wire.opposite].speed_alone)
    _leave(core, crossing, wire.start)
    if wire.waiting.head:
        ask_for_grant(core, wire.resource)


def _enter(core: State, crossing: Row) -> None:
    """Send a head that is on a wire on to the next wire of its leg."""
    message = core.messages[crossing.message]
    hop = crossing.hop
    if hop + 1 < message.hop:
        now = core.clock.now
        latency = core.wires[core.routes[hop]].latency
        cause = _log(core, LATENCY, message, hop, now, now + latency, crossing.cause)
        onward = _new_crossing(core, crossing.message, hop + 1, crossing.flight - latency, cause)
        at(core, now + latency, REQUEST, onward)


def _leave(core: State, number: int, start: int) -> None:
    """Note that a tail has left a wire. The leg ends when it has left them all."""
    crossing = core.crossings[number]
    message = core.messages[crossing.message]
    now = core.clock.now
    hop = crossing.hop
    arrival = now + crossing.flight
    transfer = _log(core, TRANSFER, message, hop, start, now, crossing.cause)
    if arrival > message.arrival or (arrival == message.arrival and hop > message.slowest_hop):
        message.arrival = arrival
        message.slowest_hop = hop
        message.slowest_end = now
        message.slowest_span = transfer
    message.hops_left -= 1
    if not message.hops_left:
        hop, end, span = message.slowest_hop, message.slowest_end, message.slowest_span
        message.cause = _log(core, LATENCY, message, hop, end, message.arrival, span)
        message.since = start
        if message.hop < _route_end(core, message):
            at(core, message.arrival, FORWARD, crossing.message)
        else:
            deliver(core, crossing.message)
    give_back(core.crossings, core.clock.crossings, number)


def cut_transfer(core: State, number: int) -> None:
    """Account for a transfer that is under way as the run ends."""
    wire = core.wires[number]
    if wire.sending:
        now = core.clock.now
        crossing = core.crossings[wire.sending]
        message = core.messages[crossing.message]
        wire.busy += now - wire.start
        _log(core, TRANSFER, message, crossing.hop, wire.start, now, crossing.cause)


def _log(core: State, kind: int, message: Row, hop: int, start: int, end: int, cause: int) -> int:
    place = core.routes[hop] - 1
    return log_span(core, kind, place, start, end, cause, message.account, message.channel)
