"""The commands, as a shell sees them."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from archsim.cli import app

COMMAND = [sys.executable, "-m", "archsim"]


@pytest.fixture
def archsim(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(app, words, catch_exceptions=False)


def test_a_run_balances_its_books_and_repeats_in_a_fresh_process(tmp_path):
    printed = []
    for seed in "12":
        command = [*COMMAND, "run", "textures", "--json", "--set", "machine.nodes=6", "--out", seed]
        environment = os.environ | {"PYTHONHASHSEED": seed}
        printed.append(subprocess.check_output(command, cwd=tmp_path, env=environment))
        assert printed[-1] == (tmp_path / seed / "result.json").read_bytes()
    assert printed[0] == printed[1]
    result = json.loads(printed[0])
    assert (result["format"], result["processors"]) == (1, 6)
    assert [sum(node["cycles"].values()) for node in result["nodes"]] == [result["cycles"]] * 6
    sent, received = (
        sum(n[key] for n in result["nodes"]) for key in ("bytes_sent", "bytes_received")
    )
    assert sent == received > 256 * 256
    assert result["link_bytes"] == sum(link["bytes"] for link in result["links"])
    assert set(np.unique(Image.open(tmp_path / "1" / "labels.png"))) == {0, 1}


def test_new_gives_something_that_checks_and_runs(archsim, tmp_path):
    assert archsim("new", "my study").exit_code == 0
    assert "Not checked" in archsim("check", "my study/scenario.toml").stdout
    wiring = "machine.graph=[[0, 1], [1, 2], [1, 3]]"
    result = json.loads(archsim("run", "my study", "--set", wiring, "--json").stdout)
    assert (result["processors"], result["operations"]["mul"]) == (4, 20_000)
    assert result["metrics"]["error"] < 1e-8
    (tmp_path / "my study" / "workload.py").write_text("mine")
    assert archsim("new", "my study").exit_code == 2
    assert (tmp_path / "my study" / "workload.py").read_text() == "mine"


def test_list_names_what_can_be_run(archsim):
    catalogue = json.loads(archsim("list", "--json").stdout)
    assert {"pyramid", "t800-grid", "t800", "vaxstation-3200"} <= catalogue["machines"].keys()
    assert all(name in archsim("list").stdout for name in catalogue["scenarios"])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run", "pyramd"], "did you mean pyramid?"),
        (["run", "pyramid", "--machine", "t900"], "no machine model 't900'"),
        (["run", "pyramid", "--set", "rows"], "should be KEY=VALUE"),
        (["run", "textures", "--set", "machine.nodes=99999999999"], "machine.nodes"),
        (["run", "pyramid", "--set", "workload.window=1048576"], "window"),
        (["check", "urban", "--machine", "pyramid"], "runs only the hierarchical"),
        (["check", "textures", "--set", "title.x=1"], "title"),
        (["check", "textures", "--set", "machine.\x1b[2J=1"], r"\x1b[2J"),
    ],
)
def test_bad_input_is_refused_with_status_2(archsim, tmp_path, words, cause):
    outcome = archsim(*words)
    assert (outcome.exit_code, outcome.stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert cause in outcome.stderr


def workload_with(tmp_path, body):
    (tmp_path / "w.py").write_text(
        f"async def actor(node, inbox):\n    {body}\n"
        "def work(system):\n    system.start(0, actor, system.channel(0, 0))\n    system.run()\n"
    )
    (tmp_path / "s.toml").write_text('machine = "t800"\nworkload = "w.py:work"')


def test_a_deadlock_has_status_1_and_writes_nothing(archsim, tmp_path):
    workload_with(tmp_path, "await inbox.receive()")
    outcome = archsim("run", "s.toml", "--out", "out")
    assert outcome.exit_code == 1
    assert "actor on node 0 (w.py, line 2) waits to receive" in outcome.stderr
    assert not (tmp_path / "out").exists()


def test_ctrl_c_leaves_nothing_and_no_traceback(tmp_path):
    workload_with(tmp_path, "print('going', flush=True)\n    while True: await node.spend(1)")
    command = [*COMMAND, "run", "s.toml", "--out", "out"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr.readline() == "going\n"
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert not (tmp_path / "out").exists()


def test_help_imports_nothing_heavy():
    check = "import sys, archsim.cli; print({'numpy', 'pydantic', 'llvmlite'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "set()\n"
