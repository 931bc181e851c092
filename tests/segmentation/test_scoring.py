import itertools

import numpy as np
import pytest

from archsim.segmentation.scoring import boundary_distance, pixel_error


@pytest.mark.parametrize(("found", "true"), [(3, 3), (2, 4), (4, 2)])
def test_matching_finds_the_best_renumbering(found, true):
    rng = np.random.default_rng(0)
    labels, truth = rng.integers(found, size=(6, 7)), rng.integers(true, size=(6, 7))
    errors = [np.mean(np.array(p)[labels] != truth) for p in itertools.permutations(range(4))]
    assert pixel_error(labels, truth) == errors[0]
    assert pixel_error(labels, truth, match=True) == min(errors)


def test_boundary_distance_by_hand():
    columns = np.indices((5, 20))[1]
    # Boundary pixels lie in columns 4 and 5, and in 7 and 8: two or three from the other pair.
    assert boundary_distance(columns > 4, columns > 7) == 2.5
    assert boundary_distance(columns > 4, columns <= 4) == 0
    assert boundary_distance(columns > 4, columns > 99) == np.inf
    assert boundary_distance(columns > 99, columns > 99) == 0


def test_shapes_must_agree():
    for measure in pixel_error, boundary_distance:
        with pytest.raises(ValueError, match="shape"):
            measure(np.zeros((1, 4)), np.zeros((4, 4)))
