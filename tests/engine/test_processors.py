"""Time on one node, against schedules worked by hand."""

import re
from fractions import Fraction

import numpy as np
import pytest
from rigs import both_ways, computer, ends, plain, receiver, sender

import archsim
from archsim import InputError, SimulationError, System, kernel
from archsim.engine.log import OVERHEAD


@kernel
def dot(x, y):
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


def shared(**scheduler):
    return plain(processor={"scheduler": scheduler}, nodes=1)


def test_counted_and_declared_work_are_kept_apart_by_phase():
    async def worker(node):
        with node.phase("real"):
            total = await node.run(dot, np.ones(5), np.arange(5.0))
        with node.phase("claimed"):
            await node.declare(mul=100)
            await node.declare("1 us", add=3)
        return total

    record = both_ways(lambda system: system.start(0, worker), shared())
    accounts = record.nodes[0].accounts
    assert record.cycles == 5 * (2 + 1) + 100 * 2 + 1000
    assert (record.work.mul, record.work.add, accounts["real"].busy) == (5, 5, 15)
    assert accounts["claimed"].declared == {"mul": 100, "add": 3}
    assert record.actors[0].result == 10


def test_high_priority_pre_empts_low_at_the_cost_of_a_switch():
    def build(system):
        system.start(0, computer, 1000, name="low")
        system.start(0, computer, 200, 300, name="high", priority="high")
        system.start(0, computer, 50, 400, name="higher later", priority="high")

    record = both_ways(build, shared(switch=19))
    assert ends(record) == {"high": 519, "higher later": 569, "low": 1269}


def test_low_priority_actors_take_slices_of_two_periods():
    def build(system):
        system.start(0, computer, 450, name="a")
        system.start(0, computer, 250, name="b")

    # a runs to 200; b to 400, doing 190; a to 600, doing 190; b ends at 670; a has 60 left.
    assert ends(both_ways(build, shared(slice=100, switch=10))) == {"b": 670, "a": 730}
    assert ends(both_ways(build, shared())) == {"a": 450, "b": 700}


def test_an_actor_keeps_its_slice_from_one_call_to_the_next():
    async def stepper(node):
        for _ in range(9):
            await node.spend(50)

    def build(system):
        system.start(0, stepper, name="a")
        system.start(0, computer, 250, name="b")

    assert ends(both_ways(build, shared(slice=100, switch=10))) == {"b": 670, "a": 730}


def test_a_message_within_a_node_costs_its_copy():
    def build(system):
        channel = system.channel(0, 0)
        system.start(0, sender, channel, np.ones(10))
        system.start(0, receiver, channel)

    record = both_ways(build, archsim.machine("t800"))
    assert (record.cycles, record.link_bytes, record.messages) == (23 + 23 + 2 * 10, 0, 1)


def test_a_million_steps_equal_one_long_one():
    async def stepper(node, steps, cycles):
        for _ in range(steps):
            await node.spend(cycles)

    system = System(archsim.machine("t800-grid", processor={"clock": "17.5 MHz"}), spans=None)
    system.start(0, stepper, 10**6, 1, name="many")
    system.start(1, stepper, 1, 10**6, name="one")
    assert system.run().cycles == 10**6
    assert ends(system.record)["many"] == ends(system.record)["one"]


def test_unlike_clocks_do_not_drift():
    mixed = {"1": {"model": "t800-20", "clock": "17.5 MHz"}, "2": "t800-30"}
    system = System(archsim.machine("t800-grid", processors=mixed))
    for node, hertz in enumerate((20 * 10**6, 17_500_000, 30 * 10**6)):
        system.start(node, computer, hertz * 3600)
    actors = system.run().actors
    assert [Fraction(actor.end, system.machine.ticks_a_second) for actor in actors] == [3600] * 3


