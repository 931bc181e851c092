"""The machine, drawn with each node's load and each link's traffic."""

import math
from collections.abc import Callable
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colorbar import Colorbar
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure

from archsim.analysis.usage import Usage
from archsim.counting import Array
from archsim.hardware import SWITCH
from archsim.report.figures import FAINT, GREY, INK, WIDTH, figure
from archsim.report.text import clipped, percent, size

# A larger machine than these is drawn as a map, and not link by link.
MAX_NODES = {"hypercube": 32, "ring": 64, "crossbar": 100, "graph": 128}
MAX_EDGES = 640
CUBE_SIDES = np.array([2, 2j, 1.4 + 1.4j, -1.4 + 1.4j, 6 + 0.5j])
MAX_NAMED = 70
MAP_SIDE = 200
LOAD = matplotlib.colormaps["Blues"]
TRAFFIC = ListedColormap(matplotlib.colormaps["YlOrBr"](np.linspace(0.3, 0.95, 64)))
Drawn = tuple[Figure, list[Axes]]  # with the axes for its two keys


def is_mapped(usage: Usage) -> bool:
    most = MAX_NODES.get(usage.result.machine["topology"], 300)
    return usage.in_topology > most or len(usage.result.details["edges"]) > MAX_EDGES


def topology(usage: Usage) -> Figure:
    load = usage.states[: len(usage.nodes), 0] / (usage.seconds or 1)
    most = max((link["bytes"] for link in usage.result.links), default=0)
    scales = ScalarMappable(Normalize(0, 1), LOAD), ScalarMappable(Normalize(0, most or 1), TRAFFIC)
    drawing, keys = (_maps if is_mapped(usage) else _diagram)(usage, load, *scales)
    _key(keys[0], scales[0], "share of the time that a node computes", percent)
    _key(keys[1], scales[1], "traffic on a link, each way", size)
    keys[1].set_visible(bool(most))
    return drawing


def _key(axes: Axes, scale: ScalarMappable, label: str, form: Callable[[float], str]) -> None:
    bar = Colorbar(axes, scale, orientation="horizontal")
    ticks = np.linspace(0, scale.get_clim()[1], 3).tolist()
    bar.set_ticks(ticks, labels=list(map(form, ticks)))
    bar.set_label(label, fontsize=9)
    axes.spines["outline"].set_visible(False)


def _diagram(usage: Usage, load: Array, loads: ScalarMappable, traffic: ScalarMappable) -> Drawn:
    at = _positions(usage)  # as complex numbers, with the switch last
    edges, count = usage.result.details["edges"], len(usage.nodes)
    switched = any(SWITCH in edge for edge in edges)
    shown = at[: count + switched]
    width, height = np.ptp(shown.real) + 1.4, np.ptp(shown.imag) + 1.2
    inches = min(0.95, (WIDTH - 1) / width, 6.4 / height)  # between neighbours
    drawing = figure(max(inches * width + 0.3, 6), inches * height + 0.8)
    grid = drawing.add_gridspec(2, 2, height_ratios=(inches * height, 0.11), wspace=0.08)
    axes, *keys = map(drawing.add_subplot, (grid[0, :], grid[1, 0], grid[1, 1]))
    thick = min(9 * inches, 6)
    _halves(usage, axes, at, [*edges, *(edge[::-1] for edge in edges)], colors=FAINT, lw=thick / 4)
    if links := sorted(usage.result.links, key=lambda link: link["bytes"]):
        carried = np.array([link["bytes"] for link in links])
        colours, widths = (
            traffic.to_rgba(carried),
            thick * (0.3 + 0.7 * carried / (carried.max() or 1)),
        )
        ends = [(link["source"], link["target"]) for link in links]
        _halves(usage, axes, at, ends, colors=colours, lw=widths)
    style: Any = {"s": (30 * inches) ** 2, "edgecolors": GREY, "linewidths": 0.6, "zorder": 3}
    axes.scatter(at[:count].real, at[:count].imag, c=loads.to_rgba(load), **style)
    if switched:
        axes.scatter(at[SWITCH].real, at[SWITCH].imag, c="white", marker="s", **style)
    text: Any = {"ha": "center", "zorder": 4}
    for place in range(-switched, count):
        name = usage.name(place).removeprefix("node ")
        point = at[place].real, at[place].imag
        if len(name) <= 3 and count <= MAX_NAMED and inches > 0.3:
            colour = "white" if load[place] > 0.6 else INK
            axes.annotate(name, point, va="center", color=colour, size=min(20 * inches, 9), **text)
        elif count <= MAX_NAMED / 2 or not 0 <= place < usage.in_topology + 2 * usage.is_pyramid:
            box = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 0.5}
            below = point[0], point[1] + 0.3
            axes.annotate(clipped(name, 16), below, va="top", size=8, bbox=box, **text)
    axes.set_xlim(shown.real.min() - 0.7, shown.real.max() + 0.7)
    axes.set_ylim(shown.imag.max() + 0.6, shown.imag.min() - 0.6)
    axes.set_aspect("equal")
    axes.set_axis_off()
    return drawing, keys


