"""Bands that talk only through `Peers` reach the one-processor answer, bit for bit."""

import asyncio
import contextlib
from collections import defaultdict

import numpy as np
import pytest
from segmentation.field_references import EARTH, FIG_10, FIG_10_PRIOR, GRASS

from archsim.counting import directly
from archsim.segmentation import scenes
from archsim.segmentation.fields import Band, Field, Peers, Prior
from archsim.segmentation.relaxation import RelaxationOptions, relax


class Processor(Peers):
    """A runner in a chain, with a queue to and from the band on each side."""

    def __init__(self, rank, count, queues):
        self.rank, self.queues = rank, queues
        self.above, self.below = rank > 0, rank < count - 1

    async def run(self, kernel, *args):
        return kernel(*args)

    def phase(self, name):
        return contextlib.nullcontext()

    def send(self, step, array):
        self.queues[self.rank, self.rank + step].put_nowait(array.copy())

    async def receive(self, step):
        return await self.queues[self.rank + step, self.rank].get()

    async def exchange(self, labels, band):
        own = labels[band.own]
        if self.above:
            self.send(-1, own[: band.halo])
        if self.below:
            self.send(1, own[-band.halo :])
            labels[band.own.stop :] = await self.receive(1)
        if self.above:
            labels[: band.own.start] = await self.receive(-1)

    async def take_sums(self, sums):
        if self.above:
            sums[:] = await self.receive(-1)

    async def pass_sums(self, sums):
        if self.below:
            self.send(1, sums)
            sums[:] = await self.receive(1)
        if self.above:
            self.send(-1, sums)

    async def total(self, count):
        sums = np.zeros(1, int)
        await self.take_sums(sums)
        sums += count
        await self.pass_sums(sums)
        return sums[0]


async def in_bands(bands, image, fields, options, start):
    queues = defaultdict(asyncio.Queue)
    histories = [[] for _ in bands]
    tasks = []
    for rank, (band, history) in enumerate(zip(bands, histories, strict=True)):
        node = Processor(rank, len(bands), queues)
        arguments = image[band.held], fields, options, None if start is None else start[band.held]
        tasks.append(relax(node, *arguments, band=band, peers=node, history=history))
    return np.vstack(await asyncio.wait_for(asyncio.gather(*tasks), 120)), histories


@pytest.mark.parametrize("most", [2, 100])
@pytest.mark.parametrize(
    "choices",
    [
        {},
        {"block": 1, "prior": Prior.isotropic(6, 0.4), "pixels": "boundary", "degrees": 5},
        {"block": 2, "perturbations": 2, "flip_probability": 0.5, "shrink": 0.8, "seed": 7},
        {"block": 4, "refits": 2, "perturbations": 1},
        {"block": 4, "refits": 1, "tile": 20, "data_term": "true-conditional", "max_passes": 4},
        {"block": 1, "prior": Prior((2, 2)), "data_term": "same-class", "max_passes": 4},
        {"block": 1, "seam": 9, "refits": 1, "data_term": "energy", "max_passes": 4},
    ],
    ids=lambda choices: "-".join(choices),
)
def test_bands_agree_with_one_processor(choices, most):
    rng = np.random.default_rng(0)
    options = RelaxationOptions(**choices)
    truth = scenes.voronoi((41, 50), 3, 3, rng)
    fields = [GRASS, EARTH, Field(150, 60, [0.1] * 2 + [0.02] * 4, trend=[0.2, -0.1])]
    image = scenes.compose(truth, fields, rng)
    start = np.roll(truth, 3, axis=0) if options.seam else None
    stages = []
    expected = directly(relax, image, fields, options, start, history=stages)

    bands = options.bands(len(image), 3, most)
    found, histories = asyncio.run(in_bands(bands, image, fields, options, start))
    assert min(most, 6) <= len(bands) <= most
    assert len(np.unique(expected)) == 3
    assert np.array_equal(found, expected)
    for stage, *parts in zip(stages, *histories, strict=True):
        assert np.array_equal(np.vstack([part.labels for part in parts]), stage.labels)
        assert {part[2:] for part in parts} == {stage[2:]}


@pytest.mark.parametrize(
    ("band", "choices", "cause"),
    [
        (Band(0, 8, 1, 32), {}, "halo of 2"),
        (Band(0, 7, 2, 32), {}, "whole blocks"),
        (Band(0, 8, 2, 32), {}, "holds 10 rows"),
        (Band(0, 8, 1, 32), {"schedule": "sequential", "prior": FIG_10_PRIOR}, "sequential"),
    ],
)
def test_a_band_that_would_change_the_answer_is_refused(band, choices, cause):
    with pytest.raises(ValueError, match=cause):
        directly(relax, np.zeros((9, 5)), FIG_10, RelaxationOptions(**choices), band=band)
