"""Writing a result's folder, rebuilding its report, and comparing."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from archsim import Sweep, compare, sweep
from archsim.cli import app
from archsim.report.run import RESULT_FILES
from archsim.scenario import jobs

WORKLOAD = """
import archsim

def spin(system, weights: archsim.Array, cycles: int = 64):
    print("noise")
    for node in system.machine.workers:
        system.start(node, archsim.Actor.spend, cycles // system.machine.size)
    system.run()
    return {"twice": 2 * weights}
"""
SCENARIO = """
machine = { model = "line.toml", nodes = 2 }
workload = { name = "spin.py:spin" }
input = { weights = "weights.npy" }
"""


@pytest.fixture
def archsim(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (own := Path("my files é")).mkdir()
    (own / "spin.py").write_text(WORKLOAD)
    (own / "spin.toml").write_text(SCENARIO)
    (own / "line.toml").write_text('model = "t800-grid"\ntopology = "pipeline"')
    np.save(own / "weights.npy", np.arange(3.0))
    return lambda *words: CliRunner().invoke(app, words, catch_exceptions=False)


SPIN = "my files é/spin.toml"


def contents(folder):
    files = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_a_run_says_what_limits_it_and_where_its_folder_is(archsim):
    printed = archsim("run", SPIN).stdout
    (folder,) = Path("results").iterdir()
    assert "compute-bound and balanced" in printed
    assert str(folder / "report.html") in printed
    assert {"report.html", "scenario.toml"} < contents(folder).keys() <= set(RESULT_FILES)


def test_the_saved_scenario_reruns_it_from_anywhere(archsim, monkeypatch):
    first = json.loads(
        archsim("run", SPIN, "--set", "machine.nodes=4", "--out", "a", "--json").stdout
    )
    monkeypatch.chdir("a")
    again = json.loads(archsim("run", "scenario.toml", "--json").stdout)
    for result in first, again:  # these hold paths
        del result["scenario"], result["workload"]["name"], result["machine"]["name"]
    assert (again, again["processors"]) == (first, 4)


def test_a_report_is_rebuilt_without_simulating(archsim, monkeypatch):
    archsim("run", SPIN, "--out", "a", "--trace")
    written = contents("a")
    assert {"trace.json", "trace.vcd"} < written.keys()
    shutil.rmtree("my files é")
    shutil.rmtree("a/figures")
    Path("a/report.html").unlink()
    monkeypatch.delattr(jobs.Job, "run")
    assert archsim("report", "a").exit_code == 0
    assert contents("a") == written
    archsim("report", "a/result.json", "--png", "--out", "b")
    assert contents("b")["figures/timeline.png"].startswith(b"\x89PNG")
    assert contents("b")["report.html"] == written["report.html"]


def test_a_damaged_result_is_refused(archsim):
    archsim("run", SPIN, "--out", "a")
    document = json.loads(Path("a/result.json").read_text())
    del document["nodes"]
    Path("a/result.json").write_text(json.dumps(document))
    for words in ("report", "a"), ("compare", "a", SPIN):
        outcome = archsim(*words)
        assert (outcome.exit_code, "damaged" in outcome.stderr) == (2, True)


@pytest.mark.parametrize("command", [("run", SPIN), ("compare", SPIN, "--machine", "t800")])
@pytest.mark.parametrize("out", ["taken", "taken/report.html/inside", "x" * 300])
def test_an_unusable_folder_is_refused_before_simulating(archsim, monkeypatch, command, out):
    Path("taken").mkdir()
    Path("taken/report.html").write_text("mine")
    monkeypatch.delattr(jobs.Job, "run")
    assert archsim(*command, "--out", out).exit_code == 2
    assert contents("taken") == {"report.html": b"mine"}


def test_compare_takes_results_scenarios_and_variants(archsim):
    archsim("run", SPIN, "--machine", "t800", "--out", "alone")
    words = "compare", "alone", SPIN, "--vary", "machine.nodes=2,4"
    printed = archsim(*words, "--json", "--out", "c").stdout
    assert printed.encode() == contents("c")["comparison.json"]
    runs = json.loads(printed)["runs"]
    assert [(run["name"], run["speed_up"], run["efficiency"]) for run in runs] == [
        ("alone", 1, 1),
        ("nodes=2", 2, 1),
        ("nodes=4", 4, 1),
    ]
    assert "nodes=4 is 4× as fast as alone" in archsim(*words).stdout
    assert archsim(*words, "--out", "alone").exit_code == 2
    assert archsim("compare", "alone", "alone", "--machine", "t800").exit_code == 2


def test_a_shipped_mapping_falls_back_on_the_pyramid(archsim):
    words = "--machine", "t800-grid", "--machine", "pyramid", "--set", "workload.mapping=farm"
    document = json.loads(archsim("compare", "pyramid", *words, "--json").stdout)
    assert [run["dropped_mapping"] for run in document["runs"]] == [None, "farm"]
    assert (document["identical_answers"], document["same_inputs"]) == (True, True)


def test_report_rebuilds_a_sweep_and_compare_takes_a_scenarios_folder(tmp_path, monkeypatch):
    def status(*words):
        return CliRunner().invoke(app, words, catch_exceptions=False).exit_code

    monkeypatch.chdir(tmp_path)
    assert status("new", "mine") == status("compare", "mine", "--machine", "t800") == 0
    assert status("sweep", "mine", "--vary", "machine.nodes=1,2", "--out", "swept") == 0
    page = (tmp_path / "swept/report.html").read_bytes()
    (tmp_path / "swept/report.html").unlink()
    assert status("report", "swept") == 0
    assert (tmp_path / "swept/report.html").read_bytes() == page


def test_comparisons_and_sweeps_list_the_assumptions_behind_their_times(tmp_path):
    machines = ["t800", "vaxstation-3200"]
    compare("jacobi", machines=machines, steps=1).save(tmp_path / "compared")
    sweep("jacobi", {"machine": machines}, steps=1, out=tmp_path / "swept")
    Sweep.load(tmp_path / "swept").save(tmp_path / "again")
    for folder in "compared", "swept", "again":
        page = (tmp_path / folder / "report.html").read_text(encoding="utf-8")
        assert "Four-cycle DRAM" in page
        assert "could not be verified" in page
