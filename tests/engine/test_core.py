"""The core against an engine that was written apart from it, and at the limits of its tables."""

import ast
import graphlib
import signal
from pathlib import Path

import numpy as np
import pytest
import random_programs
from random_programs import agrees, simulate, times
from rigs import assert_balanced, computer, plain, receiver, sender

import archsim
from archsim import Group, SimulationError, System


@pytest.fixture
def uncompiled(monkeypatch):
    monkeypatch.setattr("archsim.engine.runtime.IS_COMPILED", False)


@pytest.mark.parametrize("run_ahead", [True, False])
def test_random_programs_match_the_oracle(run_ahead):
    assert [seed for seed in range(250) if not agrees(seed, run_ahead)] == []


@pytest.mark.usefixtures("uncompiled")
def test_they_match_it_uncompiled():
    assert [seed for seed in range(250, 262) if not agrees(seed, seed % 3 > 0)] == []


def test_the_oracle_notices_one_cycle(monkeypatch):
    processor = random_programs.random_processor

    def slower(rng):
        keys = processor(rng)
        keys["messages"]["start"] = keys["messages"].get("start", 0) + 1
        return keys

    monkeypatch.setattr(random_programs, "random_processor", slower)
    assert sum(agrees(seed, True) for seed in range(20)) <= 2


def test_stopping_to_grow_a_table_changes_nothing(monkeypatch):
    monkeypatch.setattr("archsim.engine.runtime.FIRST_ROWS", 66)
    monkeypatch.setattr("archsim.engine.runtime.FIRST_SPANS", 1)
    monkeypatch.setattr("archsim.engine.simulation.FIRST_STEPS", 1)
    monkeypatch.setattr("archsim.engine.simulation.STEPS_BETWEEN_CHECKS", 1)
    assert [seed for seed in range(300, 340) if not agrees(seed, True)] == []


def test_a_simpy_environment_changes_no_time():
    def tick(environment):
        for _ in range(50):
            yield environment.timeout(7.3e-9)

    def prepare(system):
        system.environment.process(tick(system.environment))

    for seed in range(400, 440):
        assert repr(times(simulate(seed, prepare))) == repr(times(simulate(seed)))


def test_the_timeline_has_the_spans_that_were_not_kept():
    for seed in range(500, 520):
        whole, capped = simulate(seed), simulate(seed, spans=10)
        if not isinstance(whole, str):
            assert repr(list(capped.spans)) == repr(whole.spans[:10])
            assert capped.spans.complete == (len(whole.spans) <= 10)
            assert np.array_equal(capped.timeline.ticks, whole.timeline.ticks)


def test_thousands_of_messages_can_be_under_way_or_in_a_buffer():
    system = System(plain(topology="pipeline", nodes=3))
    channel = system.channel(0, 2, capacity=10**30)
    system.start(0, sender, channel, *range(5000))
    taker = system.start(2, receiver, channel, 5000)
    assert system.run().cycles == 40 * 5001
    assert taker.result == list(range(5000))


def test_a_scatter_on_a_long_ring_by_hand():
    async def member(node, group):
        return await group.scatter(node, range(1001))

    system = System(plain(topology="ring", nodes=1001))
    group = Group(system, range(1001))
    members = [system.start(node, member, group) for node in group.nodes]
    # The far parts leave last one way, and first the other. A hop takes 40 ns.
    assert system.run().cycles == 40 * (500 + 499)
    assert system.record.link_bytes == 4 * 2 * sum(range(501))
    assert [member.result for member in members] == list(range(1001))


async def forever(node, *_):
    while True:
        await node.spend(10**17)


async def sleeps_forever(node, *_):
    await node.sleep(1e30)


async def sends_forever(node, channel):
    while True:
        await channel.send(np.zeros(10**4))


@pytest.mark.parametrize("run_ahead", [True, False])
@pytest.mark.parametrize("function", [forever, sleeps_forever, sends_forever])
def test_ticks_never_wrap(function, run_ahead):
    async def sink(node, channel):
        async for _ in channel:
            pass

    system = System(plain({"latency": "1e8 s"}), run_ahead=run_ahead)
    channel = system.channel(0, 1)
    system.start(0, function, channel)
    system.start(1, sink, channel)
    with pytest.raises(SimulationError, match=r"too long.* stops at 4\.612e\+09 s"):
        system.run()


def test_a_long_transfer_with_a_short_tick_is_exact():
    framing = [{"rate": "1 MB/s", "one_way": 8.0000001, "both_ways": 12.0000007}]
    system = System(plain({"rate": "1 MB/s", "framing": framing}))
    size = 10**7
    for source in 0, 1:
        channel = system.channel(source, 1 - source)
        system.start(source, sender, channel, np.zeros(size, np.uint8))
        system.start(1 - source, receiver, channel)
    record = system.run()
    assert record.ticks * 8 * 10**13 == size * 120000007 * system.machine.ticks_a_second
    assert_balanced(record)


def test_progress_is_reported_by_an_actor_that_never_waits():
    async def stepper(node):
        for _ in range(100_000):
            await node.spend(1000)

    seen = []
    system = System(plain(), progress=seen.append)
    system.start(0, stepper)
    system.run()
    assert len(seen) > 2
    assert seen == sorted(seen)
    assert 0.05 < seen[-1] <= 0.1


def test_ctrl_c_stops_a_run_that_stays_in_the_core():
    def interrupt(seconds):
        if seconds > 1e-4:
            signal.raise_signal(signal.SIGINT)

    system = System(plain(processor={"scheduler": {"slice": 1}}), progress=interrupt)
    for name in "ab":
        system.start(0, computer, 10**15, name=name)
    with pytest.raises(KeyboardInterrupt):
        system.run()


def test_the_engine_has_no_circle_of_imports():
    root = Path(archsim.__file__).parents[1]
    imports = {}
    for file in (root / "archsim/engine").rglob("[!_]*.py"):
        module = ".".join(file.relative_to(root).with_suffix("").parts)
        imports[module] = {
            name
            for node in ast.walk(ast.parse(file.read_text()))
            if isinstance(node, ast.ImportFrom)
            for name in (node.module, *(f"{node.module}.{each.name}" for each in node.names))
        }
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > len(imports)
    for module, names in imports.items():
        if ".core." in module:  # its cache is keyed on its own folder alone
            assert all(".core." in name for name in names if name.startswith("archsim"))
