"""The relaxation against plain statements of the paper's rules."""

import itertools

import numpy as np
import pytest
from scipy import special, stats
from segmentation.field_references import (
    FIG_10,
    adjacency,
    interactions,
    log_prior,
    random_field,
    sinusoid_scene,
)

from archsim.counting import directly
from archsim.segmentation.fields import Field, Prior, data_terms, offsets
from archsim.segmentation.fields.neighbourhoods import codes
from archsim.segmentation.relaxation import (
    RelaxationOptions,
    corners,
    relax,
    relax_scores,
    seam_corner,
)
from archsim.segmentation.relaxation.sweeps import uniform
from archsim.segmentation.scoring import boundary

PRIOR = Prior((1.1, 0.7, 0.3, -0.2), bias=(0.1, 0, -0.1))
SHAPE = 8, 9


def problem(seed):
    rng = np.random.default_rng(seed)
    fields = [random_field(order, rng) for order in (3, 1, 2)]
    return rng.normal(0, 2, SHAPE), fields, rng.integers(3, size=SHAPE)


def local_terms(image, fields, data_term):
    """Return a function of the labels that gives every pixel's data terms and prior terms."""
    weights = [adjacency(field.beta, SHAPE) for field in fields]
    votes = adjacency(PRIOR.b, SHAPE) / 2

    def terms(labels):
        data, prior = np.empty((2, 3, image.size))
        for c, field in enumerate(fields):
            x = (image - field.mean).ravel()
            same = labels.ravel() == c
            error = x - weights[c] @ (x * same if data_term == "same-class" else x)
            data[c] = -(np.log(2 * np.pi * field.variance) + error**2 / field.variance) / 2
            prior[c] = PRIOR.bias[c] + votes @ same
        return data.reshape(3, *SHAPE), prior.reshape(3, *SHAPE)

    return terms


@pytest.mark.parametrize("data_term", ["all-neighbours", "same-class"])
@pytest.mark.parametrize("schedule", ["coded", "sequential"])
@pytest.mark.parametrize("pixels", ["all", "boundary"])
@pytest.mark.parametrize("seed", range(2))
def test_labels_are_those_of_visiting_every_pixel_in_turn(data_term, schedule, pixels, seed):
    image, fields, labels = problem(seed)
    labels[:5, :5] = 0
    options = RelaxationOptions(
        prior=PRIOR, data_term=data_term, schedule=schedule, pixels=pixels, max_passes=6
    )
    found = directly(relax, image, fields, options, labels)

    visits = list(np.ndindex(SHAPE))
    terms = local_terms(image, fields, data_term)
    if schedule == "coded":
        _, period, skew = codes(3 if data_term == "same-class" else 2)[0]
        visits.sort(key=lambda at: (at[1] + skew * at[0]) % period)
    for i, j in visits * 6:
        if pixels == "all" or boundary(labels)[i, j]:
            labels[i, j] = sum(terms(labels))[:, i, j].argmax()
    assert np.array_equal(found, labels)


@pytest.mark.parametrize("data_term", ["all-neighbours", "energy"])
@pytest.mark.parametrize("schedule", ["coded", "sequential"])
def test_each_pass_raises_one_energy_to_a_local_maximum(data_term, schedule):
    image, fields, labels = problem(0)
    fixed = local_terms(image, fields, "all-neighbours")(labels)[0]
    matrices = [interactions(field, SHAPE) for field in fields]

    def energy(labels):
        total = log_prior(labels, PRIOR)
        for c, field in enumerate(fields):
            x = ((image - field.mean) * (labels == c)).ravel()
            equation_20 = (
                -x @ matrices[c] @ x / field.variance - np.log(field.variance) * (labels == c).sum()
            ) / 2
            total += equation_20 if data_term == "energy" else fixed[c][labels == c].sum()
        return total

    options = RelaxationOptions(prior=PRIOR, data_term=data_term, schedule=schedule, max_passes=1)
    while not np.array_equal(after := directly(relax, image, fields, options, labels), labels):
        assert energy(after) > energy(labels)
        labels = after
    summit = energy(labels)
    for at, step in itertools.product(np.ndindex(SHAPE), [1, 2]):
        other = labels.copy()
        other[at] = (other[at] + step) % 3
        assert energy(other) < summit


