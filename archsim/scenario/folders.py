"""The one writer of output files. It replaces only the same command's earlier output.

A folder's manifest, `.archsim`, lists each file that archsim wrote there, with the command that
wrote it and the hash of its content. Any other file is the user's, and so is one that has been
edited. A write is whole or undone, and writers to one folder take turns.
"""

import hashlib
import json
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from archsim.errors import InputError

MANIFEST = ".archsim"
LOCK = ".archsim-lock"
SCRATCH = ".archsim-writing-"  # starts the name of a temporary folder
SECONDS_TO_WAIT = 60  # for another writer
# The files that say what a folder holds, even if it was copied without its manifest.
MARKERS = {
    "result.json": "run",
    "comparison.json": "compare",
    "sweep.json": "sweep",
    "points.jsonl": "sweep",
}
SAVE_MODEL = "save-model"  # whose files may lie in a folder of any kind

Change = tuple[Path, bytes | None]  # a file's new content, or None to remove it


class Entry(NamedTuple):
    """What a manifest knows of a file."""

    command: str | None  # archsim 0.1 did not record it
    hashes: list[str]  # two while the file is being replaced


@dataclass(frozen=True)
class Output:
    """The files that one command writes in one folder.

    `names` are all that it might write there. `inputs` are the files that it reads, which it never
    replaces or removes.
    """

    folder: Path
    command: str
    names: Collection[str]
    inputs: Collection[Path] = ()

    def check(self, names: Collection[str] | None = None) -> None:
        """Refuse now what `write` would refuse of some names, or all, so that no run is wasted."""
        with _writing(self.folder):
            _check_writable(self.folder)
            if self.folder.is_dir():
                with _locked(self.folder):
                    self._check(names or self.names, read_manifest(self.folder))

    def write(self, files: Mapping[str, bytes], *, keep_others: bool = False) -> None:
        """Write files, and remove the rest of the command's earlier output unless `keep_others`."""
        with _writing(self.folder):
            _check_writable(self.folder)
            self.folder.mkdir(parents=True, exist_ok=True)
            with _locked(self.folder):
                manifest = read_manifest(self.folder)
                self._check(files, manifest)
                stale = [] if keep_others else self._stale(files, manifest)
                check_not_inputs([self.folder / name for name in stale], self.inputs)
                _apply(self._changes(files, stale, manifest))

    def _check(self, names: Collection[str], manifest: Mapping[str, Entry]) -> None:
        self._check_kind(manifest)
        paths = [self.folder / name for name in names]
        check_not_inputs(paths, self.inputs)
        for name, path in zip(names, paths, strict=True):
            _check_parents(path)
            if os.path.lexists(path) and not self._owns(name, manifest):
                raise _not_ours(path, self.command)

    def _check_kind(self, manifest: Mapping[str, Entry]) -> None:
        """Refuse a folder that holds another command's output."""
        if self.command == SAVE_MODEL:
            return
        present = {name for name in (*MARKERS, *manifest) if (self.folder / name).exists()}
        commands = {MARKERS[name] for name in present & MARKERS.keys()}
        commands |= {manifest[name].command or self.command for name in present & manifest.keys()}
        if others := commands - {self.command, SAVE_MODEL}:
            raise InputError(
                f"{self.folder} holds the output of archsim {min(others)}, and this is archsim "
                f"{self.command}: choose another folder"
            )

    def _owns(self, name: str, manifest: Mapping[str, Entry]) -> bool:
        """Say whether a file is this command's earlier output, as it was written."""
        path = self.folder / name
        if name not in manifest or path.is_symlink() or not path.is_file():
            return False
        command, hashes = manifest[name]
        if command is None and name in self.names:
            command = MARKERS.get(name, self.command)
        return command == self.command and _hash(path.read_bytes()) in hashes

    def _stale(self, files: Mapping[str, bytes], manifest: Mapping[str, Entry]) -> list[str]:
        return [name for name in manifest if name not in files and self._owns(name, manifest)]

    def _changes(
        self, files: Mapping[str, bytes], stale: list[str], manifest: Mapping[str, Entry]
    ) -> list[Change]:
        """Order the changes so that, after a kill, the folder does not load and a rerun mends it.

        A marker is emptied first and written last. Meanwhile the manifest owns both versions.
        """
        final = {
            name: entry
            for name, entry in manifest.items()
            if name not in stale and (self.folder / name).exists()
        }
        interim = dict(manifest)
        for name, content in files.items():
            final[name] = Entry(self.command, [_hash(content)])
            before = manifest[name].hashes if name in manifest else []
            interim[name] = Entry(self.command, [*before, _hash(b""), _hash(content)])

        markers = [name for name in files if name in MARKERS]
        steps: list[tuple[str, bytes | None]] = [(MANIFEST, _manifest_bytes(interim))]
        steps += [(name, b"") for name in markers]
        steps += [(name, content) for name, content in files.items() if name not in markers]
        steps += [(name, None) for name in stale]
        steps += [(name, files[name]) for name in markers]
        steps.append((MANIFEST, _manifest_bytes(final)))
        return [(self.folder / name, content) for name, content in steps]


