"""The ring's terms against explicit matrices, and its work against hand counts."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from archsim.counting import PerLane, Work, counted, directly
from archsim.segmentation.fields import Field, offsets
from archsim.segmentation.hierarchy import (
    STEPS,
    Options,
    blank_terms,
    centre_window,
    level_terms,
    ring_terms,
    segment_image,
    windows,
    wiring,
)

WINDOWS = [4, 8, 16, 32, 64]


def problem(options, shape=None, classes=2):
    """Return pixels, fields in which no two β are alike, their models, and the ring's input."""
    rng = np.random.default_rng(options.order)
    pairs = len(offsets(options.order))
    fields = [Field(100 + 9 * k, 50, rng.uniform(-0.4, 0.4, pairs) / pairs) for k in range(classes)]
    pixels = rng.normal(104, 10, shape or (options.window, options.window))
    [(_, models)] = windows(pixels.shape, fields, options)
    return pixels, fields, models, directly(centre_window, pixels, models, options)


def terms_of(options, shape=None, classes=2):
    _, _, models, centred = problem(options, shape, classes)
    return directly(ring_terms, centred, models, options)


def work_of(options, classes=1):
    pixels, fields, _, _ = problem(options, classes=classes)
    return counted(segment_image, pixels, fields, options)[1]


def matrix(field, side, functional="L"):
    """Return eq. 5a's B on a square, or for PL that square's part of an unbounded lattice's B²."""
    wide = side + 6
    b = sparse.eye(wide**2)
    for beta, (down, right) in zip(field.beta, field.offsets, strict=True):
        shift = sparse.kron(sparse.eye(wide, k=down), sparse.eye(wide, k=right))
        b = b - beta * (shift + shift.T)
    square = np.arange(wide**2).reshape(wide, wide)[3:-3, 3:-3].ravel()
    return sparse.csr_array(b @ b if functional == "PL" else b)[square][:, square]


