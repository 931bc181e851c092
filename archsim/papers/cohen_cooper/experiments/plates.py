"""The report's pictures: an image, its truth, each method's labels, and the labels by stage."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from archsim.counting import Array
from archsim.papers.cohen_cooper.experiments.chapters import CHAPTERS
from archsim.papers.cohen_cooper.experiments.figures import imitations
from archsim.papers.cohen_cooper.experiments.findings import Experiment
from archsim.papers.cohen_cooper.experiments.sections import generated_regions
from archsim.papers.cohen_cooper.experiments.trials import SCENARIOS, Trial
from archsim.report import figures
from archsim.scenario.arrays import read_array
from archsim.segmentation.fields import Prior
from archsim.segmentation.pictures import grey
from archsim.segmentation.scoring import pixel_error

MIN_COLUMNS, MAX_COLUMNS = 4, 8
WIDTH, LINE, MARGIN = 10.5, 0.15, 0.06  # inches
FILL = 0.92  # of a column, by its tile
TEXTURES = "Sky", "Left tree", "Right tree", "Roof", "Grass", "Road"

Tile = tuple[str, Array]
Row = tuple[str, list[Tile]]


def plates() -> dict[str, bytes]:
    rows = {chapter.name: list(_rows(chapter.measure())) for chapter in CHAPTERS}
    can = grey(read_array(SCENARIOS.parent / "images" / "experiments" / "fig-14" / "can.png"))
    rows["fig-14"][0][1].insert(0, ("14a: the can", can))
    windows, samples = zip(*(map(_unstretched, pair) for pair in imitations()), strict=True)
    rows["fig-15b"] = [
        ("The windows that are fitted", list(zip(TEXTURES, windows, strict=True))),
        ("15b: samples of the fitted fields", list(zip(TEXTURES, samples, strict=True))),
    ]
    regions = [(_described(prior), figures.coloured(s)) for prior, s in generated_regions()]
    rows["regions"] = [("", regions)]
    return {f"{name}.png": _plate(each) for name, each in rows.items()}


def _rows(experiment: Experiment) -> Iterator[Row]:
    for scenario, group in groupby(experiment.panels, lambda panel: panel[1].scenario):
        panels = list(group)
        run = panels[0][1].runs[0]
        tiles = [("Image", run.image), ("Truth", figures.coloured(run.truth))]
        tiles += [_labels(name, trial) for name, trial in panels]
        width = len(tiles) if len(tiles) <= MAX_COLUMNS else -(-len(tiles) // 2)
        for first in range(0, len(tiles), width):
            yield "" if first else run.job.title, tiles[first : first + width]
        for name, trial in (experiment.panels[k] for k in experiment.staged):
            if trial.scenario == scenario:
                tiles = [_labels(s.replace(", ", ",\n"), trial, s) for s in trial.runs[0].stages]
                yield f"{name}, stage by stage", tiles


def _labels(name: str, trial: Trial, stage: str = "labels") -> Tile:
    run = trial.runs[0]
    labels = run.labels(stage)
    return f"{name}\n{pixel_error(labels, run.truth):.1%} wrong", figures.coloured(labels)


def _unstretched(patch: Array) -> Array:
    return np.dstack([patch.clip(0, 255).astype(np.uint8)] * 3)


def _described(prior: Prior) -> str:
    values = prior.b[:1] if len(set(prior.b)) == 1 else prior.b
    return f"Order {prior.order}\nb = {', '.join(f'{b:g}' for b in values)}".replace("-", "−")


def _plate(rows: list[Row]) -> bytes:
    """Lay the rows out in inches, since their captions differ in height."""
    pitch = WIDTH / max(MIN_COLUMNS, *(len(tiles) for _, tiles in rows))
    heights = [
        FILL * pitch + LINE * (2 * bool(title) + 2 + max(name.count("\n") for name, _ in tiles))
        for title, tiles in rows
    ]
    top = total = sum(heights)
    drawing = figures.figure(WIDTH, total)
    drawing.set_layout_engine("none")
    for (title, tiles), height in zip(rows, heights, strict=True):
        drawing.text(MARGIN / WIDTH, (top - LINE / 2) / total, title, va="top", weight="bold")
        top -= height
        for k, (name, picture) in enumerate(tiles):
            corner = (MARGIN + k * pitch) / WIDTH, (top + MARGIN) / total
            axes = drawing.add_axes((*corner, FILL * pitch / WIDTH, FILL * pitch / total))
            axes.imshow(picture, cmap="gray", interpolation="nearest")
            axes.set_axis_off()
            axes.set_title(name, fontsize=8, pad=3)
    return figures.png(drawing, dpi=100)
