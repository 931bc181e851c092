"""Relaxation on machines: the labels of no machine at all, by messages that can be counted."""

from itertools import cycle

import numpy as np
import pytest
from cohen_cooper import NETWORKS, THREE, network, pictures, simulate, three_textures

import archsim
from archsim.counting import counted, directly
from archsim.errors import InputError
from archsim.segmentation.fields import Prior
from archsim.segmentation.hierarchy import Options, segment_image
from archsim.segmentation.relaxation import RelaxationOptions, relax

IMAGE = three_textures((51, 44))
PROCEDURES = [
    {},
    {"block": 1, "pixels": "boundary", "degrees": 5},
    {"block": 2, "perturbations": 2, "flip_probability": 0.5, "shrink": 0.8, "seed": 7},
    {"block": 4, "refits": 2, "perturbations": 1},
    {"block": 4, "refits": 1, "tile": 20, "data_term": "true-conditional"},
    {"block": 1, "data_term": "same-class"},
    {"block": 2, "data_term": "energy", "schedule": "sequential"},
]


def run(machine, image=IMAGE, fields=THREE, **keys):
    return simulate("relaxation", machine, {"image": image, "fields": fields}, **keys)


@pytest.mark.parametrize(("name", "keys"), [*zip(NETWORKS, cycle(PROCEDURES))])
def test_every_network_and_option_gives_the_direct_stages(name, keys):
    keys = keys | {"max_passes": 3}
    options = RelaxationOptions(**keys, prior=Prior.isotropic(2, 1))
    stages = []
    expected = directly(relax, IMAGE, THREE, options, history=stages)
    result = run(network(name), **keys, prior_order=2, stages=True)
    assert result.workload["mapping"] == "strips"
    assert set(expected.flat) == {0, 1, 2}
    np.testing.assert_equal(
        pictures(result), {"labels": expected} | {f"relaxation, {s.name}": s.labels for s in stages}
    )
    assert result.arrays["passes by stage"].tolist() == [stage.passes for stage in stages[1:]]
    assert result.metrics["converged"] == all(stage.converged for stage in stages)
    merits = [stage.pseudo_likelihood for stage in stages if stage.pseudo_likelihood]
    assert list(result.arrays.get("log pseudo-likelihoods", [])) == merits


@pytest.mark.parametrize("machine", ["t800", *map(network, ["mesh", "host", "crossbar"])])
def test_it_seams_the_hierarchy(machine):
    start = directly(segment_image, IMAGE, THREE, Options(window=16))
    options = RelaxationOptions(seam=16, refits=1, max_passes=3)
    result = run(machine, hierarchy=True, window=16, seam=True, refits=1, max_passes=3, stages=True)
    assert np.array_equal(result.arrays["hierarchy, 4x4 blocks"], start)
    assert np.array_equal(result.labels, directly(relax, IMAGE, THREE, options, start))
    assert not np.array_equal(result.labels, start)
    assert {"within", "between", "seam", "relax"} <= result.phases.keys()


@pytest.mark.parametrize("shape", [(1, 1), (1, 30), (30, 1), (3, 2), (9, 5)])
@pytest.mark.parametrize("keys", [{}, {"block": 1, "perturbations": 1}, {"hierarchy": True}])
def test_any_size_of_image(shape, keys):
    one, many = (run(m, three_textures(shape), **keys) for m in ("t800", network("tree")))
    assert one.labels.shape == shape
    assert np.array_equal(one.labels, many.labels)


def test_messages_equal_the_hand_count():
    image = np.round(IMAGE[:12, :10])
    result = run(network("mesh") | {"rows": 1}, image, block=1, prior_order=1, order=1)
    passes = result.metrics["passes"]
    # Three strips in a line have four halos, of one row. They pass after the start and each of two
    # codes. A count goes along two links and back. Two strips get pixels and return labels.
    halos, counts = 4 * (1 + 2 * passes), 4 * passes
    assert result.metrics["strips"] == 3
    assert result.messages == halos + counts + 2 + 2
    near, far = (6 + 4) * 10, (5 + 4) * 10
    assert result.link_bytes == 10 * halos + 4 * counts + near + 2 * far


