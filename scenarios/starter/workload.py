"""The sum of the squares of many numbers, shared among the nodes. Make it your own."""

import numpy as np

from archsim import Group, System, kernel


@kernel
def sum_of_squares(x):
    """A kernel is plain loops over arrays. archsim counts each operation as it runs."""
    total = 0.0
    for i in range(len(x)):
        total += x[i] * x[i]
    return total


@kernel
def add(a, b):
    return a + b


async def worker(node, group, parts):
    """An actor runs on one node. Only what it awaits takes simulated time."""
    with node.phase("scatter"):
        part = await group.scatter(node, parts)
    with node.phase("square"):
        total = await node.run(sum_of_squares, part)
    with node.phase("reduce"):
        return await group.reduce(node, total, add)


def workload(system: System, numbers: int = 20_000, seed: int = 0):
    """Each parameter is a key of the scenario, and each thing returned is in the result."""
    x = np.random.default_rng(seed).normal(size=numbers)
    group = Group(system, root=0)
    parts = np.array_split(x, len(group.members))
    root, *_ = [system.start(node, worker, group, parts) for node in group.nodes]
    system.run()
    return {"total": root.result, "error": abs(root.result - x @ x)}
