"""The papers' figures, and the committed report that shows them."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

from archsim.analysis import rtl
from archsim.cli import app
from archsim.papers import reproduction
from archsim.papers.cohen_cooper import ledger
from archsim.report.validation import validation_section

COMMITTED = Path(__file__).parents[2] / "reports" / "reproduction"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("reproduction")


@pytest.fixture(scope="module")
def simulated():
    return reproduction.simulate_figures()


def reproduce(figures, *options):
    """Run the command on figures that are already simulated."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reproduction, "simulate_figures", lambda *progress: figures)
        return CliRunner().invoke(app, ["reproduce", "--json", *options])


@pytest.fixture(scope="module")
def claims(simulated, folder):
    outcome = reproduce(simulated, "--out", str(folder))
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


def test_the_total_says_how_much_of_it_was_solved_from_itself(claims, simulated, folder):
    total = claims["ring.census.mul"]
    assert total["inferred"] == 27_580 - 7 * 3786 - 882 == 196
    assert total["in_sample"]
    assert total["verdict"] == "exact, but 196 were solved from the paper's own total"
    assert total["verdict"] in simulated.summary([])
    page = (folder / "README.md").read_text(encoding="utf-8")
    assert "196 of those multiplications were solved" in page


def test_each_difference_says_what_is_inferred_and_what_is_unexplained(claims, simulated):
    upper_pairs = 210 + 42 + 6 - 196
    direct_upper = (210 - 160) * 25 + (42 - 30) * 49
    expected = {
        "ring.between.mul": (upper_pairs, 0),
        "ring.census.mul": (196, 0),
        "ring.uniform.mul": (upper_pairs, 0),
        "ring.minimal.mul": (upper_pairs, 0),
        "ring.within.add": (12_285 - 9_556, 0),
        "ring.between.add": (-9 * 1024 - 3 * 196 + 3 * upper_pairs, 0),
        "direct.within.mul": (0, -1024),
        "direct.between.mul": (direct_upper, 0),
        "direct.all.mul": (direct_upper, -1024),
    }
    for claim_id, claim in claims.items():
        assert (claim["inferred"], claim["unexplained"]) == expected.get(claim_id, (0, 0))
        assert ("itemised" in claim["verdict"]) == claim_id.startswith("ring.leaf.")
        assert ("-1,024 unexplained" in claim["verdict"]) == (claim["unexplained"] != 0)
    assert claims["direct.all.mul"]["verdict"] in simulated.summary([])


@pytest.fixture(scope="module")
def executed():
    """What `count_operations` hands to `judge_counts`."""
    given = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ledger, "judge_counts", lambda **counts: given.update(counts))
        ledger.count_operations()
    return given


@pytest.mark.parametrize(
    ("pyramid", "operation"),
    [("uniform", "mul"), ("uniform", "add"), ("minimal", "mul"), ("direct", "mul")],
)
@pytest.mark.parametrize("term", ["within", "between"])
def test_a_count_that_moves_at_any_level_fails(simulated, executed, pyramid, operation, term):
    for place, level in enumerate(executed[pyramid]):
        cells = getattr(level, term)
        one_more_each = getattr(cells, operation) + max(cells.number, 1)
        levels = list(executed[pyramid])
        levels[place] = level._replace(**{term: cells._replace(**{operation: one_more_each})})
        judged = ledger.judge_counts(**executed | {pyramid: levels})
        moved = simulated._replace(ledger=simulated.ledger._replace(claims=judged))
        assert not moved.holds
    assert reproduce(moved).exit_code == 1


def test_in_sample_checks_are_counted_apart(claims, simulated, folder):
    independent = {claim_id for claim_id, claim in claims.items() if not claim["in_sample"]}
    counts = {"ring.within.mul", "pyramid.chain.add"}
    assert independent == counts | {"t800.livermore7", "t800.linpack"}
    tally = reproduction.tally_table(simulated.claims)
    assert tally.text() in simulated.summary([])
    assert tally.markdown() in (folder / "README.md").read_text(encoding="utf-8")


def test_the_tally_by_hand(simulated):
    exact = simulated.claims[0]
    missed = replace(exact, verdict=replace(exact.verdict, holds=False))
    fitted = replace(exact, in_sample=True)
    tally = reproduction.tally_table([exact, exact, missed, fitted, replace(fitted, unexplained=1)])
    assert tally.rows == [["Independent", 3, 2, 0, 1], ["In-sample", 2, 1, 1, 0]]


def test_the_timing_section_lists_only_independent_checks_as_such(simulated):
    checks = simulated.validation
    assert "only this:\n\n- Livermore loop 7, within" in validation_section(checks).text
    fitted = [replace(claim, in_sample=True) for claim in checks.benchmarks]
    text = validation_section(checks._replace(benchmarks=fitted)).text
    assert "None of these checks is independent" in text


def test_the_vax_meets_its_calibration_point(claims):
    assert claims["vax.linpack"]["simulated"] == pytest.approx(0.41, rel=1e-4)
    assert claims["vax.linpack"]["in_sample"]


def test_links_run_at_the_datasheets_rates(claims):
    links = [claim for id, claim in claims.items() if id.startswith("link.")]
    assert [c["simulated"] for c in links] == pytest.approx([450, 670, 910, 1250, 1740, 2350], 0.03)


def test_a_price_that_leaves_its_rtl_fails(simulated):
    runs = [run._replace(priced_cycles=run.rtl_cycles * 1.02) for run in rtl.stored_runs()[:6]]
    moved = simulated._replace(cores=rtl.Comparison(same_code=runs, other_code=[]))
    assert reproduce(moved).exit_code == 1
    assert "2.00% at worst, which is a miss" in moved.summary([])


def test_code_from_another_llvm_is_said_everywhere_and_fails_nothing(simulated):
    runs = [run._replace(llvm="1.0.0") for run in rtl.stored_runs()[:6]]
    other = simulated._replace(cores=rtl.Comparison(same_code=[], other_code=runs))
    outcome = reproduce(other)
    assert outcome.exit_code == 0
    assert "rtl." not in outcome.stdout
    for text in outcome.stderr, other.summary([]), other.page().text:
        assert "has emitted other code than LLVM 1.0.0" in text


def test_the_committed_report_is_current(claims, simulated, folder):
    if simulated.cores.is_other_llvm:
        pytest.skip(simulated.cores.caution)
    assert (folder / "README.md").read_bytes() == (COMMITTED / "README.md").read_bytes()
