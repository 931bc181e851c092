"""Random traffic on random machines."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rigs import both_ways, outcome, plain

import archsim
from archsim import Group, System, kernel

TOPOLOGIES = ("mesh", "torus", "ring", "pipeline", "tree", "hypercube", "crossbar")
CYCLES = st.sampled_from([0, 0, 10, 10, 20, 35, 200])  # few values, so that instants coincide


@st.composite
def machines(draw):
    topology = draw(st.sampled_from([*TOPOLOGIES, "graph"]))
    nodes = draw(st.sampled_from([2, 4, 8]) if topology == "hypercube" else st.integers(2, 9))
    keys = {"topology": topology, "nodes": nodes}
    if topology == "graph":
        graph = nx.gnm_random_graph(nodes, nodes // 2, seed=draw(st.integers(0, 99)))
        keys = {"graph": [*graph.edges, *nx.path_graph(nodes).edges]}
    small = st.sampled_from([0, 10])
    link = {
        "startup": f"{draw(small)} ns",
        "latency": f"{draw(small)} ns",
        "framing": [
            {"rate": "100 MB/s", "one_way": 8, "both_ways": draw(st.sampled_from([8, 12]))}
        ],
    }
    processor = {
        "messages": {key: draw(small) for key in ("start", "copy_word", "forward", "choice")},
        "scheduler": {"switch": draw(small), "slice": 2 * draw(small)},
    }
    switching = draw(st.sampled_from(["store-and-forward", "cut-through"]))
    host = {"host": {}} if draw(st.booleans()) else {}
    return plain(link, processor, switching=switching, **keys, **host)


@st.composite
def programs(draw, machine):
    """Return actors' places, and rounds of (source, target, bytes) among them."""
    places = draw(st.lists(st.integers(0, machine.size - 1), min_size=2, max_size=7))
    actor = st.integers(0, len(places) - 1)
    pairs = st.tuples(actor, actor).filter(lambda pair: pair[0] != pair[1])
    rounds = draw(st.lists(st.dictionaries(pairs, st.integers(0, 4), max_size=5), max_size=5))
    capacities = {pair: draw(st.sampled_from([0, 0, 1, 3])) for r in rounds for pair in r}
    work = [[draw(CYCLES) for _ in rounds] for _ in places]
    urgent = [draw(st.booleans()) for _ in places]
    return places, rounds, capacities, work, urgent, draw(actor)


def builder(program, order=None):
    places, rounds, capacities, work, urgent, chooser = program

    async def actor(node, me, channels):
        seen = []
        for cycles, traffic in zip(work[me], rounds, strict=True):
            await node.spend(cycles)
            sends = {
                channels[a, b]: np.full(n, me, np.uint8) for (a, b), n in traffic.items() if a == me
            }
            inboxes = [channels[a, b] for a, b in traffic if b == me]
            while me == chooser and inboxes:  # only one may receive before it sends
                channel, value = await node.choose(inboxes, timeout="30 cycles")
                seen.append(value)
                inboxes = [inbox for inbox in inboxes if inbox is not channel]
            seen += await node.parallel(sends, inboxes)
        return seen

    def build(system):
        pairs = sorted(capacities, reverse=bool(order))
        channels = {
            (a, b): system.channel(places[a], places[b], capacity=capacities[a, b])
            for a, b in pairs
        }
        for me in order or range(len(places)):
            system.start(places[me], actor, me, channels, priority="high" if urgent[me] else "low")

    return build


@given(st.data())
def test_accounts_balance_and_no_order_of_creation_or_execution_matters(data):
    machine = data.draw(machines())
    program = data.draw(programs(machine))
    record = both_ways(builder(program), machine)
    assert record.messages == sum(map(len, program[1]))
    shuffled = System(machine)
    builder(program, data.draw(st.permutations(range(len(program[0])))))(shuffled)
    assert outcome(shuffled.run()) == outcome(record)


