"""Grey levels as the kernels take them."""

import numpy as np

from archsim.counting import Array, Runner, directly, kernel
from archsim.segmentation.fields import as_image, as_pixels
from archsim.segmentation.mesh.model import LEVELS


@kernel
def round_to_bytes(image: Array, levels: Array) -> None:
    """Set each level to the nearest that a byte holds."""
    width = image.shape[1]
    for m in range(len(image)):
        greys, row = image[m], levels[m]
        for n in range(width):
            grey = greys[n]
            if grey < 0.0:
                row[n] = 0
            elif grey > LEVELS - 1:
                row[n] = LEVELS - 1
            else:
                row[n] = round(grey)


async def to_levels(runner: Runner, image: Array) -> Array:
    """Do `quantise` on a runner. An image of bytes needs no work."""
    pixels = as_pixels(image)
    if pixels.dtype == np.uint8:
        return pixels
    levels = np.empty(pixels.shape, np.uint8)
    with runner.phase("quantise"):
        await runner.run(round_to_bytes, pixels, levels)
    return levels


def quantise(image: Array) -> Array:
    """Round an image on the scale 0-255 to the bytes that the kernels take, clipping the rest."""
    return directly(to_levels, as_image(image))


def check_levels(levels: Array) -> None:
    """Refuse anything but rows and columns of bytes."""
    if levels.dtype != np.uint8 or levels.ndim != 2 or not levels.size:
        raise ValueError(
            "levels are rows and columns of bytes, as `quantise` returns,"
            f" not {levels.dtype} of shape {levels.shape}"
        )


def equalise(image: Array, regions: Array | None = None) -> Array:
    """Return bytes with a flat histogram, over the image or within each of its labelled regions.

    Equal pixels are ranked in a fixed random order. Mapping them all to one level would leave a
    comb in the histogram, from which a texture can be recognised with no context at all.
    """
    values = as_image(image)
    regions = np.zeros(values.shape, np.uint8) if regions is None else regions
    if regions.shape != values.shape:
        raise ValueError(f"the regions have shape {regions.shape}, the image {values.shape}")
    ties = np.random.default_rng(0).random(values.shape)
    levels = np.empty(values.shape, np.uint8)
    for region in np.unique(regions):
        inside = regions == region
        ranks = np.lexsort((ties[inside], values[inside])).argsort()
        levels[inside] = ranks * LEVELS // len(ranks)
    return levels
