"""The hierarchy gives the labels of no machine at all, on every machine."""

from itertools import cycle

import numpy as np
import pytest
from cohen_cooper import NETWORKS, THREE, network, pictures, simulate, three_textures

from archsim.counting import directly
from archsim.errors import InputError
from archsim.segmentation import scenes
from archsim.segmentation.fields import Field, Prior, generate_regions
from archsim.segmentation.hierarchy import Options, classify_windows, segment_image

IMAGE = three_textures((100, 60))
CHOICES = [
    {"window": 64},
    {"functional": "LW", "order": 3, "datapath": "minimal", "connected": [0, 1, 2]},
    {"functional": "PL", "layout": "nine", "last_block": 1},
    {"functional": "PL", "order": 6, "datapath": "minimal", "layout": "nine"},
    {"functional": "PL-all", "order": 4, "adapt": True},
    {"order": 5, "adapt": True, "connected": [1], "last_block": 2},
    {"order": 6, "method": "direct", "last_block": 2},
]
PYRAMIDS = [
    {"model": "pyramid"},
    {"model": "pyramid", "classes": "duplicated", "copies": 2, "controllers": 3},
]


def run(machine, image=IMAGE, fields=THREE, **keys):
    return simulate("hierarchical", machine, {"image": image, "fields": fields}, **keys)


@pytest.mark.parametrize(
    ("machine", "keys"),
    [
        *zip(
            map(network, NETWORKS), cycle([*CHOICES, {"method": "shared"}, {"method": "scratch"}])
        ),
        *zip(cycle(PYRAMIDS), CHOICES),
        ("t800", CHOICES[5]),
    ],
)
def test_every_machine_and_option_gives_the_direct_labels(machine, keys):
    keys = {"window": 32} | keys
    expected = directly(segment_image, IMAGE, THREE, Options(**keys))
    assert set(expected.flat) == {0, 1, 2}
    assert np.array_equal(run(machine, **keys).labels, expected)


@pytest.mark.parametrize("order", [0, 1])
def test_the_lowest_orders_and_the_smallest_image(order):
    fields = [Field(f.mean, f.variance, f.beta[: 2 * order]) for f in THREE]
    for image in IMAGE[:40], IMAGE[:1, :1]:
        expected = directly(segment_image, image, fields, Options(order))
        for machine in "pyramid", network("ring"):
            assert np.array_equal(run(machine, image, fields, order=order).labels, expected)


def test_a_stage_holds_the_labels_of_stopping_there():
    stages = pictures(run(network("tree"), window=32, last_block=1, stages=True))
    names = ["16x16 blocks", "8x8 blocks", "4x4 blocks", "2x2 blocks", "pixels"]
    assert list(stages) == ["labels", *(f"hierarchy, {name}" for name in names)]
    for name, side in zip(names, (16, 8, 4, 2, 1), strict=True):
        stopped = directly(segment_image, IMAGE, THREE, Options(window=32, last_block=side))
        assert np.array_equal(stages[f"hierarchy, {name}"], stopped)


def test_a_stream_shows_the_stages_of_its_last_frame_before_seaming():
    inputs = {"frames": [IMAGE, IMAGE[::-1].copy()], "fields": THREE}
    result = simulate("hierarchical", network("mesh"), inputs, stages=True)
    unseamed = directly(segment_image, IMAGE[::-1], THREE, Options())
    assert np.array_equal(result.arrays["hierarchy, 4x4 blocks"], unseamed)
    assert not np.array_equal(result.labels, unseamed)


def test_one_stage_of_pl_all_classifies_small_windows():
    found = run("pyramid", functional="PL-all", first_block=8, last_block=8, window=128).labels
    expected = directly(classify_windows, IMAGE, THREE, 8)
    assert np.array_equal(found[8:96, 8:56], expected[8:96, 8:56])  # the borders are read otherwise


def test_auto_binary_textures_are_given_or_fitted():
    textures = [Prior.binary(-1, b) for b in ((1.4, -0.4), (-0.4, 1.4))]
    rng = np.random.default_rng(0)
    truth = scenes.sinusoid((64, 64))
    samples = [generate_regions(texture, (64, 64), 2, 30, rng) for texture in textures]
    train = [generate_regions(texture, (64, 64), 2, 30, rng) for texture in textures]
    bits = np.choose(truth, samples)
    expected = directly(segment_image, bits, textures, Options(1, functional="auto-binary"))
    keys = {"functional": "auto-binary", "order": 1}
    given = keys | {"binary_a": [-1, -1], "binary_b": [t.b for t in textures]}
    for machine in "pyramid", network("ring"):
        result = simulate("hierarchical", machine, {"image": 255 * bits, "frames": 2}, **given)
        assert np.array_equal(result.labels, expected)
    fitted = simulate(
        "hierarchical", "t800", {"image": bits, "train": train, "truth": truth}, **keys
    )
    assert fitted.answer["pixel_error"] < 0.07


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"window": 2**30}, "workload.window: should be from 2 to 2,048"),
        ({"window": 2, "image": np.zeros((600, 600))}, "workload.window: 90,000 windows"),
        ({"window": 2048, "fields": THREE * 30}, "workload.window: .* times 90 classes"),
        ({"window": 2048, "method": "direct"}, "workload.method: direct wires"),
        ({"first_block": 2**62}, "workload.first_block"),
        ({"order": 1}, "workload.order: class 0 needs an order of 2"),
        ({"connected": [3]}, "workload.connected: should be from 0 to 2"),
        ({"fields": [Field(0, 1, [0.3, 0.3])]}, "workload.functional: L needs valid fields"),
        ({"functional": "auto-binary"}, "input.image: .* only black and one lighter level"),
        ({"functional": "auto-binary", "seam": True}, "workload.seam"),
    ],
)
def test_a_bad_key_is_refused_by_name(keys, message):
    with pytest.raises(InputError, match=message):
        run("t800", **keys)
