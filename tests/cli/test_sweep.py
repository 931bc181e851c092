import json

import pytest
import sweep_project
from typer.testing import CliRunner

from archsim.cli import app
from archsim.scenario.scenarios import Scenario, installed_scenarios
from archsim.sweeps.api import check_values
from archsim.sweeps.plans import make_plan
from archsim.sweeps.pool import local


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(sweep_project.make(tmp_path))
    return tmp_path


def sweep(*arguments):
    return CliRunner().invoke(app, ["sweep", "s.toml", *arguments], catch_exceptions=False)


def test_a_search_names_the_cheapest_and_writes_the_report(project):
    keys = "--machine", "t800", "--set", "workload.n=8", "--vary", "machine.nodes=1,2,4,8"
    done = sweep(*keys, "--require", "seconds<=100us", "--minimize", "cost", "--out", "o")
    assert done.exit_code == 0
    assert "The cheapest design that meets seconds ≤ 100us is machine.nodes=4." in done.stdout
    rows = sweep_project.csv_rows(project / "o/sweep.csv")
    assert [float(row["seconds"]) for row in rows] == [4e-4, 2e-4, 1e-4, 5e-5]
    assert {"cost", "watts", "joules", "pixel_error", "jobs_per_second"} <= rows[0].keys()
    assert (project / "o/report.html").read_text().count("<img") == 3


def test_json_is_one_document_and_the_table_gives_the_question(project):
    with (project / "s.toml").open("a") as file:
        file.write('[sweep]\nmaximize = "jobs_per_second"\nvary.machine.nodes = "1..3"\n')
    done = sweep("--json", "--pareto", "watts,jobs_per_second", "--require", "watts<0.1")
    document = json.loads(done.stdout)
    assert (done.exit_code, document["format"], document["best"]) == (0, 1, None)
    assert document["nearest"]["machine.nodes"] == 1
    assert [design["machine.nodes"] for design in document["front"]["designs"]] == [1, 2, 3]
    assert not (project / "results").exists()


@pytest.mark.parametrize(("fate", "at", "status"), [("raise", 1, 1), ("refuse", 1, 0)])
def test_a_failed_point_fails_the_command_and_a_refused_one_does_not(fate, at, status):
    keys = "--set", f"workload.fate={fate}", "--set", f"workload.at={at}"
    done = sweep("--vary", "workload.n=1,2", *keys, "--json")
    assert done.exit_code == status
    assert json.loads(done.stdout)["best"]["workload.n"] == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--vary", "machine.rowz=1"], "did you mean rows"),
        (["--vary", "machine.rows"], "KEY=VALUE"),
        (["--vary", "seed=0"], "given twice"),
        (["--jobs", "0"], "jobs"),
        (["--require", "seconds"], "one comparison"),
        (["--require", "jobs_per_secnd>1"], "did you mean jobs_per_second"),
        (["--plot", "speed"], "there is no column speed"),
        (["--minimise", "pixel_error"], "no point has a value"),
        (["--minimise", "cost", "--maximise", "cost"], "one column"),
        (["--pareto", "cost"], "two columns"),
        (["--out", "s.toml"], "s.toml is a file"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    done = sweep("--vary", "seed=0", "--json", *arguments)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr


def test_a_misspelt_column_does_not_wait_for_the_whole_sweep(project):
    sweep("--vary", "workload.n=1..50", "--set", "workload.log=log", "--jobs=1", "--minimise=cots")
    assert 1 <= len(sweep_project.logged(project / "log")) < 5


@pytest.mark.parametrize("name", [n for n in installed_scenarios() if n.startswith("sweep-")])
def test_the_shipped_sweeps_are_accepted(name):
    plan = make_plan(Scenario.load(name), {}, (), {})
    with local(plan, 2) as backend:
        check_values(plan, backend)
    assert len(plan.points) > 5
