"""The study of word length. Only a sample of its runs is simulated here."""

import csv
from pathlib import Path

import numpy as np
import pytest

import archsim
from archsim.papers.cohen_cooper import word_length
from archsim.papers.cohen_cooper.word_length import CASES, Point
from archsim.segmentation.hierarchy.pyramid import level_sides

COMMITTED = Path(__file__).parents[3] / "reports" / "word-length"


@pytest.fixture(scope="module")
def committed():
    with (COMMITTED / "runs.csv").open(newline="", encoding="utf-8-sig") as file:
        _, *rows = csv.reader(file)
    return [
        Point(case, format, float(changed), *map(int, counts))
        for case, format, changed, *counts in rows
    ]


def test_a_sample_of_the_committed_runs_is_current(committed):
    baselines = [word_length.Baseline(case) for case in CASES]
    points = word_length.sweep_points(baselines, ["float64", "bfloat16", "q18.20", "q32.5"])
    assert set(points) <= set(committed)
    assert {point.labels_changed for point in points if point.format == "float64"} == {0}


def test_the_committed_page_follows_from_its_runs(committed, monkeypatch):
    def stored_points(baselines, formats, progress):
        return [point for point in committed if point.format in formats]

    monkeypatch.setattr(word_length, "sweep_points", stored_points)
    page = word_length.page()
    assert page.text == (COMMITTED / "README.md").read_text(encoding="utf-8")
    assert page.attachments["runs.csv"] == (COMMITTED / "runs.csv").read_bytes()


def test_overflows_stop_just_where_the_word_holds_the_largest_term(committed):
    """The terms come from a processor's code with no format, and the overflows from the cells."""
    outcomes = word_length.Outcomes(committed)
    for case in CASES:
        baseline = word_length.Baseline(case)
        bits = baseline.bits_for_terms(level_sides(baseline.options))
        assert outcomes.without_overflow(case) == f"q{bits}.20"


def test_labels_changed_are_those_that_differ_from_a_run_with_no_rounding(committed):
    exact = archsim.run("pyramid")
    narrow = archsim.run("pyramid", overrides={"machine.cell.format": "q16.20"})
    point = word_length.Outcomes(committed).by_format["q16.20"]["gravel, grass"]
    assert point.labels_changed == np.mean(narrow.labels != exact.labels) > 0
    assert point.overflows == narrow.overflows


@pytest.mark.parametrize(("enough", "found"), [("bd", "d"), ("abcd", "a"), ("abc", None)])
def test_a_word_is_enough_only_if_every_longer_one_is(enough, found):
    assert word_length.shortest("abcd", enough.__contains__) == found
