"""Accuracy on generated versions of the paper's experiments, as a mean of ten seeds."""

import numpy as np
import pytest
from segmentation.field_references import EARTH, FIG_8, FIG_10, GRASS, sinusoid_scene

from archsim.counting import directly
from archsim.segmentation import hierarchy
from archsim.segmentation.fields import Field, Prior, fit_pseudo_likelihood
from archsim.segmentation.relaxation import RelaxationOptions, relax
from archsim.segmentation.scoring import boundary_distance, pixel_error

WIDE_PRIOR = Prior.isotropic(5, 0.5)


def measure(scene, fields, begin=lambda image, truth: None, **choices):
    """Return the mean pixel error, in per cent, and the mean boundary distance."""
    options = RelaxationOptions(**choices)
    results = []
    for image, truth in map(scene, range(10)):
        labels = directly(relax, image, fields, options, begin(image, truth))
        results.append((100 * pixel_error(labels, truth), boundary_distance(labels, truth)))
    return np.mean(results, axis=0)


def sinusoid(fields, side=64):
    return lambda seed: sinusoid_scene(fields, seed, side)


def from_hierarchy(fields, first_block, last_block):
    options = hierarchy.Options(first_block=first_block, last_block=last_block)
    return lambda image, _: directly(hierarchy.segment_image, image, fields, options)


@pytest.mark.parametrize("fields", [FIG_10, [GRASS, EARTH]])
def test_the_defaults_are_within_a_pixel(fields):
    assert all(measure(sinusoid(fields), fields) <= (2.5, 1))


def test_seaming_four_windows():
    begin = from_hierarchy(FIG_10, 16, 4)
    assert all(measure(sinusoid(FIG_10, 128), FIG_10, begin, prior=WIDE_PRIOR, seam=64) <= (2, 1.5))


def test_adaptation_does_as_well_as_the_true_parameters():
    wrong = [Field(124, 70, [0.2, 0]), Field(131, 130, [0, 0.2])]
    true, fixed, adapted = (
        measure(sinusoid(FIG_10), fields, refits=refits)[0]
        for fields, refits in [(FIG_10, 0), (wrong, 0), (wrong, 1)]
    )
    assert adapted < 1.2 * true < fixed / 2


def test_varying_parameters_follow_a_change_of_lighting():
    def scene(seed):  # the light changes by more than the classes differ
        image, truth = sinusoid_scene(FIG_8, seed, 128)
        return image + np.linspace(-60, 60, 128), truth

    def rough(_, truth):
        return truth[4::8, 4::8].repeat(8, axis=0).repeat(8, axis=1)

    constant, varying = (
        measure(scene, FIG_8, rough, prior=WIDE_PRIOR, refits=1, tile=tile)[0] for tile in (None, 8)
    )
    assert varying < constant / 2


def test_polynomial_means_part_surfaces_that_meet_at_one_brightness():
    can = [Field(100, 25), Field(60, 25, trend=[0, 2.5, 0, 0, -2.5 / 64])]  # 100 in mid-image
    image, truth = sinusoid_scene(can, 99)
    flat, quadric = (
        [fit_pseudo_likelihood(image, 0, truth == c, degree * c) for c in (0, 1)]
        for degree in (0, 2)
    )
    assert measure(sinusoid(can), quadric)[0] < measure(sinusoid(can), flat)[0] / 2
