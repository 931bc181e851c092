"""The committed study is current, and its words hold. Only its headline runs are repeated."""

import csv
import re
from pathlib import Path
from typing import get_type_hints

import pytest

from archsim.papers.ducksbury.figures import figures_section
from archsim.papers.ducksbury.mappings_report import page
from archsim.papers.ducksbury.mappings_study import (
    EXACT,
    MAPPINGS,
    NODE_COUNTS,
    PAPER,
    TOPOLOGIES,
    URBAN,
    Design,
    Measurement,
    Measurements,
    measure,
    scaling_design,
)

FOLDER = Path(__file__).parents[3] / "reports" / "mesh-mappings"


def typed(kind, row):
    return kind(*(convert(row[name]) for name, convert in get_type_hints(kind).items()))


@pytest.fixture(scope="module")
def study():
    rows = csv.DictReader((FOLDER / "runs.csv").read_text("utf-8-sig").splitlines())
    return Measurements({typed(Design, row): typed(Measurement, row) for row in rows})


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


def test_the_findings_on_quality_and_urban_hold(study):
    strips = study[scaling_design("strips", "mesh", 16)]
    tiles = study[scaling_design("tiles", "mesh", 16)]
    assert tiles.labels_differing < strips.labels_differing
    for mapping in "strips", "tiles":
        few = study[scaling_design(mapping, "mesh", 16)]
        many = study[scaling_design(mapping, "mesh", 256)]
        assert few.pixel_error < study[PAPER.alone].pixel_error + 0.02 < many.pixel_error
    for design in URBAN[:2]:
        assert study[design].statistics_seconds > 0.95 * study[design].seconds


def test_the_papers_figures_show_context_and_banding():
    text, files = figures_section()
    assert re.findall(r"!\[.*\]\((.+)\)", text) == [*files]
    assert all(content.startswith(b"\x89PNG") for content in files.values())
    blind, full, own, shared = map(float, re.findall(r"([\d.]+)%", text))
    assert blind > 3 * full
    assert own > 10 * shared
