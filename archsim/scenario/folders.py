"""Write an output folder whole or not at all, and never over anyone else's file."""

import hashlib
import json
import signal
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from archsim.errors import InputError

MANIFEST = ".archsim"  # each file that archsim wrote here, with the hashes that it may have


def check_folder(folder: Path, names: Iterable[str]) -> None:
    """Refuse a folder that cannot be written, or where these files would replace someone else's."""
    manifest = _manifest(folder)
    with _writing(folder):
        for name in names:
            path = folder / name
            for parent in path.parents:
                if parent.exists() and not parent.is_dir():
                    raise InputError(f"{parent} is a file, so {folder} cannot hold the output")
            if (path.exists() or path.is_symlink()) and not _is_ours(path, manifest.get(name, [])):
                raise InputError(
                    f"{path} was not written by archsim, or has been changed since: "
                    "move it, or choose another --out"
                )
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()


def write_folder(folder: Path, files: Mapping[str, bytes], *, keep_others: bool = False) -> None:
    """Write files, and remove those that an earlier run left unless `keep_others`.

    The last file is the one whose presence says that the folder is whole.
    """
    check_folder(folder, files)
    old, new = _manifest(folder), {name: [_hash(content)] for name, content in files.items()}
    stale = (
        [] if keep_others else [n for n in old.keys() - new.keys() if _is_ours(folder / n, old[n])]
    )
    with _writing(folder), _uninterrupted():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=f"{MANIFEST}-") as temporary:
            staged = {name: Path(temporary, str(k)) for k, name in enumerate(files)}
            for name, path in staged.items():
                path.write_bytes(files[name])
            # Until the end the manifest owns both versions, so a rerun can recover from a kill.
            both = {name: old.get(name, []) + new.get(name, []) for name in old | new}
            _write_manifest(folder, Path(temporary), both)
            if len(files) > 1:  # without its last file, a folder is not taken for whole
                stale.append(list(files)[-1])
            for name in stale:
                (folder / name).unlink(missing_ok=True)
            for name, path in staged.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                path.replace(folder / name)
            _write_manifest(folder, Path(temporary), old | new if keep_others else new)


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}") from None


def _manifest(folder: Path) -> dict[str, list[str]]:
    """A manifest that was edited or copied cannot claim a file outside its folder."""
    try:
        entries = json.loads((folder / MANIFEST).read_bytes()).items()
    except (OSError, ValueError, AttributeError):
        return {}
    home = folder.resolve()
    return {name: hashes for name, hashes in entries if home in (home / name).resolve().parents}


def _write_manifest(folder: Path, temporary: Path, entries: Mapping[str, list[str]]) -> None:
    (temporary / MANIFEST).write_text(json.dumps(entries, indent=0, sort_keys=True) + "\n")
    (temporary / MANIFEST).replace(folder / MANIFEST)


def _is_ours(path: Path, hashes: list[str]) -> bool:
    return path.is_file() and not path.is_symlink() and _hash(path.read_bytes()) in hashes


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
