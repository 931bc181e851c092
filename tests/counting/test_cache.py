"""Compiled code comes from the disk cache when it can, and is never stale."""

import os
import subprocess
import sys

from archsim.counting import kernel

CALLEE = """
from archsim.counting import kernel
@kernel
def inner(x):
    return x {} x
"""
CALLER = """
import logging
from archsim.counting import kernel
from callee import inner
from settings import GAIN
@kernel
def outer(x):
    return GAIN * inner(x)
logging.basicConfig(level="INFO")
result, work = outer.measure(3.0)
print(result, work.mul)
"""


def test_an_edit_to_a_callee_or_a_constant_takes_effect(tmp_path):
    def run(operator, gain):
        (tmp_path / "callee.py").write_text(CALLEE.format(operator))
        (tmp_path / "settings.py").write_text(f"GAIN = {gain}")
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        command = [sys.executable, tmp_path / "caller.py"]
        done = subprocess.run(command, capture_output=True, text=True, env=environment, check=True)
        return done.stdout.strip(), "archsim.compiling" in done.stderr

    (tmp_path / "caller.py").write_text(CALLER)
    assert run("*", 2.0) == ("18.0 2", True)
    assert run("*", 2.0) == ("18.0 2", False)
    assert run("+", 2.0) == ("12.0 1", True)
    assert run("+", 5.0) == ("30.0 1", True)


def test_rebinding_a_constant_takes_effect_in_the_same_process():
    gain = 2.0

    @kernel
    def scaled(x):
        return gain * x

    assert scaled(3.0) == 6
    gain = 4.0
    assert scaled(3.0) == 12


def test_with_nowhere_to_write_it_compiles_uncached(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file" / "cache"))

    @kernel
    def cube(x):
        return x**3

    result, work = cube.measure(2.0)
    assert (result, work.mul) == (8, 2)
