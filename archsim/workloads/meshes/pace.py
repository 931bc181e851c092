"""Choose a wavefront's block. This is offline planning: its estimates never reach a result.

Small blocks start the last node sooner. Large ones need fewer calls and messages.
"""

import math
from itertools import product

import numpy as np

from archsim.counting import counted, directly
from archsim.engine import Machine
from archsim.segmentation import mesh

# Simulating takes about as long for a large block as for a small one, so the fewest blocks are
# taken that come this near to the least estimated time.
NEAR_ENOUGH = 1.1


class Pace:
    """What a pixel, a block and an edge cost on a machine, in seconds."""

    def __init__(self, machine: Machine, states: int, method: mesh.Method) -> None:
        model = directly(mesh.start, np.zeros((1, 1), np.uint8), states)
        call, border, square = (
            counted(mesh.label_image, np.zeros(shape, np.uint8), method, model)[1]["label"]
            for shape in ((1, 1), (1, 2), (2, 2))
        )
        processors = {node: machine.processor_at(node) for node in machine.workers}
        self.speeds = {node: 1 / (each.seconds(square) or 1) for node, each in processors.items()}
        typical = processors[sorted(self.speeds, key=self.speeds.__getitem__)[len(processors) // 2]]
        first = typical.seconds(call)
        self.pixel = typical.seconds(square) - 2 * typical.seconds(border) + first
        self.overhead = first + float(2 * typical.messages.start / typical.clock.value)
        self.startup, byte, _, self.latency = map(float, machine.link.timing(machine.clock))
        self.column = byte * typical.float_bytes * states * (states + 1)

    def estimate(self, shape: tuple[int, ...], block: tuple[int, int]) -> float:
        """Return when the last block would end, were each node linked to the next."""
        down, across = _grid(shape, block)
        work = self.overhead + block[0] * block[1] * self.pixel
        edge = self.startup + block[1] * self.column
        band, lag = work + (across - 1) * max(work, edge), work + edge + self.latency
        rounds, rest = divmod(down - 1, len(self.speeds))
        return rounds * max(band, len(self.speeds) * lag) + rest * lag + band

    def best_block(self, shape: tuple[int, ...]) -> tuple[int, int]:
        heights, widths = _sides(shape[0], len(self.speeds)), _sides(shape[1], 1)
        times = {block: self.estimate(shape, block) for block in product(heights, widths)}
        limit = NEAR_ENOUGH * min(times.values())
        good = (block for block, time in times.items() if time <= limit)
        return min(good, key=lambda block: (math.prod(_grid(shape, block)), times[block], block))


def _grid(shape: tuple[int, ...], block: tuple[int, int]) -> tuple[int, int]:
    return math.ceil(shape[0] / block[0]), math.ceil(shape[1] / block[1])


def _sides(length: int, sharers: int) -> set[int]:
    """Return the whole length, and the sides that give each sharer about 1, √2, 2, ... parts."""
    counts = (round(2 ** (k / 2)) for k in range(2 * length.bit_length() + 1))
    return {length} | {math.ceil(length / (sharers * count)) for count in counts}
