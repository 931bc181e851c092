"""The same picture gives the same input, however it was saved."""

import struct
import subprocess
import sys

import imagecodecs
import netpbmfile
import numpy as np
import pytest
import tifffile
from PIL import Image

import archsim
from archsim import InputError, Mask, Picture
from archsim.scenario.inputs import load_inputs
from archsim.scenario.rasters import MAX_PIXELS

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
    return load_inputs(table, {"image": Picture, "train": list[Picture], "truth": Mask}, folder, 0)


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


COLOUR = np.random.default_rng(2).integers(0, 256, (37, 53, 3), np.uint8)
DEEP = PICTURE.astype(np.uint16) * 257
TWELVE_BITS = np.rint(PICTURE * (4095 / 255)).astype(np.uint16)
OPAQUE = np.full_like(DEEP, 65535)
# How each orientation stores an upright picture, by the definition of the tag.
STORED = {
    1: lambda p: p,
    2: np.fliplr,
    3: lambda p: np.rot90(p, 2),
    4: np.flipud,
    5: lambda p: p.swapaxes(0, 1),
    6: lambda p: np.rot90(p),
    7: lambda p: np.rot90(p, 2).swapaxes(0, 1),
    8: lambda p: np.rot90(p, -1),
}


def tiff(samples, **options):
    return lambda path: tifffile.imwrite(path, samples, **options)


def deep_png(*planes):
    return lambda path: path.write_bytes(imagecodecs.png_encode(np.dstack(planes)))


def with_overview(path):
    with tifffile.TiffWriter(path) as writer:
        writer.write(PICTURE, tile=(16, 16))
        writer.write(PICTURE[::2, ::2], subfiletype=1)


def planar(samples, **options):
    return tiff(np.moveaxis(samples, 2, 0), photometric="rgb", planarconfig="separate", **options)


def palette(step):
    falling = np.arange(255, -1, -1, dtype=np.uint16) * step
    return tiff(255 - PICTURE, photometric="palette", colormap=np.stack([falling] * 3))


def cmyk(path):
    Image.fromarray(STORED[6](PICTURE)).convert("CMYK").save(path, tiffinfo={274: 6})


GREY_COPIES = {
    "colour-16.png": deep_png(DEEP, DEEP, DEEP),
    "colour-12.png": deep_png(*[TWELVE_BITS] * 3, OPAQUE),
    "colour-8-in-16.png": deep_png(*[PICTURE.astype(np.uint16)] * 3),
    "grey-alpha-12.png": deep_png(TWELVE_BITS, OPAQUE),
    "colour-12.ppm": lambda path: netpbmfile.imwrite(path, np.dstack([TWELVE_BITS] * 3)),
    "grey-12.pgm": lambda path: netpbmfile.imwrite(path, TWELVE_BITS, maxval=4095),
    "doubled.pgm": lambda path: netpbmfile.imwrite(path, np.uint16(PICTURE) * 2, maxval=510),
    "colour-8.ppm": lambda path: netpbmfile.imwrite(path, np.dstack([PICTURE] * 3)),
    "big-endian.tif": tiff(TWELVE_BITS, byteorder=">"),
    "shifted-12.tif": tiff(PICTURE.astype(np.uint16) * 16),
    "32-bits.tif": tiff(PICTURE.astype(np.uint32) * 0x01010101, bigtiff=True),
    "inverted.tif": tiff(~PICTURE, photometric="miniswhite"),
    "inverted-16.tif": tiff(~DEEP, photometric="miniswhite", byteorder=">"),
    "inverted-8-in-16.tif": tiff(np.uint16(~PICTURE), photometric="miniswhite"),
    "inverted-12-in-16.tif": tiff(
        4095 - TWELVE_BITS, photometric="miniswhite", extratags=[(281, "H", 1, 4095)]
    ),
    "shifted-15.tif": tiff(PICTURE.astype(np.int16) * 128),
    "inverted-float.tif": tiff(1 - PICTURE / 255, photometric="miniswhite"),
    "float-16.tif": tiff((PICTURE / 255).astype(np.float16)),
    "float-32.tif": tiff(np.float32(PICTURE / 255), byteorder=">", compression="zlib", predictor=3),
    "float-64.tif": tiff(PICTURE / 255),
    **{f"{name}.tif": tiff(DEEP, compression=name) for name in ("lzw", "packbits", "zstd")},
    **{f"palette-{step}.tif": palette(step) for step in (1, 256, 257)},
    **{f"turn-{k}.tif": tiff(STORED[k](DEEP), extratags=[(274, "H", 1, k)]) for k in STORED},
    "overview.tif": with_overview,
    "cmyk.tif": cmyk,
    "misnamed.png": tiff(DEEP),
}
COLOUR_COPIES = {
    "deep.png": deep_png(COLOUR.astype(np.uint16) * 257),
    "planar.tif": planar(COLOUR),
    "planar-16.tif": planar(COLOUR.astype(np.uint16) * 257, byteorder=">"),
    "float.tif": tiff(COLOUR / 255, photometric="rgb"),
}


