"""Nodes and lanes share no array, and a node's memory is what it holds."""

import dataclasses
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest
from rigs import plain, receiver, sender

import archsim
from archsim import Group, InputError, PerLane, SimulationError, System, kernel


@kernel
def total(x):
    result = 0.0
    for value in x:
        result += value
    return result


@kernel
def fill(x, value):
    for i in range(len(x)):
        x[i] = value


class Pair(NamedTuple):
    name: str
    values: np.ndarray


@dataclasses.dataclass(frozen=True)
class Box:
    values: np.ndarray


WRAPPINGS = {
    "bare": (lambda x: x, lambda x: x),
    "view": (lambda x: x[::-1], lambda x: x),
    "list": (lambda x: [1, [x]], lambda x: x[1][0]),
    "named tuple": (lambda x: Pair("a", x), lambda x: x.values),
    "dict": (lambda x: {"x": x}, lambda x: x["x"]),
    "dataclass": (Box, lambda x: x.values),
    "partial": (lambda x: partial(np.asarray, a=x), lambda x: x()),
}


def run(starts, nodes=4):
    system = System(plain(nodes=nodes))
    started = [system.start(*start) for start in starts]
    system.run()
    return [actor.result for actor in started]


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_an_array_given_to_several_nodes_carries_nothing(wrapping):
    wrap, unwrap = WRAPPINGS[wrapping]

    async def scribbler(node, given):
        before = unwrap(given).sum()
        await node.run(fill, unwrap(given), node.index + 1.0)
        await node.sleep(1)
        return before, unwrap(given).sum()

    x = np.zeros(5)
    assert run((node, scribbler, wrap(x)) for node in range(3)) == [(0, 5), (0, 10), (0, 15)]


@pytest.mark.parametrize("wrapping", WRAPPINGS)
@pytest.mark.parametrize("places", [(0, 1, 2), (0, 0, 0)])
def test_an_actor_gets_an_array_as_it_was_at_its_start(wrapping, places):
    wrap, unwrap = WRAPPINGS[wrapping]

    async def reader(node, given):
        return unwrap(given).sum()

    def starts():
        x = np.zeros(4)
        given = wrap(x)
        for value, place in enumerate(places):
            x[:] = value
            yield place, reader, given
        x[:] = np.nan

    assert run(starts()) == [0, 4, 8]


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_the_workload_sees_what_actors_wrote(wrapping):
    wrap, unwrap = WRAPPINGS[wrapping]

    async def writer(node, given):
        await node.run(fill, unwrap(given), node.index + 1.0)

    whole, parts = np.zeros(3), np.zeros((2, 3))
    run([(0, writer, wrap(whole)), (1, writer, wrap(parts[:, 0])), (2, writer, wrap(parts[:, 2]))])
    assert (whole.tolist(), parts.tolist()) == ([1, 1, 1], [[2, 0, 3], [2, 0, 3]])


def test_what_each_node_changed_is_handed_back():
    async def writer(node, results):
        results["grid"][node.index] = 7
        results[node.index] = "done"
        results["log"].append(node.index)
        results["arrays"].append(node.index)

    results = {"grid": np.full(3, np.nan), "log": [], "arrays": [np.ones(1)]}
    run((node, writer, results) for node in range(2))
    assert np.array_equal(results.pop("grid"), [7, 7, np.nan], equal_nan=True)
    assert results == {"log": [0, 1], "arrays": [1, 0, 1], 0: "done", 1: "done"}


def test_actors_on_one_node_share_its_arrays_and_their_overlaps():
    async def writer(node, x):
        x[:] = 1

    async def reader(node, x):
        await node.sleep(1)
        return x.tolist()

    x = np.zeros(4)
    starts = [(0, writer, x[:2]), (0, reader, x[1:]), (1, reader, x)]
    assert run(starts)[1:] == [[1, 0, 0], [0, 0, 0, 0]]


def test_a_view_that_hides_its_owner_carries_nothing():
    async def reader(node, windows):
        await node.sleep(1)
        return windows.sum()

    async def writer(node, x):
        await node.run(fill, x, 1.0)

    x = np.zeros(4)
    windows = np.lib.stride_tricks.sliding_window_view(x, 2)
    assert run([(0, writer, x), (1, reader, windows)]) == [None, 0]


