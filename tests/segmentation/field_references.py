"""The paper's parameters, and its models written with dense matrices and plain loops."""

import numpy as np

from archsim.segmentation import scenes
from archsim.segmentation.fields import Field, Prior

FIG_8 = [Field(-20, 40**2), Field(20, 40**2)]
FIG_10 = [Field(128, 100, [0.3, -0.1]), Field(128, 100, [-0.1, 0.3])]
FIG_10_PRIOR = Prior.binary(-4.6, (2, 2, 0.3, 0.3))
GRASS = Field(158, 32, [0.0339, 0.462, 0, -0.0036])
EARTH = Field(150.9, 136.3, [0.0142, 0.483, -0.00164, -0.00123])
MPL_GRASS = Field(157, 27.7, [0.263, 0.433, -0.078, -0.116])
MPL_EARTH = Field(151.2, 59.1, [0.451, 0.537, -0.233, -0.249])


def random_field(order, rng):
    beta = rng.uniform(-1, 1, (0, 2, 4, 6, 10, 12, 14)[order])
    return Field(rng.uniform(-1, 1), rng.uniform(1, 2), beta / (0.3 + 2.2 * np.abs(beta).sum()))


def adjacency(weights, shape, torus=False):
    """Return the matrix that holds each pair of neighbours' weight, in raster order."""
    matrix = np.zeros(shape + shape)
    for weight, offset in zip(weights, Field(0, 1, weights).offsets, strict=True):
        for here in np.ndindex(shape):
            for there in here + offset, here - offset:
                if torus or (there % shape == there).all():
                    matrix[here][tuple(there % shape)] += weight
    return matrix.reshape(np.prod(shape), -1)


def interactions(field, shape, torus=False):
    """Return the matrix B of eq. 5a."""
    return np.eye(np.prod(shape)) - adjacency(field.beta, shape, torus)


def log_prior(labels, prior):
    """Return ln p(S) up to a constant: the biases, and b/2 for each pair of like neighbours."""
    s = labels.ravel()
    bias = np.array(prior.bias)[s].sum() if prior.bias else 0
    return bias + (adjacency(prior.b, labels.shape) * (s[:, None] == s)).sum() / 4


def sinusoid_scene(fields, seed, side=64):
    rng = np.random.default_rng(seed)
    truth = scenes.sinusoid((side, side), phase=rng.uniform(0, 2 * np.pi))
    return scenes.compose(truth, fields, rng), truth
