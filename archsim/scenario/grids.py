"""The keys that a sweep varies, and the values that they take."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from archsim.errors import InputError, blaming
from archsim.scenario.scenarios import typed_value
from archsim.scenario.values import plain

MAX_POINTS = 100_000
SEED = "seed"  # points that differ only in this key are replicates of one design

Row = dict[str, Any]
Vary = Mapping[Any, Any]  # a key, or several that vary together, and the values

_RANGE = re.compile(r"(-?\d{1,20}) *\.\. *(-?\d{1,20})")
_PUNCTUATION = re.compile(r"""(?<![\w/])(?:"(?:\\.|[^"\\])*"|'[^']*')|[][{},]""")


class Setting(NamedTuple):
    """Values for some dotted keys, and the cells of a row that show them."""

    changes: dict[str, Any]
    cells: Row


class Axis(NamedTuple):
    keys: tuple[str, ...]  # more than one if they vary together
    settings: list[Setting]


def axes_of(vary: Vary) -> list[Axis]:
    axes = []
    for name, values in _flattened(vary):
        keys = tuple(map(str.strip, name.split(",") if isinstance(name, str) else name))
        with blaming(", ".join(keys)):
            axes.append(Axis(keys, _settings(keys, values)))
    return axes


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
    if not all(part for key in keys for part in key.split(".")):
        raise InputError("this should be a key to vary, as in machine.rows")
    if not isinstance(given, Iterable):
        raise InputError(f"the values should be a list, as in [{given}]")
    values = list(islice(_typed(given) if isinstance(given, str) else given, MAX_POINTS + 1))
    if not values:
        raise InputError("there are no values to try")
    if len(values) > MAX_POINTS:
        raise InputError(f"these values alone are past the limit of {MAX_POINTS:,} points")
    settings, seen = [], Counter[tuple[Any, ...]]()
    for value in values:
        changes = dict(zip(keys, _shared_out(value, keys), strict=True))
        cells = {key: cell(each) for key, each in changes.items()}
        if SEED in cells and not (isinstance(cells[SEED], int) and cells[SEED] >= 0):
            raise InputError(f"a seed is a whole number from 0 up, not {cells[SEED]}")
        seen[shown := tuple(cells.values())] += 1
        if seen[shown] > 1:
            if all(isinstance(each, int | float | str) for each in changes.values()):
                raise InputError(f"{cell(value)} is given twice")
            cells[keys[0]] = f"{cells[keys[0]]} ({seen[shown]})"  # arrays and machines look alike
        settings.append(Setting(changes, cells))
    return settings


def _shared_out(value: Any, keys: tuple[str, ...]) -> Sequence[Any]:
    """Keys that vary together take one item of a list each, or else the same value."""
    if len(keys) == 1 or not isinstance(value, list | tuple):
        return [value] * len(keys)
    if len(value) != len(keys):
        raise InputError(f"{cell(value)} should hold one value for each of the {len(keys)} keys")
    return value


def _typed(text: str) -> Iterator[Any]:
    """Read values as the command line gives them: `1..4, 8, 20 MHz, [2, 2]`."""
    for item in _split(text):
        if ends := _RANGE.fullmatch(item):
            if int(ends[1]) > int(ends[2]):
                raise InputError(f"{item} is empty: a range runs upwards")
            yield from range(int(ends[1]), int(ends[2]) + 1)
        else:
            yield _value(item)


def _value(item: str) -> Any:
    if not item:
        raise InputError("a value is missing, before or after a comma")
    if item[0] + item[-1] == "[]" and item[1:-1].strip():  # TOML would want its text in quotes
        return [_value(each) for each in _split(item[1:-1])]
    return typed_value(item)


def _split(text: str) -> list[str]:
    """Split at the commas that are outside brackets and quotes."""
    items, start, depth = [], 0, 0
    for mark in _PUNCTUATION.finditer(text):
        depth += (mark[0] in ("[", "{")) - (mark[0] in ("]", "}"))
        if not 0 <= depth <= 20:
            break
        if mark[0] == "," and not depth:
            items.append(text[start : mark.start()].strip())
            start = mark.end()
    if depth:
        raise InputError(f"the brackets in {text:.60} do not match")
    return [*items, text[start:].strip()]
