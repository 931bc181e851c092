"""Small machines on which times can be worked by hand, and the actors that tests share."""

import archsim
from archsim import System


def plain(link=None, processor=(), **keys):
    """A machine with 1 ns cycles and free messages, whose links take 10 ns a byte."""
    processor = {"clock": "1 GHz", "costs": {"mul": 2, "add": 1, "other": 0}, **dict(processor)}
    keys = keys or {"nodes": 2}
    return archsim.machine(processor=processor, link={"rate": "100 MB/s", **(link or {})}, **keys)


def both_ways(build, machine):
    """Run with and without running ahead, check that they agree, and return one record."""
    systems = [System(machine, run_ahead=ahead) for ahead in (False, True)]
    for system in systems:
        build(system)
        system.run()
        assert_balanced(system.record)
    assert outcome(systems[0].record) == outcome(systems[1].record)
    return systems[1].record


def outcome(record):
    """Everything that a run reports, in a form that does not depend on the order of creation."""
    return {
        "ticks": record.ticks,
        "ends": sorted(
            (actor.place, actor.name, actor.end, repr(actor.result)) for actor in record.actors
        ),
        "states": [node.states for node in record.nodes],
        "traffic": [(node.bytes_sent, node.bytes_received) for node in record.nodes],
        "links": {(link.source, link.target): link for link in record.links},
    }


def assert_balanced(record):
    for node in record.nodes:
        assert min(node.states.values()) >= 0
        assert sum(node.states.values()) == record.ticks * node.lanes
    assert all(0 <= link.busy <= record.ticks for link in record.links)
    sent = sum(node.bytes_sent for node in record.nodes)
    assert sent == sum(node.bytes_received for node in record.nodes)
    path = record.critical_path()
    if path is not None:
        assert [0, *(span.end for span in path)] == [*(span.start for span in path), record.ticks]


def ends(record):
    """When each actor finished, by name, in ticks."""
    return {actor.name: actor.end for actor in record.actors}


def nanoseconds(node):
    """An actor's time, which on a plain machine is also its ticks."""
    return round(node.time * 1e9)


async def sender(node, channel, *values):
    for value in values:
        await channel.send(value)


async def late_sender(node, channel, delay, *values):
    await node.sleep(f"{delay} cycles")
    await sender(node, channel, *values)


async def receiver(node, channel, count=1, after=0):
    await node.spend(after)
    return [await channel.receive() for _ in range(count)]


async def computer(node, cycles, after=0):
    if after:
        await node.sleep(f"{after} cycles")
    await node.spend(cycles)
