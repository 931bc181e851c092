"""The mesh's mappings, against the same arithmetic with no machine."""

import numpy as np
import pytest

import archsim
from archsim.counting import counted, directly
from archsim.errors import InputError
from archsim.papers.ducksbury.subimages import tiles
from archsim.segmentation import mesh
from archsim.segmentation.mesh.storage import models_in

GRID = {"model": "t800-grid"}
MIXED = GRID | {"nodes": 4, "processors": {"1": {"model": "t800-20", "clock": "5 MHz"}}}
MACHINES = {
    "one": "t800",
    "vax": "vaxstation-3200",
    "mesh": GRID,
    "cut-through": "epiphany-16",
    "free": "ideal",
    "torus": GRID | {"topology": "torus", "nodes": 9},
    "ring": GRID | {"topology": "ring", "nodes": 5},
    "pipeline": GRID | {"topology": "pipeline", "nodes": 3},
    "tree": GRID | {"topology": "tree", "nodes": 7},
    "hypercube": GRID | {"topology": "hypercube", "nodes": 8},
    "crossbar": GRID | {"topology": "crossbar", "nodes": 6},
    "graph": GRID | {"graph": [["a", "b"], ["b", "c"], ["b", "d"], ["d", "e"]]},
    "host": GRID | {"nodes": 6, "host": {"node": 5}},
    "host and one": GRID | {"nodes": 1, "host": {}},
    "mixed": MIXED,
}
METHOD = mesh.Method(iterations=2)


def noise(*shape):
    return np.random.default_rng(shape).integers(256, size=shape, dtype=np.uint8)


def run(levels, machine=GRID, **keys):
    keys = {"states": 3, "iterations": METHOD.iterations} | keys
    return archsim.run({"workload": "markov-mesh"}, machine, image=levels, **keys)


def answer(result):
    return result.labels, *models_in(result.arrays)


@pytest.mark.parametrize("machine", MACHINES.values(), ids=MACHINES)
@pytest.mark.parametrize("shape", [(11, 7), (2, 7), (1, 1)])
def test_the_default_is_exact_on_every_machine(machine, shape):
    expected = directly(mesh.segment, noise(*shape), METHOD, 3)
    result = run(noise(*shape), machine)
    np.testing.assert_equal(answer(result), tuple(expected))
    assert result.workload["mapping"] == ("wavefront" if result.processors > 1 else "serial")


@pytest.mark.parametrize("look_ahead", [False, True])
@pytest.mark.parametrize("block", [[1, 1], [1, 7], [2, 3], [11, 1], [99, 99]])
@pytest.mark.parametrize("machine", ["one", "pipeline", "mixed"])
def test_every_block_is_exact_and_does_the_sequential_arithmetic(machine, block, look_ahead):
    method = mesh.Method(2, 2, "literal", look_ahead)
    expected, work = counted(mesh.segment, noise(11, 7), method, 3)
    result = run(noise(11, 7), MACHINES[machine], mapping="wavefront", block=block, **vars(method))
    np.testing.assert_equal(answer(result), tuple(expected))
    assert result.phases["label"]["operations"]["mul"] == work["label"].mul


def by_hand(levels, grid):
    """Fit to the whole, label each part as an image, and learn from the counts of all."""
    model = directly(mesh.start, levels, 3)
    parts = [np.hsplit(row, grid[1]) for row in np.vsplit(levels, grid[0])]
    for _ in range(METHOD.iterations + 1):
        counts = mesh.Counts.zeros(3)
        used = model
        labels = [[directly(mesh.label_image, p, METHOD, used, counts) for p in r] for r in parts]
        model = directly(mesh.learn, counts)
    return np.block(labels), used


@pytest.mark.parametrize(("mapping", "grid"), [("strips", (6, 1)), ("tiles", (3, 2))])
@pytest.mark.parametrize("machine", ["crossbar", "host"])
def test_subimages_share_one_model(machine, mapping, grid):
    levels = noise(18, 14)
    result = run(levels, MACHINES[machine], mapping=mapping)
    np.testing.assert_equal(answer(result), by_hand(levels, grid))
    differing = np.mean(result.labels != directly(mesh.segment, levels, METHOD, 3).labels)
    assert result.metrics["labels_differing"] == differing > 0


