"""The data terms that a relaxation weighs against its prior, kept current as it runs.

They can be summed over blocks (section 8). Seaming (section 4.5) restricts them, so that where
windows meet only the classes that those windows found compete.
"""

import math
from typing import NamedTuple

import numpy as np

from archsim.counting import Array, Runner, directly, kernel
from archsim.segmentation.fields import Band, Peers, missing, reach
from archsim.segmentation.fields.adaptation import adapt
from archsim.segmentation.fields.bands import Rows
from archsim.segmentation.fields.conditionals import Scorer, noise, score_rows
from archsim.segmentation.fields.neighbourhoods import EVERY_PIXEL, Code, order_of
from archsim.segmentation.fields.textures import Textures, centre
from archsim.segmentation.relaxation.options import RelaxationOptions
from archsim.segmentation.relaxation.sweeps import UNSCORED

FORMS = {
    "same-class": missing.SAME_CLASS,
    "true-conditional": missing.TRUE_CONDITIONAL,
    "energy": missing.ENERGY,
}
_NO_SCORER = Scorer(np.empty((0, 0)), np.empty((0, 2), int), np.empty(0, int), np.empty((0, 0)))


class _Seams(NamedTuple):
    found: Array  # [window row, window column, class]: whether that window holds that class
    window: int