@given(st.data(), st.sampled_from(["clock", "rate", "latency", "start", "memory"]))
def test_a_slower_resource_never_shortens_a_run_without_contention(data, resource):
    sizes = data.draw(st.lists(st.integers(1, 50), min_size=1, max_size=4))
    loads = data.draw(st.lists(st.integers(1, 40), min_size=2, max_size=5))

    async def stage(node, load, inbox, outbox):
        for size in sizes:
            x = await inbox.receive() if inbox else np.ones(size)
            for _ in range(load % 3 + 1):
                x = await node.run(added, x, x)
            await node.spend(100 * load)
            if outbox:
                await outbox.send(x)

    def seconds(slowness):
        level = dict.fromkeys(["clock", "rate", "latency", "start", "memory"], 1) | {
            resource: slowness
        }
        processor = {
            "clock": f"{60 // level['clock']} MHz",
            "messages": {"start": 20 * level["start"]},
            "external_cycles": level["memory"],
        }
        link = {"rate": f"{30 // level['rate']} Mbit/s", "latency": f"{level['latency']} us"}
        keys = {"topology": "pipeline", "nodes": len(loads), "processor": processor, "link": link}
        system = System(archsim.machine("t800-grid", **keys))
        channels = [None, *(system.channel(k, k + 1) for k in range(len(loads) - 1)), None]
        for k, load in enumerate(loads):
            system.start(k, stage, load, channels[k], channels[k + 1])
        return system.run().seconds

    assert seconds(1) < seconds(2) < seconds(3)


@kernel
def added(x, y):
    total = np.empty(len(x))
    for i in range(len(x)):
        total[i] = x[i] + y[i]
    return total


async def to_all(node, outboxes, inboxes):
    received = await node.parallel(dict.fromkeys(outboxes, np.full(100, node.index)), inboxes)
    return [values[0] for values in received]


def all_to_all(system):
    nodes = range(system.machine.size)
    channels = {(a, b): system.channel(a, b) for a in nodes for b in nodes if a != b}
    for a in nodes:
        others = [b for b in nodes if b != a]
        system.start(a, to_all, [channels[a, b] for b in others], [channels[b, a] for b in others])


@pytest.mark.parametrize("switching", ["store-and-forward", "cut-through"])
@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_all_to_all_traffic_does_not_deadlock(topology, switching):
    record = both_ways(
        all_to_all, archsim.machine("t800-grid", topology=topology, switching=switching)
    )
    for actor in record.actors:
        assert actor.result == [k for k in range(16) if k != actor.place]


def test_doubling_every_clock_and_rate_keeps_the_cycles_and_halves_the_seconds():
    slow = both_ways(all_to_all, archsim.machine("t800-grid"))
    doubled = {"processor": {"clock": "40 MHz"}, "link": {"rate": "40 Mbit/s"}}
    fast = both_ways(all_to_all, archsim.machine("t800-grid", **doubled))
    assert (fast.cycles, 2 * fast.seconds) == (slow.cycles, slow.seconds)


@given(machines())
def test_collectives_agree_with_numpy_on_any_machine(machine):
    parts = np.random.default_rng(0).normal(size=(len(machine.workers), 3))

    async def member(node, group):
        gain = await group.broadcast(node, 2.0 if node.index == group.root else None)
        part = await group.scatter(node, list(parts) if node.index == group.root else None)
        part = None if part is None else gain * part
        counts = None if part is None else np.ones(1)
        return (
            await group.gather(node, part),
            await group.reduce(node, part, added),
            await group.reduce(node, counts, added, any_order=True),
        )

    def build(system):
        group = Group(system)
        for node in group.nodes:
            system.start(node, member, group)

    (root,) = (actor for actor in both_ways(build, machine).actors if actor.place == machine.root)
    gathered, total, count = root.result
    assert np.array_equal(gathered, 2 * parts)
    assert np.array_equal(total, np.cumsum(2 * parts, axis=0)[-1])
    assert count == len(parts)
