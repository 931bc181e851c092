import itertools

import numpy as np
import pytest
from scipy import special, stats
from segmentation.field_references import FIG_10_PRIOR, log_prior

from archsim.segmentation.fields import Prior, fit_binary, generate_regions, offsets
from archsim.segmentation.fields.regions import Frame, challenger, prior_odds


def test_two_classes_have_the_log_odds_of_equation_7():
    b = np.array([[0.3, 2, -0.4], [1, 0, 1], [-0.4, 2, 0.3]])
    frame = Frame.blank((3, 3), 2, 2)
    votes = Prior.binary(-1.5, (2, 1, 0.3, -0.4)).votes(2)
    for labels in np.random.default_rng(0).integers(2, size=(20, 3, 3), dtype=np.uint8):
        labels[1, 1] = 0
        frame.inside(frame.cells)[:] = labels
        rival, gain = challenger(np.zeros((2, 3, 3)), frame, votes, 1, 1, np.zeros(4))
        assert (rival, gain) == (1, pytest.approx(-1.5 + (b * labels).sum()))


@pytest.mark.parametrize("order", range(7))
def test_the_odds_of_two_classes_are_those_of_the_whole_prior(order):
    rng = np.random.default_rng(order)
    prior = Prior(rng.normal(size=len(offsets(order))), bias=(0.3, -0.4))
    frame = Frame.blank((7, 8), order, 2)
    labels = frame.inside(frame.cells)
    labels[:] = rng.integers(2, size=(7, 8))
    for i, j in (0, 0), (3, 4), (6, 2), (1, 7):
        one, zero = labels.copy(), labels.copy()
        one[i, j], zero[i, j] = 1, 0
        at = frame.origin + i * frame.stride + j
        found = prior_odds(frame.cells, at, frame.stride, prior.votes(2).pair_odds)
        assert found == pytest.approx(log_prior(one, prior) - log_prior(zero, prior))


def test_the_prior_of_figure_10_is_unbiased():
    assert FIG_10_PRIOR.bias == pytest.approx((0, 0))


def test_generative_mode_draws_from_the_enumerated_field():
    prior = Prior((1.2, -0.8, 0.6, 0), bias=(0.3, 0, -0.2))
    rng = np.random.default_rng(0)
    labellings = itertools.product(range(3), repeat=4)
    chances = special.softmax([log_prior(np.reshape(s, (2, 2)), prior) for s in labellings])
    draws = [generate_regions(prior, (2, 2), 3, 4, rng).ravel() for _ in range(3000)]
    counts = np.bincount(np.ravel_multi_index(np.transpose(draws), (3,) * 4), minlength=81)
    assert stats.chisquare(counts, 3000 * chances).pvalue > 0.01


def test_refusals_name_the_cause():
    with pytest.raises(ValueError, match="none has 3"):
        Prior((1, 1, 1))
    with pytest.raises(ValueError, match="finite"):
        Prior((1, np.inf))
    with pytest.raises(ValueError, match="bias for 2 classes, not 3"):
        FIG_10_PRIOR.votes(3)


def test_a_binary_fit_recovers_the_field_that_made_the_patch():
    true = Prior.binary(-1.5, (1.2, -0.3, 0.4, 0))
    found = fit_binary(generate_regions(true, (128, 128), 2, 30, np.random.default_rng(0)), 2)
    assert [*found.b, *found.bias] == pytest.approx([*true.b, *true.bias], abs=0.08)


def test_a_binary_fit_to_a_blank_patch_is_finite_and_predicts_it():
    found = fit_binary(np.zeros((32, 32)), 1)
    assert -20 < found.bias[1] - sum(found.b) < -5  # the log odds of a one among zeros
