"""The shipped workloads on RISC-V cores, against their answers on transputers."""

import numpy as np
import pytest
from cohen_cooper import THREE, simulate, three_textures

import archsim

IMAGE = three_textures((32, 32))
BYTES = np.clip(IMAGE, 0, 255).astype(np.uint8)
CACHED = {"model": "cv32e40p-fpu", "data_cache": {"size": "32 KiB", "ways": 2, "miss": 10}}


@pytest.mark.parametrize(
    ("name", "inputs", "keys"),
    [
        ("hierarchical", {"image": IMAGE, "fields": THREE}, {"window": 16}),
        ("relaxation", {"image": IMAGE, "fields": THREE}, {}),
        ("markov-mesh", {"image": BYTES}, {"states": 2}),
        ("texture-fusion", {"image": BYTES, "train": [BYTES[:8], BYTES[-8:]]}, {}),
        ("urban", {"image": BYTES}, {"window": 8, "states": 2}),
    ],
)
def test_a_workload_has_the_same_arrays_as_on_transputers(name, inputs, keys):
    on_cores = simulate(name, "riscv-mesh", inputs, **keys)
    on_transputers = simulate(name, "t800-grid", inputs, **keys)
    assert on_cores["arrays"] == on_transputers["arrays"]
    assert on_cores.seconds < on_transputers.seconds


def test_a_large_white_area_does_not_overflow_the_histograms_moments():
    inputs = {"image": np.pad(BYTES, 80, constant_values=255)}
    on_cores = simulate("markov-mesh", "riscv-mesh", inputs, states=2)
    assert on_cores["arrays"] == simulate("markov-mesh", "t800-grid", inputs, states=2)["arrays"]


def test_a_wavefront_is_planned_for_each_processor_of_a_mixed_machine():
    machine = {"model": "riscv-mesh", "nodes": 2, "processors": {"1": "t800-30"}}
    image = np.tile(BYTES, (8, 4))
    mixed = simulate("markov-mesh", machine, {"image": image}, states=2, block=[128, 16])
    assert mixed.metrics["labels_differing"] == 0
    # The core is over thirty times as fast, and is given as many more rows.
    core, transputer = (node["phases"]["label"]["cycles"]["computing"] for node in mixed.nodes)
    assert transputer == pytest.approx(core, rel=0.3)


@pytest.mark.parametrize(
    "changes",
    [{}, {"processor": CACHED}, {"processors": {"1": "t800-20"}}],
    ids=["alike", "cached", "mixed"],
)
def test_a_repeated_image_takes_as_long_as_if_nothing_were_replayed(changes, monkeypatch):
    monkeypatch.setattr("archsim.papers.cohen_cooper.feeds.MAX_REPEATS", 4)
    machine = {"model": "riscv-mesh", "nodes": 3, **changes}
    inputs = {"image": IMAGE, "fields": THREE, "frames": 4}
    replayed = simulate("hierarchical", machine, inputs, window=16)
    monkeypatch.setattr("archsim.papers.cohen_cooper.frames.MAX_RECORDINGS", 0)
    assert replayed.document == simulate("hierarchical", machine, inputs, window=16).document


def test_a_pyramid_of_cores_is_refused_before_it_runs():
    with pytest.raises(archsim.InputError, match=r"cell: .* cannot have an isa"):
        archsim.machine("pyramid", cell="ibex")
