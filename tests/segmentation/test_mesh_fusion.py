"""Fusing trained models, and keeping them in files."""

import json

import numpy as np
import pytest

from archsim.counting import directly
from archsim.segmentation import mesh, scenes
from archsim.segmentation.fields import Field
from archsim.segmentation.mesh import Counts, Method
from archsim.segmentation.scoring import pixel_error

FIELDS = [Field(0, 1, beta) for beta in ([0.48, 0.01], [0.01, 0.48], [0, 0])]


def sample(mask, seed):
    return mesh.equalise(scenes.compose(mask, FIELDS, np.random.default_rng(seed)), mask)


@pytest.fixture(scope="module")
def textures():
    return [mesh.train(sample(np.full((96, 96), k), k), size) for k, size in enumerate((4, 3, 2))]


def test_fused_transitions_equal_hand_values(textures):
    _, one, other = textures  # states 0-2 and 3-4
    fused = mesh.fuse([one, other], stay=0.8)
    assert fused.transition[2, 0, 1, 2] == pytest.approx(0.8 * one.transition[2, 0, 1, 2])
    assert fused.transition[4, 3, 0, 4] == pytest.approx(
        (0.8 + 0.2 + 0.8) / 3 * other.transition[1, 0, :, 1] @ other.prior
    )
    assert fused.across[3, 1] == pytest.approx(0.2 * other.across[0] @ other.prior)
    assert fused.down[1, 0] == pytest.approx(0.8 * one.down[1, 0])


def test_the_chance_of_leaving_is_shared_among_the_other_textures(textures):
    fused = mesh.fuse(textures)
    by_texture = np.add.reduceat(fused.transition[:, 4, 5, 6], fused.bounds[:-1])
    assert by_texture == pytest.approx([0.05, 0.9, 0.05])
    for table in fused.tables.values():
        np.testing.assert_allclose(table.sum(axis=0), 1)


def test_three_textures_are_told_apart_by_context_alone(textures):
    truth = np.repeat([[0, 1, 2]], 40, axis=1).repeat(96, axis=0)
    levels = sample(truth, 9)
    fused = mesh.fuse(textures)
    assert pixel_error(directly(mesh.label_image, levels, Method(), fused), truth) < 0.25
    blind = directly(mesh.label_image, levels, Method(), mesh.without_context(fused))
    assert pixel_error(blind, truth) > 0.6
    histograms = np.array([texture.emission @ texture.prior for texture in textures])
    chosen = histograms[blind, levels]
    np.testing.assert_allclose(chosen, histograms.max(axis=0)[levels])


def test_equalising_flattens_each_region_and_keeps_its_order():
    truth = np.repeat([[0, 1]], 32, axis=1).repeat(32, axis=0)
    image = np.random.default_rng(0).integers(0, 5, truth.shape) + 100.0 * truth
    levels = mesh.equalise(image, truth)
    for inside in truth == 0, truth == 1:
        assert np.bincount(levels[inside]).tolist() == [4] * 256
        order = np.lexsort((image[inside], levels[inside]))
        assert (np.diff(image[inside][order]) >= 0).all()


def test_what_cannot_be_fused_is_refused(textures):
    fused = mesh.fuse(textures)
    for models, stay, message in [
        (textures[:1], 0.9, "two or more"),
        (textures * 2, 0.9, "18 states"),
        ([fused, textures[0]], 0.9, "fused again"),
        (textures, 1.0, "between 0 and 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            mesh.fuse(models, stay)
    with pytest.raises(ValueError, match="cannot learn"):
        directly(mesh.label_image, np.zeros((2, 2), np.uint8), Method(), fused, Counts.zeros(9))


def test_a_saved_model_comes_back_bit_for_bit(textures, tmp_path):
    untrained = mesh.train(np.zeros((4, 4)), 8, Method(iterations=0))
    for model in textures[0], mesh.fuse(textures), untrained, mesh.fuse([untrained] * 2, 0.999):
        mesh.save_model(model, tmp_path / "model.json")
        for loaded, saved in zip(mesh.load_model(tmp_path / "model.json"), model, strict=True):
            np.testing.assert_array_equal(loaded, saved, strict=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kind": "result"}, "lacks"),
        ({"format": 2}, "format is 2"),
        ({"priors": []}, "missing or unknown: priors"),
        ({"bounds": [0, 1.5, 2]}, "integers"),
        ({"bounds": [0, 2, 2]}, "must rise"),
        ({"bounds": [0, 1, 99]}, "at most 16"),
        ({"down": [[0.5, 0.5], [0.5]]}, "down must have shape"),
        ({"prior": [0, 1]}, "prior must hold numbers"),
        ({"prior": ["0.5", 0.5]}, "prior must hold numbers"),
        ({"prior": [float("nan"), 0.5]}, "prior must hold numbers"),
        ({"across": [[0.9, 0.1], [0.9, 0.1]]}, "across must sum to 1"),
    ],
)
def test_a_damaged_model_is_refused_by_name(textures, tmp_path, change, message):
    path = tmp_path / "grass.json"
    mesh.save_model(textures[2], path)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ValueError, match=rf"grass\.json.*{message}"):
        mesh.load_model(path)


@pytest.mark.parametrize("content", [b"", b"[1, 2]", b"\x89PNG\r\n"])
def test_another_kind_of_file_is_refused(tmp_path, content):
    (tmp_path / "other").write_bytes(content)
    with pytest.raises(ValueError, match="not a usable mesh model"):
        mesh.load_model(tmp_path / "other")
