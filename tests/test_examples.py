"""The examples that have nothing to do with segmentation, against NumPy."""

import numpy as np
import pytest
from scipy.signal import lfilter

import archsim

MACHINES = [
    "t800-grid",
    "epiphany-16",
    "riscv-mesh",
    {"model": "t800-grid", "topology": "tree", "nodes": 10, "host": {}},
    {"model": "ideal", "topology": "crossbar", "nodes": 4},
]


@pytest.mark.parametrize("machine", MACHINES)
def test_ping_pong(machine):
    result = archsim.run("ping-pong", machine, size=300, rounds=3, to=3)
    assert np.array_equal(result.arrays["ball"], np.arange(300).astype(np.uint8)[::-1])
    assert result.messages == 2 * 3 + 1


@pytest.mark.parametrize("machine", [*MACHINES, "t800"])
@pytest.mark.parametrize("side", [3, 37])
def test_jacobi(machine, side):
    plate = np.zeros((side + 2, side + 2))
    plate[0] = 100
    for _ in range(20):
        around = plate[:-2, 1:-1] + plate[2:, 1:-1] + plate[1:-1, :-2] + plate[1:-1, 2:]
        plate[1:-1, 1:-1] = 0.25 * around
    result = archsim.run("jacobi", machine, side=side, steps=20)
    assert np.array_equal(result.arrays["temperature"], plate[1:-1, 1:-1])
    assert result.operations["mul"] == 20 * side**2


@pytest.mark.parametrize("machine", [*MACHINES, "t800"])
def test_systolic_product(machine):
    a, b = np.random.default_rng(0).normal(size=(2, 13, 13))
    result = archsim.run("systolic", machine, size=13)
    np.testing.assert_allclose(result.arrays["product"], a @ b, atol=1e-12)
    assert result.operations["mul"] == 13**3


@pytest.mark.parametrize(("taps", "block"), [(64, 256), (15, 8)])
def test_audio_against_scipy(taps, block):
    arrays = archsim.run("audio", taps=taps, block=block, blocks=4).arrays
    exact = lfilter(arrays["taps"] / 2**15, 1, arrays["samples"])
    assert np.array_equal(arrays["filtered"], np.floor(exact + 0.5))
    spectra = np.fft.fft(arrays["filtered"].reshape(4, block)) / block
    # Each stage adds at most about 1 to the error, and halves that of the stages before it.
    assert abs(arrays["spectra"] @ [1, 1j] - spectra).max() < 4


def test_audio_keeps_the_low_tone_and_removes_the_high_one():
    spectrum = abs(archsim.run("audio").arrays["spectra"][-1] @ [1, 1j]) / 2**15
    low, high = (hertz * 256 // 48_000 for hertz in (1500, 15_000))
    assert spectrum[low] == pytest.approx(0.5 / 2, rel=0.05)
    assert spectrum[high] < 0.001


@pytest.mark.parametrize("core", ["ibex", "vexriscv"])
def test_audio_just_keeps_up_at_its_least_clock(core):
    least = archsim.run("audio", {"processor": core}).metrics["least_mhz"]
    result = archsim.run("audio", {"processor": {"model": core, "clock": f"{least:.4f} MHz"}})
    heard = len(result.arrays["samples"]) / 48_000
    assert 0.98 * heard < result.seconds <= 1.00001 * heard


# The mean waits, in service times, of M/M/1 (ρ / (1 − ρ)) and M/M/2 (ρ² / (1 − ρ²)).
@pytest.mark.parametrize(("workers", "load", "wait"), [(1, 0.5, 1), (2, 0.6, 0.5625)])
def test_poisson_arrivals_wait_as_long_as_queueing_theory_says(workers, load, wait):
    processor = {"clock": "1 MHz", "costs": {"div": 1000, "other": 0}}
    machine = {"processor": processor, "nodes": 4}  # a term takes 1 ms, and a message no time
    keys = {"jobs": 80_000, "workers": workers, "load": load, "mean_terms": 1000}
    result = archsim.run("arrivals", machine, **keys)
    batches = result.arrays["waits"].reshape(40, -1).mean(axis=1)
    error = batches.std(ddof=1) / np.sqrt(len(batches))
    assert result.metrics["erlang_wait_seconds"] == pytest.approx(wait)
    assert error < 0.04 * wait
    assert abs(result.metrics["mean_wait_seconds"] - wait) < 3 * error
