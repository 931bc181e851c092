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
            (p.node.place, p.name, p.latest, repr(p.result)) for p in record.system.processes
        ),
        "states": [record.states(node) for node in record.nodes],
        "traffic": record.traffic(),
        "wires": {hop: (w.messages, w.bytes, w.busy) for hop, w in record.system.wires.items()},
    }


def assert_balanced(record):
    for node in record.nodes:
        states = record.states(node)
        assert min(states.values()) >= 0
        assert sum(states.values()) == record.ticks * node.lanes
    assert all(0 <= wire.busy <= record.ticks for wire in record.system.wires.values())
    sent, received = record.traffic()
    assert sum(sent) == sum(received)
    if (path := record.critical_path()) is not None:
        assert [0, *(span.end for span in path)] == [*(span.start for span in path), record.ticks]


def ends(record):
    """When each actor finished, by name, in ticks."""
    return {process.name: process.latest for process in record.system.processes}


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
