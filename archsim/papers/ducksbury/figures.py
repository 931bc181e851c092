"""Ducksbury's (1992) figures, and the banding that the paper describes, from shipped scenarios."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import archsim
from archsim.counting import Array
from archsim.papers.ducksbury.table_1 import run_shipped
from archsim.papers.studies import Progress, silent
from archsim.report import figures
from archsim.report.markdown import Page, render

TEMPLATE = Path(__file__).with_name("figures.md.jinja")
PANEL_INCHES = 2.3
OUTLINE_COLOUR = "#ffd400"
GRADE_COLOURS = ("#56d4ff", "#ff5040", "#ffd400")


def figures_section(progress: Progress = silent) -> Page:
    """Run the scenarios, and return Ducksbury's section of the experiments report."""

    def run(scenario: str, **keys: Any) -> archsim.Result:
        progress(f"Ducksbury's figures: {scenario}")
        return run_shipped(scenario, **keys)

    urban = run("urban")
    without_context = run("brodatz", context=False)
    with_context = run("brodatz", context=True)
    sequential = run("markov-mesh", mapping="serial")
    global_fit = run("markov-mesh", mapping="strips")
    own_fits = run("markov-mesh", mapping="strips", histogram="own")
    text = render(
        TEMPLATE,
        urban=urban,
        without_context=without_context,
        with_context=with_context,
        global_fit=global_fit,
        own_fits=own_fits,
    )
    drawings = {
        "ducksbury-urban.png": _draw_urban(urban),
        "ducksbury-fusion.png": _draw_fusion(without_context, with_context),
        "ducksbury-banding.png": _draw_banding(sequential, global_fit, own_fits),
    }
    return Page(text, {name: figures.png(drawing, dpi=110) for name, drawing in drawings.items()})


def _draw_urban(result: archsim.Result) -> Figure:
    image = result.pictures["image"]
    grades = result.arrays["grades"]
    drawing = figures.figure(4.4 * PANEL_INCHES, 1.6 * PANEL_INCHES)
    codes, outline, contours = drawing.subplots(1, 3)
    _show_pixels(codes, result.arrays["codes"], "Fig. 1: a code for each window")

    figures.show_image(outline, image, "Fig. 2: the urban region")
    outline.contour(result.arrays["labels"], [0.5], colors=OUTLINE_COLOUR, linewidths=1.4)

    figures.show_image(contours, image, "Graded contours")
    between_grades = np.arange(grades.max()) + 0.5
    lines = contours.contour(grades, between_grades, colors=GRADE_COLOURS, linewidths=1.2)
    handles, _ = lines.legend_elements()
    names = [f"grade {grade + 1} or more" for grade in range(grades.max())]
    drawing.legend(handles, names, loc="outside lower right", ncols=3, frameon=False)
    return drawing


def _draw_fusion(without_context: archsim.Result, with_context: archsim.Result) -> Figure:
    image = with_context.pictures["image"]
    truth = with_context.pictures["truth"]
    panels = {
        "Gravel, masked": np.where(truth == 0, image, 0),
        "Grass, masked": np.where(truth == 1, image, 0),
        "The composite": image,
        "The truth": truth,
        "Without context": without_context.arrays["labels"],
        "With context": with_context.arrays["labels"],
    }
    drawing = figures.figure(3 * PANEL_INCHES, 2.2 * PANEL_INCHES)
    _show_panels(drawing, panels, rows=2)
    return drawing


def _draw_banding(
    sequential: archsim.Result, global_fit: archsim.Result, own_fits: archsim.Result
) -> Figure:
    panels = {
        "A disc in noise": sequential.pictures["image"],
        "Sequential": sequential.arrays["labels"],
        "Strips, one global fit": global_fit.arrays["labels"],
        "Strips, each with its own": own_fits.arrays["labels"],
    }
    drawing = figures.figure(4 * PANEL_INCHES, 1.15 * PANEL_INCHES)
    _show_panels(drawing, panels, rows=1)
    return drawing


def _show_panels(drawing: Figure, panels: dict[str, Array], rows: int) -> None:
    grid = drawing.subplots(rows, len(panels) // rows, squeeze=False)
    for axes, (title, pixels) in zip(grid.flat, panels.items(), strict=True):
        _show_pixels(axes, pixels, title)


def _show_pixels(axes: Axes, pixels: Array, title: str) -> None:
    """Draw a small image with sharp pixels."""
    figures.show_image(axes, pixels, title)
    axes.images[0].set_interpolation("nearest")
