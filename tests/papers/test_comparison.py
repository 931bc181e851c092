"""The committed comparison of the shipped machines."""

import csv
import io
from pathlib import Path

import pytest

import archsim
from archsim.papers import comparison, studies

COMMITTED = Path(__file__).parents[2] / "reports" / "comparison" / "runs.csv"


def test_each_machine_runs_what_it_can_as_committed(monkeypatch):
    monkeypatch.setattr(comparison, "SCENARIOS", ("textures", "markov-mesh"))
    news = []
    files = comparison.page(news.append).files()
    page = files["README.md"].decode()
    rows = csv.DictReader(io.StringIO(files["runs.csv"].decode("utf-8-sig")))
    times = {(row["scenario"], row["machine"]): float(row["seconds"]) for row in rows}
    assert list(files)[-1] == "README.md"
    assert len(times) == len(news) == 9
    assert page.count("cannot run") == 1
    assert ("markov-mesh", "pyramid") not in times
    assert times["textures", "t800-grid"] == archsim.run("textures").seconds
    assert "Every machine gives the same labels" in page
    assert {*files["runs.csv"].splitlines()} <= {*COMMITTED.read_bytes().splitlines()}


@pytest.mark.parametrize(
    ("pyramid", "conclusion"), [(1, "The pyramid is 2× as fast"), (6, "T800s is 3× as fast")]
)
def test_whichever_machine_is_faster_wins(pyramid, conclusion):
    assert conclusion in comparison.pyramid_conclusion({"pyramid": pyramid, "t800-grid": 2})


def test_without_a_terminal_progress_is_a_line_now_and_then(monkeypatch, capsys):
    monkeypatch.setattr(studies, "monotonic", iter([0, 1, 6, 7, 12]).__next__)
    progress = studies.logged(studies.silent)
    for news in "abcd":
        progress(news)
    assert capsys.readouterr() == ("", "b\nd\n")
