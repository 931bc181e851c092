"""A run ends with its last actor that is not a daemon."""

import numpy as np
import pytest
from rigs import both_ways, computer, plain, receiver, sender

import archsim
from archsim import SimulationError, System, kernel


async def heartbeat(node):
    while True:
        await node.sleep("300 cycles")
        await node.spend(150)


async def spinner(node):
    while True:
        await node.spend(7)


async def poller(node):
    while True:
        await node.choose([], timeout="30 cycles")


async def sleeper(node):
    await node.sleep(10)


@pytest.mark.parametrize(
    ("daemon", "computing"), [(heartbeat, 150 + 50), (spinner, 800), (poller, 0), (sleeper, 0)]
)
def test_a_daemon_is_stopped_and_charged_as_far_as_the_end(daemon, computing):
    def build(system):
        system.start(0, computer, 800)
        system.start(1, daemon, daemon=True)

    record = both_ways(build, plain())
    assert (record.cycles, record.nodes[1].states["computing"]) == (800, computing)
    assert max(span.end for span in record.spans) == 800
    assert record.timeline.ticks[1, 0].sum() == computing


def test_a_daemon_takes_its_share_of_a_processor():
    def build(system):
        system.start(0, computer, 800)
        system.start(0, heartbeat, priority="high", daemon=True)

    assert both_ways(build, plain()).cycles == 800 + 2 * 150


def test_a_daemon_does_nothing_after_the_end():
    async def counter(node, beats):
        while True:
            await node.spend(100)
            beats.append(round(node.time * 1e9))

    system, beats = System(plain()), []
    system.start(0, computer, 350)
    system.start(1, counter, beats, daemon=True)
    system.run()
    assert beats == [100, 200, 300]


def test_the_end_may_leave_a_message_on_its_way_to_a_daemon():
    async def logger(node, channel):
        await sender(node, channel, np.zeros(100, np.uint8))
        await node.spend(250)

    def build(system):
        channel = system.channel(0, 1, capacity=1)
        system.start(0, logger, channel)
        system.start(1, receiver, channel, 9, daemon=True)

    record = both_ways(build, plain())
    assert (record.cycles, record.messages, record.links[0].busy) == (250, 0, 250)


@pytest.mark.parametrize("capacity", [0, 2])
def test_a_daemon_may_offer_more_than_is_taken(capacity):
    def build(system):
        channel = system.channel(0, 1, capacity=capacity)
        system.start(0, sender, channel, *range(100), daemon=True)
        system.start(1, receiver, channel, 3)

    record = both_ways(build, plain())
    assert (record.cycles, record.actors[1].result) == (120, [0, 1, 2])


def test_a_busy_daemon_does_not_hide_a_deadlock(monkeypatch):
    monkeypatch.setattr("archsim.engine.diagnosis.STEPS_WITHOUT_PROGRESS", 1000)
    system = System(plain(topology="ring", nodes=3))
    system.start(0, receiver, system.channel(1, 0, name="a"))
    system.start(1, receiver, system.channel(0, 1, name="b"))
    system.start(2, heartbeat, daemon=True)
    with pytest.raises(SimulationError, match=r"(?s)2 of 3 actors blocked, in this cycle.*a.*b"):
        system.run()


def test_waiting_long_for_a_busy_daemon_is_no_deadlock(monkeypatch):
    async def slow(node, channel):
        for _ in range(30_000):
            await node.spend(1)
        await channel.send(None)

    monkeypatch.setattr("archsim.engine.diagnosis.STEPS_WITHOUT_PROGRESS", 1000)
    system = System(plain())
    channel = system.channel(0, 1)
    system.start(0, slow, channel, daemon=True)
    system.start(1, receiver, channel)
    assert system.run().cycles == 30_010


@kernel
def square(x):
    return x * x


def test_a_bank_that_runs_for_ever_is_cut_at_the_end():
    async def cells(lanes):
        while True:
            await lanes.spend(np.array([3, 8]))
            await lanes.run(square, 1.0)

    def build(system):
        system.start(0, computer, 10_001)
        system.start(system.bank("cells", 2), cells, daemon=True)

    record = both_ways(build, plain())
    assert (record.cycles, record.banks[0].states["computing"]) == (10_001, 2 * 10_001)
    assert record.work.mul == 2 * 2000  # a call counts if any lane has begun it


def test_a_bank_can_feed_a_reader_for_as_long_as_that_lasts():
    async def source(lanes, outputs):
        while True:
            await lanes.spend(10)
            await outputs.send(np.ones(2))

    async def reader(node, taps):
        for _ in range(600):
            await taps.receive()

    def build(system):
        bank = system.bank("sensors", 2)
        outputs = system.outputs(bank)
        system.start(bank, source, outputs, daemon=True)
        system.start(0, reader, system.taps([outputs], 0, np.arange(2)))

    assert both_ways(build, plain()).cycles == 600 * 10 + 40


def test_a_long_computation_beside_a_busy_daemon_is_progress(monkeypatch):
    async def beat(node):
        try:
            while True:
                await node.sleep("10 us")
        finally:
            await node.spend(1)

    async def work(node):
        await node.declare("3 s")

    monkeypatch.setattr("archsim.engine.diagnosis.STEPS_WITHOUT_PROGRESS", 2**16)
    system = System(archsim.machine("t800-grid"))
    system.start(1, beat, daemon=True)
    system.start(0, work)
    assert system.run().seconds == 3
