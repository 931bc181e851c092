"""Draw the machine, with each node's load and each link's traffic.

A small machine is a diagram of nodes and links. A large one is two maps, with a pixel a node.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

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
from archsim.report import layouts
from archsim.report.figures import FAINT, GREY, INK, WIDTH, figure
from archsim.report.text import clipped, percent, size

# The largest machines that are drawn as a diagram.
MAX_NODES = 300
MAX_NODES_BY_TOPOLOGY = {"hypercube": 32, "ring": 64, "crossbar": 100, "graph": 128}
MAX_EDGES = 640
# The most nodes of a diagram that each get a short name inside them, or a long one below.
MAX_NAMED_INSIDE = 70
MAX_NAMED_BELOW = 35
MAX_MAP_SIDE = 200  # pixels
LOAD_COLOURS = matplotlib.colormaps["Blues"]
TRAFFIC_COLOURS = ListedColormap(matplotlib.colormaps["YlOrBr"](np.linspace(0.3, 0.95, 64)))


class _Scales(NamedTuple):
    """What turns a node's load, and a link's bytes, into a colour."""

    load: ScalarMappable
    traffic: ScalarMappable


class _Drawn(NamedTuple):
    """A figure, and the axes in it that are kept for its two colour bars."""

    drawing: Figure
    load_bar: Axes
    traffic_bar: Axes


def is_drawn_as_maps(usage: Usage) -> bool:
    """Say whether the machine is too large to draw link by link."""
    max_nodes = MAX_NODES_BY_TOPOLOGY.get(usage.result.machine["topology"], MAX_NODES)
    return usage.topology_size > max_nodes or len(usage.edges) > MAX_EDGES


def topology(usage: Usage) -> Figure:
    """Draw the machine, coloured by how long each node computed and what each link carried."""
    most_bytes = max((link["bytes"] for link in usage.result.links), default=0)
    scales = _Scales(
        load=ScalarMappable(Normalize(0, 1), LOAD_COLOURS),
        traffic=ScalarMappable(Normalize(0, most_bytes or 1), TRAFFIC_COLOURS),
    )
    drawn = _maps(usage, scales) if is_drawn_as_maps(usage) else _diagram(usage, scales)
    _draw_colour_bar(drawn.load_bar, scales.load, "share of the time that a node computes", percent)
    _draw_colour_bar(drawn.traffic_bar, scales.traffic, "traffic on a link, each way", size)
    drawn.traffic_bar.set_visible(most_bytes > 0)
    return drawn.drawing


def _loads(usage: Usage) -> Array:
    """Return the share of the run for which each node computed."""
    return usage.states.computing / (usage.seconds or 1)


def _draw_colour_bar(
    axes: Axes, scale: ScalarMappable, label: str, formatted: Callable[[float], str]
) -> None:
    bar = Colorbar(axes, scale, orientation="horizontal")
    _, highest = scale.get_clim()
    ticks = np.linspace(0, highest, 3).tolist()
    bar.set_ticks(ticks, labels=[formatted(tick) for tick in ticks])
    bar.set_label(label, fontsize=9)
    axes.spines["outline"].set_visible(False)


def _diagram(usage: Usage, scales: _Scales) -> _Drawn:
    positions = layouts.positions(usage)
    places = list(range(len(usage.nodes)))
    if any(SWITCH in edge for edge in usage.edges):
        places.insert(0, SWITCH)
    across = positions[places].real
    down = positions[places].imag
    width = np.ptp(across) + 1.4
    height = np.ptp(down) + 1.2
    spacing = min(0.95, (WIDTH - 1) / width, 6.4 / height)  # the inches between neighbours

    drawing = figure(max(spacing * width + 0.3, 6), spacing * height + 0.8)
    grid = drawing.add_gridspec(2, 2, height_ratios=(spacing * height, 0.11), wspace=0.08)
    axes = drawing.add_subplot(grid[0, :])
    load_bar = drawing.add_subplot(grid[1, 0])
    traffic_bar = drawing.add_subplot(grid[1, 1])

    diagram = _Diagram(usage, axes, positions, spacing)
    diagram.draw_links(scales.traffic)
    diagram.draw_nodes(scales.load, with_switch=SWITCH in places)
    diagram.write_names(places)
    axes.set_xlim(across.min() - 0.7, across.max() + 0.7)
    axes.set_ylim(down.max() + 0.6, down.min() - 0.6)
    axes.set_aspect("equal")
    axes.set_axis_off()
    return _Drawn(drawing, load_bar, traffic_bar)


class _Diagram(NamedTuple):
    """The axes on which a machine is being drawn, and its layout there."""

    usage: Usage
    axes: Axes
    positions: Array  # by place
    spacing: float  # the inches between neighbours

    def draw_links(self, traffic: ScalarMappable) -> None:
        """Draw every link in grey, and over that those which were used, the busiest on top."""
        thickest = min(9 * self.spacing, 6)
        edges = self.usage.edges
        reversed_edges = [[target, source] for source, target in edges]
        self._draw_half_links(edges + reversed_edges, colors=FAINT, lw=thickest / 4)
        links = sorted(self.usage.result.links, key=lambda link: link["bytes"])
        if links:
            carried = np.array([link["bytes"] for link in links])
            self._draw_half_links(
                [[link["source"], link["target"]] for link in links],
                colors=traffic.to_rgba(carried),
                lw=thickest * (0.3 + 0.7 * carried / (carried.max() or 1)),
            )

    def _draw_half_links(self, ends: list[list[int]], **style: Any) -> None:
        """Draw each link from its sender to its middle. One that wraps round leaves by the edge."""
        sources, targets = np.transpose(ends)
        starts = self.positions[sources]
        steps = self.positions[targets] - starts
        if self.usage.result.machine["topology"] == "torus":
            in_torus = np.maximum(sources, targets) < self.usage.topology_size
            wraps = in_torus & (abs(steps) > 1.01)
            steps[wraps] /= -abs(steps[wraps])  # one unit, the other way
        lines = np.stack([starts, starts + steps / 2], axis=1)
        self.axes.add_collection(LineCollection(list(np.dstack([lines.real, lines.imag])), **style))

    def draw_nodes(self, load: ScalarMappable, with_switch: bool) -> None:
        """Draw each node as a disc in the colour of its load, and the switch as a square."""
        area = (30 * self.spacing) ** 2
        style: Any = {"s": area, "edgecolors": GREY, "linewidths": 0.6, "zorder": 3}
        nodes = self.positions[: len(self.usage.nodes)]
        self.axes.scatter(nodes.real, nodes.imag, c=load.to_rgba(_loads(self.usage)), **style)
        if with_switch:
            switch = self.positions[SWITCH]
            self.axes.scatter(switch.real, switch.imag, c="white", marker="s", **style)

    def write_names(self, places: list[int]) -> None:
        """Write a short name inside its node and a long one below it, where there is room."""
        count = len(self.usage.nodes)
        loads = _loads(self.usage)
        has_room_inside = count <= MAX_NAMED_INSIDE and self.spacing > 0.3
        style: Any = {"ha": "center", "zorder": 4}
        for place in places:
            name = self.usage.name(place).removeprefix("node ")
            x, y = self.positions[place].real, self.positions[place].imag
            is_attached = place == SWITCH or place >= self.usage.topology_size
            if len(name) <= 3 and has_room_inside:
                colour = "white" if loads[place] > 0.6 else INK
                points = min(20 * self.spacing, 9)
                self.axes.annotate(name, (x, y), va="center", color=colour, size=points, **style)
            elif count <= MAX_NAMED_BELOW or is_attached:
                box = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 0.5}
                below = x, y + 0.3
                self.axes.annotate(clipped(name, 16), below, va="top", size=8, bbox=box, **style)


def _maps(usage: Usage, scales: _Scales) -> _Drawn:
    drawing = figure(WIDTH, 5.4)
    (load_map, traffic_map), (load_bar, traffic_bar) = drawing.subplots(2, 2, height_ratios=(40, 1))
    _draw_map(load_map, usage, _loads(usage), scales.load, "nodes")
    busiest = _busiest_link_bytes(usage)
    _draw_map(traffic_map, usage, busiest, scales.traffic, "each node's busiest link")
    return _Drawn(drawing, load_bar, traffic_bar)


def _busiest_link_bytes(usage: Usage) -> Array:
    """Return, by place, the most bytes on any link into or out of it, or NaN if none had any."""
    most = np.zeros(len(usage.nodes) + 1)  # the last is the switch's
    links = usage.result.links
    carried = [link["bytes"] for link in links]
    for end in "source", "target":
        places = np.array([link[end] for link in links], int)
        np.maximum.at(most, places, carried)
    return np.where(most > 0, most, np.nan)


def _draw_map(axes: Axes, usage: Usage, values: Array, scale: ScalarMappable, title: str) -> None:
    """A pixel that covers several nodes shows their greatest value, so that no hot spot is lost."""
    grid = layouts.node_grid(usage, winding=False)
    rows, columns = grid.shape
    pixels = np.where(grid == layouts.NO_NODE, np.nan, values[grid])
    for axis, length in enumerate(grid.shape):
        block_starts = np.arange(0, length, math.ceil(length / MAX_MAP_SIDE))
        pixels = np.fmax.reduceat(pixels, block_starts, axis)
    extent = -0.5, columns - 0.5, rows - 0.5, -0.5
    colouring: Any = {"cmap": scale.cmap, "norm": scale.norm}
    axes.imshow(pixels, extent=extent, aspect="auto", interpolation="none", **colouring)
    axes.set_title(title, fontsize=10)
    axes.locator_params(integer=True, nbins=5)
    if [rows, columns] == usage.result.machine["shape"]:
        axes.set(xlabel="column", ylabel="row")
    else:
        axes.set(xlabel=f"node number mod {columns}", ylabel=f"node number ÷ {columns}")
    axes.spines[:].set_visible(True)
