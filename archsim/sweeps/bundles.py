"""Bundle a point with its files, for a computer that has none of them.

A machine travels ready built. Other files are copied into a folder that mirrors their own, so that
a workload finds its neighbours where it expects them.
"""

import ast
import functools
import hashlib
import os
import posixpath
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath, PureWindowsPath
from typing import Any, NamedTuple

from archsim.errors import InputError
from archsim.scenario.scenarios import FILE_SUFFIXES, Scenario
from archsim.schema import read_text
from archsim.sweeps.points import MachineCache, Outcome, PointRunner, Step
from archsim.sweeps.resuming import Hashes

DATA_SUFFIXES = (*FILE_SUFFIXES, ".npz", ".dat", ".bin")
MAX_NAME = 200  # a longer string in a workload's source is not taken for a file's name


class _BundledPath(NamedTuple):
    """Stands in a scenario's table for the path of a file that is sent with it."""

    path: str  # as `_portable` gives it
    suffix: str = ""  # the ":function" of a workload


@dataclass(frozen=True)
class Bundle:
    """A point's scenario, and the names of the files that it needs.

    It holds no `Path`, since one from Windows cannot be unpickled elsewhere.
    """

    name: str
    origin: str
    table: dict[str, Any]
    directory: str  # this and the next are as `_portable` gives them
    working_directory: str
    files: Hashes  # those to send
    models: Hashes  # those that went into the machine

    def attempt(self, runner: PointRunner, root: Path, step: Step) -> Outcome:
        """Take a step with the files that are under `root`. The outcome has the caller's paths."""

        def local_path(value: Any) -> Any:
            if isinstance(value, _BundledPath):
                return f"{root / value.path}{value.suffix}"
            return value

        working_directory = root / self.working_directory
        directory = root / self.directory
        for folder in working_directory, directory:
            folder.mkdir(parents=True, exist_ok=True)
        os.chdir(working_directory)
        table = _map_values(self.table, local_path)
        outcome = runner.attempt(Scenario(self.name, table, directory, self.origin), step)
        if "reason" in outcome.cells:
            outcome.cells["reason"] = outcome.cells["reason"].replace(str(root), "")
        elsewhere = {
            path: content_hash
            for path, content_hash in outcome.files.items()
            if not Path(path).absolute().is_relative_to(root)
        }
        return outcome._replace(files=elsewhere | self.models | self.files)


class Bundler:
    """Makes bundles. It reads each file once, and keeps it in `contents` by its path."""

    def __init__(self) -> None:
        self.contents: dict[str, bytes] = {}
        self._hash = functools.cache(self._read)
        self._machines = MachineCache()
        self._neighbours = functools.cache(_neighbours)

    def bundle(self, scenario: Scenario) -> Bundle:
        """Build a scenario's machine, and find the files that its input and workload name."""
        scenario, models = self._machines.with_machine(scenario)
        directory = scenario.directory
        files: list[Path] = []

        def bundled(value: Any, is_input: bool) -> Any:
            if not isinstance(value, str | Path):
                return value
            file, _, function = str(value).rpartition(":")
            if file.endswith(".py"):
                source = Path(os.path.realpath(directory / file))
                files.extend([directory / file, source, *self._neighbours(source)])
                return _BundledPath(_portable(source), f":{function}")
            if is_input or (os.path.isabs(value) and os.path.isfile(value)):
                files.append(directory / value)
                return _BundledPath(_portable(directory / value))
            # Only the workload knows whether its own key is a path, and from where.
            files.extend(filter(os.path.isfile, (directory / value, Path.cwd() / value)))
            return value

        table = dict(scenario.table)
        for section in table.keys() & {"input", "workload"}:
            change = functools.partial(bundled, is_input=section == "input")
            table[section] = _map_values(table[section], change)
        hashes: Hashes = {str(path): self._hash(path) for path in files}
        return Bundle(
            name=scenario.name,
            origin=scenario.origin,
            table=table,
            directory=_portable(directory),
            working_directory=_portable(Path.cwd()),
            files=hashes,
            models=models,
        )

    def _read(self, path: Path) -> str:
        try:
            content = self.contents[str(path)] = path.read_bytes()
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        return hashlib.sha256(content).hexdigest()


def unpack(contents: Mapping[str, bytes], root: Path) -> None:
    """Make the folder `root`, whole or not at all, with a copy of each of the caller's files."""
    root.parent.mkdir(exist_ok=True)
    staging = Path(tempfile.mkdtemp(dir=root.parent))
    for name, content in contents.items():
        path = staging / _portable(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    staging.rename(root)


def _portable(path: str | PurePath) -> str:
    """Return an absolute path of any system as a relative one that is good on every system."""
    text = str(path)
    if not text.startswith("/"):
        text = PureWindowsPath(text).as_posix().replace(":", "", 1)  # the drive becomes a folder
    return posixpath.normpath(text).lstrip("/")


def _map_values(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, Mapping):
        return {key: _map_values(item, change) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_map_values(item, change) for item in value)
    return change(value)


def _neighbours(source: Path) -> list[Path]:
    """Return the modules, packages and data beside a workload that it, or they, mention."""
    home = source.parent
    found = {source}
    unread = [source]
    while unread:
        module = unread.pop()
        names = _mentions(module)
        if names & {"import_module", "__import__"}:  # the name may be computed
            names |= {path.stem for path in home.glob("*.py")}
        for folder in {home, module.parent}:
            new = set(filter(os.path.isfile, _candidates(folder, names))) - found
            found |= new
            unread += [path for path in new if path.suffix == ".py"]
    return sorted(found - {source})


def _candidates(folder: Path, names: set[str]) -> Iterator[Path]:
    """Yield the files in a folder that these names could mean."""
    packages = [folder / name for name in names if name.isidentifier() and (folder / name).is_dir()]
    for package in packages:
        yield from package.rglob("*.py")
    for name in names:
        yield folder / f"{name.partition('.')[0]}.py"
        if name.lower().endswith(DATA_SUFFIXES):
            yield from (parent / name for parent in (folder, *packages))


def _mentions(source: Path) -> set[str]:
    """Return what a file imports, its short strings, and its ways of importing by name."""
    names = set()
    with suppress(ValueError, SyntaxError):  # the worker will report a file that is not Python
        for node in ast.walk(ast.parse(read_text(source))):
            match node:
                case ast.alias(name=name) | ast.ImportFrom(module=str(name)):
                    names.add(name.partition(".")[0])
                case ast.Constant(value=str(text)) if len(text) < MAX_NAME:
                    names.add(text)
                case ast.Attribute(attr="import_module") | ast.Name(id="__import__"):
                    names.add("import_module")
    return {name for name in names if not os.path.isabs(name)}
