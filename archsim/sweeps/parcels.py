"""Carry points to a computer that has none of the caller's files.

A machine travels ready built. Other files are copied into a folder that mirrors their own, so that
a workload finds its neighbours where it expects them.
"""

import ast
import functools
import hashlib
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from archsim.errors import InputError
from archsim.scenario.scenarios import FILE_SUFFIXES, Scenario
from archsim.schema import read_text
from archsim.sweeps.machines import Machines
from archsim.sweeps.points import Outcome, Step, attempt
from archsim.sweeps.provenance import Hashes

DATA_SUFFIXES = (*FILE_SUFFIXES, ".npz", ".dat", ".bin")


class Carried(NamedTuple):
    """Stands in a table for the path of a file that travels with it."""

    path: Path
    suffix: str = ""  # the ":function" of a workload


class Parcel(NamedTuple):
    scenario: Scenario
    here: Path  # the caller's working directory
    files: list[Path]


class Packer:
    def __init__(self) -> None:
        self.contents: dict[Path, bytes] = {}  # each file is read once
        self.hashes: Hashes = {}
        self.machines = Machines()
        self.neighbours = functools.cache(_neighbours)

    def pack(self, scenario: Scenario) -> tuple[Parcel, Hashes]:
        """Return a point's parcel, and the hash of each file that went into it."""
        scenario, read = self.machines.built(scenario)
        table, files = dict(scenario.table), list[Path]()
        named = functools.partial(self._carried, scenario.directory, files)
        for section in table.keys() & {"input", "workload"}:
            table[section] = _mapped(table[section], functools.partial(named, section == "input"))
        for path in files:
            if path not in self.contents:
                try:
                    self.contents[path] = path.read_bytes()
                except OSError as error:
                    raise InputError(f"{path}: {error.strerror}") from None
                self.hashes[str(path)] = hashlib.sha256(self.contents[path]).hexdigest()
        read |= {str(path): self.hashes[str(path)] for path in files}
        return Parcel(replace(scenario, table=table), Path.cwd(), files), read

    def _carried(self, directory: Path, files: list[Path], is_input: bool, value: Any) -> Any:
        """Note the files that a value names, and return what is to stand for it."""
        if not isinstance(value, str | Path):
            return value
        file, _, function = str(value).rpartition(":")
        if file.endswith(".py"):
            source = Path(os.path.realpath(directory / file))
            files += [directory / file, source, *self.neighbours(source)]
            return Carried(source, f":{function}")
        if is_input or (os.path.isabs(value) and os.path.isfile(value)):
            files.append(directory / value)
            return Carried(directory / value)
        # Only the workload knows whether its own key is a path, and from where.
        files += filter(os.path.isfile, (directory / value, Path.cwd() / value))
        return value


def open_and_attempt(parcel: Parcel, root: Path, step: Step) -> Outcome:
    """Take a step at a point whose files are under `root`, and answer in the caller's terms."""

    def placed(value: Any) -> Any:
        if not isinstance(value, Carried):
            return value
        return f"{mirrored(root, value.path)}{value.suffix}"

    here, directory = mirrored(root, parcel.here), mirrored(root, parcel.scenario.directory)
    for folder in here, directory:
        folder.mkdir(parents=True, exist_ok=True)
    os.chdir(here)
    table = _mapped(parcel.scenario.table, placed)
    scenario = replace(parcel.scenario, table=table, directory=directory)
    status, cells, read = attempt(scenario, step, Machines())
    if "reason" in cells:
        cells["reason"] = cells["reason"].replace(str(root), "")
    elsewhere = {p: was for p, was in read.items() if not Path(p).absolute().is_relative_to(root)}
    return Outcome(status, cells, elsewhere)


def mirrored(root: Path, path: Path) -> Path:
    return root.joinpath(*Path(os.path.normpath(path)).parts[1:])


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, Mapping):
        return {key: _mapped(item, change) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_mapped(item, change) for item in value)
    return change(value)


def _neighbours(source: Path) -> list[Path]:
    """Return the modules, packages and data beside a workload that it, or they, mention."""
    home, found = source.parent, [source]
    for path in (path for path in found if path.suffix == ".py"):  # the list grows as it is read
        names = _mentions(path)
        if names & {"import_module", "__import__"}:  # the name may be computed
            names |= {module.stem for module in home.glob("*.py")}
        for folder in dict.fromkeys([home, path.parent]):
            inner = [
                folder / n for n in sorted(names) if n.isidentifier() and (folder / n).is_dir()
            ]
            data = [n for n in sorted(names) if n.lower().endswith(DATA_SUFFIXES)]
            candidates = [
                *(folder / f"{name.partition('.')[0]}.py" for name in sorted(names)),
                *(module for package in inner for module in sorted(package.rglob("*.py"))),
                *(each / name for each in [folder, *inner] for name in data),
            ]
            found += [c for c in dict.fromkeys(candidates) if os.path.isfile(c) and c not in found]
    return found[1:]


def _mentions(source: Path) -> set[str]:
    """Return what a file imports, its short strings, and its ways of importing by name."""
    names = set()
    with suppress(ValueError, SyntaxError):  # the worker will report a file that is not Python
        for node in ast.walk(ast.parse(read_text(source))):
            match node:
                case ast.alias(name=name) | ast.ImportFrom(module=str(name)):
                    names.add(name.partition(".")[0])
                case ast.Constant(value=str(text)) if len(text) < 200 and not os.path.isabs(text):
                    names.add(text)
                case ast.Attribute(attr="import_module") | ast.Name(id="__import__"):
                    names.add("import_module")
    return names
