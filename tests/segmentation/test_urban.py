"""The window statistics, and the regions found from them."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import ndimage, stats

from archsim.counting import counted, directly
from archsim.segmentation import mesh, urban
from archsim.segmentation.mesh import Method
from archsim.segmentation.urban import statistics


@pytest.fixture(scope="module")
def scene():
    image, truth = urban.town_and_fields(np.random.default_rng(0))
    return mesh.quantise(image), truth


def code_by_scipy(window):
    x = window.astype(float)
    inner = np.s_[1:-1, 1:-1]
    steps = (abs(ndimage.sobel(x, 0)) + abs(ndimage.sobel(x, 1))) / 4
    ring = np.arange(9).reshape(3, 3) != 4
    peaks = x > ndimage.maximum_filter(x, footprint=ring)
    pits = x < ndimage.minimum_filter(x, footprint=ring)
    extrema = (peaks | pits) & (abs(x - x.mean()) > 60)
    limits = np.array([-np.inf, *range(-56, 57, 8), np.inf])
    seen = np.histogram(x - x.mean(), limits)[0] / x.size
    expected = np.diff(stats.norm.cdf(limits / np.array(statistics.DEVIATIONS)[:, None]))
    misfit = ((seen - expected) ** 2 / (seen + expected + 1e-300)).sum(axis=1).min() / 2
    shares = (steps > 40)[inner].mean() / 0.2, extrema[inner].mean() / 0.01, misfit / 0.06
    edged, peaked, mixed = np.minimum(shares, 1)
    return 63 * (3 * edged + peaked) / 4 * mixed


@pytest.mark.parametrize("form", ["literal", "factored"])
@pytest.mark.parametrize("window", [6, 16, 32])
def test_codes_equal_those_from_scipys_filters(scene, window, form):
    levels = scene[0][60 : 60 + 8 * window + 5, 100 : 100 + 9 * window]
    rows, columns = urban.window_bounds(levels.shape, window)
    expected = [
        [code_by_scipy(levels[a:b, c:d]) for c, d in pairwise(columns)] for a, b in pairwise(rows)
    ]
    codes = directly(urban.window_codes, levels, window, form)
    assert codes.shape == (8, 9)
    assert len(np.unique(codes)) > 5
    np.testing.assert_allclose(codes, expected, atol=0.5 + 1e-9)


@pytest.mark.parametrize("literal", [False, True])
def test_a_step_and_a_spot_equal_hand_counts(literal):
    step, spot = np.zeros((2, 6, 6), np.uint8)
    step[:, 3:], spot[2, 2] = 200, 200
    assert [statistics.edges(x, statistics.SOBEL, literal) for x in (step, spot)] == [2 * 4, 8]
    assert [statistics.extrema(x, x.mean(), literal) for x in (step, spot)] == [0, 1]


def test_parts_cut_along_the_bounds_give_the_same_codes_and_work(scene):
    levels = scene[0][100:175, 200:270]
    rows, _ = urban.window_bounds(levels.shape, 16)
    assert rows == [0, 16, 32, 48, 75]
    codes, work = counted(urban.window_codes, levels, 16)
    parts = [counted(urban.window_codes, levels[a:b], 16) for a, b in pairwise(rows)]
    np.testing.assert_array_equal(np.vstack([part for part, _ in parts]), codes)
    assert sum(done["statistics"].add for _, done in parts) == work["statistics"].add


def test_the_outline_follows_generated_towns():
    overlaps = []
    for seed in range(3, 11):  # the default setting was chosen on earlier seeds
        image, truth = urban.town_and_fields(np.random.default_rng(seed))
        found = directly(urban.locate, mesh.quantise(image), Method()).urban
        overlaps.append((found & truth).sum() / (found | truth).sum())
    print(f"mean {np.mean(overlaps):.2f}, least {min(overlaps):.2f}")
    assert np.mean(overlaps) > 0.7


def test_a_scene_depends_only_on_its_seed(scene):
    image, truth = urban.town_and_fields(np.random.default_rng(0))
    np.testing.assert_equal((image, truth), scene)
    assert image.shape == (496, 496)
    assert 0.15 < truth.mean() < 0.4


def test_land_with_no_town_gets_no_outline(scene):
    fields = scene[0][:80]
    constant = np.full((64, 64), 77, np.uint8)
    woodland = mesh.quantise(np.random.default_rng(0).normal(100, 18, (128, 128)))
    assert not scene[1][:80].any()
    for levels in fields, constant, woodland:
        assert directly(urban.locate, levels, Method()).urban.mean() < 0.05


def test_grades_follow_the_mean_code_and_contours_their_borders():
    codes, labels = np.uint8([[0, 60, 20, 40]]), np.uint8([[3, 0, 7, 1]])
    regions = urban.regions(codes, labels, (7, 26), 6)
    assert regions.grades.shape == (7, 26)
    assert regions.grades[6].tolist() == [0] * 6 + [3] * 6 + [1] * 6 + [2] * 8
    assert regions.urban[6].tolist() == [0] * 6 + [1] * 6 + [0] * 6 + [1] * 8
    assert {n: g for n, g in enumerate(regions.contours[3]) if g} == {6: 3, 11: 3, 18: 2}
    assert np.flatnonzero(regions.outline[3]).tolist() == [6, 11, 18]


@pytest.mark.parametrize(
    ("shape", "window", "message"),
    [((64, 64), 5, "6 to 32"), ((64, 64), 33, "6 to 32"), ((15, 64), 16, "smaller than a window")],
)
def test_a_window_that_does_not_fit_is_refused(shape, window, message):
    with pytest.raises(ValueError, match=message):
        directly(urban.window_codes, np.zeros(shape, np.uint8), window)


def test_both_forms_give_the_same_codes_at_any_contrast():
    rng = np.random.default_rng(0)
    contrast = np.arange(2, 130, 2).repeat(7)[:, None]
    levels = mesh.quantise(128 + contrast * rng.choice([-1, 0, 0, 0.3, 1], (448, 140)))
    literal, factored = (
        directly(urban.window_codes, levels, 7, f) for f in ("literal", "factored")
    )
    np.testing.assert_array_equal(literal, factored)


def test_equal_means_are_graded_in_the_order_of_their_states():
    regions = urban.regions(np.uint8([[9, 9, 5]]), np.uint8([[2, 1, 4]]), (6, 18), 6)
    assert regions.grades[0, ::6].tolist() == [2, 1, 0]
