import numpy as np
import pytest

from archsim.segmentation import scenes
from archsim.segmentation.fields import Field


def test_masks_have_their_stated_geometry():
    assert scenes.disc((100, 140)).sum() == pytest.approx(np.pi * 30**2, rel=0.01)
    assert scenes.two_squares()[:32, :32].sum() == scenes.two_squares()[32:, 32:].sum() == 400
    heights = scenes.sinusoid((64, 80)).sum(axis=0)
    assert heights[[0, 20, 40, 60]].tolist() == [32, 24, 32, 40]


def test_voronoi_gives_every_class_a_cell():
    for seed in range(20):
        mask = scenes.voronoi((3, 4), 5, 5, np.random.default_rng(seed))
        assert set(mask.flat) == set(range(5))
    with pytest.raises(ValueError, match="2 cells"):
        scenes.voronoi((9, 9), 3, 2, np.random.default_rng(0))


def test_each_class_is_filled_from_its_own_source():
    mask = scenes.disc((60, 50))
    rng = np.random.default_rng(0)
    ramp = np.add.outer(1000 * np.arange(70), np.arange(70))
    image = scenes.compose(mask, [ramp, Field(-5, 4)], rng)
    assert np.ptp((image - ramp[:60, :50])[mask == 0]) == 0
    assert (image[mask == 1].mean(), image[mask == 1].std()) == pytest.approx((-5, 2), abs=0.2)
    with pytest.raises(ValueError, match="cannot cover"):
        scenes.compose(mask, [ramp, ramp[:59]], rng)
    with pytest.raises(ValueError, match="from 0 to 0"):
        scenes.compose(mask, [ramp], rng)
