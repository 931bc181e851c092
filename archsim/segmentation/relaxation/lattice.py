"""One band's labels, and the passes that bring them to rest.

The labels are of pixels, or of blocks that relax as if they were pixels (section 8).
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from archsim.counting import Array, Runner
from archsim.segmentation.fields import Prior, reach
from archsim.segmentation.fields.bands import sum_in_row_order
from archsim.segmentation.fields.neighbourhoods import EVERY_PIXEL, Code, codes
from archsim.segmentation.fields.regions import Frame
from archsim.segmentation.relaxation.data_terms import DataTerms
from archsim.segmentation.relaxation.options import RelaxationOptions
from archsim.segmentation.relaxation.sweeps import (
    Rule,
    Shake,
    Stale,
    choose_likeliest,
    enlarge,
    flip,
    judge,
    mark_boundary,
    mark_dissenters,
    mark_near_boundary,
    notice_halo,
    sweep,
)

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
        self.shape = self.band.depth, math.ceil(self.image_width / side)

        prior = options.prior
        if side > 1:
            prior = block_prior(prior, side, options.block_strength)
        # Blocks always weigh eq. 18's data term, which reads no labels.
        self.reads_labels = side == 1 and data.order > 0
        order = max(prior.order, 1)
        if self.reads_labels:
            order = max(order, data.order)
        self.blank_frame = partial(Frame.blank, self.shape, order, classes)
        self.frame = self.blank_frame()
        self.codes = codes(order) if options.schedule == "coded" else self._raster(reach(order))
        self.rule = Rule(
            votes=prior.votes(classes),
            reach=reach(order),
            codes=len(self.codes),
            boundary_only=options.pixels == "boundary",
            support=np.zeros(self.frame.outside + 1),
        )
        self.known_odds = np.empty(len(self.frame.cells))
        self.stale: Stale | None = None  # until the first pass

    @property
    def labels(self) -> Array:
        """The frame's labels by row and column, as a view."""
        return self.frame.inside(self.frame.cells)

    def _raster(self, reach: int) -> list[Code]:
        """Return codes that, one after another, act as a scan along each row in turn."""
        if not self.reads_labels:
            return [EVERY_PIXEL]
        # Scores must be refreshed between neighbours: a slanted front keeps their order.
        height, width = self.shape
        fronts = width + (reach + 1) * (height - 1)
        return [Code(number, fronts, reach + 1) for number in range(fronts)]

    async def start_from_data(self) -> None:
        """Give each block its likeliest class, with no prior (Fig. 10b)."""
        scores = await self.data.in_blocks(self.side)
        await self.runner.run(choose_likeliest, scores, self.band.rows, self.labels)
        await self.peers.exchange(self.labels, self.band)

    async def start_from(self, coarse: "Lattice") -> None:
        """Give each block the label of the larger block that it is in."""
        blocks = coarse.labels[coarse.band.own]
        await self.runner.run(enlarge, blocks, coarse.side // self.side, self.labels[self.band.own])
        await self.peers.exchange(self.labels, self.band)
        if len(self.data.scores) == 2 and not self.reads_labels and not self.rule.boundary_only:
            self.stale = await self._screen()

    async def _screen(self) -> Stale:
        """Return the pixels that need a full test, when the labels are of two classes and smooth.

        Inside a region the prior odds are a constant, so one comparison clears most pixels.
        """
        frame = self.frame
        margin = self.rule.reach
        flags = np.ones(len(frame.cells), bool)
        frame.inside(flags)[margin:-margin, margin:-margin] = False  # the edge lacks neighbours
        scores = await self.data.in_blocks(self.side)
        await self.runner.run(mark_near_boundary, frame, flags)
        await self.runner.run(
            mark_dissenters, scores, frame, self.rule.votes, self.band.rows, flags
        )
        return Stale(flags, np.full(self.band.depth, self.rule.codes))

    async def pixels(self, runner: Runner) -> Array:
        """Return a label for each pixel of the band. The halo is left blank."""
        band = self.data.band
        pixels = np.zeros((band.depth, self.image_width), np.uint8)
        await runner.run(enlarge, self.labels[self.band.own], self.side, pixels[band.own])
        return pixels

    async def settle(self) -> Outcome:
        """Make passes until nothing changes, or up to the limit."""
        for number in range(self.options.max_passes):
            changes = await self.peers.total(await self._pass())
            if number < self.options.refits and (changes or number == 0):
                await self.refit()
            elif not changes:
                return Outcome(number + 1, converged=True)
        return Outcome(self.options.max_passes, converged=False)

    async def refit(self) -> None:
        """Adapt the classes to the present labels."""
        pixels = self.labels
        if self.side > 1:
            pixels = await self.pixels(self.runner)
            await self.peers.exchange(pixels, self.data.band)
        await self.data.refit(pixels)
        self.stale = None

    async def _pass(self) -> int:
        """Sweep each code in turn, and return how many of this band's labels changed."""
        scores = await self.data.in_blocks(self.side)
        stale = await self._stale()
        frame = self.frame
        labels = self.labels
        rows = self.band.rows
        changes = 0
        for code in self.codes:
            if self.reads_labels:
                await self.data.refresh(labels, code, frame.inside(stale.pixels))
            changes += await self.runner.run(
                sweep, scores, self.data.scorer, frame, self.rule, code, rows, stale
            )
            if not self.band.is_whole:
                before = frame.cells.copy()  # of which only the last halo received is read
                await self.peers.exchange(labels, self.band)
                await self.runner.run(notice_halo, before, frame, self.rule, code, rows, stale)
        return changes

    async def perturb(self, shake: Shake) -> int:
        """Flip the pixels that are close to a tie, and return how many there were in all.

        The new labels are in a new frame, so any earlier view of `labels` keeps the old ones.
        `pseudo_likelihood` must have been called on those.
        """
        rows, stale = self.band.rows, await self._stale()
        before = self.frame
        self.frame = self.blank_frame()
        scores, after = self.data.scores, self.frame.cells
        flips = await self.runner.run(
            flip, scores, self.known_odds, before, self.rule, shake, rows, after, stale
        )
        if not self.band.is_whole:
            await self.peers.exchange(self.labels, self.band)
            await self.runner.run(
                notice_halo, before.cells, self.frame, self.rule, EVERY_PIXEL, rows, stale
            )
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
            args=(scores, self.frame, self.rule, self.known_odds),
        )
        return float(total.item())

    async def _stale(self) -> Stale:
        """Return the pixels to test. Under new scores, they are all those that the rule covers."""
        if self.stale is None:
            height, _ = self.shape
            cells = len(self.frame.cells)
            if self.rule.boundary_only:
                self.stale = Stale(np.zeros(cells, bool), np.zeros(height, np.int64))
                await self.runner.run(mark_boundary, self.frame, self.rule.codes, self.stale)
            else:
                self.stale = Stale(np.ones(cells, bool), np.full(height, self.rule.codes))
        return self.stale


def block_prior(prior: Prior, side: int, strength: float) -> Prior:
    """Return a prior in which a boundary costs by its length, and a bias counts by area."""
    b = strength * side
    return Prior((b, b, DIAGONAL * b, DIAGONAL * b), tuple(side**2 * a for a in prior.bias))
