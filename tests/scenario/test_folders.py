"""Nothing is lost, and nothing is left half written."""

import errno
import hashlib
import json
import multiprocessing
import os
import signal
from pathlib import Path

import pytest

from archsim import InputError
from archsim.scenario.folders import MANIFEST, SAVE_MODEL, Output

FORKS = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
NAMES = ["first", "sub/second", "result.json"]


def write(folder, files, command="run", inputs=(), **options):
    Output(folder, command, [*files, "old.png"], inputs).write(files, **options)


def everything(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def contents(folder):
    return {name: data for name, data in everything(folder).items() if Path(name).name != MANIFEST}


def version(content):
    return dict.fromkeys(NAMES, content)


def test_a_rerun_replaces_only_its_own_files(tmp_path):
    (tmp_path / "notes.txt").write_bytes(b"mine")
    write(tmp_path, {"old.png": b"1", "edited.csv": b"1"} | version(b"1"))
    write(tmp_path, {"model.json": b"model"}, SAVE_MODEL, keep_others=True)
    (tmp_path / "edited.csv").write_bytes(b"mine too")
    write(tmp_path, version(b"2"))
    kept = {"notes.txt": b"mine", "edited.csv": b"mine too", "model.json": b"model"}
    assert contents(tmp_path) == kept | version(b"2")


@pytest.mark.parametrize("name", ["notes.txt", "edited", "notes.txt/inside", "model.json"])
def test_anyone_elses_file_is_refused_and_nothing_changes(tmp_path, name):
    write(tmp_path, {"edited": b"1", "result.json": b"1"})
    write(tmp_path, {"model.json": b"model"}, SAVE_MODEL, keep_others=True)
    for own in "notes.txt", "edited":
        (tmp_path / own).write_bytes(b"mine")
    before = everything(tmp_path)
    with pytest.raises(InputError, match=name.partition("/")[0]):
        write(tmp_path, {name: b"2", "result.json": b"2"})
    assert everything(tmp_path) == before


def test_a_folder_of_another_kind_is_refused_with_or_without_its_manifest(tmp_path):
    write(tmp_path / "study", {"README.md": b"1"}, "study real-time")
    with pytest.raises(InputError, match="holds the output of archsim study real-time"):
        write(tmp_path / "study", version(b"2"))
    write(tmp_path / "run", version(b"1"))
    (tmp_path / "run" / MANIFEST).unlink()
    with pytest.raises(InputError, match="holds the output of archsim run"):
        write(tmp_path / "run", {"sweep.json": b"2"}, "sweep")


@pytest.mark.parametrize("name", ["first", "old.png"])
def test_an_input_is_neither_replaced_nor_removed_by_any_name(tmp_path, name):
    write(tmp_path / "out", version(b"1") | {"old.png": b"1"})
    (tmp_path / "link").symlink_to(tmp_path / "out" / name)
    with pytest.raises(InputError, match=f"{name} is an input"):
        write(tmp_path / "out", version(b"2"), inputs=[tmp_path / "link"])
    assert set(contents(tmp_path / "out").values()) == {b"1"}


def test_the_first_releases_manifest_gives_up_only_the_commands_own_names(tmp_path):
    files = {"result.json": b"1", "old.png": b"1", "model.json": b"model"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    hashes = {name: [hashlib.sha256(content).hexdigest()] for name, content in files.items()}
    (tmp_path / MANIFEST).write_text(json.dumps(hashes))
    with pytest.raises(InputError, match="not written by archsim save-model"):
        write(tmp_path, {"result.json": b"model"}, SAVE_MODEL, keep_others=True)
    write(tmp_path, {"result.json": b"2"})
    assert contents(tmp_path) == {"result.json": b"2", "model.json": b"model"}


def test_a_manifest_cannot_claim_a_file_outside_its_folder(tmp_path):
    write(tmp_path / "out", {"a": b"same"})
    (tmp_path / "outside").write_bytes(b"same")
    manifest = json.loads((tmp_path / "out" / MANIFEST).read_text())
    (tmp_path / "out" / MANIFEST).write_text(json.dumps({"../outside": manifest["a"]} | manifest))
    write(tmp_path / "out", {"b": b"new"})
    assert contents(tmp_path) == {"outside": b"same", "out/b": b"new"}


def before_replacing(patch, name, action):
    replace = Path.replace

    def replacing(source, target):
        if target.name == name:
            action()
        return replace(source, target)

    patch.setattr(Path, "replace", replacing)


def test_ctrl_c_waits_until_the_folder_is_whole(tmp_path, monkeypatch):
    before_replacing(monkeypatch, "second", lambda: os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path, version(b"new"))
    assert contents(tmp_path) == version(b"new")


@pytest.mark.parametrize("held", [MANIFEST, "first", "second", "added", "result.json"])
def test_a_file_that_another_program_holds_leaves_the_old_output_whole(tmp_path, monkeypatch, held):
    def deny():
        raise PermissionError(errno.EACCES, "Access is denied")

    write(tmp_path, version(b"old") | {"old.png": b"old"})
    before = everything(tmp_path)
    before_replacing(monkeypatch, held, deny)
    with pytest.raises(InputError, match="Access is denied"):
        write(tmp_path, version(b"new") | {"added": b"new"})
    assert everything(tmp_path) == before


@pytest.mark.parametrize("room", range(6))
def test_a_full_disk_leaves_the_old_output_whole(tmp_path, monkeypatch, room):
    write(tmp_path, version(b"old"))
    before = everything(tmp_path)
    written = []
    write_bytes = Path.write_bytes

    def filling(path, content):
        if len(written) == room:
            raise OSError(errno.ENOSPC, "No space left on device")
        written.append(write_bytes(path, content))

    monkeypatch.setattr(Path, "write_bytes", filling)
    with pytest.raises(InputError, match="No space left"):
        write(tmp_path, version(b"new"))
    assert everything(tmp_path) == before


def killed_while_writing(folder):
    before_replacing(pytest.MonkeyPatch(), "second", lambda: os._exit(1))
    write(folder, version(b"new"))


@FORKS
def test_a_killed_writer_leaves_a_copy_of_the_old_files_and_a_rerun_recovers(tmp_path):
    write(tmp_path, version(b"old"))
    writer = multiprocessing.get_context("fork").Process(
        target=killed_while_writing, args=[tmp_path]
    )
    writer.start()
    writer.join()
    assert (tmp_path / "result.json").read_bytes() == b""
    assert [path.read_bytes() for path in tmp_path.glob("*/old-result.json")] == [b"old"]
    write(tmp_path, version(b"again"))
    assert [(tmp_path / name).read_bytes() for name in NAMES] == [b"again"] * 3


def write_at_the_signal(barrier, folders, files):
    for folder in folders:
        barrier.wait()
        write(folder, files)


@FORKS
def test_two_writers_leave_one_whole_output(tmp_path):
    context = multiprocessing.get_context("fork")
    outputs = [version(own) | {own.decode(): own} for own in (b"a", b"b")]
    folders = [tmp_path / str(trial) for trial in range(25)]
    barrier = context.Barrier(2, timeout=60)
    writers = [
        context.Process(target=write_at_the_signal, args=(barrier, folders, files))
        for files in outputs
    ]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert [writer.exitcode for writer in writers] == [0, 0]
    assert all(contents(folder) in outputs for folder in folders)
