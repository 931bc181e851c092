"""List a workload's folder, in order to tell later whether anything in it has changed.

Python cannot see what C code or a subprocess reads, or that a file was looked for and not found.
So a saved point depends on the whole folder, but for what archsim and other tools write there.
"""

import hashlib
import os
import stat
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from archsim.scenario.folders import MANIFEST, SAVE_MODEL, read_manifest

MAX_FILES = 50_000
MAX_HASHED_FILE = 2**20  # bytes
MAX_HASHED_FILES = 500
TOOLS_FILES = {
    *("__pycache__", ".git", ".hg", ".svn", ".cache", ".hypothesis", ".ipynb_checkpoints"),
    *(".idea", ".vscode", ".DS_Store", "points.jsonl"),
}
# A folder that holds one of these is a Python environment or a cache.
TOOLS_MARKS = {"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}


def listing(folder: Path, ignored: Collection[str]) -> dict[str, str]:
    """Return a text for each file in a folder and below it, that changes whenever the file does.

    The first small files are known by their content, and the others by their size and times.
    Paths are real ones, as those that are `ignored` must be.
    """
    top = os.path.realpath(folder)
    found = {}
    hashed = 0
    for path in islice(_files(top, frozenset(ignored), seen=set(), is_top=True), MAX_FILES):
        found[path] = "unreadable"
        with suppress(OSError):
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode):
                found[path] = os.path.realpath(path)
            elif status.st_size <= MAX_HASHED_FILE and hashed < MAX_HASHED_FILES:
                found[path] = str(file_hash(path))
                hashed += 1
            else:
                found[path] = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return found


def file_hash(path: str | Path) -> str | None:
    """Return the SHA-256 of a file, if it can be read."""
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def names_hash(folder: str) -> str | None:
    """Return a hash of the names in a folder, but for sweeps' folders and other tools' files."""
    try:
        names = [
            name
            for name in sorted(os.listdir(folder))
            if name not in TOOLS_FILES
            and not name.startswith(MANIFEST)
            and not os.path.exists(os.path.join(folder, name, "points.jsonl"))
        ]
    except OSError:
        return None
    return hashlib.sha256(repr(names).encode()).hexdigest()


def _files(
    folder: str, ignored: frozenset[str], seen: set[str], is_top: bool = False
) -> Iterator[str]:
    """Yield each file, link and empty folder. Subfolders take turns, so none crowds out another."""
    if folder in seen:  # by way of a link
        return
    seen.add(folder)
    try:
        entries = {entry.name: entry for entry in os.scandir(folder)}
    except OSError:
        entries = {}
    if not entries and folder not in ignored:
        yield folder
    if not is_top and not TOOLS_MARKS.isdisjoint(entries):
        return
    if MANIFEST in entries:
        ignored |= _written_by_archsim(folder)
    # Programs of all kinds keep their state in a home folder, under hidden names.
    hidden = "." if is_top and folder == os.path.realpath(os.path.expanduser("~")) else MANIFEST
    files = []
    subfolders = []
    for name, entry in sorted(entries.items()):
        if name in TOOLS_FILES or name.startswith(hidden):
            continue
        if entry.is_dir(follow_symlinks=False):
            subfolders.append(_files(entry.path, ignored, seen))
        elif entry.path not in ignored:
            files.append(entry.path)
        if entry.is_symlink() and os.path.isdir(entry):
            subfolders.append(_files(os.path.realpath(entry), ignored, seen))
    yield from _in_turn([iter(files), *subfolders])


def _written_by_archsim(folder: str) -> set[str]:
    """Return archsim's output in a folder. A saved model is left out, since it is an input."""
    entries = read_manifest(Path(folder)).items()
    return {str(Path(folder, name)) for name, entry in entries if entry.command != SAVE_MODEL}


def _in_turn(iterators: Iterable[Iterator[str]]) -> Iterator[str]:
    waiting = deque(iterators)
    while waiting:
        iterator = waiting.popleft()
        item = next(iterator, None)
        if item is not None:
            yield item
            waiting.append(iterator)
