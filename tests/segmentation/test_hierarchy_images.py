"""Whole images: accuracy, the paper's claims, adaptation and awkward input."""

from functools import cache

import numpy as np
import pytest

from archsim.counting import counted, directly
from archsim.segmentation import scenes
from archsim.segmentation.fields import (
    Field,
    Prior,
    VaryingField,
    generate_regions,
    log_determinant,
)
from archsim.segmentation.hierarchy import (
    Options,
    classify_windows,
    ring_terms,
    segment_image,
    segment_window,
    start_from_clusters,
    start_from_examples,
    start_from_grey_levels,
    windows,
)
from archsim.segmentation.hierarchy.adaptation import log_determinants
from archsim.segmentation.scoring import boundary_distance, pixel_error

# Cohen and Cooper's Fig. 10, and the rows of their table.
FIG_10 = Field(128, 100, [0.3, -0.1]), Field(128, 100, [-0.1, 0.3])
GRASS_EARTH = (
    Field(158.0, 32.0, [0.0339, 0.462, 0, -0.0036]),
    Field(150.9, 136.3, [0.0142, 0.483, -0.00164, -0.00123]),
)
INVALID_EARTH = Field(151.2, 59.1, [0.451, 0.537, -0.233, -0.249])
NOISY_LEVELS = Field(-20, 1600), Field(20, 1600)
WRONG_START = Field(124, 150, [0.2, 0.05]), Field(131, 70, [0, 0.2])
AS_PUBLISHED = {"first_block": 32, "last_block": 1}


def segment(image, classes, **options):
    return directly(segment_image, image, classes, Options(**options))


@cache
def scene(fields, seed=0, shape=(64, 64)):
    rng = np.random.default_rng(seed)
    truth = scenes.sinusoid(shape, phase=rng.uniform(0, 2 * np.pi))
    return scenes.compose(truth, fields, rng), truth


def accuracy(fields, given=None, **options):
    """Return the pixel error in % and the boundary's distance in pixels, over ten seeds."""
    cases = [scene(fields, seed) for seed in range(10)]
    found = [(segment(image, given or fields, **options), truth) for image, truth in cases]
    return np.mean([(100 * pixel_error(*pair), boundary_distance(*pair)) for pair in found], axis=0)


def multiplications(fields, **options):
    work = counted(segment_image, scene(FIG_10)[0], fields, Options(**options))[1]
    return sum(phase.mul for phase in work.values())


def test_the_determinant_connectivity_and_stopping_early_each_help_on_fig_10():
    error = accuracy(FIG_10, **AS_PUBLISHED)[0]
    assert error < accuracy(FIG_10, functional="LW", **AS_PUBLISHED)[0]
    assert accuracy(FIG_10, connected=(1,), **AS_PUBLISHED)[0] < error
    assert accuracy(FIG_10)[0] < error


def test_the_default_start_finds_what_wins_no_quadrant():
    truth = scenes.two_squares()
    image = scenes.compose(truth, NOISY_LEVELS, np.random.default_rng(0))
    assert not segment(image, NOISY_LEVELS, **AS_PUBLISHED).any()
    assert pixel_error(segment(image, NOISY_LEVELS), truth) < 0.05


def test_pseudo_likelihood_takes_a_field_that_the_likelihood_refuses():
    fields = GRASS_EARTH[0], INVALID_EARTH
    image, truth = scene((fields[0], INVALID_EARTH.shrunk(0.01)))
    with pytest.raises(ValueError, match="not valid"):
        segment(image, fields)
    assert pixel_error(segment(image, fields, functional="PL"), truth) < 0.1


def test_auto_binary_textures_are_told_apart():
    textures = [Prior((1.4, -0.4)), Prior((-0.4, 1.4))]
    rng = np.random.default_rng(0)
    truth = scenes.sinusoid((64, 64))
    samples = [generate_regions(texture, truth.shape, 2, 30, rng) for texture in textures]
    labels = segment(scenes.compose(truth, samples, rng), textures, functional="auto-binary")
    assert pixel_error(labels, truth) < 0.07


def test_scoring_one_block_from_scratch_equals_the_hand_count():
    # Of 16 groups, each pixel is in 8 and each pair in 4. 15 groups take 5 coefficients each.
    work = counted(segment_image, np.ones((2, 2)), FIG_10[:1], Options(window=2, method="scratch"))
    assert work[1]["decide"].mul == 4 * 8 + 6 * 4 + 15 * 5 + 16
    assert "within" not in work[1]


