"""Scenarios as people write them, and the workloads that they name."""

import asyncio
import shutil
import tomllib
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import archsim
from archsim import Array, InputError, SimulationError
from archsim.hardware.catalogue import leaves
from archsim.plugins import SHIPPED
from archsim.scenario.jobs import check, prepare
from archsim.scenario.results import Result
from archsim.scenario.scenarios import Scenario, installed_scenarios, typed_value

TEXT = """title = "Café"
seed = 1

[machine]
model = "t800-grid"
rows = 1
columns = 2
processor.clock = "20 MHz"
link.rate = "20 Mbit/s"

[workload]
name = "hierarchical"
mapping = "farm"
order = 2
window = 32

[input]
image = "mes données/image.png"
train = ["mes données/train-0.png", "mes données/train-1.png"]
truth = "mes données/truth.png"
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("un dossier é")
    shutil.copytree(SHIPPED / "scenarios/images/disc-128-gravel-grass", folder / "mes données")
    return folder


def written(folder, content):
    (folder / "case.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / "case.toml"


def test_a_file_as_people_save_it_gives_the_same_result(folder):
    clean = archsim.run(written(folder, TEXT))
    retyped = TEXT.replace("20 MHz", "20MHz").replace("20 Mbit/s", "2.5 MB/s")
    for content in TEXT.encode("utf-8-sig"), TEXT.replace("\n", "\r\n"), retyped:
        result = archsim.run(written(folder, content))
        assert (result.title, result.answer, result.ticks) == ("Café", clean.answer, clean.ticks)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TEXT.encode("utf-16"), "save it as UTF-8"),
        (TEXT.encode("cp1252"), "save it as UTF-8"),
        (TEXT.replace('"20 MHz"', "20 MHz"), "line 8"),
        (TEXT.replace('"farm"', '"pyramid"'), "workload.mapping: t800-grid cannot run the pyramid"),
        (TEXT.replace('"farm"', '"strips"'), "workload.mapping: should be 'serial', 'farm' or"),
        (TEXT.replace("= 32", "= 48"), "workload.window: should be a power of two, not 48"),
        (TEXT.replace("= 32", '= "big"'), "workload.window: should be a valid integer"),
        (TEXT.replace("image =", "# "), "input.image: this key is required"),
        (TEXT.replace("[input]", ""), "workload.image: this key belongs in [input]"),
        (TEXT.replace('"hierarchical"', '"hierarchy"'), "did you mean hierarchical?"),
        ("", "machine: this key is required"),
    ],
)
def test_check_names_the_file_and_the_cause(folder, content, cause):
    with pytest.raises(InputError) as error:
        check(Scenario.load(written(folder, content)))
    assert cause in str(error.value)
    assert "case.toml" in str(error.value)


@pytest.mark.parametrize("key", [k for k in leaves(tomllib.loads(TEXT)) if k != "workload.name"])
def test_a_misspelt_key_gets_the_right_one_in_a_file_and_in_an_override(folder, key):
    name = key.rpartition(".")[2]
    in_file = Scenario.load(written(folder, TEXT.replace(f"{name} =", f"{name}{name[-1]} =")))
    value = "mes données/image.png" if key.startswith("input") else 1
    overridden = Scenario.load(written(folder, TEXT)).changed({key + name[-1]: value})
    for scenario in in_file, overridden:
        with pytest.raises(InputError, match=rf"{key}{name[-1]}: .*did you mean {name}\?"):
            prepare(scenario)


VALUES = st.recursive(
    st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=8)
    | st.sampled_from(["t800", "4 KiB"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["model", "0", "rate"]), inner)
    ),
    max_leaves=5,
)
OTHER_KEYS = (
    "machine workload input input.fields input.generate input.frames machine.host machine.graph"
)
OTHER_KEYS += (
    " machine.processors machine.sources machine.processor machine.link.framing machine.kind"
)


@given(st.sampled_from([*leaves(tomllib.loads(TEXT)), *OTHER_KEYS.split()]), VALUES)
@settings(max_examples=600)
def test_any_value_for_any_key_is_accepted_or_refused_cleanly(folder, key, value):
    scenario = Scenario("case", tomllib.loads(TEXT), folder)
    try:
        outcome = check(scenario.changed({key: value}))
    except InputError as error:
        outcome = str(error)
    assert outcome == [] or outcome.startswith("scenario: ")


def test_an_override_of_one_size_key_displaces_the_others():
    scenario = Scenario("case", {"machine": {"model": "t800-grid", "rows": 4, "columns": 4}})
    assert scenario.changed({"machine.nodes": 3}).table["machine"] == {
        "model": "t800-grid",
        "nodes": 3,
    }
    assert scenario.table["machine"]["rows"] == 4
    assert [typed_value(t) for t in ("8", "true", "25 MHz", "[1, 2]")] == [
        8,
        True,
        "25 MHz",
        [1, 2],
    ]


@pytest.mark.parametrize("name", installed_scenarios())
def test_every_shipped_scenario_passes_its_check(name):
    assert all(".py" in unchecked for unchecked in check(Scenario.load(name)))


def test_check_never_executes_a_users_file(tmp_path):
    (tmp_path / "mine.py").write_text(
        f"open({str(tmp_path / 'ran')!r}, 'w')\ndef work(system): ..."
    )
    scenario = Scenario(
        "case", {"machine": "t800", "workload": {"name": "mine.py:work", "n": 1}}, tmp_path
    )
    assert check(scenario)[0] == "whether mine.py takes workload.n"
    with pytest.raises(InputError, match=r"has no function wrk: did you mean work\?"):
        check(scenario.changed({"workload.name": "mine.py:wrk"}))
    assert not (tmp_path / "ran").exists()


@dataclass
class Tuning:
    gain: float = 2.0
    style: Literal["plain", "fancy"] = "plain"


def scaled(system, x: Array, tuning: Tuning, cycles=10, seed: int = 0):
    async def actor(node):
        x[:] *= tuning.gain
        await node.spend(cycles)

    system.start(0, actor)
    system.run()
    return {
        "y": x,
        "seed": seed,
        "style": tuning.style,
        "ratio": np.float32(0.5),
        "odd": float("nan"),
    }


def test_a_users_workload_has_typed_keys_inputs_and_metrics(tmp_path):
    x = np.arange(3.0)
    result = archsim.run(
        scaled, "t800", x=x, gain=3, cycles=40, overrides={"seed": 7}, explain=True
    )
    assert (result.cycles, list(result.arrays["y"]), list(x)) == (40, [0, 3, 6], [0, 1, 2])
    assert result.metrics == {"seed": 7, "style": "plain", "ratio": 0.5, "odd": None}
    assert result.what_if["processors twice as fast"]["seconds"] == result.seconds / 2
    result.save(tmp_path)
    again = Result.load(tmp_path)
    assert (again.document, list(again.arrays["y"])) == (result.document, [0, 3, 6])
    for keys, cause in (
        ({"style": "odd"}, "workload.style: should be"),
        ({"cycles": 0.5}, "integer"),
    ):
        with pytest.raises(InputError, match=cause):
            archsim.run(scaled, "t800", x=x, **keys)


def test_it_runs_where_an_event_loop_is_already_running():
    async def cell():
        return archsim.run(scaled, "t800", x=np.ones(1))

    assert asyncio.run(cell()).cycles == 10


def test_a_workload_that_never_runs_its_system_is_an_error():
    def idle(system):
        return {}

    with pytest.raises(SimulationError, match=r"without calling system\.run"):
        archsim.run(idle, "t800")


def test_a_workloads_neighbours_are_its_own_and_are_never_stale(tmp_path):
    def cycles(folder, count):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "sizes.py").write_text(f"COUNT = {count}")
        (tmp_path / folder / "mine.py").write_text(
            "from sizes import COUNT\n"
            "async def actor(node): await node.spend(COUNT)\n"
            "def work(system): system.start(0, actor); system.run()"
        )
        return archsim.run(
            {"machine": "t800", "workload": f"{tmp_path / folder}/mine.py:work"}
        ).cycles

    assert [cycles("a", 1), cycles("a", 2), cycles("b", 3)] == [1, 2, 3]


def test_a_truth_with_its_classes_swapped_is_pointed_out(folder):
    scenario = written(folder, TEXT)
    right = archsim.run(scenario)
    swapped = archsim.run(scenario, truth=1 - right.pictures["truth"])
    assert swapped.answer["pixel_error"] == 1 - right.answer["pixel_error"]
    assert swapped.answer["pixel_error_if_matched"] == right.answer["pixel_error"]
    assert "classes are swapped" in str(swapped)


def test_a_true_or_false_metric_can_be_required_and_a_ragged_array_is_refused():
    def judged(system, n: int = 1):
        system.run()
        return {"ok": n == 2, "parts": [np.ones(1), np.ones(1 + (n == 3))]}

    swept = archsim.sweep(judged, {"workload.n": [1, 2, 3]}, machine="t800", require="ok == true")
    assert swept.best["workload.n"] == 2
    assert "parts is not a number, text or a rectangular array" in swept.rows[2]["reason"]


def test_a_size_never_turns_a_graph_into_a_mesh():
    star = {"machine": {"model": "t800-grid", "graph": [[0, 1], [0, 2]]}, "workload": scaled}
    with pytest.raises(InputError, match=r"machine\.nodes: the graph sets this"):
        archsim.run(star, x=np.ones(1), overrides={"machine.nodes": 4})
    ring = archsim.run(
        star, x=np.ones(1), overrides={"machine.nodes": 4, "machine.topology": "ring"}
    )
    assert (ring.machine["topology"], ring.processors) == ("ring", 4)