@pytest.mark.parametrize("name", GREY_COPIES)
def test_a_copy_from_another_library_gives_the_same_pixels(tmp_path, name):
    GREY_COPIES[name](tmp_path / name)
    assert np.array_equal(loaded(tmp_path, image=name).values["image"], PICTURE)


@pytest.mark.parametrize("name", COLOUR_COPIES)
def test_a_copy_of_a_colour_picture_gives_the_same_greys(tmp_path, name):
    COLOUR_COPIES[name](tmp_path / name)
    luma = np.rint(COLOUR @ [299, 587, 114] / 1000)
    assert np.array_equal(loaded(tmp_path, image=name).values["image"], luma)


def test_byte_order_and_width_do_not_divide_a_scale(tmp_path):
    tifffile.imwrite(tmp_path / "dark.tif", np.array([[819, 1]], np.uint16), byteorder=">")
    train = ["dark.tif", np.array([[819, 1]], ">u2"), np.array([[819, 1]], np.int32)]
    values = loaded(tmp_path, image=np.array([[4095, 1]], np.uint16), train=train).values
    assert [patch[0, 0] for patch in values["train"]] == [51, 51, 51]
    values = loaded(tmp_path, image=np.float32([[-1, 4]]), train=np.float64([[0, 1]])).values
    assert values["train"][0].tolist() == [[51, 102]]


def test_odd_exif_does_not_stop_a_picture(tmp_path):
    turned = struct.pack("<HHIHH", 274, 3, 1, 6, 0)
    resolution_as_text = struct.pack("<HHI4s", 282, 2, 3, b"72")
    odd = b"II*\0" + struct.pack("<IH", 8, 2) + turned + resolution_as_text + bytes(4)
    for suffix in "png", "jpg", "webp":
        for exif, shape in (odd, (53, 37)), (b"nonsense", (37, 53)), (b"II*\0", (37, 53)):
            Image.fromarray(PICTURE).save(tmp_path / f"a.{suffix}", exif=b"Exif\0\0" + exif)
            assert loaded(tmp_path, image=f"a.{suffix}").values["image"].shape == shape


@pytest.mark.parametrize("paint", [(0, 0, 0), (255, 255, 255), (200, 0, 0)])
def test_a_mask_may_be_painted_on_a_transparent_layer(tmp_path, paint):
    layer = np.dstack([np.full((*MASK.shape, 3), paint, np.uint8), MASK * 255])
    inputs = loaded(tmp_path, truth=saved(tmp_path, "layer.png", layer))
    assert np.array_equal(inputs.values["truth"], MASK)
    assert not inputs.notes["truth_is_ordered"]


@pytest.mark.parametrize("name", ["colour-16.png", "colour-12.ppm", "lzw.tif", "big-endian.tif"])
def test_a_file_that_is_cut_short_is_refused(tmp_path, name):
    path = tmp_path / name
    GREY_COPIES[name](path)
    path.write_bytes(path.read_bytes()[:-600])
    with pytest.raises(InputError, match="may be cut short"):
        loaded(tmp_path, image=name)


def test_a_stack_of_pictures_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "stack.tif", np.stack([PICTURE] * 2))
    with pytest.raises(InputError, match="several pictures"):
        loaded(tmp_path, image="stack.tif")


def streaks(rng, slope):
    noise = rng.normal(size=(160, 160))
    smooth = sum(np.roll(noise, (k, slope * k), (0, 1)) for k in range(5))
    return np.float32(128 + 11 * smooth).round().clip(1, 255)


