"""A real scheduler and workers on loopback. The workers are forbidden the caller's folder."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cloudpickle
import pytest
import sweep_project
from sweep_project import SUM

import archsim
from archsim import InputError
from archsim.plugins import SHIPPED
from archsim.scenario.scenarios import Scenario
from archsim.sweeps import bundles, cluster
from archsim.sweeps.plans import make_plan

GUARD = """
import os, sys

def guard(event, arguments):
    if event in ("open", "os.listdir", "os.scandir", "os.chdir"):
        if isinstance(path := arguments[0], (str, bytes, os.PathLike)):
            if os.path.abspath(os.fsdecode(path)).startswith({callers!r}):
                raise PermissionError(13, "a worker touched the caller's files")
    if event == "socket.connect" and arguments[1][0] != "127.0.0.1":
        raise PermissionError(13, "only loopback is allowed")

sys.addaudithook(guard)
"""
LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


class Cluster:
    def __init__(self, home, callers):
        self.home, self.callers, self.address = home, callers, ""
        (home / "sitecustomize.py").write_text(GUARD.format(callers=str(callers)))

    @contextmanager
    def process(self, kind, *arguments, path=()):
        paths = [*map(str, path), str(self.home), *sys.path[1:]]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
        command = [sys.executable, "-m", f"distributed.cli.dask_{kind}", *arguments, *LOOPBACK]
        with subprocess.Popen(command, cwd=self.home, env=environment) as process:
            try:
                yield process
            finally:
                process.terminate()

    def worker(self, *arguments, **options):
        folder = "--local-directory", str(self.home)
        return self.process(
            "worker", self.address, "--nthreads", "1", *folder, *arguments, **options
        )

    def wait_for(self, workers):
        with cluster._connect(self.address) as client:
            client.wait_for_workers(workers, timeout=60)


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    made = Cluster(tmp_path_factory.mktemp("cluster"), tmp_path_factory.mktemp("callers"))
    note = made.home / "scheduler.json"
    with ExitStack() as stack:
        stack.enter_context(made.process("scheduler", "--port", "0", "--scheduler-file", note))
        deadline = time.monotonic() + 60
        while not (note.exists() and note.read_text().endswith("}")):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        made.address = json.loads(note.read_text())["address"]
        stack.enter_context(made.worker("--no-nanny"))
        stack.enter_context(made.worker("--nanny"))
        made.wait_for(2)
        yield made


@pytest.fixture
def project(dask, monkeypatch, request):
    monkeypatch.chdir(sweep_project.make(dask.callers / request.node.name))
    return Path.cwd()


def test_a_cluster_gives_the_same_rows_with_none_of_the_callers_files(dask, project):
    (project / "far.toml").write_text(f"processor = '{project / 'parts/chip.toml'}'\nrows = 3")
    sweep_project.paint(project.parent / "j.png", 2)
    vary = {"input.image": ["i.png", "../j.png"], "workload.n": [3, 6]}
    designs = [
        {"machine": "far.toml"},
        {"machine.graph": "parts/net.edges"},
        {"name": "odd", "machine.topology": "hypercube", "vary": {"machine.nodes": [2]}},
    ]
    there = archsim.sweep("s.toml", vary, designs=designs, scheduler=dask.address)
    assert [row["sum"] for row in there.rows] == [SUM, SUM, SUM + 4, SUM + 4] * 3
    assert there.rows == archsim.sweep("s.toml", vary, designs=designs).rows


def test_the_workers_really_cannot_read_the_callers_files(dask, project):
    source = (project / "chore.py").read_text()
    (project / "chore.py").write_text(f"{source}\nopen({str(project / 'helper.py')!r}).close()")
    with pytest.raises(InputError, match="a worker touched the caller's files"):
        archsim.sweep("s.toml", {"workload.n": [1]}, scheduler=dask.address)


def test_an_error_names_the_callers_file(dask, project):
    sweep = archsim.sweep("s.toml", {"workload.at": [1]}, fate="raise", scheduler=dask.address)
    assert f"\n  {project / 'chore.py'}, line" in sweep.rows[0]["reason"]


def test_points_fail_alone_and_resume_and_notice_changes(dask, project):
    def sweep(**where):
        return archsim.sweep("s.toml", {"workload.n": "1..6"}, fate="kill", at=2, out="o", **where)

    first = sweep(scheduler=dask.address)
    assert [row["status"] for row in first.rows] == ["ok", "failed", *["ok"] * 4]
    assert "signal 9" in first.rows[1]["reason"]
    assert sweep().reused == 5
    (project / "helper.py").write_text("TERM = 11\n")
    changed = sweep(scheduler=dask.address, jobs=1)
    assert (changed.reused, changed.rows[0]["sum"]) == (0, SUM + 1)


def test_a_function_travels_with_what_it_uses(dask):
    scale = 7

    @archsim.kernel
    def twice(x):
        return 2.0 * x

    assert twice(1.0) == 2  # it is compiled here, and its machine code must stay behind

    def spend(system, n: int = 1):
        async def actor(node):
            return await node.run(twice, 1.0 * scale * n)

        doubled = system.start(0, actor)
        system.run()
        return {"doubled": doubled.result}

    sweep = archsim.sweep(spend, {"workload.n": [1, 2]}, machine="t800", scheduler=dask.address)
    assert [row["doubled"] for row in sweep.rows] == [14, 28]


def test_a_worker_with_another_archsim_is_refused(dask, project, tmp_path):
    copy = tmp_path / "archsim"
    shutil.copytree(Path(archsim.__file__).parent, copy, ignore=shutil.ignore_patterns("*.nb?"))
    shutil.copytree(SHIPPED / "models", copy / "models", dirs_exist_ok=True)
    with (copy / "engine/record.py").open("a") as file:
        file.write("# changed\n")
    with dask.worker("--no-nanny", path=[tmp_path]):
        dask.wait_for(3)
        with pytest.raises(InputError, match=r"tcp://127.0.0.1:\d+ has a different archsim"):
            archsim.sweep("s.toml", {"workload.n": [1]}, scheduler=dask.address)


def test_an_unreachable_scheduler_is_an_error(monkeypatch):
    monkeypatch.setattr(cluster, "SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        began = time.monotonic()
        with pytest.raises(InputError, match=f"no dask scheduler answers at {address}"):
            archsim.sweep("ping-pong", {"seed": [0]}, scheduler=address)
    assert time.monotonic() - began < 5


@pytest.mark.parametrize(("address", "message"), [("127.0.0.1:1", "extra"), ("", "address")])
def test_a_missing_dask_or_address_is_explained(monkeypatch, address, message):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=message):
        archsim.sweep("ping-pong", {"seed": [0]}, scheduler=address)


def test_a_worker_on_another_python_is_refused(dask, project, tmp_path):
    pretence = "import distributed.versions as v\nv.get_system_info = lambda: {'python': '3.7.1'}"
    (tmp_path / "older.py").write_text(pretence)
    with dask.worker("--no-nanny", "--preload", tmp_path / "older.py"):
        dask.wait_for(3)
        with pytest.raises(InputError, match=r"worker at tcp://\S+ runs Python 3\.7, and this is"):
            archsim.sweep("s.toml", {"workload.n": [1]}, scheduler=dask.address)


def test_the_files_of_a_windows_caller_have_a_place_on_any_worker(tmp_path):
    names = {r"C:\Users\me\w.py": "C/Users/me/w.py", r"\\nas\lab\x\..\i.png": "nas/lab/i.png"}
    bundles.unpack({name: name.encode() for name in names}, tmp_path / "root")
    assert {(tmp_path / "root" / path).read_text(): path for path in names.values()} == names


def test_a_bundle_holds_no_path_that_another_system_could_not_unpickle(project):
    bundle = bundles.Bundler().bundle(
        make_plan(Scenario.load("s.toml"), {"seed": [0]}, [], {}).scenario(0)
    )
    assert b"pathlib" not in cloudpickle.dumps(bundle)
