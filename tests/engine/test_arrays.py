"""Actor arrays, against one ordinary actor a lane and against schedules worked by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rigs import assert_balanced, both_ways, nanoseconds, plain

from archsim import InputError, PerLane, SharedUnits, System, kernel

WAVES, FAN_IN = 3, 2


@kernel
def fold(values):
    """Takes longer on some data than on other."""
    total = values[0] + values[1]
    while total > 3.0:
        total = total * 0.5
    return total


async def cell(node, inputs, output):
    for _ in range(WAVES):
        await output.send(await node.run(fold, await inputs.receive()))


class Bundle:
    """Ordinary channels, with the two calls that a cell makes. None stands for a tie to zero."""

    def __init__(self, channels):
        self.channels = channels

    async def send(self, value):
        await self.node.parallel(send=dict.fromkeys(self.channels, value))

    async def receive(self):
        values = iter(await self.node.parallel(receive=[c for c in self.channels if c]))
        return np.array([next(values) if channel else 0.0 for channel in self.channels])


async def on_its_own(node, inputs, output):
    inputs.node = output.node = node
    await cell(node, inputs, output)


class Recorded:
    def __init__(self, values=()):
        self.values = list(values)

    async def send(self, value):
        self.values.append(getattr(value, "values", value))

    async def receive(self):
        return self.values.pop(0)


def lane_ends(record):
    return [end for actor in record.actors for end in actor.lane_ends]


def wired(**keys):
    return plain({"rate": None, "latency": "5 ns"}, topology="crossbar", **keys)


@given(st.data())
def test_an_array_gives_the_result_of_one_actor_each(data):
    lower, upper = data.draw(st.integers(1, 4)), data.draw(st.integers(1, 4))
    rng = np.random.default_rng(data.draw(st.integers(0, 999)))
    pixels, index = (
        rng.exponential(20, (WAVES, lower, FAN_IN)),
        rng.integers(-1, lower, (upper, FAN_IN)),
    )

    arrays = System(plain({"rate": None, "latency": "10 ns"}, nodes=1))
    banks, top = (arrays.bank("lower", lower), arrays.bank("upper", upper)), Recorded()
    output = arrays.outputs(banks[0])
    arrays.start(banks[0], cell, Recorded(map(PerLane, pixels)), output)
    arrays.start(banks[1], cell, arrays.taps([output], banks[1], index), top)
    together = arrays.run()

    actors = System(wired(nodes=lower + upper))  # two hops of 5 ns, through the switch
    outboxes, tops = [Bundle([]) for _ in range(lower)], [Recorded() for _ in range(upper)]
    for k, outbox in enumerate(outboxes):
        actors.start(k, on_its_own, Recorded(pixels[:, k]), outbox)
    for k, sources in enumerate(index.tolist()):
        wires = [actors.channel(s, lower + k, capacity=WAVES) if s >= 0 else None for s in sources]
        for source, wire in zip(sources, wires, strict=True):
            if wire:
                outboxes[source].channels.append(wire)
        actors.start(lower + k, on_its_own, Bundle(wires), tops[k])
    apart = actors.run()

    assert_balanced(together)
    assert np.array_equal(top.values, np.transpose([each.values for each in tops]))
    assert lane_ends(together) == [actor.end for actor in apart.actors]
    assert (together.messages, together.work.counts) == (apart.messages, apart.work.counts)
    for state in "computing", "communicating", "waiting", "idle":
        in_banks = sum(bank.states[state] for bank in together.banks)
        assert in_banks == sum(node.states[state] for node in apart.nodes)


@kernel
def three_products(x):
    return x * x + x * 2.0 + x * 3.0


def ends_with(multipliers, adders):
    """Three cells, in two banks, each make two calls of 6 ns multiplying and 2 ns adding."""

    async def twice(node, delays):
        await node.spend(np.array(delays))
        for _ in range(2):
            await node.run(three_products, 1.0)

    system, units = System(plain(nodes=1)), SharedUnits("level", multipliers, adders)
    for name, delays in ("a", [1, 0]), ("b", [20]):
        system.start(system.bank(name, len(delays), units=units), twice, delays)
    assert_balanced(system.run())
    return lane_ends(system.record)


def test_cells_queue_for_one_multiplier_in_order_of_arrival():
    # It serves cell 1 from 0, cell 0 from 6 and cell 2 from 20; then again from 26, 32 and 38.
    assert ends_with(1, None) == [40, 34, 46]


def test_a_unit_for_every_cell_is_no_limit():
    assert ends_with(3, 3) == ends_with(None, 50) == [17, 16, 36]


def test_banks_that_share_units_may_make_different_numbers_of_calls():
    async def calls(node, count):
        for _ in range(count):
            await node.run(three_products, 1.0)

    system, units = System(plain(nodes=1)), SharedUnits("level", 1, None)
    for count in 1, 3:
        system.start(system.bank(str(count), 1, units=units), calls, count)
    assert lane_ends(system.run()) == [6 + 2, 6 + 3 * (6 + 2)]


def test_a_reader_waits_for_wires_to_close_and_for_every_source_that_it_lists():
    async def source(node, outputs, delay):
        await node.spend(delay)
        await outputs.send(np.ones(1))
        await node.spend(delay)
        await outputs.close()

    async def reader(node, taps):
        return [nanoseconds(node) async for _ in taps]

    async def relay(lanes, taps, outputs):
        async for values in taps:
            await outputs.send(values)
        await outputs.close()

    def build(system):
        relayed = []
        for node, delay in enumerate([10, 500]):
            feed, bank = system.outputs(node, 1), system.bank(f"relay {node}", 1)
            relayed.append(system.outputs(bank))
            system.start(node, source, feed, delay)
            system.start(bank, relay, system.taps([feed], bank, np.array([0])), relayed[-1])
        system.start(2, reader, system.taps(relayed, 2, np.array([0])))

    last = both_ways(build, wired(nodes=3)).actors[2]
    assert (last.result, last.end) == ([500], 1000)


def test_wires_cannot_join_two_ordinary_nodes():
    system = System(wired(nodes=3))
    with pytest.raises(InputError, match="join node 0 to node 2 by a channel"):
        system.taps([system.outputs(0, 1)], 2, np.array([0]))
