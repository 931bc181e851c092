"""What a workload holds shows its documented calls and nothing else."""

import re
from pathlib import Path

import numpy as np
import pytest
from rigs import plain

from archsim import Farm, Group, InputError, SharedUnits, SimulationError, System

MANUAL = Path(__file__).parents[2] / "docs/actors.md"
SURFACES = {
    "system": "bank channel environment machine outputs record run start started taps",
    "node": "choose declare index parallel phase run sleep spend time wait",
    "lanes": "phase run spend time",
    "channel": "close receive send",
    "started": "result",
    "bank": "",
    "outputs": "close send",
    "taps": "receive",
    "group": "broadcast gather members nodes position reduce root scatter",
    "farm": "map serve",
    "record": "actors banks busiest cell_wires critical_path cycles link_bytes links machine "
    "messages nodes seconds spans ticks timeline units work",
}


async def itself(node):
    return node


@pytest.fixture(scope="module")
def handles():
    system = System(plain())
    bank = system.bank("cells", 2)
    outputs = system.outputs(bank)
    made = {
        "system": system,
        "channel": system.channel(0, 1, capacity=1),
        "started": system.start(0, itself),
        "bank": bank,
        "outputs": outputs,
        "taps": system.taps([outputs], 0, np.arange(2)),
        "group": Group(system),
        "farm": Farm(system, 0, itself),
    }
    on_bank = system.start(bank, itself)
    record = system.run()
    return made | {"record": record, "node": made["started"].result, "lanes": on_bank.result}


@pytest.mark.parametrize("kind", SURFACES)
def test_a_handle_shows_only_its_documented_names(kind, handles):
    handle = handles[kind]
    names = [name for name in dir(handle) if not name.startswith("_")]
    assert names == SURFACES[kind].split()
    for name in names:
        assert getattr(type(handle), name).__doc__
        assert re.search(rf"\b{kind}\.{name}\b", MANUAL.read_text())


def test_there_is_no_result_or_record_before_the_run():
    system = System(plain())
    with pytest.raises(SimulationError, match="itself on node 0 has no result until"):
        _ = system.start(0, itself).result
    with pytest.raises(SimulationError, match="no record until"):
        _ = system.record


def test_a_bank_and_its_outputs_belong_to_one_system():
    system, other = System(plain()), System(plain())
    bank = other.bank("cells", 2)
    with pytest.raises(InputError, match="belongs to another system"):
        system.start(bank, itself)
    with pytest.raises(InputError, match="this system's outputs"):
        system.taps([other.outputs(bank)], 0, np.arange(2))


def test_shared_units_cannot_be_negative():
    with pytest.raises(InputError, match="level cannot have -1"):
        SharedUnits("level", -1, None)
