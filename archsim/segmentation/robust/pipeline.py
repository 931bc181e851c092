"""From a grey image to its labels: cells first, and then pixels."""

from collections.abc import Sequence

import numpy as np

from archsim.counting import Array
from archsim.segmentation.robust import regions
from archsim.segmentation.robust.boundaries import refined
from archsim.segmentation.robust.clusters import clustered
from archsim.segmentation.robust.greys import by_grey_level
from archsim.segmentation.robust.textures import CELL, Cells, from_patch

MAX_CLASSES = 32  # there is a discriminant for each pair
ROUNDS = 3


def supervised(image: Array, patches: Sequence[Array]) -> Array:
    """Give each pixel the number of the patch whose texture it has."""
    image, *patches = _standardised([image, *patches], by=patches)
    labels = by_grey_level(image, len(patches), patches)
    if labels is not None:
        return labels
    cells = Cells(image)
    scatter = cells.local_scatter()
    textures = [from_patch(patch, scatter) for patch in patches]
    labels = regions.relearned(cells, regions.first_labels(cells, textures), textures, ROUNDS)
    return refined(image, _as_pixels(labels, image), patches)


def unsupervised(image: Array, classes: int) -> Array:
    """Divide an image among at most so many textures, numbered from the darkest."""
    (image,) = _standardised([image], by=[image])
    labels = by_grey_level(image, classes, patches=[])
    if labels is None:
        cell_labels = clustered(Cells(image), classes)
        labels = refined(image, _as_pixels(cell_labels, image), patches=[])
    found = sorted(np.unique(labels), key=lambda k: image[labels == k].mean())
    ranks = np.zeros(classes, np.uint8)
    ranks[found] = range(len(found))
    return np.asarray(ranks[labels])


def _standardised(pictures: Sequence[Array], by: Sequence[Array]) -> list[Array]:
    """Shift and scale alike, so that those in `by` together have mean 0 and deviation 1."""
    mean = np.mean([picture.mean() for picture in by])
    deviation = np.sqrt(np.mean([np.mean((picture - mean) ** 2) for picture in by]))
    farthest = max(np.abs(picture - mean).max() for picture in pictures)
    deviation = max(deviation, 1e-6 * farthest) or 1  # since flat patches have none
    return [((picture - mean) / deviation).astype(np.float32) for picture in pictures]


def _as_pixels(labels: Array, image: Array) -> Array:
    rows, columns = image.shape
    return labels.astype(np.uint8).repeat(CELL, axis=0).repeat(CELL, axis=1)[:rows, :columns]
