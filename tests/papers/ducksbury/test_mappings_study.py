"""The committed study is current, and its words hold. Only its headline runs are repeated."""

import csv
import re
from pathlib import Path
from typing import get_type_hints

import pytest

from archsim.papers.ducksbury import figures as ducksbury_figures
from archsim.papers.ducksbury import mappings_report as ducksbury_study
from archsim.papers.ducksbury.mappings_study import (
    EXACT,
    MAPPINGS,
    NODES,
    PAPER,
    TOPOLOGIES,
    URBAN,
    Design,
    Outcome,
    Study,
    outcome,
    scaled,
)

FOLDER = Path(__file__).parents[3] / "reports" / "mesh-mappings"


def typed(kind, row):
    return kind(*(convert(row[name]) for name, convert in get_type_hints(kind).items()))


@pytest.fixture(scope="module")
def study():
    rows = csv.DictReader((FOLDER / ducksbury_study.DATA).read_text().splitlines())
    return Study({typed(Design, row): typed(Outcome, row) for row in rows})


def test_the_committed_report_is_the_one_that_its_runs_give(study, monkeypatch):
    monkeypatch.setattr(ducksbury_study, "Study", lambda: study)
    files = ducksbury_study.files()
    assert {*files} == {path.name for path in FOLDER.glob("[!.]*")}
    for name in "README.md", ducksbury_study.DATA:
        assert files[name] == (FOLDER / name).read_bytes()


def test_the_headline_runs_are_current(study):
    for design in PAPER, PAPER.alone, EXACT, study.best, scaled("farm", "mesh", 16):
        assert outcome(design) == study[design]


def test_the_best_design_is_exact_and_gains_only_by_its_loops(study):
    assert study[study.best].labels_sha256 == study[PAPER.alone].labels_sha256
    assert study.seconds(study.best) < 14 / 2
    assert study.seconds(EXACT) < 1.11 * study.seconds(study.best)
    (_, *mapping), (_, *loops) = study.gains()
    assert max(mapping) < 1 < min(loops)


def test_the_findings_on_scaling_hold(study):
    for mapping in *MAPPINGS, "farm":
        for nodes in NODES:
            runs = [scaled(mapping, topology, nodes) for topology in TOPOLOGIES]
            assert len({study[design].labels_sha256 for design in runs}) == 1
            if mapping in ("wavefront", "farm"):
                assert study[runs[0]].labels_sha256 == study[runs[0].alone].labels_sha256
                assert max(map(study.seconds, runs)) < 1.1 * min(map(study.seconds, runs))
                assert max(map(study.efficiency, runs)) <= 1
    diagonals = 2 * 128 - 1
    assert study.speed_up(scaled("wavefront", "mesh", 256)) > 0.95 * 128**2 / diagonals


def test_the_findings_on_quality_and_urban_hold(study):
    strips, tiles = ([study[scaled(m, "mesh", n)] for n in (16, 256)] for m in ("strips", "tiles"))
    assert tiles[0].labels_differing < strips[0].labels_differing
    for few, many in strips, tiles:
        assert few.pixel_error < study[PAPER.alone].pixel_error + 0.02 < many.pixel_error
    for design in URBAN[:2]:
        assert study[design].statistics_seconds > 0.95 * study[design].seconds


def test_the_papers_figures_show_context_and_banding():
    text, files = ducksbury_figures.section()
    assert re.findall(r"\]\((.+)\)", text) == [*files]
    assert all(content.startswith(b"\x89PNG") for content in files.values())
    blind, full, own, shared = map(float, re.findall(r"([\d.]+)%", text))
    assert blind > 3 * full
    assert own > 10 * shared
