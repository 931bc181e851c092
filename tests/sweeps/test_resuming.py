import os
import py_compile
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import psutil
import pytest
from sweep_project import SUM, csv_rows, logged, paint, saved_points, start, swept

import archsim
from archsim import InputError
from archsim.plugins import SHIPPED
from archsim.sweeps import listings, report

TWO = {"workload.n": [1, 2]}


@pytest.fixture(autouse=True)
def _no_figures(monkeypatch):
    monkeypatch.setattr(report, "_drawn", lambda *_: {})


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_only_missing_and_failed_points_are_run_again(project):
    def again(values):
        vary = {"workload.n": values}
        return archsim.sweep("s.toml", vary, jobs=2, out="out", fate="raise", at=7, log="log")

    again("1..20")
    first = (project / "out/sweep.csv").read_bytes()
    assert len(csv_rows(project / "out/sweep.csv")) == len(logged(project / "log")) == 20
    assert again("19..22").reused == 2
    assert logged(project / "log") == [21, 22]
    assert again("1..20").reused == 19
    assert logged(project / "log") == [7]
    assert (project / "out/sweep.csv").read_bytes() == first


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such signals")
@pytest.mark.parametrize("how", ["SIGKILL", "Ctrl-C"])
def test_a_stopped_sweep_is_taken_up_where_it_stopped(project, how):
    log, out = project.parent / "log", project / "out"
    log.with_suffix(".hold").touch()
    keys = "--set", "workload.fate=stall", "--set", "workload.at=4", "--set", f"workload.log={log}"
    command = "s.toml", "--vary", "workload.n=1..6", "--jobs", "1", "--out", "out", *keys
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores it
    with start(*command, start_new_session=True, preexec_fn=heed) as process:
        try:
            until(lambda: saved_points(out) == 3 and len(log.read_text().splitlines()) == 4)
            workers = psutil.Process(process.pid).children()
            if how == "SIGKILL":
                process.kill()
            else:
                os.killpg(process.pid, signal.SIGINT)
            _, remarks = process.communicate(timeout=30)  # a worker left alive would hold it open
        finally:
            log.with_suffix(".hold").unlink()
    assert len(workers) == 1
    assert process.returncode == (-9 if how == "SIGKILL" else 130)
    assert "Traceback" not in remarks
    assert not (out / "sweep.csv").exists()
    logged(log)
    archsim.sweep("s.toml", {"workload.n": "1..6"}, out=out, fate="stall", at=4, log=str(log))
    assert logged(log) == [4, 5, 6]
    assert [row["cycles"] for row in csv_rows(out / "sweep.csv")] == [f"{n}000" for n in "123456"]


def test_a_point_that_was_cut_short_is_run_again(project):
    archsim.sweep("s.toml", TWO, out="out", jobs=1)
    checkpoint = project / "out/points.jsonl"
    checkpoint.write_bytes(checkpoint.read_bytes()[:-40])
    assert [archsim.sweep("s.toml", TWO, out="out").reused for _ in range(2)] == [1, 2]


@pytest.mark.parametrize(
    ("name", "old", "new", "column", "expected"),
    [
        ("chore.py", "OFFSET = 0", "OFFSET = 1", "sum", SUM + 1),
        ("helper.py", "10", "11", "sum", SUM + 1),
        ("tools/rates.py", "200", "201", "sum", SUM + 1),
        ("data/table.txt", "3000", "3001", "sum", SUM + 1),
        ("parts/chip.toml", "10 MHz", "20 MHz", "seconds", 333 / 20e6),
        ("parts/net.edges", "b c\n", "b c\nc a\n", "edges", 3),
        ("i.png", 1, 2, "sum", SUM + 4),
    ],
)
def test_a_changed_file_is_never_served_from_an_old_result(
    project, name, old, new, column, expected
):
    def first_row():
        sweep = archsim.sweep(
            "s.toml", TWO, out="out", overrides={"machine.graph": "parts/net.edges"}
        )
        return sweep.reused, sweep.rows[0][column]

    path = project / name
    if path.suffix == ".py":
        py_compile.compile(path)  # Python would trust this, since the size and time will not change
    _, before = first_row()
    assert first_row() == (2, before)
    times = path.stat()
    paint(path, new) if name == "i.png" else path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert first_row() == (0, expected) != (0, before)