def test_shared_sums_multiply_the_data_once_however_many_classes():
    def within(classes):
        options = Options(window=4, first_block=2, last_block=2, method="shared")
        return counted(segment_image, np.ones((4, 4)), FIG_10[:1] * classes, options)[1]["within"]

    # Each of 4 leaves has 10 products; a further class has 5 means and 4 coefficients in each,
    # its δ², and the root's doubling.
    assert within(1).mul == 4 * (10 + 4) + 2
    assert within(3).mul - within(2).mul == 4 * (5 + 4) + 2
    assert multiplications(FIG_10 * 4, method="shared") < multiplications(FIG_10 * 4) / 2


@pytest.mark.parametrize("functional", ["L", "LW", "PL"])
def test_adaptation_recovers_from_wrong_parameters(functional):
    def error(fields, **options):
        found = [(segment(i, fields, functional=functional, **options), t) for i, t in cases]
        return np.mean([pixel_error(*pair) for pair in found])

    cases = [scene(FIG_10, seed) for seed in range(5)]
    assert error(WRONG_START, adapt=True) < 0.6 * error(WRONG_START)


def test_an_invalid_refit_is_not_used():
    rows = np.cumsum(np.cumsum(np.random.default_rng(0).normal(size=(64, 64)), axis=1), axis=0)
    seen = []

    async def ring(runner, centred, models, options):
        seen.append(models.textures.field(0, 0, 0))
        return await ring_terms(runner, centred, models, options)

    for functional in "PL", "L":
        directly(segment_image, rows, FIG_10[:1], Options(functional=functional, adapt=True), ring)
    assert not seen[2].is_valid
    assert np.array_equal(seen[5].beta, FIG_10[0].beta)
    assert seen[5].mean == pytest.approx(rows.mean())


def test_the_counted_determinant_is_eq_8a():
    field = GRASS_EARTH[1]
    rectangles = np.array([(1, 1), (3, 8), (16, 4)])
    found = np.zeros(3)
    assert log_determinants(field.beta, field.offsets, rectangles, found)
    assert found == pytest.approx([log_determinant(field, *size) for size in rectangles])


def test_windows_can_be_taken_in_any_order_even_when_they_adapt():
    image, _ = scene(FIG_10, shape=(100, 128))
    options = Options(adapt=True)
    labels = np.empty(image.shape, np.uint8)
    for area, models in reversed(windows(image.shape, WRONG_START, options)):
        labels[area] = directly(segment_window, image[area], models, options)
    assert np.array_equal(labels, directly(segment_image, image, WRONG_START, options))


def test_each_start_gives_parameters_that_segment():
    options = Options(adapt=True)
    earlier = [scene(FIG_10, 1), scene(FIG_10, 2, (40, 50))]
    for fields, start in [
        (FIG_10, lambda image: start_from_clusters(image, 2, options)),
        (FIG_10, lambda image: start_from_examples(earlier, 2, options)),
        (NOISY_LEVELS, lambda image: start_from_grey_levels(image, 2, options)),
    ]:
        image, truth = scene(fields)
        labels = directly(segment_image, image, start(image), options)
        assert pixel_error(labels, truth, match=True) < 0.08


def test_earlier_images_give_back_their_parameters():
    found = start_from_examples([scene(FIG_10, seed) for seed in range(4)], 2, Options(order=1))
    for field, true in zip(found, FIG_10, strict=True):
        assert field.beta == pytest.approx(true.beta, abs=0.03)
        assert (field.mean, field.variance) == pytest.approx((128, 100), rel=0.05)


def test_windows_are_classified_whole():
    fields = [*FIG_10, *GRASS_EARTH]
    rng = np.random.default_rng(0)
    truth = np.kron(rng.integers(4, size=(4, 5)), np.ones((20, 20), int))[:75, :92]
    labels = directly(classify_windows, scenes.compose(truth, fields, rng), fields, 20)
    assert np.array_equal(labels, truth)


