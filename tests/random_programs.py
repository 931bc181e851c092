"""Seeded random programs on random machines, and digests of all that their runs report.

    python tests/random_programs.py [FIRST LAST]

compares seeds with `engine/oracle.txt`, which the engine of commit 7d77559 made. It has a line for
each seed: the digests of its times and of its spans' causes, running ahead and then in step. Where
that engine let a daemon outlast the other actors, the line has only the time at which they ended.
"""

import functools
import hashlib
import random
import sys
import zlib
from pathlib import Path

import numpy as np

import archsim
from archsim import Group, SharedUnits, SimulationError, System, kernel

ORACLE = Path(__file__).parent / "engine/oracle.txt"
TOPOLOGIES = "mesh", "torus", "ring", "pipeline", "tree", "hypercube", "crossbar", "graph"
CYCLES = 0, 0, 10, 10, 20, 35, 200  # few values, so that instants coincide
PHASES = "main", "main", "first", "second"


@kernel
def halvings(x):
    count = 0
    while x > 1.0:
        x = x * 0.5
        count += 1
    return count


@kernel
def fold(values):
    total = values[0] + values[1]
    while total > 3.0:
        total = total * 0.5
    return total


@kernel
def added(a, b):
    return a + b


def random_processor(rng):
    def cost():
        return rng.choice([0, 0, 3, 10])

    keys = "start", "copy_word", "fork", "branch", "choice", "guard", "forward"
    return {
        "clock": rng.choice(["1 GHz", "1 GHz", "500 MHz", "300 MHz"]),
        "costs": {"mul": rng.choice([0, 2, 2.5]), "add": 1, "other": rng.choice([0, 0, 0.3])},
        "messages": {key: cost() for key in keys} if rng.random() < 0.7 else {},
        "scheduler": {"switch": cost(), "slice": rng.choice([0, 7, 20]), "timer": cost()},
    }


def random_link(rng):
    link = {"startup": f"{rng.choice([0, 10])} ns", "latency": f"{rng.choice([0, 10, 25])} ns"}
    if rng.random() < 0.85:
        framing = {"rate": "100 MB/s", "one_way": 8, "both_ways": rng.choice([8, 8, 12, 13.5])}
        link |= {"rate": "100 MB/s", "framing": [framing]}
    return link


