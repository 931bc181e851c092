from itertools import product

import numpy as np
import pytest
from scipy import ndimage

from archsim.segmentation.robust import filters, potts


@pytest.mark.parametrize("shape", [(1, 1), (2, 7), (13, 9)])
@pytest.mark.parametrize("reach", [0, 1, 3])
def test_filters_agree_with_scipy(shape, reach):
    values = np.random.default_rng(0).random(shape)
    side = 2 * reach + 1
    assert np.allclose(filters.box(values, reach), ndimage.uniform_filter(values, side))
    mask = values > 0.1
    assert np.array_equal(filters.interior(mask, reach), ndimage.minimum_filter(mask, side))


def test_tiles_join_up_and_see_their_neighbours():
    mask = np.random.default_rng(0).random((2 * filters.TILE + 5, filters.TILE + 20)) > 0.002
    tiled = filters.in_tiles(lambda part: filters.interior(part, 5), mask)
    assert np.array_equal(tiled, ndimage.minimum_filter(mask, 11))


@pytest.mark.parametrize("seed", range(5))
def test_potts_finds_the_best_labelling_of_a_row(seed):
    scores = np.random.default_rng(seed).normal(size=(3, 1, 7)).astype(np.float32)
    best = max(
        product(range(3), repeat=7),
        key=lambda row: scores[row, 0, range(7)].sum() - np.count_nonzero(np.diff(row)),
    )
    shares = potts.shares(scores, np.full_like(scores, 1 / 3), 2000)
    assert np.allclose(shares.sum(axis=0), 1, atol=1e-5)
    assert tuple(shares.argmax(axis=0)[0]) == best


@pytest.mark.parametrize(("gain", "kept"), [(0.15, False), (0.4, True)])
def test_a_disc_is_kept_only_if_its_area_pays_for_its_edge(gain, kept):
    disc = np.hypot(*(np.indices((32, 32)) - 15.5)) < 8  # breaks even at 2 / radius
    scores = np.stack([1.0 * ~disc, gain * disc])
    assert potts.shares(scores, filters.one_hot(disc, 2), 500).argmax(axis=0).any() == kept
