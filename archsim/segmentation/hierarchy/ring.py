"""One processor's loop over all the cells of a window's pyramid."""

from typing import Any

import numpy as np

from archsim.counting import Array, Kernel, Runner, kernel
from archsim.segmentation.hierarchy.cells import leaf_term, ring_term
from archsim.segmentation.hierarchy.layout import blank_terms
from archsim.segmentation.hierarchy.models import Models
from archsim.segmentation.hierarchy.options import Options
from archsim.segmentation.hierarchy.pyramid import wiring
from archsim.segmentation.hierarchy.sharing import run_shared_bank


async def ring_terms(runner: Runner, centred: Array, models: Models, options: Options) -> Array:
    """Return every class's within and between terms, in the phases of those names."""
    terms = blank_terms(len(centred), options)
    pixels, slots = (array.reshape(len(centred), -1) for array in (centred, terms))
    below = pixels
    for level in wiring(options):
        source = pixels if level.reads_pixels else below
        below, first = np.empty((len(centred), level.lanes)), 0
        for bank in level.banks:
            wires = bank.inputs, bank.slots, first, below, slots
            arguments = *bank.arguments(models.coefficients), *wires
            with runner.phase(bank.phase):
                if options.method == "shared" and level.reads_pixels:
                    means = models.textures.mean[0, 0, :, 0].copy()
                    await runner.run(run_shared_bank, centred[0], models.shape, means, *arguments)
                else:
                    await runner.run(LOOPS[bank.cell], source, *arguments)
            first += len(bank.slots)
    return terms


def _loop_over(cell: Kernel[..., float]) -> Kernel[..., None]:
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
