"""Numbers and names, as people read them."""

import re
import textwrap
from collections.abc import Iterable

from archsim.errors import printable

_TIMES = {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}


def number(value: float) -> str:
    """Return a whole number in full, and any other to three figures: 12,345 or 0.0457."""
    if isinstance(value, int) or 999.5 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.3g}"


def seconds(value: float) -> str:
    """Return a time to three figures: 1,234 s, 4.57 ms or 50 ns."""
    return _scaled(value, _TIMES) if value else "0 s"


def time_unit(value: float) -> tuple[str, float]:
    """Return the unit in which a time reads best, and the seconds in it."""
    return _unit(value, _TIMES)


def size(value: float) -> str:
    """Return a count of bytes in decimal units: 512 B or 1.05 MB."""
    return _scaled(value, {"TB": 1e12, "GB": 1e9, "MB": 1e6, "kB": 1e3, "B": 1})


def percent(fraction: float) -> str:
    """Return 46%, 4.6% or <0.1%. Only the whole is 100%, and only nothing is 0%."""
    if 0 < fraction < 0.001:
        return "<0.1%"
    if 0.999 < fraction < 1:
        return ">99.9%"
    fine = 0 < abs(fraction) < 0.0995 or 0.99 < fraction < 1
    return f"{fraction:,.1%}" if fine else f"{fraction:,.0%}"


def times(ratio: float) -> str:
    return f"{number(float(ratio))}×"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Iterable[str]) -> str:
    """Return "a", "a and b" or "a, b and c"."""
    *others, last = [*items] or [""]
    return f"{', '.join(others)} and {last}" if others else last


def clipped(name: str, length: int = 40) -> str:
    """Return a user's name for something on one line, short enough for a sentence or an axis."""
    line = printable(" ".join(name.split()))
    return line if len(line) <= length else f"{line[: length - 1]}…"


def markdown(text: object) -> str:
    """Escape text so that Markdown shows it as it is, on one line."""
    line = " ".join(printable(str(text)).split())
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", line)


def paragraph(words: str) -> str:
    """Wrap prose for a terminal."""
    return printable(textwrap.fill(words, 96, break_on_hyphens=False))


def _scaled(value: float, units: dict[str, float]) -> str:
    unit, scale = _unit(value, units)
    return f"{number(float(value / scale))} {unit}"


def _unit(value: float, units: dict[str, float]) -> tuple[str, float]:
    fitting = (unit for unit in units.items() if abs(value) >= 0.9995 * unit[1])
    return next(fitting, [*units.items()][-1])
