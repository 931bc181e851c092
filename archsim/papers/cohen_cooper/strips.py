"""An image in strips of rows, one to a node, with real messages beneath `Peers`."""

from collections.abc import Awaitable, Callable, Sequence
from itertools import pairwise

import numpy as np

from archsim.counting import Array, kernel
from archsim.engine import Actor, Group, System
from archsim.segmentation.fields import Band, Peers

UP, DOWN = -1, 1


@kernel
def plus(a: int, b: int) -> int:
    return a + b


class Strips:
    """`task(node, band, peers, *rows)` returns a band's own labels, from the rows that it holds.

    The root's actor must `label` once. Consecutive strips are on nodes that are close.
    """

    def __init__(
        self, system: System, bands: Sequence[Band], task: Callable[..., Awaitable[Array]]
    ) -> None:
        self.bands, self.task = bands, task
        nodes = system.machine.workers[: len(bands)]
        self.with_root = Group(system, nodes)
        # The bottom strip ends each sum in row order, so it is the one to announce totals.
        self.among = Group(system, nodes, root=nodes[-1])
        self.channels = {
            (k, to): system.channel(nodes[k], nodes[to], name=f"strip {k} to strip {to}")
            for above, below in pairwise(range(len(nodes)))
            for k, to in ((above, below), (below, above))
        }
        for node in self.with_root.nodes[1:]:
            system.start(node, self.label, name=f"strip {self.with_root.position[node]}")

    async def label(self, node: Actor, *arrays: Array) -> Array | None:
        """Scatter the root's arrays, work on a strip if this node has one, and gather labels."""
        group, labels = self.with_root, None
        with node.phase("distribute"):
            parts = [[a[band.held] for a in arrays] for band in self.bands] if arrays else None
            rows = await group.scatter(node, parts)
            if (k := group.position.get(node.index)) is not None:
                labels = await self.task(node, self.bands[k], Neighbours(self, node, k), *rows)
            strips = await group.gather(node, labels)
        return np.vstack(strips) if strips else None


class Neighbours(Peers):
    """Strip k's view of the others."""

    def __init__(self, strips: Strips, node: Actor, k: int) -> None:
        self.node, self.group = node, strips.among
        sides = [side for side in (UP, DOWN) if 0 <= k + side < len(strips.bands)]
        self.out = {side: strips.channels[k, k + side] for side in sides}
        self.into = {side: strips.channels[k + side, k] for side in sides}

    async def exchange(self, labels: Array, band: Band) -> None:
        own = labels[band.own]
        edges = {UP: own[: band.halo], DOWN: own[-band.halo :]}
        halos = {UP: labels[: band.own.start], DOWN: labels[band.own.stop :]}
        with self.node.phase("halo"):
            sends = {channel: edges[side] for side, channel in self.out.items()}
            received = await self.node.parallel(send=sends, receive=list(self.into.values()))
        for side, rows in zip(self.into, received, strict=True):
            halos[side][:] = rows

    async def total(self, count: int) -> int:
        with self.node.phase("convergence"):
            total = await self.group.reduce(self.node, count, plus, any_order=True)
            return int(await self.group.broadcast(self.node, total))

    async def take_sums(self, sums: Array) -> None:
        if UP in self.into:
            sums[:] = await self.into[UP].receive()

    async def pass_sums(self, sums: Array) -> None:
        if DOWN in self.out:
            await self.out[DOWN].send(sums)
        sums[:] = await self.group.broadcast(self.node, sums)
