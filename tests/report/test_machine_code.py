"""Instructions, caches and assembly in results, reports, comparisons and sweeps."""

import csv
import re

import numpy as np
import pytest
from typer.testing import CliRunner

import archsim
from archsim.cli import app
from archsim.scenario.accounts import CODE_COUNTS

WORDS = 512  # of 4 bytes, so 64 lines of a cache
PASSES = 3
MIXED = {
    "model": "riscv-mesh",
    "nodes": 4,
    "processor": "vexriscv",
    "processors": {"2": "rv32im", "3": "t800-20"},
}


@archsim.kernel
def total(values):
    result = 0
    for value in values:
        result += value
    return result


def summing(system, dtype: str = "int32"):
    async def add_up(node, values):
        for _ in range(PASSES):
            await node.run(total, values)

    for node in system.machine.workers:
        system.start(node, add_up, np.ones(WORDS, dtype))
    system.run()


def with_cache(size):
    return {"processor": {"model": "vexriscv", "data_cache": {"size": size}}}


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_each_node_has_the_counts_that_apply_to_it_and_the_run_has_their_sums():
    result = archsim.run(summing, MIXED)
    cached, _, ideal, transputer = result.nodes
    assert (cached["data_hits"], cached["data_misses"]) == (PASSES * WORDS - 64, 64)
    assert cached["instruction_hits"] + cached["instruction_misses"] == cached["instructions"]
    assert ideal["instructions"] == ideal["cycles"]["computing"] == cached["instructions"]
    assert ideal.keys() & set(CODE_COUNTS) == {"instructions"}
    assert not transputer.keys() & {"isa", *CODE_COUNTS}
    assert result.instructions == 3 * ideal["instructions"]
    assert result.data_misses == 2 * 64


def test_the_time_of_the_misses_is_what_a_larger_cache_saves():
    small, large = (archsim.run(summing, with_cache(size)) for size in ("1 KiB", "4 KiB"))
    assert (small.data_misses, large.data_misses) == (PASSES * 64, 64)
    assert small.miss_seconds - large.miss_seconds == pytest.approx(small.seconds - large.seconds)
    assert "machine.processor.data_cache" in small.finding.advice


def test_the_costliest_lines_add_up_to_the_computing():
    result = archsim.run(summing, with_cache("1 KiB"))
    assert sum(line["processor_seconds"] for line in result.lines) == pytest.approx(result.seconds)
    assert {line["text"] for line in result.lines[:2]} == {
        "for value in values:",
        "result += value",
    }


@pytest.mark.parametrize(
    ("processor", "dtype", "is_advised"),
    [("ibex", "float32", True), ("ibex", "int32", False), ("cv32e40p-fpu", "float32", False)],
)
def test_an_fpu_is_advised_only_for_floats_in_software(processor, dtype, is_advised):
    advice = archsim.run(summing, {"processor": processor}, dtype=dtype).finding.advice
    assert ("FPU" in advice) == is_advised
    assert "cache" not in advice.lower()


def test_a_transputers_result_says_nothing_of_machine_code():
    result = archsim.run(summing, "t800")
    assert not re.search("instructions|misses", result.json().split('"machine"')[0] + str(result))
    assert not archsim.sweep("jacobi", {"machine.nodes": [1]}).rows[0].keys() & set(CODE_COUNTS)


def test_the_summary_the_page_and_the_tables_show_the_counts(tmp_path):
    archsim.run(summing, MIXED).save(tmp_path)
    result = archsim.load(tmp_path)
    for text in str(result), (tmp_path / "report.html").read_text(encoding="utf-8"):
        assert f"{result.instructions:,}" in text
        assert f"{result.data_hits:,}" in text
    assert [row["data_misses"] for row in rows_of(tmp_path / "nodes.csv")] == ["64", "64", "", ""]
    assert rows_of(tmp_path / "summary.csv")[0]["data_misses"] == "128"


def test_comparisons_and_sweeps_have_the_counts_of_the_machines_that_have_them(tmp_path):
    machines = ["t800", with_cache("1 KiB")]
    comparison = archsim.compare(summing, machines=machines)
    assert [run.get("data_misses") for run in comparison.runs] == [None, PASSES * 64]
    assert "Data misses" in str(comparison)

    vary = {"machine.processor": ["t800-20", "vexriscv"]}
    archsim.sweep("audio", vary, out=tmp_path)
    misses = archsim.run("audio", {"processor": "vexriscv"}).data_misses
    assert [row["data_misses"] for row in rows_of(tmp_path / "sweep.csv")] == ["", str(misses)]
    assert "data_misses" in str(archsim.Sweep.load(tmp_path))


def test_the_assembly_accounts_for_every_instruction_and_cycle(tmp_path):
    def invoke(*words):
        outcome = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        assert outcome.exit_code == 0, outcome.output
        return outcome.output

    invoke("run", "audio", "--assembly", "--out", tmp_path / "run")
    invoke("report", tmp_path / "run", "--out", tmp_path / "copy")
    text = (tmp_path / "copy/assembly.txt").read_text(encoding="utf-8").replace(",", "")
    runs, cycles = np.array(re.findall(r"^ +(\d+) +(\d+) ", text, re.MULTILINE), int).sum(axis=0)
    result = archsim.load(tmp_path / "run")
    calls = 2 * len(result.arrays["spectra"])  # each is an instruction outside the listing
    assert (runs + calls, cycles) == (result.instructions, result.cycles)
    assert text.index("# fir") < text.index("# fft")

    said = invoke("run", "audio", "--assembly", "--machine", "t800", "--out", tmp_path / "run")
    assert "There is no assembly.txt" in said
    assert not (tmp_path / "run/assembly.txt").exists()
