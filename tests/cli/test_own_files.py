"""A user's own picture is one option away, and no command loses a user's file."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import archsim
from archsim import InputError
from archsim.cli import app
from archsim.plugins import SHIPPED
from archsim.scenario.scenarios import Scenario, installed_scenarios
from archsim.segmentation import mesh

PICTURES = SHIPPED / "scenarios/images/disc-128-gravel-grass"
MINE = "--image mine.png --train a.png --train b.png"


@pytest.fixture(autouse=True)
def own_pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for source, name in {"image": "mine", "truth": "mask"}.items():
        Image.open(PICTURES / f"{source}.png").crop((16, 24, 112, 104)).save(f"{name}.png")
    shutil.copy(PICTURES / "train-0.png", "a.png")
    shutil.copy(PICTURES / "train-1.png", "b.png")


def command(line, status=0):
    outcome = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert outcome.exit_code == status, outcome.output
    return outcome


def printed(line):
    return json.loads(command(f"{line} --json").stdout)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "name", [name for name in installed_scenarios() if "input" in Scenario.installed(name).table]
)
def test_every_shipped_scenario_takes_a_users_picture(name):
    if name == "auto-binary":
        for file in "mine.png", "a.png", "b.png":
            Image.open(file).point(lambda grey: 255 * (grey > 128)).save(file)
    unsupervised = Scenario.installed(name).table["workload"]["name"] in ("markov-mesh", "urban")
    command(f"check {name} {'--image mine.png' if unsupervised else MINE}")


@pytest.mark.parametrize(
    "options",
    [
        "--image mine.png",
        "--set input.image=mine.png",
        '--set input={image="mine.png",train=["a.png","b.png"]}',
        '--set input.frames=["mine.png"]',
    ],
)
def test_another_image_drops_the_old_ones_truth_and_title(options):
    result = printed(f"run pyramid {options}")
    assert result["arrays"]["labels"]["shape"] == [80, 96]
    assert (result["answer"]["pixel_error"], result["title"]) == (None, "pyramid")


def test_a_new_truth_or_title_is_kept_and_so_are_those_of_the_same_image():
    result = archsim.run("textures", image="mine.png", overrides={"input.truth": "mask.png"})
    assert result.answer["pixel_error"] == np.mean(result.labels != Image.open("mask.png"))
    assert archsim.run("markov-mesh", image=np.eye(8) * 255).answer["pixel_error"] is None
    pyramid = Scenario.installed("pyramid")
    same = pyramid.changed({"input.image": str(PICTURES / "image.png")})
    assert same.table["title"] == pyramid.table["title"]
    assert same.table["input"]["truth"] == pyramid.table["input"]["truth"]
    assert pyramid.changed({"input.image": "a.png", "title": "Mine"}).table["title"] == "Mine"


def test_compare_and_sweep_take_the_same_options():
    error = printed(f"run fig-10-hierarchy {MINE} --truth mask.png")["answer"]["pixel_error"]
    options = f"fig-10-hierarchy {MINE} --truth mask.png --vary machine=t800,pyramid"
    assert [run["answer"]["pixel_error"] for run in printed(f"compare {options}")["runs"]] == [
        error
    ] * 2
    assert [row["pixel_error"] for row in printed(f"sweep {options}")["rows"]] == [error] * 2
    swept = printed("sweep pyramid --vary input.image=mine.png,a.png")
    assert (swept["title"], swept["rows"][0]["pixel_error"]) == ("pyramid", None)


def test_unset_removes_a_key_and_refuses_one_that_is_not_there():
    assert printed("run pyramid --unset input.truth")["answer"]["pixel_error"] is None
    swept = printed("sweep pyramid --unset input.truth --vary machine.controllers=1,2")
    assert [row["pixel_error"] for row in swept["rows"]] == [None, None]
    assert "did you mean input.truth?" in command("check pyramid --unset input.trut", 2).stderr
    assert "given twice" in command("check pyramid --image a.png --set input.image=b.png", 2).stderr


def test_saved_models_outlive_a_run_into_their_folder():
    command("run train-texture --out gravel")
    command("save-model gravel gravel/model.json")
    model = Path("gravel/model.json").read_bytes()
    command('run brodatz --set input.models=["gravel/model.json"] --out gravel')
    assert Path("gravel/model.json").read_bytes() == model
    before = files()
    command("save-model gravel gravel/result.json gravel/a.json gravel/b.json", 2)
    with pytest.raises(InputError, match="not written by archsim save-model"):
        mesh.save_model(mesh.load_model("gravel/model.json"), "gravel/details.json")
    assert files() == before


@pytest.mark.parametrize(
    "line",
    [
        "run pyramid --truth run/labels.png --out run",
        "run run/scenario.toml --set workload.window=32 --out run",
        "sweep run/scenario.toml --vary machine.controllers=1,2 --out run",
        "compare run pyramid --out run",
        "study comparison --out run",
        "run pyramid --out comparison",
        "report other --out run",
    ],
)
def test_no_command_replaces_an_input_or_another_commands_output(line):
    archsim.run("pyramid").save("run")
    archsim.run("ping-pong").save("other")
    archsim.compare("other", "other").save("comparison")
    before = files()
    command(line, 2)
    assert files() == before


def test_python_refuses_what_the_command_line_does_and_a_rerun_in_place_works():
    archsim.run("pyramid").save("run")
    before = files()
    sweep = archsim.sweep("ping-pong", {"machine.link.rate": ["10 Mbit/s"]})
    scored = archsim.run("pyramid", overrides={"input.truth": "run/labels.png"})
    for output in archsim.compare("run", "run"), sweep, scored:
        with pytest.raises(InputError, match=r"holds the output of archsim run|is an input"):
            output.save("run")
    assert files() == before
    command("run run/scenario.toml --out run")


def test_load_refuses_another_runs_arrays():
    archsim.run("pyramid").save("first")
    archsim.run("pyramid", train=["b.png", "a.png"]).save("second")
    shutil.copy("second/arrays.npz", "first")
    with pytest.raises(InputError, match=r"labels is not the one that result\.json describes"):
        archsim.load("first")


def test_python_takes_a_users_picture_by_keyword_everywhere():
    mine = {
        "image": "mine.png",
        "train": ["a.png", "b.png"],
        "overrides": {"input.truth": "mask.png"},
    }
    error = archsim.run("fig-10-hierarchy", **mine).answer["pixel_error"]
    swept = archsim.sweep("fig-10-hierarchy", {"machine": ["t800"]}, **mine)
    assert swept.rows[0]["pixel_error"] == error
    shutil.copy("mine.png", "copy.png")
    vary = {"input.image": ["mine.png", "copy.png"]}
    compared = archsim.compare("pyramid", vary=vary, truth="mask.png")
    assert None not in [run["answer"]["pixel_error"] for run in compared.runs]
    assert archsim.run("pyramid", overrides={"input.truth": None}).answer["pixel_error"] is None


def test_a_users_plain_truth_outlives_a_change_to_their_frames():
    Path("w.py").write_text(
        "def w(system, frames, truth=0):\n    system.run()\n    return {'t': truth}"
    )
    Path("s.toml").write_text('machine="t800"\nworkload="w.py:w"\ninput={frames=[1], truth=[7]}')
    assert archsim.run("s.toml", overrides={"input.frames": [2]}).arrays["t"] == [7]


def test_loading_and_saving_keeps_the_traces():
    command("run ping-pong --trace --out run")
    before = files()
    archsim.load("run").save("run")
    assert files() == before


def test_a_sweep_sees_a_result_or_a_model_that_is_saved_where_its_workload_looks():
    Path("w.py").write_text(
        "import os\n"
        "def w(system, n=1):\n"
        "    system.run()\n"
        "    return {'runs': len(os.listdir('runs')), 'model': os.path.exists('model.json')}"
    )
    Path("s.toml").write_text('machine="t800"\nworkload="w.py:w"')
    Path("runs").mkdir()
    Path("runs/notes.txt").touch()

    def swept():
        sweep = archsim.sweep("s.toml", {"workload.n": [1]}, out="out")
        return sweep.reused, sweep.rows[0]["runs"], sweep.rows[0]["model"]

    assert [swept(), swept()] == [(0, 1, False), (1, 1, False)]
    archsim.run("ping-pong").save("elsewhere")
    assert swept() == (1, 1, False)
    archsim.run("ping-pong").save("runs/one")
    assert swept() == (0, 2, False)
    mesh.save_model(mesh.train(np.eye(8) * 255), "model.json")
    assert swept() == (0, 2, True)