def _halves(usage: Usage, axes: Axes, at: Array, ends: list[Any], **style: Any) -> None:
    """Draw each link from its sender to its middle. One that wraps round leaves by the edge."""
    sources, targets = np.transpose(ends)
    steps = at[targets] - at[sources]
    if usage.result.machine["topology"] == "torus":
        wraps = (abs(steps) > 1.01) & (np.maximum(sources, targets) < usage.in_topology)
        steps[wraps] /= -abs(steps[wraps])
    lines = np.stack([at[sources], at[sources] + steps / 2], axis=1)
    axes.add_collection(LineCollection(list(np.dstack([lines.real, lines.imag])), **style))


def _positions(usage: Usage) -> Array:
    """Place every node about one unit from its neighbours, and then the switch."""
    count, edges = usage.in_topology, usage.result.details["edges"]
    inner, nodes = [edge for edge in edges if max(edge) < count], np.arange(count)
    at: Any
    match usage.result.machine["topology"]:
        case "pyramid":
            return np.append(_circle(len(usage.nodes), 1.6), 0)
        case "crossbar":
            at = _circle(count, 1.6)
        case "ring":
            at = _circle(count, 0.7)
        case "tree":
            at = _tree(count, inner)
        case "hypercube":
            at = (nodes[:, None] >> np.arange(len(CUBE_SIDES)) & 1) @ CUBE_SIDES
        case "graph":
            import networkx as nx

            graph = nx.empty_graph(count)
            graph.add_edges_from(inner)
            at = np.array([complex(*xy) for xy in nx.kamada_kawai_layout(graph).values()])
            at /= np.mean([abs(at[a] - at[b]) for a, b in inner] or 1) / 1.6
        case _:
            grid = _grid(usage)
            rows, columns = np.divmod(grid.ravel().argsort()[-count:], grid.shape[1])
            at = columns + 1j * rows
    for _, vertex in edges[len(inner) :]:  # a host goes in the clearest spot beside its node
        spots = np.ravel(at[vertex] - np.outer([0.9, 0.5], [1 + 1j, -1 + 1j, 1 - 1j, -1 - 1j]))
        room = abs(np.subtract.outer(spots, np.append(at, 0))).min(axis=1)
        at = np.append(at, spots.take(room.round(6).argmax()))
    return np.append(at, 0)


def _circle(count: int, least_radius: float) -> Array:
    return -np.exp(2j * np.pi * np.arange(count) / count) * max(count / 7, least_radius)


def _tree(count: int, edges: list[Any]) -> Array:
    """Leaves are evenly spaced, and a parent is above the middle of its children."""
    leaves, children = np.zeros(count), [list[int]() for _ in range(count)]
    for child, parent in edges:
        children[parent].append(child)
    for node in reversed(range(count)):
        leaves[node] = leaves[children[node]].sum() or 1
    corners = np.zeros(count, complex)
    for node, below in enumerate(children):
        offsets = leaves[below].cumsum() - leaves[below]
        corners[below] = corners[node] + offsets + 1j * max(leaves[0] / 12, 1.5)
    return np.asarray((corners + leaves / 2) * 0.7)


def _grid(usage: Usage) -> Array:
    """Return node numbers in rows and columns, padded with -1. A chain winds to and fro."""
    machine, count = usage.result.machine, usage.in_topology
    if machine["topology"] in ("mesh", "torus") and (count <= 32 or min(machine["shape"]) > 1):
        return np.arange(count).reshape(machine["shape"])
    columns = min(count, max(8, math.isqrt(count)))
    grid = np.append(np.arange(count), np.full(-count % columns, -1)).reshape(-1, columns)
    if not is_mapped(usage):
        grid[1::2] = grid[1::2, ::-1]
    return grid


def _maps(usage: Usage, load: Array, loads: ScalarMappable, traffic: ScalarMappable) -> Drawn:
    """A pixel is a block of nodes, and shows their greatest value, so that no hot spot is lost."""
    carried, grid = np.zeros(len(usage.nodes) + 1), _grid(usage)
    for end in "source", "target":
        links = usage.result.links
        np.maximum.at(carried, np.array([k[end] for k in links], int), [k["bytes"] for k in links])
    carried[carried == 0] = np.nan
    drawing = figure(WIDTH, 5.4)
    maps, keys = drawing.subplots(2, 2, height_ratios=(40, 1))
    rows, columns = grid.shape
    panels = zip(maps, (load, carried), (loads, traffic), strict=True)
    for (axes, values, scale), title in zip(
        panels, ("nodes", "each node's busiest link"), strict=True
    ):
        pixels = np.where(grid >= 0, values[grid], np.nan)
        for axis, length in enumerate(grid.shape):
            pixels = np.fmax.reduceat(pixels, np.arange(0, length, -(-length // MAP_SIDE)), axis)
        extent = -0.5, columns - 0.5, rows - 0.5, -0.5
        axes.imshow(
            pixels, scale.cmap, scale.norm, extent=extent, aspect="auto", interpolation="none"
        )
        axes.set_title(title, fontsize=10)
        axes.locator_params(integer=True, nbins=5)
        if list(grid.shape) == usage.result.machine["shape"]:
            axes.set(xlabel="column", ylabel="row")
        else:
            axes.set(xlabel=f"node number mod {columns}", ylabel=f"node number ÷ {columns}")
        axes.spines[:].set_visible(True)
    return drawing, keys
