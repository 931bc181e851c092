"""A scenario as TOML: to read in a report, and to run again from a result's folder."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from archsim.scenario.scenarios import Scenario

RERUN = "scenario.toml"


def toml(table: Mapping[str, Any]) -> str:
    """Return the table that result.json holds."""
    return tomli_w.dumps(_without_none(table))


def rerun_files(scenario: Scenario) -> dict[str, bytes]:
    """Return the scenario with its paths made absolute, unless it holds Python objects."""
    table = _anchored({"title": scenario.name, **scenario.table}, scenario.directory.absolute())
    try:
        return {RERUN: toml(table).encode()}
    except (TypeError, UnicodeEncodeError):
        return {}


def _without_none(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _without_none(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return ["None" if item is None else _without_none(item) for item in value]
    return value


def _anchored(value: Any, directory: Path, keys: tuple[str, ...] = ()) -> Any:
    if isinstance(value, Mapping):
        return {key: _anchored(item, directory, (*keys, key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_anchored(item, directory, (*keys, "[]")) for item in value]
    if isinstance(value, str | Path) and _is_path(keys, str(value), directory):
        return str(directory / value)
    return value


def _is_path(keys: tuple[str, ...], text: str, directory: Path) -> bool:
    match keys:
        case ("workload",) | ("workload", "name"):
            return ":" in text
        case ("input", _, *inner):  # a reader may take text that is not a path
            return set(inner) <= {"[]"} and os.path.exists(directory / text)
        case ("machine", *_):
            return keys == ("machine", "graph") or text.lower().endswith(".toml")
    return False
