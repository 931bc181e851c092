"""A scenario names a machine, a workload and an input."""

import copy
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from archsim import plugins
from archsim.errors import InputError, suggestion
from archsim.hardware.catalogue import EXCLUSIVE_KEYS
from archsim.plugins import SHIPPED
from archsim.scenario.arrays import ARRAY_SUFFIXES
from archsim.schema import read_toml

STARTER = SHIPPED / "scenarios" / "starter"  # what `archsim new` copies
GRAPH_SUFFIXES = (".graphml", ".xml", ".txt", ".csv", ".edges", ".edgelist")
FILE_SUFFIXES = (".toml", ".py", ".json", *GRAPH_SUFFIXES, *ARRAY_SUFFIXES)


def installed_scenarios() -> dict[str, list[Path]]:
    """Return the scenarios that run by name. A `scenario.toml`, as in the starter, has none."""
    found = plugins.catalogue("scenarios")
    return {name: paths for name, paths in found.items() if name != "scenario"}


@dataclass(frozen=True)
class Scenario:
    """A scenario's table, not yet checked. Its paths are relative to `directory`."""

    name: str
    table: dict[str, Any]
    directory: Path = Path()
    origin: str = "scenario"  # what to call it in an error

    @classmethod
    def load(cls, given: str | Path) -> Self:
        """Read a file, a folder's scenario.toml, or else the shipped scenario of that name."""
        path = Path(given)
        if (path / "scenario.toml").is_file():
            path /= "scenario.toml"
        if not path.is_file() and path.name == str(given):
            return cls.installed(str(given))
        name = path.resolve().parent.name if path.stem == "scenario" else path.stem
        return cls(name, read_toml(path), path.parent, str(given))

    @classmethod
    def installed(cls, given: str) -> Self:
        """Read the scenario that `archsim list` shows under a name, whatever files are here."""
        installed = installed_scenarios()
        name = given.removesuffix(".toml")
        if name not in installed:
            hint = suggestion(name, [*installed, *(path.name for path in Path().glob("*.toml"))])
            raise InputError(f"{given}: there is no such file or shipped scenario: {hint}")
        plugins.check_unique(name, installed[name])
        path = installed[name][0]
        return cls(name, read_toml(path), path.parent, given)

    def changed(self, overrides: Mapping[str, Any]) -> Self:
        """Return a copy with other values for some dotted keys, such as `machine.rows`."""
        table = copy.copy(self.table)
        # A whole table is replaced before any key within it.
        for key in sorted(overrides, key=lambda key: key.count(".")):
            *parents, name = key.split(".")
            holder = _copied_down(table, parents, key)
            if parents == ["machine"]:
                for excluded in EXCLUSIVE_KEYS.get(name, ()):
                    if f"machine.{excluded}" not in overrides:
                        holder.pop(excluded, None)
            holder[name] = overrides[key]
        return replace(self, table=table)


def _copied_down(table: dict[str, Any], names: list[str], key: str) -> dict[str, Any]:
    """Replace each table on a path with a copy that is safe to change, and return the last."""
    for name in names:
        inner = table.get(name, {})
        if isinstance(inner, str):  # a bare name is short for a table with one key
            inner = {"name" if name == "workload" else "model": inner}
        if not isinstance(inner, Mapping):
            raise InputError(f"{name} is not a table", key)
        table[name] = dict(inner)
        table = table[name]
    return table


def typed_value(text: str) -> Any:
    """Read a value from the command line: as TOML if it is, and otherwise as text."""
    try:
        return from_here(tomllib.loads(f"value = {text}")["value"])
    except tomllib.TOMLDecodeError:
        return from_here(text.strip())


def from_here(value: Any) -> Any:
    """Make a path that was typed in this directory mean the same in the scenario's."""
    if isinstance(value, list):
        return list(map(from_here, value))
    if isinstance(value, Path):
        return str(value.absolute())
    if isinstance(value, str):
        file = Path(value.rpartition(":")[0] if ".py:" in value else value)
        if file.suffix.lower() in FILE_SUFFIXES and file.is_file():
            return str(Path(value).absolute())
    return value


def assignment(text: str) -> tuple[str, str]:
    """Split KEY=VALUE."""
    key, equals, value = text.partition("=")
    if not (equals and all(key.strip().split("."))):
        raise InputError(f"{text!r} should be KEY=VALUE, as in machine.rows=8")
    return key.strip(), value


def typed_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """Read the KEY=VALUE of each `--set`."""
    return {key: typed_value(text) for key, text in map(assignment, assignments)}
