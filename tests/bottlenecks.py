"""Workloads that each have one known limit, and that compile no kernel."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

from rigs import plain

import archsim


def bsp(system, loads: list[int], serial: int = 0, nap: int = 0, rounds: int = 1):
    """The root works alone, and then node k spends loads[k] cycles; then they all meet."""
    group = archsim.Group(system)

    async def member(node):
        for _ in range(rounds):
            if node.index == system.machine.root:
                with node.phase("set up"):
                    await node.spend(serial)
                    await node.sleep(f"{nap} cycles")
            await group.broadcast(node, 1)
            with node.phase("work"):
                await node.spend(loads[node.index % len(loads)])
            await group.gather(node, 1)

    for node in group.nodes:
        system.start(node, member)
    system.run()
    return {"total": sum(loads)}


def relay(system, words: int = 1, cycles: int = 0, messages: int = 1, direct: bool = False):
    """Messages pass down the chain of workers, or from its first straight to its last."""
    chain = system.machine.workers
    chain = [chain[0], chain[-1]] if direct else chain
    links = [None, *map(system.channel, chain, chain[1:]), None]

    async def stage(node, inbox, outbox):
        for _ in range(messages):
            if inbox:
                await inbox.receive()
            await node.spend(cycles)
            if outbox:
                await outbox.send([0] * words)

    for node, (inbox, outbox) in zip(chain, pairwise(links), strict=True):
        system.start(node, stage, inbox, outbox)
    system.run()


def giving(**outputs):
    """Return a workload that spends 10 cycles and returns these outputs."""

    def workload(system):
        system.start(0, archsim.Actor.spend, 10)
        system.run()
        return outputs

    return workload


class Case(NamedTuple):
    limit: str
    workload: Callable
    machine: dict
    keys: dict


FOUR = {"nodes": 4}
LINE = {"nodes": 4, "topology": "pipeline"}
COSTLY = {"processor": {"messages": {"start": 500, "forward": 5000}}}
LIMITS = {
    "balanced": Case("computing", bsp, FOUR, {"loads": [100_000]}),
    "one processor": Case("computing", bsp, {"nodes": 1}, {"loads": [1000], "serial": 10}),
    "imbalance": Case("imbalance", bsp, FOUR, {"loads": [10_000, 10_000, 90_000, 10_000]}),
    "mild imbalance": Case("imbalance", bsp, FOUR, {"loads": [60_000, 60_000, 100_000, 60_000]}),
    "idle": Case("idle processors", bsp, FOUR, {"loads": [0, 50_000, 0, 0]}),
    "serial": Case("serial phase", bsp, FOUR, {"loads": [10_000], "serial": 90_000}),
    "bandwidth": Case("links", relay, FOUR, {"words": 1000, "cycles": 100, "messages": 20}),
    "saturated": Case("links", relay, {"nodes": 2}, {"words": 1000, "cycles": 100, "messages": 20}),
    "latency": Case(
        "links", bsp, FOUR | {"link": {"latency": "9 us"}}, {"loads": [100], "rounds": 9}
    ),
    "overhead": Case("message overhead", relay, FOUR | COSTLY, {"cycles": 10, "messages": 50}),
    "forwarding": Case("message overhead", relay, LINE | COSTLY, {"messages": 50, "direct": True}),
    "dependencies": Case("dependencies", relay, FOUR, {"cycles": 50_000}),
    "timers": Case("timers", bsp, FOUR, {"loads": [1000], "nap": 90_000}),
    "nothing": Case("nothing", bsp, {"nodes": 1}, {"loads": [0]}),
}


def run_case(name, **options):
    case = LIMITS[name]
    return archsim.run(case.workload, plain(**case.machine), **case.keys, **options)
