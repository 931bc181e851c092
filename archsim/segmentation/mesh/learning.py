"""Decision-directed learning: count the patterns in a labelling, and divide."""

import numpy as np

from archsim.counting import Array, Runner, kernel
from archsim.segmentation.mesh.model import Counts, Model, blank_model

# Without it, a pattern or a level that one labelling lacks would be impossible for ever.
PSEUDO_COUNT = 0.1


@kernel
def count_patterns(levels: Array, labels: Array, counts: Counts) -> None:
    """Add a block's patterns. As in `scan`, `labels` starts with the neighbours that it has."""
    top, side = labels.shape[0] - levels.shape[0], labels.shape[1] - levels.shape[1]
    for m in range(top, labels.shape[0]):
        for n in range(side, labels.shape[1]):
            q = labels[m, n]
            counts.emission[levels[m - top, n - side], q] += 1
            if m > 0 and n > 0:
                counts.transition[q, labels[m - 1, n], labels[m - 1, n - 1], labels[m, n - 1]] += 1
            elif m > 0:
                counts.down[q, labels[m - 1, n]] += 1
            elif n > 0:
                counts.across[q, labels[m, n - 1]] += 1


@kernel
def count_by_rows(levels: Array, labels: Array, counts: Counts) -> None:
    """Do `count_patterns` in the factored form, which hands q and r on as the next t and s."""
    top, side = labels.shape[0] - levels.shape[0], labels.shape[1] - levels.shape[1]
    width = labels.shape[1]
    if width == side:
        return
    for m in range(top, labels.shape[0]):
        greys, row, above = levels[m - top], labels[m], labels[max(m - 1, 0)]
        s, t = above[0], row[0]
        if not side:
            counts.emission[greys[0], t] += 1
            if m > 0:
                counts.down[t, s] += 1
        for n in range(1, width):
            q = row[n]
            counts.emission[greys[n - side], q] += 1
            if m > 0:
                r = above[n]
                counts.transition[q, r, s, t] += 1
                s = r
            else:
                counts.across[q, t] += 1
            t = q


@kernel
def pool(counts: Array, total: Array) -> None:
    """Add counts to a total, summing over their middle axis."""
    for i in range(counts.shape[0]):
        for j in range(counts.shape[1]):
            for k in range(counts.shape[2]):
                total[i, k] += counts[i, j, k]


@kernel
def spread(total: Array, counts: Array) -> None:
    """Repeat a total along the middle axis of `counts`."""
    for i in range(counts.shape[0]):
        for j in range(counts.shape[1]):
            for k in range(counts.shape[2]):
                counts[i, j, k] = total[i, k]


@kernel
def frequencies(counts: Array, table: Array) -> None:
    """Turn each column of counts into probabilities."""
    outcomes = len(counts)
    for given in range(counts.shape[1]):
        seen = 0
        for outcome in range(outcomes):
            seen += counts[outcome, given]
        total = seen + outcomes * PSEUDO_COUNT
        for outcome in range(outcomes):
            table[outcome, given] = (counts[outcome, given] + PSEUDO_COUNT) / total


@kernel
def add_counts(total: Array, part: Array) -> Array:
    """Add the counts of one part of an image to a total. Both are `Counts.packed`."""
    for k in range(len(total)):
        total[k] += part[k]
    return total


async def learn(runner: Runner, counts: Counts, order: int = 3) -> Model:
    """Return the model that these counts estimate. At second order, P(q|r,s,t) ignores s."""
    S = len(counts.across)
    model = blank_model(S)
    tables = counts._asdict()
    with runner.phase("learn"):
        tables["prior"] = np.zeros((1, S), np.int32)
        await runner.run(pool, counts.emission[None], tables["prior"])
        if order == 2:
            pooled = np.zeros((S * S, S), np.int32)
            await runner.run(pool, counts.transition.reshape(S * S, S, S), pooled)
            tables["transition"] = np.empty((S * S, S, S), np.int32)
            await runner.run(spread, pooled, tables["transition"])
        for name, seen in tables.items():
            table = getattr(model, name)
            shape = len(table), -1
            await runner.run(frequencies, seen.reshape(shape), table.reshape(shape))
    return model
