import numpy as np
import pytest
from scipy import stats
from segmentation.field_references import GRASS, MPL_EARTH, interactions, random_field

from archsim.counting import counted, directly
from archsim.segmentation.fields import Band, Field, VaryingField, data_terms, fill_in, missing
from archsim.segmentation.fields.conditionals import noise
from archsim.segmentation.fields.neighbourhoods import EVERY_PIXEL, neighbours
from archsim.segmentation.fields.textures import pack


@pytest.mark.parametrize("shape", [(1, 1), (1, 6), (6, 1), (2, 2), (8, 9)])
@pytest.mark.parametrize("degrees", [None, 5])
def test_data_terms_are_the_densities_of_dense_residuals(shape, degrees):
    rng = np.random.default_rng(0)
    image = rng.normal(size=shape)
    i, j = np.indices(shape)
    fields = [random_field(order, rng) for order in range(7)]
    means = [field.mean for field in fields] + [1 + 2 * i + 3 * j + 4 * i * j + 5 * i**2 + 6 * j**2]
    fields.append(Field(1, 2, [0.1, 0.2], trend=[2, 3, 4, 5, 6]))
    law = stats.t(5, scale=0.6**0.5) if degrees else stats.norm()
    scores = directly(data_terms, image, fields, degrees)
    for field, mean, found in zip(fields, means, scores, strict=True):
        errors, sigma = interactions(field, shape) @ (image - mean).ravel(), field.variance**0.5
        assert found.ravel() == pytest.approx(law.logpdf(errors / sigma) - np.log(sigma))


def test_each_tile_of_a_varying_field_uses_its_own_parameters():
    rng = np.random.default_rng(0)
    image = rng.normal(size=(7, 10))
    grid = [[Field(3, 1 + i + 2 * j, rng.uniform(0, 0.1, 4)) for j in range(3)] for i in range(2)]
    found = directly(data_terms, image, [GRASS, VaryingField(4, grid)])[1]
    for i, j in np.ndindex(2, 3):
        tile = np.s_[4 * i : 4 * i + 4, 4 * j : 4 * j + 4]
        everywhere = VaryingField(4, [[grid[i][j]] * 3] * 2)
        assert np.array_equal(found[tile], directly(data_terms, image, [everywhere])[0][tile])
        # A constant field has a kernel of its own, which adds in another order.
        alone = directly(data_terms, image, [grid[i][j]])[0]
        np.testing.assert_allclose(found[tile], alone[tile], rtol=1e-13)
    with pytest.raises(ValueError, match="needs 1x3 tiles"):
        directly(data_terms, image[:4], [VaryingField(4, grid)])


def test_a_pair_of_neighbours_costs_one_multiplication():
    def multiplications(field):
        return counted(data_terms, np.zeros((5, 7)), [field])[1]["main"].mul

    assert multiplications(GRASS) - multiplications(Field(0, 1)) == 4 * 35


def rescored(form, image, labels, field):
    textures = pack([field], image.shape)
    far = 2 * neighbours(field.order).max()
    covariances = np.zeros((1, 1, 1, far + 1, 2 * far + 1))
    missing.integrate_covariances(textures, covariances)
    model = missing.Conditioning(form, textures, noise(None), covariances)
    scores = np.zeros((1, 7, 7))
    stale = np.ones(image.shape, bool)
    rows = Band.whole(7).rows
    missing.rescore(image[None] - field.mean, labels, model, EVERY_PIXEL, rows, stale, scores)
    return scores[0]


def test_same_class_form_puts_the_other_classes_at_the_mean():
    rng = np.random.default_rng(0)
    field = random_field(5, rng)
    image = rng.normal(size=(7, 7))
    labels = rng.integers(2, size=(7, 7), dtype=np.uint8)
    x = (image - field.mean).ravel()
    mean = (np.eye(49) - interactions(field, (7, 7))) @ (x * (labels.ravel() == 0))
    expected = stats.norm(mean, field.variance**0.5).logpdf(x)
    assert rescored(missing.SAME_CLASS, image, labels, field).ravel() == pytest.approx(expected)


@pytest.mark.parametrize("order", [1, 2, 6])
@pytest.mark.parametrize("share_missing", [0, 0.2, 0.6, 1])
def test_true_conditional_is_that_of_the_dense_gaussian(order, share_missing):
    rng = np.random.default_rng(order)
    field = random_field(order, rng)
    image = rng.normal(size=(7, 7))
    labels = (rng.random((7, 7)) < share_missing).astype(np.uint8)
    present = [(3 + di, 3 + dj) for di, dj in neighbours(order) if labels[3 + di, 3 + dj] == 0]
    # The 7x7 image sits in the middle of a 21x21 field, whose edge is too far away to matter.
    covariance = field.variance * np.linalg.inv(interactions(field, (21, 21)))
    known = [21 * (7 + i) + 7 + j for i, j in present]
    centre = 21 * 10 + 10
    weights = np.linalg.solve(covariance[np.ix_(known, known)], covariance[known, centre])
    mean = field.mean + weights @ [image[at] - field.mean for at in present]
    variance = covariance[centre, centre] - weights @ covariance[known, centre]
    found = rescored(missing.TRUE_CONDITIONAL, image, labels, field)[3, 3]
    assert found == pytest.approx(stats.norm(mean, variance**0.5).logpdf(image[3, 3]), abs=1e-4)


def test_an_invalid_field_still_has_finite_true_conditionals():
    rng = np.random.default_rng(0)
    image = rng.normal(150, 20, (7, 7))
    labels = rng.integers(2, size=(7, 7), dtype=np.uint8)
    assert np.isfinite(rescored(missing.TRUE_CONDITIONAL, image, labels, MPL_EARTH)).all()


def test_filling_in_solves_result_2_of_appendix_c():
    rng = np.random.default_rng(0)
    field = MPL_EARTH.shrunk(0.05)  # its λ exceeds 2, so a simultaneous update would diverge
    image = rng.normal(150, 20, (8, 9))
    known = rng.random((8, 9)) < 0.3
    b = interactions(field, image.shape)
    w = known.ravel()
    expected = -np.linalg.solve(b[~w][:, ~w], b[~w][:, w] @ (image[known] - field.mean))
    filled = fill_in(np.where(known, image, np.nan), known, field)
    assert filled[~known] == pytest.approx(field.mean + expected, abs=1e-3)
    assert np.array_equal(filled[known], image[known])
    with pytest.raises(ValueError, match="valid"):
        fill_in(image, known, MPL_EARTH)