def check_files(paths: Iterable[Path], command: str, is_ours: Callable[[Path], bool]) -> None:
    """Refuse to replace any file but those that `is_ours` knows for the command's own."""
    for path in paths:
        with _writing(path):
            _check_writable(path.parent)
            if path.is_symlink() or (path.exists() and not is_ours(path)):
                raise _not_ours(path, command)


def write_files(
    files: Mapping[Path, bytes], command: str, is_ours: Callable[[Path], bool] = lambda path: False
) -> None:
    """Write all of some files or none, and keep no manifest of them."""
    check_files(files, command, is_ours)
    with _writing(next(iter(files))):
        _apply(list(files.items()))


def append(path: Path, heading: bytes, line: bytes) -> None:
    """Add a line to a file that only grows, and that starts with `heading`."""
    with _writing(path):
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with _locked(path.parent):
                if not os.path.lexists(path):
                    _apply([(path, heading)])
        with path.open("ab") as file:
            file.write(line)


def check_not_inputs(outputs: Iterable[Path], inputs: Collection[Path]) -> None:
    """Refuse an output that is one of the inputs, by whatever name or link."""
    existing = [path for path in inputs if os.path.exists(path)]
    for output in filter(os.path.exists, outputs):
        if any(output.samefile(path) for path in existing):
            raise InputError(f"{output} is an input, and will not be overwritten")


def _not_ours(path: Path, command: str) -> InputError:
    return InputError(
        f"{path} was not written by archsim {command}, or has been changed since: "
        "move it, or write elsewhere"
    )


def _check_parents(path: Path) -> None:
    for parent in path.parents:
        if parent.exists() and not parent.is_dir():
            raise InputError(f"{parent} is a file, so it cannot hold the output")


def _check_writable(folder: Path) -> None:
    _check_parents(folder / MANIFEST)
    for path in folder, *folder.absolute().parents:
        with suppress(FileNotFoundError):  # it will be made, so try the folder above
            tempfile.TemporaryFile(dir=path).close()
            return


def _apply(changes: list[Change]) -> None:
    """Make all the changes, or none.

    Every new file, and a copy of every old one, is made first, so a full disk changes nothing. The
    rest is renaming, which is undone if a file turns out to be locked.
    """
    with _uninterrupted(), ExitStack() as cleanup:
        staged: list[tuple[Path, Path | None]] = []
        originals: dict[Path, Path] = {}
        scratches: dict[Path, Path] = {}  # by folder, since a rename cannot cross file systems
        for number, (path, content) in enumerate(changes):
            if path.parent not in scratches:
                path.parent.mkdir(parents=True, exist_ok=True)
                scratches[path.parent] = Path(tempfile.mkdtemp(prefix=SCRATCH, dir=path.parent))
                cleanup.callback(shutil.rmtree, scratches[path.parent], ignore_errors=True)
            if path not in originals and path.exists():
                originals[path] = scratches[path.parent] / f"old-{path.name}"
                shutil.copy2(path, originals[path])
            source = None
            if content is not None:
                source = scratches[path.parent] / str(number)
                source.write_bytes(content)
            staged.append((path, source))

        changed: dict[Path, Path | None] = {}
        try:
            for path, source in staged:
                _put(path, source)
                changed[path] = originals.get(path)
        except OSError:
            removal = cleanup.pop_all()  # the copies must stay if they cannot be put back
            for path, original in reversed(changed.items()):
                _put(path, original)
            removal.close()
            raise


def _put(path: Path, source: Path | None) -> None:
    if source is None:
        path.unlink()
    else:
        source.replace(path)


@contextmanager
def _writing(place: Path) -> Iterator[None]:
    """Turn an error of the operating system into a refusal, which names any file that was held."""
    try:
        yield
    except OSError as error:
        name = error.filename2 or place
        raise InputError(f"{name} cannot be written: {error.strerror}") from None


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    from filelock import SoftFileLock, Timeout  # slow to import

    # This kind of lock leaves no file behind, and is broken if its holder has died.
    try:
        with SoftFileLock(folder / LOCK, timeout=SECONDS_TO_WAIT):
            yield
    except Timeout:
        raise InputError(
            f"{folder} is being written by another process: if it is not, delete {folder / LOCK}"
        ) from None


def read_manifest(folder: Path) -> dict[str, Entry]:
    """Return a folder's entries. A damaged manifest has none, and none lies outside the folder."""
    home = folder.resolve()
    try:
        return {
            name: Entry(None, entry) if isinstance(entry, list) else Entry(**entry)
            for name, entry in json.loads((folder / MANIFEST).read_bytes()).items()
            if home in (home / name).resolve().parents
        }
    except (OSError, ValueError, AttributeError, TypeError):
        return {}


def _manifest_bytes(manifest: Mapping[str, Entry]) -> bytes:
    entries = {name: entry._asdict() for name, entry in manifest.items()}
    return (json.dumps(entries, indent=0, sort_keys=True) + "\n").encode()


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until the block ends."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    held: list[object] = []
    previous = signal.signal(signal.SIGINT, lambda *details: held.append(details))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
    if held:
        raise KeyboardInterrupt
