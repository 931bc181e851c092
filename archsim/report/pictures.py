"""The gallery of a report: a run's input, its labels and errors, and its other arrays."""

import io
import math
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from archsim.counting import Array
from archsim.report.figures import coloured, figure, show_image
from archsim.report.text import clipped, number, percent
from archsim.scenario.results import Result

MAX_SIDE = 512  # a larger picture is reduced. At a byte a pixel, MAX_PICTURES then fit in 3.5 MB
MIN_SIDE = 8  # a smaller array is not shown
MAX_PICTURES = 10
MAX_LAYERS = 4  # of an array of three dimensions
OVERLAYS = ("outline", "contours")  # the names of arrays that are drawn over the input

# A picture has a byte for each pixel, which is an entry of one of these palettes.
GREYS = np.arange(256).repeat(3).reshape(-1, 3)
RAMP = matplotlib.colormaps["viridis"](np.arange(256), bytes=True)[:, :3]
LABEL_COLOURS = coloured(np.arange(256))
PALE_GREY = 236  # the entry of GREYS behind marked pixels
MARK = 255  # the entry that marks a pixel, which is given one of the colours below
ERROR_COLOUR = (213, 60, 0)
LINE_COLOUR = (255, 214, 0)
NOT_FINITE_COLOUR = (255, 255, 255)


class Thumbnail(NamedTuple):
    """One picture of a gallery."""

    caption: str
    pixels: Image.Image
    detailed: bool = False  # has thin lines, and so is shown large

    @property
    def png(self) -> bytes:
        """The picture as a PNG file."""
        stream = io.BytesIO()
        self.pixels.save(stream, "PNG")
        return stream.getvalue()


def pictures(result: Result) -> list[Thumbnail]:
    """Return the gallery of one run."""
    return list(islice(_all_pictures(result), MAX_PICTURES))


def disagreements(results: Mapping[str, Result]) -> list[Thumbnail]:
    """Return the first run's labels, and where those of each other run differ from them."""
    baseline_name, *other_names = results
    baseline = _label_map(results[baseline_name])
    if baseline is None:
        return []
    gallery = [_of_labels(f"Labels of {clipped(baseline_name)}", baseline)]
    for name in other_names:
        labels = _label_map(results[name])
        if labels is None or np.array_equal(labels, baseline):
            continue
        gallery.append(_of_labels(f"Labels of {clipped(name)}", labels))
        if labels.shape == baseline.shape:
            gallery.append(_of_errors(f"Where {clipped(name)} differs", labels != baseline))
    return gallery[:MAX_PICTURES]


def gallery_figure(gallery: list[Thumbnail]) -> Figure:
    """Lay pictures out as one figure, four to a row."""
    columns = min(len(gallery), 4)
    rows = math.ceil(len(gallery) / columns)
    drawing = figure(2.6 * columns, 2.8 * rows)
    for position, picture in enumerate(gallery, start=1):
        axes = drawing.add_subplot(rows, columns, position)
        show_image(axes, np.asarray(picture.pixels.convert("RGB")), clipped(picture.caption, 34))
    return drawing


def _label_map(result: Result) -> Array | None:
    """Return a run's `labels`, if they are a picture with a byte for each pixel."""
    labels = result.labels
    if labels is None or labels.ndim != 2 or labels.dtype != np.uint8 or not labels.size:
        return None
    return labels


def _all_pictures(result: Result) -> Iterator[Thumbnail]:
    image = result.pictures.get("image")
    truth = result.pictures.get("truth")
    labels = _label_map(result)
    if image is not None:
        height, width = image.shape
        yield Thumbnail(f"Input, {width} × {height}", _paletted(_reduced(image), GREYS))
    if labels is not None:
        yield _of_labels("Labels", labels)
    if labels is not None and truth is not None and result.answer["pixel_error"] is not None:
        caption = "Truth, renumbered to match" if result.answer.get("matched") else "Truth"
        yield _of_labels(caption, truth)
        yield _of_errors(f"Errors, {percent(result.answer['pixel_error'])}", labels != truth)

    overlays_first = sorted(result.arrays, key=lambda name: name not in OVERLAYS)
    for name in overlays_first:
        array = result.arrays[name]
        if name in OVERLAYS and image is not None and array.shape == image.shape:
            yield _of_lines(f"{name}, over the input", array != 0, image)
        elif array is not labels and _is_drawable(array):
            draw = _of_labels if _looks_like_labels(name, array, labels) else _of_values
            for caption, layer in _layers(clipped(name), array).items():
                yield draw(caption, layer)