def test_a_tie_keeps_the_old_label():
    start = np.random.default_rng(0).integers(3, size=SHAPE)
    found = directly(relax_scores, np.zeros((3, *SHAPE)), RelaxationOptions(prior=Prior(())), start)
    assert np.array_equal(found, start)


def test_a_cycle_is_stopped_and_reported():
    # Pixel 0 fits class 0 only beside class 0, and pixel 1 fits it only beside class 1.
    history = []
    options = RelaxationOptions(prior=Prior(()), data_term="same-class", max_passes=30)
    fields = [Field(0, 1, [0, 0.45]), Field(0, 1.05)]
    directly(relax, [[3.0, 0.5]], fields, options, [[0, 0]], history=history)
    assert (history[-1].passes, history[-1].converged) == (30, False)


def test_blocks_start_from_their_summed_scores_and_halve():
    scores = np.random.default_rng(0).normal(size=(3, 13, 21))
    history = []
    directly(relax_scores, scores, RelaxationOptions(block=4), history=history)
    sums = np.pad(scores, ((0, 0), (0, 3), (0, 3))).reshape(3, 4, 4, 6, 4).sum(axis=(2, 4))
    assert [stage.name for stage in history] == ["start", "4x4 blocks", "2x2 blocks", "pixels"]
    assert np.array_equal(history[0].labels[::4, ::4], sums.argmax(axis=0))
    as_pixels = RelaxationOptions(block=1, prior=Prior((4, 4, 2.8, 2.8)))
    assert np.array_equal(history[1].labels[::4, ::4], directly(relax_scores, sums, as_pixels))


@pytest.mark.parametrize("order", range(7))
def test_pixels_relax_from_blocks_as_from_the_same_labels_given_as_a_start(order):
    """Only after blocks are the pixels inside a region cleared without a full test."""
    rng = np.random.default_rng(order)
    prior = Prior(rng.choice([-0.1, 0.1, 0.3], len(offsets(order))), bias=(0, 0.1))
    scores = 0.1 * rng.integers(-12, 12, (2, 37, 45))  # with many ties, which rounding decides
    scores[0, :, :20] += 0.5
    scores[1, :, 20:] += 0.5
    options = RelaxationOptions(prior=prior)
    from_blocks, from_start = [], []
    directly(relax_scores, scores, options, history=from_blocks)
    *_, blocks, pixels = from_blocks
    directly(relax_scores, scores, options, blocks.labels, history=from_start)
    assert np.array_equal(pixels.labels, from_start[-1].labels)
    assert pixels.passes == from_start[-1].passes > 1


def test_own_scores_give_the_same_labels_as_fields():
    image, _ = sinusoid_scene(FIG_10, 0)
    found = directly(relax_scores, directly(data_terms, image, FIG_10, 4))
    assert np.array_equal(found, directly(relax, image, FIG_10, RelaxationOptions(degrees=4)))


@pytest.mark.parametrize(
    ("data_term", "judged_by"),
    [("all-neighbours", "all-neighbours"), ("same-class", "same-class"), ("energy", "same-class")],
)
def test_perturbation_keeps_the_greatest_pseudo_likelihood(data_term, judged_by):
    image, fields, _ = problem(1)
    history = []
    options = RelaxationOptions(prior=PRIOR, data_term=data_term, perturbations=5, block=1)
    found = directly(relax, image, fields, options, history=history)
    merits = []
    for stage in history[1:]:
        data, prior = local_terms(image, fields, judged_by)(stage.labels)
        terms = data + special.log_softmax(prior, axis=0)
        merits.append(np.take_along_axis(terms, stage.labels[None], axis=0).sum())
    assert [stage.pseudo_likelihood for stage in history[1:]] == pytest.approx(merits)
    assert len(set(merits)) > 1
    assert np.array_equal(found, history[1 + np.argmax(merits)].labels)


