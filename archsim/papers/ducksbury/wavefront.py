"""Pipeline blocks across the nodes, which gives the sequential answer bit for bit.

The image is cut into bands of rows, which are dealt to the nodes in turn. A node labels a band
block by block from the left, and sends each block's lower edge to the owner of the next band.
Small blocks start the last node sooner. Large ones need fewer calls and messages.
"""

import math
from contextlib import AbstractContextManager, nullcontext
from itertools import cycle, islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from archsim.counting import FLOAT64, Array, Kernel, Work, directly
from archsim.engine import Actor, Machine, System
from archsim.hardware import Processor
from archsim.papers.ducksbury.subimages import Subimages, cuts
from archsim.segmentation import mesh

# Every block takes time to simulate, so of the plans within this factor of the best, the one with
# the fewest blocks is taken. The aim is a tenth, and this leaves room for the estimate's error.
NEAR_ENOUGH = 1.08


class Assignment(NamedTuple):
    """A band of rows, and the node that labels it."""

    node: int
    rows: slice


class Wavefront(Subimages):
    """Bands of rows, which are cut into blocks at the same `columns` and joined by channels."""

    def __init__(
        self, system: System, bands: list[Assignment], columns: list[slice], method: mesh.Method
    ) -> None:
        owners = [band.node for band in bands]
        super().__init__(owners, [band.rows for band in bands], [slice(None)], method)
        self.columns = columns
        # A band's edges can all wait, since the next owner may still be busy with an earlier band.
        steps = list(pairwise(owners))
        channels = {
            step: system.channel(*step, capacity=len(columns)) for step in dict.fromkeys(steps)
        }
        between_bands = [channels[step] for step in steps]
        self.from_above = [None, *between_bands]
        self.to_below = [*between_bands, None]

    async def label(
        self, node: Actor, parts: list[Array], model: mesh.Model, counts: mesh.Counts | None
    ) -> list[Array]:
        """Return the labels of each of this node's bands, and add to `counts` if they are given."""
        with node.phase("edges"):
            return [
                await self._label_band(node, band, levels, model, counts)
                for band, levels in zip(self.pieces_of[node.index], parts, strict=True)
            ]

    async def _label_band(
        self, node: Actor, band: int, levels: Array, model: mesh.Model, counts: mesh.Counts | None
    ) -> Array:
        from_above, to_below = self.from_above[band], self.to_below[band]
        left = None
        labels = []
        for columns in self.columns:
            above = await from_above.receive() if from_above else None
            block = await mesh.label_block(
                node,
                levels[:, columns],
                self.method,
                model,
                counts,
                above=above,
                left=left,
                last_row=to_below is None,
                last_column=columns is self.columns[-1],
            )
            if to_below:
                await to_below.send(block.below)
            left = block.right
            labels.append(block.labels)
        return np.hstack(labels)


class _Candidate(NamedTuple):
    """A size of block. Candidates sort with the fewest blocks first."""

    blocks: int
    seconds: float
    block: tuple[int, int]


class BlockPlanner:
    """Chooses a wavefront's blocks, from what a pixel, a block and an edge cost on a machine.

    This is offline, and its estimates never reach a result.
    """

    def __init__(self, machine: Machine, states: int, method: mesh.Method) -> None:
        self.pixel_seconds: dict[int, float] = {}  # on each node, for a pixel inside a block
        self.call_seconds: dict[int, float] = {}  # and for a block, apart from its pixels
        estimates: dict[int, tuple[float, float]] = {}  # by the processor's id
        for node in machine.workers:
            processor = machine.processor_at(node)
            if id(processor) not in estimates:
                estimates[id(processor)] = _pixel_and_call_seconds(processor, states, method)
            self.pixel_seconds[node], self.call_seconds[node] = estimates[id(processor)]
        link = machine.link.timing(machine.clock)
        self.startup = float(link.startup)
        self.latency = float(link.latency)
        float_seconds = float(link.byte) * machine.processor.float_bytes
        self.column_seconds = float_seconds * states * (states + 1)  # to send a column of an edge

    def deal(self, rows: int, height: int) -> list[Assignment]:
        """Deal bands of about this height in turn. A faster node's are higher, to keep in step."""
        nodes = list(islice(cycle(self.pixel_seconds), math.ceil(rows / height)))
        speeds = [1 / self.pixel_seconds[node] for node in nodes]
        bands = map(Assignment, nodes, cuts(rows, speeds))
        return [band for band in bands if band.rows.start < band.rows.stop]

    def best_block(self, rows: int, columns: int) -> tuple[int, int]:
        """Return the rows and columns of the block to use for an image of this size."""
        candidates = []
        for height in _sides(rows, len(self.pixel_seconds)):
            bands = self.deal(rows, height)
            for width in _sides(columns, 1):
                across = math.ceil(columns / width)
                seconds = self._estimate(bands, across, columns / across)
                candidates.append(_Candidate(len(bands) * across, seconds, (height, width)))
        limit = NEAR_ENOUGH * min(candidate.seconds for candidate in candidates)
        return min(candidate for candidate in candidates if candidate.seconds <= limit).block

    def _estimate(self, bands: list[Assignment], across: int, width: float) -> float:
        """Return when the last block would end, were each band's node linked to the next one's."""
        edge = self.startup + width * self.column_seconds
        free_at: dict[int, float] = {}
        first = last = 0.0  # when the first and the last edge of the band above arrive
        for node, rows in bands:
            pixels = (rows.stop - rows.start) * width
            work = self.call_seconds[node] + pixels * self.pixel_seconds[node]
            start = max(first, free_at.get(node, 0.0))
            free_at[node] = max(start + across * work, last + work)
            first = start + work + edge + self.latency
            last = max(free_at[node] + edge + self.latency, first + (across - 1) * edge)
        return free_at[bands[-1].node]


class _CountingRunner:
    """A runner outside the simulation, which counts work as a node with some processor would."""

    def __init__(self, processor: Processor) -> None:
        self.executor = processor.changed(format=FLOAT64.name).executor()
        self.work = Work()

    async def run(self, kernel: Kernel[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        result, call, counts = self.executor.execute(kernel, kernel.arguments(args, kwargs))
        self.work += Work({call.profile: counts})
        return result

    def phase(self, name: str) -> AbstractContextManager[None]:
        return nullcontext()


def _pixel_and_call_seconds(
    processor: Processor, states: int, method: mesh.Method
) -> tuple[float, float]:
    """Return the time of a pixel inside a block, and that of a block apart from its pixels."""
    model = directly(mesh.start, np.zeros((1, 1), np.uint8), states)
    runner = _CountingRunner(processor)

    def seconds(shape: tuple[int, int]) -> float:
        runner.work = Work()
        directly(lambda _: mesh.label_image(runner, np.zeros(shape, np.uint8), method, model))
        return processor.seconds(runner.work)

    if runner.executor.has_state:
        seconds((3, 3))  # to warm the caches
    first, small, wide, tall, large = map(seconds, [(1, 1), (2, 2), (2, 3), (3, 2), (3, 3)])
    cycle_time = float(1 / processor.clock.value)
    pixel = max(large - wide - tall + small, cycle_time)
    return pixel, first + 2 * processor.messages.start * cycle_time


def _sides(length: int, sharers: int) -> set[int]:
    """Return the whole length, and the sides that give each sharer about 1, √2, 2, ... parts."""
    counts = (round(2 ** (k / 2)) for k in range(2 * length.bit_length() + 1))
    return {length} | {math.ceil(length / (sharers * count)) for count in counts}
