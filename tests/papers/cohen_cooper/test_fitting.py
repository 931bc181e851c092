"""Whatever is fitted to the input image is fitted on the machine, and paid for."""

import pickle

import numpy as np
import pytest
from cohen_cooper import network, simulate
from scipy.cluster.vq import kmeans, vq
from scipy.ndimage import uniform_filter
from segmentation.field_references import FIG_10, sinusoid_scene

import archsim
from archsim.counting import directly, runners
from archsim.segmentation.fields import Field, fit_pseudo_likelihood, offsets
from archsim.segmentation.hierarchy import Options, start_from_clusters, windows
from archsim.segmentation.hierarchy.clustering import cluster, divide_by_scatter
from archsim.segmentation.hierarchy.first_fits import fit_class, shrunk
from archsim.segmentation.hierarchy.starts import smooth_and_turn
from archsim.segmentation.placing import place_in_windows

IMAGE, TRUTH = sinusoid_scene(FIG_10, 0)
OTHER, OTHER_TRUTH = sinusoid_scene(FIG_10, 1)
PATCHES = [OTHER[:24], OTHER[-24:]]
EXAMPLES = {"examples": [OTHER], "example_labels": [OTHER_TRUTH]}
SMALL_EXAMPLES = {"examples": [OTHER[:, :60]], "example_labels": [OTHER_TRUTH[:, :60]]}
TILES = {"start_tile": 32}
# Each is the inputs, the keys, and whether anything is fitted to the image.
SOURCES = {
    "fields": ({"fields": FIG_10}, {}, False),
    "patches": ({"train": PATCHES}, {}, False),
    "examples": (EXAMPLES, {}, False),
    "tiles of an example": (EXAMPLES, TILES, False),
    "fields and tiles": ({"fields": FIG_10}, TILES, True),
    "patches and tiles": ({"train": PATCHES}, TILES, True),
    "a smaller example and tiles": (SMALL_EXAMPLES, TILES, True),
    "clusters": ({}, {"classes": 2}, True),
    "grey levels": ({}, {"classes": 2, "start": "grey-levels"}, True),
    "clusters, a trend and tiles": ({}, {"classes": 2, "trend": 1, **TILES}, True),
}
WINDOWS = {"window": 32, "seam": True}
METHODS = [
    ("hierarchical", WINDOWS),
    ("relaxation", {"max_passes": 2}),
    ("relaxation", {"max_passes": 2, "hierarchy": True, **WINDOWS}),
]


@pytest.mark.parametrize("source", SOURCES)
def test_no_kernel_off_the_clock_depends_on_the_image(source, monkeypatch):
    inputs, keys, is_fitted = SOURCES[source]
    run_untimed = runners._Counter.run
    calls = []

    def watched(runner, kernel, *args):
        arrays = [arg for arg in args if isinstance(arg, np.ndarray)]
        answer = run_untimed(runner, kernel, *args)
        calls.append((kernel.source.name, arrays))
        return answer

    def untimed_calls(name, image, method_keys):
        calls.clear()
        result = simulate(name, "t800", inputs | {"image": image}, **keys, **method_keys)
        assert ("fit" in result.phases) == is_fitted
        assert not any(np.array_equal(array, image) for _, arrays in calls for array in arrays)
        # The other kernels leave parts of their arrays unset, which could hold anything.
        parameters = [arrays for name, arrays in calls if name.startswith("fold")]
        return [name for name, _ in calls], pickle.dumps(parameters)

    monkeypatch.setattr(runners._Counter, "run", watched)
    for name, method_keys in METHODS[::2]:
        one, other = (untimed_calls(name, image, method_keys) for image in (IMAGE, IMAGE.T + 3))
        assert one == other


@pytest.mark.parametrize(("name", "method_keys"), METHODS)
def test_every_mapping_fits_on_its_root_and_finds_the_direct_labels(name, method_keys):
    keys = {"classes": 2, "trend": 1, **TILES, **method_keys}
    machines = ["t800", network("mesh"), network("host")]
    if name == "hierarchical":
        machines.append({"model": "pyramid", "controllers": 2})
        del keys["seam"]  # which `segment` does not do
    image = IMAGE.round().clip(0, 255).astype(np.uint8)
    expected = archsim.segment(image, method=name, options=keys)
    for machine in machines:
        result = simulate(name, machine, {"image": image}, **keys)
        assert np.array_equal(result.labels, expected)
        fitters = [index for index, node in enumerate(result.nodes) if "fit" in node["phases"]]
        assert fitters == [result.document["machine"]["root"]]
        assert result.workload["offline"] is None


