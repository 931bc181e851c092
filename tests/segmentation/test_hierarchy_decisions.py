"""The labels against an exhaustive search that scores whole labellings with dense matrices."""

from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy import integrate, ndimage

from archsim.counting import directly
from archsim.segmentation.fields import Field, Prior, log_determinant, offsets
from archsim.segmentation.hierarchy import Options, segment_image
from archsim.segmentation.hierarchy.models import bulk


def segment(image, classes, **options):
    return directly(segment_image, image, classes, Options(**options))


def close_fields(order, classes, rng):
    """Return fields so alike that the decisions turn on every detail of the score."""
    pairs = len(offsets(order))
    betas = rng.uniform(-0.45, 0.45, (classes, pairs)) / pairs
    return [Field(rng.normal(0, 0.1), rng.uniform(0.9, 1.1), beta) for beta in betas]


def adjacency(weights, lags, shape):
    at = np.indices(shape).reshape(2, -1).T
    apart = at[:, None] - at
    matrix = np.zeros((len(at), len(at)))
    for weight, lag in zip(weights, lags, strict=True):
        matrix += weight * ((apart == lag).all(axis=2) | (apart == -lag).all(axis=2))
    return matrix


def gaussian_score(image, field, functional):
    """Return a function that scores a region, but for its determinant."""
    b = np.eye(image.size) - adjacency(field.beta, field.offsets, image.shape)
    stencil = np.pad([[1.0]], 3)
    for sign in 1, -1:
        stencil[tuple((3 + sign * field.offsets).T)] = -field.beta
    errors = ndimage.correlate(image - field.mean, stencil, mode="mirror").ravel()

    def score(region):
        x = (image.ravel() - field.mean) * region
        forms = {"PL": (b @ x) ** 2 @ region, "PL-all": errors**2 @ region}
        form = forms.get(functional, x @ b @ x)
        return -(form / field.variance + region.sum() * np.log(2 * np.pi * field.variance)) / 2

    return score


def determinant(field, quadrants):
    """Return ½ ln|B| for some (top, bottom, left, right) quadrants, as Fig. 7 divides them."""

    def box(parts):
        tops, bottoms, lefts, rights = zip(*parts, strict=True)
        return max(bottoms) - min(tops), max(rights) - min(lefts)

    if np.prod(box(quadrants)) == sum(np.prod(box([q])) for q in quadrants):
        return log_determinant(field, *box(quadrants)) / 2
    cuts = [
        [q for q in quadrants if q[e] == at] for e in (0, 2) for at in {q[e] for q in quadrants}
    ]
    return sum(log_determinant(field, *box(cut)) for cut in cuts) / 4


def search(shape, scores, stages, extra=lambda k, quadrants: 0):
    """Run section 3.1, trying all C⁴ labellings of each block."""
    labels = np.full(shape, -1)
    for side in stages:
        before = labels.copy()
        size = 2 * side
        for top, left in product(range(0, shape[0], size), range(0, shape[1], size)):
            near = before[max(top - 1, 0) : top + size + 1, max(left - 1, 0) : left + size + 1]
            if near.min() == near.max() != -1:
                continue
            quadrants = [
                (i, min(i + side, shape[0]), j, min(j + side, shape[1]))
                for i, j in product((top, top + side), (left, left + side))
                if i < shape[0] and j < shape[1]
            ]

            @cache
            def value(k, own, quadrants=tuple(quadrants), before=before):
                region = before == k
                for q in quadrants:
                    region[q[0] : q[1], q[2] : q[3]] = q in own
                return scores[k](region.ravel()) + (extra(k, own) if own else 0)

            def total(choice, quadrants=quadrants, value=value):
                pairs = list(zip(quadrants, choice, strict=True))
                return sum(
                    value(k, tuple(q for q, c in pairs if c == k)) for k in range(len(scores))
                )

            best = max(product(range(len(scores)), repeat=len(quadrants)), key=total)
            for q, label in zip(quadrants, best, strict=True):
                labels[q[0] : q[1], q[2] : q[3]] = label
    return labels


@pytest.mark.parametrize("functional", ["L", "LW", "PL", "PL-all"])
@pytest.mark.parametrize(
    ("order", "classes", "shape"),
    [(1, 2, (16, 16)), (2, 3, (13, 11)), (5, 2, (9, 16)), (6, 4, (11, 10))],
)
def test_every_method_finds_the_labels_of_an_exhaustive_search(functional, order, classes, shape):
    rng = np.random.default_rng(order)
    fields = close_fields(order, classes, rng)
    image = rng.normal(size=shape)
    scores = [gaussian_score(image, field, functional) for field in fields]
    expected = search(
        shape, scores, (4, 2, 1), lambda k, own: functional == "L" and determinant(fields[k], own)
    )
    assert len(np.unique(expected)) > 1
    options = {
        "order": order,
        "functional": functional,
        "window": 16,
        "first_block": 4,
        "last_block": 1,
    }
    for method in ["ring", "direct", "scratch", "shared"][: 3 if functional == "PL-all" else 4]:
        assert np.array_equal(segment(image, fields, method=method, **options), expected), method


