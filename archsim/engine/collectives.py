"""Broadcast, scatter, gather and reduce, on any topology, with real messages beneath them."""

from collections.abc import Sequence
from typing import Any

from archsim.counting import Kernel
from archsim.engine.actors import Actor
from archsim.engine.channels import Channel
from archsim.engine.system import System
from archsim.hardware import SWITCH


class Group:
    """One actor on each of some nodes, all of which make the same calls in the same order.

    The root is the machine's unless given. It takes part in every call, and has a share of the data
    only if it is one of the `members`: a host is not.
    """

    def __init__(
        self, system: System, members: Sequence[int] | None = None, root: int | None = None
    ):
        machine = system.machine
        self.members = machine.workers if members is None else list(members)
        self.root = machine.root if root is None else root
        others = [member for member in self.members if member != self.root]
        self.nodes = [self.root, *others]
        self.position = {member: position for position, member in enumerate(self.members)}
        self._out = {node: system.channel(self.root, node) for node in others}
        self._in = {node: system.channel(node, self.root) for node in others}
        self._down: dict[int, list[Channel]] = {node: [] for node in self.nodes}
        self._up: dict[int, list[Channel]] = {node: [] for node in self.nodes}
        self._parent: dict[int, tuple[Channel, Channel]] = {}
        for position, node in enumerate(others, 1):
            route = machine.route(node, self.root)[1:]
            parent = next(vertex for vertex in route if vertex in self._down)
            if SWITCH in route[: route.index(parent)] and position > 1:
                parent = self.nodes[position // 2]  # all are as near, so a tree beats a star
            self._parent[node] = down, up = (
                system.channel(parent, node),
                system.channel(node, parent),
            )
            self._down[parent].append(down)
            self._up[parent].append(up)

    async def broadcast(self, node: Actor, value: Any = None) -> Any:
        """Return the root's value on every node, passed down a spanning tree."""
        if node.index != self.root:
            value = await self._parent[node.index][0].receive()
        await node.parallel(send=dict.fromkeys(self._down[node.index], value))
        return value

    async def scatter(self, node: Actor, parts: Sequence[Any] | None = None) -> Any:
        """Return on each member its own one of the root's parts, which are in members' order."""
        if node.index != self.root:
            return await self._out[node.index].receive()
        if parts is None or len(parts) != len(self.members):
            raise ValueError(f"the root needs a part for each of {len(self.members)} members")
        await node.parallel(send={out: parts[self.position[n]] for n, out in self._out.items()})
        return parts[self.position[self.root]] if self.root in self.position else None

    async def gather(self, node: Actor, value: Any = None) -> list[Any]:
        """Return every member's value on the root, in members' order, and nothing elsewhere."""
        if node.index != self.root:
            await self._in[node.index].send(value)
            return []
        values = await node.parallel(receive=list(self._in.values()))
        if self.root in self.position:
            values.insert(self.position[self.root], value)
        return values

    async def reduce(
        self, node: Actor, value: Any, combine: Kernel[[Any, Any], Any], *, any_order: bool = False
    ) -> Any:
        """Return on the root the members' values, folded by a kernel of two that returns a third.

        They are folded on the root in members' order, so that rounding is the same on every
        topology. With `any_order`, as suits integers, they are folded on the way up the tree.
        """
        if any_order:
            own = [value] if node.index in self.position else []
            values = own + await node.parallel(receive=self._up[node.index])
        else:
            values = await self.gather(node, value)
        total = values[0] if values else None
        for other in values[1:]:
            total = await node.run(combine, total, other)
        if any_order and node.index != self.root:
            await self._parent[node.index][1].send(total)
        return total if node.index == self.root else None
