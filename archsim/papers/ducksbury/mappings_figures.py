"""The figures of the study of mappings."""

from collections.abc import Callable
from itertools import groupby

from matplotlib.axes import Axes

from archsim.papers.ducksbury.mappings_study import (
    BLOCKS,
    EXACT,
    MAPPINGS,
    NODES,
    PAPER,
    TOPOLOGIES,
    Design,
    Study,
    scaled,
)
from archsim.report import figures
from archsim.report.text import percent

NAMES = {**{mapping: mapping for mapping in MAPPINGS}, "farm": "farm (urban statistics)"}
MARKERS = "os^D"


def scaling(study: Study) -> bytes:
    measures: dict[str, Callable[[Design], float]] = {
        "Seconds": study.seconds,
        "Efficiency": study.efficiency,
        "Link traffic, MB": lambda design: study[design].link_bytes / 1e6 or float("nan"),
    }
    drawing = figures.figure(9, 7.5)
    grid = drawing.subplots(len(measures), len(TOPOLOGIES), sharex=True, sharey="row")
    for row, (name, measure) in zip(grid, measures.items(), strict=True):
        for axes, topology in zip(row, TOPOLOGIES, strict=True):
            _curves(axes, [*NAMES], topology, measure)
            axes.set_yscale("log")
            axes.minorticks_off()
        row[0].set_ylabel(name)
    shares = [2.0**k for k in range(-2, 5)]
    grid[1, 0].set_yticks(shares, map(percent, shares))
    for top, bottom, topology in zip(grid[0], grid[-1], TOPOLOGIES, strict=True):
        top.set_title(topology.capitalize(), fontsize=11)
        bottom.set_xlabel("T800s")
    drawing.legend(handles=grid[0, 0].lines, loc="outside upper center", ncols=4, frameon=False)
    return figures.svg(drawing)


def quality(study: Study) -> bytes:
    drawing = figures.figure(9, 3)
    left, right = drawing.subplots(1, 2, sharey=True)
    _curves(left, [*MAPPINGS], "mesh", lambda design: 100 * study[design].labels_differing)
    _curves(right, [*MAPPINGS], "mesh", lambda design: 100 * study[design].pixel_error)
    left.set(xlabel="T800s", ylabel="% of pixels")
    right.set_xlabel("T800s")
    left.set_title("Labels that differ from the sequential ones", fontsize=11)
    right.set_title("Labels that differ from the truth", fontsize=11)
    left.legend(frameon=False)
    return figures.svg(drawing)


def blocks(study: Study) -> bytes:
    drawing = figures.figure(6.5, 3.2)
    axes = drawing.subplots()
    heights = groupby(BLOCKS, lambda block: block.partition("x")[0])
    for marker, (height, group) in zip(MARKERS, heights, strict=True):
        gains = {int(b.partition("x")[2]): study.speed_up(EXACT._replace(block=b)) for b in group}
        axes.plot([*gains], [*gains.values()], marker=marker, markersize=4, label=height)
    axes.set_xscale("log", base=2)
    axes.set(xlabel="Columns in a block", ylabel="Speed-up over one T800")
    axes.set_yticks(range(0, PAPER.nodes + 1, 4))
    axes.grid(color=figures.FAINT)
    axes.legend(title="Rows in a block", frameon=False, loc="lower left", ncols=2)
    return figures.svg(drawing)


def _curves(
    axes: Axes, mappings: list[str], topology: str, measure: Callable[[Design], float]
) -> None:
    for mapping, marker in zip(mappings, MARKERS, strict=False):
        values = [measure(scaled(mapping, topology, nodes)) for nodes in NODES]
        size = 7 if mapping == "strips" else 4  # which tiles would otherwise hide
        axes.plot(
            NODES, values, marker=marker, markersize=size, linewidth=1.3, label=NAMES[mapping]
        )
    axes.set_xscale("log", base=2)
    axes.set_xticks(NODES[::2])
    axes.grid(color=figures.FAINT)
