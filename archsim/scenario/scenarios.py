"""A scenario names a machine, a workload and an input."""

import copy
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from archsim import plugins
from archsim.errors import InputError, suggestion
from archsim.hardware.catalogue import RIVALS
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
        for key, value in sorted(overrides.items(), key=lambda item: item[0].count(".")):
            *parents, last = key.split(".")
            holder = table
            for parent in parents:
                inner = holder.get(parent, {})
                if isinstance(inner, str):
                    inner = {"name" if parent == "workload" else "model": inner}
                if not isinstance(inner, Mapping):
                    raise InputError(f"{key}: {parent} is not a table")
                holder[parent] = dict(inner)
                holder = holder[parent]
            for rival in RIVALS.get(last, ()) if parents == ["machine"] else ():
                if f"machine.{rival}" not in overrides:
                    holder.pop(rival, None)
            holder[last] = value
        return replace(self, table=table)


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
