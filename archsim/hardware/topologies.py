"""Who is wired to whom, and the route between any two.

Regular topologies are formulas, since a graph of a large one is slow to build. None keeps a table
of all pairs.
"""

import math
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree.ElementTree import ParseError

from archsim.errors import InputError
from archsim.schema import read_text

if TYPE_CHECKING:
    import networkx as nx


class Topology(ABC):
    """Nodes are numbered from zero. A switch, if there is one, is vertex SWITCH."""

    routing: str
    names: Sequence[str] = ()  # what a graph file calls its nodes

    def __init__(self, name: str, nodes: int) -> None:
        self.name, self.nodes = name, nodes

    @abstractmethod
    def neighbours(self, node: int) -> list[int]: ...

    @abstractmethod
    def route(self, source: int, target: int) -> list[int]:
        """Return the vertices that a message visits, both ends included."""

    def edges(self) -> Iterator[tuple[int, int]]:
        return ((a, b) for a in range(self.nodes) for b in self.neighbours(a) if b < a)

    def most_links(self) -> int:
        """Return a bound on the links of any node."""
        return max(len(self.neighbours(node)) for node in range(self.nodes))

    def chain(self) -> list[int]:
        """Return the nodes, from node 0, in an order that keeps consecutive ones close."""
        order, stack = dict[int, None](), [0]
        while stack:
            if (node := stack.pop()) not in order:
                order[node] = None
                stack += reversed(self.neighbours(node))
        return list(order)


SWITCH = -1


class Lattice(Topology):
    """A mesh, torus, pipeline, ring or hypercube, numbered with its last dimension fastest."""

    routing = "dimension order: along the row, then the column"

    def __init__(self, name: str, shape: Sequence[int], wraps: bool = False) -> None:
        super().__init__(name, math.prod(shape))
        self.shape = tuple(shape)
        self.axes = [
            (math.prod(shape[axis + 1 :]), length, wraps and length > 2)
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
        for stride, length, wraps in self.axes:
            place, goal = source // stride % length, target // stride % length
            if place != goal:
                step = (
                    1 if ((goal - place) % length * 2 <= length if wraps else goal > place) else -1
                )
                while place != goal:
                    source += ((place + step) % length - place) * stride
                    place = (place + step) % length
                    path.append(source)
        return path

    def most_links(self) -> int:
        return sum(min(length - 1, 2) for length in self.shape)

    def chain(self) -> list[int]:
        order = [0]
        for stride, length, _ in self.axes:
            order = [k * stride + node for k in range(length) for node in order[:: (-1) ** k]]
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
        up, down = [source], [target]
        while up[-1] != down[-1]:
            deeper = up if up[-1] > down[-1] else down
            deeper.append((deeper[-1] - 1) // self.branching)
        return up + down[-2::-1]


class Crossbar(Topology):
    """Each node has one link, to a switch that never blocks."""

    routing = "through the switch"

    def neighbours(self, node: int) -> list[int]:
        return [SWITCH]

    def route(self, source: int, target: int) -> list[int]:
        return [source] if source == target else [source, SWITCH, target]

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
        for node in nx.nodes_with_selfloops(self.graph):
            raise InputError(f"node {self.names[node]} is linked to itself")
        for node in sorted(set(self.graph) - nx.node_connected_component(self.graph, 0)):
            ends = self.names[0], self.names[node]
            raise InputError("no route leads from node {} to {} (is it a heading?)".format(*ends))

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
    lines = [line.partition("#")[0].translate(separators).split() for line in text.splitlines()]
    edges = {number: names for number, names in enumerate(lines, 1) if names}
    for number, names in edges.items():
        if names[2:] not in ([], ["{}"]) or len(names) < 2:  # networkx writes the braces
            raise InputError(f"{path}, line {number}: should hold the names of two nodes")
    return read_graph([(names[0], names[1]) for names in edges.values()])
