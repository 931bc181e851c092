"""A low-pass filter and a spectrum of 16-bit audio, block by block on one core.

Numbers are Q15: the integer n stands for n / 32768. A product has 30 bits of fraction, so it is
rounded by adding HALF and shifting right by 15.
"""

from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.signal import firwin

from archsim import Actor, System, kernel

HALF = 1 << 14
LARGEST = 32767
CUTOFF = 1 / 6  # of the sample rate: 8 kHz at 48 kHz


@kernel
def fir(taps, samples, line, filtered):
    """Filter a block. `line` starts with the samples that the block before has left in it."""
    kept = len(taps) - 1
    for n in range(len(samples)):
        line[kept + n] = samples[n]
    for n in range(len(samples)):
        total = HALF
        for k in range(len(taps)):
            total += taps[k] * line[n + kept - k]
        filtered[n] = max(-LARGEST - 1, min(total >> 15, LARGEST))
    for n in range(kept):
        line[n] = line[len(samples) + n]


@kernel
def fft(samples, reversal, twiddles, spectrum):
    """Find the DFT over the length, by radix 2. Each stage halves, so that nothing overflows."""
    size = len(samples)
    for n in range(size):
        spectrum[n, 0] = samples[reversal[n]]
        spectrum[n, 1] = 0
    span = 1
    while span < size:
        step = size // (2 * span)
        for k in range(span):
            cos, sin = twiddles[k * step]
            for top in range(k, size, 2 * span):
                a_re, a_im = spectrum[top]
                b_re, b_im = spectrum[top + span]
                re = (b_re * cos + b_im * sin + HALF) >> 15
                im = (b_im * cos - b_re * sin + HALF) >> 15
                spectrum[top, 0] = (a_re + re) >> 1
                spectrum[top, 1] = (a_im + im) >> 1
                spectrum[top + span, 0] = (a_re - re) >> 1
                spectrum[top + span, 1] = (a_im - im) >> 1
        span *= 2


def q15(values):
    return np.rint(LARGEST * values).astype(np.int16)


async def process(node: Actor, taps, blocks):
    """Return each block's filtered samples, its spectrum, and the seconds that it took."""
    size = blocks.shape[1]
    bits = size.bit_length() - 1
    reversal = np.array([int(f"{n:0{bits}b}"[::-1], 2) for n in range(size)], np.uint16)
    angles = 2 * np.pi * np.arange(size // 2) / size
    twiddles = q15(np.column_stack([np.cos(angles), np.sin(angles)]))
    # The buffers are used again for each block, as on a device, so they can stay in a cache.
    line = np.zeros(len(taps) - 1 + size, np.int16)
    filtered = np.zeros(size, np.int16)
    spectrum = np.zeros((size, 2), np.int16)
    done = []
    for samples in blocks:
        start = node.time
        with node.phase("FIR"):
            await node.run(fir, taps, samples, line, filtered)
        with node.phase("FFT"):
            await node.run(fft, filtered, reversal, twiddles, spectrum)
        done.append((filtered.copy(), spectrum.copy(), node.time - start))
    return done


def audio(
    system: System,
    rate: Annotated[int, Field(ge=1)] = 48_000,
    taps: Annotated[int, Field(ge=2, le=256)] = 64,
    block: Annotated[int, Field(ge=2, le=2**16)] = 256,
    blocks: Annotated[int, Field(ge=1, le=4096)] = 8,
    seed: int = 0,
):
    if block.bit_count() != 1:
        raise ValueError(f"the block is the FFT's length, so it should be a power of two: {block}")
    time = np.arange(blocks * block) / rate
    tones = 0.5 * np.sin(2 * np.pi * 1500 * time) + 0.3 * np.sin(2 * np.pi * 15_000 * time)
    samples = q15(tones + np.random.default_rng(seed).uniform(-0.1, 0.1, len(time)))
    weights = q15(firwin(taps, CUTOFF, fs=1))

    root = system.machine.root
    actor = system.start(root, process, weights, samples.reshape(blocks, block))
    system.run()
    filtered, spectra, seconds = zip(*actor.result, strict=True)
    # A core keeps up if even its slowest block ends before the next has arrived. All its time is
    # in cycles, so that load goes inversely with the clock.
    load = max(seconds) / (block / rate)
    megahertz = float(system.machine.processor_at(root).clock.value) / 1e6
    return {
        "samples": samples,
        "taps": weights,
        "filtered": np.concatenate(filtered),
        "spectra": np.array(spectra),
        "load": load,
        "least_mhz": load * megahertz,
    }
