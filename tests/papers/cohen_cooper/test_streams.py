"""Streams of frames, pyramids with shared parts, and what they cost."""

import numpy as np
import pytest
from cohen_cooper import THREE, simulate, three_textures

import archsim
from archsim.papers.cohen_cooper.feeds import Feed
from archsim.papers.cohen_cooper.ledger import longest_chain

FIELDS = [{"mean": 100, "variance": 50, "beta": [0.3, 0.1]}, {"mean": 110, "variance": 90}]
FREE = dict.fromkeys(["bus", "pixel_port", "read_out_port"], "free")
BARE = {"model": "pyramid", "controller": "instant", "subtractor": "instant", **FREE}


def run(machine, side=48, window=16, frames=None, **keys):
    scene = {"scene": "disc", "rows": side, "columns": side, "fields": FIELDS, "bytes": True}
    given = {"fields": FIELDS, "generate": scene} | ({"frames": frames} if frames else {})
    scenario = {"machine": machine, "workload": "hierarchical", "input": given}
    return archsim.run(scenario, window=window, **keys)


def one_class(machine):
    image = np.arange(16.0).reshape(4, 4)
    return archsim.run(
        {"machine": machine, "workload": "hierarchical"}, image=image, fields=FIELDS[:1], window=4
    )


def test_a_small_pyramid_with_one_multiplier_by_hand():
    """Four within-cells (14 mul, 9 add), six between-cells (7, 3), and a root (1, 9)."""
    wire, mul, add = 50, 200, 100
    root = wire + mul + 9 * add + wire
    assert one_class(BARE).seconds == pytest.approx((wire + 14 * mul + 9 * add + root) * 1e-9)
    # The cells multiply in turn, the within-cells first, and the last then adds on its own adder.
    shared = one_class(BARE | {"multipliers": 1})
    assert shared.seconds == pytest.approx((wire + (4 * 14 + 6 * 7) * mul + 3 * add + root) * 1e-9)
    # With one adder too, the last within-cell adds from 11.2 to 12.1 µs and delays no between-cell.
    assert one_class(BARE | {"multipliers": 1, "adders": 1}).ticks == shared.ticks
    adding = one_class(BARE | {"adders": 1})
    assert adding.seconds == pytest.approx((wire + 7 * mul + (6 * 3 + 4 * 9) * add + root) * 1e-9)
    assert (longest_chain(one_class(BARE)).mul, shared.parts["multipliers"]["count"]) == (15, 1 + 3)


@pytest.mark.parametrize("machine", [{"model": "pyramid"}, BARE | {"controllers": 3}])
def test_a_unit_for_every_cell_gives_the_fully_parallel_times(machine):
    parallel, enough = (
        run(machine | units, side=16, frames=2)
        for units in ({}, {"multipliers": 274, "adders": 274})
    )
    assert (enough.ticks, enough.nodes, enough.parts) == (
        parallel.ticks,
        parallel.nodes,
        parallel.parts,
    )


BUILDS = [
    "t800",
    "t800-grid",
    "epiphany-16",
    {
        "model": "t800-grid",
        "topology": "ring",
        "nodes": 5,
        "host": {},
        "link": {"rate": "0.1 Mbit/s"},
    },
    {"model": "pyramid"},
    {"model": "pyramid", "controllers": 4, "controller": "epiphany", "copies": 2},
    {"model": "pyramid", "copies": 3, "classes": "duplicated", "multipliers": [8, 1], "adders": 2},
    BARE | {"controllers": 2, "multipliers": 1},
    BARE | {"controllers": 2, "read_out_port": {"rate": "1 MB/s"}},
]


@pytest.fixture(scope="module")
def streams():
    return [run(machine, side=16, frames=12) for machine in BUILDS]


def test_the_machine_changes_the_time_and_never_the_answer():
    image = three_textures((48, 48))
    inputs = {"frames": [image[::-1], image.T, image], "fields": THREE}
    streams = [simulate("hierarchical", machine, inputs, window=16) for machine in BUILDS]
    assert len({result.arrays["frame_labels"].tobytes() for result in streams}) == 1
    assert len({result.seconds for result in streams}) == len(BUILDS)
    one = simulate("hierarchical", "t800", {"image": image, "fields": THREE}, window=16, seam=True)
    assert np.array_equal(streams[0].labels, one.labels)


def test_seaming_lowers_the_error():
    def error(seam, seed):
        size = {"input.generate.rows": 128, "input.generate.columns": 128, "seed": seed}
        result = archsim.run("grass-earth", seam=seam, first_block=16, last_block=4, overrides=size)
        return result.answer["pixel_error"]

    seamed, plain = (sum(error(seam, seed) for seed in range(4)) for seam in (True, False))
    assert seamed < 0.9 * plain


def test_throughput_is_never_above_what_the_busiest_unit_allows(streams):
    for result in streams:
        rate, ends = result.metrics["frames_per_second"], result.arrays["frame_ends"]
        links = [link["busy_seconds"] for link in result.links]
        nodes = [
            n["cycles"]["computing"] / n["count"] * result.seconds / result.cycles
            for n in result.nodes
        ]
        frames = result.metrics["frames"]
        assert frames / ends.max() <= rate * 1.02 <= frames / max(links + nodes) * 1.05
        assert 1 / rate <= result.metrics["latency_seconds"] * 1.001 <= result.seconds * 1.001


def test_a_saturated_unit_sets_the_rate(streams):
    *_, multiplier, port = (result.metrics for result in streams)
    waves, leaves, terms = 2, 14 * 64 + 7 * 210, (4 + 16) * 5
    assert multiplier["bottleneck"] == "2×2 multipliers"
    assert multiplier["frames_per_second"] == pytest.approx(1 / (waves * leaves * 200e-9), 0.01)
    assert "read-out port" in port["bottleneck"]
    assert port["frames_per_second"] == pytest.approx(1e6 / (waves * terms * 4), 0.01)


