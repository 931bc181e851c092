"""The auto-binary field of section 2.2, which models the shapes of regions, for any C classes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from archsim.counting import Array, kernel
from archsim.segmentation.fields.checks import check_classes
from archsim.segmentation.fields.neighbourhoods import (
    check_pair_count,
    neighbours,
    offsets,
    order_of,
)


class Votes(NamedTuple):
    """A prior, for the kernels: each neighbour adds its weight to the bias of its own class."""

    neighbours: Array
    weights: Array
    bias: Array


@dataclass(frozen=True)
class Prior:
    """ln p(class c | the rest) = bias[c] + ½ Σ b over the neighbours of class c, + a constant.

    `b` has an entry for each row of `offsets`. With two classes this is eqs. 6 and 7, and with no
    bias it is their a = −½ Σ b over all neighbours. Beyond the image there are no neighbours.
    """

    b: tuple[float, ...]
    bias: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        vars(self).update(b=tuple(map(float, self.b)), bias=tuple(map(float, self.bias)))
        if not all(map(math.isfinite, (*self.b, *self.bias))):
            raise ValueError("a prior's parameters must be finite")
        check_pair_count(len(self.b))

    @classmethod
    def isotropic(cls, order: int, b: float) -> "Prior":
        """Return the unbiased field in which every neighbour of this order has the same b."""
        return cls((b,) * len(offsets(order)))

    @classmethod
    def binary(cls, a: float, b: Sequence[float]) -> "Prior":
        """Return the field of eq. 7, in which the log odds of class 1 are a + Σ b s."""
        return cls(tuple(b), (0.0, a + math.fsum(b)))

    @property
    def order(self) -> int:
        """The order of the neighbourhood, from 0 to 6."""
        return order_of(len(self.b))

    def votes(self, classes: int) -> Votes:
        """Return this prior as the kernels take it, for so many classes."""
        check_classes(classes)
        if len(self.bias) not in (0, classes):
            raise ValueError(f"the prior has a bias for {len(self.bias)} classes, not {classes}")
        bias = np.array(self.bias or (0,) * classes, np.float64)
        return Votes(neighbours(self.order), np.tile(self.b, 2) / 2, bias)


@kernel
def challenger(
    scores: Array, labels: Array, votes: Votes, i: int, j: int, support: Array
) -> tuple[int, float]:
    """Return the best class but the pixel's own, and ln R: the ratio of eq. 17 in its favour.

    `scores` holds each class's data term, and `support` is left holding its prior term.
    """
    height, width = labels.shape
    for c in range(len(support)):
        support[c] = votes.bias[c]
    for k in range(len(votes.weights)):
        row, column = i + votes.neighbours[k, 0], j + votes.neighbours[k, 1]
        if 0 <= row < height and 0 <= column < width:
            support[labels[row, column]] += votes.weights[k]
    own = labels[i, j]
    rival, best = own, -math.inf
    for c in range(len(support)):
        if c != own:
            score = scores[c, i, j] + support[c]
            if score > best:
                rival, best = c, score
    return rival, best - (scores[own, i, j] + support[own])


@kernel
def _redraw(noise: Array, labels: Array, votes: Votes) -> None:
    support = np.empty(len(noise))
    for i in range(labels.shape[0]):
        for j in range(labels.shape[1]):
            rival, gain = challenger(noise, labels, votes, i, j, support)
            if gain > 0:
                labels[i, j] = rival


def generate_regions(
    prior: Prior, shape: tuple[int, int], classes: int, sweeps: int, rng: np.random.Generator
) -> Array:
    """Return labels of this shape, as bytes, drawn by the field's generative mode (section 2.2).

    This is a Gibbs sampler: from random labels, it redraws every pixel `sweeps` times.
    """
    votes = prior.votes(classes)
    labels = rng.integers(classes, size=shape, dtype=np.uint8)
    for _ in range(sweeps):
        # The best class under Gumbel noise is a draw from eq. 6.
        _redraw(rng.gumbel(size=(classes, *shape)), labels, votes)
    return labels
