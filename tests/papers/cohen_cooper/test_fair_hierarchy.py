"""Each machine runs the hierarchy as well as a competent programmer or designer would have it."""

import numpy as np
import plain_hierarchy as plain
import pytest
from cohen_cooper import THREE, simulate, three_textures

import archsim
from archsim.analysis.usage import float_operations
from archsim.counting import counted, directly
from archsim.errors import InputError
from archsim.papers.cohen_cooper import pyramid
from archsim.segmentation.fields import Field
from archsim.segmentation.hierarchy import (
    Options,
    centre_window,
    level_terms,
    ring_terms,
    segmenter,
    windows,
)
from archsim.segmentation.hierarchy.blocks import MARGIN
from archsim.segmentation.hierarchy.unrolling import unrolled_leaves

ALLOWANCE = 1.25
IMAGE = three_textures((64, 60))


@pytest.mark.parametrize("window", [2, 4, 8, 64, 256])
def test_the_software_ring_costs_what_plain_code_does(window):
    options = Options(window=window)
    field = Field(0, 1, [0.1, 0.2, -0.05, 0.07])
    pixels = np.random.default_rng(0).normal(size=(window, window))
    [(_, models)] = windows(pixels.shape, [field], options)
    centred = directly(centre_window, pixels, models, options)
    terms, work = counted(ring_terms, centred, models, options)

    clock = plain.Clock()
    levels = plain.ring(clock, pixels, field.beta)
    assert sum(map(plain.T800.cycles, work.values())) <= ALLOWANCE * clock.cycles
    assert sum(done.mul for done in work.values()) == clock.work.mul
    for _, right, below, *corners in levels:
        between = level_terms(terms, len(right))[0, ..., 1:]
        assert np.allclose(between, np.stack([below, right, *corners], axis=-1))
    # The plain within term takes its weights already doubled.
    doubled_leaves, *_ = plain.ring(plain.Clock(), pixels, 2 * field.beta)
    assert np.allclose(level_terms(terms, window // 2)[0, ..., 0], doubled_leaves[0])


@pytest.mark.parametrize("method", ["ring", "direct", "shared"])
def test_the_software_ring_costs_in_proportion_to_the_area(method):
    def cycles_a_pixel(side):
        image = np.random.default_rng(0).normal(size=(side, side))
        fields = [Field(0, 1, [0.1, 0.2, -0.05, 0.07])]
        _, work = counted(segmenter.segment_image, image, fields, Options(method=method))
        return plain.T800.cycles(work["within"] + work["between"]) / image.size

    whole = cycles_a_pixel(64)
    for side in 33, 65, 96:
        assert cycles_a_pixel(side) <= ALLOWANCE * whole


def calls_of(monkeypatch, name):
    """Collect the arguments, after the runner, and the result of each call to a step."""
    step, calls = getattr(segmenter, name), []

    async def recorded(runner, *arguments):
        calls.append((*arguments, await step(runner, *arguments)))
        return calls[-1][-1]

    monkeypatch.setattr(segmenter, name, recorded)
    return calls


@pytest.mark.parametrize(
    "scenario",
    [
        *("pyramid", "textures", "auto-binary", "grass-earth", "grass-earth-invalid"),
        *("fig-09", "fig-10-hierarchy", "fig-11", "fig-12", "fig-13", "fig-14", "fig-15"),
    ],
)
def test_each_phase_costs_what_plain_code_does(scenario, monkeypatch):
    centrings, stages, refits, decisions = (
        calls_of(monkeypatch, name) for name in ("centre", "grow", "adapted", "decide")
    )
    result = archsim.run(scenario, "t800")
    clocks = {phase: plain.Clock() for phase in ("centre", "decide", "adapt")}

    for pixels, textures, options, centred in centrings:
        assert np.allclose(
            plain.centre(clocks["centre"], pixels, textures, options.functional), centred
        )
    if len(centred) == 2:
        evidence = iter(each for each, *_ in stages)
        for *_, labels in decisions:
            of_stages = [next(evidence) for _ in options.stages]
            assert np.array_equal(plain.decide(clocks["decide"], of_stages), labels)
    for pixels, blocks, old, _, new in refits:
        labels = blocks.labels[MARGIN:, MARGIN:][: blocks.down, : blocks.across]
        fields = [old.textures.field(0, 0, k) for k in range(2)]
        for k, fit in enumerate(plain.adapt(clocks["adapt"], pixels, labels, blocks.side, fields)):
            field = new.textures.field(0, 0, k)
            assert np.allclose(fit, (field.mean, field.variance, *field.beta))

    for phase in clocks.keys() & result.phases.keys():
        share = result.phases[phase]["seconds"] / result.seconds
        cycles = share * result.cycles
        assert share < 0.05 or cycles <= ALLOWANCE * clocks[phase].cycles, phase


def on_pyramid(machine="pyramid", **keys):
    return simulate("hierarchical", machine, {"image": IMAGE, "fields": THREE}, **keys)


def test_the_labels_rest_on_the_terms_that_the_pyramid_sends(monkeypatch):
    async def send_zeros(node, order, terms, users):
        async for user in order:
            await users[user].send(np.zeros_like((await terms.receive())[:, 1:]))

    labels = on_pyramid().labels
    monkeypatch.setattr(pyramid, "read_out_port", send_zeros)
    assert len(np.unique(labels)) == 3
    assert len(np.unique(on_pyramid().labels)) == 1


def node_named(result, name):
    [node] = (node for node in result.nodes if node["name"] == name)
    return node


def test_the_pixel_port_subtracts_the_means_and_is_timed_and_priced():
    result = on_pyramid()
    assert "centre" not in node_named(result, "controller 0")["phases"]
    port = node_named(result, "pixel port 0")
    operations = port["phases"]["centre"]["operations"]
    assert float_operations(operations) == operations["add"] == 3 * IMAGE.size
    assert result.phases["centre"]["seconds"] == pytest.approx(3 * IMAGE.size * 100e-9)
    dearer = {"model": "pyramid", "subtractor": {"parts": {"adder": {"price": 1030}}}}
    assert on_pyramid(dearer).cost == result.cost + 1000


def test_a_pyramid_that_names_no_subtractor_has_one_more_cell(tmp_path):
    own = tmp_path / "own.toml"
    links = [f'{key} = "pyramid-port"' for key in ("wire", "bus", "pixel_port", "read_out_port")]
    keys = ['kind = "pyramid"', 'cell = "pyramid-cell"', 'controller = "t800-20"', *links]
    own.write_text("\n".join(keys))
    result = on_pyramid(str(own))
    assert node_named(result, "pixel port 0")["processor"] == "pyramid-cell"
    assert np.array_equal(result.labels, on_pyramid().labels)


@pytest.mark.parametrize(("last_block", "blocks"), [(16, 16), (4, 16 + 64 + 256)])
def test_only_the_levels_that_the_decisions_use_are_read_out(last_block, blocks):
    port = node_named(on_pyramid(last_block=last_block), "read-out port 0")
    assert port["bytes_sent"] == len(THREE) * blocks * 5 * 4


def test_bytes_reach_the_kernels_as_bytes():
    pixels = IMAGE.astype(np.uint8)
    _, work = counted(segmenter.segment_image, pixels, THREE, Options())
    assert work["centre"].counts["int_to_float"] == 3 * IMAGE.size
    assert work["decide"].counts["byte_store"] == IMAGE.size  # each label is painted once


@pytest.mark.parametrize(
    ("machine", "keys", "message"),
    [
        ({"copies": 256}, {"window": 2048}, "cells"),
        ({"copies": 2, "classes": "duplicated"}, {"window": 2048}, "cells"),
        ({"copies": 256}, {"window": 256, "method": "direct"}, "pixels wired"),
    ],
)
def test_too_large_a_pyramid_is_refused_before_it_is_wired(machine, keys, message, monkeypatch):
    monkeypatch.delattr(pyramid, "wiring")
    with pytest.raises(InputError, match=f"workload.window: .* {message} .* past the limit"):
        on_pyramid({"model": "pyramid", **machine}, **keys)


def test_a_report_quotes_generated_code():
    result = simulate("hierarchical", "t800", {"image": IMAGE, "fields": THREE})
    generated = [line for line in result.lines if line["kernel"] == "within_leaves"]
    assert "x0_0 * x0_0" in generated[0]["text"]
    source = unrolled_leaves(2, "within", Options()).kernel.source
    assert generated[0]["text"] in source.text
