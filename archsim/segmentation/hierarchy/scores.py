"""The score of giving any group of a block's quadrants to any class."""

from typing import NamedTuple

import numpy as np

from archsim.counting import Array, Runner, kernel
from archsim.segmentation.hierarchy.exponents import correct, from_pixels, from_scratch, from_terms
from archsim.segmentation.hierarchy.groups import GROUPS
from archsim.segmentation.hierarchy.layout import STEPS, level_terms
from archsim.segmentation.hierarchy.models import Models
from archsim.segmentation.hierarchy.options import Options


class Evidence(NamedTuple):
    """What the decisions in a window rest on."""

    pixels: Array  # read only to adapt
    centred: Array  # read only for blocks smaller than the leaves, and for PL's correction
    terms: Array
    models: Models
    options: Options


async def score(
    runner: Runner, evidence: Evidence, labels: Array, corners: Array, side: int
) -> Array:
    """Return `scores[block, class, group]`, given the labels around each block."""
    _, x, terms, models, options = evidence
    scores, blocks = np.zeros((len(corners), len(x), GROUPS)), (labels, corners, side)
    if options.method == "scratch" or side < options.leaf:
        source = from_scratch if options.method == "scratch" else from_pixels
        await runner.run(source, *blocks, x, options.lags, models.coefficients, scores)
    else:
        level = level_terms(terms, options.window // side).copy()
        await runner.run(from_terms, *blocks, level, STEPS, scores)
    if options.functional == "PL":
        offsets, beta = models.textures.offsets, models.textures.beta[0, 0]
        await runner.run(correct, *blocks, x, offsets, beta, offsets.max(initial=0), scores)
    constants = models.constants[options.stages.index(side)]
    await runner.run(normalise, *blocks, constants, models.scales, scores)
    return scores


@kernel
def normalise(
    labels: Array, corners: Array, side: int, constants: Array, scales: Array, scores: Array
) -> None:
    """Turn exponents into log likelihoods."""
    for block in range(len(corners)):
        cut_below = int(corners[block, 0] + 2 * side > labels.shape[0])
        cut_right = int(corners[block, 1] + 2 * side > labels.shape[1])
        for k in range(len(scales)):
            own, constant = scores[block, k], constants[cut_below, cut_right, k]
            for group in range(GROUPS):
                own[group] = constant[group] - scales[k] * own[group]