def random_machine(rng):
    topology = rng.choice(TOPOLOGIES)
    nodes = rng.choice([2, 4, 8, 16]) if topology == "hypercube" else rng.randint(2, 12)
    keys = {"topology": topology, "nodes": nodes}
    if topology == "graph":
        edges = [(rng.randrange(node), node) for node in range(1, nodes)]
        edges += [rng.sample(range(nodes), 2) for _ in range(nodes // 3)]
        keys = {"graph": sorted({tuple(sorted(edge)) for edge in edges})}
    if topology == "tree":
        keys["branching"] = rng.randint(1, 3)
    if rng.random() < 0.3:
        keys["host"] = {"link": random_link(rng)} if rng.random() < 0.5 else {}
    if rng.random() < 0.3:
        keys["processors"] = {str(rng.randrange(nodes)): random_processor(rng)}
    return archsim.machine(
        processor=random_processor(rng),
        link=random_link(rng),
        switching=rng.choice(["store-and-forward", "cut-through"]),
        **keys,
    )


def random_value(rng):
    return rng.choice(
        [
            rng.randrange(50),
            rng.random(),
            None,
            "",
            np.arange(rng.randrange(9), dtype=np.uint8),
            (rng.randrange(9), np.ones(rng.randrange(4)), [True, "é"]),
        ]
    )


async def follow(node, script):
    """Take each step of a script, and return what was received, and when."""
    seen = []
    for phase, step, *details in script:
        with node.phase(phase):
            seen.append((await step(node, *details), node.time))
    return seen


async def spend(node, cycles):
    await node.spend(cycles)


async def sleep(node, cycles):
    await node.sleep(f"{cycles} cycles")


async def declare(node, count):
    await node.declare(mul=count, add=1)


async def run(node, x):
    return await node.run(halvings, x)


async def send(node, channel, value):
    await channel.send(value)


async def receive(node, channel):
    return await channel.receive()


async def parallel(node, sends, receives):
    return await node.parallel(dict(sends), receives)


async def choose_all(node, channels, timeout, tidy):
    """Choose until every channel has given a message. A tidy chooser drops those that have."""
    seen = []
    waiting = list(channels)
    while waiting:
        patience = timeout if len(seen) < 20 else None  # or a deadlock would poll for ever
        channel, value = await node.choose(waiting if tidy else channels, patience)
        seen.append((channel and channels.index(channel), value))
        if channel:
            waiting.remove(channel)
        await node.spend(3 * len(seen) % 7)
    return seen


async def serve(node, requests, replies, cycles):
    async for request in requests:
        await node.spend(cycles)
        await replies.send(request)


def messages(system, rng):
    """Actors that each take their part in one list of steps, so that they cannot deadlock."""
    count = rng.randint(2, 8)
    places = [rng.randrange(system.machine.size) for _ in range(count)]
    scripts = [[] for _ in places]
    shared = {}

    def new_channel(a, b):
        return system.channel(places[a], places[b], capacity=rng.choice([0, 0, 1, 3]))

    def channel(a, b):
        if (a, b) not in shared:
            shared[a, b] = new_channel(a, b)
        return shared[a, b]

    def add(actor, *step):
        scripts[actor].append((rng.choice(PHASES), *step))

    for _ in range(rng.randint(1, 40)):
        a, b = rng.sample(range(count), 2)
        match rng.choice("wwwwmmmmppccd"):
            case "w":
                step = rng.choice([spend, spend, sleep, declare, run])
                add(a, step, float(rng.randrange(99)) if step is run else rng.choice(CYCLES))
            case "m":
                for _ in range(rng.choice([1, 1, 4])):
                    add(a, send, channel(a, b), random_value(rng))
                    add(b, receive, channel(a, b))
            case "p":
                pairs = sorted({tuple(rng.sample(range(count), 2)) for _ in range(2 * count)})
                for me in range(count):
                    sends = [(channel(x, y), random_value(rng)) for x, y in pairs if x == me]
                    add(me, parallel, sends, [channel(x, y) for x, y in pairs if y == me])
            case "c":
                others = [other for other in range(count) if other != a and rng.random() < 0.7]
                tidy = rng.random() < 0.5
                inboxes = [(channel if tidy else new_channel)(other, a) for other in others]
                for other, inbox in zip(others, inboxes, strict=True):
                    add(other, send, inbox, random_value(rng))
                add(a, choose_all, inboxes, rng.choice([None, "30 cycles", "1 ms"]), tidy)
            case "d" if rng.random() < 0.2:
                place = rng.randrange(system.machine.size)
                requests = system.channel(places[a], place, capacity=rng.choice([0, 1]))
                replies = system.channel(place, places[a])
                name = f"server {len(scripts[a])} of {a}"
                system.start(place, serve, requests, replies, 20, name=name, daemon=True)
                add(a, send, requests, random_value(rng))
                add(a, receive, replies)
    if rng.random() < 0.03:  # a step that the others know nothing of
        rng.shuffle(scripts[0])
    for number, (place, script) in enumerate(zip(places, scripts, strict=True)):
        priority = rng.choice(["low", "low", "high"])
        system.start(place, follow, script, name=f"actor {number}", priority=priority)


def collectives(system, rng):
    workers = system.machine.workers
    group = Group(system, rng.sample(workers, rng.randint(1, len(workers))))
    parts = [random_value(rng) for _ in group.members]
    delays = {node: rng.choice(CYCLES) for node in group.nodes}

    async def member(node):
        await node.spend(delays[node.index])
        gain = await group.broadcast(node, 2.0)
        part = await group.scatter(node, parts)
        await node.run(halvings, gain * node.index)
        return (
            await group.gather(node, part),
            await group.reduce(node, gain, added),
            await group.reduce(node, node.index, added, any_order=True),
        )

    for node in group.nodes:
        system.start(node, member)


def cells(system, rng):
    """Two levels of cells between a feeder and a reader."""
    lower, upper, waves = (rng.randint(1, 4) for _ in range(3))
    units = SharedUnits("units", rng.choice([1, 2, None]), rng.choice([1, None]))
    banks = [
        system.bank(name, lanes, units=rng.choice([None, units]))
        for name, lanes in (("lower", lower), ("upper", upper))
    ]
    source, target = (rng.randrange(system.machine.size) for _ in range(2))
    values = [[rng.expovariate(0.05) for _ in range(3)] for _ in range(waves)]
    delays = [rng.choice(CYCLES) for _ in range(waves)]

    async def feeder(node, feed):
        for wave, delay in zip(values, delays, strict=True):
            await node.spend(delay)
            await feed.send(np.array(wave))
        await feed.close()

    async def cell(node, inputs, output):
        async for pair in inputs:
            await node.spend(2)
            await output.send(await node.run(fold, pair))
        await output.close()

    async def reader(node, taps):
        return [(terms.tolist(), node.time) async for terms in taps]

    below, width = system.outputs(source, 3), 3
    system.start(source, feeder, below)
    for bank, lanes in zip(banks, (lower, upper), strict=True):
        index = np.array([[rng.randrange(-1, width) for _ in range(2)] for _ in range(lanes)])
        taps = system.taps([below], bank, index)
        below, width = system.outputs(bank), lanes
        system.start(bank, cell, taps, below)
    system.start(target, reader, system.taps([below], target, np.arange(upper)))


def simulate(seed, prepare=None, **options):
    """Return the record of a seed's run, or the first line of its error."""
    rng = random.Random(seed)
    system = System(random_machine(rng), **options)
    programs = [[messages]] * 6 + [[collectives], [messages, collectives], [messages, cells]]
    for program in rng.choice(programs):
        program(system, rng)
    if prepare:
        prepare(system)
    try:
        return system.run()
    except SimulationError as error:
        return str(error).splitlines()[0]


def times(record):
    """Return all that a run reports but its memory and its spans' causes."""
    if isinstance(record, str):
        return record
    nodes = [
        (
            sorted(
                (phase, list(account.ticks), account.work.mul, account.declared)
                for phase, account in node.accounts.items()
            ),
            node.states,
            node.bytes_sent,
            node.bytes_received,
        )
        for node in record.nodes
    ]
    timeline = record.timeline
    return (
        (record.ticks, record.messages, record.link_bytes),
        [(actor.name, actor.place, actor.end, actor.result) for actor in record.actors],
        nodes,
        [(link.source, link.target, link.messages, link.bytes, link.busy) for link in record.links],
        sorted(map(_described, record.spans)),
        (timeline.bin_ticks, zlib.crc32(np.rint(timeline.ticks).astype(np.int64, order="C"))),
    )


def causes(record):
    """Return each span with its cause, and the critical path."""
    if isinstance(record, str):
        return record
    spans = list(record.spans)
    pairs = [(span, spans[span.cause]) for span in spans if span.cause >= 0]
    return (
        sorted((_described(span), _described(cause)) for span, cause in pairs),
        list(map(_described, record.critical_path())),
    )


def _described(span):
    return span.kind, span.place, span.start, span.end, span.phase, span.what


def digest(value):
    return hashlib.sha256(repr(value).encode()).hexdigest()[:8]


@functools.cache
def oracle():
    return ORACLE.read_text().splitlines()


def agrees(seed, run_ahead):
    """Say whether a seed's run is the oracle's."""
    record = simulate(seed, run_ahead=run_ahead)
    line = oracle()[seed]
    if line.startswith("ends at"):
        return line == f"ends at {record.ticks}"
    has_daemon = not isinstance(record, str) and any(actor.daemon for actor in record.actors)
    ahead, in_step = line.split()[:2], line.split()[2:]
    expected = ahead if run_ahead and not has_daemon else in_step
    return [digest(times(record)), digest(causes(record))] == expected


if __name__ == "__main__":
    seeds = range(*map(int, sys.argv[1:])) if sys.argv[1:] else range(len(oracle()))
    differing = [seed for seed in seeds if not (agrees(seed, True) and agrees(seed, False))]
    print(f"{len(differing)} of {len(seeds)} differ:", *differing)
    sys.exit(bool(differing))
