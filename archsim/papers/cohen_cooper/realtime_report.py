"""The study of Cohen and Cooper's claim that their design "will easily run in real time"."""

import math
from collections.abc import Sequence

from archsim.papers.cohen_cooper.realtime import (
    LEAF_MULTIPLIERS,
    RATE,
    Row,
    Study,
    break_even,
    cheapest_in_real_time,
    cost_of_a_frame,
    front,
    study,
)
from archsim.report import figures
from archsim.report.tables import Table
from archsim.report.text import number, percent, seconds, times

FIGURE = "cost-and-rate.svg"
SIZES = {
    "machine.nodes": "{} nodes",
    "workload.window": "window {}",
    "machine.controllers": "{} controllers",
    "machine.copies": "copies: {}",
}
METHOD = """## Method and limits

`archsim study real-time` makes this page. `archsim sweep real-time` asks the same question of the
same machines, and `scenarios/real-time.toml` is the place to change them.

- Each frame is the same generated scene of grass and earth, in bytes, with one winding boundary. It
  is cut into windows, segmented by the hierarchy, and seamed wherever four windows hold two
  classes. A busier scene needs more seaming.
- Frames enter at one node as fast as the machine will take them, so latency is that of a full
  pipeline. Rates err low on large machines, whose few jobs a worker balance badly.
- *Shared* pyramids have a cell for every term, but only a few multipliers and adders to a level.
- The window changes the labels a little. Nothing else here does.
- Prices and powers are round assumptions, in dollars of each part's own time, so compare costs only
  within an era. The pyramid's part times and the Epiphany's are assumptions too. Only the T800's
  timing is [validated](../reproduction/README.md#the-timing-model).
- Processors run general table-driven kernels. Code written for one order of field would be several
  times faster. That would help the meshes most, until their frames fill the links that they
  enter by."""


def files() -> dict[str, bytes]:
    found = study()
    return {FIGURE: _chart(found), "README.md": readme(found).encode()}


def readme(found: Study) -> str:
    paragraphs = [
        f"# What does 512 × 512 video at {RATE} frames a second need?",
        *_verdict(found),
        f"![Frames a second against cost, with each era's Pareto front]({FIGURE})",
        "## Parts of the papers' time",
        machine_table(found.period),
        "## With a modern mesh",
        machine_table(found.modern),
        "## The ring on its own",
        "Here the ports and the controllers take no time, as the paper implicitly has it. Each "
        "level above the leaves has two multipliers and two adders, and both classes share the "
        "cells.",
        Table(
            ["Multipliers and adders at the leaves", "Frames a second", "Bottleneck"],
            [
                (count, number(row["frames_per_second"]), limit(row))
                for count, row in zip(
                    (*LEAF_MULTIPLIERS, "one in every cell"), found.rings, strict=True
                )
            ],
        ).markdown(),
        METHOD,
    ]
    return "\n\n".join(paragraphs) + "\n"


def _verdict(found: Study) -> list[str]:
    full = next(r for r in found.period if "Full" in r["design"] and r["workload.window"] == 64)
    fastest, modern = front(found.period)[-1], cheapest_in_real_time(found.modern)
    enough = next(k for k, row in enumerate(found.rings) if row["frames_per_second"] >= RATE)
    whole = "and" if cheapest_in_real_time(found.period) else "but not"
    points = [
        f"The ring alone does {_rate(found.rings[-1])}. It is far larger than it need be: "
        f"{LEAF_MULTIPLIERS[enough]} multipliers at the leaves give {_rate(found.rings[enough])}.",
        f"With loading, decisions and seaming on one T800, the same pyramid does {_rate(full)}, "
        f"{times(RATE / full['frames_per_second'])} too slow.",
        f"The fastest machine of period parts that was tried is *{named(fastest)}*, at "
        f"{_rate(fastest)}. Its limit is {limit(fastest)}.",
        _pyramid_or_transputers(found.period),
        f"The cheapest machine tried that keeps up is *{named(modern)}*, at {_rate(modern)}."
        if modern
        else "No modern machine that was tried keeps up either.",
    ]
    return [
        '**Cohen and Cooper say that their design "will easily run in real time". That is true of '
        f"the ring, {whole} of a whole machine of their day.**",
        "\n".join(f"- {point}" for point in points),
    ]


