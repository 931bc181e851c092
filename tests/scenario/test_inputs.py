"""Inputs arrive as they were given, unless an annotation asks for more."""

import subprocess
import sys
import zipfile
from collections.abc import Sequence

import numpy as np
import pytest
import tifffile
from PIL import Image

import archsim
from archsim import Array, InputError, Mask, Picture
from archsim.plugins import SHIPPED
from archsim.scenario.arrays import read_array
from archsim.scenario.delimited import parse_csv
from archsim.scenario.jobs import check, prepare
from archsim.scenario.scenarios import Scenario

NAMES = ["image", "train", "truth", "fields", "models", "examples", "frames", "generate"]
TABLE = np.arange(6).reshape(2, 3)
DISC = SHIPPED / "scenarios/images/disc-128-gravel-grass"


def project(folder, parameters, returned="{}", **tables):
    """Write a workload's file, and return its scenario."""
    (folder / "w.py").write_text(
        "import archsim\nfrom archsim import Array, Mask\n"
        f"def w(system, {parameters}):\n    system.run()\n    return {returned}"
    )
    return Scenario("case", {"machine": "t800", "workload": "w.py:w", **tables}, folder)


@pytest.mark.parametrize("name", NAMES)
def test_no_name_changes_what_a_parameter_gets(tmp_path, name):
    given = np.array([[0, 0.5, 1]], np.float32)
    np.save(tmp_path / "x.npy", given)
    returned = f"{{'got': {name}}}"
    for parameter, table, keys in [
        (name, {}, {name: given}),
        (name, {name: "x.npy"}, {}),
        (f"{name}: Array", {}, {name: tmp_path / "x.npy"}),
    ]:
        scenario = project(tmp_path, parameter, returned, input=table)
        check(scenario)
        got = archsim.run(scenario, **keys).arrays["got"]
        assert (got.dtype, got.tolist()) == (np.float32, [[0, 0.5, 1]])

    counted = project(tmp_path, f"{name}: int = 3", returned)
    assert archsim.run(counted).metrics == {"got": 3}
    assert archsim.run(counted, **{name: 4}).metrics == {"got": 4}
    assert archsim.run(counted, overrides={f"workload.{name}": 5}).metrics == {"got": 5}


def test_those_names_import_no_segmentation():
    program = f"""
import sys, archsim, numpy as np
def w(system, {", ".join(NAMES)}): system.run()
archsim.run(w, "t800", **dict.fromkeys({NAMES}, np.ones((2, 2))))
archsim.run(w, "t800", **dict.fromkeys({NAMES}, 3))
print([name for name in sys.modules if name.startswith("archsim.segmentation")])
"""
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"[]"


def test_pictures_and_masks_are_asked_for_under_any_name():
    def workload(
        system,
        photo: Picture,
        samples: list[Picture],
        truth: Picture | None,
        image: Mask,
        regions: Sequence[Mask],
        frames: int = 3,
    ):
        system.run()
        return {"photo": photo, "samples": samples, "truth": truth, "image": image, "all": regions}

    fractions = np.array([[0, 0.2, 1]])
    pictures = dict.fromkeys(["photo", "samples", "truth"], fractions)
    regions = [np.array([[0, 255]]), np.array([[128, 255]])]
    result = archsim.run(workload, "t800", **pictures, image=[[9, 0]], regions=regions, frames=2)
    assert {name: array.tolist() for name, array in result.arrays.items()} == {
        "photo": [[0, 51, 255]],
        "samples": [[[0, 51, 255]]],
        "truth": [[0, 51, 255]],
        "image": [[1, 0]],
        "all": [[[0, 2]], [[1, 2]]],
    }
    with pytest.raises(InputError, match=r"input\.photo: should be one picture"):
        archsim.run(workload, "t800", **pictures | {"photo": regions}, image=[[0]], regions=[])