class DataTerms:
    """A fixed score for each class, row and column of one band."""

    order = 0  # of the neighbourhood whose labels a pixel's scores depend on
    scorer = _NO_SCORER  # of the pixels that are left `UNSCORED`

    def __init__(self, runner: Runner, scores: Array, band: Band, peers: Peers) -> None:
        self.runner = runner
        self.scores = scores
        self.band = band
        self.peers = peers
        self._sums = {1: scores}  # by the side of the blocks
        self._seams: _Seams | None = None

    async def in_blocks(self, side: int) -> Array:
        """Return the scores summed over blocks, each level from the one below."""
        if side not in self._sums:
            fine = await self.in_blocks(side // 2)
            classes, _, fine_width = fine.shape
            band = self.band.in_blocks(side)
            sums = np.zeros((classes, band.depth, math.ceil(fine_width / 2)))
            rows = self.band.in_blocks(side // 2).rows
            with self.runner.phase("blocks"):
                await self.runner.run(sum_quadrants, fine, rows, band.rows.first, sums)
            self._sums[side] = sums
        return self._sums[side]

    async def seam(self, labels: Array, window: int) -> None:
        """From now on, allow at each pixel only the classes that the nearest windows hold."""
        with self.runner.phase("seam"):
            found = await classes_in_windows(
                self.runner, labels, len(self.scores), window, self.band, self.peers
            )
        self._seams = _Seams(found, window)
        await self._scores_changed()

    async def _scores_changed(self) -> None:
        self._sums = {1: self.scores}
        if self._seams:
            with self.runner.phase("seam"):
                await self.runner.run(rule_out, *self._seams, self.band.rows, self.scores)

    async def refresh(self, labels: Array, code: Code, stale: Array) -> None:
        """Bring the scores of a code's stale pixels up to date with the labels."""

    async def refit(self, labels: Array) -> None:
        """Adapt the models behind the scores to the labels."""

    async def likelihoods(self, labels: Array) -> Array:
        """Return the scores that a labelling's pseudo-likelihood is summed from."""
        return self.scores


class TextureDataTerms(DataTerms):
    """The scores of an image under Gaussian fields. They start as eq. 18's, whatever the form."""

    def __init__(
        self,
        runner: Runner,
        image: Array,
        textures: Textures,
        options: RelaxationOptions,
        band: Band,
        peers: Peers,
    ) -> None:
        self.image = image
        self.textures = textures
        self.law = noise(options.degrees)
        self.x = np.empty((len(textures.pairs), *image.shape))  # centred, if labels are read
        super().__init__(runner, np.zeros(self.x.shape), band, peers)
        self.form = FORMS.get(options.data_term)
        self.order = 0 if self.form is None else order_of(len(textures.offsets))
        far = 2 * reach(self.order) if self.form == missing.TRUE_CONDITIONAL else 0
        self.covariances = np.zeros((*textures.variance.shape, far + 1, 2 * far + 1))

    def score_on_demand(self) -> None:
        """Leave each pixel to be scored when a sweep of the boundary first tests it."""
        self.scores.fill(UNSCORED)
        self.scorer = directly(Scorer.of, self.image, self.textures)

    async def score(self, refitted: bool = False) -> None:
        """Score every pixel."""
        rows = self.band.rows
        with self.runner.phase("data"):
            await score_rows(
                self.runner,
                self.image,
                self.textures,
                self.law,
                rows,
                self.scores,
                refitted=refitted,
            )
            if self.form is not None:
                await self.runner.run(centre, self.image, self.textures, rows.top, self.x)
            if self.form == missing.TRUE_CONDITIONAL:
                self.covariances.fill(0)
                await self.runner.run(
                    missing.integrate_covariances, self.textures, self.covariances
                )
        await self._scores_changed()

    async def refresh(self, labels: Array, code: Code, stale: Array) -> None:
        """Score a code's stale pixels again, if this data term reads the labels."""
        if self.form is not None:
            await self._rescore(self.form, labels, code, stale, self.scores)

    async def refit(self, labels: Array) -> None:
        """Refit the fields to the labels, and score every pixel again."""
        with self.runner.phase("adapt"):
            await adapt(self.runner, self.image, labels, self.textures, self.band, self.peers)
        await self.score(refitted=True)

    async def likelihoods(self, labels: Array) -> Array:
        """Return each pixel's log likelihood under each class, given these labels."""
        if self.form is None:
            return self.scores
        # The terms of eq. 20 are not likelihoods: summed, they count each pair of pixels twice.
        form = missing.SAME_CLASS if self.form == missing.ENERGY else self.form
        scores = np.zeros(self.scores.shape)
        await self._rescore(form, labels, EVERY_PIXEL, np.ones(labels.shape, bool), scores)
        return scores

    async def _rescore(
        self, form: int, labels: Array, code: Code, stale: Array, scores: Array
    ) -> None:
        model = missing.Conditioning(form, self.textures, self.law, self.covariances)
        with self.runner.phase("data"):
            await self.runner.run(
                missing.rescore, self.x, labels, model, code, self.band.rows, stale, scores
            )


async def classes_in_windows(
    runner: Runner, labels: Array, classes: int, window: int, band: Band, peers: Peers
) -> Array:
    """Return which classes each window of the whole image holds."""
    grid = math.ceil(band.height / window), math.ceil(labels.shape[1] / window)
    found = np.zeros((*grid, classes), np.uint8)
    await peers.take_sums(found)
    await runner.run(find_classes, labels, window, band.rows, found)
    await peers.pass_sums(found)
    return found


@kernel
def find_classes(labels: Array, window: int, rows: Rows, found: Array) -> None:
    """Mark in `found` the class of each pixel, under its window."""
    width = labels.shape[1]
    for i in range(rows.first, rows.last):
        row, windows = labels[i], found[(rows.top + i) // window]
        for across in range(len(windows)):
            present = windows[across]
            left = across * window
            right = min(left + window, width)
            last = -1
            for j in range(left, right):
                if row[j] != last:
                    last = row[j]
                    present[last] = 1


@kernel
def rule_out(found: Array, window: int, rows: Rows, scores: Array) -> None:
    """Forbid at each pixel the classes in none of the windows round the nearest window corner."""
    for i in range(rows.first, rows.last):
        corner = (rows.top + i + window // 2) // window
        above, below = found[max(corner - 1, 0)], found[min(corner, len(found) - 1)]
        for corner in range(len(above) + 1):
            left, right = max(corner - 1, 0), min(corner, len(above) - 1)
            start = corner * window - window // 2
            stop = min(start + window, scores.shape[2])
            for c in range(len(scores)):
                if not (above[left, c] or above[right, c] or below[left, c] or below[right, c]):
                    row = scores[c, i]
                    for j in range(max(start, 0), stop):
                        row[j] = -math.inf


@kernel
def sum_quadrants(fine: Array, rows: Rows, first: int, coarse: Array) -> None:
    """Sum each 2x2 block of these rows into `coarse`, from its row `first` on."""
    width = fine.shape[2]
    whole = width >> 1  # blocks
    for c in range(len(fine)):
        for i in range(rows.first, rows.last, 2):
            upper, sums = fine[c, i], coarse[c, first + ((i - rows.first) >> 1)]
            if i + 1 == rows.last:
                for j in range(width):
                    sums[j >> 1] += upper[j]
                continue
            lower = fine[c, i + 1]
            for block in range(whole):
                j = block + block
                sums[block] = upper[j] + upper[j + 1] + lower[j] + lower[j + 1]
            if width & 1:
                sums[whole] = upper[width - 1] + lower[width - 1]
