"""The recurrence against enumeration, the reference loops, and itself in blocks."""

import itertools
from functools import partial

import numpy as np
import pytest
import twins

from archsim.counting import counted, directly
from archsim.segmentation import mesh
from archsim.segmentation.mesh import Counts, Method
from archsim.segmentation.mesh.model import blank_model

FORMS = ("literal", "factored")


def random_problem(shape, states, seed=0):
    rng = np.random.default_rng(seed)
    model = blank_model(states)
    for table in model.tables.values():
        table[:] = rng.random(table.shape) ** 3 + 1e-3
        table /= table.sum(axis=0)
    return rng.integers(0, 256, shape, np.uint8), model


def enumerated(levels, model):
    """Return each pixel's posterior, from the joint probability of every labelling."""
    posterior = np.zeros((*levels.shape, model.states))
    for flat in itertools.product(range(model.states), repeat=levels.size):
        x = np.reshape(flat, levels.shape)
        joint = 1.0
        for (m, n), q in np.ndenumerate(x):
            if m and n:
                joint *= model.transition[q, x[m - 1, n], x[m - 1, n - 1], x[m, n - 1]]
            elif m or n:
                joint *= model.down[q, x[m - 1, n]] if m else model.across[q, x[m, n - 1]]
            else:
                joint *= model.prior[q]
            joint *= model.emission[levels[m, n], q]
        posterior += joint * np.eye(model.states)[x]
    return posterior / posterior[0, 0].sum()


def last_posterior(levels, model, form):
    return directly(mesh.label_block, levels, Method(form=form), model).below.marginals[-1]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("states", [2, 3])
@pytest.mark.parametrize("shape", [(1, 1), (1, 6), (6, 1), (2, 2), (2, 3), (3, 2)])
def test_the_last_pixels_posterior_equals_enumeration(shape, states, form):
    levels, model = random_problem(shape, states)
    expected = enumerated(levels, model)[-1, -1]
    np.testing.assert_allclose(last_posterior(levels, model, form), expected, rtol=1e-11)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("bounds", [[0, 1, 2, 3], [0, 1, 3]])
def test_labels_are_the_best_given_the_rectangle_seen(form, bounds):
    changed = 0
    for seed in range(25):
        levels, model = random_problem((2, 2), 3, seed)
        model = model._replace(bounds=np.uint8(bounds))
        expected = np.empty((2, 2), int)
        for m, n in np.ndindex(2, 2):
            posterior = enumerated(levels[: m + 1, : n + 1], model)
            best = np.add.reduceat(posterior, bounds[:-1], axis=2).argmax(axis=2)
            expected[m, n] = best[m, n]
        plain = directly(mesh.label_image, levels, Method(form=form, look_ahead=False), model)
        np.testing.assert_array_equal(plain, expected)
        expected[0, 0] = best[0, 0]
        ahead = directly(mesh.label_image, levels, Method(form=form, look_ahead=True), model)
        np.testing.assert_array_equal(ahead, expected)
        changed += ahead[0, 0] != plain[0, 0]
    assert changed


@pytest.mark.parametrize("states", [2, 3, 4, 5, 16])
def test_both_loop_forms_agree(states):
    levels, model = random_problem((9, 13), states)
    one, other = (directly(mesh.label_block, levels, Method(form=f), model) for f in FORMS)
    np.testing.assert_array_equal(one.labels, other.labels)
    np.testing.assert_allclose(one.below.pairs, other.below.pairs, rtol=1e-10)
    np.testing.assert_allclose(one.right.pairs, other.right.pairs, rtol=1e-10)


def inner_pixel(form, states):
    """Return the multiplications, additions and divisions of a pixel with all three neighbours."""

    def work(shape):
        levels, model = random_problem(shape, states)
        method = Method(form=form, look_ahead=False)
        done = counted(mesh.label_image, levels, method, model)[1]["label"]
        return np.array([done.mul, done.add, done.div])

    return (work((2, 2)) - work((1, 2)) - work((2, 1)) + work((1, 1))).tolist()


def test_a_literal_pixel_costs_the_arithmetic_of_the_reference_loop():
    reference = twins.CASES[twins.NAMES.index("naive4")][2]
    # Deciding sums the states of each label: four additions that the reference does not need.
    assert inner_pixel("literal", 4) == [reference["mul"], reference["add"] + 4, reference["div"]]


@pytest.mark.parametrize("S", [5, 6])
def test_a_factored_pixel_costs_one_multiplication_a_term(S):
    multiplications = S**4 + S**3 + 2 * S**2 + 2 * S
    additions = 2 * S**4 + 2 * S**3 + S**2 + 2 * S
    assert inner_pixel("factored", S) == [multiplications, additions, S**2 + S]


@pytest.mark.parametrize("S", [2, 3])
def test_an_unrolled_pixel_costs_one_multiplication_a_term(S):
    multiplications = S**4 + S**3 + 2 * S**2 + S
    additions = 2 * S**4 - S**2 - 1
    assert inner_pixel("factored", S) == [multiplications, additions, S**2 + 2 * S]


async def in_blocks(runner, levels, method, size, model, counts):
    """Label by anti-diagonals, as a wavefront would."""
    rows, columns = (-(-length // side) for length, side in zip(levels.shape, size, strict=True))
    done = {}
    for i, j in sorted(np.ndindex(rows, columns), key=lambda at: (sum(at), at[1])):
        done[i, j] = await mesh.label_block(
            runner,
            levels[i * size[0] :, j * size[1] :][: size[0], : size[1]],
            method,
            model,
            counts,
            above=done[i - 1, j].below if i else None,
            left=done[i, j - 1].right if j else None,
            last_row=i == rows - 1,
            last_column=j == columns - 1,
        )
    return np.block([[done[i, j].labels for j in range(columns)] for i in range(rows)])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("look_ahead", [False, True])
@pytest.mark.parametrize("size", [(1, 1), (8, 2), (3, 5), (1, 20), (20, 1)])
@pytest.mark.parametrize("shape", [(17, 11), (1, 7), (7, 1)])
@pytest.mark.parametrize("states", [2, 3, 5])
def test_blocks_equal_the_whole_image_bit_for_bit(states, shape, size, look_ahead, form):
    levels, model = random_problem(shape, states)
    method = Method(form=form, look_ahead=look_ahead)
    counts, block_counts = Counts.zeros(states), Counts.zeros(states)
    whole = directly(mesh.label_image, levels, method, model, counts)
    blocks = directly(in_blocks, levels, method, size, model, block_counts)
    np.testing.assert_equal((blocks, block_counts), (whole, counts))


def test_an_edge_can_be_used_twice_but_not_on_the_wrong_side():
    levels, model = random_problem((4, 6), 2)
    first = directly(mesh.label_block, levels, Method(), model, last_row=False)
    below = partial(directly, mesh.label_block, levels, Method(), model)
    np.testing.assert_equal(below(above=first.below), below(above=first.below))
    with pytest.raises(ValueError, match="an edge of 4 pixels does not fit a side of 6"):
        below(above=first.right)


def test_quantising_rounds_to_even_and_clips():
    image = np.array([[-1e300, -0.4, 0.5, 1.5, 2.5, 254.5, 255.4, 1e300]])
    assert mesh.quantise(image).tolist() == [[0, 0, 0, 2, 2, 254, 255, 255]]
