"""Runs on T800s in which messages dominate. Release 0.1.0 can run them too.

With no argument, this lists the cases. With one, it prints its messages and its least CPU time.
"""

import json
import sys
import time
from functools import partial

import archsim_peer
import numpy as np

import archsim
from archsim import Group, System

REPEATS = 3


def peer_model(name, a, b, **keys):
    system = System(archsim.machine("t800-grid", **keys))
    archsim_peer.MODELS[name](a, b, system)
    return system.run().messages


def scatter_and_gather(**keys):
    async def member(node, group, parts):
        return await group.gather(node, await group.scatter(node, parts))

    system = System(archsim.machine("t800-grid", **keys))
    group = Group(system)
    parts = [np.ones(16) for _ in group.members]
    for node in group.nodes:
        system.start(node, member, group, parts if node == group.root else None)
    return system.run().messages


def scenario(name, side, **keys):
    overrides = {f"workload.{key}": value for key, value in keys.items()}
    overrides |= {"machine.rows": side, "machine.columns": side}
    return archsim.run(name, overrides=overrides).messages


CASES = {
    "Ring on 4 × 4": partial(peer_model, "ring", 16, 30_000),
    "All-to-all on 7 × 7": partial(peer_model, "alltoall", 7, 5, rows=7, columns=7),
    "Farm on 4 × 4": partial(peer_model, "farm", 15, 8000),
    "Scatter and gather on 64 × 64": partial(scatter_and_gather, rows=64, columns=64),
    "Scatter and gather on a ring of 1,024": partial(
        scatter_and_gather, topology="ring", nodes=1024
    ),
    "`jacobi` on 8 × 8, 500 steps": partial(scenario, "jacobi", 8, steps=500),
    "`systolic` on 32 × 32": partial(scenario, "systolic", 32, size=64),
    "`relaxation` on 4 × 4": partial(scenario, "relaxation", 4),
    "`urban` on 8 × 8": partial(scenario, "urban", 8),
    "`markov-mesh` on 8 × 8, blocks of 2 × 2": partial(scenario, "markov-mesh", 8, block=[2, 2]),
}

if __name__ == "__main__":
    if not sys.argv[1:]:
        print("\n".join(CASES))
        sys.exit()
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        messages = CASES[sys.argv[1]]()
        times.append(time.process_time() - start)
    print(json.dumps([messages, min(times)]))
