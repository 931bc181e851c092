"""Heat in a square plate with one hot edge, by Jacobi's stencil on strips of rows."""

from itertools import pairwise
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from archsim import Actor, Channel, Group, System, kernel

Halos = dict[tuple[int, int], Channel]  # by the strips at their two ends


@kernel
def average(old, new):
    for i in range(1, old.shape[0] - 1):
        for j in range(1, old.shape[1] - 1):
            new[i, j] = 0.25 * (old[i - 1, j] + old[i + 1, j] + old[i, j - 1] + old[i, j + 1])


async def strip(node: Actor, group: Group, halos: Halos, steps: int, parts=None):
    """Update one strip, which has a row of halo above and below. A host has no strip."""
    with node.phase("distribute"):
        old = await group.scatter(node, parts)
    interior = None
    if old is not None:
        me = group.position[node.index]
        above, below = me - 1, me + 1
        neighbours = [other for other in (above, below) if (me, other) in halos]
        edge_row = {above: 1, below: -2}
        halo_row = {above: 0, below: -1}
        new = old.copy()
        for _ in range(steps):
            with node.phase("average"):
                await node.run(average, old, new)
            with node.phase("exchange"):
                rows = await node.parallel(
                    send={halos[me, other]: new[edge_row[other]] for other in neighbours},
                    receive=[halos[other, me] for other in neighbours],
                )
            for other, row in zip(neighbours, rows, strict=True):
                new[halo_row[other]] = row
            old, new = new, old
        interior = old[1:-1, 1:-1]
    with node.phase("collect"):
        return await group.gather(node, interior)


def jacobi(
    system: System, side: Annotated[int, Field(ge=1, le=8192)] = 64, steps: PositiveInt = 50
):
    plate = np.zeros((side + 2, side + 2))
    plate[0] = 100
    group = Group(system, system.machine.workers[:side])
    members = group.members
    edges = np.linspace(0, side, len(members) + 1).astype(int)
    parts = [plate[top : bottom + 2] for top, bottom in pairwise(edges)]
    halos = {}
    for upper, lower in pairwise(range(len(members))):
        halos[upper, lower] = system.channel(members[upper], members[lower])
        halos[lower, upper] = system.channel(members[lower], members[upper])
    root = system.start(group.root, strip, group, halos, steps, parts)
    for node in group.nodes[1:]:
        system.start(node, strip, group, halos, steps)
    system.run()
    temperature = np.vstack(root.result)
    return {"temperature": temperature, "mean_temperature": temperature.mean()}