def test_a_polynomial_mean_keeps_its_place_in_every_window():
    side = Field(60, 1, trend=[0.3, 0.2, -0.002, 0.004, 0.003])
    truth = np.kron(np.indices((5, 6)).sum(axis=0) % 2, np.ones((16, 16), int))
    near = Field(side.mean + 0.01, 1, trend=side.trend * [1, 1, 1, 1, 1.001])
    image = np.where(truth, near.means(truth.shape), side.means(truth.shape))
    assert np.array_equal(segment(image, [side, near], window=32), truth)


def test_a_varying_field_is_constant_in_each_window():
    varying = VaryingField(64, ((Field(0, 1), Field(10, 1)),))
    labels = segment(np.zeros((64, 128)), [varying, Field(5, 1)])
    assert labels.tolist() == [[0] * 64 + [1] * 64] * 64


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (70, 1), (65, 3), (100, 60)])
@pytest.mark.parametrize("functional", ["L", "PL", "PL-all"])
def test_any_shape_is_labelled_up_to_its_edges(shape, functional):
    fields = [Field(mean, 1, [0.1, 0.1]) for mean in (0, 50, 100)]
    image = np.random.default_rng(0).normal(100, 1, shape)
    options = {"functional": functional, "last_block": 1, "adapt": True, "connected": (2,)}
    labels = segment(image, fields, **options)
    assert labels.dtype == np.uint8
    assert np.array_equal(labels, np.full(shape, 2))


def test_a_ragged_edge_is_scored_as_a_window_edge_is():
    image = scene(GRASS_EARTH)[0][16:48, :32]
    assert np.array_equal(segment(image, GRASS_EARTH), segment(image, GRASS_EARTH, window=32))


def test_transposing_the_image_transposes_the_labels():
    image = scene(FIG_10, shape=(100, 128))[0][:, :59]
    labels = segment(image, FIG_10, last_block=1)
    assert np.array_equal(segment(image.T, FIG_10[::-1], last_block=1).T, labels)


@pytest.mark.parametrize("adapt", [False, True])
def test_a_constant_image_is_one_region(adapt):
    image = np.full((64, 64), 128, np.uint8)
    assert segment(image, [GRASS_EARTH[0], FIG_10[0]], adapt=adapt).all()
    assert not segment(image, FIG_10[:1] * 3, adapt=adapt).any()


@pytest.mark.parametrize("adapt", [False, True])
def test_a_class_that_never_wins_changes_nothing(adapt):
    image = scene(FIG_10)[0]
    loser = Field(1e4, 1)
    labels = segment(image, [FIG_10[0], loser, FIG_10[1]], adapt=adapt)
    assert np.array_equal(labels, 2 * segment(image, FIG_10, adapt=adapt))


@pytest.mark.parametrize(
    ("classes", "options", "message"),
    [
        (FIG_10, {"window": 48}, "window: should be a power of two"),
        (FIG_10, {"last_block": 0}, "last_block: should be a power of two"),
        (FIG_10, {"last_block": 32}, "larger than first_block"),
        (FIG_10, {"functional": "ML"}, "functional: should be one of L, LW"),
        (FIG_10, {"order": 7}, "order must be from 0"),
        (FIG_10, {"order": 6, "window": 2}, "window of at least 4"),
        (FIG_10, {"connected": (2,)}, "classes from 0 to 1"),
        (FIG_10, {"functional": "auto-binary"}, "takes Priors"),
        (FIG_10, {"functional": "PL-all", "method": "shared"}, "no sums to share"),
        (GRASS_EARTH, {"order": 1}, "class 0 has order 2"),
        ([], {}, "from 1 to 256 classes"),
        ([Field(0, 1, trend=[1, 1])], {"method": "shared"}, "means are constant"),
        ([Prior((1, 1))], {}, "takes Priors"),
        ([Prior((1, 1))], {"functional": "auto-binary"}, "zeros and ones"),
        ([Prior((1, 1))], {"functional": "auto-binary", "adapt": True}, "only Gaussian"),
    ],
)
def test_bad_input_is_refused_by_name(classes, options, message):
    with pytest.raises(ValueError, match=message):
        segment(scene(FIG_10)[0], classes, **options)


def test_a_start_that_cannot_find_every_class_says_so():
    for start in start_from_clusters, start_from_grey_levels:
        with pytest.raises(ValueError, match="class 1 of 2 has too few pixels"):
            start(np.zeros((64, 64)), 2, Options())
    with pytest.raises(ValueError, match="too few 16x16 windows"):
        start_from_clusters(np.zeros((20, 20)), 2, Options())