def _is_drawable(array: Array) -> bool:
    return array.ndim in (2, 3) and array.size > 0 and min(array.shape[-2:]) >= MIN_SIDE


def _looks_like_labels(name: str, array: Array, labels: Array | None) -> bool:
    """Guess, from its name or its likeness to the run's labels, that an array holds labels."""
    if not np.issubdtype(array.dtype, np.integer) or array.min() < 0:
        return False
    if "label" in name:
        return True
    if labels is None:
        return False
    return array.shape[-2:] == labels.shape and bool(array.max() <= labels.max())


def _layers(name: str, array: Array) -> dict[str, Array]:
    """Return, by caption, a flat array itself, or some evenly spaced layers of a deeper one."""
    if array.ndim == 2:
        return {name: array}
    chosen = np.linspace(0, len(array) - 1, min(len(array), MAX_LAYERS)).round().astype(int)
    return {f"{name}[{layer}]": array[layer] for layer in chosen}


def _of_labels(caption: str, labels: Array) -> Thumbnail:
    return Thumbnail(caption, _paletted(_reduced(labels) % len(LABEL_COLOURS), LABEL_COLOURS))


def _of_errors(caption: str, wrong: Array) -> Thumbnail:
    entries = np.where(_reduced(wrong), MARK, PALE_GREY)
    return Thumbnail(caption, _paletted(entries, GREYS, ERROR_COLOUR))


def _of_lines(caption: str, on_line: Array, image: Array) -> Thumbnail:
    entries = np.where(_reduced_lines(on_line), MARK, _reduced(image).clip(0, MARK - 1))
    return Thumbnail(caption, _paletted(entries, GREYS, LINE_COLOUR), detailed=True)


def _of_values(name: str, array: Array) -> Thumbnail:
    """Draw numbers, or the magnitudes of complex ones, from dark for the least to bright."""
    values = (abs(array) if np.iscomplexobj(array) else array).astype(float)
    finite = values[np.isfinite(values)]
    low = finite.min() if finite.size else 0.0
    high = finite.max() if finite.size else 0.0
    # Differences are taken between halves, which cannot overflow.
    half_range = high / 2 - low / 2
    shares = (_reduced(values) / 2 - low / 2) / (half_range or 1)
    entries = np.where(np.isfinite(shares), shares * (MARK - 1), MARK)
    caption = f"{name}, {number(low)} (dark) to {number(high)}"
    return Thumbnail(caption, _paletted(entries, RAMP, NOT_FINITE_COLOUR))


def _stride(array: Array) -> int:
    return math.ceil(int(max(array.shape)) / MAX_SIDE)


def _reduced(array: Array) -> Array:
    """Keep evenly spaced pixels, so that no side is too long. Integers are widened to 64 bits."""
    stride = _stride(array)
    kept = array[::stride, ::stride]
    return kept.astype(np.int64) if np.issubdtype(array.dtype, np.integer) else kept


def _reduced_lines(on_line: Array) -> Array:
    """Reduce to the size that `_reduced` gives, but lose no thin line."""
    stride = _stride(on_line)
    if max(on_line.shape) > MAX_SIDE / 2:  # a line in a large picture is made two pixels wide
        on_line = on_line.copy()
        on_line[stride:] |= on_line[:-stride]
        on_line[:, stride:] |= on_line[:, :-stride]
    for axis, length in enumerate(on_line.shape):
        on_line = np.logical_or.reduceat(on_line, np.arange(0, length, stride), axis)
    return on_line


def _paletted(
    entries: Array, palette: Array, mark_colour: tuple[int, int, int] | None = None
) -> Image.Image:
    colours = palette.astype(np.uint8)
    if mark_colour is not None:
        colours[MARK] = mark_colour
    pixels = Image.fromarray(entries.astype(np.uint8))
    pixels.putpalette(colours.tobytes())
    return pixels
