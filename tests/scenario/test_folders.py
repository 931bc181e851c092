"""Nothing is lost, and nothing is left half written."""

import json
import os
import signal
from pathlib import Path

import pytest

from archsim import InputError
from archsim.scenario.folders import MANIFEST, write_folder


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != MANIFEST)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_a_rerun_replaces_only_its_own_files(tmp_path):
    (tmp_path / "notes.txt").write_bytes(b"mine")
    write_folder(tmp_path, {"old.png": b"1", "edited.csv": b"1", "sub/a": b"1", "result": b"1"})
    (tmp_path / "edited.csv").write_bytes(b"mine too")
    write_folder(tmp_path, {"sub/a": b"2", "result": b"2"})
    kept = {"notes.txt": b"mine", "edited.csv": b"mine too"}
    assert contents(tmp_path) == kept | {"sub/a": b"2", "result": b"2"}


@pytest.mark.parametrize("name", ["notes.txt", "edited", "notes.txt/inside"])
def test_anyone_elses_file_is_refused_and_nothing_changes(tmp_path, name):
    write_folder(tmp_path, {"edited": b"1", "result": b"1"})
    for own in "notes.txt", "edited":
        (tmp_path / own).write_bytes(b"mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=name.partition("/")[0]):
        write_folder(tmp_path, {name: b"2", "result": b"2"})
    assert contents(tmp_path) == before


def test_a_manifest_cannot_claim_a_file_outside_its_folder(tmp_path):
    write_folder(tmp_path / "out", {"a": b"same"})
    (tmp_path / "outside").write_bytes(b"same")
    manifest = json.loads((tmp_path / "out" / MANIFEST).read_text())
    (tmp_path / "out" / MANIFEST).write_text(json.dumps({"../outside": manifest["a"]} | manifest))
    write_folder(tmp_path / "out", {"b": b"new"})
    assert contents(tmp_path) == {"outside": b"same", "out/b": b"new"}


def on_second_file(monkeypatch, action):
    replace = Path.replace

    def replacing(source, target):
        if target.name == "second":
            action()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replacing)


def test_ctrl_c_waits_until_the_folder_is_whole(tmp_path, monkeypatch):
    on_second_file(monkeypatch, lambda: os.kill(os.getpid(), signal.SIGINT))
    files = dict.fromkeys(["first", "second", "result"], b"new")
    with pytest.raises(KeyboardInterrupt):
        write_folder(tmp_path, files)
    assert contents(tmp_path) == files


def test_a_crash_leaves_no_result_and_a_rerun_recovers(tmp_path, monkeypatch):
    def crash():
        raise OSError(28, "No space left on device")

    old, new = (dict.fromkeys(["first", "second", "result"], v) for v in (b"old", b"new"))
    write_folder(tmp_path, old)
    with monkeypatch.context() as patch:
        on_second_file(patch, crash)
        with pytest.raises(InputError, match="No space left"):
            write_folder(tmp_path, new)
    assert "result" not in contents(tmp_path)
    write_folder(tmp_path, new)
    assert contents(tmp_path) == new
