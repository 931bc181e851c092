"""The pixel errors in reports/segmentation-accuracy. Run with -s to print them."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from archsim.counting import directly
from archsim.segmentation import mesh, scenes
from archsim.segmentation.fields import Field, synthesise
from archsim.segmentation.mesh import Method
from archsim.segmentation.scoring import pixel_error

IMAGES = Path(__file__).parents[2] / "scenarios" / "images"
SHAPE = 128, 128
DISC = scenes.disc(SHAPE)
SEEDS = range(8)


def read(path):
    return np.asarray(Image.open(IMAGES / path))


def samples(texture, rng):
    """Return a sample for the mosaic, and one to train on that shares no pixel with it."""
    if isinstance(texture, Field):
        return [synthesise(texture, SHAPE, rng) for _ in range(2)]
    photograph = read(f"textures/{texture}.png")
    if texture == "coarse-grass":  # there is only 128x128 of it: the disc takes 76 rows
        turned = np.rot90(photograph, 2 * rng.integers(2))
        return np.roll(turned, (26, rng.integers(-25, 26)), (0, 1)), turned[78:]
    halves = rng.permutation(np.hsplit(photograph, 2))
    return [scenes.compose(np.zeros_like(DISC), [half], rng) for half in halves]


def errors(textures, seed):
    rng = np.random.default_rng(seed)
    shown, patches = zip(*(samples(texture, rng) for texture in textures), strict=True)
    levels = mesh.equalise(np.choose(DISC, shown), DISC)
    two, four = (mesh.fuse([mesh.train(mesh.equalise(p), n) for p in patches]) for n in (2, 4))

    def error(model, strips=1):
        parts = [directly(mesh.label_image, p, Method(), model) for p in np.split(levels, strips)]
        return 100 * pixel_error(np.vstack(parts), DISC)

    return error(two), error(four), error(two, strips=16), error(mesh.without_context(two))


@pytest.mark.parametrize(
    ("textures", "limits"),
    [
        ((Field(0, 1, [0.48, 0.01]), Field(0, 1, [0.01, 0.48])), (8.5, 6.4, 9.8)),
        (("gravel", "coarse-grass"), (14.0, 11.2, 12.6)),
        (("brick", "coarse-grass"), (20.9, 9.4, 20.1)),
        (("brick", "grass"), (40.1, 20.9, 42.0)),
    ],
)
def test_fused_models_separate_equalised_textures(textures, limits):
    *found, blind = np.mean([errors(textures, seed) for seed in SEEDS], axis=0)
    print(np.round([*found, blind], 1))
    assert (np.array(found) <= limits).all()
    assert 45 < blind < 55


def test_one_iteration_finds_a_disc_in_noise():
    found = []
    for seed in SEEDS:
        levels = mesh.quantise(np.random.default_rng(seed).normal(100 + 40.0 * DISC, 20))
        labels, _ = directly(mesh.segment, levels, Method(iterations=1), 2)
        found.append([pixel_error(levels > 120, DISC), pixel_error(labels, DISC)])
    threshold, learned = 100 * np.mean(found, axis=0)
    print(f"threshold {threshold:.1f}, mesh {learned:.1f}")
    assert learned < 1.4 < 15 < threshold


@pytest.mark.parametrize("mosaic", sorted(path.parent.name for path in IMAGES.glob("*/truth.png")))
def test_no_shipped_mosaic_can_be_segmented_by_its_histograms(mosaic):
    image, truth = read(f"{mosaic}/image.png"), read(f"{mosaic}/truth.png")
    for label in np.unique(truth):
        for pixels in image[truth == label], read(f"{mosaic}/train-{label}.png").ravel():
            assert np.ptp(np.bincount(pixels, minlength=256)) <= 1
