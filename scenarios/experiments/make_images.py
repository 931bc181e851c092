"""Make the images that stand in for Cohen and Cooper's. Run it to rewrite images/experiments/."""

from pathlib import Path

import numpy as np
from PIL import Image

from archsim.segmentation import scenes
from archsim.segmentation.fields import Field, Prior, generate_regions, synthesise

IMAGES = Path(__file__).parent.parent / "images"


def photograph(name):
    with Image.open(IMAGES / "textures" / f"{name}.png") as picture:
        return np.asarray(picture.convert("L"), float)


def mosaic(truth, layers, patches):
    trains = {f"train-{k}": patch for k, patch in enumerate(patches)}
    return {"image": np.choose(truth, layers), "truth": truth, **trains}


def fig_12(_):
    """Grass above gravel, across a boundary that passes from one row of windows to the other."""
    i, j = np.indices((128, 128))
    truth = (i > 30 + 0.53 * j + 6 * np.sin(j / 9)).astype(int)
    both = photograph("grass"), photograph("gravel")
    return mosaic(truth, [p[:128, :128] for p in both], [p[128:192, :64] for p in both])


def fig_13(rng):
    """Two fields whose contrasts drift opposite ways, and match their patches only mid-image."""
    fields = Field(0, 100, [0.35, 0.05]), Field(0, 100, [0.05, 0.35])
    gain = np.geomspace(2**-0.5, 2**0.5, 128)
    layers = [
        128 + synthesise(f, (128, 128), rng) * g
        for f, g in zip(fields, (gain, 1 / gain), strict=True)
    ]
    patches = [128 + synthesise(field, (64, 64), rng) for field in fields]
    return mosaic(scenes.sinusoid((128, 128), 32), layers, patches)


def fig_14(rng):
    """A window on the rim of a Lambertian can, and an earlier one on a can that stood higher."""
    i, j = np.indices((160, 160))
    x = (j - 79.5) / 34  # across the can, in radii
    towards = np.sqrt(np.clip(1 - x**2, 0, None))
    side = 200 * np.clip(0.65 * towards - 0.39 * x, 0, None)
    top = 200 * 0.65  # as bright as the middle of the side

    def can(centre):
        on_side = i > centre + 24 * towards
        inside = (abs(x) < 1) & (i > centre - 24 * towards) & (i < centre + 72 + 24 * towards)
        return np.where(inside, np.where(on_side, side, top), 20) + rng.normal(
            0, 4, x.shape
        ), on_side

    (whole, truth), (earlier, labels), window = can(44), can(34), np.s_[40:104, 48:112]
    parts = {"image": whole, "truth": truth, "earlier": earlier, "earlier-labels": labels}
    return {"can": whole} | {name: part[window] for name, part in parts.items()}


def fig_15(rng):
    """Sky, two trees, a roof, grass and a road. The left tree's foliage darkens to the left."""
    i, j = np.indices((256, 256))
    truth = np.zeros((256, 256), int)
    truth[(i > 92) & (abs(j - 128) < i - 56)] = 3
    truth[np.hypot((i - 84) / 84, (j - 16) / 68) < 1] = 1
    truth[np.hypot((i - 88) / 80, (j - 232) / 56) < 1] = 2
    truth[i >= 160] = 4
    truth[i > 216 - j / 16] = 5
    grass, gravel, brick = map(photograph, ("grass", "gravel", "brick"))
    layers = [
        synthesise(Field(205, 4, [0.24, 0.24]), truth.shape, rng),
        np.tile(photograph("coarse-grass"), (2, 2)) * np.interp(j, (0, 36), (0.45, 1)),
        (gravel[:128, 256:].repeat(2, axis=0) + gravel[:129, 256:].repeat(2, axis=0)[1:-1]) / 2,
        brick[:, :256].T,
        grass[:, :256],
        gravel[:, :256],
    ]
    image = np.choose(truth, layers)
    corners = (16, 112), (64, 40), (64, 208), (112, 112), (164, 112), (220, 112)
    return mosaic(truth, layers, [image[i : i + 32, j : j + 32] for i, j in corners])


def auto_binary(rng):
    """Two auto-binary textures, of upright and of level streaks."""
    samples = [
        generate_regions(Prior(b), (128, 64), 2, 30, rng) for b in ((1.4, -0.4), (-0.4, 1.4))
    ]
    layers, patches = ([255 * s[rows] for s in samples] for rows in (np.s_[:64], np.s_[64:]))
    return mosaic(scenes.sinusoid((64, 64)), layers, patches)


def images():
    """Return each picture, in bytes, by its path."""
    return {
        IMAGES / "experiments" / make.__name__.replace("_", "-") / f"{name}.png": (
            np.clip(np.rint(picture + 0.0), 0, 255).astype(np.uint8)
        )
        for make in (fig_12, fig_13, fig_14, fig_15, auto_binary)
        for name, picture in make(np.random.default_rng(0)).items()
    }


if __name__ == "__main__":
    for path, picture in images().items():
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(path, optimize=True)
