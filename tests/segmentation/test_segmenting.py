import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import archsim
from archsim.plugins import SHIPPED

CASE = SHIPPED / "scenarios/images/disc-128-gravel-grass"
IMAGE, TRUTH, *PATCHES = (
    np.asarray(Image.open(CASE / f"{name}.png"))
    for name in ("image", "truth", "train-0", "train-1")
)


def scenario_of(method, train, options):
    inputs = {"image": IMAGE, "train": train} if train else {"image": IMAGE}
    return {"machine": {"model": "t800"}, "workload": {"name": method, **options}, "input": inputs}


@pytest.mark.parametrize(
    "form",
    [
        lambda a: np.dstack([a, a, a, np.full_like(a, 255)]),
        lambda a: a.astype(np.uint16) * 257,
        lambda a: (a / 255).astype(np.float32),
        np.asfortranarray,
        np.ndarray.tolist,
    ],
    ids=["colour", "16-bit", "float", "by columns", "lists"],
)
def test_each_lossless_form_gives_the_same_labels(form):
    labels = archsim.segment(IMAGE, PATCHES)
    assert np.mean(labels != TRUTH) < 0.03
    assert np.array_equal(archsim.segment(form(IMAGE), list(map(form, PATCHES))), labels)
    assert np.array_equal(archsim.segment(form(IMAGE), np.stack(PATCHES), classes=2), labels)


def test_the_default_needs_no_compiler_and_no_scipy():
    code = (
        "import sys, archsim; archsim.segment([[1, 2, 3, 4]], [[[1, 4]], [[2, 3]]]);"
        "print({'llvmlite', 'scipy', 'matplotlib', 'pydantic'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("method", "train", "options"),
    [
        ("hierarchical", PATCHES, {"first_block": 32}),
        ("relaxation", PATCHES, {"order": 5, "degrees": 5, "prior_b": 1.5}),
        ("relaxation", PATCHES, {"hierarchy": True, "seam": True}),
        ("markov-mesh", [], {"states": 3}),
        ("texture-fusion", PATCHES, {"stay": 0.95}),
        ("urban", [], {"window": 8}),
    ],
)
def test_the_papers_methods_give_the_labels_of_a_simulation(method, train, options):
    scenario = scenario_of(method, train, options)
    labels = archsim.segment(IMAGE, train, method=method, options=options)
    assert np.array_equal(labels, archsim.run(scenario).arrays["labels"])


@pytest.mark.parametrize("method", ["hierarchical", "relaxation", "markov-mesh"])
def test_the_papers_methods_find_a_number_of_classes(method):
    image = np.random.default_rng(0).normal(80 + 90.0 * TRUTH, 10)
    options = {} if method == "markov-mesh" else {"start": "grey-levels"}
    labels = archsim.segment(image, classes=2, method=method, options=options)
    assert np.mean(labels != TRUTH) < 0.06


@pytest.mark.parametrize(
    ("method", "train", "options", "key", "table"),
    [
        ("hierarchical", PATCHES, {"window": 4096}, "window", "workload"),
        ("hierarchical", PATCHES, {"order": 7}, "order", "workload"),
        ("hierarchical", PATCHES, {"last_block": 32}, "last_block", "workload"),
        ("hierarchical", PATCHES, {"connected": [2]}, "connected", "workload"),
        ("hierarchical", PATCHES, {"functional": "auto-binary"}, "image", "input"),
        (
            "hierarchical",
            [IMAGE, IMAGE[:2]],
            {"estimator": "pseudo-likelihood"},
            "train[1]",
            "input",
        ),
        ("relaxation", PATCHES, {"tile": 16}, "tile", "workload"),
        ("relaxation", PATCHES, {"refits": 1, "tile": 8, "start_tile": 64}, "tile", "workload"),
        ("relaxation", PATCHES, {"data_term": "energy", "degrees": 5}, "degrees", "workload"),
        ("markov-mesh", [], {"iterations": -1}, "iterations", "workload"),
        ("markov-mesh", [], {"states": 17}, "states", "workload"),
        ("texture-fusion", PATCHES, {"order": 4}, "order", "workload"),
        ("texture-fusion", PATCHES, {"stay": 1, "iterations": 0}, "stay", "workload"),
        ("urban", [], {"window": 5}, "window", "workload"),
    ],
)
def test_a_scenario_refuses_the_same_key_in_its_table(method, train, options, key, table):
    with pytest.raises(archsim.InputError) as direct:
        archsim.segment(IMAGE, train, method=method, options=options)
    with pytest.raises(archsim.InputError) as simulated:
        archsim.run(scenario_of(method, train, options))
    assert direct.value.key == key
    assert simulated.value.key == f"{table}.{key}"
    assert simulated.value.cause == direct.value.cause


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "give a training patch for each class, or else"),
        ({"method": "relaxation"}, "give a training patch for each class, or else"),
        ({"classes": 0}, "classes: should be a whole number"),
        ({"classes": 2.5}, "classes: should be a whole number"),
        ({"classes": 33}, "past the limit of 32"),
        ({"train": PATCHES, "classes": 3}, "this is 3, but the textures given number 2"),
        ({"train": PATCHES[:1]}, "not just one"),
        ({"train": PATCHES[0]}, "train: should be a list"),
        ({"train": [PATCHES[0], np.full((9, 9), np.nan)]}, r"train\[1\]: it holds a NaN"),
        ({"train": [PATCHES[0], [[1], [2, 3]]]}, r"train\[1\]: "),
        ({"image": np.zeros((0, 4)), "classes": 2}, "image: a picture has rows and columns"),
        ({"image": np.ones((4, 4), complex), "classes": 2}, "not plain numbers"),
        ({"method": "hierarchy"}, "did you mean hierarchical"),
        ({"classes": 2, "options": {"order": 2}}, "order: the robust method has no options"),
        ({"method": "urban", "options": {"windw": 8}}, "^windw: unknown key: did you mean window"),
        ({"method": "urban", "options": {"window": "big"}}, "^window: should be a valid integer"),
        ({"method": "urban", "train": PATCHES}, "urban takes no training patches"),
        ({"method": "urban", "classes": 2}, "urban cannot find"),
        ({"method": "markov-mesh", "classes": 17}, "2 to 16 states"),
        ({"method": "markov-mesh", "classes": 2, "options": {"states": 3}}, "states: this differs"),
        (
            {"method": "hierarchical", "classes": 2, "options": {"window": 48}},
            "window: should be a power",
        ),
        ({"method": "hierarchical", "classes": 2, "options": {"connected": [2]}}, "connected"),
        ({"method": "texture-fusion", "train": PATCHES[:1]}, "two or more textures"),
        ({"method": "texture-fusion", "models": ["no.json"]}, "no.json: No such file"),
        ({"models": ["a.json", "b.json"]}, "these are for texture-fusion"),
    ],
)
def test_refusals_name_the_cause(arguments, message):
    with pytest.raises(archsim.InputError, match=message):
        archsim.segment(**{"image": IMAGE, **arguments})
