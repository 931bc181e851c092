"""Label cells by linear discriminants, and learn the textures again from the regions found."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from archsim.counting import Array
from archsim.segmentation.robust import potts
from archsim.segmentation.robust.filters import interior, one_hot
from archsim.segmentation.robust.textures import FEW_CELLS, Cells, TextureModel, blend, regular

# The price of a cell's length of boundary, where a typical cell gains 1 from its true class. The
# first is low so that a class that its patch describes badly still gets a foothold.
FIRST_PRICE, PRICE = 0.6, 1.0
STEPS = 50
DISTINCT = 4  # deviations between two textures, past which a cell gains more than 1, and up to 2
SCATTER_PRIOR = 200  # a region of so many cells counts for as much as the scatter assumed before


def first_labels(cells: Cells, textures: Sequence[TextureModel]) -> Array:
    """Return a label for each cell, from textures that were measured on their patches alone."""
    scores = _margins(cells, textures) / FIRST_PRICE
    shares = potts.shares(scores, np.full_like(scores, 1 / len(scores)), STEPS)
    return np.asarray(shares.argmax(axis=0))


def relearned(cells: Cells, labels: Array, textures: Sequence[TextureModel], rounds: int) -> Array:
    """Fit each texture to the inside of its region and label again, several times."""
    shares = one_hot(labels, len(textures))
    for _ in range(rounds):
        fitted = [_adapted(cells, labels == k, texture) for k, texture in enumerate(textures)]
        shares = potts.shares(_margins(cells, fitted) / PRICE, shares, STEPS)
        labels = shares.argmax(axis=0)
    return labels


def _adapted(cells: Cells, region: Array, texture: TextureModel) -> TextureModel:
    inside = np.flatnonzero(interior(region, 1))
    if not len(inside):
        return texture
    mean, scatter = cells.measured(inside)
    mean = blend(mean, len(inside), texture.mean, FEW_CELLS)
    scatter = blend(scatter, len(inside), texture.scatter, SCATTER_PRIOR)
    # The first scatter stays in whole, or a discriminant could fit the mistakes in the labels.
    # Less drift is left to allow for, now that the mean is the image's own.
    return TextureModel(mean, scatter + texture.scatter, texture.drift / 4)


def _margins(cells: Cells, textures: Sequence[TextureModel]) -> Array:
    """Score each class against its closest rival, by Fisher's discriminant for that pair.

    No cell scores more than one at the class's mean does, so that an oddity cannot found a region.
    """
    margins = np.ones((len(textures), cells.features.shape[1]), np.float32)
    for (i, a), (j, b) in combinations(enumerate(textures), 2):
        spreads = regular(a.scatter + a.drift), regular(b.scatter + b.drift)
        weights = np.linalg.solve(np.mean(spreads, axis=0), a.mean - b.mean)
        gap = float(weights @ (a.mean - b.mean)) + 1e-9  # the squared Mahalanobis distance
        # The threshold is as many of its own deviations from one mean as from the other.
        deviations = [np.sqrt(weights @ spread @ weights) + 1e-9 for spread in spreads]
        threshold = float(np.average([weights @ b.mean, weights @ a.mean], weights=deviations))
        margin = (weights.astype(np.float32) @ cells.features - threshold) / gap
        margin = margin.clip(-0.5, 0.5) * min(max(gap**0.5 / DISTINCT, 1), 2)
        margins[i] = np.minimum(margins[i], margin)
        margins[j] = np.minimum(margins[j], -margin)
    return margins.reshape(-1, *cells.shape)