RISING, FALLING = (streaks(np.random.default_rng(k), slope) for k, slope in enumerate((1, -1)))
HALVES = np.indices((160, 160))[1] >= 80
ROWS, COLUMNS = np.indices((160, 160))
GAPS = {
    "corner": (ROWS < 4) & (COLUMNS < 4),
    "border": ROWS + COLUMNS // 2 < 90,
    "specks": np.random.default_rng(3).random((160, 160)) < 0.005,
}


def as_gdal_writes(picture, gap, folder):
    samples = np.where(gap, 0, picture).astype(np.uint8)
    tifffile.imwrite(folder / "gdal.tif", samples, extratags=[(42113, "s", 0, "0")])
    return folder / "gdal.tif"


def with_clear_grey(picture, gap, folder):
    Image.fromarray(np.uint8(np.where(gap, 0, picture))).save(folder / "a.png", transparency=0)
    return folder / "a.png"


def with_clear_deep_grey(picture, gap, folder):
    samples = np.uint16(np.where(gap, 65535, picture * 256))
    Image.fromarray(samples).save(folder / "a.png", transparency=65535)
    return folder / "a.png"


def marked(value):
    return lambda picture, gap, folder: np.where(gap, np.float32(value), picture)


MARKINGS = {
    "masked": lambda picture, gap, folder: np.ma.masked_array(np.where(gap, 5e3, picture), gap),
    "gdal": as_gdal_writes,
    "nan": marked(np.nan),
    "-9999": marked(-9999),
    "-9999.9": marked(-9999.9),
    "9999": marked(9999),
    "transparent": with_clear_grey,
    "transparent in 16 bits": with_clear_deep_grey,
    "65535 in 8 bits": lambda picture, gap, folder: np.uint16(np.where(gap, 65535, picture)),
    "65535 in 12 bits": lambda picture, gap, folder: np.uint16(np.where(gap, 65535, picture * 16)),
    "least float": marked(np.finfo(np.float32).min),
    "least int16": lambda picture, gap, folder: np.where(gap, -32768, picture).astype(np.int16),
}


@pytest.mark.parametrize("gap", GAPS.values(), ids=GAPS)
def test_pixels_with_no_data_leave_the_others_right(gap):
    image = np.ma.masked_array(np.where(HALVES, FALLING, RISING), gap)
    trained = archsim.segment(image, [np.ma.masked_array(RISING, gap), FALLING])
    assert (trained != HALVES)[~gap].mean() < 0.03
    wrong = (archsim.segment(image, classes=2) != HALVES)[~gap].mean()
    assert min(wrong, 1 - wrong) < 0.03


@pytest.mark.parametrize("marking", MARKINGS.values(), ids=MARKINGS)
def test_every_way_to_mark_a_gap_is_left_out_or_refused(tmp_path, marking):
    image = np.where(HALVES, FALLING, RISING)
    given = marking(image, GAPS["corner"], tmp_path)
    wrong = (archsim.segment(given, classes=2) != HALVES).mean()
    assert min(wrong, 1 - wrong) < 0.03
    cause = "no-data value .* in 16 of its pixels, first at row 0, column 0"
    with pytest.raises(InputError, match=cause):
        archsim.segment(given, classes=2, method="hierarchical")
    with pytest.raises(InputError, match=f"input.image: .*{cause}"):
        archsim.run("textures", image=given)


@pytest.mark.parametrize(("period", "train"), [(16, [RISING, FALLING]), (32, [])])
def test_gaps_that_break_up_the_whole_texture_are_refused(period, train):
    striped = np.ma.masked_array(RISING, (ROWS + 8) % period < 2)
    with pytest.raises(InputError, match="their texture cannot be measured"):
        archsim.segment(striped, train, classes=2)


def test_empty_margins_are_as_good_as_cropped_off():
    image = np.where(HALVES, FALLING, RISING)
    labels = archsim.segment(np.pad(image, ((3, 0), (70, 9)), constant_values=np.nan), classes=2)
    assert labels.shape == (163, 239)
    assert np.array_equal(labels[3:, 70:-9], archsim.segment(image, classes=2))