@pytest.mark.parametrize("parameters", ["image", "image: archsim.Picture", "image, truth"])
def test_a_truth_scores_labels_whether_or_not_a_parameter_takes_it(tmp_path, parameters):
    given = {"image": [[0, 9, 200, 200]], "truth": [[0, 255, 255, 255]]}
    scenario = project(tmp_path, parameters, "{'labels': image > 100}", input=given)
    check(scenario)
    assert archsim.run(scenario).answer["pixel_error"] == 0.25

    fields = [{"mean": 0, "variance": 1}, {"mean": 200, "variance": 1}]
    generated = scenario.changed({"input": {"generate": {"scene": "disc", "fields": fields}}})
    check(generated)
    assert archsim.run(generated).answer["pixel_error"] == 0
    with pytest.raises(InputError, match="generated, and so cannot be given too"):
        archsim.run(generated, overrides={"input.truth": [[0]]})


def test_keywords_reach_the_inputs_of_an_installed_workload():
    train = [str(DISC / "train-0.png"), str(DISC / "train-1.png")]
    bare = {"machine": "t800", "workload": "hierarchical"}
    keys = {"image": str(DISC / "image.png"), "train": train, "truth": DISC / "truth.png"}
    result = archsim.run(bare, window=32, **keys)
    assert result.inputs.keys() == keys.keys()
    assert result.answer["pixel_error"] < 0.2


def test_check_reads_a_users_pictures_but_leaves_a_reader_of_their_own(tmp_path):
    scenario = project(tmp_path, "photo: 'archsim.Picture | None'", input={"photo": [1, 2]})
    with pytest.raises(InputError, match=r"input\.photo: a picture has rows and columns"):
        check(scenario)
    (tmp_path / "words.csv").write_text("so,much")
    scenario = project(tmp_path, "truth: Mask", input={"truth": "words.csv"})
    with (tmp_path / "w.py").open("a") as file:
        file.write("\nMask = 1")
    assert "the value of input.truth, which a reader may convert" in check(scenario)


def test_each_kind_of_file_gives_its_numbers_in_their_own_type(tmp_path):
    Image.fromarray(TABLE.astype(np.uint8)).save(tmp_path / "uint8.png")
    Image.fromarray(TABLE.astype(np.uint8)).save(tmp_path / "uint8.gif")
    Image.fromarray(TABLE.astype(np.uint16)).save(tmp_path / "uint16.png")
    tifffile.imwrite(tmp_path / "uint16.tif", TABLE.astype(np.uint16), byteorder=">")
    np.save(tmp_path / "int32.npy", np.asfortranarray(TABLE, ">i4"))
    np.savez_compressed(tmp_path / "float32.npz", TABLE.astype(">f4"))
    np.savez(tmp_path / "int8.npz", other=np.ones(1), data=TABLE.astype(np.int8))
    np.savetxt(tmp_path / "float64.csv", TABLE, header="three columns")
    (tmp_path / "int64.csv").write_text("0,1,2\n3,4,5", encoding="utf-8-sig")
    (tmp_path / "int64.json").write_text("[[0, 1, 2], [3, 4, 5]]")
    for path in tmp_path.iterdir():
        array = read_array(path, "data")
        assert (array.dtype, array.tolist()) == (np.dtype(path.stem), TABLE.tolist()), path.name


def test_a_plain_array_keeps_its_mask_and_a_file_its_no_data_value(tmp_path):
    def workload(system, x: Array):
        system.run()
        return {"sum": x.sum(), "type": type(x).__name__}

    given = np.array([[1, 2, -9999]], np.int16)
    masked = np.ma.masked_equal(given, -9999)
    assert archsim.run(workload, "t800", x=masked).metrics == {"sum": 3, "type": "MaskedArray"}
    tifffile.imwrite(tmp_path / "x.tif", given, extratags=[(42113, "s", 0, "-9999")])
    result = archsim.run(workload, "t800", x=tmp_path / "x.tif")
    assert result.metrics == {"sum": -9996, "type": "ndarray"}


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2\r\n3,4\r\n\r\n",
        "1.5,-2\r3,4",
        "x,y\n1.5,-2\n3,4",
        "Readings, May 2024\n\nx,y\n1.5,-2\n\n3,4\n,\n",
        "1.5,-2\r\r\n3,4\r\r\n",
        ",a,b\n0,1.5,-2\n2,3,4",
        ",a,b\n2024-05-01 10:00,1.5,-2\n2024-05-01 11:00,3,4",
        ",,a,b,\n,7,1.5,-2,\n,5,3,4,",
        "Title,,\n1.5,-2,\n3,4,",
        "O2,l1\n1.5,-2\n3,4",
        "sep=;\nx;y\n1,5;-2\n3;4",
        "1.5\t−2\n3\t4",
        '"1,5","-2"\n"3","4"',
        " 1.5 , -2 ,\n 3 , 4 ,",
        ",1.5,-2\n,3,4",
        "# x y\n  1.5e0  -2\n  3     +4",
        ",0,1\n0,1.5,-2\n1,3,4",
        '"","V1","V2"\n"1",1.5,-2\n"2",3,4',
    ],
)
def test_csv_is_read_as_people_save_it(text):
    assert parse_csv(text).tolist() == [[1.5, -2], [3, 4]]


