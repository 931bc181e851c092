"""SimPy's processes, resources and events on the machine's time line."""

import pytest
import simpy
from rigs import both_ways, computer, ends, nanoseconds, plain, receiver

import archsim
from archsim import InputError, SimulationError, System

NS = 1e-9


def test_an_actor_waits_for_an_event_and_gets_its_value():
    async def waiter(node, system):
        await node.spend(100)
        value = await node.wait(system.environment.timeout(250 * NS, "rung"))
        return value, nanoseconds(node), system.environment.now == node.time

    record = both_ways(lambda system: system.start(0, waiter, system), plain())
    assert record.actors[0].result == ("rung", 350, True)
    assert record.nodes[0].states["waiting"] == 250
    assert [span.what for span in record.critical_path()] == ["declared", "SimPy event"]


@pytest.mark.parametrize("is_asked_for_early", [True, False])
def test_actors_and_processes_queue_for_a_resource_in_order_of_time(is_asked_for_early):
    def build(system):
        made = []

        def visitor(environment, bus):
            yield environment.timeout(200 * NS - environment.now)
            with bus.request() as turn:
                yield turn
                yield environment.timeout(1000 * NS)

        def shared_bus():
            environment = system.environment
            if not made:
                made.append(simpy.Resource(environment))
                environment.process(visitor(environment, made[0]))
            return made[0]

        async def user(node, delay):
            await node.spend(delay)
            with shared_bus().request() as turn:
                await node.wait(turn)
                await node.spend(500)

        if is_asked_for_early:
            shared_bus()
        system.start(0, user, 300, name="late")
        system.start(1, user, 100, name="early")

    assert ends(both_ways(build, plain())) == {"early": 600, "late": 2100}


def test_a_process_sees_what_an_actor_does_when_it_does_it():
    async def producer(node, store):
        for cycles in 10, 20, 30:
            await node.spend(cycles)
            store.put(cycles)

    def consumer(environment, store):
        while True:
            value = yield store.get()
            seen.append((value, round(environment.now / NS)))

    system, seen = System(plain()), []
    store = simpy.Store(system.environment)
    system.environment.process(consumer(system.environment, store))
    system.start(0, producer, store)
    assert system.run().cycles == 60
    assert seen == [(10, 10), (20, 30), (30, 60)]


def test_the_processor_is_free_while_an_actor_waits():
    async def waiter(node, environment):
        await node.wait(environment.timeout(100 * NS))
        await node.spend(10)

    def build(system):
        system.start(0, waiter, system.environment, priority="high")
        system.start(0, computer, 150)

    assert ends(both_ways(build, plain())) == {"waiter": 110, "computer": 160}


@pytest.mark.parametrize(("delays", "ticks"), [([0.1, 0.2], 3), ([0.1] * 10, 10), ([0.201], 3)])
def test_an_event_is_seen_at_the_first_tick_that_is_not_before_it(delays, ticks):
    def steps(environment):
        for delay in delays:
            yield environment.timeout(delay)

    async def waiter(node, event):
        await node.wait(event)
        await node.wait(event)  # which has now been processed

    system = System(plain({"rate": None}, {"clock": "10 Hz"}))
    system.start(0, waiter, system.environment.process(steps(system.environment)))
    assert system.run().ticks == ticks


def ticker(environment):
    while True:
        yield environment.timeout(NS)


def failure(function, *processes):
    system = System(plain())
    for process in processes:
        system.environment.process(process(system.environment))
    channel = system.channel(0, 1, name="onward")
    system.start(0, function, system.environment, channel)
    system.start(1, receiver, channel)
    with pytest.raises((SimulationError, InputError)) as error:
        system.run()
    return str(error.value)


async def starved(node, environment, channel):
    await channel.send(await node.wait(simpy.Store(environment).get()))


def test_a_deadlock_names_the_event():
    assert "starved on node 0 (test_simpy.py, line" in failure(starved)
    assert "waits for a SimPy event (StoreGet of a Store)" in failure(starved)


def test_a_process_that_goes_on_for_ever_hides_no_deadlock(monkeypatch):
    async def quitter(node, environment, channel):
        pass

    monkeypatch.setattr("archsim.engine.diagnosis.STEPS_WITHOUT_PROGRESS", 1000)
    assert "waits for a SimPy event (StoreGet of a Store)" in failure(starved, ticker)
    assert "waits to receive on channel onward, for quitter" in failure(quitter, ticker)


def test_an_actor_may_wait_for_a_process_of_many_steps(monkeypatch):
    def long(environment):
        for _ in range(50_000):
            yield environment.timeout(NS)

    async def waiter(node, environment):
        await node.wait(environment.process(long(environment)))

    monkeypatch.setattr("archsim.engine.diagnosis.STEPS_WITHOUT_PROGRESS", 1000)
    system = System(plain())
    system.start(0, waiter, system.environment)
    assert system.run().cycles == 50_000


def broken(environment):
    yield environment.timeout(5 * NS)
    raise KeyError("lost")


def test_a_failure_reaches_the_actor_that_waits_or_else_the_run():
    async def catcher(node, environment):
        try:
            await node.wait(environment.process(broken(environment)))
        except KeyError:
            return nanoseconds(node)

    system = System(plain())
    started = system.start(0, catcher, system.environment)
    system.run()
    assert started.result == 5
    message = failure(starved, broken)
    assert message.startswith("a SimPy process failed at 5e-09 s: KeyError: 'lost'")
    assert "test_simpy.py, line" in message


def test_misuse_is_refused():
    async def stranger(node, environment, channel):
        await node.wait(simpy.Environment().timeout(1))

    assert "takes an event of system.environment" in failure(stranger)
    with pytest.raises(InputError, match=r"system\.run\(\) runs this environment"):
        System(plain()).environment.run(until=1)


def test_a_tie_for_a_resource_does_not_depend_on_running_ahead():
    async def user(node, environment, disk):
        if node.index:
            await node.spend(100)
            await node.spend(100)
        else:
            await node.sleep("200 cycles")
        with disk.request() as turn:
            await node.wait(turn)
            await node.wait(environment.timeout(0.01))
        return node.time

    def ends(run_ahead):
        system = System(archsim.machine("t800-grid"), run_ahead=run_ahead)
        disk = simpy.Resource(system.environment)
        users = [system.start(n, user, system.environment, disk) for n in (0, 1)]
        system.run()
        return [each.result for each in users]

    assert ends(True) == ends(False)


def test_a_deadlock_over_two_resources_names_both_actors():
    async def user(node, first, second):
        await node.wait(first.request())
        await node.spend(10)
        await node.wait(second.request())

    system = System(archsim.machine("t800-grid"))
    one, other = (simpy.Resource(system.environment) for _ in range(2))
    system.start(0, user, one, other)
    system.start(1, user, other, one)
    with pytest.raises(archsim.SimulationError, match=r"(?s)user on node 0.*user on node 1"):
        system.run()
