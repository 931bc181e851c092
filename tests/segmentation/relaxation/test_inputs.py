import numpy as np
import pytest
from segmentation.field_references import EARTH, FIG_10, GRASS, MPL_EARTH, sinusoid_scene

from archsim.counting import counted, directly
from archsim.segmentation.fields import Field, fit_likelihood
from archsim.segmentation.relaxation import RelaxationOptions, relax, relax_scores

CHOICES = [
    {},
    {"block": 2**20, "pixels": "boundary", "degrees": 3},
    {"block": 1, "schedule": "sequential", "data_term": "energy", "perturbations": 2},
    {"data_term": "true-conditional", "refits": 2, "tile": 16},
]


@pytest.mark.parametrize("choices", CHOICES)
@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (17, 1), (2, 3), (20, 20)])
def test_a_constant_image_of_any_shape_takes_the_class_that_fits(choices, shape):
    image = np.full(shape, 9, np.uint8)
    for fields in [MPL_EARTH, Field(9, 4, [0.1, 0.1])], [GRASS, fit_likelihood(image, 6)], [GRASS]:
        labels = directly(relax, image, fields, RelaxationOptions(**choices))
        assert labels.dtype == np.uint8
        assert np.array_equal(labels, np.full(shape, len(fields) - 1))


def test_a_class_may_empty_while_adapting():
    image, truth = sinusoid_scene([GRASS, EARTH], 0)
    start = truth.copy()
    start[2:5, 2:5] = 2
    fields = [GRASS, EARTH, Field(0, 1)]
    options = RelaxationOptions(refits=200)
    history = []
    labels = directly(relax, image, fields, options, start, history=history)
    assert set(labels.flat) == {0, 1}
    assert history[-1].converged
    assert (start[2:5, 2:5] == 2).all()


def test_work_follows_the_data():
    image, truth = sinusoid_scene(FIG_10, 0)

    def additions(start, **choices):
        return counted(relax, image, FIG_10, RelaxationOptions(**choices), start)[1]["relax"].add

    assert additions(1 - truth) > additions(truth) > 5 * additions(truth, pixels="boundary")


@pytest.mark.parametrize(
    "choices",
    [
        {"prior": 1.5},
        {"data_term": "eq18"},
        {"schedule": "all-at-once"},
        {"pixels": None},
        {"block": 6},
        {"block": 0},
        {"max_passes": 2.5},
        {"refits": -1},
        {"degrees": 2},
        {"degrees": 5, "data_term": "energy"},
        {"epsilon": np.nan},
        {"shrink": 1.5},
        {"flip_probability": 0},
        {"seed": 2**32},
        {"tile": 16},
    ],
    ids=str,
)
def test_a_bad_option_is_named(choices):
    with pytest.raises(ValueError, match=next(iter(choices))):
        RelaxationOptions(**choices)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((relax, np.zeros((0, 4)), FIG_10), "shape"),
        ((relax, [[np.inf]], FIG_10), "infinity"),
        ((relax, [[0]], []), "classes"),
        ((relax, [[0]], FIG_10, RelaxationOptions(), [[0, 0]]), "shape"),
        ((relax, [[0]], FIG_10, RelaxationOptions(), [[0.5]]), "integers"),
        ((relax, [[0]], FIG_10, RelaxationOptions(seam=8)), "needs a start"),
        ((relax_scores, [[[np.nan]]]), "NaN"),
        ((relax_scores, [[[0]]], RelaxationOptions(refits=1)), "use relax"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        directly(*arguments)
