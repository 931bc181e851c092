"""The committed comparison of the shipped machines."""

import csv
import io
from pathlib import Path

import numpy as np

import archsim
from archsim.papers import comparison

COMMITTED = Path(__file__).parents[2] / "reports" / "comparison" / "runs.csv"


def test_each_machine_runs_what_it_can_as_committed(monkeypatch):
    monkeypatch.setattr(comparison, "SCENARIOS", ("textures", "markov-mesh"))
    files = comparison.page().files()
    page = files["README.md"].decode()
    rows = csv.DictReader(io.StringIO(files["runs.csv"].decode("utf-8-sig")))
    times = {(row["scenario"], row["machine"]): float(row["seconds"]) for row in rows}
    assert list(files)[-1] == "README.md"
    assert len(times) == 9
    assert page.count("cannot run") == 1
    assert ("markov-mesh", "pyramid") not in times
    assert times["textures", "t800-grid"] == archsim.run("textures").seconds
    assert "Every machine gives the same labels" in page
    assert {*files["runs.csv"].splitlines()} <= {*COMMITTED.read_bytes().splitlines()}


@archsim.kernel
def leaves_of_order_two(x, weights, terms):
    for i in range(len(terms)):
        upper, lower, row = x[2 * i], x[2 * i + 1], terms[i]
        for j in range(len(row)):
            a, b, c, d = upper[2 * j], upper[2 * j + 1], lower[2 * j], lower[2 * j + 1]
            term = a * a + b * b + c * c + d * d
            term += weights[0] * (a * b + c * d) + weights[1] * (a * c + b * d)
            row[j] = term + weights[2] * (a * d) + weights[3] * (b * c)


def test_the_general_ring_is_several_times_dearer_than_code_for_one_order():
    """The report says so. This sets the within-terms' price for each operation against it."""
    work = archsim.count(leaves_of_order_two, np.ones((64, 64)), np.ones(4), np.ones((32, 32)))
    special = archsim.processor("t800-20").seconds(work) / (work.mul + work.add)
    within = archsim.run("pyramid", "t800").phases["within"]
    assert 3 < within["seconds"] / sum(within["operations"].values()) / special < 10
