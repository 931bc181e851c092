import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from typer.testing import CliRunner

from archsim.cli import app
from archsim.plugins import SHIPPED
from archsim.segmentation.urban import town_and_fields

TRAINED = "image.png --train train-0.png --train train-1.png"


@pytest.fixture(autouse=True)
def _among_pictures(tmp_path, monkeypatch):
    shutil.copytree(SHIPPED / "scenarios/images/disc-128-gravel-grass", tmp_path / "here")
    monkeypatch.chdir(tmp_path / "here")


def segment(line, status=0):
    result = CliRunner().invoke(app, ["segment", *line.split()], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def read(name):
    with Image.open(name) as picture:
        return np.asarray(picture)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_labels_overlay_and_error():
    said = segment(f"{TRAINED} --out new/labels.png --overlay colour.png --truth truth.png")
    labels = read("new/labels.png")
    colour = read("colour.png").astype(int)
    error = np.mean(labels != read("truth.png"))
    assert error < 0.03
    assert f"Pixel error: {error:.2%}\n" in said
    assert np.array_equal(colour[..., 0] > colour[..., 2], labels == 1)  # orange on blue


def test_unsupervised_labels_are_matched_to_the_truth():
    errors = []
    for name, mask in ("light.png", read("truth.png") * 255), ("dark.png", 1 - read("truth.png")):
        Image.fromarray(mask).save(name)
        errors += [segment(f"image.png --classes 2 --out a.png --truth {name}").splitlines()[-1]]
    assert errors[0] == errors[1]
    assert "matched" in errors[0]


def test_a_rerun_replaces_its_own_output_until_that_is_edited():
    segment("image.png --classes 1 --out a.png")
    segment(f"{TRAINED} --out a.png")
    assert read("a.png").any()
    with Image.open("a.png") as picture:
        chunks = PngInfo()
        chunks.add_text("archsim", picture.info["archsim"])
        picture.putpixel((0, 0), 9)
        picture.save("a.png", pnginfo=chunks)
    assert "has been changed since" in segment(f"{TRAINED} --out a.png", 2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{TRAINED} --out image.png", "is an input"),
        (f"{TRAINED} --out ../here/train-1.png", "is an input"),
        ("ours.png --classes 2 --out ours.png", "is an input"),
        (f"{TRAINED} --out a.png --overlay ours.png --truth ours.png", "is an input"),
        (f"{TRAINED} --out truth.png", "not written by archsim"),
        (f"{TRAINED} --out a.png --overlay truth.png", "not written by archsim"),
        (f"{TRAINED} --out link.png", "not written by archsim"),
        (f"{TRAINED} --out a.png --overlay ./a.png", "two outputs"),
        (f"{TRAINED} --out a.jpg", "must end in .png"),
        (f"{TRAINED} --out truth.png/a.png", "is a file"),
        (f"{TRAINED} --out a.png --truth small.png", "3 wide by 2 high, and the image is 128"),
        (f"{TRAINED} --out a.png --set order", "should be KEY=VALUE"),
        (f"{TRAINED} --out a.png --method relaxation --set blok=4", "did you mean block?"),
        (f"{TRAINED} --out a.png --save-model a.json", "one for each --train"),
        (
            f"{TRAINED} --out a.png --method texture-fusion "
            "--save-model a.json --save-model my.json",
            "my.json was not written by archsim",
        ),
        ("absent.png --classes 2 --out a.png", "absent.png: No such file"),
        ("my.json --classes 2 --out a.png", "my.json: should hold a list"),
    ],
)
def test_a_refusal_writes_nothing(line, message):
    segment("truth.png --classes 2 --out ours.png")
    Path("link.png").symlink_to("ours.png")
    Path("my.json").write_text("{}")
    Image.new("L", (3, 2)).save("small.png")
    before = files()
    assert message in segment(line, 2)
    assert files() == before


def test_saved_textures_fuse_as_their_patches_did():
    fusion = "--method texture-fusion"
    segment(f"{TRAINED} {fusion} --out a.png --save-model 0.json --save-model 1.json")
    segment(f"image.png {fusion} --out b.png --model 0.json --model 1.json")
    segment(f"image.png {fusion} --out c.png --model 0.json --train train-1.png")
    assert 0 < read("a.png").mean() < 1
    assert np.array_equal(read("a.png"), read("b.png"))
    assert np.array_equal(read("a.png"), read("c.png"))


def test_urban_contours_are_drawn_over_the_photograph():
    image, truth = town_and_fields(np.random.default_rng(0))
    image = image.round().astype(np.uint8)
    Image.fromarray(image).save("town.png")
    segment("town.png --method urban --out a.png --overlay b.png")
    assert np.mean(read("a.png") != truth) < 0.1
    drawn = (read("b.png") != image[..., None]).any(axis=2)
    assert 0 < drawn.mean() < 0.1
    assert len(np.unique(read("b.png")[drawn], axis=0)) > 1
