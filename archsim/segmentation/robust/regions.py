"""Label cells by linear discriminants, and learn the textures again from the regions found."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from archsim.counting import Array
from archsim.segmentation.robust import potts
from archsim.segmentation.robust.filters import interior, one_hot
from archsim.segmentation.robust.textures import SPREAD_PRIOR, TRUST, Cells, Texture, blend, regular

# The price of a cell's length of boundary, where a typical cell gains 1 from its true class. The
# first is low so that a class that the patches describe badly still gets a foothold.
FIRST_PRICE, PRICE = 0.6, 1.0
STEPS = 50
ANCHOR = 0.15  # the share of a mean that stays with the patch, so that a class cannot wander off
D0, LO, HI = 4, 1, 1
KEEP, KEEPN = 1.5, 0.3


def first_labels(cells: Cells, textures: Sequence[Texture]) -> Array:
    scores = _margins(cells, textures) / FIRST_PRICE
    return potts.shares(scores, np.full_like(scores, 1 / len(scores)), STEPS).argmax(axis=0)


def relearned(
    cells: Cells, labels: Array, textures: Sequence[Texture], rounds: int, anchor: float
) -> Array:
    """Fit each texture to the inside of its region and label again, several times."""
    shares = one_hot(labels, len(textures))
    for _ in range(rounds):
        fitted = [
            _adapted(cells, labels == k, texture, anchor) for k, texture in enumerate(textures)
        ]
        shares = potts.shares(_margins(cells, fitted) / PRICE, shares, STEPS)
        labels = shares.argmax(axis=0)
    return labels


def _adapted(cells: Cells, region: Array, texture: Texture, anchor: float) -> Texture:
    inside = np.flatnonzero(interior(region, 1))
    if not len(inside):
        return texture
    mean, scatter = cells.measured(inside)
    mean = blend(mean + anchor * (texture.mean - mean), len(inside), texture.mean, TRUST)
    scatter = blend(scatter, len(inside), texture.scatter, SPREAD_PRIOR)
    return Texture(mean, scatter + KEEP * texture.scatter, KEEPN * texture.drift)


def _margins(cells: Cells, textures: Sequence[Texture]) -> Array:
    """Score each class against its closest rival, by Fisher's discriminant for that pair.

    A cell at a class's mean scores about ½. None scores more, so no oddity can found a region.
    """
    margins = np.full((len(textures), cells.features.shape[1]), HI / 2, np.float32)
    for (i, a), (j, b) in combinations(enumerate(textures), 2):
        spreads = regular(a.scatter + a.drift), regular(b.scatter + b.drift)
        weights = np.linalg.solve(sum(spreads), a.mean - b.mean)
        weights /= (d2 := weights @ (a.mean - b.mean)) + 1e-9
        # The threshold is as many of its own deviations from one mean as from the other.
        deviations = [np.sqrt(weights @ spread @ weights) + 1e-9 for spread in spreads]
        threshold = np.average([weights @ b.mean, weights @ a.mean], weights=deviations)
        margin = weights.astype(np.float32) @ cells.features - float(threshold)
        margin = margin.clip(-0.5, 0.5) * float(np.clip(np.sqrt(2 * max(d2, 0)) / D0, LO, HI))
        margins[i], margins[j] = np.minimum(margins[i], margin), np.minimum(margins[j], -margin)
    return margins.reshape(-1, *cells.shape)
