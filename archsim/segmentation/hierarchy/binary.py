"""Textures of zeros and ones, from the auto-binary field, on the same ring (section 3.3.4).

Eq. 16 for such a field is Q = bias Σ y + Σ b (y − ½)(y' − ½), over pixels and pairs of neighbours.
Put x = y − μ. As x has only two values it is linear in x², so Q is a quadratic form like eq. 9.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from archsim.segmentation.fields import Field, Prior, offsets, reach
from archsim.segmentation.hierarchy.groups import pieces
from archsim.segmentation.hierarchy.layout import DIAGONAL
from archsim.segmentation.hierarchy.models import Models, gaussian_models
from archsim.segmentation.hierarchy.options import Options

ROWS = 40  # of the helix: half to forget its start, half to measure


def binary_models(textures: Sequence[Prior], shape: tuple[int, int], options: Options) -> Models:
    """Prepare auto-binary textures for a window. This is set-up, and is not counted."""
    fields, diagonals, rates = [], [], []
    for texture in textures:
        log_partition, density = bulk(texture)
        # A missing neighbour stands at μ, so that is the density; but at ½ itself x² is constant.
        mu = (math.floor(32 * density) + 0.5) / 32
        bias, coupling = _bias(texture), sum(texture.b)
        per_square = (bias + 2 * coupling * (mu - 0.5)) / (1 - 2 * mu)
        per_pixel = bias * mu + coupling * (mu - 0.5) ** 2 - per_square * mu * (1 - mu)
        fields.append(Field(mu, 1, texture.b))
        diagonals.append((-2 * per_square, -4 * per_square))
        rates.append(per_pixel - log_partition)
    models = gaussian_models(fields, shape, options)
    models.coefficients[:, DIAGONAL : DIAGONAL + 2] = diagonals
    rectangles, shares = pieces(options.stages, shape)
    areas = shares @ rectangles.prod(axis=1)
    return models._replace(constants=areas[..., None, :] * np.array(rates)[:, None])


def _bias(texture: Prior) -> float:
    zero, one = texture.votes(2).bias
    return float(one - zero)


@lru_cache(maxsize=32)
def bulk(texture: Prior) -> tuple[float, float]:
    """Return eq. 15's −ln h for each pixel of a large region, and about what share are ones.

    Neither has a closed form. A transfer matrix sums over every image on a narrow helix, whose
    state is the latest pixels, back to the farthest neighbour, with the newest in the lowest bit.
    """
    width = 13 if reach(texture.order) == 1 else 7 if reach(texture.order) == 2 else 6
    distances = offsets(texture.order) @ (width, 1)
    states = np.arange(1 << distances.max(initial=1))
    pull = ((states[:, None] >> distances - 1 & 1) - 0.5) @ np.array(texture.b, float)
    gains = np.stack([-pull / 2, pull / 2 + _bias(texture)], axis=1)
    weights, chances, growth = np.exp(gains - gains.max()), np.ones(len(states)), []
    for _ in range(ROWS * width):
        chances = (chances[:, None] * weights).reshape(2, -1).sum(axis=0)
        growth.append(chances.sum())
        chances /= growth[-1]
    log_partition = np.log(growth[len(growth) // 2 :]).mean() + gains.max()
    return float(log_partition), float(chances[len(states) // 2 :].sum())
