"""Broadcast, scatter, gather and reduce, on any topology, with real messages beneath them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from archsim.counting import Kernel
from archsim.engine.actors import Actor
from archsim.engine.channels import Channel
from archsim.engine.program import check_node
from archsim.engine.system import System
from archsim.errors import InputError
from archsim.hardware import SWITCH, Machine

# A run keeps about 6 kB for each member, and 8 B for each hop between a member and the root.
MAX_MEMBERS = 2**17
MAX_HOPS = 2**26


class Group:
    """Nodes that broadcast, scatter, gather and reduce together.

    Make the group before the run. Start one actor on each of its `nodes`, and have them all make
    the same calls in the same order.

    >>> import archsim
    >>> async def member(node, group):
    ...     return await group.gather(node, 10 * node.index)
    >>> system = archsim.System(archsim.machine("t800-grid"))
    >>> group = archsim.Group(system, members=[0, 1, 2])
    >>> root, *others = [system.start(node, member, group) for node in group.nodes]
    >>> record = system.run()
    >>> root.result
    [0, 10, 20]

    `members` are the nodes that have a share of the data, and are the machine's workers unless
    given. `root` is the machine's unless given. The root takes part in every call, but has a share
    only if it is a member, which a host is not.
    """

    def __init__(
        self, system: System, members: Sequence[int] | None = None, root: int | None = None
    ) -> None:
        machine = system.machine
        self._members = machine.workers if members is None else list(members)
        self._root = machine.root if root is None else root
        _check_members(machine, self._root, self._members)
        others = [member for member in self._members if member != self._root]
        first_steps = _first_steps(machine, others, self._root)
        self._nodes = [self._root, *others]
        self._position = {member: position for position, member in enumerate(self._members)}
        self._from_root = {node: system.channel(self._root, node) for node in others}
        self._to_root = {node: system.channel(node, self._root) for node in others}
        # The spanning tree.
        self._from_parent: dict[int, Channel] = {}
        self._to_parent: dict[int, Channel] = {}
        self._to_children: dict[int, list[Channel]] = {node: [] for node in self._nodes}
        self._from_children: dict[int, list[Channel]] = {node: [] for node in self._nodes}
        for position, node in enumerate(others, 1):
            route = [first_steps[position - 1]]
            if route[0] not in self._to_children:
                route = machine.route(node, self._root)[1:]
            parent = next(vertex for vertex in route if vertex in self._to_children)
            if SWITCH in route[: route.index(parent)] and position > 1:
                parent = self._nodes[position // 2]  # all are as near, so a tree beats a star
            self._from_parent[node] = system.channel(parent, node)
            self._to_parent[node] = system.channel(node, parent)
            self._to_children[parent].append(self._from_parent[node])
            self._from_children[parent].append(self._to_parent[node])

    @property
    def members(self) -> list[int]:
        """The nodes that have a share of the data, in the order of their shares."""
        return self._members

    @property
    def root(self) -> int:
        """The node from which data is sent out, and on which it is collected."""
        return self._root

    @property
    def nodes(self) -> list[int]:
        """The root and then the other members. Each needs one actor."""
        return self._nodes

    @property
    def position(self) -> dict[int, int]:
        """Each member's index in `members`, by its node."""
        return self._position

    async def broadcast(self, node: Actor, value: Any = None) -> Any:
        """Return the root's `value` on every node. It travels down a spanning tree."""
        index = self._index_of(node)
        if index != self._root:
            value = await self._from_parent[index].receive()
        await node.parallel(send=dict.fromkeys(self._to_children[index], value))
        return value

    async def scatter(self, node: Actor, parts: Sequence[Any] | None = None) -> Any:
        """Return the root's `parts[k]` on member `k`, and `None` on a root that is not a member."""
        index = self._index_of(node)
        if index != self._root:
            return await self._from_root[index].receive()
        if parts is None or len(parts) != len(self._members):
            raise ValueError(f"the root needs a part for each of {len(self._members)} members")
        part_of = dict(zip(self._members, parts, strict=True))
        await node.parallel(send={out: part_of[member] for member, out in self._from_root.items()})
        return part_of.get(self._root)

    async def gather(self, node: Actor, value: Any = None) -> list[Any]:
        """Return the members' values in order on the root, and an empty list elsewhere."""
        index = self._index_of(node)
        if index != self._root:
            await self._to_root[index].send(value)
            return []
        values = await node.parallel(receive=list(self._to_root.values()))
        if self._root in self._position:
            values.insert(self._position[self._root], value)
        return values

    async def reduce(
        self, node: Actor, value: Any, combine: Kernel[[Any, Any], Any], *, any_order: bool = False
    ) -> Any:
        """Return the members' values folded into one on the root, and `None` elsewhere.

        `combine` is a kernel that takes two values and returns a third. The root folds the values
        in the members' order, so that they round alike on every topology. With `any_order` they are
        folded on the way up the tree, which is faster, and exact for integers.
        """
        index = self._index_of(node)
        if any_order:
            values = await node.parallel(receive=self._from_children[index])
            if index in self._position:
                values.insert(0, value)
        else:
            values = await self.gather(node, value)
        total = values[0] if values else None
        for other in values[1:]:
            total = await node.run(combine, total, other)
        if index == self._root:
            return total
        if any_order:
            await self._to_parent[index].send(total)
        return None

    def _index_of(self, node: Actor) -> int:
        index = node.index
        if index not in self._to_children:
            raise ValueError(f"node {index} is not in this group: start actors on its `nodes`")
        return index


def _check_members(machine: Machine, root: int, members: Sequence[int]) -> None:
    if len(members) > MAX_MEMBERS:
        raise InputError(f"a group of {len(members):,} is past the limit of {MAX_MEMBERS:,} nodes")
    for node in root, *members:
        check_node(machine, node)
    for node, times in Counter(members).most_common(1):
        if times > 1:
            raise InputError(f"node {node} is listed {times} times among a group's members")


def _first_steps(machine: Machine, nodes: list[int], root: int) -> list[int]:
    """Return the next vertex from each node to the root, unless the routes are too long to keep."""
    sources = np.array(nodes, np.int64)
    moves = machine.moves(sources, np.full_like(sources, root))
    if moves.length.sum() > MAX_HOPS:
        raise InputError(
            f"on this {machine.topology.name}, the routes from a group's root to its "
            f"{len(nodes):,} other members are past the limit of {MAX_HOPS:,} hops in all: use "
            "fewer nodes, or a topology with shorter routes"
        )
    first_moves = np.searchsorted(moves.route, np.arange(len(nodes)))
    steps: list[int] = (sources + moves.stride[first_moves]).tolist()
    return steps
