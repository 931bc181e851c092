"""Save each point as it ends, and reuse it for as long as all that it depends on is unchanged.

A point depends on its scenario, on the code of archsim and its plug-ins, on each file that Python
opened for it anywhere, and on all that is in its workload's folder.
"""

import functools
import hashlib
import importlib.util
import json
import os
import site
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from archsim.counting import cache
from archsim.errors import InputError
from archsim.plugins import SHIPPED
from archsim.scenario.folders import append
from archsim.scenario.grids import Row
from archsim.scenario.scenarios import Scenario
from archsim.scenario.scripts import plug_ins
from archsim.scenario.values import digest
from archsim.scenario.workloads import user_file
from archsim.sweeps.listings import file_hash, listing, names_hash

FORMAT = 1
FILE_NAME = "points.jsonl"
HEADING = b'{"kind": "the finished points of an archsim sweep"}\n'
LIBRARIES = ("numpy", "llvmlite", "scipy", "pillow", "networkx")  # that can change a result

Hashes = dict[str, str | None]  # by path; None for a file that could not be read

_PACKAGE = Path(__file__).parents[1]
_SCENARIOS = str(SHIPPED / "scenarios")  # tracked as a user's files are, wherever they lie
_INSTALLED = tuple(
    os.path.join(str(folder), "")
    for folder in (
        *map(sysconfig.get_path, ("stdlib", "platstdlib", "purelib", "platlib")),
        *(folder for folder in site.getsitepackages() if folder != sys.prefix),
        *(folder for folder in sys.path if folder and any(Path(folder).glob("*.dist-info"))),
        *(site.getusersitepackages(), _PACKAGE, SHIPPED / "models", "/proc", "/sys", "/dev"),
    )
)
_STANDARD_STREAMS = ("/dev/stdout", "/dev/stderr")  # links to any file that they are sent to
APPENDED = "appended"  # in place of the hash of a file that a point only added to


class Opened(NamedTuple):
    """The files that were opened to be read, and those that were opened only to be written."""

    read: Hashes
    written: Hashes


_opened: ContextVar[Opened | None] = ContextVar("opened", default=None)


class SavedPoint(NamedTuple):
    """The measures of a point, the files that it read and wrote, and a hash of its folder."""

    cells: Row
    files: Hashes
    written: Hashes
    folder: str | None


class Checkpoint:
    """The saved points of a sweep, which are known by their index among its `scenarios`.

    The file has a line for each point and only grows, so the last costs no more than the first.
    A line that a kill cuts short is not JSON, and its point is run again.
    """

    def __init__(self, folder: Path, scenarios: Iterable[Scenario]) -> None:
        self._path = folder / FILE_NAME
        self._ends_mid_line = False
        # After an edit to a plug-in, this process may hold its old code or import the new. Naming
        # both keeps such points apart from those of either version.
        code = text_hash(repr([code_hashes(), plug_in_hashes(), *map(version, LIBRARIES)]))
        self._names: list[str | None] = []
        self._folders: list[Path | None] = []
        # Editing these widens a grid or changes a question, and a point's name covers the rest.
        unlisted = [getattr(sys.modules["__main__"], "__file__", None), *_STANDARD_STREAMS]
        unlisted += [folder, *folder.absolute().parents]  # which may be empty at first
        scenario_files = set()
        for scenario in scenarios:
            self._names.append(_name(scenario, code))
            self._folders.append(_workloads_folder(scenario))
            scenario_files.add(scenario.file)
        self._unlisted = {os.path.realpath(path) for path in (*unlisted, *scenario_files) if path}
        self._listings: dict[Path, dict[str, str]] = {}
        self._folder_hashes: dict[Path | None, str] = {}

    def load(self) -> dict[int, SavedPoint]:
        """Return the points that were saved, and whose files are all as they were then.

        This lists the workloads' folders, and so must come before any point runs.
        """
        saved = self._read() if os.path.lexists(self._path) else {}
        present_hash = functools.cache(_present_hash)
        for earlier in chain.from_iterable(saved.values()):
            for path, left in earlier.written.items():
                if left == APPENDED or left == present_hash(path):
                    self._unlisted.add(path)
        for folder in filter(None, set(self._folders)):
            self._listings[folder] = listing(folder, self._unlisted)
            self._hash_folder(folder)

        found = {}
        for point, name in enumerate(self._names):
            for candidate in saved.get(name, ()):
                if candidate.folder != self._folder_hashes.get(self._folders[point]):
                    continue
                if all(present_hash(path) == was for path, was in candidate.files.items()):
                    found[point] = candidate
        return found

    def save(self, point: int, cells: Row, files: Hashes, written: Hashes) -> None:
        """Add a point to the file, unless it could never be recognised."""
        name = self._names[point]
        if name is None:
            return
        for folder, listed in self._listings.items():
            if outputs := listed.keys() & written.keys():  # a workload's own log is not its input
                for path in outputs:
                    del listed[path]
                self._hash_folder(folder)
        saved = SavedPoint(cells, files, written, self._folder_hashes.get(self._folders[point]))
        entry = {"format": FORMAT, "point": name, **saved._asdict()}
        line = json.dumps(entry) + "\n"
        if self._ends_mid_line:
            line = "\n" + line
        append(self._path, HEADING, line.encode())
        self._ends_mid_line = False

    def _hash_folder(self, folder: Path) -> None:
        self._folder_hashes[folder] = text_hash(repr(sorted(self._listings[folder].items())))

    def _read(self) -> dict[str | None, list[SavedPoint]]:
        content = b""
        with suppress(OSError):
            content = self._path.read_bytes()
        if self._path.is_symlink() or not content.startswith(HEADING):
            raise InputError(
                f"{self._path} was not written by archsim: move it, or choose another --out"
            )
        self._ends_mid_line = not content.endswith(b"\n")
        saved = defaultdict(list)
        for line in content.splitlines():
            with suppress(ValueError, LookupError, TypeError):
                entry = json.loads(line)
                if entry["format"] == FORMAT:
                    found = SavedPoint(
                        cells=dict(entry["cells"]),
                        files=dict(entry["files"]),
                        written=dict(entry["written"]),
                        folder=entry["folder"],
                    )
                    saved[entry["point"]].append(found)
        return saved


