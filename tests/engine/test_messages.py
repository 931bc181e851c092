"""Messages, against times worked by hand."""

import numpy as np
import pytest
from rigs import both_ways, ends, late_sender, nanoseconds, plain, receiver, sender

import archsim
from archsim import END, SimulationError, System


def message(size):
    return np.zeros(size, np.uint8)


def test_one_message_by_hand():
    def build(system):
        channel = system.channel(0, 1)
        system.start(0, sender, channel, 7)
        system.start(1, receiver, channel, 1, 100)

    machine = plain({"startup": "5 ns", "latency": "3 ns"}, {"messages": {"start": 20}})
    record = both_ways(build, machine)
    assert record.cycles == 100 + 20 + 5 + 4 * 10 + 3
    assert [node.states for node in record.nodes] == [
        {"computing": 0, "communicating": 20 + 48, "waiting": 100, "idle": 0},
        {"computing": 100, "communicating": 20 + 48, "waiting": 0, "idle": 0},
    ]
    (link,) = record.links
    assert (link.source, link.target, link.messages, link.bytes, link.busy) == (0, 1, 1, 4, 45)


@pytest.mark.parametrize(("capacity", "sender_ends"), [(0, 1120), (1, 1040), (2, 1000), (3, 0)])
def test_a_buffer_lets_the_sender_go_on(capacity, sender_ends):
    def build(system):
        channel = system.channel(0, 1, capacity=capacity)
        system.start(0, sender, channel, 1, 2, 3)
        system.start(1, receiver, channel, 3, 1000)

    record = both_ways(build, plain())
    assert ends(record)["sender"] == sender_ends
    assert record.actors[1].result == [1, 2, 3]


def test_a_message_is_a_copy_and_is_sized_by_its_payload():
    async def scribbler(node, channel):
        pixels = np.arange(6, dtype=np.uint8)
        await channel.send({"pixels": pixels, "model": (np.ones(3), 2, 0.5), "name": "é"})
        pixels[:] = 0

    for precision, floats in ("single", 4), ("double", 8):
        system = System(plain(processor={"precision": precision}))
        channel = system.channel(0, 1, capacity=1)
        system.start(0, scribbler, channel)
        taker = system.start(1, receiver, channel, 1, 10)
        assert system.run().link_bytes == len("pixelsmodelname") + 6 + 4 * floats + 4 + 2
        assert list(taker.result[0]["pixels"]) == [0, 1, 2, 3, 4, 5]


def test_closing_ends_a_loop():
    async def source(node, channel):
        await sender(node, channel, None, 0)
        await channel.close()
        await channel.close()

    async def sink(node, channel):
        return [value async for value in channel], await channel.receive()

    system = System(plain())
    channel = system.channel(0, 1)
    system.start(0, source, channel)
    taker = system.start(1, sink, channel)
    system.run()
    assert taker.result == ([None, 0], END)


def test_a_two_by_two_exchange_by_hand():
    async def exchange(node, outboxes, inboxes):
        await node.spend(100 * node.index)
        return await node.parallel(dict.fromkeys(outboxes, node.index), inboxes)

    def build(system):
        near = system.machine.topology.neighbours
        channels = {(a, b): system.channel(a, b) for a in range(4) for b in near(a)}
        for a in range(4):
            outboxes, inboxes = [channels[a, b] for b in near(a)], [channels[b, a] for b in near(a)]
            system.start(a, exchange, outboxes, inboxes, name=str(a))

    record = both_ways(build, plain(rows=2, columns=2))
    assert ends(record) == {"0": 240, "1": 340, "2": 340, "3": 340}
    assert [actor.result for actor in record.actors] == [
        [1, 2],
        [0, 3],
        [3, 0],
        [2, 1],
    ]


def test_two_channels_take_turns_on_a_wire():
    def build(system):
        for name, size in ("b", 10), ("a", 30):
            channel = system.channel(0, 1)
            system.start(0, sender, channel, message(size), name=name)
            system.start(1, receiver, channel, name=f"for {name}")

    record = both_ways(build, plain())
    assert ends(record) == {"a": 300, "for a": 300, "b": 400, "for b": 400}