@pytest.mark.parametrize("machine", ["crossbar", "host"])
def test_a_strip_can_fit_its_own_histogram(machine):
    levels = noise(18, 14)
    result = run(levels, MACHINES[machine], mapping="strips", histogram="own")
    alone = [directly(mesh.segment, part, METHOD, 3).labels for part in np.vsplit(levels, 6)]
    np.testing.assert_equal(answer(result), (np.vstack(alone),))


@pytest.mark.parametrize(
    ("shape", "strips", "tiled"), [((1, 1), 1, 1), ((2, 7), 2, 14), ((11, 7), 11, 16)]
)
def test_small_and_uneven_images_use_the_nodes_that_they_can(shape, strips, tiled):
    for mapping, nodes in ("strips", strips), ("tiles", tiled):
        result = run(noise(*shape), mapping=mapping)
        assert (result.labels.shape, result.metrics["nodes_labelling"]) == (shape, nodes)


def test_tiles_are_as_square_as_the_image_allows():
    assert [tiles((31, 31), nodes) for nodes in (2, 6, 16, 17)] == [(2, 1), (3, 2), (4, 4), (4, 4)]
    assert tiles((32, 512), 16) == (1, 16)


def test_pixels_models_counts_and_labels_cross_the_link():
    result = run(noise(18, 14), GRID | {"nodes": 2}, mapping="strips")
    counts = 4 * (256 * 3 + 9 + 9 + 81)
    model, half = counts + 4 * 3 + 4, 9 * 14  # with the prior and the bounds
    assert [link["bytes"] for link in result.links] == [half + 3 * model, 2 * counts + half]


@pytest.mark.parametrize("machine", ["one", "host"])
def test_only_an_image_that_is_not_bytes_is_rounded_and_that_takes_time(machine):
    levels = noise(11, 7)
    exact = run(levels, MACHINES[machine])
    rounded = run(levels + np.where(levels < 128, 0.25, -0.25), MACHINES[machine])
    assert "quantise" not in exact.phases
    assert rounded.answer == exact.answer
    rounding = rounded.phases["quantise"]["processor_seconds"]
    assert rounded.seconds - exact.seconds == pytest.approx(rounding, rel=0.05)


def test_a_comparison_is_declared_as_offline():
    assert "comparing" in run(noise(11, 7)).workload["offline"]
    assert run(noise(11, 7), compare=False).workload["offline"] is None


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"iterations": 10**12}, "workload.iterations: .*at most 10,000"),
        ({"iterations": 10_000}, "workload.iterations: .*past the limit"),
        ({"states": 16}, "workload.states: .*past the limit"),
        ({"iterations": 20, "block": [1, 1]}, "workload.block: .*past the limit"),
    ],
)
def test_too_much_work_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        run(np.zeros((1300, 1300), np.uint8), **keys)


def test_a_large_image_is_compared_only_on_request():
    keys = {"mapping": "strips", "states": 2, "iterations": 0}
    assert run(noise(257, 256), **keys).metrics["labels_differing"] is None
    assert run(noise(257, 256), compare=True, **keys).metrics["labels_differing"] > 0


@pytest.mark.parametrize(("scenario", "keys"), [("brodatz", {}), ("markov-mesh", {"states": 4})])
def test_sixteen_t800s_are_twelve_times_one(scenario, keys):
    one, sixteen = (archsim.run(scenario, machine, **keys) for machine in ("t800", "t800-grid"))
    assert one.answer["sha256"] == sixteen.answer["sha256"]
    assert 12 < one.seconds / sixteen.seconds < 16


def test_slow_links_get_larger_blocks():
    slow = GRID | {"nodes": 4, "link": {"startup": "50 ms"}}
    chosen, smallest = (run(noise(18, 14), slow, **keys) for keys in ({}, {"block": [1, 1]}))
    assert chosen.seconds < smallest.seconds / 3


def test_a_slow_node_gets_fewer_rows():
    nodes = run(noise(52, 14), MIXED, block=[13, 1], iterations=0).nodes
    work = [node["phases"]["label"]["operations"]["mul"] for node in nodes]
    assert work[2] == work[3] == 4 * work[1]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"states": 17, "mapping": "serial"}, "2 to 16 states"),
        ({"block": [0, 2]}, "rows, columns"),
        ({"block": [2]}, "workload.block: a block is"),
        ({"machine": "pyramid"}, "only the hierarchical"),
        ({"mapping": "farm"}, "workload.mapping"),
    ],
)
def test_bad_keys_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        run(noise(2, 7), **keys)
