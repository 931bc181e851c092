"""Finished points, one a line, so that a sweep can be taken up where it stopped.

The file is only ever added to, which costs the same for the last point as for the first. A line is
written in one call; if a kill cuts it short it is not JSON, and its point is run again.
"""

import functools
import hashlib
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
from archsim.sweeps.points import Outcome
from archsim.sweeps.provenance import code_hash, file_hash

FORMAT = 1
JOURNAL = "points.jsonl"
HEADING = b'{"kind": "the finished points of an archsim sweep"}\n'
LIBRARIES = ("numpy", "numba", "scipy", "pillow", "networkx")  # that can change a result


class Journal:
    def __init__(self, folder: Path) -> None:
        self.path = folder / JOURNAL
        self.program = [code_hash(), *map(version, LIBRARIES)]
        self.present_hash = functools.cache(file_hash)
        self.saved = defaultdict[str | None, list[Outcome]](list)
        self.lead = b""  # ends a line that was cut short
        if os.path.lexists(self.path):
            self._read()

    def name(self, scenario: Scenario) -> str | None:
        """Return a hash of all but the files that decides a result, if it can be hashed.

        A function or a machine that is given as an object cannot be, and so is always run.
        """
        table = {key: value for key, value in scenario.table.items() if key != "title"}
        try:
            text = json.dumps([self.program, scenario.directory, table], default=_exactly)
        except TypeError:
            return None
        return hashlib.sha256(text.encode()).hexdigest()

    def find(self, name: str | None) -> Outcome | None:
        """Return the saved point of this name, if every file that it read is as it was."""
        for outcome in self.saved.get(name, ()):
            if all(self.present_hash(path) == was for path, was in outcome.files.items()):
                return outcome
        return None

    def add(self, name: str, outcome: Outcome) -> None:
        entry = {"format": FORMAT, "point": name, "cells": outcome.cells, "files": outcome.files}
        if not self.path.exists():
            write_folder(self.path.parent, {JOURNAL: HEADING}, keep_others=True)
        try:
            with self.path.open("ab") as file:
                file.write(self.lead + json.dumps(entry).encode() + b"\n")
        except OSError as error:
            raise InputError(f"{self.path} cannot be written: {error.strerror}") from None
        self.lead = b""

    def _read(self) -> None:
        content = b""
        with suppress(OSError):
            content = self.path.read_bytes()
        if self.path.is_symlink() or not content.startswith(HEADING):
            raise InputError(
                f"{self.path} was not written by archsim: move it, or choose another --out"
            )
        self.lead = b"" if content.endswith(b"\n") else b"\n"
        for line in content.splitlines():
            with suppress(ValueError, LookupError, TypeError):
                if (entry := json.loads(line))["format"] == FORMAT:
                    outcome = Outcome("ok", dict(entry["cells"]), dict(entry["files"]))
                    self.saved[entry["point"]].append(outcome)


def _exactly(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
        return {"array": digest(value)}
    return os.fspath(value)  # a TypeError for anything but a path
