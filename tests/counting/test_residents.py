"""Plain functions over resident records give the same compiled as they do in Python."""

import gc
from typing import NamedTuple

import numpy as np
import pytest

from archsim.counting import KernelError, kernel
from archsim.counting.residents import Resident

WIRE = np.dtype([("free_at", np.int64), ("is_used", bool), ("load", np.float64)])
CLOCK = np.dtype([("now", np.int64), ("sent", np.int32)])


class State(NamedTuple):
    clock: np.record
    wires: np.recarray
    log: np.ndarray


def new_state(wires=3):
    return State(
        clock=np.zeros(1, CLOCK).view(np.recarray)[0],
        wires=np.zeros(wires, WIRE).view(np.recarray),
        log=np.zeros((8, 2), np.int64),
    )


def first_free(state):
    best = state.wires[0]
    for wire in state.wires:
        if wire.free_at < best.free_at:
            best = wire
    return best


def send(state, ticks: int, load: float):
    wire = first_free(state)
    start = max(wire.free_at, state.clock.now)
    wire.free_at = start + ticks
    wire.is_used = True
    wire.load += load
    state.log[state.clock.sent, 1] = start
    state.clock.sent += 1
    return start, wire.free_at


def test_compiled_code_changes_the_state_as_python_does():
    plain = new_state()
    resident = Resident(new_state())
    compiled = resident.compiled(send)
    for ticks in 5, 3, 9, 4, 1, 7:
        assert compiled(ticks, 0.5) == send(plain, ticks, 0.5)
    assert resident.state.clock.sent == 6
    assert resident.state.wires.tolist() == plain.wires.tolist()
    assert resident.state.log.tolist() == plain.log.tolist()


def test_a_table_can_grow_between_calls():
    resident = Resident(new_state(wires=1))
    compiled = resident.compiled(send)
    assert [compiled(5, 0.0), compiled(5, 0.0)] == [(0, 5), (5, 10)]
    wires = np.append(resident.state.wires, np.zeros(1, WIRE)).view(np.recarray)
    resident.state = resident.state._replace(wires=wires)
    assert compiled(5, 0.0) == (0, 5)
    with pytest.raises(TypeError, match="types"):
        resident.state = resident.state._replace(log=np.zeros((8, 2)))


def test_it_checks_its_arguments_its_arithmetic_and_its_subscripts():
    compiled = Resident(new_state(wires=1)).compiled(send)
    gc.collect()
    for wrong in (1,), ("1", 0.0), (1.5, 0.0):
        with pytest.raises(TypeError):
            compiled(*wrong)
    assert compiled(2**62, 0.0) == (0, 2**62)
    with pytest.raises(OverflowError, match="in kernel send"):
        compiled(2**62, 0.0)
    for _ in range(7):
        compiled(1, 0.0)
    with pytest.raises(IndexError, match=r"state\.log"):
        compiled(1, 0.0)


def test_a_kernel_cannot_assign_to_a_field_of_a_tuple():
    @kernel
    def moved(state):
        state.log = 1

    with pytest.raises(KernelError, match=r"cannot assign to `\.log`"):
        moved(State(0, 0, 0))
