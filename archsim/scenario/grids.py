"""A grid of runs: the keys that a sweep or a comparison varies, and each mix of their values."""

import json
import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, product
from pathlib import Path
from typing import Any, NamedTuple

from archsim.errors import InputError, blaming
from archsim.scenario.scenarios import from_here, typed_value
from archsim.scenario.values import plain

MAX_POINTS = 100_000
MAX_NESTING = 20  # of brackets in one value
SEED = "seed"  # points that differ only in this key are replicates of one design

Row = dict[str, Any]
Vary = Mapping[Any, Any]  # a key, or several that vary together, and the values

_RANGE = re.compile(r"(?P<first>-?\d{1,20}) *\.\. *(?P<last>-?\d{1,20})")
# A quoted string, so that it is skipped whole, or else a bracket or a comma.
_PUNCTUATION = re.compile(r"""(?<![\w/])(?:"(?:\\.|[^"\\])*"|'[^']*')|[][{},]""")


class Setting(NamedTuple):
    """Values for some dotted keys, and the cells of a row that show them."""

    changes: dict[str, Any]
    cells: Row

    def from_here(self) -> "Setting":
        """Return this setting with its paths taken from the working directory."""
        return Setting({key: from_here(value) for key, value in self.changes.items()}, self.cells)


class Axis(NamedTuple):
    """A key, or several that vary together, with a setting for each value to try."""

    keys: tuple[str, ...]
    settings: list[Setting]

    def from_here(self) -> "Axis":
        """Return this axis with its paths taken from the working directory."""
        return Axis(self.keys, [setting.from_here() for setting in self.settings])


def axes_of(vary: Vary) -> list[Axis]:
    """Read a table of keys and their values, each given as a list or as `--vary` takes them."""
    axes = []
    for name, values in _flattened(vary):
        names = name.split(",") if isinstance(name, str) else name
        keys = tuple(key.strip() for key in names)
        with blaming(", ".join(keys)):
            axes.append(Axis(keys, _settings(keys, values)))
    return axes


def grid(axes: Sequence[Axis]) -> list[Setting]:
    """Return every combination of one setting from each axis. The last axis changes fastest."""
    points = []
    for settings in product(*(axis.settings for axis in axes)):
        point = Setting({}, {})
        for setting in settings:
            point.changes.update(setting.changes)
            point.cells.update(setting.cells)
        points.append(point)
    return points


def grid_size(axes: Sequence[Axis]) -> int:
    """Count the points of a grid without listing them."""
    return math.prod(len(axis.settings) for axis in axes)


def check_keys_differ(axes: Sequence[Axis], others: Iterable[str] = ()) -> None:
    """Refuse a key that is on two axes, or on an axis and among the `others`."""
    seen = set(others)
    for axis in axes:
        for key in axis.keys:
            if key in seen:
                raise InputError(f"{key} is given twice: list all its values in one place")
            seen.add(key)


def cell(value: Any) -> Any:
    """Return a value as one cell of a table. A file under this directory is named from here."""
    shown = plain(value)
    if isinstance(shown, list):
        return f"[{', '.join(str(cell(item)) for item in shown)}]"
    if isinstance(shown, dict):
        return f"{{{', '.join(f'{key} = {cell(item)}' for key, item in shown.items())}}}"
    if isinstance(shown, str):
        return shown.removeprefix(f"{Path.cwd()}{os.sep}")
    return json.dumps(shown) if isinstance(shown, bool | None) else shown


def _flattened(vary: Vary, prefix: str = "") -> Iterator[tuple[Any, Any]]:
    """TOML reads `machine.rows = [1, 2]` as a table in a table."""
    for name, values in vary.items():
        if isinstance(values, Mapping):
            yield from _flattened(values, f"{prefix}{name}.")
        else:
            yield prefix + name if prefix else name, values


def _settings(keys: tuple[str, ...], given: Any) -> list[Setting]:
    if any("" in key.split(".") for key in keys):
        raise InputError("this should be a key to vary, as in machine.rows")
    settings = []
    seen = Counter[tuple[Any, ...]]()
    for value in _values(given):
        changes = _value_by_key(value, keys)
        cells = {key: cell(each) for key, each in changes.items()}
        if SEED in cells and not (isinstance(cells[SEED], int) and cells[SEED] >= 0):
            raise InputError(f"a seed is a whole number from 0 up, not {cells[SEED]}")
        shown = tuple(cells.values())
        seen[shown] += 1
        if seen[shown] > 1:
            if all(isinstance(each, int | float | str) for each in changes.values()):
                raise InputError(f"{cell(value)} is given twice")
            cells[keys[0]] = f"{cells[keys[0]]} ({seen[shown]})"  # arrays and machines look alike
        settings.append(Setting(changes, cells))
    return settings


def _values(given: Any) -> list[Any]:
    if not isinstance(given, Iterable):
        raise InputError(f"the values should be a list, as in [{given}]")
    if isinstance(given, str):
        given = _parsed_values(given)
    values = list(islice(given, MAX_POINTS + 1))
    if not values:
        raise InputError("there are no values to try")
    if len(values) > MAX_POINTS:
        raise InputError(f"these values alone are past the limit of {MAX_POINTS:,} points")
    return values


def _value_by_key(value: Any, keys: tuple[str, ...]) -> dict[str, Any]:
    """Keys that vary together take one item of a list each, or else the same value."""
    if len(keys) == 1 or not isinstance(value, list | tuple):
        return dict.fromkeys(keys, value)
    if len(value) != len(keys):
        raise InputError(f"{cell(value)} should hold one value for each of the {len(keys)} keys")
    return dict(zip(keys, value, strict=True))


def _parsed_values(text: str) -> Iterator[Any]:
    """Read values as the command line gives them: `1..4, 8, 20 MHz, [2, 2]`."""
    for item in _split(text):
        if ends := _RANGE.fullmatch(item):
            numbers = range(int(ends["first"]), int(ends["last"]) + 1)
            if not numbers:
                raise InputError(f"{item} is empty: a range runs upwards")
            yield from numbers
        else:
            yield _parsed_value(item)


def _parsed_value(item: str) -> Any:
    if not item:
        raise InputError("a value is missing, before or after a comma")
    inside = item[1:-1].strip()
    if item.startswith("[") and item.endswith("]") and inside:
        return [_parsed_value(each) for each in _split(inside)]  # TOML would want text in quotes
    return typed_value(item)


def _split(text: str) -> list[str]:
    """Split at the commas that are outside brackets and quotes."""
    items = []
    start = depth = 0
    for mark in _PUNCTUATION.finditer(text):
        match mark.group():
            case "[" | "{":
                depth += 1
            case "]" | "}":
                depth -= 1
            case "," if depth == 0:
                items.append(text[start : mark.start()].strip())
                start = mark.end()
        if not 0 <= depth <= MAX_NESTING:
            break
    if depth:
        raise InputError(f"the brackets in {text:.60} do not match")
    return [*items, text[start:].strip()]
