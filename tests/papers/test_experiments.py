"""The experiments meet their targets, and what is committed is what they give today."""

import re
import runpy
from pathlib import Path

import numpy as np
from PIL import Image

import archsim
from archsim.analysis.claims import published
from archsim.papers.cohen_cooper.experiments import trials
from archsim.papers.experiments import claims, page
from archsim.scenario.scenarios import typed_value

ROOT = Path(__file__).parents[2]
REPORT = ROOT / "reports" / "experiments"


def test_every_target_is_met_by_ten_seeds():
    found = {claim.id: claim for claim in claims()}
    for key, limits in published("experiments")["targets"].items():
        for name, limit in zip(("error", "distance"), limits, strict=True):
            claim = found[f"experiments.{key}.{name}"]
            assert 0 < claim.simulated <= claim.published == limit
            assert claim.basis.startswith("mean of 10 ")


def test_a_claim_about_work_misses_when_it_falls_short():
    about_work = [claim for claim in claims() if re.search("scratch|shared", claim.id)]
    assert len(about_work) == 4
    for claim in about_work:
        assert claim.holds == (claim.simulated >= claim.published)


def test_the_committed_report_is_current():
    """If not, run `archsim reproduce --experiments`."""
    text, pictures = page()
    assert text == (REPORT / "README.md").read_text(encoding="utf-8")
    assert set(re.findall(r"!\[.*?\]\((.*?)\)", text)) == set(pictures)
    assert {path.name for path in REPORT.glob("*.png")} == set(pictures)


def test_a_row_can_be_run_as_the_report_says():
    text = (REPORT / "README.md").read_text(encoding="utf-8")
    [row] = re.findall(r"^\| 12g.*", text, re.MULTILINE)
    scenario, *changes = re.findall(r"`(.*?)`", row)
    typed = dict(change.split("=") for change in changes)
    keys = {f"workload.{key}": typed_value(value) for key, value in typed.items()}
    result = archsim.run(scenario, "t800-grid", overrides=keys)
    assert f"| {result.answer['pixel_error']:.1%} |" in row


def test_only_windows_of_one_texture_are_counted():
    segmentation = trials.trial("fig-08").first
    labels = segmentation.truth.copy()
    labels[0, -1] = labels[0, 0] = 1
    changed = trials.Trial("", {}, [segmentation._replace(outputs={"labels": labels})])
    # Each square cuts four of the sixteen windows, and the first pixel is in one of those.
    assert changed.windows_right(16) == (7, 8)


def test_the_shipped_images_are_what_their_script_makes():
    made = runpy.run_path(str(ROOT / "scenarios" / "experiments" / "make_images.py"))["images"]()
    assert set(made) == set((ROOT / "scenarios" / "images" / "experiments").rglob("*.png"))
    for path, picture in made.items():
        with Image.open(path) as shipped:
            assert np.array_equal(shipped, picture)
