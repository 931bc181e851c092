"""Numbers and names, as people read them."""

import re
import textwrap
from collections.abc import Iterable

from archsim.errors import printable

MISSING = "–"  # stands in a table for a value that a run does not have
TERMINAL_WIDTH = 96
# Each unit with its size, from the largest down.
_TIME_UNITS = {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}
_BYTE_UNITS = {"TB": 1e12, "GB": 1e9, "MB": 1e6, "kB": 1e3, "B": 1}
# An underscore has no meaning in Markdown when it stands between two letters or digits.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")


def number(value: float) -> str:
    """Return a whole number in full, and any other to three figures: 12,345 or 0.0457."""
    if isinstance(value, int) or 999.5 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.3g}"


def seconds(value: float) -> str:
    """Return a time to three figures: 1,234 s, 4.57 ms or 50 ns."""
    return _scaled(value, _TIME_UNITS) if value else "0 s"


def time_unit(value: float) -> tuple[str, float]:
    """Return the unit in which a time reads best, and the seconds in it."""
    return _unit(value, _TIME_UNITS)


def size(value: float) -> str:
    """Return a count of bytes in decimal units: 512 B or 1.05 MB."""
    return _scaled(value, _BYTE_UNITS)


def percent(fraction: float) -> str:
    """Return 46%, 4.6% or <0.1%. Only the whole is 100%, and only nothing is 0%."""
    if 0 < fraction < 0.001:
        return "<0.1%"
    if 0.999 < fraction < 1:
        return ">99.9%"
    if 0 < abs(fraction) < 0.0995 or 0.99 < fraction < 1:
        return f"{fraction:,.1%}"
    return f"{fraction:,.0%}"


def times(ratio: float) -> str:
    """Return a ratio to three figures: 2.46×."""
    return f"{number(float(ratio))}×"


def plural(count: int, noun: str) -> str:
    """Return a count with its noun: 1 cell or 1,024 cells."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def dimensions(shape: Iterable[int]) -> str:
    """Return a shape: 4 × 8."""
    return " × ".join(map(str, shape))


def shown(value: object) -> str:
    """Return any value that a workload gave, such as a metric or a key, as a table's cell."""
    if value is None:
        return MISSING
    if isinstance(value, float):
        return f"{value:,.6g}"
    if isinstance(value, int) and not isinstance(value, bool):
        return number(value)
    return clipped(str(value), 200)


def listed(items: Iterable[str]) -> str:
    """Return "a", "a and b" or "a, b and c"."""
    words = list(items)
    if len(words) <= 1:
        return "".join(words)
    return f"{', '.join(words[:-1])} and {words[-1]}"


def clipped(name: str, length: int = 40) -> str:
    """Return a user's name for something on one line, short enough for a sentence or an axis."""
    line = printable(" ".join(name.split()))
    return line if len(line) <= length else f"{line[: length - 1]}…"


def markdown(text: object) -> str:
    """Escape text so that Markdown shows it as it is, on one line."""
    line = " ".join(printable(str(text)).split())
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", line)


def paragraph(words: str) -> str:
    """Wrap prose for a terminal."""
    return printable(textwrap.fill(words, TERMINAL_WIDTH, break_on_hyphens=False))


def _scaled(value: float, units: dict[str, float]) -> str:
    unit, scale = _unit(value, units)
    return f"{number(float(value / scale))} {unit}"


def _unit(value: float, units: dict[str, float]) -> tuple[str, float]:
    """Return the largest unit in which a value rounds to at least 1, or else the smallest."""
    for unit, scale in units.items():
        if abs(value) >= 0.9995 * scale:
            return unit, scale
    smallest = list(units)[-1]
    return smallest, units[smallest]
