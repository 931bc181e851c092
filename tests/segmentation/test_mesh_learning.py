"""The first model, the counts, and what is learned from them."""

import numpy as np
import pytest

from archsim.counting import counted, directly
from archsim.segmentation import mesh, scenes
from archsim.segmentation.mesh import Counts, Method
from archsim.segmentation.scoring import pixel_error

LABELS = np.array([[0, 0, 1, 1], [0, 1, 1, 1], [1, 1, 1, 0]], np.uint8)


@pytest.fixture
def counts():
    """Two levels far apart leave no doubt about the labels."""
    levels = LABELS * 200 + 10
    counts = Counts.zeros(2)
    model = directly(mesh.start, levels, 2)
    labels = directly(mesh.label_image, levels, Method(), model, counts)
    np.testing.assert_array_equal(labels, LABELS)
    return counts


def nonzero(table):
    return {at: count for at, count in np.ndenumerate(table) if count}


def test_counts_equal_hand_counts(counts):
    assert nonzero(counts.emission) == {(10, 0): 4, (210, 1): 8}
    assert nonzero(counts.across) == {(0, 0): 1, (1, 0): 1, (1, 1): 1}
    assert nonzero(counts.down) == {(0, 0): 1, (1, 0): 1}
    assert nonzero(counts.transition) == {
        (1, 0, 0, 0): 1,
        (1, 1, 0, 1): 2,
        (1, 1, 1, 1): 2,
        (0, 1, 1, 1): 1,
    }


def test_learning_divides_the_counts_with_a_tenth_added_to_each(counts):
    model = directly(mesh.learn, counts, 3)
    assert model.prior == pytest.approx([4.1 / 12.2, 8.1 / 12.2])
    assert model.emission[[10, 11], 0] == pytest.approx([4.1 / 29.6, 0.1 / 29.6])
    assert model.across[:, 1] == pytest.approx([0.1 / 1.2, 1.1 / 1.2])
    assert model.transition[:, 1, 1, 1] == pytest.approx([1.1 / 3.2, 2.1 / 3.2])
    assert model.transition[:, 0, 1, 0] == pytest.approx([0.5, 0.5])


def test_second_order_pools_over_the_diagonal_neighbour(counts):
    transition = directly(mesh.learn, counts, 2).transition
    np.testing.assert_array_equal(transition[:, :, 0], transition[:, :, 1])
    assert transition[:, 1, 0, 1] == pytest.approx([1.1 / 5.2, 4.1 / 5.2])


@pytest.mark.parametrize("shares", [(25, 25, 25, 25), (85, 5, 5, 5), (2, 3, 5, 90)])
def test_the_start_finds_each_mode_of_the_histogram(shares):
    means = [30, 90, 160, 220]
    image = np.random.default_rng(0).normal(np.repeat(means, shares), 4, (100, 100))
    model = directly(mesh.start, mesh.quantise(image), 4)
    levels = np.arange(256)
    assert levels @ model.emission == pytest.approx(means, abs=1)
    spread = np.sqrt(((levels[:, None] - means) ** 2 * model.emission).sum(axis=0))
    assert spread == pytest.approx(4, abs=0.5)
    assert (np.diff(model.transition[:, 0, 0, 0]) < 0).all()


@pytest.mark.parametrize("iterations", [0, 1, 3])
def test_an_iteration_is_label_and_learn_and_a_final_label_follows(iterations):
    levels = LABELS * 200
    work = counted(mesh.segment, levels, Method(iterations), 2)[1]
    once = counted(mesh.label_image, levels, Method(), directly(mesh.start, levels, 2))[1]
    assert work["label"].mul == (iterations + 1) * once["label"].mul
    assert ("learn" in work) == (iterations > 0)


AWKWARD = {
    "black": np.zeros((9, 9)),
    "white": np.full((9, 9), 255.0),
    "one pixel": np.full((1, 1), 7.0),
    "one row": np.arange(40.0)[None] * 6,
    "one column": np.arange(40.0)[:, None] * 6,
    "chequers": np.indices((9, 9)).sum(axis=0) % 2 * 255.0,
}


@pytest.mark.parametrize("form", ["literal", "factored"])
@pytest.mark.parametrize("states", [2, 5, 16])
@pytest.mark.parametrize("name", AWKWARD)
def test_empty_states_and_unseen_levels_leave_every_probability_positive(name, states, form):
    levels = mesh.quantise(AWKWARD[name])
    unseen = np.random.default_rng(0).integers(0, 256, (6, 6), np.uint8)
    for iterations in 0, 2:
        method = Method(iterations, form=form)
        labels, model = directly(mesh.segment, levels, method, states)
        for table in model.tables.values():
            assert table.min() > 0
            np.testing.assert_allclose(table.sum(axis=0), 1)
        if name in ("black", "white", "chequers") and not iterations:
            assert pixel_error(labels, levels, match=True) == 0
        posteriors = directly(mesh.label_block, unseen, method, model).below.marginals
        assert posteriors.min() > 0
        np.testing.assert_allclose(posteriors.sum(axis=1), 1)


@pytest.mark.parametrize("states", [2, 4, 16])
def test_a_constant_image_gets_one_label(states):
    labels, _ = directly(mesh.segment, np.full((12, 12), 90, np.uint8), Method(3), states)
    assert len(np.unique(labels)) == 1


def test_a_long_run_against_the_model_does_not_underflow():
    model = directly(mesh.start, LABELS * 255, 2)
    chequers = mesh.quantise(np.indices((2000, 40)).sum(axis=0) % 2 * 255.0)
    block = directly(mesh.label_block, chequers, Method(), model)
    np.testing.assert_array_equal(block.labels, chequers // 255)
    assert block.below.marginals.min() > 0


def test_a_histogram_for_each_strip_gives_bands_and_a_global_one_does_not():
    truth = scenes.disc((128, 128))
    levels = mesh.quantise(np.random.default_rng(0).normal(100 + 60.0 * truth, 15))

    def error(fitted_to):
        strips = [
            directly(mesh.label_image, strip, Method(), directly(mesh.start, fitted_to(strip), 2))
            for strip in np.split(levels, 16)
        ]
        return pixel_error(np.vstack(strips), truth)

    assert error(lambda strip: levels) < 0.02
    assert error(lambda strip: strip) > 0.1


def test_quantising_rounds_and_clips():
    assert mesh.quantise(np.array([[-3, 0.4, 0.6, 254.7, 300]])).tolist() == [[0, 0, 1, 255, 255]]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Method(iterations=-1), "0 or more"),
        (lambda: Method(order=1), "order 2 or 3"),
        (lambda: Method(form="naive"), "'literal' or 'factored'"),
        (lambda: directly(mesh.start, LABELS, 1), "2 to 16 states"),
        (lambda: directly(mesh.start, LABELS, 17), "2 to 16 states"),
        (lambda: directly(mesh.start, LABELS / 2, 2), "`quantise` returns, not float64"),
        (lambda: mesh.quantise(np.full((2, 2), np.nan)), "NaN"),
        (lambda: mesh.quantise(np.zeros((0, 2))), "shape"),
    ],
)
def test_bad_input_is_refused_by_name(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()