@pytest.mark.parametrize(("shrink", "cycles"), [(1, 3), (0.6, 2), (0.4, 1)])
def test_perturbation_ends_when_nothing_is_near_a_tie_or_little_changes(shrink, cycles):
    scores, history = np.array([[[0.0]], [[-1.0]]]), []  # |ln R| is 1, and ε starts at 2
    options = RelaxationOptions(block=1, perturbations=50, shrink=shrink)
    directly(relax_scores, scores, options, history=history)
    assert sum(stage.name.startswith("perturbation") for stage in history) == cycles


def test_flips_happen_with_the_given_probability():
    def flipped(seed):  # every pixel is a tie, so that a flipped one stays flipped
        options = RelaxationOptions(
            prior=Prior(()), block=1, perturbations=1, flip_probability=0.3, seed=seed
        )
        history = []
        directly(relax_scores, np.zeros((2, 100, 100)), options, history=history)
        return history[-1].labels

    assert flipped(0).mean() == pytest.approx(0.3, abs=0.015)
    assert (flipped(0) & flipped(1)).mean() == pytest.approx(0.09, abs=0.01)


def test_random_numbers_are_uniform_and_unrelated_along_every_axis():
    draws = np.reshape([uniform(*at) for at in np.ndindex(4, 4, 20, 20)], (4, 4, 20, 20))
    assert stats.kstest(draws.ravel(), "uniform").pvalue > 0.01
    for axis in range(4):
        assert abs(np.corrcoef(draws.ravel(), np.roll(draws, 1, axis).ravel())[0, 1]) < 0.04


def test_seaming_lets_only_the_classes_of_adjacent_windows_compete():
    start = np.zeros((8, 32), int)
    start[:, 24:] = 1
    scores = np.broadcast_to(np.array([0.0, 50, 100])[:, None, None], (3, 8, 32))
    found = directly(relax_scores, scores, RelaxationOptions(seam=8), start)
    assert found.tolist() == [[0] * 20 + [1] * 12] * 8


@pytest.mark.parametrize("classes", [2, 3])
def test_scoring_the_boundary_on_demand_gives_the_labels_of_scoring_everything(classes):
    rng = np.random.default_rng(classes)
    fields = [random_field(order, rng) for order in (2, 1, 0)[:classes]]
    image = rng.normal(0, 2, (20, 24))
    start = rng.integers(classes, size=(5, 6)).repeat(4, 0).repeat(4, 1)
    options = RelaxationOptions(prior=Prior.isotropic(2, 0.5), pixels="boundary")
    expected = directly(relax_scores, directly(data_terms, image, fields), options, start)
    assert np.array_equal(directly(relax, image, fields, options, start), expected)


def test_a_corner_is_seamed_among_the_classes_that_it_holds():
    image, truth = sinusoid_scene(FIG_10, 0)
    start = np.roll(truth, 2, axis=0).astype(np.uint8)
    pair, *_ = corners(image.shape, FIG_10, 128)
    among_others, *_ = corners(image.shape, [Field(0, 1), FIG_10[0], Field(0, 1), FIG_10[1]], 128)
    expected = directly(seam_corner, pair, image, start)
    assert not np.array_equal(expected, start)
    assert np.array_equal(
        directly(seam_corner, among_others, image, 2 * start + 1), 2 * expected + 1
    )


def test_every_byte_can_be_a_label():
    scores = np.eye(256).reshape(256, 16, 16) * 100
    found = directly(relax_scores, scores, RelaxationOptions(block=1))
    assert (found.dtype, found.ravel().tolist()) == (np.uint8, list(range(256)))