def test_directions_that_overlap_in_part_slow_each_other_only_then():
    def build(system):
        there, back = system.channel(0, 1), system.channel(1, 0)
        system.start(0, sender, there, message(100), name="there")
        system.start(1, receiver, there)
        system.start(1, late_sender, back, 400, message(20), name="back")
        system.start(0, receiver, back)

    framing = [{"rate": "100 MB/s", "one_way": 8, "both_ways": 12}]
    record = both_ways(build, plain({"framing": framing}))
    # 40 bytes alone, 20 at 15 ns each beside the other message, and 40 alone again.
    assert (ends(record)["back"], ends(record)["there"]) == (700, 1100)


@pytest.mark.parametrize(
    ("switching", "arrival", "forwarding"),
    [("store-and-forward", 3 * (500 + 7) + 2 * 30, 30), ("cut-through", 500 + 3 * 7, 0)],
)
def test_three_hops_by_hand(switching, arrival, forwarding):
    async def busy(node):
        await node.spend(2000)

    def build(system):
        channel = system.channel(0, 3)
        system.start(0, sender, channel, message(50))
        system.start(1, busy)
        system.start(3, receiver, channel)

    processor = {"messages": {"forward": 30}}
    machine = plain(
        {"latency": "7 ns"}, processor, topology="pipeline", nodes=4, switching=switching
    )
    record = both_ways(build, machine)
    assert ends(record) == {"sender": arrival, "receiver": arrival, "busy": 2000 + forwarding}
    assert record.link_bytes == 3 * 50


def test_a_crossbar_passes_disjoint_messages_at_once_and_queues_rivals():
    def pairs(*routes):
        def build(system):
            for source, target in routes:
                channel = system.channel(source, target)
                system.start(source, sender, channel, message(10))
                system.start(target, receiver, channel)

        return both_ways(build, plain(topology="crossbar", nodes=4)).cycles

    assert (pairs((0, 1), (2, 3)), pairs((0, 3), (1, 3), (2, 3))) == (100, 300)


def test_the_processor_computes_while_all_four_links_are_busy():
    async def talker(node, outboxes, inboxes):
        await node.parallel(dict.fromkeys(outboxes, message(100)), inboxes)

    async def thinker(node):
        await node.spend(1000)

    def build(system):
        pairs = {k: (system.channel(4, k), system.channel(k, 4)) for k in (1, 3, 5, 7)}
        system.start(4, thinker)
        system.start(4, talker, *zip(*pairs.values(), strict=True))
        for k, (inbox, outbox) in pairs.items():
            system.start(k, talker, [outbox], [inbox])

    record = both_ways(build, plain(rows=3, columns=3))
    assert record.cycles == record.nodes[4].states["computing"] == 1000
    assert [link.busy for link in record.links] == [1000] * 8


def test_ideal_links_add_no_time():
    def build(system):
        channel = system.channel(0, 15)
        system.start(0, sender, channel, np.ones(10_000))
        system.start(15, receiver, channel, 1, 77)

    record = both_ways(build, archsim.machine("ideal"))
    assert record.cycles == 77
    assert all(node.states["communicating"] == 0 for node in record.nodes)


@pytest.mark.parametrize("capacity", [0, 2])
def test_a_choice_takes_the_longest_waiting_and_times_out(capacity):
    async def chooser(node, channels):
        await node.spend(500)
        picks = []
        for _ in range(4):
            _, value = await node.choose(channels, timeout="1 us")
            picks.append((value, nanoseconds(node)))
        return picks

    def build(system):
        channels = [system.channel(k, 0, capacity=capacity) for k in (1, 2, 3)]
        for k, (channel, delay) in enumerate(zip(channels, (300, 100, 2000), strict=True), 1):
            system.start(k, late_sender, channel, delay, k)
        system.start(0, chooser, channels)

    record = both_ways(build, plain(topology="crossbar", nodes=4))
    expected = (
        [(2, 540), (1, 580), (None, 1580)] if capacity == 0 else [(2, 500), (1, 500), (None, 1500)]
    )
    assert record.actors[0].result == [*expected, (3, 2040)]


def test_a_message_that_does_not_fit_names_the_node():
    system = System(plain(processor={"capacity": "1 KiB"}))
    channel = system.channel(0, 1, capacity=3)
    system.start(0, sender, channel, *[message(400)] * 3)
    system.start(1, receiver, channel, 3)
    with pytest.raises(SimulationError, match="node 1 needs 1,200 bytes of memory and has 1 KiB"):
        system.run()
