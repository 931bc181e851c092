"""Compiled code comes from the disk cache when it can, and is never stale."""

import errno
import os
import subprocess
import sys
from pathlib import Path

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


FIRST = """
import sys
import numpy as np
from archsim.counting import kernel
@kernel
def first(a):
    return a[0] + 0
print(*(first(np.array([40000]).astype(dtype)) for dtype in sys.argv[1:]))
"""


def test_a_damaged_or_misplaced_file_is_compiled_again(tmp_path):
    def run():
        command = [sys.executable, tmp_path / "first.py", "int16", "uint16", "int32"]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output(command, env=environment, text=True).split()

    (tmp_path / "first.py").write_text(FIRST)
    assert run() == ["-25536", "40000", "40000"]
    files = sorted(tmp_path.glob("*.kernel"))
    whole = [file.read_bytes() for file in files]
    for file, damaged in zip(files, [b"", whole[1][:-100], whole[0]], strict=True):
        file.write_bytes(damaged)
    assert run() == ["-25536", "40000", "40000"]
    assert [file.read_bytes() for file in sorted(tmp_path.glob("*.kernel"))] == whole


def test_a_full_disk_leaves_no_file_and_fails_nothing(monkeypatch, tmp_path):
    def write_half(path, content):
        with path.open("wb") as file:
            file.write(content[: len(content) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    @kernel
    def square(x):
        return x * x

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(Path, "write_bytes", write_half)
    assert square(3) == 9
    assert not list(tmp_path.iterdir())
