"""Where each node of a machine goes in a drawing.

A position is a complex number, whose real part is across and whose imaginary part is down.
Neighbours are about one unit apart.
"""

import math
from collections.abc import Sequence

import numpy as np

from archsim.analysis.usage import Usage
from archsim.counting import Array

NO_NODE = -1  # fills the last row of a grid
CENTRE = 0j
# The step along each dimension of a hypercube, chosen so that no two corners meet.
CUBE_STEPS = np.array([2, 2j, 1.4 + 1.4j, -1.4 + 1.4j, 6 + 0.5j])
DIAGONALS = np.array([1 + 1j, -1 + 1j, 1 - 1j, -1 - 1j])
MAX_STRAIGHT_CHAIN = 32  # a longer mesh of one row or column is folded

Edges = Sequence[Sequence[int]]


def positions(usage: Usage) -> Array:
    """Return the position of every node, and last that of the switch, which is at the centre."""
    if usage.has_cells:
        return np.append(_circle(len(usage.nodes), least_radius=1.6), CENTRE)
    inner_edges = [edge for edge in usage.edges if max(edge) < usage.topology_size]
    placed = _topology_positions(usage, inner_edges)
    # Each further edge joins a host to a node of the topology.
    for _, neighbour in usage.edges[len(inner_edges) :]:
        placed = np.append(placed, _clearest_spot(placed, beside=placed[neighbour]))
    return np.append(placed, CENTRE)


def node_grid(usage: Usage, *, winding: bool) -> Array:
    """Return the topology's node numbers in rows and columns.

    A mesh or a torus keeps its shape. Any other is cut into rows, and with `winding` every second
    row runs backwards, so that neighbours in a chain stay side by side.
    """
    machine = usage.result.machine
    count = usage.topology_size
    is_long_chain = count > MAX_STRAIGHT_CHAIN and min(machine["shape"]) == 1
    if machine["topology"] in ("mesh", "torus") and not is_long_chain:
        return np.arange(count).reshape(machine["shape"])
    columns = min(count, max(8, math.isqrt(count)))
    padding = np.full(-count % columns, NO_NODE)
    grid = np.append(np.arange(count), padding).reshape(-1, columns)
    if winding:
        grid[1::2] = grid[1::2, ::-1]
    return grid


def _topology_positions(usage: Usage, edges: Edges) -> Array:
    count = usage.topology_size
    match usage.result.machine["topology"]:
        case "crossbar":
            return _circle(count, least_radius=1.6)
        case "ring":
            return _circle(count, least_radius=0.7)
        case "tree":
            return _tree(count, edges)
        case "hypercube":
            return _hypercube(count)
        case "graph":
            return _graph(count, edges)
        case _:
            return _in_rows(count, node_grid(usage, winding=True))


def _circle(count: int, least_radius: float) -> Array:
    return -np.exp(2j * np.pi * np.arange(count) / count) * max(count / 7, least_radius)


def _tree(count: int, edges: Edges) -> Array:
    """Space the leaves evenly, and put each parent above the middle of its own leaves."""
    children: list[list[int]] = [[] for _ in range(count)]
    for child, parent in edges:
        children[parent].append(child)
    leaves = np.zeros(count)  # under each node
    for node in reversed(range(count)):
        leaves[node] = leaves[children[node]].sum() or 1
    drop = 1j * max(leaves[0] / 12, 1.5)  # from a parent to its children
    left_ends = np.zeros(count, complex)  # of the span that each node's leaves take
    for node, below in enumerate(children):
        offsets = leaves[below].cumsum() - leaves[below]
        left_ends[below] = left_ends[node] + offsets + drop
    return np.asarray((left_ends + leaves / 2) * 0.7)


def _hypercube(count: int) -> Array:
    """Each bit that is set in a node's number moves it one step along that dimension."""
    bits = (np.arange(count)[:, None] >> np.arange(len(CUBE_STEPS))) & 1
    return np.asarray(bits @ CUBE_STEPS)


def _graph(count: int, edges: Edges) -> Array:
    import networkx as nx

    graph = nx.empty_graph(count)
    graph.add_edges_from(edges)
    placed = np.array([complex(x, y) for x, y in nx.kamada_kawai_layout(graph).values()])
    lengths = [abs(placed[source] - placed[target]) for source, target in edges]
    mean_length = np.mean(lengths) if lengths else 1
    return np.asarray(placed / (mean_length / 1.6))


def _in_rows(count: int, grid: Array) -> Array:
    placed = np.zeros(count, complex)
    rows, columns = np.nonzero(grid != NO_NODE)
    placed[grid[rows, columns]] = columns + 1j * rows
    return placed


def _clearest_spot(placed: Array, beside: complex) -> complex:
    """Return the spot, diagonally beside a node, that is furthest from everything drawn."""
    spots = np.ravel(beside - np.outer([0.9, 0.5], DIAGONALS))
    taken = np.append(placed, CENTRE)
    clearance = abs(np.subtract.outer(spots, taken)).min(axis=1)
    return complex(spots[clearance.round(6).argmax()])  # rounded, so that the first wins a tie
