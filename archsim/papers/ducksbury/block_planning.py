"""Plan a wavefront's blocks. This is offline, and its estimates never reach a result.

Small blocks start the last node sooner. Large ones need fewer calls and messages.
"""

import math
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from archsim.counting import counted, directly
from archsim.engine import Machine
from archsim.papers.ducksbury.subimages import cuts
from archsim.segmentation import mesh

# Every block takes time to simulate, so of the plans within this factor of the best, the one with
# the fewest blocks is taken.
NEAR_ENOUGH = 1.1


class Band(NamedTuple):
    node: int
    rows: slice


class Pace:
    """What a pixel, a block and an edge cost on a machine, in seconds."""

    def __init__(self, machine: Machine, states: int, method: mesh.Method) -> None:
        model = directly(mesh.start, np.zeros((1, 1), np.uint8), states)
        probes = [
            counted(mesh.label_image, np.zeros(shape, np.uint8), method, model)[1]["label"]
            for shape in ((1, 1), (1, 2), (2, 2))
        ]
        self.pixel: dict[int, float] = {}
        self.call: dict[int, float] = {}
        for node in machine.workers:
            processor = machine.processor_at(node)
            first, pair, square = map(processor.seconds, probes)
            cycle_time = float(1 / processor.clock.value)
            self.pixel[node] = max(square - 2 * pair + first, cycle_time)
            self.call[node] = first + 2 * processor.messages.start * cycle_time
        self.startup, byte, _, self.latency = map(float, machine.link.timing(machine.clock))
        self.column = byte * machine.processor.float_bytes * states * (states + 1)

    def deal(self, rows: int, height: int) -> list[Band]:
        """Deal bands of about this height in turn. A faster node's are higher, to keep in step."""
        nodes = list(islice(cycle(self.pixel), math.ceil(rows / height)))
        bands = map(Band, nodes, cuts(rows, [1 / self.pixel[node] for node in nodes]))
        return [band for band in bands if band.rows.start < band.rows.stop]

    def estimate(self, bands: list[Band], across: int, width: float) -> float:
        """Return when the last block would end, were each band's node linked to the next one's."""
        edge, free = self.startup + width * self.column, dict[int, float]()
        first = last = 0.0  # when the first and the last edge of the band above arrive
        for node, rows in bands:
            work = self.call[node] + (rows.stop - rows.start) * width * self.pixel[node]
            start = max(first, free.get(node, 0.0))
            free[node] = max(start + across * work, last + work)
            first = start + work + edge + self.latency
            last = max(free[node] + edge + self.latency, first + (across - 1) * edge)
        return free[bands[-1].node]

    def best_block(self, rows: int, columns: int) -> tuple[int, int]:
        plans = []
        for height in _sides(rows, len(self.pixel)):
            bands = self.deal(rows, height)
            for width in _sides(columns, 1):
                across = math.ceil(columns / width)
                time = self.estimate(bands, across, columns / across)
                plans.append((len(bands) * across, time, (height, width)))
        limit = NEAR_ENOUGH * min(time for _, time, _ in plans)
        return next(block for _, time, block in sorted(plans) if time <= limit)


def _sides(length: int, sharers: int) -> set[int]:
    """Return the whole length, and the sides that give each sharer about 1, √2, 2, ... parts."""
    counts = (round(2 ** (k / 2)) for k in range(2 * length.bit_length() + 1))
    return {length} | {math.ceil(length / (sharers * count)) for count in counts}
