"""One band's labels, and the passes that bring them to rest.

The labels are of pixels, or of blocks that relax as if they were pixels (section 8).
"""

import math
from typing import NamedTuple

import numpy as np

from archsim.counting import Array
from archsim.segmentation.fields import Band, Prior, reach
from archsim.segmentation.fields.bands import sum_in_row_order
from archsim.segmentation.fields.neighbourhoods import EVERY_PIXEL, Code, codes, neighbours
from archsim.segmentation.relaxation.data_terms import DataTerms
from archsim.segmentation.relaxation.options import RelaxationOptions
from archsim.segmentation.relaxation.sweeps import Rule, Shake, flip, judge, notice_halo, sweep

DIAGONAL = 0.7  # the weight of a block's diagonal neighbours, which are √2 as far


class Outcome(NamedTuple):
    """How many passes a stage took, and whether the last of them changed nothing."""

    passes: int
    converged: bool


class Lattice:
    """The labels of square blocks of one side. Between calls, their halo is up to date."""

    def __init__(self, data: DataTerms, options: RelaxationOptions, side: int) -> None:
        self.data = data
        self.options = options
        self.side = side
        self.runner = data.runner
        self.peers = data.peers
        self.band = data.band.in_blocks(side)
        classes, _, self.image_width = data.scores.shape
        self.labels = np.zeros((self.band.depth, math.ceil(self.image_width / side)), np.uint8)

        prior = options.prior
        if side > 1:
            prior = block_prior(prior, side, options.block_strength)
        # Blocks always weigh eq. 18's data term, which reads no labels.
        self.reads_labels = side == 1 and data.order > 0
        order = max(prior.order, 1)
        if self.reads_labels:
            order = max(order, data.order)
        boundary_only = options.pixels == "boundary"
        self.rule = Rule(prior.votes(classes), neighbours(order), boundary_only)
        self.codes = codes(order) if options.schedule == "coded" else self._raster(reach(order))

    def _raster(self, reach: int) -> list[Code]:
        """Return codes that, one after another, act as a scan along each row in turn."""
        if not self.reads_labels:
            return [EVERY_PIXEL]
        # Scores must be refreshed between neighbours: a slanted front keeps their order.
        height, width = self.labels.shape
        fronts = width + (reach + 1) * (height - 1)
        return [Code(number, fronts, reach + 1) for number in range(fronts)]

    async def start_from_data(self) -> None:
        """Give each block its likeliest class, with no prior (Fig. 10b)."""
        scores = await self.data.in_blocks(self.side)
        rule = Rule(Prior(()).votes(len(scores)), neighbours(0), boundary_only=False)
        await self.runner.run(
            sweep, scores, self.labels, rule, EVERY_PIXEL, self.band.rows, self._all_stale()
        )
        await self.peers.exchange(self.labels, self.band)

    async def start_from(self, coarse: "Lattice") -> None:
        """Give each block the label of the larger block that it is in."""
        blocks = coarse.labels[coarse.band.own]
        self.labels = enlarged(blocks, coarse.side // self.side, self.band, self.labels.shape[1])
        await self.peers.exchange(self.labels, self.band)

    def pixels(self) -> Array:
        """Return a label for each pixel of the band. The halo is left blank."""
        return enlarged(self.labels[self.band.own], self.side, self.data.band, self.image_width)

    async def settle(self) -> Outcome:
        """Make passes until nothing changes, or up to the limit."""
        stale = self._all_stale()
        for number in range(self.options.max_passes):
            changes = await self.peers.total(await self._pass(stale))
            if number < self.options.refits and (changes or number == 0):
                await self.refit()
                stale = self._all_stale()
            elif not changes:
                return Outcome(number + 1, converged=True)
        return Outcome(self.options.max_passes, converged=False)

    async def refit(self) -> None:
        """Adapt the classes to the present labels."""
        pixels = self.pixels()
        await self.peers.exchange(pixels, self.data.band)
        await self.data.refit(pixels)

    async def _pass(self, stale: Array) -> int:
        """Sweep each code in turn, and return how many of this band's labels changed."""
        scores = await self.data.in_blocks(self.side)
        labels = self.labels
        rows = self.band.rows
        changes = 0
        for code in self.codes:
            if self.reads_labels:
                await self.data.refresh(labels, code, stale)
            changes += await self.runner.run(sweep, scores, labels, self.rule, code, rows, stale)
            if not self.band.is_whole:
                before = labels.copy()
                await self.peers.exchange(labels, self.band)
                readers = self.rule.readers
                await self.runner.run(notice_halo, before, labels, readers, code, rows, stale)
        return changes

    async def perturb(self, shake: Shake) -> int:
        """Flip the pixels that are close to a tie, and return how many there were in all."""
        before = self.labels.copy()
        flips = await self.runner.run(
            flip, self.data.scores, before, self.rule, shake, self.band.rows, self.labels
        )
        await self.peers.exchange(self.labels, self.band)
        return await self.peers.total(flips)

    async def pseudo_likelihood(self) -> float:
        """Return the logarithm of the product in step 4 of section 4.4, over the whole image."""
        scores = await self.data.likelihoods(self.labels)
        total = await sum_in_row_order(
            self.runner,
            self.band,
            self.peers,
            tile=self.band.height,
            shape=(1,),
            summer=judge,
            args=(scores, self.labels, self.rule.votes),
        )
        return float(total.item())

    def _all_stale(self) -> Array:
        return np.ones(self.labels.shape, bool)


def block_prior(prior: Prior, side: int, strength: float) -> Prior:
    """Return a prior in which a boundary costs by its length, and a bias counts by area."""
    b = strength * side
    return Prior((b, b, DIAGONAL * b, DIAGONAL * b), tuple(side**2 * a for a in prior.bias))


def enlarged(blocks: Array, side: int, band: Band, width: int) -> Array:
    """Spread the labels of a band's own blocks over its own rows. The halo is left blank."""
    labels = np.zeros((band.depth, width), np.uint8)
    rows = np.arange(band.stop - band.start) // side
    columns = np.arange(width) // side
    labels[band.own] = blocks[:, columns][rows]
    return labels
