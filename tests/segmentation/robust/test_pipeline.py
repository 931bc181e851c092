import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from archsim import segment
from archsim.plugins import SHIPPED
from archsim.segmentation import scenes
from archsim.segmentation.mesh import equalise
from archsim.segmentation.scoring import pixel_error

BRICK, GRASS, GRAVEL = (
    np.asarray(Image.open(SHIPPED / f"scenarios/images/textures/{name}.png"), float)
    for name in ("brick", "grass", "gravel")
)
ROWS, COLUMNS = np.indices((96, 120))
DOTS = ((ROWS % 24 - 12) ** 2 + (COLUMNS % 24 - 12) ** 2 <= 9).astype(np.uint8)
LINES = ((COLUMNS % 32 < 2) | (ROWS % 40 < 3)).astype(np.uint8)
CELLS = scenes.voronoi((101, 90), 4, 14, np.random.default_rng(0))


def mosaic(truth, textures, seed=0, change=lambda part: part):
    """The patches come from the left of each photograph, and the regions from the rest."""
    image = scenes.compose(
        truth, [change(t[:, 128:]) for t in textures], np.random.default_rng(seed)
    )
    return image, [texture[64:192, :128] for texture in textures]


def noisy(truth, means, deviation, side=32):
    rng = np.random.default_rng(0)
    patches = [rng.normal(mean, deviation, (side, side)) for mean in means]
    return rng.normal(np.take(means, truth), deviation), patches


@pytest.mark.parametrize(
    ("change", "limit"),
    [
        (lambda part: part, 0.04),
        (lambda part: part.mean() + (part - part.mean()) * 2**0.5, 0.04),
        (lambda part: part.mean() + (part - part.mean()) / 2**0.5, 0.04),
        (lambda part: ndimage.rotate(part, 10, reshape=False, mode="reflect"), 0.04),
        (lambda part: ndimage.zoom(part, 1.15), 0.1),  # the broadest leaves then pass for gravel
    ],
    ids=["unchanged", "twice the variance", "half the variance", "turned", "enlarged"],
)
def test_textures_may_drift_from_their_patches(change, limit):
    truth = scenes.voronoi((190, 171), 3, 4, np.random.default_rng(1))
    cases = [mosaic(truth, [BRICK, GRASS, GRAVEL], seed, change) for seed in range(3)]
    assert np.mean([pixel_error(segment(*case), truth) for case in cases]) < limit


def test_equalised_textures_are_told_apart_with_patches_and_without():
    truth = scenes.disc((200, 300))
    image, patches = mosaic(truth, [GRAVEL, GRASS])
    image = equalise(image, truth)
    patches = [equalise(patch) for patch in patches]
    assert pixel_error(segment(image, patches), truth) < 0.02
    assert pixel_error(segment(image, classes=2), truth, match=True) < 0.02


def test_an_absent_class_is_not_forced_into_the_image():
    truth = 2 * scenes.sinusoid((160, 160))
    labels = segment(*mosaic(truth, [BRICK, GRASS, GRAVEL]))
    assert pixel_error(labels, truth) < 0.02


def test_classes_may_differ_only_in_contrast():
    truth = scenes.disc((128, 128))
    rng = np.random.default_rng(0)
    patches = [rng.normal(128, deviation, (64, 64)) for deviation in (10, 20)]
    assert pixel_error(segment(rng.normal(128, 10 + 10 * truth), patches), truth) < 0.02


@pytest.mark.parametrize("truth", [DOTS, LINES, CELLS, scenes.sinusoid((9, 12))])
@pytest.mark.parametrize("deviation", [0, 10])
def test_small_regions_of_plain_greys_survive(truth, deviation):
    means = np.linspace(30, 220, truth.max() + 1)
    image, patches = noisy(truth, means, deviation, side=8)
    assert pixel_error(segment(image, patches), truth) < 0.003
    assert pixel_error(segment(image, classes=len(means)), truth) < 0.003  # darkest first


def test_figure_8s_squares_are_found_in_their_noise():
    truth = scenes.two_squares()
    image, patches = noisy(truth, [108, 148], 40)
    assert pixel_error(segment(image, patches), truth) < 0.045
    assert pixel_error(segment(image, classes=2), truth) < 0.06


def test_uneven_light_does_not_move_a_boundary():
    truth = scenes.disc((96, 120))
    image, patches = noisy(truth, [90, 150], 10)
    assert pixel_error(segment(image + 0.5 * (COLUMNS - 60), patches), truth) < 0.01


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (37, 1), (3, 5), (50, 50)])
def test_constant_and_tiny_images(shape):
    flat = np.full(shape, 200.0)
    rough = np.random.default_rng(0).uniform(0, 255, shape)
    assert (segment(flat, [np.full((1, 1), 10.0), np.full((2, 9), 190.0)]) == 1).all()
    assert not segment(flat, [flat, flat]).any()
    assert not segment(flat, classes=3).any()
    for labels in segment(rough, [GRASS[:40, :40], rough[:2]]), segment(rough, classes=2):
        assert (labels.shape, labels.dtype) == (shape, np.uint8)
        assert labels.max() < 2
