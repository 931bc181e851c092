"""A scenario names a machine, a workload and an input."""

import copy
import os
import tomllib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum
from numbers import Number
from pathlib import Path
from typing import Any, Self

from archsim import plugins
from archsim.errors import InputError, suggestion
from archsim.hardware.catalogue import EXCLUSIVE_KEYS, covers
from archsim.hardware.descriptions import idle_reasons
from archsim.plugins import SHIPPED
from archsim.scenario.arrays import ARRAY_SUFFIXES
from archsim.scenario.workloads import plain_parameters
from archsim.schema import read_toml

STARTER = SHIPPED / "scenarios" / "starter"  # what `archsim new` copies
GRAPH_SUFFIXES = (".graphml", ".xml", ".txt", ".csv", ".edges", ".edgelist")
FILE_SUFFIXES = (".toml", ".py", *GRAPH_SUFFIXES, *ARRAY_SUFFIXES)


# What a scenario says about its image, and so is untrue of another.
ABOUT_THE_IMAGE = ("title", "input.truth", "input.generate")
# The keys that give or describe its classes, and that new training patches therefore replace.
ABOUT_THE_CLASSES = ("input.fields", "input.examples", "input.example_labels", "workload.orders")


class Removal(Enum):
    """In place of a key's new value, these remove the key."""

    UNSET = "unset"  # it is an error if the key is not there
    DROP = "drop"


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
    file: Path | None = None
    overridden: frozenset[str] = frozenset()  # the keys that have been set since it was read

    @classmethod
    def load(cls, given: str | Path) -> Self:
        """Read a file, a folder's scenario.toml, or else the shipped scenario of that name."""
        path = Path(given)
        if (path / "scenario.toml").is_file():
            path /= "scenario.toml"
        if not path.is_file() and path.name == str(given):
            return cls.installed(str(given))
        name = path.resolve().parent.name if path.stem == "scenario" else path.stem
        origin = str(path) if Path(given).is_dir() else str(given)
        return cls(name, read_toml(path), path.parent, origin, path)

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
        return cls(name, read_toml(path), path.parent, given, path)

    def changed(self, overrides: Mapping[str, Any]) -> Self:
        """Return a copy with other values for some dotted keys, such as `machine.rows`."""
        table = copy.copy(self.table)
        new = dict(_dotted_items(overrides))
        overridden = self.overridden | {key for key in new if not isinstance(new[key], Removal)}
        outdated = [
            key for key in self._outdated_by(new) if not any(covers(key, own) for own in overridden)
        ]
        overrides = dict.fromkeys(outdated, Removal.DROP) | dict(overrides)
        # A whole table is replaced before any key within it.
        for key in sorted(overrides, key=lambda key: key.count(".")):
            if isinstance(overrides[key], Removal):
                _remove(table, key, overrides[key])
                continue
            if overrides[key] is None and covers("input", key):  # which no input can be
                _remove(table, key, Removal.DROP)
                continue
            *parents, name = key.split(".")
            holder = _copied_down(table, parents, key)
            if parents == ["machine"]:
                for excluded in EXCLUSIVE_KEYS.get(name, ()):
                    if f"machine.{excluded}" not in overrides:
                        holder.pop(excluded, None)
            holder[name] = overrides[key]
        return replace(self, table=table, overridden=overridden)

    def without_keys_ruled_out(self, others: Iterable[Self], kept: Collection[str] = ()) -> Self:
        """Drop the machine's keys that have no effect here, but have one in another scenario.

        So `branching` goes when a tree is made a ring. The dotted keys in `kept` stay.
        """
        idle = {key for key, reason in self._idle_reasons().items() if reason}
        if not idle:
            return self
        dropped = set()
        for other in others:
            dropped |= idle & {key for key, reason in other._idle_reasons().items() if not reason}
        keys = [key for key in dropped if not any(covers(each, key) for each in kept)]
        return self.changed(dict.fromkeys(keys, Removal.DROP))

    def _idle_reasons(self) -> dict[str, str | None]:
        machine = self.table.get("machine")
        if isinstance(machine, Mapping):
            with suppress(InputError):  # running the scenario will say what is wrong
                reasons = idle_reasons(machine, self.directory)
                return {f"machine.{key}": reason for key, reason in reasons.items()}
        return {}

    def files(self) -> set[Path]:
        """Return the scenario's own file, and each file that one of its values names."""
        return named_files([self.file, self.table], self.directory)

    def _outdated_by(self, new: Mapping[str, Any]) -> list[str]:
        """Return the keys that describe an image or classes that these new keys replace."""
        old = dict(_dotted_items(self.table))
        workload = old.get("workload.name", old.get("workload"))
        outdated = []
        key = _pictures_key(new)
        had_image = "input.generate" in old or _pictures_key(old)
        if key and had_image and not self._same_file(old.get(key), new[key]):
            outdated += [*ABOUT_THE_IMAGE, _pictures_key(old) or key]
        train = new.get("input.train")
        is_installed = isinstance(workload, str) and ":" not in workload
        if is_installed and isinstance(train, list | tuple) and train:
            outdated += ABOUT_THE_CLASSES
        if not outdated or is_installed:
            return outdated
        # To a user's own workload, an input of one of these names may mean anything.
        own = {f"input.{name}" for name in plain_parameters(workload, self.directory)}
        return [name for name in outdated if name not in own]

    def _same_file(self, first: object, second: object) -> bool:
        if not (isinstance(first, str | Path) and isinstance(second, str | Path)):
            return False
        return os.path.realpath(self.directory / first) == os.path.realpath(self.directory / second)


def _pictures_key(items: Mapping[str, Any]) -> str | None:
    """Return the key that gives the picture to segment, or a list of frames in its place."""
    for key in "input.image", "input.frames":
        if not isinstance(items.get(key), Number | Removal | None):
            return key
    return None


def _remove(table: dict[str, Any], key: str, removal: Removal) -> None:
    if key in dict(_dotted_items(table)):
        *parents, name = key.split(".")
        del _copied_down(table, parents, key)[name]
    elif removal is Removal.UNSET:
        hint = suggestion(key, dict(_dotted_items(table)))
        raise InputError(f"the scenario has no such key to unset: {hint}", key)


def _dotted_items(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield every key with its value, those that hold tables too."""
    for name, value in table.items():
        yield f"{prefix}{name}", value
        if isinstance(value, Mapping):
            yield from _dotted_items(value, f"{prefix}{name}.")


def named_files(value: Any, directory: Path = Path()) -> set[Path]:
    """Return the files that exist and that any text in a value names, from `directory` or here."""
    if isinstance(value, Mapping):
        return named_files(list(value.values()), directory)
    if isinstance(value, list | tuple):
        return {path for item in value for path in named_files(item, directory)}
    if not isinstance(value, str | Path):
        return set()
    name = os.path.expanduser(value)
    return {path.absolute() for path in (directory / name, Path(name)) if os.path.isfile(path)}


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
    if isinstance(value, dict):
        return {key: from_here(item) for key, item in value.items()}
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
    overrides = {}
    for key, text in map(assignment, assignments):
        value = typed_value(text)
        is_input_file = covers("input", key) and isinstance(value, str) and os.path.isfile(value)
        overrides[key] = os.path.abspath(value) if is_input_file else value
    return overrides
