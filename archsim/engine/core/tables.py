"""The state of a run: a table for each kind of thing, and the constants that its fields hold.

Rows refer to each other by number. Row 0 is unused and stands for none, except in the tables of
nodes, accounts and spans. Times are in ticks.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

Row: TypeAlias = Any  # one record
Table: TypeAlias = Any  # an array of them

NEVER = 2**62  # no time may reach this, so that the sum of two cannot wrap
SPARE_ROWS = 64  # more than any one step takes from a table that grows
MESSAGES_AN_ACTOR = 2**38  # a message's rank is its sender's times this, plus its own number

# The kinds of span.
COUNTED = 0  # running a kernel
DECLARED = 1  # doing declared work
OVERHEAD = 2  # handling a message, a timer or a switch between actors
STALLED = 3  # waiting for a message that is under way
WAITING = 4  # waiting for anything else
IDLE = 5  # with no actor left
# The kinds above divide a processor's time. Those below do not.
TRANSFER = 6  # a message holds a wire
LATENCY = 7  # a message is in flight
TIMER = 8

STATE_OF = (0, 0, 1, 1, 2, 3)  # of a processor's kinds: computing, communicating, waiting or idle
NO_CAUSE = -1
BINS = 512  # of the timeline

# A span's `what` is a channel's number, or else minus the index of a label. These come first.
LABELS = ("", "declared", "parallel", "choice", "timer", "SimPy event")
NO_LABEL, DECLARED_LABEL, PARALLEL_LABEL, CHOICE_LABEL, TIMER_LABEL, EVENT_LABEL = range(0, -6, -1)

# The kinds of event, with the table of each one's subject.
DEPART = 0  # messages: the first leg begins
REQUEST = 1  # crossings: a head reaches a wire in the middle of a leg
FINISH = 2  # wires: a tail may have left
FORWARD = 3  # messages: it has been stored at a node on its way
ALARM = 4  # nodes: a burst or a time slice may have ended
WAKE = 5  # actors: a wait ends on a shared processor
READY = 6  # actors: the common clock has caught up
REVIEW = 7  # choosers: a message can be had
TIME_OUT = 8  # choosers

# The kinds of resource for which there are queues.
PROCESSOR = 0
WIRE = 1

# What can stop a run, with the table of each one's subject.
OUT_OF_MEMORY = 1  # nodes
CANNOT_SEND = 2  # channels
CANNOT_RECEIVE = 3  # channels
RECEIVED_TWICE = 4  # channels


def _row(**fields: Any) -> np.dtype[np.void]:
    # Uncompiled, a field named as one of NumPy's attributes would be hidden by it.
    assert not any(hasattr(np.void, name) for name in fields)
    kinds = [(name, np.int64 if kind is int else kind) for name, kind in fields.items()]
    return np.dtype(kinds, align=True)


QUEUE = _row(head=int, tail=int)  # of rows that are linked by their `next`
POOL = _row(
    free=int,  # the first of the rows that have been given back, which are linked likewise
    used=int,  # the last row that has ever been taken
)

CLOCK = _row(
    now=int,  # the common clock
    stage=int,  # of this instant: see `scheduler`
    current=int,  # the actor that is running
    last_to_run=int,
    ready=QUEUE,  # of actors
    choices=QUEUE,  # of choosers that are to decide in this instant
    grants=QUEUE,  # of resources that are to be granted in it
    events=int,  # how many are on the agenda
    serial=int,  # how many there have ever been
    last_of_batch=int,  # the serial number of the last event that is being fired
    outside=int,  # the time of the next event outside the machine
    is_in_step=bool,  # whether an actor's own code waits for the common clock
    unfinished=int,  # actors that are not daemons
    end=int,  # the latest time at which one of those has finished
    turns=int,  # that actors and the events outside have had
    budget=int,  # the steps that may be taken before the caller must attend to the run
    fault=int,
    fault_subject=int,
    fault_actor=int,
    messages=POOL,
    crossings=POOL,
    parcels=POOL,
    bursts=POOL,
)

LOG = _row(
    is_on=bool,
    is_complete=bool,  # whether every span has been kept
    kept=int,
    cap=int,
    shift=int,  # a bin of the timeline is 2**shift ticks long
)

EVENT = _row(time=int, serial=int, kind=np.int32, subject=np.int32)

RESOURCE = _row(next=int, is_asked=bool, kind=int, subject=int)

SPAN = _row(
    start=int,
    end=int,
    cause=int,
    kind=np.int32,
    place=np.int32,  # a node or, for a transfer or a latency, one less than a wire
    account=np.int32,
    what=np.int32,
)

# A span is a step up at its start and a step down at its end.
BIN = _row(
    rise=np.float64,  # the sum of the steps in the bin
    moment=np.float64,  # the sum of each one times its ticks from the start of the bin
)

BLOCK = _row(price=np.float64, executions=int)  # of a kernel, in one account

NODE = _row(
    period=int,  # the ticks in one cycle
    # The cycles of `hardware.Messages`, and of starting a timer.
    start=int,
    copy_word=int,
    fork=int,
    branch=int,
    choice=int,
    guard=int,
    forward=int,
    timer=int,
    pays_for_messages=bool,
    word=int,  # in bytes
    switch=int,  # in ticks
    slice=int,
    # Memory, in bytes.
    capacity=int,
    held=int,  # the most that its actors have held
    largest_message=int,
    buffers=int,
    # Its accounts.
    accounted=int,  # the end of its last activity
    forwarding=int,  # the account of passing messages on
    has_forwarded=bool,
    row=int,  # of the timeline
    unfinished=int,  # actors
    last_finish=int,
    # The rest is for a processor that is shared.
    is_shared=bool,
    resource=int,
    arrivals=QUEUE,  # of bursts that have asked in this instant
    high=QUEUE,
    low=QUEUE,
    running=int,
    ended_rank=int,  # whose burst ended last, and when
    ended_at=int,
    slice_holder=int,  # a rank
    slice_start=int,
    alarm=int,
    # The earliest of the messages that have given it work in this instant.
    is_woken=bool,
    woken_since=int,
    woken_rank=int,
    woken_account=int,
)

# A stretch of work for which an actor or a forwarded message needs a shared processor.
BURST = _row(
    next=int,
    rank=int,
    actor=int,
    message=int,
    is_urgent=bool,
    ticks=int,
    switching=int,  # how many of its next ticks go on switching to it
    kind=int,
    account=int,
    what=int,
    cause=int,
)

# Actors are numbered by rank, which breaks ties.
ACTOR = _row(
    next=int,
    node=int,
    is_urgent=bool,
    is_daemon=bool,
    now=int,  # its own clock, which may be ahead of the common one
    last_span=int,  # the latest on the chain that led here
    account=int,
    step=int,  # what it does next: see `steps`
    amount=int,  # and that step's arguments
    what=int,
    sends=QUEUE,  # of channels on which it is about to transfer
    receives=QUEUE,
    messages_sent=int,
    is_blocked=bool,
    pending=int,  # the transfers that are unfinished
    # Of those that have finished, the one that ended latest.
    until=int,
    since=int,
    cause=int,
)

# There is one for each actor.
CHOOSER = _row(
    next=int,
    is_asked=bool,
    is_open=bool,
    tree=int,  # where its tournament begins in `guards`
    count=int,  # the channels among which it chooses
    version=int,  # of that list
    chosen=int,  # a position in the list, or -1 after a time-out
    deadline=int,
    alarm=int,  # one serves every deadline, or unused ones would pile up
)

GUARD = _row(time=int, position=int, channel=int)

CHANNEL = _row(
    source=int,
    target=int,
    capacity=int,
    route=int,  # where its wires begin in `routes`
    hops=int,
    own_wire=int,  # if no other traffic can affect this channel's
    payload=int,  # the bytes of the message that is on offer
    rank=int,
    messages=int,  # that have been received
    bytes=int,
    position=int,  # in its reader's list of choices
    version=int,  # of the list in which it has that position
    parcels=QUEUE,  # in its buffer
    freed=QUEUE,  # of parcels that say when each used slot was emptied, and why
    slots_used=int,
    largest_message=int,
)

# There are two for each channel.
END = _row(
    next=int,
    actor=int,  # the first that used it
    is_listed=bool,  # in that actor's `sends` or `receives`
    is_waiting=bool,  # for the other end
)

# A message in a buffer.
PARCEL = _row(
    next=int,
    payload=int,
    time=int,  # when it can be had, or NEVER while other traffic can move that
    since=int,  # when it set out
    cause=int,
)

# A message on wires that it may have to share.
MESSAGE = _row(
    next=int,
    rank=int,
    channel=int,
    parcel=int,
    payload=int,
    account=int,
    sent=int,  # when it set out
    since=int,  # when it entered the last wire that it left
    cause=int,
    hop=int,  # the first of its next leg, as an index into `routes`
    hops_left=int,  # of this leg
    # The hop that holds up the arrival longest, with the end and the span of its transfer.
    arrival=int,
    slowest_hop=int,
    slowest_end=int,
    slowest_span=int,
)

# A message's use of one wire.
CROSSING = _row(
    next=int,
    rank=int,
    message=int,
    hop=int,
    flight=int,  # the latency of this wire and the rest of the leg
    cause=int,
)

# One direction of a link.
WIRE_ROW = _row(
    source=int,
    target=int,
    startup=int,
    byte=int,
    latency=int,
    # Progress is counted in units that make both of these whole.
    speed_alone=int,
    speed_both_ways=int,
    opposite=int,  # the other direction, if its traffic slows this one
    is_stored=bool,  # whether its source takes in a whole message before sending it on
    resource=int,
    messages=int,
    bytes=int,
    busy=int,
    free_at=int,  # if it is some channel's own
    arrivals=QUEUE,  # of crossings that have asked in this instant
    waiting=QUEUE,
    # The transfer under way.
    sending=int,
    start=int,
    end=int,
    speed=int,
    slack=int,  # the units by which its last tick is more than it needs
)


class State(NamedTuple):
    """The first argument of every rule."""

    clock: Row
    log: Row
    nodes: Table
    actors: Table
    choosers: Table
    channels: Table
    senders: Table
    receivers: Table
    wires: Table
    routes: Table  # each channel's wires in turn
    resources: Table
    bins: Table  # by row, state and bin
    # These grow.
    events: Table  # a heap
    messages: Table
    crossings: Table
    parcels: Table
    bursts: Table
    spans: Table
    guards: Table
    ticks: Table  # by account and kind of span
    blocks: Table
    counts: Table  # of each block of the kernel that has just run
