"""Each source of classes, reached as a scenario reaches it."""

import numpy as np
import pytest
from cohen_cooper import network, simulate
from PIL import Image
from segmentation.field_references import FIG_8, FIG_10, sinusoid_scene

from archsim.counting import directly
from archsim.errors import InputError
from archsim.segmentation import scenes
from archsim.segmentation.fields import Field
from archsim.segmentation.fitting import Fitting, Sources
from archsim.segmentation.hierarchy import Options

WORKLOADS = pytest.mark.parametrize("name", ["hierarchical", "relaxation"])
IMAGE, TRUTH = sinusoid_scene(FIG_10, 0)
BITS = {"image": TRUTH}
BINARY = {"functional": "auto-binary"}


def error(name, inputs, **keys):
    return simulate(name, "t800", inputs, **keys).answer["pixel_error"]


@WORKLOADS
def test_the_three_starts(name, tmp_path):
    earlier, mask = sinusoid_scene(FIG_10, 1)
    files = {"examples": tmp_path / "earlier.png", "example_labels": tmp_path / "mask.png"}
    for path, picture in zip(files.values(), (earlier, 255 * mask), strict=True):
        Image.fromarray(picture.round().astype(np.uint8)).save(path)
    scene = {"image": IMAGE, "truth": TRUTH}
    found = simulate(name, "t800", scene | {key: str(path) for key, path in files.items()})
    assert np.mean(found.labels != TRUTH) < 0.08  # black is class 0
    assert error(name, scene, classes=2) < 0.08
    levels = dict(zip(scene, sinusoid_scene(FIG_8, 0), strict=True))
    assert error(name, levels, classes=2, start="grey-levels", order=0) < 0.08


def test_examples_share_one_origin_for_a_polynomial_mean():
    true = [Field(100, 1), Field(60, 1, trend=[0.5, 2, 0.01, -0.02, -0.03])]
    images, masks = zip(
        *(sinusoid_scene(true, seed, 40 + 24 * seed) for seed in (0, 1)), strict=True
    )
    sources = Sources(examples=images, example_labels=masks)
    flat, quadric = Fitting(trend=(0, 2)).gaussian_classes(IMAGE.shape, sources, Options(0)).fields
    assert (flat.mean, len(flat.trend)) == (pytest.approx(100, abs=0.1), 0)
    assert np.abs(quadric.means((64, 64)) - true[1].means((64, 64)))[40:].max() < 0.5
    assert quadric.variance == pytest.approx(1, rel=0.1)


def test_a_start_from_the_image_takes_a_trend_and_patches_take_orders():
    _, fit = Fitting(classes=2, trend=(1,)).gaussian_classes(IMAGE.shape, Sources(), Options())
    assert [len(field.trend) for field in directly(fit, IMAGE)] == [2, 2]
    patches = Sources(train=[IMAGE] * 2)
    fitted, _ = Fitting(orders=(1, 5)).gaussian_classes(IMAGE.shape, patches, Options(5))
    assert [field.order for field in fitted] == [1, 5]


@WORKLOADS
def test_an_earlier_image_shows_how_the_light_varies(name):
    (image, truth), (earlier, mask) = (sinusoid_scene(FIG_8, seed, 128) for seed in (0, 1))
    light = np.linspace(-30, 30, 128)
    inputs = {"image": image + light, "truth": truth}
    inputs |= {"examples": [earlier + light], "example_labels": [mask]}
    keys = {"order": 0} | ({"window": 32, "seam": True} if name == "hierarchical" else {})
    machines = "t800", network("mixed")
    one, four = (simulate(name, machine, inputs, start_tile=16, **keys) for machine in machines)
    assert one.answer == four.answer
    assert one.answer["pixel_error"] < error(name, inputs, **keys) / 2


def test_an_images_own_windows_can_follow_a_gentle_drift():
    truth = scenes.sinusoid((128, 256))
    fields = [Field(-20, 900), Field(20, 900)]
    image = scenes.compose(truth, fields, np.random.default_rng(0)) + np.linspace(-35, 35, 256)
    inputs = {"image": image, "truth": truth, "fields": fields}
    assert error("hierarchical", inputs, start_tile=32) < 0.7 * error("hierarchical", inputs)


@pytest.mark.parametrize(
    ("inputs", "keys", "message"),
    [
        ({}, {}, "exactly one of"),
        ({"fields": FIG_10}, {"classes": 2}, "exactly one of"),
        ({}, {"classes": 10**9}, "workload.classes: there can be from 1 to 256"),
        ({}, {"classes": 0}, "workload.classes: there can be from 1 to 256"),
        ({}, {"classes": 200}, "workload.classes: .* too few 16x16 windows"),
        ({"image": np.zeros((64, 64))}, {"classes": 2}, "workload.classes: class 1 of 2 has too"),
        ({"fields": FIG_10 * 129}, {}, "input.fields: .* 256"),
        (
            {"fields": FIG_10 * 128, "image": np.zeros((1025, 1024))},
            {},
            "input.image: .* 256 class",
        ),
        ({"fields": FIG_10}, {"trend": 1}, "workload.trend: this key applies only"),
        ({"fields": FIG_10}, {"start": "grey-levels"}, "workload.start: this key applies only"),
        ({"fields": FIG_10}, {"binary_a": [1]}, "workload.binary_a: this key applies only"),
        ({"fields": FIG_10 * 3}, {"start_tile": 1}, "workload.start_tile: 4,096 tiles"),
        ({}, {"classes": 2, "estimator": "pseudo-likelihood"}, "workload.estimator"),
        ({"train": [IMAGE] * 3}, {"trend": [0, 1]}, "workload.trend: give one value"),
        ({"train": [IMAGE] * 2}, {"orders": [1, 3]}, "workload.orders: should be from 0 to 2"),
        ({"train": [IMAGE[:2]]}, {"estimator": "pseudo-likelihood"}, r"input.train\[0\]: order 2"),
        ({"examples": [IMAGE]}, {}, "input.example_labels: give a mask"),
        ({"example_labels": [TRUTH]}, {}, "input.example_labels: give a mask"),
        ({"examples": [IMAGE], "example_labels": [TRUTH[1:]]}, {}, "give a mask"),
        ({"examples": [IMAGE], "example_labels": [IMAGE]}, {}, "example_labels: there can be"),
        (BITS, BINARY, "auto-binary takes its classes"),
        (BITS | {"train": [TRUTH, IMAGE]}, BINARY, r"input.train\[1\]: .* only black"),
        (BITS | {"train": [TRUTH]}, BINARY | {"trend": 1}, "workload.trend"),
        (BITS, BINARY | {"binary_b": [[1, 1]]}, "workload.binary_a: give a number"),
        (BITS, BINARY | {"binary_a": [0], "binary_b": [[1]]}, "workload.binary_b: orders"),
        (BITS, BINARY | {"binary_a": [0], "binary_b": [[99, 99]]}, "workload.binary_b: its log"),
    ],
)
def test_a_bad_source_is_refused_by_name(inputs, keys, message):
    with pytest.raises(InputError, match=message):
        simulate("hierarchical", "t800", {"image": IMAGE} | inputs, **keys)