def test_one_processor_does_one_frame_after_another(streams):
    single = run("t800", side=16, seam=True).seconds
    assert streams[0].metrics["latency_seconds"] == pytest.approx(single)
    assert streams[0].metrics["frames_per_second"] == pytest.approx(1 / single)


@pytest.mark.parametrize(
    ("machine", "side", "long"),
    [
        ({"model": "t800-grid", "nodes": 5}, 16, 400),
        ({"model": "epiphany-16", "nodes": 10}, 16, 600),  # twice as many workers as jobs
        ({"model": "pyramid", "controllers": 3}, 16, 400),
    ],
)
def test_a_repeated_image_is_fed_until_it_gives_a_long_runs_figures(machine, side, long):
    short = run(machine, side, frames=1).metrics
    arrays = run(machine, side, frames=long).arrays
    middle = slice(long // 10, -long // 10)
    ends = np.sort(arrays["frame_ends"])[middle]
    latencies = (arrays["frame_ends"] - arrays["frame_starts"])[middle]
    assert 1 < short["frames"] < long
    assert short["frames_per_second"] == pytest.approx((len(ends) - 1) / np.ptp(ends), 0.05)
    assert short["latency_seconds"] == pytest.approx(latencies.mean(), 0.05)
    assert "not_steady" not in short
    assert arrays["frame_labels"].shape == (1, side, side)


@pytest.mark.parametrize(
    ("machine", "keys"),
    [
        ("t800", {"classes": 2, "stages": True}),
        ({"model": "t800-grid", "nodes": 3, "processors": {"1": "epiphany"}}, {}),
        ({"model": "pyramid", "controllers": 2}, {"adapt": True}),
        ({"model": "pyramid", "cell": {"format": "q12.4"}}, {}),
        (
            {
                "model": "t800-grid",
                "nodes": 3,
                "processor": {"format": "float32"},
                "processors": {"1": {"format": "q12.20"}},  # of the same size
            },
            {},
        ),
    ],
)
def test_replaying_a_repeated_image_changes_nothing(machine, keys, monkeypatch):
    monkeypatch.setattr("archsim.papers.cohen_cooper.feeds.MAX_REPEATS", 5)
    inputs = {"image": three_textures((32, 32)), "frames": 5}
    if "classes" not in keys:
        inputs["fields"] = THREE
    replayed = simulate("hierarchical", machine, inputs, window=16, **keys)
    monkeypatch.setattr("archsim.papers.cohen_cooper.frames.MAX_RECORDINGS", 0)
    computed = simulate("hierarchical", machine, inputs, window=16, **keys)
    assert replayed.document == computed.document


def test_a_list_of_frames_has_a_rate_only_if_it_is_long_enough():
    rng = np.random.default_rng(0)
    frames = [rng.normal(100, 7, (16, 16)) for _ in range(150)]
    scenario = {"machine": {"model": "t800-grid", "nodes": 2}, "workload": "hierarchical"}
    short, long = (
        archsim.run(scenario, frames=frames[:count], fields=FIELDS, window=16).metrics
        for count in (4, 150)
    )
    assert (short["frames"], short["frames_per_second"], short["latency_seconds"]) == (
        4,
        None,
        None,
    )
    assert "too short" in short["not_steady"]
    assert long["frames"] == 150
    assert long["latency_seconds"] > 1 / long["frames_per_second"]


def test_a_stream_that_never_settles_stops_and_says_so():
    feed = Feed(1, can_repeat=True)
    time = 0
    while feed.has_more():
        frame = feed.start(time)
        time += 1 + frame  # each is slower than the last
        feed.end(frame, time)
    assert len(feed.starts) == 400
    assert (feed.steady.period, feed.steady.latency) == (None, None)
    assert "had not settled" in feed.steady.reason


def test_a_frame_that_is_stuck_leaves_a_rate_but_no_latency():
    feed = Feed(1, can_repeat=True)
    while feed.has_more():
        frame = feed.start(len(feed.starts))
        if frame != 5:
            feed.end(frame, frame + 1)
    assert (feed.steady.period, feed.steady.latency) == (pytest.approx(1), None)


def test_different_frames_get_their_own_labels():
    flat = [np.full((20, 30), grey) + np.eye(20, 30) for grey in (100, 160, 100)]
    classes = [{"mean": mean, "variance": 4} for mean in (100, 160)]
    result = archsim.run(
        {"machine": "t800-grid", "workload": "hierarchical"}, frames=flat, fields=classes
    )
    assert [np.unique(labels).tolist() for labels in result.arrays["frame_labels"]] == [
        [0],
        [1],
        [0],
    ]


def test_cost_and_energy_follow_the_parts():
    chip, memory = {"price": 7, "power": "2 W"}, {"price": 3, "power": "500 mW"}
    processor = {"capacity": "2 MiB", "parts": {"chip": chip, "memory": memory}}
    grid = run({"model": "t800-grid", "processor": processor, "link": {"part": {"price": 1}}})
    assert (grid.cost, grid.watts) == (16 * (7 + 2 * 3) + 24, 16 * (2 + 2 * 0.5))
    assert grid.joules == grid.watts * grid.seconds
    one, four = (
        run({"model": "pyramid", **k}).parts for k in ({}, {"copies": 2, "classes": "duplicated"})
    )
    cells = 85 + 210 + 42 + 6  # besides a controller, and a subtractor for each copy
    assert (one["processors"]["count"], four["processors"]["count"]) == (cells + 2, 4 * cells + 3)
