"""Another package can add to archsim, and the framework runs without the papers."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import pytest

from archsim import InputError, Inputs, Reader, run
from archsim.scenario.jobs import check
from archsim.scenario.scenarios import Scenario

EXAMPLE = Path(__file__).parents[1] / "docs" / "example-plugin"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder into which pip has installed the example."""
    folder = tmp_path_factory.mktemp("site")
    options = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--target", folder]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, EXAMPLE], check=True)
    return folder


def archsim(*words, cwd, sites=()):
    path = os.pathsep.join([*map(str, sites), os.environ.get("PYTHONPATH", "")])
    command = [sys.executable, "-m", "archsim", *words]
    environment = os.environ | {"PYTHONPATH": path}
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


def test_a_package_adds_a_workload_a_machine_a_reader_a_scorer_and_a_section(site, tmp_path):
    outcome = archsim("run", "sorting", "--out", "out", cwd=tmp_path, sites=[site])
    assert outcome.returncode == 0, outcome.stderr
    result = json.loads((tmp_path / "out/result.json").read_text())
    assert (result["machine"]["name"], result["processors"]) == ("quad", 4)
    assert result["answer"]["misplaced"] == 0
    # By hand, insertion sort compares 4, 10, 5 and 5 times on the four rows.
    assert result["operations"]["compare"] == 24
    assert "Comparisons a row" in outcome.stdout
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "<h2>Sorting</h2>" in page
    assert ">6.0<" in page

    # The saved result does not need the package.
    assert archsim("report", "out", cwd=tmp_path).returncode == 0


def test_what_a_package_adds_is_listed_and_its_command_runs(site, tmp_path):
    listed = json.loads(archsim("list", "--json", cwd=tmp_path, sites=[site]).stdout)
    assert listed["workloads"]["sort"] == "Sort each row of numbers on whichever node is free"
    assert listed["machines"]["quad"] == "Four 100 MHz processors on a crossbar"
    assert {"sorting", "textures"} <= listed["scenarios"].keys()
    assert "shuffle" in archsim("--help", cwd=tmp_path, sites=[site]).stdout

    rows = archsim("shuffle", "--rows", "6", cwd=tmp_path, sites=[site]).stdout
    (tmp_path / "mine.txt").write_text(rows)
    words = ["sweep", "sorting", "--set", "input.rows=mine.txt", "--vary", "machine=quad,t800"]
    swept = json.loads(archsim(*words, "--json", cwd=tmp_path, sites=[site]).stdout)
    assert [row["answer.misplaced"] for row in swept["rows"]] == [0, 0]


def test_a_name_that_two_packages_give_is_refused_only_when_it_is_used(site, tmp_path):
    clashing = shutil.copytree(site, tmp_path / "site")
    machines = clashing / "archsim_sorting/models/machines"
    shutil.copy(machines / "quad.toml", machines / "t800.toml")
    refused = archsim("check", "sorting", "--machine", "t800", cwd=tmp_path, sites=[clashing])
    assert refused.returncode == 2
    assert "'t800' is ambiguous" in refused.stderr
    assert archsim("check", "sorting", cwd=tmp_path, sites=[clashing]).returncode == 0


def test_a_broken_package_is_named_and_stops_nothing_else(site, tmp_path):
    broken = shutil.copytree(site, tmp_path / "site")
    for module in "workload", "commands", "__init__":
        (broken / f"archsim_sorting/{module}.py").write_text("import not_installed")
    for words in ["check", "sorting"], ["shuffle"]:
        refused = archsim(*words, cwd=tmp_path, sites=[broken])
        assert refused.returncode == 2
        assert "archsim_sorting" in refused.stderr
        assert "not_installed" in refused.stderr
    for words in ["check", "jacobi"], ["--help"], ["list"]:
        assert archsim(*words, cwd=tmp_path, sites=[broken]).returncode == 0


USERS_COMMANDS = """
import sys
from archsim.cli import app

for line in (
    "new mine",
    "check mine",
    "run mine --out run --trace --explain",
    "report run",
    "compare run mine --machine t800 --out comparison",
    "sweep mine --vary machine.nodes=1,2 --out sweep",
):
    assert not app(line.split(), standalone_mode=False)
print([name for name in sys.modules if name.startswith(("archsim.segmentation", "archsim.papers"))])
"""


def test_a_users_runs_and_reports_import_nothing_from_the_papers(tmp_path):
    printed = subprocess.check_output([sys.executable, "-c", USERS_COMMANDS], cwd=tmp_path)
    assert printed.splitlines()[-1] == b"[]"
    assert (tmp_path / "sweep/report.html").exists()


def read_words(given, directory, seed):
    return Inputs({key: (directory / name).read_text().split() for key, name in given.items()})


def count_words(system, words: Annotated[list, Reader(read_words)]):
    system.run()
    return {"words": len(words)}


def test_a_reader_takes_a_keyword_and_its_faults_are_refusals_of_its_key(tmp_path):
    (tmp_path / "poem.txt").write_text("so much depends")
    assert run(count_words, "t800", words=tmp_path / "poem.txt").metrics == {"words": 3}
    with pytest.raises(InputError, match="FileNotFoundError") as refusal:
        run(count_words, "t800", words="absent.txt")
    assert refusal.value.key == "input.words"
    with pytest.raises(InputError, match=r"input\.word: .*did you mean words\?"):
        run(count_words, "t800", overrides={"input.word": "poem.txt"})

    def forgetful(system, words: Annotated[list, Reader(lambda given, directory, seed: given)]): ...

    with pytest.raises(InputError, match=r"should return archsim\.Inputs"):
        run(forgetful, "t800", words="poem.txt")


def test_check_reads_every_input_unless_the_workload_may_have_a_reader(tmp_path):
    (tmp_path / "scenario.toml").write_text(
        'machine = "t800"\nworkload = "w.py:w"\ninput.x = "x.txt"'
    )
    (tmp_path / "w.py").write_text("from archsim import Array\ndef w(system, x: list[Array]): ...")
    with pytest.raises(InputError, match=r"input\.x: .*No such file"):
        check(Scenario.load(tmp_path))
    (tmp_path / "w.py").write_text("def w(system, x: Words): ...")
    assert "the value of input.x, which a reader may convert" in check(Scenario.load(tmp_path))


def test_a_faulty_scorer_is_named_and_the_run_is_kept(site, tmp_path):
    faulty = shutil.copytree(site, tmp_path / "site")
    with (faulty / "archsim_sorting/reporting.py").open("a") as file:
        file.write("SCORER = archsim.Scorer(lambda *given: 0.5)")
    outcome = archsim("run", "sorting", "--out", "out", cwd=tmp_path, sites=[faulty])
    assert "The scorer of sorted_rows failed" in outcome.stdout
    assert (tmp_path / "out/arrays.npz").exists()


def test_a_misspelt_command_gets_a_plug_ins_name(tmp_path):
    outcome = archsim("segmnt", cwd=tmp_path)
    assert (outcome.returncode, "did you mean segment?" in outcome.stderr) == (2, True)