def test_fitted_fields_cross_the_links():
    """Two nodes each have a strip, and a second-order field is six floats."""
    machine = {"model": "t800-grid", "nodes": 2}
    fields = start_from_clusters(IMAGE, 2, Options(functional="PL-all"))
    given = simulate("relaxation", machine, {"image": IMAGE, "fields": fields})
    fitted = simulate("relaxation", machine, {"image": IMAGE}, classes=2)
    assert np.array_equal(given.labels, fitted.labels)
    assert fitted.link_bytes - given.link_bytes == 2 * 6 * 4


def test_a_farms_jobs_carry_the_fitted_fields():
    fields = start_from_clusters(IMAGE, 2, Options())
    machine = network("host and one node")
    given = simulate("hierarchical", machine, {"image": IMAGE, "fields": fields}, **WINDOWS)
    fitted = simulate("hierarchical", machine, {"image": IMAGE}, classes=2, **WINDOWS)
    assert np.array_equal(given.labels, fitted.labels)
    jobs = 4 + 9
    assert fitted.link_bytes - given.link_bytes > jobs * 2 * 6 * 4


def test_a_finding_says_what_a_workload_left_untimed(tmp_path):
    def workload(system):
        async def actor(node):
            await node.spend(100)

        system.start(0, actor)
        system.run()
        return {"untimed": "sorting the input, which NumPy does on the host"}

    result = archsim.run({"machine": "t800", "workload": {"name": workload}})
    result.save(tmp_path / "run")
    sentence = "The time leaves out sorting the input, which NumPy does on the host."
    assert archsim.load(tmp_path / "run").finding.cause.endswith(sentence)
    assert sentence in " ".join(str(result).split())
    assert sentence in (tmp_path / "run" / "report.html").read_text(encoding="utf-8")
    assert "leaves out" not in str(archsim.run("fig-13").finding)


@pytest.mark.parametrize(("order", "degree"), [(0, 0), (2, 0), (1, 1), (4, 2)])
def test_a_first_fit_is_the_least_squares_one(order, degree):
    found = directly(fit_class, IMAGE, TRUTH.astype(np.uint8), 1, order, degree)
    expected = fit_pseudo_likelihood(IMAGE, order, TRUTH == 1, degree)
    for name in "mean", "variance", "beta", "trend":
        assert getattr(found, name) == pytest.approx(getattr(expected, name), rel=1e-6, abs=1e-9)


def test_shrinking_agrees_with_the_fields_own():
    rng = np.random.default_rng(0)
    random = [rng.normal(0, 0.2, len(offsets(order))) for order in range(7)]
    for beta in [*random, [0, 0.7], [0.1, 0.1], [0.3, 0.3, -0.15, -0.15]]:
        field = Field(0, 1, beta)
        assert directly(shrunk, field, 1e-3).beta == pytest.approx(field.shrunk(1e-3).beta, 1e-9)


def test_clusters_and_smoothing_agree_with_scipy():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(300, 3)) + 8 * rng.integers(3, size=(300, 1))
    centres, _ = kmeans(points, 3, seed=1)
    expected, _ = vq(points, centres[np.argsort(centres[:, 0])])
    assert np.array_equal(directly(cluster, points.copy(), 3), expected)

    grid = points.reshape(15, 20, 3)
    steps = np.vstack([np.diff(grid, axis=axis).reshape(-1, 3) for axis in (0, 1)])
    expected = grid / np.median(np.abs(steps), axis=0)
    divide_by_scatter(grid)
    assert grid == pytest.approx(expected)

    for image in IMAGE[:20, :9].copy(), IMAGE[:2, :1].copy():
        turned, smooth = np.empty(image.shape[::-1]), np.empty(image.shape)
        smooth_and_turn(image, turned)
        smooth_and_turn(turned, smooth)
        assert smooth == pytest.approx(uniform_filter(image, 7))


def test_a_machine_prepares_the_windows_as_set_up_would():
    fields = [Field(100, 4, [0.2, 0.1], [0.5, 2, 0.01, -0.02, -0.03]), Field(90, 9, [0.1, 0.3])]
    options = Options(window=32)
    expected = windows((50, 70), fields, options)
    blanks = windows((50, 70), [Field(0, 1)] * 2, options)
    placed = directly(place_in_windows, blanks, fields, options)
    for found, window in zip(placed, expected, strict=True):
        assert found.models.constants == pytest.approx(window.models.constants)
        assert found.models.textures.mean == pytest.approx(window.models.textures.mean)
        assert np.array_equal(found.models.coefficients, window.models.coefficients)
