"""A run's input, its labels and errors, and any other picture that it returned."""

import io
from collections.abc import Iterator, Mapping
from itertools import islice, starmap
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from archsim.counting import Array
from archsim.report.figures import coloured, figure, show_image
from archsim.report.text import clipped, number, percent
from archsim.scenario.results import Result

SIDE = 512  # a larger picture is reduced. At a byte a pixel, MAX_PICTURES then fit in 3.5 MB
MAX_PICTURES, MAX_LAYERS = 10, 4
OVERLAYS = ("outline", "contours")
MARK = 255  # the entry of a palette that marks a pixel: a line, an error or a missing value
GREYS = np.arange(256).repeat(3).reshape(-1, 3)
RAMP = matplotlib.colormaps["viridis"](np.arange(256), bytes=True)[:, :3]


class Picture(NamedTuple):
    caption: str
    pixels: Image.Image
    detailed: bool = False  # has thin lines, and so is shown large

    @property
    def png(self) -> bytes:
        stream = io.BytesIO()
        self.pixels.save(stream, "PNG")
        return stream.getvalue()


def pictures(result: Result) -> list[Picture]:
    return list(islice(_pictures(result), MAX_PICTURES))


def disagreements(results: Mapping[str, Result]) -> list[Picture]:
    """Return the first run's labels, and where those of each other run differ from them."""
    (baseline, first), *others = ((clipped(n), _segmentation(r)) for n, r in results.items())
    if first is None:
        return []
    found = [_labelled(f"Labels of {baseline}", first)]
    for name, labels in others:
        if labels is not None and not np.array_equal(labels, first):
            found.append(_labelled(f"Labels of {name}", labels))
            if labels.shape == first.shape:
                found.append(_marked(f"Where {name} differs", labels != first))
    return found[:MAX_PICTURES]


def _segmentation(result: Result) -> Array | None:
    labels = result.labels
    is_one = labels is not None and labels.ndim == 2 and labels.dtype == np.uint8 and labels.size
    return labels if is_one else None


def sheet(shown: list[Picture]) -> Figure:
    """Lay pictures out as one figure."""
    columns = min(len(shown), 4)
    rows = -(-len(shown) // columns)
    drawing = figure(2.6 * columns, 2.8 * rows)
    for k, picture in enumerate(shown):
        pixels = np.asarray(picture.pixels.convert("RGB"))
        show_image(drawing.add_subplot(rows, columns, k + 1), pixels, clipped(picture.caption, 34))
    return drawing


def _labelled(caption: str, labels: Array) -> Picture:
    return Picture(caption, _paletted(_sampled(labels) % 256, coloured(np.arange(256))))


def _marked(caption: str, marks: Array) -> Picture:
    return Picture(caption, _paletted(np.where(_sampled(marks), MARK, 236), GREYS, (213, 60, 0)))


def _pictures(result: Result) -> Iterator[Picture]:
    image, truth, labels = *map(result.pictures.get, ("image", "truth")), _segmentation(result)
    if image is not None:
        yield Picture("Input, {1} × {0}".format(*image.shape), _paletted(_sampled(image), GREYS))
    if labels is not None:
        yield _labelled("Labels", labels)
        if truth is not None:
            yield _labelled("Truth" + ", renumbered to match" * result.answer["matched"], truth)
            yield _marked(f"Errors, {percent(result.answer['pixel_error'])}", labels != truth)
    for name, array in sorted(result.arrays.items(), key=lambda item: item[0] not in OVERLAYS):
        if name in OVERLAYS and image is not None and array.shape == image.shape:
            grey = np.where(_any_in_blocks(array != 0), MARK, _sampled(image).clip(0, MARK - 1))
            yield Picture(f"{name}, over the input", _paletted(grey, GREYS, (255, 214, 0)), True)
        elif array.ndim in (2, 3) and min(array.shape[-2:]) >= 8 and array.size:
            draw = _labelled if _are_labels(name, array, labels) else _ramped
            yield from starmap(draw, [] if array is labels else _layers(clipped(name), array))


def _are_labels(name: str, array: Array, labels: Array | None) -> bool:
    if array.dtype.kind not in "iu" or array.min() < 0:
        return False
    alike = labels is not None and array.shape[-2:] == labels.shape and array.max() <= labels.max()
    return bool(alike) or "label" in name


def _layers(name: str, array: Array) -> list[tuple[str, Array]]:
    if array.ndim == 2:
        return [(name, array)]
    chosen = np.linspace(0, len(array) - 1, min(len(array), MAX_LAYERS)).round().astype(int)
    return [(f"{name}[{k}]", array[k]) for k in chosen]


def _ramped(name: str, array: Array) -> Picture:
    values = (abs(array) if array.dtype.kind == "c" else array).astype(float)
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
    shares = (_sampled(values) / 2 - low / 2) / (
        (high / 2 - low / 2) or 1
    )  # halves cannot overflow
    pixels = _paletted(np.where(np.isfinite(shares), shares * (MARK - 1), MARK), RAMP, (255,) * 3)
    return Picture(f"{name}, {number(low)} (dark) to {number(high)}", pixels)


def _step(array: Array) -> int:
    return -(-int(max(array.shape)) // SIDE)


def _sampled(array: Array) -> Array:
    reduced = array[:: _step(array), :: _step(array)]
    return reduced.astype(np.int64) if array.dtype.kind in "iu" else reduced


def _any_in_blocks(marks: Array) -> Array:
    """Reduce as `_sampled` does, but lose no thin line."""
    step = _step(marks)
    if max(marks.shape) > SIDE / 2:  # and make it two pixels wide
        marks = marks.copy()
        marks[step:] |= marks[:-step]
        marks[:, step:] |= marks[:, :-step]
    for axis, length in enumerate(marks.shape):
        marks = np.logical_or.reduceat(marks, np.arange(0, length, step), axis)
    return marks


def _paletted(entries: Array, palette: Array, mark: tuple[int, ...] = ()) -> Image.Image:
    colours = palette.astype(np.uint8)
    if mark:
        colours[MARK] = mark
    pixels = Image.fromarray(entries.astype(np.uint8))
    pixels.putpalette(colours.tobytes())
    return pixels
