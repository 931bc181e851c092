"""Who is wired to whom, and the route between any two.

Regular topologies are formulas, since a graph of a large one is slow to build. None keeps a table
of all pairs.
"""

import math
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from xml.etree.ElementTree import ParseError

import numpy as np

from archsim.counting import Array
from archsim.errors import InputError
from archsim.schema import read_text

if TYPE_CHECKING:
    import networkx as nx

SWITCH = -1


class Moves(NamedTuple):
    """Many routes at once, in a form whose size does not grow with a straight route's length.

    A *move* is `length` hops, each to the vertex whose number is `stride` more. The moves are in
    order, and `route` says whose each one is.
    """

    route: Array
    stride: Array
    length: Array

    def hops(self, routes: int) -> Array:
        """Return the length of each of so many routes."""
        return np.bincount(self.route, self.length, routes).astype(np.int64)


class Topology(ABC):
    """Nodes are numbered from zero. A switch, if there is one, is vertex SWITCH."""

    routing: str  # how routes are chosen, in words for a report
    names: Sequence[str] = ()  # what a graph file calls its nodes

    def __init__(self, name: str, nodes: int) -> None:
        self.name = name
        self.nodes = nodes

    @abstractmethod
    def neighbours(self, node: int) -> list[int]:
        """Return the vertices that are one link from a node."""

    @abstractmethod
    def route(self, source: int, target: int) -> list[int]:
        """Return the vertices that a message visits, both ends included."""

    def moves(self, sources: Array, targets: Array) -> Moves:
        """Return the route from each source to its target."""
        routes = map(self.route, sources.tolist(), targets.tolist())
        strides = [[b - a for a, b in pairwise(route)] for route in routes]
        route = np.repeat(np.arange(len(strides)), np.fromiter(map(len, strides), np.int64))
        stride = np.array([each for own in strides for each in own], np.int64)
        return Moves(route, stride, np.ones_like(route))

    def edges(self) -> Iterator[tuple[int, int]]:
        """Yield the two ends of each link, once."""
        return ((a, b) for a in range(self.nodes) for b in self.neighbours(a) if b < a)

    def max_links(self) -> int:
        """Return a bound on the links of any node."""
        return max(len(self.neighbours(node)) for node in range(self.nodes))

    def chain(self) -> list[int]:
        """Return the nodes, from node 0, in an order that keeps consecutive ones close."""
        visited: dict[int, None] = {}  # a set that keeps its order
        stack = [0]
        while stack:
            node = stack.pop()
            if node not in visited:
                visited[node] = None
                stack += reversed(self.neighbours(node))
        return list(visited)


class Axis(NamedTuple):
    stride: int  # between the numbers of two neighbours along it
    length: int
    wraps: bool


class Lattice(Topology):
    """A mesh, torus, pipeline, ring or hypercube, numbered with its last dimension fastest."""

    routing = "dimension order: along the row, then the column"

    def __init__(self, name: str, shape: Sequence[int], wraps: bool = False) -> None:
        super().__init__(name, math.prod(shape))
        self.shape = tuple(shape)
        self.axes = [
            Axis(math.prod(shape[axis + 1 :]), length, wraps and length > 2)
            for axis, length in reversed(list(enumerate(shape)))
        ]

    def neighbours(self, node: int) -> list[int]:
        found = []
        for stride, length, wraps in self.axes:
            place = node // stride % length
            for other in place - 1, place + 1:
                if wraps or 0 <= other < length:
                    found.append(node + (other % length - place) * stride)
        return found

    def route(self, source: int, target: int) -> list[int]:
        path = [source]
        node = source
        for stride, length, wraps in self.axes:
            place = node // stride % length
            goal = target // stride % length
            forwards = (goal - place) % length <= length / 2 if wraps else goal > place
            while place != goal:
                next_place = (place + (1 if forwards else -1)) % length
                node += (next_place - place) * stride
                place = next_place
                path.append(node)
        return path

    def moves(self, sources: Array, targets: Array) -> Moves:
        strides: list[Array] = []
        counts: list[Array] = []
        for stride, length, wraps in self.axes:
            place = sources // stride % length
            goal = targets // stride % length
            forwards = 2 * ((goal - place) % length) <= length if wraps else goal > place
            step = np.where(forwards, stride, -stride)
            count = np.where(forwards, goal - place, place - goal) % length
            if wraps:  # as far as the edge, then round to the other edge, and then on
                to_edge = np.minimum(count, np.where(forwards, length - 1 - place, place))
                goes_round = count > to_edge
                strides += step, step * (1 - length)
                counts += to_edge, goes_round
                count = count - to_edge - goes_round
            strides.append(step)
            counts.append(count)
        shape = len(counts), len(sources)
        by_route = np.array(counts, np.int64).reshape(shape).T
        route, move = np.nonzero(by_route)
        stride_of = np.array(strides, np.int64).reshape(shape)
        return Moves(route, stride_of[move, route], by_route[route, move])

    def max_links(self) -> int:
        return sum(min(length - 1, 2) for length in self.shape)

    def chain(self) -> list[int]:
        """Wind to and fro, so that each node is next to the one before."""
        order = [0]
        for axis in self.axes:
            layer = order
            order = []
            for place in range(axis.length):
                nodes = reversed(layer) if place % 2 else layer
                order += [place * axis.stride + node for node in nodes]
        return order


