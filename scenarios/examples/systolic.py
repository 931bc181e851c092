"""A matrix product on a square of nodes. Blocks of A move right, and blocks of B move down."""

import math

import numpy as np
from pydantic import PositiveInt

from archsim import Actor, System, kernel


@kernel
def accumulate(a, b, c):
    for i in range(c.shape[0]):
        for j in range(c.shape[1]):
            total = c[i, j]
            for k in range(a.shape[1]):
                total += a[i, k] * b[k, j]
            c[i, j] = total


async def cell(node: Actor, steps: int, sources, sinks, c):
    """A source is a channel or, at the array's edge, the blocks that are fed in there."""
    for step in range(steps):
        a, b = [s[step] if isinstance(s, list) else await s.receive() for s in sources]
        await node.parallel(send={sink: x for sink, x in zip(sinks, (a, b), strict=True) if sink})
        await node.run(accumulate, a, b, c)
    return c


def systolic(system: System, size: PositiveInt = 32, seed: int = 0):
    a, b = np.random.default_rng(seed).normal(size=(2, size, size))
    n = min(math.isqrt(len(system.machine.workers)), size)
    rows = [[x.copy() for x in np.array_split(row, n, axis=1)] for row in np.array_split(a, n)]
    columns = [[x.copy() for x in np.array_split(col, n)] for col in np.array_split(b, n, axis=1)]
    right = {k: system.channel(k, k + 1, capacity=1) for k in range(n * n) if (k + 1) % n}
    down = {k: system.channel(k, k + n, capacity=1) for k in range(n * n - n)}
    cells = []
    for k, (i, j) in enumerate(np.ndindex(n, n)):
        sources = right[k - 1] if j else rows[i], down[k - n] if i else columns[j]
        c = np.zeros((len(rows[i][0]), columns[j][0].shape[1]))
        cells.append(system.start(k, cell, n, sources, (right.get(k), down.get(k)), c))
    system.run()
    product = np.block([[cell.result for cell in cells[i * n : (i + 1) * n]] for i in range(n)])
    return {"product": product, "largest_error": np.abs(product - a @ b).max()}