def test_strips_do_one_processors_arithmetic_sooner():
    work = counted(relax, IMAGE, THREE, RelaxationOptions())[1].values()
    one, four = run("t800"), run(network("crossbar"))
    assert one.operations["mul"] == four.operations["mul"] == sum(phase.mul for phase in work)
    assert (one.messages, one.workload["mapping"]) == (0, "serial")
    assert one.seconds / 4 < four.seconds < one.seconds / 2


def test_watching_the_stages_costs_the_machine_nothing():
    plain, watched = (run(network("crossbar"), hierarchy=True, stages=s) for s in (False, True))
    assert list(pictures(plain)) == ["labels"]
    assert (plain.ticks, plain.link_bytes) == (watched.ticks, watched.link_bytes)


@pytest.mark.parametrize(
    ("keys", "prior"),
    [
        ({"prior_order": 3, "prior_b": 0.4}, Prior((0.4,) * 6)),
        ({"prior_a": -5.5, "prior_b": [2, 2, 0.3, 0.3]}, Prior((2, 2, 0.3, 0.3), (0, -0.9))),
        ({"prior_b": [1, 0], "prior_bias": [0.5, 0]}, Prior((1, 0), (0.5, 0))),
    ],
)
def test_the_keys_make_the_prior(keys, prior):
    expected = directly(relax, IMAGE, THREE[:2], RelaxationOptions(prior=prior, block=1))
    assert np.array_equal(run("t800", fields=THREE[:2], block=1, **keys).labels, expected)


def test_the_shipped_scenario_segments():
    assert archsim.run("relaxation", "t800").answer["pixel_error"] < 0.05


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"mapping": "tiles"}, "workload.mapping: should be 'serial' or 'strips'"),
        ({"order": 7}, "order must be from 0"),
        ({"block": 2**40}, "workload.block: should be from 1 to 8,192"),
        ({"block": 6}, "workload.block: must be a power of two"),
        ({"block_strength": 1e308}, "workload.block_strength"),
        ({"degrees": 1e308}, "workload.degrees: must be"),
        ({"max_passes": 10**9}, "workload.max_passes"),
        ({"perturbations": 10**9}, "workload.perturbations"),
        ({"refits": 10**9}, "workload.refits"),
        ({"refits": 1, "tile": 2**40}, "workload.tile"),
        ({"refits": 1, "tile": 8, "start_tile": 16}, "workload.tile: should be the same"),
        ({"prior_order": 7}, "workload.prior_order"),
        ({"prior_order": 3, "prior_b": [1, 1]}, "workload.prior_order: prior_b is a list"),
        ({"prior_b": [1, 2, 3]}, "workload.prior_b"),
        ({"prior_b": 1e308}, "workload.prior_b"),
        ({"prior_a": 1}, "workload.prior_a: this is for two classes"),
        ({"prior_bias": [0, 1]}, "workload.prior_bias: give one for each of 3"),
        ({"seam": True}, "workload.seam: .* hierarchy = true"),
        ({"functional": "PL"}, "workload.functional: .* hierarchy = true"),
        ({"hierarchy": True, "block": 4}, "workload.block: .* hierarchy = false"),
        ({"hierarchy": True, "window": 2**30}, "workload.window"),
        ({"hierarchy": True, "functional": "auto-binary"}, "workload.functional"),
    ],
)
def test_a_bad_key_is_refused_by_name(keys, message):
    with pytest.raises(InputError, match=message):
        run("t800", **keys)


def test_the_pyramid_is_refused():
    with pytest.raises(InputError, match="runs only the hierarchical"):
        run("pyramid")
