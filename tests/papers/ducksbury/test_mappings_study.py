"""The committed study is current, and its words hold. Only its headline runs are repeated."""

import csv
import re
from pathlib import Path
from typing import get_type_hints

import pytest

from archsim.papers.ducksbury import figures, mappings_study
from archsim.papers.ducksbury.figures import figures_section
from archsim.papers.ducksbury.mappings_report import page, prose
from archsim.papers.ducksbury.mappings_study import (
    EXACT,
    MAPPINGS,
    NODE_COUNTS,
    PAPER,
    TOPOLOGIES,
    Design,
    Measurement,
    Measurements,
    measure,
    scaling_design,
)
from archsim.report.markdown import render

FOLDER = Path(__file__).parents[3] / "reports" / "mesh-mappings"


def typed(kind, row):
    return kind(*(convert(row[name]) for name, convert in get_type_hints(kind).items()))


@pytest.fixture(scope="module")
def study():
    rows = csv.DictReader((FOLDER / "runs.csv").read_text("utf-8-sig").splitlines())
    runs = Measurements()
    runs.update({typed(Design, row): typed(Measurement, row) for row in rows})
    return runs


def test_the_committed_report_is_the_one_that_its_runs_give(study):
    files = page(study).files()
    assert {*files} == {path.name for path in FOLDER.glob("[!.]*")}
    for name in "README.md", "runs.csv":
        assert files[name] == (FOLDER / name).read_bytes()


def test_the_headline_runs_are_current(study):
    for design in PAPER, PAPER.alone, EXACT, study.best(), scaling_design("farm", "mesh", 16):
        assert measure(design) == study[design]


def test_the_best_design_is_exact_and_gains_only_by_its_loops(study):
    assert study[study.best()].labels_sha256 == study[PAPER.alone].labels_sha256
    assert study.seconds(study.best()) < 14 / 2
    assert study.seconds(EXACT) < 1.11 * study.seconds(study.best())
    gains = study.gains()
    assert max(gains["mapping"]) < 1 < min(gains["loops"])


def test_the_findings_on_scaling_hold(study):
    for mapping in *MAPPINGS, "farm":
        for nodes in NODE_COUNTS:
            runs = [scaling_design(mapping, topology, nodes) for topology in TOPOLOGIES]
            assert len({study[design].labels_sha256 for design in runs}) == 1
            if mapping in ("wavefront", "farm"):
                assert study[runs[0]].labels_sha256 == study[runs[0].alone].labels_sha256
                assert max(map(study.seconds, runs)) < 1.1 * min(map(study.seconds, runs))
                assert max(map(study.efficiency, runs)) <= 1
    diagonals = 2 * 128 - 1
    assert study.speed_up(scaling_design("wavefront", "mesh", 256)) > 0.95 * 128**2 / diagonals


def as_the_paper_hopes(design):
    time = 100 / min(design.nodes, 64)
    time *= 2 if design.mapping == "wavefront" else 1
    time /= 3 if design.form == "factored" else 1
    return Measurement(time, 0.9 * time, 1, 1, 0.0, 0.1 + design.nodes / 1000, "1x1", "same")


def the_other_way(design):
    time = 100 / design.nodes**1.1
    time /= 2 if design.mapping == "wavefront" else 1
    time *= 2 if design.topology == "ring" else 1
    error = 0.1 if design.nodes == 1 else 0.3
    return Measurement(time, 0.2 * time, 1, 1, 0.1, error, "1x1", design.topology)


def test_each_conclusion_follows_from_the_runs(monkeypatch):
    news = []
    runs = Measurements(news.append)
    monkeypatch.setattr(mappings_study, "measure", as_the_paper_hopes)
    one = prose(runs)
    assert len(news) == len(runs)
    monkeypatch.setattr(mappings_study, "measure", the_other_way)
    other = prose(Measurements())
    opposites = {
        "gives the sequential labels in": "factored loops takes",
        "Only the loops gain": "divides the gain",
        "stops gaining at 64": "still gaining at 256",
        "Topology hardly matters": "Topology matters",
        "which is comparable": "which is not comparable",
        "it is worse": "it is no worse",
        "changes no label": "changes some labels",
        "take 90% of the run": "take 20% of the run",
    }
    for first, second in opposites.items():
        assert (first in one, second in one) == (True, False)
        assert (first in other, second in other) == (False, True)
    assert ("left undone" in one, "left undone" in other) == (False, True)


@pytest.mark.parametrize("share", [0.1, 0.3])
def test_the_figures_conclusions_follow_from_the_runs(share):
    def result(share):
        metrics = {"labels_differing": share, "intersection_over_union": share}
        return {"answer": {"pixel_error": share}, "metrics": metrics}

    others = dict.fromkeys(["urban", "without_context", "own_fits"], result(0.2))
    text = render(figures.TEMPLATE, with_context=result(share), global_fit=result(share), **others)
    assert ("context helps" in text) == ("That bears out" in text) == (share < 0.2)


def test_the_papers_figures_show_context_and_banding():
    text, files = figures_section()
    assert re.findall(r"!\[.*\]\((.+)\)", text) == [*files]
    assert all(content.startswith(b"\x89PNG") for content in files.values())
    blind, full, own, shared = map(float, re.findall(r"([\d.]+)%", text))
    assert blind > 3 * full
    assert own > 10 * shared
