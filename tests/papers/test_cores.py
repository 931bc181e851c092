"""The RISC-V cores' prices against the stored cycles of their RTL, and the command that stores."""

import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import archsim
from archsim.analysis import rtl
from archsim.cli import app
from archsim.hardware.riscv import bench
from archsim.hardware.riscv.memory import DATA, FIRST_ARGUMENT
from archsim.papers import cores

COMMITTED = Path(__file__).parents[2] / "reports" / "cores" / "README.md"
CASES = {case.name: case for case in rtl.reference_cases()}
# These have divisions, conflicts in the cache, replays, calls, the FPU's divider and warm caches.
QUICK = (
    *("axpy", "histogram", "histogram again", "heap_sort", "gcd_sum", "digit_sum", "transpose"),
    *("bfs", "fft", "nbody"),
)


def test_prices_are_within_their_targets_of_the_rtl():
    comparison = rtl.compare_with_stored(CASES[name] for name in QUICK)
    for name, runs in rtl.by_configuration(comparison.same_code).items():
        errors = [abs(run.priced_cycles / run.rtl_cycles - 1) for run in runs]
        assert np.mean(errors) <= 0.01, name
        assert max(errors) <= 0.03, name
    if comparison.is_other_llvm:
        pytest.skip(comparison.caution)
    assert not comparison.other_code, comparison.caution
    assert set(comparison.same_code) <= set(rtl.stored_runs()), "run `archsim validate-cores`"


def test_every_case_is_stored_for_every_configuration():
    runs = rtl.stored_runs()
    names = {run.case for run in runs}
    assert len(runs) == len(names) * len(rtl.CONFIGURATIONS)
    assert names >= CASES.keys()
    assert {name.partition(":")[0] for name in names} >= set(cores.SCENARIOS)
    cached = rtl.by_configuration(runs)["vexriscv"]
    assert all(run.code_bytes > 4096 for run in cached if run.group == rtl.LARGE_CODE)
    assert rtl.meet_targets(runs)


def test_the_committed_report_is_of_the_stored_runs():
    assert cores.page(rtl.stored_runs()).text == COMMITTED.read_text(encoding="utf-8")


RUN = rtl.Run("dot", rtl.INTEGER, "ibex", 1000, 1000, 64, "0", "1.0.0", "5")


@pytest.mark.parametrize(
    ("prices", "holds"),
    [([1000, 1019], True), ([1015, 985], False), ([969, 1000, 1000, 1000], False)],
)
def test_the_mean_and_the_worst_each_have_a_target(prices, holds):
    exact_elsewhere = [RUN._replace(configuration="picorv32")] * 9
    runs = [RUN._replace(priced_cycles=price) for price in prices]
    assert rtl.meet_targets(runs + exact_elsewhere) == holds


@pytest.mark.parametrize(("own", "distance"), [(600, -0.25), (900, 0), (1100, 0.1)])
def test_the_distance_from_c_is_from_the_nearer_compiler(own, distance):
    twin = cores.Twin(RUN._replace(rtl_cycles=own), {"gcc": 1000, "clang": 800})
    assert twin.distance == pytest.approx(distance)
    assert twin.misses == (own == 600)


@pytest.mark.parametrize(
    ("llvm", "cause"),
    [("1.0.0", "emitted other code than LLVM 1.0.0"), (bench.LLVM_VERSION, "the same LLVM")],
)
def test_other_code_is_named_and_not_judged(monkeypatch, llvm, cause):
    runs = [RUN._replace(configuration=name, llvm=llvm) for name in rtl.CONFIGURATIONS]
    monkeypatch.setattr(rtl, "stored_runs", lambda: runs)
    comparison = rtl.compare_with_stored([CASES["dot"]])
    assert not comparison.claims
    assert cause in comparison.caution
    assert "dot on picorv32, ibex" in comparison.caution
    assert comparison.is_other_llvm == (llvm == "1.0.0")


@archsim.kernel
def double(x):
    for i in range(len(x)):
        x[i] *= 2


@archsim.kernel
def first(x):
    return x[0]


def test_a_workloads_costliest_call_is_kept_with_its_views_as_they_were():
    async def actor(node):
        x = np.arange(600)
        for part in x[:50], x[::3], x[:9]:
            await node.run(double, part)
        await node.run(first, x)

    def simulate(machine):
        system = archsim.System(machine)
        system.start(0, actor)
        system.run()

    machine = archsim.machine(processor="ibex")
    (case,) = rtl.costliest_cases("mine", simulate, machine, 0.9)
    assert case.name == "mine: double"
    for _ in range(2):
        (x,) = case.make_arguments()
        assert x.tolist() == [2 * i if i < 50 else i for i in range(0, 600, 3)]
        assert not x.flags.c_contiguous
        case.trial(machine.processor.core)


def test_the_command_names_the_tools_that_are_missing(tmp_path, monkeypatch):
    for tool in "bash", "make":
        (tmp_path / tool).symlink_to(shutil.which("bash"))
    monkeypatch.setenv("PATH", str(tmp_path))
    options = "--simulators", str(tmp_path / "built"), "--out", str(tmp_path / "out")
    outcome = CliRunner().invoke(app, ["validate-cores", *options])
    assert outcome.exit_code == 2
    assert "apt-get install verilator g++\n" in outcome.stderr
    assert not (tmp_path / "built").exists()
    assert not (tmp_path / "out").exists()


def test_the_command_keeps_a_file_of_the_users(tmp_path):
    (tmp_path / rtl.STORED.name).write_text("mine")
    outcome = CliRunner().invoke(app, ["validate-cores", "--out", str(tmp_path)])
    assert outcome.exit_code == 2
    assert (tmp_path / rtl.STORED.name).read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "fault", "complaint"),
    [
        ("dot", "result", "leaves another result"),
        ("axpy", "arrays", "leaves another result"),
        ("axpy", "instructions", "instructions on the RTL"),
        ("axpy", "status", "stopped: trapped"),
    ],
)
def test_rtl_that_does_something_else_is_an_error(tmp_path, monkeypatch, name, fault, complaint):
    """A script stands in for the simulator, and is right but for one fault."""
    priced = CASES[name].trial(rtl.CONFIGURATIONS["picorv32"].core())
    memory = bytearray(priced.before)
    if fault != "arrays":
        memory[DATA : DATA + len(priced.after)] = priced.after
    struct.pack_into("<i", memory, FIRST_ARGUMENT, priced.result + (fault == "result"))
    (tmp_path / "after").write_bytes(memory)
    instructions = priced.instructions + (fault == "instructions")
    ending = "echo trapped >&2; exit 1" if fault == "status" else f"echo 1 {instructions} 0.1"
    simulator = tmp_path / "sim"
    simulator.write_text(f'#!/bin/sh\ncp "{tmp_path}/after" "$2"\n{ending}\n')
    simulator.chmod(0o755)
    monkeypatch.setattr(bench, "verilator_version", lambda: "5")
    with pytest.raises(archsim.SimulationError, match=complaint):
        rtl.run_on_rtl([CASES[name]], {"picorv32": simulator}, lambda news: None)
