"""Ducksbury's (1992) figures, and the banding that the paper describes, from shipped scenarios."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from archsim.counting import Array
from archsim.papers.ducksbury.table_1 import simulated
from archsim.report import figures
from archsim.report.text import percent

Part = tuple[str, Figure]
PANEL = 2.3  # inches
OUTLINE = "#ffd400"
GRADES = ("#56d4ff", "#ff5040", "#ffd400")


def section() -> tuple[str, dict[str, bytes]]:
    """Return the section's Markdown, and the figures that it shows."""
    paragraphs, files = ["## Ducksbury's figures"], {}
    for title, name, (text, drawing) in [
        ("Figures 1 and 2: urban regions", "ducksbury-urban.png", _urban()),
        ("Figure 4: fused textures", "ducksbury-fusion.png", _fusion()),
        ("Banding", "ducksbury-banding.png", _banding()),
    ]:
        paragraphs += [f"### {title}", text, f"![{title}]({name})"]
        files[name] = figures.png(drawing, dpi=110)
    return "\n\n".join(paragraphs) + "\n", files


def _urban() -> Part:
    result = simulated("urban")
    image, grades = result.pictures["image"], result.arrays["grades"]
    drawing = figures.figure(4.4 * PANEL, 1.6 * PANEL)
    codes, outline, contours = drawing.subplots(1, 3)
    _show(codes, result.arrays["codes"], "Fig. 1: a code for each window")
    figures.show_image(outline, image, "Fig. 2: the urban region")
    outline.contour(result.arrays["labels"], [0.5], colors=OUTLINE, linewidths=1.4)
    figures.show_image(contours, image, "Graded contours")
    lines = contours.contour(grades, np.arange(grades.max()) + 0.5, colors=GRADES, linewidths=1.2)
    names = [f"grade {grade + 1} or more" for grade in range(grades.max())]
    drawing.legend(
        lines.legend_elements()[0], names, loc="outside lower right", ncols=3, frameon=False
    )
    return (
        "`archsim run urban`. A generated scene stands in for the paper's infra-red images. A "
        "brighter code is a more urban window, and a four-state mesh tidies the codes in one "
        "iteration. Its states are graded from 0 by their mean code. The outline has an "
        f"intersection over union of {result.metrics['intersection_over_union']:.2f} with the "
        "town.",
        drawing,
    )


def _fusion() -> Part:
    blind, full = (simulated("brodatz", context=context) for context in (False, True))
    image, truth = full.pictures["image"], full.pictures["truth"]
    drawing = figures.figure(3 * PANEL, 2.2 * PANEL)
    top, bottom = drawing.subplots(2, 3)
    for texture, name in enumerate(["Gravel", "Grass"]):
        _show(top[texture], np.where(truth == texture, image, 0), f"{name}, masked")
    _show(top[2], image, "The composite")
    _show(bottom[0], truth, "The truth")
    _show(bottom[1], blind.arrays["labels"], "Without context")
    _show(bottom[2], full.arrays["labels"], "With context")
    return (
        "`archsim run brodatz`, with and without `--set workload.context=false`. Photographs of "
        "gravel and grass stand in for Brodatz's. Each is equalised on its own, so histograms "
        f"alone get {percent(blind.answer['pixel_error'])} of the pixels wrong. With the "
        f"transitions, {percent(full.answer['pixel_error'])} are wrong.",
        drawing,
    )


def _banding() -> Part:
    runs = {
        "Sequential": simulated("markov-mesh", mapping="serial"),
        "Strips, one global fit": simulated("markov-mesh", mapping="strips"),
        "Strips, each with its own": simulated("markov-mesh", mapping="strips", histogram="own"),
    }
    alone, shared, own = runs.values()
    drawing = figures.figure(4 * PANEL, 1.15 * PANEL)
    first, *others = drawing.subplots(1, 4)
    _show(first, alone.pictures["image"], "A disc in noise")
    for axes, (title, result) in zip(others, runs.items(), strict=True):
        _show(axes, result.arrays["labels"], title)
    return (
        "`archsim run markov-mesh --set workload.mapping=strips`, with and without "
        "`--set workload.histogram=own`. A strip that sees only the ground must still divide it "
        f"into two states. So {percent(own.metrics['labels_differing'])} of the labels differ from "
        f"the sequential ones, against {percent(shared.metrics['labels_differing'])} when the "
        "model is fitted to the whole image first, as the paper advises.",
        drawing,
    )


def _show(axes: Axes, pixels: Array, title: str) -> None:
    figures.show_image(axes, pixels, title)
    axes.images[0].set_interpolation("nearest")
