"""A matrix product on a square of nodes. Blocks of A move right, and blocks of B move down."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from archsim import Actor, Channel, System, kernel


@kernel
def accumulate(a, b, c):
    for i in range(c.shape[0]):
        for j in range(c.shape[1]):
            total = c[i, j]
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
            c[i, j] = total


async def next_block(source, step: int):
    """A source is a channel or, at the array's edge, the list of blocks that are fed in there."""
    if isinstance(source, Channel):
        return await source.receive()
    return source[step]


async def cell(node: Actor, steps: int, left, above, right, below, c):
    """Add up one block of the product, and pass on each block of A and B that it uses."""
    for step in range(steps):
        a = await next_block(left, step)
        b = await next_block(above, step)
        onward = {}
        if right:
            onward[right] = a
        if below:
            onward[below] = b
        await node.parallel(send=onward)
        await node.run(accumulate, a, b, c)
    return c


def blocks(matrix, count: int, axis: int):
    """Cut a matrix along an axis, into blocks that are each contiguous in memory."""
    return [block.copy() for block in np.array_split(matrix, count, axis)]


def systolic(system: System, size: Annotated[int, Field(ge=1, le=4096)] = 32, seed: int = 0):
    a, b = np.random.default_rng(seed).normal(size=(2, size, size))
    side = min(math.isqrt(len(system.machine.workers)), size)
    a_rows = blocks(a, side, axis=0)
    b_columns = blocks(b, side, axis=1)
    nodes = range(side * side)
    right = {n: system.channel(n, n + 1, capacity=1) for n in nodes if n % side < side - 1}
    down = {n: system.channel(n, n + side, capacity=1) for n in nodes if n // side < side - 1}
    cells = {}
    for n in nodes:
        i, j = divmod(n, side)
        left = right[n - 1] if j > 0 else blocks(a_rows[i], side, axis=1)
        above = down[n - side] if i > 0 else blocks(b_columns[j], side, axis=0)
        c = np.zeros((a_rows[i].shape[0], b_columns[j].shape[1]))
        cells[i, j] = system.start(n, cell, side, left, above, right.get(n), down.get(n), c)
    system.run()
    product = np.block([[cells[i, j].result for j in range(side)] for i in range(side)])
    return {"product": product, "largest_error": np.abs(product - a @ b).max()}
