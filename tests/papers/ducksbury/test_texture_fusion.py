"""Fusion from patches, and from models that a command-line user has saved."""

import pytest
from typer.testing import CliRunner

import archsim
from archsim.cli import app
from archsim.errors import InputError
from archsim.plugins import SHIPPED

PATCHES = sorted((SHIPPED / "scenarios/images/disc-128-gravel-coarse-grass").glob("train-*.png"))


def cli(*words):
    return CliRunner().invoke(app, [*map(str, words)])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    result = archsim.run("brodatz", "t800")
    folder = tmp_path_factory.mktemp("fused")
    result.save(folder)
    return result, folder


def test_context_and_the_chance_of_staying_matter(trained):
    blind, restless = (
        archsim.run("brodatz", "t800", **k) for k in ({"context": False}, {"stay": 0.6})
    )
    assert trained[0].answer["pixel_error"] < 0.15 < restless.answer["pixel_error"]
    assert blind.answer["pixel_error"] > 0.4


def test_saved_models_give_the_answer_of_their_patches(trained, tmp_path):
    files = [tmp_path / "gravel.json", tmp_path / "models" / "grass.json"]
    assert cli("save-model", trained[1], *files).exit_code == 0
    for keys in {"models": files, "train": []}, {"models": files[:1], "train": PATCHES[1:]}:
        assert archsim.run("brodatz", "t800", **keys).answer == trained[0].answer


def test_a_texture_learned_on_a_machine_is_the_one_trained_offline(trained, tmp_path):
    archsim.run("train-texture").save(tmp_path / "run")
    assert cli("save-model", tmp_path / "run", tmp_path / "learned.json").exit_code == 0
    assert cli("save-model", trained[1], tmp_path / "0.json", tmp_path / "1.json").exit_code == 0
    assert (tmp_path / "learned.json").read_bytes() == (tmp_path / "0.json").read_bytes()


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.json"], "it has 2"),
        (["a.json", "a.json"], "a different file"),
        (["a.json", "b.png"], "ends in .json"),
        (["a.json", "mine.json"], "not written by archsim"),
    ],
)
def test_a_refused_save_writes_nothing(trained, tmp_path, names, message):
    (tmp_path / "mine.json").write_text("mine")
    refusal = cli("save-model", trained[1], *(tmp_path / name for name in names))
    assert (refusal.exit_code, message in refusal.output) == (2, True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_a_result_with_no_model_is_refused(tmp_path):
    archsim.run("markov-mesh", mapping="strips", histogram="own").save(tmp_path)
    assert "no Markov mesh model" in cli("save-model", tmp_path, tmp_path / "a.json").output


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"train": []}, "two or more textures"),
        ({"models": PATCHES}, "should be .json files"),
        ({"states": 9, "iterations": 0}, "16 is the most"),
        ({"stay": 1}, "between 0 and 1"),
        ({"histogram": "own"}, "trained beforehand"),
    ],
)
def test_bad_keys_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        archsim.run("brodatz", **keys)