def check_every_level(terms, x, a, leaf):
    """Compare one class's terms with xᵢᵗ Aᵢⱼ xⱼ for all blocks i and j, neighbours or not."""
    i, j = np.indices(x.shape).reshape(2, -1)
    across = len(x) // leaf
    while across:
        side = len(x) // across
        parts = sparse.csr_array((x.ravel(), (i // side * across + j // side, np.arange(x.size))))
        expected = sparse.csr_array(parts @ a @ parts.T)
        level = level_terms(terms[None], across)[0]
        row, column, kind = np.nonzero(level)
        down, right = np.array([(0, 0), *STEPS])[kind].T
        blocks = row * across + column, (row + down) * across + column + right
        half = sparse.csr_array(
            (level[row, column, kind] / (1 + (kind == 0)), blocks), expected.shape
        )
        assert abs(half + half.T - expected).max() < 1e-12 * abs(expected).max()
        across //= 2


@pytest.mark.parametrize("window", WINDOWS)
def test_second_order_terms_equal_the_dense_matrix(window):
    options = Options(window=window)
    pixels, fields, _, _ = problem(options)
    for terms, field in zip(terms_of(options), fields, strict=True):
        check_every_level(terms, pixels - field.mean, matrix(field, window).toarray(), 2)


@pytest.mark.parametrize("functional", ["L", "LW", "PL"])
@pytest.mark.parametrize("order", range(1, 7))
def test_terms_equal_the_matrix_at_every_order(order, functional):
    leaf = Options(order=order, functional=functional).leaf
    assert leaf == ([2, 2, 4, 4, 4, 8] if functional == "PL" else [2, 2, 2, 2, 2, 4])[order - 1]
    for window in (window for window in WINDOWS if window >= leaf):
        options = Options(order, window, functional)
        pixels, [field], models, centred = problem(options, classes=1)
        [terms] = directly(ring_terms, centred, models, options)
        check_every_level(terms, pixels - field.mean, matrix(field, window, functional), leaf)


@pytest.mark.parametrize(("order", "functional"), [(1, "L"), (2, "L"), (6, "L"), (3, "PL")])
def test_every_way_of_computing_gives_the_same_terms(order, functional):
    def terms(**choices):
        return terms_of(Options(order, 16, functional, last_block=2, **choices), (13, 10), 3)

    assert np.array_equal(terms(datapath="minimal"), terms())
    assert np.array_equal(terms(layout="nine"), terms())
    assert np.allclose(terms(method="direct"), terms())
    assert np.allclose(terms(method="shared"), terms())


def run_as_lanes(options, shape=None):
    """Do as a machine does. Return class 0's terms, and each bank's (mul, add) in every lane."""
    _, _, models, centred = problem(options, shape)
    terms = blank_terms(1, options)
    costs = {}
    below = None
    for level in wiring(options):
        source = np.append(centred[0] if level.reads_pixels else below, 0.0)
        outputs = []
        for bank in level.banks:
            inputs = PerLane(source[bank.inputs])
            shared = bank.arguments(models.coefficients[0])
            output, profile, counts = bank.cell.measure_lanes(len(bank.slots), inputs, *shared)
            assert (counts == counts[0]).all()
            work = Work({profile: counts[0]})
            costs[level.side, bank.name] = work.mul, work.add
            terms.flat[bank.slots] = output.values
            outputs.append(output.values)
        below = np.concatenate(outputs)
    return terms[0], costs


@pytest.mark.parametrize("shape", [(1, 1), (1, 16), (16, 3), (9, 9), (13, 10), (15, 16)])
@pytest.mark.parametrize("method", ["ring", "direct"])
def test_a_window_that_the_edge_cuts_has_the_terms_of_the_pyramid(shape, method):
    options = Options(window=16, method=method)
    terms, _ = run_as_lanes(options, shape)
    assert np.array_equal(terms, terms_of(options, shape)[0])


@pytest.mark.parametrize(
    ("datapath", "corner", "upper"),
    [
        ("uniform", (7, 3), {"between": (1, 3)}),
        ("minimal", (2, 0), {"side": (0, 3), "corner": (0, 0)}),
    ],
)
@pytest.mark.parametrize("layout", ["pairs", "nine"])
def test_each_processor_does_what_the_paper_prices(datapath, corner, upper, layout):
    options = Options(window=8, datapath=datapath, layout=layout)
    terms, costs = run_as_lanes(options)
    assert np.array_equal(terms, terms_of(options)[0])
    assert costs == {
        (2, "within"): (14, 9),
        (2, "below"): (7, 3),
        (2, "right"): (7, 3),
        (2, "below right"): corner,
        (2, "below left"): corner,
        (4, "within"): (1, 9),
        **{(4, name): cost for name, cost in upper.items()},
        (8, "within"): (1, 9),
    }


def test_a_fifth_order_between_processor_multiplies_twelve_pairs():
    leaves = wiring(Options(order=5, window=4, datapath="minimal"))[0]
    assert [len(bank.circuit.pairs) for bank in leaves.banks] == [10, 12, 12, 9, 9]


def test_uniform_between_processors_are_all_one_part():
    leaves = wiring(Options(order=4, window=8, functional="PL"))[0]
    assert len({(bank.inputs.shape[1], *bank.circuit.runs) for bank in leaves.banks[1:]}) == 1


@pytest.mark.parametrize(
    "choices",
    [
        *({"order": order} for order in range(7)),
        {"order": 2, "functional": "PL"},
        {"order": 3, "functional": "PL", "layout": "nine"},
        {"order": 6, "functional": "PL"},
        {"order": 2, "functional": "PL-all"},
        {"order": 2, "method": "direct"},
    ],
)
def test_a_processor_gives_the_cells_terms_with_no_spare_multiplication(choices):
    options = Options(window=32, **choices)
    assert np.array_equal(run_as_lanes(options)[0], terms_of(options)[0])
    lean = cells_work(replace(options, datapath="minimal", layout="pairs"))
    _, _, models, centred = problem(options, classes=1)
    _, work = counted(ring_terms, centred, models, options)
    assert sum(done.mul for done in work.values()) == sum(mul for mul, _ in lean)


def cells_work(options):
    """Return the (mul, add) of all the within cells, and of all the between cells."""
    _, costs = run_as_lanes(options)
    totals = {"within": 0, "between": 0}
    for level in wiring(options):
        for bank in level.banks:
            totals[bank.phase] += len(bank.slots) * np.array(costs[level.side, bank.name])
    return [tuple(np.broadcast_to(total, 2)) for total in totals.values()]


def test_a_64_window_executes_the_ledger():
    def ring(**choices):
        return cells_work(Options(**choices))

    assert ring() == [(14_677, 12_285), (28_530, 15_282)]
    assert ring(layout="nine") == [(14_677, 12_285), (2 * 28_530, 2 * 15_282)]
    assert sum(mul for mul, _ in ring(datapath="minimal")) == 32_409
    assert [mul for mul, _ in ring(method="direct")] == [106_878, 47_322]


@pytest.mark.parametrize("window", [2, 4, 16, 128])
def test_counts_follow_the_window_and_the_classes(window):
    leaves, *upper = (window >> k for k in range(1, window.bit_length()))
    sides = {n: 2 * n * (n - 1) for n in (leaves, *upper)}
    corners = 2 * (leaves - 1) ** 2
    work = Counter()
    for phase, done in work_of(Options(window=window), classes=3).items():
        work[phase, "mul"], work[phase, "add"] = done.mul, done.add
    assert work["within", "mul"] == 3 * (14 * leaves**2 + sum(n**2 for n in upper))
    assert work["within", "add"] == 3 * 9 * sum(n**2 for n in sides)
    assert work["between", "mul"] == 3 * (7 * sides[leaves] + 2 * corners)
    assert work["between", "add"] == 3 * 3 * sum(sides.values())
    assert (work["centre", "mul"], work["centre", "add"]) == (0, 3 * window**2)


@pytest.mark.parametrize(("layout", "busy", "idle"), [("pairs", 6459, 0), ("nine", 11_553, 732)])
def test_census_of_processors(layout, busy, idle):
    levels = wiring(Options(layout=layout))
    assert sum(level.lanes for level in levels) == busy
    assert sum(level.idle for level in levels) == idle


def test_the_wiring_of_a_1024_window_is_lean():
    banks = [bank for level in wiring(Options(window=1024)) for bank in level.banks]
    assert len(banks) == 22
    assert sum(bank.inputs.nbytes + bank.slots.nbytes for bank in banks) < 40e6