def test_a_long_list_given_to_many_nodes_is_copied_as_it_is_used():
    async def member(node, group, parts):
        parts[node.index][:] = -1
        neighbour = parts[node.index - 1][0]
        return neighbour, (await group.scatter(node, parts))[0], len(parts[:3])

    system = System(plain(nodes=144))
    group = Group(system, range(144))
    x = np.arange(144.0)
    parts = np.array_split(x, 144)
    started = [system.start(node, member, group, parts) for node in group.nodes]
    system.run()
    assert [actor.result for actor in started[1:]] == [(k - 1, k, 3) for k in range(1, 144)]
    assert (x == -1).all()


def test_an_array_too_large_to_copy_for_each_node_is_read_only(monkeypatch):
    async def toucher(node, x, writes):
        if writes:
            x[0] = 1
        return x[0]

    monkeypatch.setattr("archsim.engine.arguments.MAX_COPYING", 10**6)
    x = np.zeros(10**5)
    assert run((node, toucher, x, False) for node in range(2)) == [0, 0]
    with pytest.raises(SimulationError, match="read-only"):
        run((node, toucher, x, True) for node in range(2))


def test_a_change_that_was_too_costly_to_look_for_is_refused(monkeypatch):
    monkeypatch.setattr("archsim.engine.arguments.MAX_LOOKING", 10**5)

    def starts():
        x = np.zeros(10**5)
        for node in range(4):
            x[0] = node == 3
            yield node, receiver, x, 0

    with pytest.raises(InputError, match="given to many actors and then changed"):
        run(starts())


def test_an_argument_may_hold_itself():
    async def reader(node, loop):
        return loop[0].sum()

    loop = [np.ones(2)]
    loop.append(loop)
    assert run((node, reader, loop) for node in range(2)) == [2, 2]


@kernel
def accumulate(state, value):
    state[0] += value
    return state[0]


@kernel
def first(state):
    return state[0]


def on_lanes(function):
    system = System(plain())
    started = system.start(system.bank("cells", 3), function)
    system.run()
    return started.result


def test_each_lane_writes_its_own_copy():
    async def cells(lanes):
        state = np.zeros(2)
        alike = await lanes.run(accumulate, state, 1.0)
        state[0] += 10
        await lanes.run(accumulate, state[1:], PerLane(np.arange(3.0)))
        await lanes.run(accumulate, state, PerLane(np.arange(3.0)))
        return alike, await lanes.run(first, state), await lanes.run(first, state[1:])

    found = [each.values.tolist() for each in on_lanes(cells)]
    assert found == [[1, 1, 1], [11, 12, 13], [0, 1, 2]]


def test_an_array_that_differs_among_lanes_is_changed_only_by_kernels():
    async def cells(lanes):
        state = np.zeros(1)
        await lanes.run(accumulate, state, PerLane(np.arange(3.0)))
        with pytest.raises(ValueError, match="read-only"):
            state[0] = 0
        await lanes.run(fill, state, 5.0)
        state[0] += 1
        return await lanes.run(first, state)

    assert on_lanes(cells).values.tolist() == [6, 6, 6]


def test_a_lane_does_not_see_what_another_writes_in_the_same_call():
    @kernel
    def bump(own, everyone):
        own[0] += 1.0
        return everyone[0, 0]

    async def cells(lanes):
        state = np.zeros((3, 1))
        return await lanes.run(bump, PerLane(state), state)

    assert on_lanes(cells).values.tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    ("value", "size"),
    [(dict.fromkeys(range(1000), 1.0), 8000), (2**10000, 1251), (-(2**63), 4), ({"ab": None}, 3)],
)
def test_every_part_of_a_message_is_counted(value, size):
    system = System(plain())
    channel = system.channel(0, 1)
    system.start(0, sender, channel, value)
    system.start(1, receiver, channel)
    assert system.run().link_bytes == size


@kernel
def with_scratch(length):
    scratch = np.zeros(length)
    return scratch[0]


@kernel
def pair(x, y):
    return x[0] * y[0]


async def by_rows(node, x):
    for row in x:
        await node.run(total, row)


async def by_rows_of_its_own(node, x):
    await by_rows(node, np.ones((20, 100)))


async def allocates(node, x):
    await node.run(with_scratch, 2000)


async def twice(node, x):
    await node.run(pair, x[0], x[0])


async def in_turn(node, x):
    for _ in range(5):
        await node.run(total, np.ones(2000))


async def together(node, x):
    for each in [np.ones(400) for _ in range(5)]:
        await node.run(total, each)


