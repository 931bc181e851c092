import numpy as np
import pytest
from segmentation.field_references import EARTH, GRASS, interactions, random_field

from archsim.counting import directly
from archsim.segmentation import scenes
from archsim.segmentation.fields import (
    Field,
    bands,
    fit_likelihood,
    fit_pseudo_likelihood,
    refit,
    refit_varying,
    synthesise,
)


def parameters(field):
    return [field.mean, field.variance, *field.beta, *field.trend]


@pytest.mark.parametrize("fit", [fit_likelihood, fit_pseudo_likelihood])
@pytest.mark.parametrize("order", range(7))
def test_estimators_recover_a_field(fit, order):
    rng = np.random.default_rng(order)
    field = GRASS if order == 2 else random_field(order, rng)
    found = fit(synthesise(field, (200, 160), rng), order)
    assert found.beta == pytest.approx(field.beta, abs=0.025)
    assert found.variance == pytest.approx(field.variance, rel=0.04)


@pytest.mark.parametrize("fit", [fit_likelihood, fit_pseudo_likelihood])
def test_estimators_recover_a_quadric_mean(fit):
    field = Field(50, 1, [0.2, 0.1], trend=[0.5, -1, 0.01, -0.02, 0.03])
    found = fit(synthesise(field, (100, 80), np.random.default_rng(0)), 1, degree=2)
    assert parameters(found) == pytest.approx(parameters(field), rel=0.02, abs=0.03)
    assert found.trend == pytest.approx(field.trend, rel=0.03)


def test_pseudo_likelihood_is_greatest_at_its_estimate():
    patch = np.random.default_rng(0).normal(size=(9, 11)).cumsum(axis=1)
    found = fit_pseudo_likelihood(patch, 2)

    def mean_square(beta):
        errors = interactions(Field(0, 1, beta), patch.shape) @ (patch - patch.mean()).ravel()
        return (errors.reshape(patch.shape)[1:-1, 1:-1] ** 2).mean()

    assert found.variance == pytest.approx(mean_square(found.beta))
    for step in *np.eye(4), *-np.eye(4):
        assert mean_square(found.beta + 1e-4 * step) > found.variance


@pytest.mark.parametrize("order", [1, 2, 5, 6])
def test_likelihood_fits_are_valid_whatever_the_patch(order):
    i, j = np.indices((40, 33))
    walk = np.random.default_rng(0).normal(size=i.shape).cumsum(axis=0).cumsum(axis=1)
    for patch in walk, walk[:1], walk[:1, :1], walk[:3, :2], 0 * i, i, (i + j) % 2, np.sin(0.7 * j):
        assert fit_likelihood(patch, order).is_valid


def test_counted_refit_agrees_with_least_squares():
    rng = np.random.default_rng(0)
    labels = scenes.voronoi((90, 70), 3, 4, rng)
    image = scenes.compose(labels, [GRASS, EARTH, GRASS], rng)
    kinds = (2, 0), (6, 1), (0, 2)  # order and degree
    old = [fit_pseudo_likelihood(image, order, degree=degree) for order, degree in kinds]
    for c, new in enumerate(directly(refit, image, labels, old)):
        expected = fit_pseudo_likelihood(image, kinds[c][0], labels == c, kinds[c][1])
        assert parameters(new) == pytest.approx(parameters(expected), rel=1e-6)


def test_sums_do_not_depend_on_how_many_rows_are_held_at_once(monkeypatch):
    arguments = np.random.default_rng(0).normal(size=(40, 40)), np.zeros((40, 40), int), [GRASS]
    (together,) = directly(refit, *arguments)
    monkeypatch.setattr(bands, "MAX_PARTS", 110)
    assert parameters(directly(refit, *arguments)[0]) == parameters(together)


def test_a_class_with_too_few_pixels_keeps_its_field():
    image = np.random.default_rng(0).normal(size=(40, 40))
    labels = np.zeros(image.shape, int)
    labels[:15, :17] = 1
    fields = [GRASS, EARTH, GRASS]
    varying = [field.fields[0][0] for field in directly(refit_varying, image, labels, fields, 16)]
    for plenty, scarce, absent in directly(refit, image, labels, fields), varying:
        assert plenty.variance == pytest.approx(1, rel=0.2)
        assert parameters(scarce) == parameters(EARTH)
        assert parameters(absent) == parameters(GRASS)


@pytest.mark.parametrize("shape", [(30, 30), (1, 300)])
def test_refit_survives_collinear_regressors(shape):
    old = Field(0, 1, [0.1, 0.1], trend=[1, 1, 1, 1, 1])
    (new,) = directly(refit, np.full(shape, 7), np.zeros(shape, int), [old])
    assert new.means(shape) == pytest.approx(7)


def test_varying_fit_follows_a_drift_and_falls_back_where_a_class_is_absent():
    rng = np.random.default_rng(0)
    contrast = np.linspace(1, 2, 320)
    image = synthesise(Field(0, 1, [0.2, 0.1]), (64, 320), rng) * contrast
    labels = np.zeros(image.shape, int)
    (drifting,) = directly(refit_varying, image, labels, [GRASS], 16)
    found = [field.variance**0.5 for field in drifting.fields[2]]
    errors = np.abs(found / contrast[8::16] - 1)
    assert errors.max() < 0.15  # the end tiles can borrow from only one side
    assert errors.mean() < 0.05

    labels[:, :48] = 1
    far = directly(refit_varying, image, labels, [GRASS, GRASS], 16)[1].fields[0][-1]
    whole = fit_pseudo_likelihood(image, 2, labels == 1)
    assert parameters(far) == pytest.approx(parameters(whole), abs=0.01)


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: fit_likelihood(np.zeros((4, 4, 3)), 1), "shape"),
        (lambda: fit_likelihood([[np.nan]], 1), "NaN"),
        (lambda: fit_likelihood([[0]], 1, degree=3), "degree"),
        (lambda: fit_pseudo_likelihood(np.zeros((1, 50)), 1), "this patch has 0"),
        (lambda: fit_pseudo_likelihood(np.zeros((9, 9)), 1, np.ones((2, 2))), "mask"),
        (lambda: directly(refit, [[0]], [[2]], [GRASS, EARTH]), "from 0 to 1"),
    ],
)
def test_refusals_name_the_cause(attempt, cause):
    with pytest.raises(ValueError, match=cause):
        attempt()
