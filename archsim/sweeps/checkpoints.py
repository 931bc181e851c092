"""Save each point as it ends, so that a sweep can be resumed.

The file has a line for each point and only grows, so the last point costs no more than the first.
A line that a kill cuts short is not JSON, and its point is run again.
"""

import functools
import json
import os
from collections import defaultdict
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from archsim.errors import InputError
from archsim.scenario.folders import write_folder
from archsim.scenario.scenarios import Scenario
from archsim.scenario.values import digest
from archsim.sweeps.plans import Plan
from archsim.sweeps.points import Outcome
from archsim.sweeps.provenance import code_hashes, file_hash, plug_in_hashes, text_hash

FORMAT = 1
FILE_NAME = "points.jsonl"
HEADING = b'{"kind": "the finished points of an archsim sweep"}\n'
LIBRARIES = ("numpy", "numba", "scipy", "pillow", "networkx")  # that can change a result


class Checkpoint:
    """The saved points of a plan, in its output folder."""

    def __init__(self, folder: Path, plan: Plan) -> None:
        self._path = folder / FILE_NAME
        self._ends_mid_line = False
        # After an edit to a plug-in, this process may hold its old code or import the new. Naming
        # both keeps such points apart from those of either version.
        code = text_hash(repr([code_hashes(), plug_in_hashes(), *map(version, LIBRARIES)]))
        self._names = [_name(plan.scenario(point), code) for point in range(len(plan.points))]

    def load(self) -> dict[int, Outcome]:
        """Return the points that were saved, and whose files are all as they were then."""
        saved = self._read() if os.path.lexists(self._path) else {}
        present_hash = functools.cache(file_hash)
        found = {}
        for point, name in enumerate(self._names):
            for outcome in saved.get(name, ()):
                if all(present_hash(path) == was for path, was in outcome.files.items()):
                    found[point] = outcome
        return found

    def save(self, point: int, outcome: Outcome) -> None:
        """Add a point, unless it gave no result: the cause of a failure may pass."""
        name = self._names[point]
        if name is None or outcome.status != "ok":
            return
        entry = {"format": FORMAT, "point": name, "cells": outcome.cells, "files": outcome.files}
        line = json.dumps(entry) + "\n"
        if self._ends_mid_line:
            line = "\n" + line
        if not self._path.exists():
            write_folder(self._path.parent, {FILE_NAME: HEADING}, keep_others=True)
        try:
            with self._path.open("ab") as file:
                file.write(line.encode())
        except OSError as error:
            raise InputError(f"{self._path} cannot be written: {error.strerror}") from None
        self._ends_mid_line = False

    def _read(self) -> dict[str | None, list[Outcome]]:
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
                    outcome = Outcome("ok", dict(entry["cells"]), dict(entry["files"]))
                    saved[entry["point"]].append(outcome)
        return saved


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