@pytest.mark.parametrize(
    ("function", "arrays", "numbers"),
    [
        (by_rows, 4000, 4),
        (twice, 4000, 4),
        (by_rows_of_its_own, 4000 + 8000, 4),
        (allocates, 4000 + 8000, 8),
        (in_turn, 4000 + 8000, 4),
        (together, 4000 + 8000, 4),
    ],
)
def test_a_node_holds_each_array_once_and_for_as_long_as_it_lives(function, arrays, numbers):
    system = System(plain())
    system.start(0, function, np.ones((10, 100)))
    assert system.run().nodes[0].memory == arrays + numbers


def test_a_part_of_an_array_is_all_that_a_node_holds_of_it():
    x = np.ones((4, 10, 100))

    async def by_closure(node):
        for _ in range(3):
            await by_rows(node, x[node.index])

    system = System(plain(nodes=4))
    for node in 0, 1:
        system.start(node, by_rows, x[node])
        system.start(node + 2, by_closure)
    assert [node.memory for node in system.run().nodes] == [4004] * 4


def test_the_root_of_a_gather_holds_every_part():
    async def member(node, group):
        await group.gather(node, np.ones(1_000_000))

    system = System(archsim.machine("t800-grid"))
    group = Group(system)
    for node in group.nodes:
        system.start(node, member, group)
    with pytest.raises(SimulationError, match="node 0 needs 60,000,000 bytes"):
        system.run()


@pytest.mark.parametrize(
    ("members", "message"), [([0, 1, 1, 2], "node 1 is listed 2 times"), ([0, 7], "no node 7")]
)
def test_a_bad_group_is_refused(members, message):
    with pytest.raises(InputError, match=message):
        Group(System(plain(nodes=4)), members)


def test_a_node_outside_a_group_is_told_so():
    system = System(plain(nodes=4))
    system.start(2, Group(system, [0, 1]).gather, 1)
    with pytest.raises(SimulationError, match="node 2 is not in this group"):
        system.run()


def test_a_channel_belongs_to_one_system():
    system = System(plain())
    system.channel(0, 1)
    system.start(0, sender, System(plain()).channel(0, 1), 1)
    with pytest.raises(SimulationError, match="its own system's actors"):
        system.run()


def test_an_array_and_its_views_on_one_node_are_one_memory():
    async def actor(node, whole, inner, windows):
        whole[:] = 1
        inner += 1
        return windows.sum()

    grid = np.zeros(50_000)
    windows = np.lib.stride_tricks.sliding_window_view(grid, 64)
    system = System(archsim.machine("t800"))
    started = system.start(0, actor, grid, grid[1:-1], windows)
    record = system.run()
    assert (grid[0], grid[1], started.result) == (1, 2, 2 * windows.size - 2)
    assert record.nodes[0].memory == 200_000


def test_windows_of_one_array_on_two_nodes_carry_nothing_and_stay_small():
    async def writer(node, values):
        values[:] = 1

    async def reader(node, windows):
        await node.sleep("1 ms")
        return windows.sum()

    values = np.zeros(50_000)
    system = System(archsim.machine("t800-grid"))
    system.start(0, writer, values)
    started = system.start(1, reader, np.lib.stride_tricks.sliding_window_view(values, 64))
    record = system.run()
    assert (started.result, values.sum(), record.nodes[1].memory) == (0, 50_000, 200_000)


def test_many_nodes_each_set_an_item_of_a_long_list():
    async def actor(node, out):
        out[node.index] = out[node.index] + node.index

    out = [np.ones(2) for _ in range(100)]
    system = System(archsim.machine("t800-grid", nodes=100))
    for node in range(100):
        system.start(node, actor, out)
    system.run()
    assert [each[0] for each in out] == list(range(1, 101))


def test_arrays_in_garbage_do_not_fill_a_node():
    @archsim.kernel
    def first(values):
        return values[0]

    async def actor(node):
        for _ in range(30):
            cycle = [np.zeros(100_000)]
            cycle.append(cycle)
            await node.run(first, cycle[0])

    system = System(archsim.machine("t800", processor={"capacity": "1 MB"}))
    system.start(0, actor)
    assert system.run().nodes[0].memory < 1_000_000


def test_a_parallel_send_that_is_refused_sends_nothing():
    async def retries(node, first, second):
        with pytest.raises(TypeError):
            await node.parallel(send={first: 1, second: {2}})
        await node.parallel(send={first: 5, second: 6})

    async def reads(node, channel):
        return await channel.receive()

    system = System(archsim.machine("t800-grid"))
    channels = [system.channel(0, node) for node in (1, 4)]
    system.start(0, retries, *channels)
    readers = [system.start(node, reads, each) for node, each in zip((1, 4), channels, strict=True)]
    assert system.run().messages == 2
    assert [reader.result for reader in readers] == [5, 6]
