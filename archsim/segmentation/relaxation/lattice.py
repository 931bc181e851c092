"""One band's labels, and the passes that bring them to rest.

The labels are of pixels, or of blocks that relax as if they were pixels (section 8).
"""

import numpy as np

from archsim.counting import Array
from archsim.segmentation.fields import Band, Prior, reach
from archsim.segmentation.fields.bands import sum_in_row_order
from archsim.segmentation.fields.neighbourhoods import EVERY_PIXEL, Code, codes, neighbours
from archsim.segmentation.relaxation.options import RelaxationOptions
from archsim.segmentation.relaxation.scores import Evidence
from archsim.segmentation.relaxation.sweeps import Rule, Shake, flip, judge, notice_halo, sweep

DIAGONAL = 0.7  # the weight of a block's diagonal neighbours, which are √2 as far


class Lattice:
    """The labels of square blocks of one side. Between calls, their halo is up to date."""

    def __init__(self, evidence: Evidence, options: RelaxationOptions, side: int) -> None:
        self.evidence, self.options, self.side = evidence, options, side
        self.runner, self.peers = evidence.runner, evidence.peers
        self.band = evidence.band.in_blocks(side)
        classes, _, width = evidence.scores.shape
        self.labels = np.zeros((self.band.depth, -(-width // side)), np.uint8)

        # Blocks always weigh eq. 18's data term, which reads no labels.
        self.reads_labels = side == 1 and evidence.order > 0
        prior = block_prior(options.prior, side, options.block_strength)
        prior = options.prior if side == 1 else prior
        order = max(prior.order, evidence.order * self.reads_labels, 1)
        self.rule = Rule(prior.votes(classes), neighbours(order), options.pixels == "boundary")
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
        scores = await self.evidence.in_blocks(self.side)
        rule = Rule(Prior(()).votes(len(scores)), neighbours(0), False)
        await self.runner.run(
            sweep, scores, self.labels, rule, EVERY_PIXEL, self.band.rows, self._all_stale()
        )
        await self.peers.exchange(self.labels, self.band)

    async def start_from(self, coarse: "Lattice") -> None:
        own, side = coarse.labels[coarse.band.own], coarse.side // self.side
        self.labels = enlarged(own, side, self.band, self.labels.shape[1])
        await self.peers.exchange(self.labels, self.band)

    def pixels(self) -> Array:
        """Return a label for each pixel of the band. The halo is left blank."""
        band, width = self.evidence.band, self.evidence.scores.shape[2]
        return enlarged(self.labels[self.band.own], self.side, band, width)

    async def settle(self) -> tuple[int, bool]:
        """Pass until nothing changes, or to the limit. Return the passes, and if that sufficed."""
        stale = self._all_stale()
        for number in range(self.options.max_passes):
            changes = await self.peers.total(await self._pass(stale))
            if number < self.options.refits and (changes or number == 0):
                await self.refit()
                stale = self._all_stale()
            elif not changes:
                return number + 1, True
        return self.options.max_passes, False

    async def refit(self) -> None:
        pixels = self.pixels()
        await self.peers.exchange(pixels, self.evidence.band)
        await self.evidence.refit(pixels)

    async def _pass(self, stale: Array) -> int:
        run, labels, band = self.runner.run, self.labels, self.band
        scores, rows = await self.evidence.in_blocks(self.side), band.rows
        changes = 0
        for code in self.codes:
            if self.reads_labels:
                await self.evidence.refresh(labels, code, stale)
            changes += await run(sweep, scores, labels, self.rule, code, rows, stale)
            if not band.is_whole:
                before = labels.copy()
                await self.peers.exchange(labels, band)
                await run(notice_halo, before, labels, self.rule.readers, code, rows, stale)
        return changes

    async def perturb(self, shake: Shake) -> int:
        """Flip the pixels that are close to a tie, and return how many there were in all."""
        scores, before = self.evidence.scores, self.labels.copy()
        flips = await self.runner.run(
            flip, scores, before, self.rule, shake, self.band.rows, self.labels
        )
        await self.peers.exchange(self.labels, self.band)
        return await self.peers.total(flips)

    async def pseudo_likelihood(self) -> float:
        """Return the logarithm of the product in step 4 of section 4.4, over the whole image."""
        band, scores = self.band, await self.evidence.likelihoods(self.labels)
        arguments = judge, scores, self.labels, self.rule.votes
        total = await sum_in_row_order(self.runner, band, self.peers, band.height, (1,), *arguments)
        return float(total[0, 0])

    def _all_stale(self) -> Array:
        return np.ones(self.labels.shape, bool)


def block_prior(prior: Prior, side: int, strength: float) -> Prior:
    """Return a prior in which a boundary costs by its length, and a bias counts by area."""
    b = strength * side
    return Prior((b, b, DIAGONAL * b, DIAGONAL * b), tuple(side**2 * a for a in prior.bias))


def enlarged(blocks: Array, side: int, band: Band, width: int) -> Array:
    """Spread the labels of a band's own blocks over its own rows. The halo is left blank."""
    labels = np.zeros((band.depth, width), np.uint8)
    rows, columns = np.arange(band.stop - band.start) // side, np.arange(width) // side
    labels[band.own] = blocks[:, columns][rows]
    return labels
