"""The ring in software: one processor's loop over all the cells of a window's pyramid."""

from typing import Any

import numpy as np

from archsim.counting import Array, Kernel, Runner, kernel
from archsim.segmentation.hierarchy.models import Models
from archsim.segmentation.hierarchy.options import Options
from archsim.segmentation.hierarchy.pyramid import (
    Products,
    blank_terms,
    leaf_term,
    ring_term,
    wiring,
)


async def ring_terms(runner: Runner, centred: Array, models: Models, options: Options) -> Array:
    """Return every class's within and between terms (eqs. 9 and 10), as [class, block, kind].

    `centred` is what `centre_window` returns. The work falls in the phases `within` and `between`.
    """
    classes = len(centred)
    terms = blank_terms(classes, options)
    flat_terms = terms.reshape(classes, -1)
    pixels = centred.reshape(classes, -1)
    below = pixels
    for level in wiring(options):
        source = pixels if level.reads_pixels else below
        outputs = np.empty((classes, level.lanes))
        first_lane = 0
        for bank in level.banks:
            circuit, weights = bank.arguments(models.coefficients)
            arguments = circuit, weights, bank.inputs, bank.slots, first_lane, outputs, flat_terms
            with runner.phase(bank.phase):
                if options.method == "shared" and level.reads_pixels:
                    means = models.textures.mean[0, 0, :, 0].copy()  # each class's constant term
                    await runner.run(run_shared_bank, centred[0], models.shape, means, *arguments)
                else:
                    await runner.run(LOOPS[bank.cell], source, *arguments)
            first_lane += len(bank.slots)
        below = outputs
    return terms


def _loop_over(cell: Kernel[..., float]) -> Kernel[..., None]:
    """Return a kernel that runs this cell for every class and every lane of a bank."""

    @kernel
    def run_bank(
        source: Array,
        circuit: Any,
        weights: Array,
        inputs: Array,
        slots: Array,
        first: int,
        outputs: Array,
        terms: Array,
    ) -> None:
        received = np.empty(inputs.shape[1])
        for k in range(len(source)):
            values, own_weights = source[k], weights[k]
            for lane in range(len(inputs)):
                for n in range(len(received)):
                    wire = inputs[lane, n]
                    received[n] = values[wire] if wire >= 0 else 0.0
                term = cell(received, circuit, own_weights)
                outputs[k, first + lane] = term
                terms[k, slots[lane]] = term

    return run_bank


LOOPS = {cell: _loop_over(cell) for cell in (leaf_term, ring_term)}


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
    """Run a bank of leaves with sums that are taken once, and serve every class (section 8).

    Σ (a − δ)(b − δ) = Σ ab − δ Σ (a + b) + nδ², where y is centred on class 0's mean.
    """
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
