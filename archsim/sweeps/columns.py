"""The columns of a sweep's rows: their names, order and units, and their means over seeds.

A key column holds a value that the sweep varies. A measure holds something that a run gave.
"""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

from archsim.counting import INT_KINDS
from archsim.errors import InputError, suggestion
from archsim.hardware.quantities import UNITS, Quantity, parse
from archsim.report import text
from archsim.scenario.accounts import CODE_COUNTS
from archsim.scenario.grids import SEED, Row

DESIGN = "design"  # the column that names an entry of the list of designs
SECTIONS = ("machine", "workload", "input", SEED)  # what a key can start with
TOTALS = ("seconds", "cycles", "processors", "messages", "link_bytes", "cost", "watts", "joules")
# The measures that a machine may lack, each with the figure that its processors must give.
BILLED = {"cost": "price", "watts": "power", "joules": "power"}
OPERATIONS = ("mul", "add", "div", *INT_KINDS)
PARTS = ("multipliers", "adders", "wires", "memory_mib")
MEASURES = (
    *(*TOTALS, "pixel_error", *OPERATIONS, "overflows", *CODE_COUNTS, *PARTS),
    *("mapping", "bottleneck", "bottleneck_busy"),
)
# An older stored sweep lacks these, and any sweep has those of machine code only if they apply.
OPTIONAL_MEASURES = {*INT_KINDS, "overflows", *CODE_COUNTS}
NOTES = ("answer", "printed", "reason")
RESERVED = {*MEASURES, *NOTES, *SECTIONS, DESIGN, "status", "replicates", "phases", "metrics"}
SD = ".sd"  # ends the name of a column of standard deviations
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

Keys = tuple[str, ...]  # the key columns of one axis
Level = tuple[Any, ...]  # a value for each of some keys


def section_of(column: str) -> str:
    """Return the part of a name before its first dot."""
    return column.partition(".")[0]


def is_key(column: str) -> bool:
    """Say whether a column holds something that the sweep varies."""
    return section_of(column) in (DESIGN, *SECTIONS)


def unit_of(column: str) -> str | None:
    """Return the unit that a measure's name implies. A fraction's is %."""
    name = column.removesuffix(SD)
    return next((unit for end, unit in _UNITS_BY_ENDING.items() if name.endswith(end)), None)


def magnitude(cell: Any) -> float | None:
    """Return a cell's number, or that of a quantity such as "20 MHz" in its base unit."""
    if isinstance(cell, str):
        found = quantity(cell)
        return float(found.value) if found else None
    is_number = isinstance(cell, float | int | Real) and not math.isnan(cell)
    return float(cell) if is_number else None


@functools.lru_cache(1024)
def quantity(cell: str) -> Quantity | None:
    """Return the quantity that a cell spells, in any unit, if it spells one."""
    try:
        return parse(cell, *UNITS)
    except InputError:
        return None


def shown(column: str, cell: Any) -> str:
    """Return a cell as people read it."""
    if cell is None:
        return "–"
    if isinstance(cell, str | bool) or is_key(column):
        return str(cell)
    match unit_of(column):
        case "s":
            return text.seconds(cell)
        case "B":
            return text.size(cell)
        case "%":
            return text.percent(cell)
        case "W" | "J" as unit:
            return f"{text.number(cell)} {unit}"
    return text.number(cell)


def check_column(name: str, rows: Sequence[Mapping[str, Any]], *, numeric: bool = True) -> None:
    """Refuse a column that is in no row, or in which no row has a value of use."""
    example = None
    for row in rows:
        if row.get(name) is not None:
            example = row[name]
            if not numeric or magnitude(example) is not None:
                return
    known = {column for row in rows for column in row}
    if name not in known:
        raise unknown_column(name, known)
    if example is None:
        raise InputError(f"no point has a value for {name}")
    raise InputError(f"{name} holds text, such as {example!r:.60}, and not numbers")


def has_values(column: str, rows: Iterable[Row]) -> bool:
    """Say whether any row has a value in a column."""
    return any(row.get(column) is not None for row in rows)


def unknown_column(name: str, known: set[str]) -> InputError:
    """Return the error for a column that is not among those known."""
    if name in ("frames_per_second", "latency_seconds"):
        hint = "only a stream has it, so give input.frames"
    elif longer := [column for column in known if column.endswith(f".{name}")]:
        hint = f"did you mean {min(longer)}?"
    else:
        hint = suggestion(name, known)
    return InputError(f"there is no column {name}: {hint}")


def level(row: Row, keys: Iterable[str]) -> Level:
    """Return a row's values for some keys."""
    return tuple(row[key] for key in keys)


def grouped(rows: Iterable[Row], keys: Sequence[str]) -> dict[Level, list[Row]]:
    """Group the rows that agree in some keys."""
    groups = defaultdict[Level, list[Row]](list)
    for row in rows:
        groups[level(row, keys)].append(row)
    return groups


def on_axis(rows: Iterable[Row], axis: Keys) -> list[Row]:
    """Return the rows that have values for an axis, which may belong to only one design."""
    return [row for row in rows if None not in level(row, axis)]


def tabulated(rows: Sequence[Row]) -> list[Row]:
    """Give all rows the same columns: keys, status, measures, metrics, phases and notes."""
    found = list(dict.fromkeys(name for row in rows for name in row))
    present = {*found, "status", "reason"} | set(MEASURES).difference(CODE_COUNTS)
    keys = [name for name in found if is_key(name)]
    measures = [column for name in MEASURES for column in (name, name + SD)]
    leading = [*keys, "status", "replicates", *measures]
    others = [name for name in found if name not in leading and name not in NOTES]
    others.sort(key=lambda name: name.startswith("phases."))
    columns = [name for name in (*leading, *others, *NOTES) if name in present]
    return [{name: row.get(name) for name in columns} for row in rows]


def averaged(replicates: Sequence[Row]) -> Row:
    """Return one row for points that differ only in their seed. It is ok only if they all are."""
    good = [row for row in replicates if row["status"] == "ok"]
    design = {name: cell for name, cell in replicates[0].items() if is_key(name) and name != SEED}
    design |= {"status": "ok", "replicates": len(good)}
    if bad := next((row for row in replicates if row["status"] != "ok"), None):
        design |= {"status": bad["status"], "reason": f"seed {bad[SEED]}: {bad['reason']}"}
    for name in replicates[0]:
        if name in design or name in (SEED, *NOTES):
            continue
        values = [row[name] for row in good if row[name] is not None]
        if not values:
            design[name] = None
        elif any(isinstance(value, str) for value in values):
            counts = Counter(values)
            design[name] = max(counts, key=counts.__getitem__)
        else:
            design[name], design[name + SD] = _mean_and_deviation(values)
    return design


def _mean_and_deviation(values: list[float]) -> tuple[float, float | None]:
    """Equal values keep their type and their last digit. The deviation is that of a sample."""
    mean = values[0] if len(set(values)) == 1 else math.fsum(values) / len(values)
    if len(values) == 1:
        return mean, None
    squares = math.fsum((value - mean) ** 2 for value in values)
    return mean, math.sqrt(squares / (len(values) - 1))
