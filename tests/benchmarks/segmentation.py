"""The default of `archsim segment` beside a random forest, on the same mosaics in one process.

Usage: python tests/benchmarks/segmentation.py [--mosaics N] [--seed N] [CASE_FOLDER...]

Needs the `bench` extra. Mosaics are made from scikit-image's bundled photographs and from
generated textures, unless folders are given, as forest_peer.py reads them.
"""

import argparse
import time
from collections import defaultdict
from itertools import cycle, islice, product
from pathlib import Path

import forest_peer
import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import data
from threadpoolctl import threadpool_limits

from archsim import segment
from archsim.segmentation import scenes
from archsim.segmentation.mesh import equalise
from archsim.segmentation.scoring import pixel_error

SIDES = 128, 256, 128, 256, 192, 384, 512
CHANGES = "unchanged", "drift", "turned and scaled"


def tuned_on():
    """Textures that were among those used to choose the pipeline and its constants."""
    return [grey(photograph()) for photograph in (data.brick, data.grass, data.gravel)]


def held_out():
    """Textures that played no part in those choices."""
    rng, (i, j) = np.random.default_rng(2), np.indices((512, 512))

    def noise(smoothing=0):
        return ndimage.gaussian_filter(rng.normal(size=(512, 512)), smoothing)

    generated = [
        ndimage.distance_transform_edt(rng.random((512, 512)) > 0.01),  # cells
        np.sin(0.8 * i + 20 * noise(8)) * np.sin(0.7 * j + 20 * noise(8)) + 0.4 * noise(),  # weave
        ndimage.gaussian_filter(1.0 * (noise(2) > 0), 0.7),  # blobs
        sum(scale * noise(scale) for scale in (0.5, 1, 2, 4, 8)),  # cloud
    ]
    return [
        grey(data.hubble_deep_field()),
        grey(data.chelsea())[:100, 110:350],  # fur
        grey(data.coffee())[:, 490:].T,  # wood
        grey(data.camera())[250:, 400:].T,  # lawn
        grey(data.text()),
        *(128 + 35 * (made - made.mean()) / made.std() + 5 * noise() for made in generated),
    ]


def grey(samples):
    return np.asarray(Image.fromarray(samples).convert("L"), float)


def mosaic(textures, side, change, equalised, rng):
    """Return an image, its patches and its truth. No patch shares a pixel with the image."""
    classes = min(rng.choice([2, 2, 3, 3, 4]), len(textures))
    truth = layout((side, side), classes, rng)
    image, patches = np.zeros(truth.shape, np.uint8), []
    for k, chosen in enumerate(rng.choice(len(textures), classes, replace=False)):
        source = textures[chosen]
        size = min(96 if side == 128 else 128, len(source), source.shape[1] // 2)
        left, right = np.hsplit(source, [size]), np.hsplit(source, [-size])[::-1]
        strip, rest = left if rng.random() < 0.5 else right
        region = changed(rest, side, change, rng)[truth == k]
        patches.append(stored(crop(strip, size, rng), equalised))
        image[truth == k] = stored(region[None], equalised)[0]
    return image, patches, truth


def layout(shape, classes, rng):
    if classes == 2 and rng.random() < 0.6:
        disc = scenes.disc(shape, shape[0] * rng.uniform(0.22, 0.36))
        return disc if rng.random() < 0.5 else scenes.sinusoid(shape, phase=rng.uniform(0, 6))
    while True:
        truth = scenes.voronoi(shape, classes, rng.integers(classes, 2 * classes), rng)
        if np.bincount(truth.ravel()).min() > 0.3 * truth.size / classes:
            return truth


def changed(source, side, change, rng):
    if change == "turned and scaled":
        source = ndimage.zoom(source, np.exp(rng.uniform(-0.15, 0.15)), mode="reflect")
        source = ndimage.rotate(source, rng.uniform(-12, 12), reshape=False, mode="reflect")
    part = crop(source, side, rng)
    if change == "drift":  # equalising undoes the gain and the offset, but not the sharpness
        part = part + rng.uniform(-0.35, 0.35) * (part - ndimage.gaussian_filter(part, 1.5))
        part = part.mean() + rng.normal(0, 6) + (part - part.mean()) * 2 ** rng.uniform(-0.5, 0.5)
    return part


def crop(source, side, rng):
    """A source that is too small is mirrored."""
    source = np.pad(source, [(0, max(side - length, 0)) for length in source.shape], "symmetric")
    top, left = (rng.integers(length - side + 1) for length in source.shape)
    return source[top : top + side, left : left + side]


def stored(values, equalised):
    levels = values.round().clip(0, 255).astype(np.uint8)
    return equalise(levels) if equalised else levels


def generated_cases(count, seed):
    """Yield each mosaic, with the rows of the table that it counts in."""
    rng = np.random.default_rng(seed)
    for name, textures in ("Tuned on", tuned_on()), ("Held out", held_out()):
        kinds = zip(cycle(SIDES), cycle(product([True, False], CHANGES)))
        for side, (equalised, change) in islice(kinds, count):
            kind = "all", change, "equalised" if equalised else "not equalised"
            rows = [f"{name}: {each}" for each in kind] + [f"Side {side}"] * (side in (128, 512))
            yield rows, *mosaic(textures, side, change, equalised, rng)


def stored_cases(folders):
    for folder in folders:
        image, truth = (forest_peer.read(folder / f"{name}.png") for name in ("image", "truth"))
        patches = [forest_peer.read(path) for path in sorted(folder.glob("train-*.png"))]
        yield ["All", folder.name], image, patches, truth


def forest(image, patches):
    return forest_peer.majority(forest_peer.segment(image, patches), len(patches))


def measured(image, patches, truth):
    """Return the errors in per cent, and the CPU seconds, in the order of the table."""
    figures = []
    for method in segment, forest:
        start = time.process_time()
        labels = method(image, patches)
        figures += [100 * pixel_error(labels, truth), time.process_time() - start]
    return [*figures, 100 * pixel_error(segment(image, classes=len(patches)), truth, match=True)]


def table(cases):
    groups = defaultdict(list)
    for rows, *case in cases:
        figures = measured(*case)
        for row in rows:
            groups[row].append(figures)
    print("| Mosaics | Count | Error, % | Forest | Seconds | Forest | Error with no patches |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for row, figures in sorted(groups.items()):
        error, seconds, peer_error, peer_seconds, alone = np.mean(figures, axis=0)
        middle, _, peer_middle, _, alone_middle = np.median(figures, axis=0)
        print(
            f"| {row} | {len(figures)} | {error:.1f} ({middle:.1f}) "
            f"| {peer_error:.1f} ({peer_middle:.1f}) | {seconds:.2f} | {peer_seconds:.2f} "
            f"| {alone:.1f} ({alone_middle:.1f}) |"
        )
    print("\nErrors are means, with medians in brackets.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folders", nargs="*", type=Path, metavar="CASE_FOLDER")
    parser.add_argument("--mosaics", type=int, default=42, help="for each set of textures")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with threadpool_limits(1):
        made = generated_cases(given.mosaics, given.seed)
        table(stored_cases(given.folders) if given.folders else made)