def _workloads_folder(scenario: Scenario) -> Path | None:
    """Return the folder of the workload's file. An installed workload has none."""
    with suppress(InputError):  # the point will be refused
        if file := user_file(workload_name(scenario), scenario.directory):
            return file.parent
    return None


def workload_name(scenario: Scenario) -> object:
    """Return the name of a scenario's workload, or its function, before either is checked."""
    given = scenario.table.get("workload")
    return given.get("name") if isinstance(given, dict) else given


def _name(scenario: Scenario, code: str) -> str | None:
    """Hash all that decides a result, but for its files. A Python object cannot be hashed."""
    table = {key: value for key, value in scenario.table.items() if key != "title"}
    try:
        return text_hash(json.dumps([code, scenario.directory, table], default=_as_json))
    except TypeError:
        return None


def _as_json(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
        return {"array": digest(value)}
    return os.fspath(value)  # a TypeError for anything but a path


def text_hash(text: str) -> str:
    """Return the SHA-256 of some text."""
    return hashlib.sha256(text.encode()).hexdigest()


@functools.cache
def code_hashes() -> dict[str, str]:
    """Return a hash of archsim and of each plug-in, as this process first saw them."""
    source = [path for path in _PACKAGE.rglob("*.py") if not path.is_relative_to(_SCENARIOS)]
    models = (SHIPPED / "models").rglob("*.toml")
    own = _tree_hash(_PACKAGE, source) + _tree_hash(SHIPPED, models)
    return {"archsim": own} | plug_in_hashes()


def plug_in_hashes() -> dict[str, str]:
    """Return a hash of the version and the files of each plug-in's package, importing none."""
    hashes = {}
    for package, entry in sorted(plug_ins().items()):
        parts = [entry.dist.version if entry.dist else ""]
        spec = importlib.util.find_spec(package)
        if spec and spec.submodule_search_locations:
            for folder in map(Path, spec.submodule_search_locations):
                files = [path for path in folder.rglob("*") if "__pycache__" not in path.parts]
                parts.append(_tree_hash(folder, filter(Path.is_file, files)))
        elif spec and spec.origin:
            parts.append(str(file_hash(spec.origin)))
        hashes[package] = text_hash(repr(parts))
    return hashes


def _tree_hash(root: Path, files: Iterable[Path]) -> str:
    hashes = sorted((path.relative_to(root).as_posix(), file_hash(path)) for path in files)
    return text_hash(repr(hashes))


def is_users_module(name: str) -> bool:
    """Say whether a loaded module comes from files that `watching_files` would hash."""
    spec = getattr(sys.modules[name], "__dict__", {}).get("__spec__")  # wakes no lazy module
    if spec is None:
        return False
    if spec.origin is None:  # a folder with no __init__.py
        return not all(map(_is_installed, spec.submodule_search_locations or ()))
    return bool(spec.origin.endswith(".py") and not _is_installed(spec.origin))


def _is_installed(path: str) -> bool:
    return path.startswith(_INSTALLED) and not path.startswith(_SCENARIOS)


@contextmanager
def watching_files() -> Iterator[Opened]:
    """Hash each file as this thread opens it to read, but for Python's own and its packages'.

    This finds what no list of keys could: the model that a model is built on, a module that is
    imported by a computed name, and a table that a workload reads for itself. A file that is
    only written is hashed when the block ends.
    """
    _add_audit_hook()
    opened = Opened(read={}, written={})
    token = _opened.set(opened)
    try:
        yield opened
    finally:
        _opened.reset(token)
    for path, mark in opened.written.items():
        opened.written[path] = mark or file_hash(path)


@functools.cache  # a hook cannot be removed, so it is added once
def _add_audit_hook() -> None:
    sys.addaudithook(_audit)


def _present_hash(path: str) -> str | None:
    """A path that ends in a separator stands for the names in that folder."""
    return names_hash(path) if path.endswith(os.sep) else file_hash(path)


def _note_listing(folder: Any, caller: str) -> None:
    opened = _opened.get()
    if opened is None or isinstance(folder, int) or "importlib" in caller:
        return  # importing lists the workload's folder, and only the modules that it finds matter
    path = os.path.join(os.path.abspath(os.fsdecode(folder or ".")), "")
    if path not in opened.read and not _is_installed(path):
        opened.read[path] = None  # so that the listing below is let through
        opened.read[path] = names_hash(path)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("os.listdir", "os.scandir"):
        _note_listing(arguments[0], caller=sys._getframe(1).f_code.co_filename)
    if event != "open":
        return
    opened = _opened.get()
    file, _mode, flags = arguments
    if opened is None or isinstance(file, int):
        return
    path = os.fsdecode(file)
    if path in opened.read or _is_installed(path) or path.endswith(cache.SUFFIX):
        return
    if path.endswith(".pyc"):
        # Python trusts bytecode if the source has its old size and second. This sends it to the
        # source, which is then hashed like any other file.
        raise FileNotFoundError(path)
    if os.path.exists(path) and not os.path.isfile(path):
        return
    if flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
        opened.written[os.path.realpath(path)] = APPENDED if flags & os.O_APPEND else None
    else:
        opened.read[path] = None  # so that the open below is let through
        opened.read[path] = file_hash(path)
