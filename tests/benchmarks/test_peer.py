"""The benchmark's models give what the same models give in SimPy. Nothing here is timed."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
CASES = (
    "ring 3 10",
    "ring 2 7",
    "halo 3 7",
    "halo 6 40",
    "alltoall 2 1",
    "alltoall 4 200",  # this and the last farm depend on the rules for ties
    "farm 3 20",
    "farm 64 2000",
    "pyramid 2 2",
    "pyramid 8 5",
    "pyramid 32 2",
)


@pytest.mark.parametrize("case", CASES)
def test_archsim_agrees_with_simpy(case):
    name, a, b = case.split()
    ours = runpy.run_path(str(HERE / "archsim_peer.py"))["simulate"](name, int(a), int(b))
    theirs = json.loads(
        subprocess.check_output([sys.executable, HERE / "peers/simpy_peer.py", name, a, b])
    )
    assert ours.keys() == theirs.keys()
    assert all(ours[key] == theirs[key] for key in ("end_ns", "checksum", "messages"))
