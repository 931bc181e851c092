import itertools

import numpy as np
import pytest
from segmentation.field_references import (
    EARTH,
    GRASS,
    MPL_EARTH,
    MPL_GRASS,
    interactions,
    random_field,
)

from archsim.segmentation.fields import Field, log_determinant, offsets, synthesise
from archsim.segmentation.fields.gaussian import torus_frequencies
from archsim.segmentation.fields.neighbourhoods import codes, neighbours


@pytest.mark.parametrize(("order", "radius_squared"), list(enumerate([0, 1, 2, 4, 5, 8, 9])))
def test_neighbours_are_the_discs_of_section_2(order, radius_squared):
    square = itertools.product(range(-3, 4), repeat=2)
    disc = [[i, j] for i, j in square if 0 < i * i + j * j <= radius_squared]
    assert sorted(neighbours(order).tolist()) == disc
    assert np.array_equal(offsets(order), offsets(6)[: len(disc) // 2])


def test_second_order_follows_the_columns_of_the_papers_table():
    assert offsets(2).tolist() == [[1, 0], [0, 1], [1, 1], [1, -1]]


@pytest.mark.parametrize("order", range(7))
def test_no_code_holds_two_neighbours(order):
    _, period, skew = codes(order)[0]
    assert [code.number for code in codes(order)] == list(range(period))
    assert all((dj + skew * di) % period for di, dj in offsets(order))


@pytest.mark.parametrize("order", range(7))
@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (2, 2), (5, 8)])
def test_determinant_is_that_of_the_dense_torus(order, shape):
    field = random_field(order, np.random.default_rng(order))
    dense = np.linalg.slogdet(interactions(field, shape, torus=True))[1]
    assert log_determinant(field, *shape) == pytest.approx(dense, abs=1e-12)


def test_only_the_tables_likelihood_rows_are_valid():
    rows = GRASS, EARTH, MPL_GRASS, MPL_EARTH
    assert [row.is_valid for row in rows] == [True, True, False, False]
    assert np.linalg.eigvalsh(interactions(MPL_EARTH, (7, 7)))[0] < 0
    assert MPL_EARTH.shrunk(0.01).least_eigenvalue == pytest.approx(0.01)
    assert GRASS.shrunk(0.01) is GRASS


@pytest.mark.parametrize("dip", [1e-7, -1e-7])
def test_validity_sees_between_grid_points(dip):
    # λ is proportional to (cos u − 0.3)² + (cos v + 0.6)² + dip.
    constant = 1 + 0.3**2 + 0.6**2 + dip
    field = Field(0, 1, np.array([0.3, -0.6, 0, 0, -0.25, -0.25]) / constant)
    assert field.eigenvalues(torus_frequencies(256, 256)).min() > 0
    assert field.least_eigenvalue == pytest.approx(dip / constant, abs=1e-11)
    assert field.is_valid == (dip > 0)


def test_samples_have_the_covariance_of_the_dense_model():
    field = Field(5, 2, [0.2, -0.1, 0.1, 0.03], trend=[0.5, -1])
    i, j = np.indices((400, 500))
    x = synthesise(field, i.shape, np.random.default_rng(0)) - (5 + 0.5 * i - j)
    dense = 2 * np.linalg.inv(interactions(field, (15, 15)))[112].reshape(15, 15)
    for di, dj in (0, 0), *offsets(3):
        sample = (x * np.roll(x, (di, dj), (0, 1))).mean()
        assert sample == pytest.approx(dense[7 + di, 7 + dj], abs=0.03)


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: offsets(7), "order"),
        (lambda: Field(0, 0), "positive"),
        (lambda: Field(np.nan, 1), "finite"),
        (lambda: Field(0, 1, [0.1] * 3), "none has 3"),
        (lambda: Field(0, 1, trend=[1]), "trend"),
        (lambda: log_determinant(MPL_EARTH, 8, 8), "not valid"),
        (lambda: synthesise(MPL_GRASS, (4, 4), np.random.default_rng(0)), "no stationary"),
    ],
)
def test_refusals_name_the_cause(attempt, cause):
    with pytest.raises(ValueError, match=cause):
        attempt()