@pytest.mark.parametrize(
    "gigahertz", [("3", "2.9", "3.1", "2.3"), ("0.02", "0.0333333333333"), ("2.9997", "3.1001")]
)
def test_clocks_with_no_common_tick_run_and_their_rounding_is_stated(gigahertz):
    clocks = [{"clock": f"{each} GHz"} for each in gigahertz]
    others = {str(node): clock for node, clock in enumerate(clocks) if node}
    machine = archsim.machine("t800-grid", processor=clocks[0], processors=others)
    system = System(machine)
    for node in range(len(clocks)):
        system.start(node, computer, 10**9)
    seconds = [Fraction(actor.end, machine.ticks_a_second) for actor in system.run().actors]
    errors = [abs(time * Fraction(rate) - 1) for time, rate in zip(seconds, gigahertz, strict=True)]
    notes = [figure.note for figure in machine.figures if figure.key == "tick"]
    assert errors[0] == 0
    assert max(errors) < 5e-6
    if any(errors):
        assert float(re.search(r"at most (\S+)", notes[0])[1]) >= 0.95 * max(errors)
    for error, clock in zip(errors, clocks, strict=True):
        assert any(clock["clock"] in note for note in notes) == bool(error)


def test_a_clock_that_no_tick_can_count_is_refused_by_name():
    with pytest.raises(InputError, match="the period of 9000000 GHz is too short"):
        archsim.machine("t800-grid", processors={"1": {"clock": "9000000 GHz"}})


@pytest.mark.parametrize("call", ["declare", "sleep"])
@pytest.mark.parametrize(("time", "cycles"), [("20 ns", 400), (7e-8, 1400), ("1.5 cycles", 1500)])
def test_parts_of_a_cycle_add_up(call, time, cycles):
    async def repeater(node):
        for _ in range(1000):
            await getattr(node, call)(time)

    machine = plain(processor={"clock": "20 MHz"})
    assert both_ways(lambda system: system.start(0, repeater), machine).cycles == cycles


def test_data_that_does_not_fit_names_the_node_and_the_amount():
    async def worker(node, x):
        await node.run(dot, x, np.ones(len(x)))

    system = System(archsim.machine("t800-grid", processor={"capacity": "4 KiB"}))
    system.start(2, worker, np.ones(100))
    system.start(5, worker, np.ones(600))
    with pytest.raises(SimulationError, match="node 5 needs 4,804 bytes of memory and has 4 KiB"):
        system.run()


def test_a_switch_is_not_computing():
    def build(system):
        system.start(0, computer, 450, name="a")
        system.start(0, computer, 250, name="b")

    record = both_ways(build, shared(slice=100, switch=10))
    assert record.nodes[0].states == {
        "computing": 700,
        "communicating": 30,
        "waiting": 0,
        "idle": 0,
    }


def test_namesakes_are_ordered_by_their_data_and_not_by_their_creation():
    async def worker(node, job):
        await node.spend(int(job["cycles"][0]))
        return node.time

    def finishes(sizes):
        system = System(shared())
        actors = {n: system.start(0, worker, {"cycles": np.array([n])}) for n in sizes}
        system.run()
        return {n: actor.result for n, actor in actors.items()}

    assert finishes([10, 200, 3000]) == finishes([3000, 10, 200]) == finishes([200, 3000, 10])


def test_a_returned_argument_needs_no_more_memory():
    @kernel
    def same(x):
        return x

    async def worker(node):
        await node.run(same, np.ones(100))

    assert both_ways(lambda system: system.start(0, worker), shared()).nodes[0].memory == 400


@pytest.mark.parametrize(
    ("table", "key", "times"),
    [
        *(("messages", key, 1) for key in ("fork", "choice")),
        *(("messages", key, 2) for key in ("branch", "guard")),
        ("messages", "start", 4),
        ("messages", "copy_word", 3),
        ("scheduler", "timer", 1),
    ],
)
def test_each_overhead_is_charged_as_often_as_it_arises(table, key, times):
    async def talker(node, outboxes, inbox):
        await node.parallel(dict.fromkeys(outboxes, 1))
        await node.sleep(0)
        await node.choose([inbox], timeout="1 s")

    def overhead(cycles):
        system = System(plain(processor={table: {key: cycles}}))
        outboxes, inbox = [system.channel(0, 1, capacity=1) for _ in range(3)], system.channel(1, 0)
        system.start(0, talker, outboxes, inbox)
        system.start(1, sender, inbox, 1)
        for outbox in outboxes:
            system.start(1, receiver, outbox)
        return system.run().nodes[0].accounts["main"].ticks[OVERHEAD]

    assert (overhead(0), overhead(100)) == (0, 100 * times)