def test_a_module_that_the_caller_imported_earlier_is_read_again(project, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    try:
        assert archsim.run("s.toml").metrics["sum"] == SUM
        (project / "helper.py").write_text("TERM = 11\n")
        (project / "tools/rates.py").write_text("TERM = 201\n")
        assert archsim.sweep("s.toml", TWO).rows[0]["sum"] == SUM + 2
    finally:
        for name in "helper", "tools", "tools.rates":
            sys.modules.pop(name, None)


def test_an_edited_copy_of_a_project_does_not_use_the_original(project, monkeypatch):
    archsim.sweep("s.toml", TWO, out="out")
    monkeypatch.chdir(shutil.copytree(project, project.parent / "copy"))
    Path("helper.py").write_text("TERM = 11\n")
    assert archsim.sweep("s.toml", TWO, out="out").rows[0]["sum"] == SUM + 1


def test_a_file_that_changes_during_a_sweep_is_named(project):
    def edit(done, _):
        if done == 1:
            (project / "helper.py").write_text("TERM = 11\n")

    sweep = archsim.sweep("s.toml", {"workload.n": "1..5"}, jobs=1, out="out", progress=edit)
    assert [Path(path).name for path in sweep.changed_files] == ["helper.py"]
    again = archsim.sweep("s.toml", {"workload.n": "1..5"}, out="out")
    assert {row["sum"] for row in again.rows} == {SUM + 1}


def test_a_function_is_never_served_from_an_old_result(project):
    def workload_of(cycles):
        def spend(system):
            async def actor(node):
                await node.spend(cycles)

            system.start(0, actor)
            system.run()

        return spend

    for cycles in 5, 6:
        sweep = archsim.sweep(workload_of(cycles), {"machine": ["t800"]}, out="out")
        assert sweep.rows[0]["cycles"] == cycles


def test_a_change_to_archsim_itself_runs_every_point_again(project, tmp_path):
    copy = tmp_path / "installed" / "archsim"
    shutil.copytree(Path(archsim.__file__).parent, copy, ignore=shutil.ignore_patterns("*.nb?"))
    shutil.copytree(SHIPPED / "models", copy / "models", dirs_exist_ok=True)
    command = "s.toml", "--vary", "workload.n=1", "--out", "out"
    environment = os.environ | {"PYTHONPATH": str(copy.parent)}
    assert "Ran 1 of 1" in swept(*command, env=environment)[1]
    assert "Ran 0 of 1" in swept(*command, env=environment)[1]
    with (copy / "engine/record.py").open("a") as file:
        file.write("# changed\n")
    assert "Ran 1 of 1" in swept(*command, env=environment)[1]


@pytest.mark.parametrize("name", ["sweep.csv", "report.html", "points.jsonl", "pareto.svg"])
def test_a_file_of_the_users_is_not_replaced(project, name):
    (project / "out").mkdir()
    (project / "out" / name).write_text("mine")
    with pytest.raises(InputError, match=f"{name} was not written by archsim"):
        archsim.sweep("s.toml", TWO, out="out", log="log")
    assert [path.read_text() for path in (project / "out").iterdir()] == ["mine"]
    assert not (project / "log").exists()


def test_a_sweep_can_be_written_among_the_users_files(project):
    before = {path: path.read_bytes() for path in project.rglob("*") if path.is_file()}
    for values in "1,2", "3":
        archsim.sweep("s.toml", {"workload.n": values}, out=project)
    assert {path: path.read_bytes() for path in before} == before


def reading(folder, value):
    """Write a workload that returns a value, and give a function that sweeps it."""
    (folder / "data/deep").mkdir(parents=True, exist_ok=True)
    (folder / "data/deep/a.raw").write_bytes(b"\1")
    (folder / "w.py").write_text(
        "import os, pathlib, numpy as np\nHERE = pathlib.Path(__file__).parent / 'data/deep'\n"
        "def unseen(name):\n"
        "    with __import__('concurrent.futures').futures.ThreadPoolExecutor() as thread:\n"
        "        return thread.submit((HERE / name).read_bytes).result()[0]\n"
        f"def w(system, n=1):\n    system.run()\n    return dict(v=int({value}))\n"
    )
    (folder / "w.toml").write_text('machine = "t800"\nworkload = "w.py:w"\n')

    def sweep():
        found = archsim.sweep(folder / "w.toml", {"workload.n": [1]}, out="results/w")
        return found.reused, found.rows[0]["v"]

    return sweep


@pytest.mark.parametrize("hashed", [0, listings.MAX_HASHED_FILES])
@pytest.mark.parametrize(
    ("value", "edited", "after"),
    [
        ("np.memmap(HERE / 'a.raw', np.uint8).sum()", "a.raw", 5),
        ("np.memmap(HERE / '../../../far.raw', np.uint8).sum()", "../../../far.raw", 5),
        ("unseen('a.raw')", "a.raw", 5),
        ("len(os.listdir(HERE))", ".b.raw", 2),
        ("1 + (HERE / 'b.raw').exists()", "b.raw", 2),
    ],
)
def test_a_change_is_noticed_however_it_is_read(project, monkeypatch, hashed, value, edited, after):
    monkeypatch.setattr(listings, "MAX_HASHED_FILES", hashed)
    (project.parent / "far.raw").write_bytes(b"\1")
    sweep = reading(project, value)
    assert [sweep(), sweep()] == [(0, 1), (1, 1)]
    (project / "data/deep" / edited).write_bytes(b"\5")
    assert [sweep(), sweep()] == [(0, after), (1, after)]


def test_what_tools_and_the_workload_write_is_not_taken_for_a_change(project):
    sweep = reading(project, "(HERE / 'own.txt').write_text(str(os.getpid())) > 0")
    (project / "results").mkdir()
    (project / "data/loop").symlink_to(project)
    assert sweep() == (0, 1)
    archsim.run("ping-pong").save("results/other")
    for name in ".git/index", ".venv/pyvenv.cfg", ".venv/lib/a.py", "tools/__pycache__/a.pyc":
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).touch()
    (project / "helper.py").write_text((project / "helper.py").read_text())
    with (project / "w.toml").open("a") as scenario:
        scenario.write("sweep.vary.workload.n = [1, 2]")
    assert sweep() == (1, 1)


@pytest.mark.skipif(sys.platform != "linux", reason="only there is /dev/stdout a link")
def test_a_file_that_takes_the_commands_output_is_not_taken_for_a_change(project):
    command = [sys.executable, "-m", "archsim", "sweep", "s.toml", "--vary", "seed=0", "--out", "o"]
    for _ in range(2):
        with (project / "said.txt").open("a") as said:
            subprocess.run([*command, "--json"], stdout=said, stderr=said, check=True)
    assert "Ran 0 of 1" in (project / "said.txt").read_text("utf-8")


def test_a_large_subfolder_does_not_crowd_out_a_small_one(project, monkeypatch):
    monkeypatch.setattr(listings, "MAX_FILES", 30)
    (project / "bulk").mkdir()
    for number in range(100):
        (project / f"bulk/{number}").touch()
        (project / f"{number}.txt").touch()
    sweep = reading(project, "unseen('a.raw')")
    assert len(listings.listing(project, ())) == 30
    assert [sweep(), sweep()] == [(0, 1), (1, 1)]
    (project / "data/deep/a.raw").write_bytes(b"\5")
    assert sweep() == (0, 5)
