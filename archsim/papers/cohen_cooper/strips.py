"""An image in strips of rows, one to a node, with real messages beneath `Peers`."""

from collections.abc import Awaitable, Callable, Sequence
from itertools import pairwise

import numpy as np

from archsim.counting import Array, kernel
from archsim.engine import Actor, Group, System
from archsim.segmentation.fields import Band, Peers

UP, DOWN = -1, 1

# Takes a node, a band, its peers and its rows of each array, and returns the band's own labels.
BandTask = Callable[..., Awaitable[Array]]


@kernel
def plus(a: int, b: int) -> int:
    """Add two strips' counts."""
    return a + b


class Strips:
    """Runs a task on each band, with consecutive bands on nodes that are close.

    This starts an actor on every node but the root, whose own actor must call `label` once.
    """

    def __init__(self, system: System, bands: Sequence[Band], task: BandTask) -> None:
        self.bands = bands
        self.task = task
        nodes = system.machine.workers[: len(bands)]
        self.with_root = Group(system, nodes)
        # The bottom strip ends each sum in row order, so it is the one to announce totals.
        self.among_strips = Group(system, nodes, root=nodes[-1])
        self.channels = {
            (source, target): system.channel(
                nodes[source], nodes[target], name=f"strip {source} to strip {target}"
            )
            for above, below in pairwise(range(len(nodes)))
            for source, target in ((above, below), (below, above))
        }
        for node in self.with_root.nodes[1:]:
            system.start(node, self.label, name=f"strip {self.with_root.position[node]}")

    async def label(self, node: Actor, arrays: Sequence[Array] = ()) -> Array | None:
        """Scatter the root's arrays, work on a strip if this node has one, and gather labels.

        Only the root gives `arrays`, and only the root gets the labels back.
        """
        group = self.with_root
        strip = group.position.get(node.index)  # a host has none
        parts = None
        if arrays:
            parts = [[array[band.held] for array in arrays] for band in self.bands]
        with node.phase("distribute"):
            rows = await group.scatter(node, parts)
            labels = None
            if strip is not None:
                peers = Neighbours(self, node, strip)
                labels = await self.task(node, self.bands[strip], peers, *rows)
            gathered = await group.gather(node, labels)
        return np.vstack(gathered) if gathered else None


class Neighbours(Peers):
    """One strip's view of the others. Each method does by messages what `Peers` describes."""

    def __init__(self, strips: Strips, node: Actor, strip: int) -> None:
        self.node = node
        self.group = strips.among_strips
        sides = [side for side in (UP, DOWN) if 0 <= strip + side < len(strips.bands)]
        self.outgoing = {side: strips.channels[strip, strip + side] for side in sides}
        self.incoming = {side: strips.channels[strip + side, strip] for side in sides}

    async def exchange(self, labels: Array, band: Band) -> None:
        own = labels[band.own]
        edges = {UP: own[: band.halo], DOWN: own[-band.halo :]}
        halos = {UP: labels[: band.own.start], DOWN: labels[band.own.stop :]}
        with self.node.phase("halo"):
            sends = {channel: edges[side] for side, channel in self.outgoing.items()}
            received = await self.node.parallel(send=sends, receive=list(self.incoming.values()))
        for side, rows in zip(self.incoming, received, strict=True):
            halos[side][:] = rows

    async def total(self, count: int) -> int:
        with self.node.phase("convergence"):
            total = await self.group.reduce(self.node, count, plus, any_order=True)
            return int(await self.group.broadcast(self.node, total))

    async def take_sums(self, sums: Array) -> None:
        if UP in self.incoming:
            sums[:] = await self.incoming[UP].receive()

    async def pass_sums(self, sums: Array) -> None:
        if DOWN in self.outgoing:
            await self.outgoing[DOWN].send(sums)
        sums[:] = await self.group.broadcast(self.node, sums)
