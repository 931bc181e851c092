import logging
import os
import uuid

import numpy as np
import pytest
from sweep_project import SUM, logged

import archsim
from archsim import InputError
from archsim.sweeps import pool


def test_rows_have_hand_worked_times(project):
    vary = {"machine.nodes": [1, 4], "machine.processor.clock": "10 MHz,20MHz"}
    sweep = archsim.sweep("s.toml", vary, n=8)
    assert [row["seconds"] for row in sweep.rows] == [8e-4, 4e-4, 2e-4, 1e-4]
    assert {(row["sum"], row["bottleneck"], row["bottleneck_busy"]) for row in sweep.rows} == {
        (SUM, "node 0", 1)
    }
    assert sorted(path.name for path in project.parent.iterdir()) == ["my project"]
    assert not (project / "results").exists()


def test_a_row_agrees_with_a_single_run():
    sweep = archsim.sweep("jacobi", {"machine": ["t800-grid", "epiphany-16"]})
    for row in sweep.rows:
        alone = archsim.run("jacobi", row["machine"])
        totals = "seconds", "cycles", "processors", "link_bytes", "cost", "watts", "joules"
        expected = {name: alone[name] for name in totals} | alone.metrics
        expected |= {"mul": alone.operations["mul"], "answer": alone.answer["sha256"]}
        assert {name: row[name] for name in expected} == expected
        assert row["bottleneck"] == alone.record.busiest()[0]


@pytest.mark.parametrize(
    ("fate", "status", "reason"),
    [
        ("raise", "failed", "ZeroDivisionError"),
        ("refuse", "refused", "n is unlucky"),
        ("kill", "failed", "killed by signal 9"),
        ("exit", "failed", "exited with status 3"),
        ("leave", "failed", "exited with status 0"),
        ("quit", "failed", "SystemExit"),
    ],
)
def test_twenty_points_on_two_workers_with_one_failing(project, fate, status, reason):
    log = project / "log"
    sweep = archsim.sweep("s.toml", {"workload.n": "1..20"}, jobs=2, fate=fate, at=7, log=str(log))
    assert [row["status"] for row in sweep.rows] == ["ok"] * 6 + [status] + ["ok"] * 13
    assert reason in sweep.rows[6]["reason"]
    assert [row["cycles"] for row in sweep.finished] == [1000 * n for n in range(1, 21) if n != 7]
    processes = {line.split()[1] for line in log.read_text().splitlines()}
    assert 2 <= len(processes) <= 3, "workers live from point to point"
    assert str(os.getpid()) not in processes
    assert logged(log) == list(range(1, 21))
    if fate == "raise":
        assert [row["printed"] for row in sweep.rows[5:8]] == [None, "about to divide", None]


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({"machine.rowz": "1..9", "workload.n": "1..20"}, "did you mean rows"),
        ({"workload.nn": "1,2"}, "did you mean n"),
        ({"machine.rows": "1,0", "workload.n": "1..99"}, "no point can run with machine.rows=0"),
        ({"machine.processor.clock": "10 MHz,20"}, r"clock=20: .* needs a unit"),
        ({"machine": "t800,pyrmid"}, "did you mean pyramid"),
        ({"input.image": "i.png,gone.png"}, "gone.png: No such file"),
        ({"machine.model": "t800,pyramid", "machine.rows": "1"}, "vary machine and not"),
        ({"machine": "t800,pyramid", "machine.rows": "1"}, "a vary of its own"),
    ],
)
def test_a_value_that_no_point_accepts_stops_everything(project, vary, message):
    with pytest.raises(InputError, match=message):
        archsim.sweep("s.toml", vary, log="log", out="out")
    assert not (project / "log").exists()
    assert not (project / "out").exists()


def test_a_mapping_that_the_machine_cannot_run_is_refused_beforehand():
    with pytest.raises(InputError, match=r"no point can run with workload\.mapping=farm"):
        archsim.sweep("pyramid", {"workload.mapping": "pyramid,farm"})


def test_a_combination_that_is_refused_is_only_a_row(project):
    sweep = archsim.sweep("s.toml", {"machine.topology": "ring,hypercube", "machine.nodes": "3,4"})
    assert [row["status"] for row in sweep.rows] == ["ok", "ok", "refused", "ok"]
    assert "power of two" in sweep.rows[2]["reason"]


def test_seeds_give_a_mean_and_a_spread(project):
    sweep = archsim.sweep("s.toml", {"workload.n": [1, 2], "seed": [0, 3, 9]})
    assert len(sweep.rows) == 6
    assert [design["cycles"] for design in sweep.designs] == [1004, 2004]
    assert sweep.designs[0]["cycles.sd"] == pytest.approx(np.std([0, 3, 9], ddof=1))
    assert sweep.designs[0]["replicates"] == 3


def test_a_function_and_its_arrays_need_no_file_and_its_metrics_hide_nothing():
    scale = 3

    def spend(system, values: archsim.Array, n: int = 1):
        async def actor(node):
            await node.spend(int(scale * n * values.sum()))

        system.start(0, actor)
        system.run()
        return {"cost": -1, "status": "mine", "bottleneck": "the queue", f"only_{n}": n}

    seen = []
    sweep = archsim.sweep(
        spend,
        {"workload.n": [1, 2]},
        machine=archsim.machine("t800"),
        values=np.ones(5),
        progress=lambda *counts: seen.append(counts),
    )
    first = sweep.rows[0]
    assert [row["cycles"] for row in sweep.rows] == [15, 30]
    assert (first["status"], first["metrics.status"], first["metrics.cost"]) == ("ok", "mine", -1)
    assert (first["bottleneck"], first["bottleneck_busy"]) == ("the queue", None)
    assert (first["only_1"], first["only_2"]) == (1, None)
    assert seen == [(0, 2), (1, 2), (2, 2)]


@pytest.mark.skipif(not pool.FORKS, reason="only forked workers share their compiling")
def test_a_kernel_is_compiled_by_one_worker_only(project, caplog):
    name = f"twice_{uuid.uuid4().hex}"
    (project / "k.py").write_text(
        f"import archsim\n@archsim.kernel\ndef {name}(x):\n    return 2.0 * x\n"
        "def work(system, n: int = 1):\n"
        f"    async def actor(node):\n        return await node.run({name}, 1.0 * n)\n"
        "    doubled = system.start(0, actor)\n    system.run()\n"
        "    return {'doubled': doubled.result}\n"
    )
    scenario = {"machine": "t800", "workload": "k.py:work"}
    with caplog.at_level(logging.INFO, "archsim.compiling"):
        sweep = archsim.sweep(scenario, {"workload.n": "1..3"}, jobs=3)
    assert [row["doubled"] for row in sweep.rows] == [2, 4, 6]
    assert caplog.messages == [name]


def test_workers_can_be_spawned_where_they_cannot_be_forked(project, monkeypatch):
    monkeypatch.setattr(pool, "FORKS", False)
    sweep = archsim.sweep("s.toml", {"workload.n": [1, 2]}, jobs=1)
    assert [row["cycles"] for row in sweep.rows] == [1000, 2000]