def test_the_darkest_value_of_a_signed_picture_is_not_a_gap(tmp_path):
    ramp = np.arange(256).reshape(16, 16)
    signed = (ramp * 257 - 32768).astype(np.int16)
    assert np.array_equal(loaded(tmp_path, image=signed).values["image"], ramp)


def test_highlights_and_drawings_are_not_gaps(tmp_path):
    night = np.where(MASK, PICTURE // 16, 255).astype(int)
    for copy in night * 1.0, night / 255, np.uint16(night * 257), np.uint16(night * 16):
        assert np.array_equal(loaded(tmp_path, image=copy).values["image"], night)
    lamp = np.uint16(np.minimum(PICTURE + 9e4 * np.exp(-np.arange(53) / 2), 65535))
    assert loaded(tmp_path, image=lamp).values["image"] == pytest.approx(lamp / 257)
    drawing = MASK.astype(np.uint16) * 65535
    assert np.array_equal(loaded(tmp_path, image=drawing).values["image"], MASK * 255)


def test_a_far_or_transparent_label_of_a_mask_is_not_a_gap(tmp_path):
    far = np.uint16([[*range(20), 65535]])
    assert loaded(tmp_path, truth=far).values["truth"].tolist() == [[*range(21)]]
    Image.fromarray(MASK * 255).save(tmp_path / "mask.png", transparency=0)
    assert np.array_equal(loaded(tmp_path, truth="mask.png").values["truth"], MASK)


COPIES = {
    "fraction": PICTURE / 255,
    "float": PICTURE * 1.0,
    "deep": DEEP,
    "widened": np.uint16(PICTURE),
    "12 bits": TWELVE_BITS,
}


@pytest.mark.parametrize("image", COPIES)
@pytest.mark.parametrize("patch", COPIES)
def test_copies_of_one_type_may_be_on_different_scales(tmp_path, image, patch):
    values = loaded(tmp_path, image=COPIES[image], train=[COPIES[patch][:9]]).values
    assert np.array_equal(values["image"], PICTURE)
    assert np.array_equal(values["train"][0], PICTURE[:9])


@pytest.mark.parametrize(("dtype", "dim", "white"), [(np.uint16, 200, 4095), (float, 0.9, 255)])
def test_a_dark_patch_stays_dark_beside_a_light_one(tmp_path, dtype, dim, white):
    noise = np.random.default_rng(4).uniform(0.5, 1, (32, 32))
    dark, light = (dim * noise).astype(dtype), (white * noise).astype(dtype)
    for image in np.hstack([dark, light]), dark, light:
        values = loaded(tmp_path, image=image, train=[dark, light]).values
        assert values["image"] == pytest.approx(image * (255 / white))
        assert values["train"][0] == pytest.approx(dark * (255 / white))


@pytest.mark.parametrize(("fraction", "grey"), [(1.01, 255), (-0.001, 0)])
def test_fractions_may_overshoot_a_little(tmp_path, fraction, grey):
    image, expected = PICTURE / 255, PICTURE.copy()
    image[0, 0], expected[0, 0] = fraction, grey
    assert np.array_equal(loaded(tmp_path, image=image).values["image"], expected)


@pytest.mark.parametrize("factor", [1 / 300, 1 / 4, 4, 200])
def test_an_image_on_another_scale_than_its_patches_is_refused(factor):
    image = (RISING + np.float32(0.3)) * factor
    with pytest.raises(InputError, match="on different scales"):
        archsim.segment(image, [RISING, FALLING])
    with pytest.raises(InputError, match=r"input\.train: .*on different scales"):
        archsim.run("textures", image=image, train=[RISING, FALLING])


def test_an_inverted_tiff_of_unknown_depth_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", 4095 - TWELVE_BITS, photometric="miniswhite")
    with pytest.raises(InputError, match="set its MaxSampleValue tag"):
        loaded(tmp_path, image="a.tif")


def test_a_tag_for_no_data_is_read_quietly(tmp_path):
    samples = np.where(GAPS["corner"], np.float32(-3.4e38), RISING)
    tifffile.imwrite(tmp_path / "a.tif", samples, extratags=[(42113, "s", 0, "-3.4e+38")])
    code = "import archsim; archsim.segment('a.tif', classes=1)"
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True)
    assert (run.returncode, run.stderr) == (0, b"")