@pytest.mark.parametrize("text", ['"1,200",0.5', "1.200;0,5", "1\xa0200;0,5", "1'200;0.5"])
def test_the_other_numbers_settle_what_marks_thousands(text):
    assert parse_csv(text).tolist() == [1200, 0.5]


def test_one_row_or_column_of_csv_is_a_vector():
    for text in "1,2,3", "size\n1\n2\n3", "size\n\n1\n# a remark\n2\n3\n\n", ",Title,\n1,2,3":
        assert parse_csv(text).tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "1,2\n3", "line 1 has 2 values, and line 2 has 1"),
        ("a.csv", "1,2\n\n3,", "line 3, value 2: it is empty"),
        ("a.csv", "1,x\n3,4", "line 1, value 2: 'x' is not a number"),
        ("a.csv", "NA,NA\n3,4", "line 1, value 1: 'NA' is not a number"),
        ("a.csv", "#N/A,2\n3,4", "line 1, value 1: '#N/A' is not a number"),
        ("a.csv", "1;2\n1,234;5", "line 2: the mark in '1,234' may be for decimals or for"),
        ("a.csv", "1;2\n1.234;5", "line 2: the mark in '1.234' may be for decimals or for"),
        ("a.csv", "1.5;2\n1,5;5", "line 2: '1,5' has a decimal comma, and others have a point"),
        ("a.csv", "x,y\n1,\n2,", "line 2, value 2: it is empty"),
        ("a.csv", "size\n1,5\n2,25", "line 2: '1,5' may be one number or two"),
        ("a.csv", f"1,{2**70}", "does not fit in 64 bits"),
        ("a.csv", "x,y", "it holds no numbers"),
        ("a.csv", "1,2".encode("utf-16"), "save it as UTF-8"),
        ("a.json", "[[1, 2], [3]]", "not all of one length"),
        ("a.json", '["1"]', "text, and not plain numbers"),
        ("a.json", "[1, null]", "it holds a null"),
        ("a.json", f"[1, {2**63 + 1}]", "does not fit in 64 bits"),
        ("a.json", f"[[1], [{2**70}]]", "does not fit in 64 bits"),
        ("a.csv", 'v\n1.5\n""\n3.5', "line 3: it is empty"),
        ("a.csv", 'v\n""\n3.5', "line 2: it is empty"),
        ("a.csv", 'v\n1.5\n""\n', "line 3: it is empty"),
        ("a.csv", "1\n\n3", "line 2: it is empty"),
        ("a.csv", "a,b\n1,2\n,\n5,6", "line 3: it is empty"),
        ("a.csv", "1\t2\n\t\n5\t6", "line 2: it is empty"),
        ("a.csv", "O.5\n1.5\n2.5", "line 1, value 1: 'O.5' is not a number"),
        ("a.csv", "<0.5\n1.5", "line 1, value 1: '<0.5' is not a number"),
        ("a.csv", "1,5 200,5\n3,5 400,5", "line 1: commas or spaces may part the numbers"),
        ("a.csv", "a,b,c\n1,2\n3,4", "line 1 has 3 headings, and line 2 has 2 values"),
        ("a.csv", '"a" "b"\n"1" 3 4\n"2" 5 6', "line 1 has 2 headings, and line 2 has 3 values"),
        ("a.json", '{"a": [1]}', "should hold a list"),
        ("a.json", "[1,\n2,]", "line 2: not valid JSON"),
        ("a.npz", "hello", "cannot be read"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError) as error:
        read_array(tmp_path / name)
    assert name in str(error.value)
    assert cause in str(error.value)


