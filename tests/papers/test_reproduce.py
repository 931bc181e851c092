"""The papers' figures, and the committed report that shows them."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from archsim.cli import app

COMMITTED = Path(__file__).parents[2] / "reports" / "reproduction"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("reproduction")


@pytest.fixture(scope="module")
def claims(folder):
    outcome = CliRunner().invoke(app, ["reproduce", "--json", "--out", str(folder)])
    assert outcome.exit_code == 0
    return {claim["id"]: claim for claim in json.loads(outcome.stdout)}


def test_the_counts_are_those_worked_by_hand(claims):
    pairs = [2 * n * (n - 1) + 2 * (n - 1) ** 2 for n in (32, 16, 8, 4, 2)]
    within = 14 * 32**2 + 341
    sides = 2 * 32 * 31
    expected = {
        "ring.within.mul": within,
        "ring.census.mul": 42_257,
        "ring.uniform.mul": within + 7 * pairs[0] + sum(pairs[1:]),
        "ring.minimal.mul": within + 7 * sides + 2 * (pairs[0] - sides),
        "ring.between.add": 3 * sum(pairs),
        "direct.all.mul": 154_200,
        "pyramid.chain.mul": 14 + 5,
        "pyramid.chain.add": 9 * 6,
    }
    assert {id: claims[id]["simulated"] for id in expected} == expected


def test_table_1_has_four_cells_within_35_percent_and_the_fifth_within_a_factor(claims):
    ratios = [c["simulated"] / c["published"] for id, c in claims.items() if "table1" in id]
    assert len(ratios) == 5
    assert sum(abs(ratio - 1) <= 0.35 for ratio in ratios) >= 4
    assert all(1 / 2.5 <= ratio <= 2.5 for ratio in ratios)


def test_links_run_at_the_datasheets_rates(claims):
    links = [claim for id, claim in claims.items() if id.startswith("link.")]
    assert [c["simulated"] for c in links] == pytest.approx([450, 670, 910, 1250, 1740, 2350], 0.03)


def test_the_committed_report_is_current(claims, folder):
    assert (folder / "README.md").read_bytes() == (COMMITTED / "README.md").read_bytes()
