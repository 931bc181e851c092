"""The experiments' pictures: an image, its truth, each trial's labels, and the labels by stage."""

import math
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from archsim.counting import Array
from archsim.papers.cohen_cooper.experiments.remarks import Experiment, Panel
from archsim.papers.cohen_cooper.experiments.trials import FIG_10_PRIOR, FINAL, Segmentation, trial
from archsim.plugins import SHIPPED
from archsim.report import figures
from archsim.scenario.arrays import read_array
from archsim.segmentation.fields import Prior, fit_likelihood, generate_regions, synthesise
from archsim.segmentation.pictures import grey
from archsim.segmentation.scoring import pixel_error

WHOLE_CAN = SHIPPED / "scenarios" / "images" / "experiments" / "fig-14" / "can.png"
FIG_15_TEXTURES = ("Sky", "Left tree", "Right tree", "Roof", "Grass", "Road")
GIBBS_SWEEPS = 40

MIN_COLUMNS = 4
MAX_COLUMNS = 8
TILE_SHARE = 0.92  # of a column's width
# These are in inches.
PICTURE_WIDTH = 10.5
LINE_HEIGHT = 0.15
MARGIN = 0.06


class Tile(NamedTuple):
    """One small image of a picture."""

    caption: str
    pixels: Array


class TileRow(NamedTuple):
    """Tiles side by side, under a title that may be empty."""

    title: str
    tiles: list[Tile]

    @property
    def text_lines(self) -> int:
        """The lines of room that the title and the tallest caption need, with a gap after each."""
        title_lines = 2 if self.title else 0
        caption_lines = max(len(tile.caption.splitlines()) for tile in self.tiles)
        return title_lines + caption_lines + 1


def draw_pictures(experiments: dict[str, Experiment]) -> dict[str, bytes]:
    """Return by file name a PNG for each experiment, and two of samples from the models."""
    rows = {name: list(_rows(experiment)) for name, experiment in experiments.items()}
    first_row_of_can = rows["fig-14"][0]
    first_row_of_can.tiles.insert(0, Tile("14a: the can", grey(read_array(WHOLE_CAN))))
    rows["fig-15b"] = _texture_samples()
    rows["regions"] = [TileRow("", _region_samples())]
    return {f"{name}.png": _draw(each) for name, each in rows.items()}


def _rows(experiment: Experiment) -> Iterator[TileRow]:
    for _, group in groupby(experiment.panels, key=lambda panel: panel.trial.scenario):
        panels = list(group)
        yield from _final_rows(panels)
        yield from (_stage_row(panel) for panel in panels if panel.by_stage)


def _final_rows(panels: list[Panel]) -> list[TileRow]:
    """Show one scenario's image and truth, and each panel's labels, in one row or two."""
    shown = panels[0].trial.first
    tiles = [Tile("Image", shown.image), Tile("Truth", figures.coloured(shown.truth))]
    tiles += [_label_tile(panel.name, panel.trial.first, FINAL) for panel in panels]
    if len(tiles) <= MAX_COLUMNS:
        return [TileRow(shown.job.title, tiles)]
    half = math.ceil(len(tiles) / 2)
    return [TileRow(shown.job.title, tiles[:half]), TileRow("", tiles[half:])]


def _stage_row(panel: Panel) -> TileRow:
    shown = panel.trial.first
    tiles = [_label_tile(stage.replace(", ", ",\n"), shown, stage) for stage in shown.stages]
    return TileRow(f"{panel.name}, stage by stage", tiles)


def _label_tile(name: str, segmentation: Segmentation, stage: str) -> Tile:
    labels = segmentation.labels(stage)
    error = pixel_error(labels, segmentation.truth)
    return Tile(f"{name}\n{error:.1%} wrong", figures.coloured(labels))


def _texture_samples() -> list[TileRow]:
    """Show Fig. 15b: each training patch, above a sample of the field that is fitted to it."""
    job = trial("fig-15").first.job
    rng = np.random.default_rng(0)
    patches = TileRow("The windows that are fitted", [])
    samples = TileRow("15b: samples of the fitted fields", [])
    textures = zip(FIG_15_TEXTURES, job.arguments["train"], job.keys["orders"], strict=True)
    for name, patch, order in textures:
        sample = synthesise(fit_likelihood(patch, order), patch.shape, rng)
        patches.tiles.append(Tile(name, _as_rgb(patch)))
        samples.tiles.append(Tile(name, _as_rgb(sample)))
    return [patches, samples]


def _as_rgb(patch: Array) -> Array:
    """Return a grey patch as RGB, which is drawn without stretching its contrast."""
    levels = patch.clip(0, 255).astype(np.uint8)
    return np.dstack([levels, levels, levels])


def _region_samples() -> list[Tile]:
    """Show samples of the auto-model in its generative mode (section 2.2)."""
    rng = np.random.default_rng(0)

    def sample(prior: Prior, classes: int = 2) -> Tile:
        labels = generate_regions(prior, (64, 64), classes, GIBBS_SWEEPS, rng)
        return Tile(_prior_caption(prior), figures.coloured(labels))

    return [
        sample(Prior.isotropic(1, 1)),
        sample(Prior((-0.4, 1.6))),
        sample(Prior((0.2, 0.2, 1.6, -0.4))),
        sample(Prior(FIG_10_PRIOR["prior_b"])),
        sample(Prior.isotropic(5, 0.5)),
        sample(Prior.isotropic(2, 2), classes=3),
    ]


def _prior_caption(prior: Prior) -> str:
    is_isotropic = len(set(prior.b)) == 1
    strengths = prior.b[:1] if is_isotropic else prior.b
    listed = ", ".join(f"{b:g}" for b in strengths).replace("-", "−")
    return f"Order {prior.order}\nb = {listed}"


def _draw(rows: list[TileRow]) -> bytes:
    """Lay the rows out in inches, since their captions differ in height."""
    column_width = PICTURE_WIDTH / max(MIN_COLUMNS, *(len(row.tiles) for row in rows))
    tile_side = TILE_SHARE * column_width
    row_heights = [tile_side + LINE_HEIGHT * row.text_lines for row in rows]
    height = sum(row_heights)
    drawing = figures.figure(PICTURE_WIDTH, height)
    drawing.set_layout_engine("none")
    top = height
    for row, row_height in zip(rows, row_heights, strict=True):
        title_top = (top - LINE_HEIGHT / 2) / height
        drawing.text(MARGIN / PICTURE_WIDTH, title_top, row.title, va="top", weight="bold")
        top -= row_height
        for column, tile in enumerate(row.tiles):
            left = (MARGIN + column * column_width) / PICTURE_WIDTH
            bottom = (top + MARGIN) / height
            axes = drawing.add_axes((left, bottom, tile_side / PICTURE_WIDTH, tile_side / height))
            axes.imshow(tile.pixels, cmap="gray", interpolation="nearest")
            axes.set_axis_off()
            axes.set_title(tile.caption, fontsize=8, pad=3)
    return figures.png(drawing, dpi=100)
