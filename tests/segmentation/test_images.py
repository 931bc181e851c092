"""The same picture gives the same input, however it was saved."""

import numpy as np
import pytest
from PIL import Image

from archsim import InputError
from archsim.segmentation.inputs import read_scene
from archsim.segmentation.pictures import MAX_PIXELS

PICTURE = np.random.default_rng(0).integers(3, 250, (37, 53), np.uint8)
MASK = (PICTURE > 100).astype(np.uint8)


def shuffled_palette(pixels):
    order = np.random.default_rng(1).permutation(256).astype(np.uint8)
    picture = Image.fromarray(np.argsort(order).astype(np.uint8)[pixels]).convert("P")
    picture.putpalette(order.repeat(3).tolist())
    return picture


def on_its_side(pixels):
    picture = Image.fromarray(np.rot90(pixels))
    picture.getexif()[0x0112] = 6  # a camera's note to turn it clockwise
    return picture


FORMS = {
    **{f"grey.{suffix}": lambda p: p for suffix in ("png", "tif", "pgm", "bmp", "npy", "PNG")},
    "colour.png": lambda p: np.dstack([p] * 3),
    "colour.npy": lambda p: np.dstack([p] * 3),
    "alpha.png": lambda p: np.dstack([p, p, p, np.full_like(p, 255)]),
    "grey-alpha.png": lambda p: np.dstack([p, np.full_like(p, 255)]),
    "palette.png": shuffled_palette,
    "palette.bmp": shuffled_palette,
    "turned.png": on_its_side,
    **{f"deep.{s}": lambda p: p.astype(np.uint16) * 257 for s in ("png", "tif", "pgm", "npy")},
    "shifted.png": lambda p: p.astype(np.uint16) * 256,
    "widened.png": lambda p: p.astype(np.uint16),
    "big-endian.npy": lambda p: (p.astype(np.uint16) * 257).astype(">u2"),
    "fraction.tif": lambda p: p.astype(np.float32) / 255,
    "fraction.npy": lambda p: p / 255,
    "float.tif": lambda p: p.astype(np.float32),
    "fortran.npy": lambda p: np.asfortranarray(p.astype(np.int64)),
}


def saved(folder, name, content):
    if name.endswith(".npy"):
        np.save(folder / name, content)
    else:
        picture = content if isinstance(content, Image.Image) else Image.fromarray(content)
        picture.save(folder / name, **({"exif": picture.getexif()} if picture.getexif() else {}))
    return name


def loaded(folder, **table):
    return read_scene(table, folder, 0)


@pytest.mark.parametrize("name", FORMS)
def test_every_lossless_form_gives_the_same_pixels(tmp_path, name):
    image, patch = saved(tmp_path, name, FORMS[name](PICTURE)), saved(tmp_path, "p.png", PICTURE)
    values = loaded(tmp_path, image=image, train=[patch, image]).values
    for pixels in values["image"], *values["train"]:
        assert np.array_equal(pixels, PICTURE)


def test_a_jpeg_and_a_single_pixel_load(tmp_path):
    smooth = np.tile(np.arange(64, dtype=np.uint8) * 4, (8, 1))
    image = loaded(tmp_path, image=saved(tmp_path, "a.jpg", smooth)).values["image"]
    assert np.abs(image - smooth).max() < 5
    assert (
        loaded(tmp_path, image=saved(tmp_path, "b.png", PICTURE[:1, :1])).values["image"].size == 1
    )


def test_pictures_stored_alike_share_one_scale(tmp_path):
    bright, dark = np.array([[4095, 1]], np.uint16), np.array([[819, 1]], np.uint16)
    table = {"image": saved(tmp_path, "a.png", bright), "train": [saved(tmp_path, "b.png", dark)]}
    values = loaded(tmp_path, **table).values
    assert (values["image"][0, 0], values["train"][0][0, 0]) == (255, 51)


@pytest.mark.parametrize(
    ("content", "ordered"),
    [
        (MASK, True),
        (MASK * 255, True),
        (MASK.astype(bool), True),
        (np.dstack([MASK * 255] * 3), True),
        (MASK.astype(np.uint16) * 65535, True),
        (np.array([[255, 0, 0], [0, 200, 0]], np.uint8)[MASK], False),
    ],
)
def test_a_truth_may_be_saved_as_labels_greys_or_colours(tmp_path, content, ordered):
    image = saved(tmp_path, "image.png", PICTURE)
    inputs = loaded(
        tmp_path, image=image, train=[image] * 2, truth=saved(tmp_path, "t.png", content)
    )
    assert inputs.notes["truth_is_ordered"] == ordered
    truth = inputs.values["truth"]
    assert np.array_equal(truth, MASK) or (not ordered and np.array_equal(1 - truth, MASK))


def test_bad_pictures_are_refused_by_key_file_and_cause(tmp_path):
    def refusal(**table):
        with pytest.raises(InputError) as error:
            loaded(tmp_path, **table)
        return str(error.value).replace(f"{tmp_path}/", "")

    image = saved(tmp_path, "image.png", PICTURE)
    for name in image, saved(tmp_path, "image.npy", PICTURE), saved(tmp_path, "image.jpg", PICTURE):
        (tmp_path / f"cut-{name}").write_bytes((tmp_path / name).read_bytes()[:900])
        assert refusal(image=f"cut-{name}").startswith(f"input.image: cut-{name}: cannot be read")
    (tmp_path / "text.png").write_text("hello")
    (tmp_path / "vast.pgm").write_text(f"P5 {MAX_PIXELS} 2 255 ")
    np.save(tmp_path / "pickle.npy", np.array([{}]))
    assert refusal(image="absent.png") == "input.image: absent.png: No such file or directory"
    assert "text.png: not a PNG" in refusal(train=["text.png"])
    assert "vast.pgm: past the limit" in refusal(image="vast.pgm")
    assert "pickle.npy" in refusal(image="pickle.npy")
    assert "NaN" in refusal(image=saved(tmp_path, "nan.npy", np.full((2, 2), np.nan)))
    assert refusal(image=image, truth=saved(tmp_path, "t.png", MASK.T)) == (
        "input.truth: it is 37 wide by 53 high, and the image is 53 wide by 37 high"
    )
    smeared = saved(tmp_path, "t.jpg", MASK * 255)
    assert "without JPEG compression" in refusal(image=image, train=[image] * 2, truth=smeared)
