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
    offsets,
    order_of,
    reach,
)

MIN_OUTSIDE = 3  # so that the sum of two labels, each 0, 1 or outside, says what they are


class Frame(NamedTuple):
    """Labels inside a margin of no class, so that a kernel need not test for the image's edge.

    Pixel (i, j) is `cells[origin + i·stride + j]`.
    """

    cells: Array
    origin: int
    stride: int
    width: int
    outside: int  # the label of the margin
    steps: Array  # how many cells away each pair of neighbours is, as far as the margin allows

    @classmethod
    def blank(cls, shape: tuple[int, ...], order: int, classes: int) -> "Frame":
        """Return a frame for labels of this shape, with room for neighbours of this order."""
        height, width = shape
        order = max(order, 1)
        margin = reach(order)
        stride = width + 2 * margin
        outside = max(classes, MIN_OUTSIDE)
        cells = np.full((height + 2 * margin) * stride, outside, np.min_scalar_type(outside))
        return cls(
            cells, margin * stride + margin, stride, width, outside, offsets(order) @ (stride, 1)
        )

    def inside(self, cells: Array) -> Array:
        """Return a view, by row and column, of an array that is laid out as the cells are."""
        margin = self.origin % self.stride
        return cells.reshape(-1, self.stride)[margin:-margin, margin:-margin]


class Votes(NamedTuple):
    """A prior, for the kernels: each neighbour adds its weight to the bias of its own class."""

    weights: Array  # of each pair of neighbours
    bias: Array
    # With two classes: what each pair adds to the log odds of class 1, by the sum of its labels.
    # The first pair's row includes the bias.
    pair_odds: Array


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
        weights = np.array(self.b or (0, 0)) / 2
        # The sums 0 to 6 are of the labels 00, 01, 11, 0 and outside, 1 and outside, and none.
        pair_odds = np.outer(weights, [-2, 0, 2, -1, 1, 0, 0])
        pair_odds[0] += bias[-1] - bias[0]
        return Votes(weights, bias, pair_odds)


@kernel
def prior_odds(cells: Array, at: int, stride: int, pair_odds: Array) -> float:
    """Return eq. 7's log odds of class 1 against class 0. The terms follow `offsets`."""
    up, down = at - stride, at + stride
    odds = pair_odds[0, cells[down] + cells[up]] + pair_odds[1, cells[at + 1] + cells[at - 1]]
    if len(pair_odds) > 2:
        odds += (
            pair_odds[2, cells[down + 1] + cells[up - 1]]
            + pair_odds[3, cells[down - 1] + cells[up + 1]]
        )
        if len(pair_odds) > 4:
            up2, down2 = up - stride, down + stride
            odds += (
                pair_odds[4, cells[down2] + cells[up2]]
                + pair_odds[5, cells[at + 2] + cells[at - 2]]
            )
            if len(pair_odds) > 6:
                odds += (
                    pair_odds[6, cells[down2 + 1] + cells[up2 - 1]]
                    + pair_odds[7, cells[down2 - 1] + cells[up2 + 1]]
                    + pair_odds[8, cells[down + 2] + cells[up - 2]]
                    + pair_odds[9, cells[down - 2] + cells[up + 2]]
                )
            if len(pair_odds) > 10:
                odds += (
                    pair_odds[10, cells[down2 + 2] + cells[up2 - 2]]
                    + pair_odds[11, cells[down2 - 2] + cells[up2 + 2]]
                )
            if len(pair_odds) > 12:
                odds += (
                    pair_odds[12, cells[down2 + stride] + cells[up2 - stride]]
                    + pair_odds[13, cells[at + 3] + cells[at - 3]]
                )
    return odds  # type: ignore[no-any-return]


@kernel
def challenger(
    scores: Array, frame: Frame, votes: Votes, i: int, j: int, support: Array
) -> tuple[int, float]:
    """Return the best class but the pixel's own, and ln R: the ratio of eq. 17 in its favour.

    `scores` holds each class's data term, and `support` is left holding its prior term. It has one
    more entry than the frame's `outside`.
    """
    cells = frame.cells
    at = frame.origin + i * frame.stride + j
    for c in range(len(scores)):
        support[c] = votes.bias[c]
    for k in range(len(votes.weights)):
        step, weight = frame.steps[k], votes.weights[k]
        support[cells[at + step]] += weight
        support[cells[at - step]] += weight
    own = cells[at]
    rival, best = own, -math.inf
    for c in range(len(scores)):
        if c != own:
            score = scores[c, i, j] + support[c]
            if score > best:
                rival, best = c, score
    return rival, best - (scores[own, i, j] + support[own])


@kernel
def _redraw(noise: Array, frame: Frame, votes: Votes) -> None:
    support = np.zeros(frame.outside + 1)
    for i in range(noise.shape[1]):
        for j in range(noise.shape[2]):
            rival, gain = challenger(noise, frame, votes, i, j, support)
            if gain > 0:
                frame.cells[frame.origin + i * frame.stride + j] = rival


def generate_regions(
    prior: Prior, shape: tuple[int, int], classes: int, sweeps: int, rng: np.random.Generator
) -> Array:
    """Return labels of this shape, as bytes, drawn by the field's generative mode (section 2.2).

    This is a Gibbs sampler: from random labels, it redraws every pixel `sweeps` times.
    """
    frame = Frame.blank(shape, prior.order, classes)
    votes = prior.votes(classes)
    labels = frame.inside(frame.cells)
    labels[:] = rng.integers(classes, size=shape, dtype=np.uint8)
    for _ in range(sweeps):
        # The best class under Gumbel noise is a draw from eq. 6.
        _redraw(rng.gumbel(size=(classes, *shape)), frame, votes)
    return labels.astype(np.uint8)
