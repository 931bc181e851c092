"""A run that cannot finish is an error that says why."""

import asyncio
import inspect

import pytest
from rigs import plain, receiver, sender

from archsim import SimulationError, System, kernel


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return first + next(k for k, line in enumerate(lines) if text in line)


def failure(*functions, capacity=0):
    """Run a function on each node of a ring, with its inbox and outbox, and return the error."""
    system = System(plain(topology="ring", nodes=len(functions)))
    count = len(functions)
    into = [
        system.channel((k - 1) % count, k, capacity=capacity, name=f"to-{k}") for k in range(count)
    ]
    for k, function in enumerate(functions):
        system.start(k, function, into[k], into[(k + 1) % count])
    with pytest.raises(SimulationError) as error:
        system.run()
    return str(error.value)


async def listener(node, inbox, outbox):
    await node.spend(250)
    await outbox.send(await inbox.receive())


async def quitter(node, inbox, outbox):
    pass


def test_a_deadlock_names_its_cycle():
    line = line_of(listener, "receive")
    assert failure(listener, listener).splitlines() == [
        "deadlock at 2.5e-07 s, with 2 of 2 actors blocked, in this cycle:",
        f"  listener on node 0 (test_diagnosis.py, line {line}) waits to receive on channel to-0, "
        "for listener on node 1",
        f"  listener on node 1 (test_diagnosis.py, line {line}) waits to receive on channel to-1, "
        "for listener on node 0",
    ]


def test_a_long_cycle_is_cut_short():
    message = failure(*[listener] * 100)
    assert len(message.splitlines()) == 13
    assert "and so on through 89 more" in message


def test_waiting_for_an_actor_that_has_finished_says_so():
    assert "for quitter on node 1, which has finished" in failure(listener, quitter)


def test_an_exception_carries_its_node_time_and_line():
    async def divider(node, inbox, outbox):
        await node.spend(1500)
        return 1 / (node.index - 1)

    message = failure(divider, divider)
    assert message.startswith("divider on node 1 failed at 1.5e-06 s: ZeroDivisionError")
    assert f"line {line_of(divider, 'return')}" in message


async def forgets_send(node, inbox, outbox):
    outbox.send(1)
    await node.spend(1)


async def forgets_spend(node, inbox, outbox):
    node.spend(100)
    await outbox.send(1)


async def forgets_receive(node, inbox, outbox):
    value = inbox.receive()
    await node.spend(1)
    await outbox.send(value + 1)


async def forgets_and_ignores(node, inbox, outbox):
    ignored = node.spend(5)  # noqa: F841
    await outbox.send(1)


async def taker(node, inbox, outbox):
    await inbox.receive()


@pytest.mark.parametrize(
    ("function", "call"),
    [
        (forgets_send, "send"),
        (forgets_spend, "spend"),
        (forgets_receive, "receive"),
        (forgets_and_ignores, "spend"),
    ],
)
def test_a_call_that_is_never_awaited_is_an_error_naming_its_line(function, call):
    line = line_of(function, f".{call}(")
    assert f"line {line}: a call to {call} was never awaited" in failure(function, taker)


def test_a_message_that_is_never_received_is_an_error():
    async def talker(node, inbox, outbox):
        await sender(node, outbox, 1, 2, 3)

    assert (
        failure(talker, taker, capacity=5) == "messages were never received:\n  2 on channel to-1"
    )


def test_a_run_that_makes_no_progress_stops(monkeypatch):
    async def poller(node, inbox, outbox):
        while (await node.choose([inbox], timeout="1 us"))[0] is None:
            pass

    async def spinner(node, inbox, outbox):
        while True:
            await node.spend(0)

    async def sleeper(node, inbox, outbox):
        while True:
            await node.sleep("1 us")

    monkeypatch.setattr("archsim.engine.diagnosis.STEPS_WITHOUT_PROGRESS", 1000)
    for function in poller, spinner, sleeper:
        message = failure(function, quitter)
        assert "no progress" in message
        assert f"{function.__name__} on node 0 (test_diagnosis.py, line" in message


def test_each_end_of_a_channel_has_one_actor_on_its_own_node():
    async def backwards(node, inbox, outbox):
        await inbox.send(1)

    assert "only an actor on node 1 can send on channel to-0" in failure(backwards, quitter)
    system = System(plain())
    channel = system.channel(0, 1)
    system.start(0, sender, channel, 1, name="one")
    system.start(0, sender, channel, 2, name="two")
    system.start(1, receiver, channel, 2)
    with pytest.raises(SimulationError, match="one on node 0 already uses this end"):
        system.run()


def test_a_daemon_may_not_be_left_sending():
    system = System(plain())
    system.start(0, sender, system.channel(0, 1, name="out"), "", daemon=True)
    with pytest.raises(SimulationError, match="never received:\n  1 on channel out"):
        system.run()


def test_a_daemon_may_be_left_waiting():
    system = System(plain())
    channel = system.channel(0, 1)
    system.start(0, sender, channel, 1)
    system.start(1, receiver, channel, 5, daemon=True)
    assert system.run().cycles == 40


@kernel
def double(x):
    return 2.0 * x


async def calls_a_kernel_itself(node, inbox, outbox):
    double(1.0)


async def uses_asyncio(node, inbox, outbox):
    await asyncio.sleep(0.1)


async def loops_over_an_open_channel(node, inbox, outbox):
    async for _ in inbox:
        pass


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (calls_a_kernel_itself, "await node.run(double, ...)"),
        (uses_asyncio, "wait with node.sleep"),
        (loops_over_an_open_channel, "without calling close()"),
    ],
)
def test_a_common_mistake_gets_its_remedy(function, advice):
    assert advice in failure(function, quitter)


def test_unused_time_outs_do_not_pile_up():
    async def patient(node, channel):
        for _ in range(500):
            await node.choose([channel], timeout="1 s")
        return node._core.clock["events"]

    system = System(plain())
    channel = system.channel(0, 1)
    system.start(0, sender, channel, *range(500))
    chooser = system.start(1, patient, channel)
    system.run()
    assert chooser.result < 5