def test_auto_binary_labels_are_those_of_an_exhaustive_search_on_eq_16():
    textures = [Prior.binary(-1.1, [0.9, -0.2, 0.1, 0.2]), Prior.binary(-0.3, [-0.3, 0.7])]
    image = np.random.default_rng(3).integers(2, size=(16, 13))

    def scorer(texture):
        """Score Q, with the pixels outside the region at μ, against the Q of μ everywhere."""
        log_partition, density = bulk(texture)
        mu = (np.floor(32 * density) + 0.5) / 32
        bias = texture.bias[1]
        b = adjacency(texture.b, offsets(texture.order), (18, 15))

        def score(region):
            y = np.pad(np.where(region.reshape(16, 13), image, mu), 1, constant_values=mu).ravel()
            level = bias * mu + sum(texture.b) * (mu - 0.5) ** 2
            q = bias * y.sum() + (y - 0.5) @ b @ (y - 0.5) / 2
            return q + region.sum() * (level - log_partition)

        return score

    expected = search(image.shape, [scorer(texture) for texture in textures], (4, 2))
    assert len(np.unique(expected)) > 1
    options = {"functional": "auto-binary", "window": 16, "first_block": 4, "last_block": 2}
    assert np.array_equal(segment(image, textures, **options), expected)


def test_the_partition_function_is_onsagers():
    down, across = 1.2, -0.6  # the Ising couplings are a quarter of these
    k, m = down / 2, abs(across) / 2
    mean_log = (
        integrate.dblquad(
            lambda u, v: np.log(
                np.cosh(k) * np.cosh(m) - np.sinh(k) * np.cos(u) - np.sinh(m) * np.cos(v)
            ),
            *(0, np.pi, 0, np.pi),
        )[0]
        / np.pi**2
    )
    assert bulk(Prior((down, across))) == pytest.approx((np.log(2) + mean_log / 2, 0.5), abs=1e-3)
    assert bulk(Prior.binary(1.0, ())) == pytest.approx((np.log(1 + np.e), np.e / (1 + np.e)))


def drawn(*rows):
    """Return grey levels for 4x4 blocks: # is clearly class 1, + faintly 1, - faintly 0."""
    levels = {"#": 1.0, "+": 0.6, "-": 0.4, ".": 0.0}
    return np.kron([[levels[mark] for mark in row] for row in rows], np.ones((4, 4)))


@pytest.mark.parametrize(
    ("connected", "given", "expected"),
    [
        ((), "##.+.", "##.#."),
        ((1,), "##.+.", "##..."),  # Fig. 3c: a faint stray is dropped
        ((1,), "##-#.", "####."),  # Fig. 3b: a faint gap is bridged
        ((1,), "##--#", "##..."),  # no single block bridges this
        ((1,), "..#-#", "..###"),
        ((1,), "-##..", ".##.."),
        ((0, 1), "-##..", "###.."),
    ],
)
def test_connectivity_makes_the_likelier_repair(connected, given, expected):
    fields = [Field(0, 1), Field(1, 1)]
    labels = segment(drawn(given), fields, first_block=4, connected=connected)
    assert np.array_equal(labels, drawn(expected))


def test_blocks_that_meet_at_a_corner_are_not_connected():
    labels = segment(drawn("#-", ".#"), [Field(0, 1), Field(1, 1)], first_block=4, connected=[1])
    assert np.array_equal(labels, drawn("##", ".#"))


@pytest.mark.parametrize("connected", [(1,), (0, 1), (0, 1, 2)])
@pytest.mark.parametrize("seed", range(4))
def test_held_classes_end_as_one_region_even_in_noise(connected, seed):
    rng = np.random.default_rng(seed)
    fields = close_fields(2, 3, rng)
    image = rng.normal(size=(13, 11))
    options = {"functional": "LW", "window": 16, "first_block": 2, "last_block": 1}
    free, held = (segment(image, fields, connected=c, **options) for c in ((), connected))
    assert max(ndimage.label(free == k)[1] for k in connected) > 1
    assert max(ndimage.label(held == k)[1] for k in connected) <= 1


def test_connectivity_ends_when_a_score_overflows():
    image = drawn("#.#.#.#.")
    image[0, 9] = 1e200
    labels = segment(image, [Field(0, 1), Field(1, 1)], first_block=4, connected=(0, 1))
    assert max(ndimage.label(labels == k)[1] for k in (0, 1)) == 1
