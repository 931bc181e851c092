"""What the columns of a sweep's rows measure."""

import functools
import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

from archsim.errors import InputError, suggestion
from archsim.hardware.quantities import UNITS, Quantity, parse

SPREAD = ".sd"  # ends the name of a column of standard deviations
_UNITS_BY_ENDING = {
    "_per_second": "Hz",
    "seconds": "s",
    "cycles": "cycle",
    "bytes": "B",
    "watts": "W",
    "joules": "J",
    "pixel_error": "%",
    "bottleneck_busy": "%",
}


def unit_of(column: str) -> str | None:
    """Return the unit that a figure's name implies. A fraction's is %."""
    name = column.removesuffix(SPREAD)
    return next((unit for end, unit in _UNITS_BY_ENDING.items() if name.endswith(end)), None)


def magnitude(cell: Any) -> float | None:
    """Return a cell's number, or that of a quantity such as "20 MHz" in its base unit."""
    if isinstance(cell, str):
        found = quantity(cell)
        return float(found.value) if found else None
    is_number = isinstance(cell, float | int | Real) and not math.isnan(cell)
    return float(cell) if is_number else None


@functools.lru_cache(1024)
def quantity(text: str) -> Quantity | None:
    try:
        return parse(text, *UNITS)
    except InputError:
        return None


def check_column(name: str, rows: Iterable[Mapping[str, Any]], *, numeric: bool = True) -> None:
    """Refuse a column that is in no row, or in which no row has a value of use."""
    known, example = set[str](), None
    for row in rows:
        known.update(row)
        if row.get(name) is not None:
            example = row[name]
            if not numeric or magnitude(example) is not None:
                return
    if name not in known:
        ending = sorted(column for column in known if column.endswith(f".{name}"))
        hint = f"did you mean {ending[0]}?" if ending else suggestion(name, known)
        if name in ("frames_per_second", "latency_seconds"):
            hint = "only a stream has it, so give input.frames"
        raise InputError(f"there is no column {name}: {hint}")
    if example is None:
        raise InputError(f"no point has a value for {name}")
    raise InputError(f"{name} holds text, such as {example!r:.60}, and not numbers")
