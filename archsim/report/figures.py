"""The house style of figures. It leaves pyplot and the caller's matplotlib settings alone."""

import io
import warnings
from typing import Any

import matplotlib
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.text import Text

from archsim.counting import Array
from archsim.errors import printable

# Okabe and Ito's colours, which stay distinct in the common kinds of colour blindness.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#555555")
BLUE, ORANGE, GREEN, PINK, SKY_BLUE, RED, YELLOW, DARK_GREY = COLOURS
INK = "#1c2530"
GREY = "#8a939e"
FAINT = "#e4e7eb"
WIDTH = 11  # the inches of a figure that fills a page
# Text in an SVG stays text, and its identifiers are the same each time.
_SAVING: Any = {"svg.fonttype": "none", "svg.hashsalt": "archsim", "text.parse_math": False}


def figure(width: float, height: float) -> Figure:
    """Return a figure of so many inches. Add axes with `subplots`; its text is never mathtext."""
    drawing = Figure((width, height), layout="constrained", facecolor="white")
    drawing.add_axobserver(lambda changed: _style(changed.gca()))
    return drawing


def svg(drawing: Figure) -> bytes:
    """Return a figure as SVG. The same figure always gives the same bytes."""
    no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
    content = _saved(drawing, "svg", dpi=150, metadata=no_metadata)
    return printable(content.decode()).encode()  # XML cannot hold a tick label's control characters


def png(drawing: Figure, dpi: int = 150) -> bytes:
    """Return a figure as PNG, at so many dots an inch."""
    return _saved(drawing, "png", dpi=dpi, metadata={"Software": None})


def show_image(axes: Axes, image: Array, title: str = "") -> None:
    """Draw a grey image, stretched to its range, or an RGB one, with no axes."""
    axes.imshow(image, cmap="gray", interpolation="antialiased")
    axes.set_axis_off()
    axes.set_title(title, fontsize=10)


def coloured(labels: Array) -> Array:
    """Return RGB bytes in which label k has `COLOURS[k]`, darker at each turn of the palette."""
    turn, colour = np.divmod(np.asarray(labels, np.int64), len(COLOURS))
    shade = 0.75 ** (turn % 5)
    return np.asarray(255 * to_rgba_array(COLOURS)[colour, :3] * shade[..., None] + 0.5, np.uint8)


def _style(axes: Axes) -> None:
    axes.set_prop_cycle(color=COLOURS)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color(GREY)
    axes.tick_params(which="both", color=GREY, labelsize=9)
    axes.set_axisbelow(True)


def _use_plain_log_labels(axis: Axis) -> None:
    """Replace the default labels of a logarithmic axis, which are mathtext."""
    if isinstance(axis.get_major_formatter(), ticker.LogFormatter):
        axis.set_major_formatter(lambda value, _: f"{value:,.10g}")
    if isinstance(axis.get_minor_formatter(), ticker.LogFormatter):
        axis.set_minor_formatter(ticker.LogFormatter(minor_thresholds=(1, 0.4)))


def _saved(drawing: Figure, kind: str, dpi: int, metadata: dict[str, Any]) -> bytes:
    for axes in drawing.axes:
        _use_plain_log_labels(axes.xaxis)
        _use_plain_log_labels(axes.yaxis)
    stream = io.BytesIO()
    with matplotlib.rc_context(_SAVING), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # an SVG viewer has more fonts
        for text in drawing.findobj(Text):
            text.set_parse_math(False)
            text.set_text(printable(text.get_text()))
        drawing.savefig(stream, format=kind, dpi=dpi, metadata=metadata)
    return stream.getvalue()
