"""Heat in a square plate with one hot edge, by Jacobi's stencil on strips of rows."""

from itertools import pairwise

import numpy as np
from pydantic import PositiveInt

from archsim import Actor, Channel, Group, System, kernel


@kernel
def average(old, new):
    for i in range(1, old.shape[0] - 1):
        for j in range(1, old.shape[1] - 1):
            new[i, j] = 0.25 * (old[i - 1, j] + old[i + 1, j] + old[i, j - 1] + old[i, j + 1])


async def strip(node: Actor, group: Group, halos: dict[tuple[int, int], Channel], parts, steps):
    """Each strip has a row of halo above and below. A host has no strip."""
    with node.phase("distribute"):
        old = await group.scatter(node, parts)
    if old is not None:
        k, new = group.position[node.index], old.copy()
        sides = [side for side in ((k - 1, 1, 0), (k + 1, -2, -1)) if (k, side[0]) in halos]
        for _ in range(steps):
            with node.phase("average"):
                await node.run(average, old, new)
            with node.phase("exchange"):
                rows = await node.parallel(
                    send={halos[k, other]: new[edge] for other, edge, _ in sides},
                    receive=[halos[other, k] for other, _, _ in sides],
                )
            for (_, _, halo), row in zip(sides, rows, strict=True):
                new[halo] = row
            old, new = new, old
    with node.phase("collect"):
        return await group.gather(node, old if old is None else old[1:-1, 1:-1])


def jacobi(system: System, side: PositiveInt = 64, steps: PositiveInt = 50):
    plate = np.zeros((side + 2, side + 2))
    plate[0] = 100
    group = Group(system, system.machine.workers[:side])
    nodes = group.members
    edges = np.linspace(0, side, len(nodes) + 1).astype(int)
    parts = [plate[top : bottom + 2] for top, bottom in pairwise(edges)]
    pairs = [pair for k in range(1, len(nodes)) for pair in ((k - 1, k), (k, k - 1))]
    halos = {(a, b): system.channel(nodes[a], nodes[b]) for a, b in pairs}
    root, *_ = [system.start(node, strip, group, halos, parts, steps) for node in group.nodes]
    system.run()
    temperature = np.vstack(root.result)
    return {"temperature": temperature, "mean_temperature": temperature.mean()}
