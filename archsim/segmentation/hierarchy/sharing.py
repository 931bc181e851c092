"""Leaves whose sums over the data are taken once, and serve every class (section 8)."""

import numpy as np

from archsim.counting import Array, kernel
from archsim.segmentation.hierarchy.cells import Products


@kernel
def run_shared_bank(
    y: Array,
    shape: tuple[int, int],
    means: Array,
    circuit: Products,
    weights: Array,
    inputs: Array,
    slots: Array,
    first: int,
    outputs: Array,
    terms: Array,
) -> None:
    """Use Σ (a − δ)(b − δ) = Σ ab − δ Σ (a + b) + nδ², where y is centred on class 0's mean."""
    pairs, runs = circuit
    classes, window = len(means), len(y)
    delta, shift, term = np.empty(classes), np.zeros((classes, len(pairs) + 1)), np.empty(classes)
    for k in range(classes):
        delta[k] = means[k] - means[0]
        square = delta[k] * delta[k]
        for n in range(len(pairs)):
            shift[k, n + 1] = shift[k, n] + square
    for lane in range(len(inputs)):
        for k in range(classes):
            term[k] = 0.0
        for lag in range(len(runs) - 1):
            products, sums, n = 0.0, 0.0, 0
            for pair in range(runs[lag], runs[lag + 1]):
                a, b = inputs[lane, pairs[pair, 0]], inputs[lane, pairs[pair, 1]]
                ai, aj, bi, bj = a // window, a % window, b // window, b % window
                if a >= 0 and max(ai, bi) < shape[0] and max(aj, bj) < shape[1]:
                    products += y[ai, aj] * y[bi, bj]
                    sums += y[ai, aj] + y[bi, bj]
                    n += 1
            for k in range(classes if n else 0):
                centred = products - delta[k] * sums + shift[k, n] if k else products
                term[k] += centred * weights[k, lag] if lag < weights.shape[1] else centred
        for k in range(classes):
            outputs[k, first + lane] = terms[k, slots[lane]] = term[k]
