"""Sweeps of a workload and a scorer from another package, which is installed as editable."""

import os
import subprocess
import sys

import pytest
from sweep_project import swept

FILES = {
    "site/extra.pth": "{source}\n",
    "site/extra-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: extra\nVersion: 1.0\n",
    "site/extra-1.0.dist-info/entry_points.txt": (
        "[archsim.workloads]\nidle = extra.work:idle\nunused = unused:work\n"
        "[archsim.scorers]\nlevels = extra.work:LEVELS\n"
    ),
    "site/sitecustomize.py": "import os, site\nsite.addsitedir(os.path.dirname(__file__))\n",
    "source/unused.py": "open('imported', 'w').close()\n",
    "source/extra/__init__.py": "open('imports', 'a').write('once ')\n",
    "source/extra/weight.txt": "10",
    "source/extra/work.py": """
from pathlib import Path
import archsim

WEIGHT = int(Path(__file__).with_name("weight.txt").read_text())

def idle(system, n: int = 1):
    async def actor(node):
        await node.spend(100 * n)

    system.start(0, actor)
    system.run()
    return {"levels": [n, 3]}

def score(array, inputs, notes):
    return archsim.Score({"miss": WEIGHT * abs(int(array[0]) - 2), "remark": "text"})

LEVELS = archsim.Scorer(score)
""",
    "user/installed.toml": 'machine = "t800"\nworkload = "idle"\n',
    "user/own.toml": 'machine = "t800"\nworkload = "own.py:idle"\n',
    "user/own.py": "from extra.work import idle\n",
}


@pytest.fixture(autouse=True)
def _installed(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text.replace("{source}", str(tmp_path / "source")))
    monkeypatch.chdir(tmp_path / "user")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path / "site"), *sys.path[1:]]))


def test_a_scorers_numbers_can_be_searched_and_a_plug_in_is_never_unloaded(tmp_path):
    command = "own.toml", "--vary", "workload.n=1..3", "--jobs", "1", "--minimise", "answer.miss"
    document, _ = swept(*command)
    assert [row["answer.miss"] for row in document["rows"]] == [10, 0, 10]
    assert document["best"]["workload.n"] == 2
    assert "answer.remark" not in document["best"]
    assert (tmp_path / "user/imports").read_text() == "once "


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("source/extra/work.py", "100 * n", "2000 * n"),
        ("source/extra/weight.txt", "10", "11"),
        ("site/extra-1.0.dist-info/METADATA", "Version: 1.0", "Version: 1.1"),
    ],
)
def test_a_change_to_a_plug_in_runs_every_point_again(tmp_path, name, old, new):
    def remarks():
        return swept("installed.toml", "--vary", "workload.n=1,2", "--jobs=1", "--out", "out")[1]

    assert "Ran 2 of 2" in remarks()
    assert "Ran 0 of 2" in remarks()
    (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new))
    assert "Ran 2 of 2" in remarks()
    assert not (tmp_path / "user/imported").exists()


def test_a_users_sweep_and_its_report_import_nothing_of_the_papers():
    script = (
        "import archsim\narchsim.sweep('own.toml', {'workload.n': [1, 2]}, jobs=1, out='out')\n"
    )
    command = [sys.executable, "-v", "-c", script]  # forked workers list their imports too
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "import 'extra.work'" in imports
    assert "import 'archsim.segmentation" not in imports
    assert "import 'archsim.papers" not in imports