def test_an_npz_is_never_unpickled_or_guessed_at(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.array([{}]), y=TABLE)
    with pytest.raises(InputError, match="object, and not plain numbers"):
        read_array(tmp_path / "a.npz", "x")
    with pytest.raises(InputError, match="it holds the arrays x, y"):
        read_array(tmp_path / "a.npz", "z")


def test_explain_refuses_a_workload_whose_reruns_have_other_data():
    outside = np.random.default_rng(0)

    def drawing(rng):
        async def actor(node):
            await node.spend(int(rng.integers(1000, 9000)))

        return actor

    def unseeded(system):
        system.start(0, drawing(outside))
        system.run()

    def seeded(system, seed: int):
        system.start(0, drawing(np.random.default_rng(seed)))
        return {"depends_on_the_machine": [system.run().seconds]}

    with pytest.raises(InputError, match="ran differently a second time"):
        archsim.run(unseeded, "t800", explain=True)
    result = archsim.run(seeded, "t800", explain=True)
    assert result.what_if["free links"]["seconds"] == result.seconds


@pytest.fixture
def large(tmp_path):
    """Files that are only headers, so that decoding any would give another error."""
    (tmp_path / "4096.pgm").write_text("P5 4096 4096 255 ")
    header = {"descr": "<f8", "fortran_order": False, "shape": (2**20, 2**20)}
    with zipfile.ZipFile(tmp_path / "vast.npz", "w") as archive, archive.open("x.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, header)
    for name, tags in {
        "wide.tif": {"ImageWidth": 60000, "ImageLength": 60000},
        "bands.tif": {"ImageWidth": 8000, "ImageLength": 8000, "SamplesPerPixel": 200},
    }.items():
        tifffile.imwrite(tmp_path / name, np.zeros((8, 8), np.uint8), compression="zlib")
        with tifffile.TiffFile(tmp_path / name, mode="r+") as tiff:
            for tag, value in tags.items():
                tiff.pages.first.tags[tag].overwrite(value)
    return tmp_path


def scene(classes, side):
    fields = [{"mean": k, "variance": 1} for k in range(classes)]
    return {"scene": "voronoi", "rows": side, "columns": side, "fields": fields}


@pytest.mark.parametrize(
    ("given", "key"),
    [
        ({"generate": scene(2, 4096), "frames": 1000}, "frames"),
        ({"image": "4096.pgm", "frames": 1000}, "frames"),
        ({"frames": ["4096.pgm"] * 17}, "frames"),
        ({"frames": [np.ones((1, 1))] * 1001}, "frames"),
        ({"generate": scene(64, 4096)}, "generate"),
        ({"generate": scene(5, 64) | {"patch": 8192}}, "generate"),
        ({"image": "4096.pgm", "train": ["4096.pgm"] * 16}, "train"),
        ({"example_labels": ["4096.pgm"] * 17}, "example_labels"),
        ({"image": "vast.npz"}, "image"),
        ({"image": "wide.tif"}, "image"),
        ({"image": "bands.tif"}, "image"),
    ],
)
def test_a_product_of_sizes_is_refused_before_anything_is_made(large, given, key):
    table = {"machine": "t800", "workload": "hierarchical", "input": given}
    with pytest.raises(InputError, match=rf"input\.{key}: .*past the limit"):
        prepare(Scenario("case", table, large))


def test_segment_adds_up_its_pictures_too(large):
    with pytest.raises(InputError, match="past the limit"):
        archsim.segment(large / "4096.pgm", [large / "4096.pgm"] * 16)


def test_a_repeated_image_is_one_array():
    frames = prepare(Scenario.load("real-time").changed({"input.frames": 16})).arguments["frames"]
    assert (len(frames), len(set(map(id, frames)))) == (16, 1)