def _pyramid_or_transputers(rows: Sequence[Row]) -> str:
    mesh, pyramid = (
        min((row for row in rows if word in row["design"]), key=cost_of_a_frame)
        for word in ("mesh", "pyramid")
    )
    text = (
        f"A frame a second costs at best ${number(cost_of_a_frame(pyramid))} with a pyramid "
        f"(*{named(pyramid)}*), and ${number(cost_of_a_frame(mesh))} with transputers alone "
        f"(*{named(mesh)}*). Real time would take {math.ceil(RATE / pyramid['frames_per_second'])} "
        "of the first, dealt frames in turn."
    )
    if (gain := break_even(mesh, pyramid)) and gain > 1:
        text += (
            f" The transputers would draw level if their ring ran {times(gain)} as fast, so the "
            "pyramid's lead depends on their software: see the limits below."
        )
    return text


def machine_table(rows: Sequence[Row]) -> str:
    best = front(rows)
    header = [
        "Design",
        "Frames a second",
        "Latency",
        "Cost, $",
        "Watts",
        "Error",
        "Bottleneck",
        "Pareto",
    ]
    return Table(header, [(*cells(row), "yes" * (row in best)) for row in rows]).markdown()


def cells(row: Row) -> list[str]:
    rate, cost, watts = (number(row[key]) for key in ("frames_per_second", "cost", "watts"))
    latency, error = seconds(row["latency_seconds"]), percent(row["pixel_error"])
    return [named(row), rate, latency, cost, watts, error, limit(row)]


def named(row: Row) -> str:
    return ", ".join(
        [row["design"], *(form.format(row[k]) for k, form in SIZES.items() if row.get(k))]
    )


def limit(row: Row) -> str:
    """Name the bottleneck by its kind, since which of many equal workers it is means nothing."""
    name = str(row["bottleneck"])
    if name.startswith("link"):
        port = next((port for port in ("read-out port", "pixel port") if port in name), None)
        return f"the {port}" if port else "the link that frames enter by"
    if name.startswith(("node", "controller")):
        root = name.endswith(" 0") and (row.get("machine.controllers") or 1) > 1
        return (
            "the controller that hands out the jobs"
            if root
            else f"the {name.split()[0]}s' computing"
        )
    return f"the {name}{' cells' * name.endswith(('within', 'between'))}"


def _rate(row: Row) -> str:
    return f"{number(row['frames_per_second'])} frames a second"


def _chart(found: Study) -> bytes:
    drawing = figures.figure(8, 4.6)
    axes = drawing.subplots()
    axes.axhline(RATE, color=figures.INK, linewidth=1, label=f"{RATE} frames a second")
    for era, label in (found.period, "Pareto front of an era"), (found.modern, None):
        axes.plot(
            *_points(front(era)), color=figures.GREY, linestyle="--", linewidth=1, label=label
        )
    designs = dict.fromkeys(row["design"] for row in found.machines)
    for design, marker, colour in zip(designs, "osD^v", figures.COLOURS, strict=False):
        own = [row for row in found.machines if row["design"] == design]
        axes.plot(*_points(own), marker, color=colour, label=design)
    axes.set(xscale="log", yscale="log", xlabel="Assumed cost, dollars", ylabel="Frames a second")
    axes.grid(color=figures.FAINT)
    drawing.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    return figures.svg(drawing)


def _points(rows: Sequence[Row]) -> tuple[list[float], list[float]]:
    return [row["cost"] for row in rows], [row["frames_per_second"] for row in rows]
