"""The examples that have nothing to do with segmentation, against NumPy."""

import numpy as np
import pytest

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
