"""Urban location on machines, against the same arithmetic with none."""

import numpy as np
import pytest

import archsim
from archsim.counting import directly
from archsim.errors import InputError
from archsim.segmentation import mesh, urban

GRID = {"model": "t800-grid"}
HOSTED = GRID | {"topology": "tree", "nodes": 5, "host": {}}


@pytest.fixture(scope="module")
def scene():
    image, truth = urban.town_and_fields(np.random.default_rng(0))
    return mesh.quantise(image)[60:230, 40:235], truth[60:230, 40:235]


def run(levels, machine=GRID, **keys):
    return archsim.run({"workload": "urban"}, machine, image=levels, **keys)


@pytest.mark.parametrize(
    ("machine", "keys"),
    [
        ("t800", {}),
        ("t800", {"mapping": "farm"}),
        (GRID, {}),
        (GRID, {"mapping": "farm"}),
        (GRID, {"mapping": "serial", "statistics": "farm"}),
        (HOSTED, {"statistics": "serial"}),
        (HOSTED, {}),
    ],
)
def test_exact_mappings_find_the_same_regions(scene, machine, keys):
    levels, truth = scene
    expected = directly(urban.locate, levels, mesh.Method())
    result = run(levels, machine, truth=truth, **keys)
    found = [result.arrays[name] for name in ("labels", "grades", "outline", "contours")]
    np.testing.assert_equal(
        found, [expected.urban, expected.grades, expected.outline, expected.contours > 0]
    )
    assert found[2].dtype == found[3].dtype == bool
    overlap = (expected.urban & truth).sum() / (expected.urban | truth).sum()
    assert 0 < result.metrics["intersection_over_union"] == overlap < 1


def test_runs_of_windows_give_the_same_codes(scene):
    result = run(scene[0], GRID | {"nodes": 2}, window=6, mapping="serial", statistics="farm")
    np.testing.assert_equal(result.arrays["codes"], directly(urban.window_codes, scene[0], 6))
    assert result.messages < result.arrays["codes"].size


def test_the_statistics_and_the_mesh_are_mapped_apart(scene):
    paper, farmed = (run(scene[0], mapping="strips", statistics=s) for s in ("serial", "farm"))
    assert [n["name"] for n in paper.nodes if "statistics" in n["phases"]] == ["node 0"]
    assert all("statistics" in node["phases"] for node in farmed.nodes)
    assert paper.metrics["statistics_seconds"] == paper.phases["statistics"]["seconds"]
    assert 12 < paper.metrics["statistics_seconds"] / farmed.metrics["statistics_seconds"] < 16
    assert farmed.metrics["mesh_seconds"] == pytest.approx(paper.metrics["mesh_seconds"], rel=0.02)
    assert farmed.answer == paper.answer


@pytest.mark.parametrize("machine", ["t800", GRID, HOSTED])
def test_the_last_decision_is_timed_apart_from_the_mesh(scene, machine):
    result = run(scene[0], machine)
    times = [result.metrics[f"{part}_seconds"] for part in ("statistics", "mesh", "grade")]
    assert sum(times) == pytest.approx(result.seconds)
    assert times[-1] == pytest.approx(result.phases["grade"]["processor_seconds"])
    assert "The time leaves out drawing the outline and the contours." in result.finding.cause
    assert "drawing" not in (result.workload["offline"] or "")


def test_one_window_of_open_country_agrees_with_an_empty_truth():
    result = run(np.full((16, 16), 90, np.uint8), truth=np.zeros((16, 16), np.uint8))
    assert (result.metrics["urban_share"], result.metrics["intersection_over_union"]) == (0, 1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"window": 5}, "6 to 32"),
        ({"window": 32}, "smaller than a window"),
        ({"iterations": 10**12}, "workload.iterations: .*at most 10,000"),
        ({"states": 1}, "2 to 16"),
        ({"mapping": "farm", "statistics": "serial"}, "workload.statistics"),
    ],
)
def test_bad_keys_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        run(np.zeros((20, 20), np.uint8), **keys)