class Tree(Topology):
    """A tree filled level by level from its root, node 0."""

    routing = "up to the common ancestor, then down"

    def __init__(self, nodes: int, branching: int) -> None:
        super().__init__("tree", nodes)
        self.branching = branching

    def neighbours(self, node: int) -> list[int]:
        first = node * self.branching + 1
        parent = [(node - 1) // self.branching] if node else []
        return [*parent, *range(first, min(first + self.branching, self.nodes))]

    def route(self, source: int, target: int) -> list[int]:
        # A parent has a lower number than its child, so the end with the higher one climbs.
        up, down = [source], [target]
        while up[-1] != down[-1]:
            deeper = up if up[-1] > down[-1] else down
            deeper.append((deeper[-1] - 1) // self.branching)
        return up + list(reversed(down[:-1]))

    def moves(self, sources: Array, targets: Array) -> Moves:
        if self.branching == 1:  # a line, whose routes are too long to walk
            return Lattice(self.name, [self.nodes]).moves(sources, targets)
        return super().moves(sources, targets)

    def max_links(self) -> int:
        return self.branching + 1

    def chain(self) -> list[int]:
        """Visit each node and then its subtrees, in turn."""
        order = []
        stack = [0]
        while stack:
            node = stack.pop()
            order.append(node)
            first = node * self.branching + 1
            if first < self.nodes:
                stack += reversed(range(first, min(first + self.branching, self.nodes)))
        return order


class Crossbar(Topology):
    """Each node has one link, to a switch that never blocks."""

    routing = "through the switch"

    def neighbours(self, node: int) -> list[int]:
        return [SWITCH]

    def route(self, source: int, target: int) -> list[int]:
        return [source] if source == target else [source, SWITCH, target]

    def max_links(self) -> int:
        return 1

    def chain(self) -> list[int]:
        return list(range(self.nodes))


class Graph(Topology):
    """Any connected graph. Its nodes are numbered in the order of their names."""

    routing = "a shortest path"

    def __init__(self, given: "nx.Graph") -> None:
        import networkx as nx

        self.names = sorted(map(str, given), key=lambda name: (len(name), name))
        super().__init__("graph", len(self.names))
        number = {name: node for node, name in enumerate(self.names)}
        edges = sorted(sorted((number[str(a)], number[str(b)])) for a, b in given.edges())
        self.graph = nx.empty_graph(self.nodes)
        self.graph.add_edges_from(edges)  # sorted, so that routes do not depend on the file's order
        if not self.nodes:
            raise InputError("the graph has no nodes")
        if looped := list(nx.nodes_with_selfloops(self.graph)):
            raise InputError(f"node {self.names[looped[0]]} is linked to itself")
        if unreachable := set(self.graph) - nx.node_connected_component(self.graph, 0):
            raise InputError(
                f"no route leads from node {self.names[0]} to {self.names[min(unreachable)]} "
                "(is it a heading?)"
            )

    def neighbours(self, node: int) -> list[int]:
        return list(self.graph[node])

    def route(self, source: int, target: int) -> list[int]:
        import networkx as nx

        return list(nx.bidirectional_shortest_path(self.graph, source, target))


def read_graph(given: str | Sequence[tuple[object, object]]) -> Graph:
    """Read a list of pairs, a GraphML file, or a file with two node names on each line."""
    import networkx as nx

    if not isinstance(given, str):
        return Graph(nx.Graph([(str(a), str(b)) for a, b in given]))
    path = Path(given)
    text = unicodedata.normalize("NFKC", read_text(path))
    if path.suffix.lower() in (".graphml", ".xml"):
        try:
            return Graph(nx.parse_graphml(text))
        except (ParseError, nx.NetworkXError, KeyError) as error:
            raise InputError(f"{path}: not valid GraphML: {error}") from None
    separators = str.maketrans(',;"', "   ")
    pairs = []
    for number, line in enumerate(text.splitlines(), 1):
        match line.partition("#")[0].translate(separators).split():
            case []:
                continue
            case [a, b] | [a, b, "{}"]:  # networkx writes the braces
                pairs.append((a, b))
            case _:
                raise InputError(f"{path}, line {number}: should hold the names of two nodes")
    return read_graph(pairs)
