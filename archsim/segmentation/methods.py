"""The papers' methods with no machine, for `archsim.segment`.

The keyword-only parameters of each are the keys of its workload, less those of the mappings.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from archsim.counting import Array, Runner, directly
from archsim.errors import InputError
from archsim.scenario.workloads import bind_keys
from archsim.segmentation import mesh, setup, urban
from archsim.segmentation.fitting import Fields, Fitting, Sources
from archsim.segmentation.hierarchy import Options, Texture, segment_window, windows
from archsim.segmentation.placing import place_in_windows
from archsim.segmentation.relaxation import Procedure, relax


class Given(NamedTuple):
    """The inputs of a method. Pictures are grey, from 0 to 255."""

    image: Array
    train: Sequence[Array]
    models: Sequence[mesh.Model]


class Found(NamedTuple):
    """What a method finds."""

    labels: Array
    contours: Array | None = None  # of urban land, as `urban.Regions` has them
    trained: Sequence[mesh.Model] = ()  # one for each patch, from texture fusion


def _hierarchical(given: Given, *, options: Options, fitting: Fitting) -> Found:
    [image], classes, fit = setup.set_up_hierarchical(
        given.image, Sources(given.train), options, fitting
    )
    fitted = directly(fit, image) if fit else None
    return Found(directly(_label_windows, image, classes, fitted, options))


async def _label_windows(
    runner: Runner,
    image: Array,
    classes: Sequence[Texture],
    fitted: Fields | None,
    options: Options,
) -> Array:
    """Run the hierarchy. Fields that were `fitted` to the image are placed as a machine does it."""
    jobs = windows(image.shape, classes, options)
    if fitted:
        jobs = await place_in_windows(runner, jobs, fitted, options)
    labels = np.empty(image.shape, np.uint8)
    for area, models in jobs:
        labels[area] = await segment_window(runner, image[area], models, options)
    return labels


def _relaxation(
    given: Given,
    *,
    procedure: Procedure,
    prior: setup.PriorKeys,
    fitting: Fitting,
    ring: Options,
    hierarchy: bool = False,
    seam: bool = False,
) -> Found:
    sources = Sources(given.train)
    classes, fit, options = setup.set_up_relaxation(
        given.image, sources, procedure, prior, fitting, ring, hierarchy=hierarchy, seam=seam
    )
    fitted = directly(fit, given.image) if fit else None
    start = directly(_label_windows, given.image, classes, fitted, ring) if hierarchy else None
    return Found(directly(relax, given.image, fitted or classes, options, start))


def _markov_mesh(given: Given, *, method: mesh.Method, states: int = mesh.DEFAULT_STATES) -> Found:
    levels = setup.set_up_mesh(given.image, states)
    return Found(directly(mesh.segment, levels, method, states).labels)


def _texture_fusion(given: Given, *, fusion: setup.Fusion) -> Found:
    levels, method, fused, trained = setup.set_up_fusion(
        given.image, given.train, given.models, fusion
    )
    return Found(directly(mesh.label_image, levels, method, fused), trained=trained)


def _urban(
    given: Given,
    *,
    method: mesh.Method,
    states: int = mesh.DEFAULT_STATES,
    window: int = urban.DEFAULT_WINDOW,
) -> Found:
    levels = setup.set_up_urban(given.image, states, window)
    regions = directly(urban.locate, levels, method, states, window)
    return Found(regions.urban, contours=regions.contours)


class _Entry(NamedTuple):
    function: Callable[..., Found]
    takes_patches: bool
    count_key: str | None  # the key that a number of classes stands for, if it can find them


METHODS = {
    "hierarchical": _Entry(_hierarchical, takes_patches=True, count_key="classes"),
    "relaxation": _Entry(_relaxation, takes_patches=True, count_key="classes"),
    "markov-mesh": _Entry(_markov_mesh, takes_patches=False, count_key="states"),
    "texture-fusion": _Entry(_texture_fusion, takes_patches=True, count_key=None),
    "urban": _Entry(_urban, takes_patches=False, count_key=None),
}


def run(
    name: str,
    image: Array,
    train: Sequence[Array],
    classes: int | None,
    models: Sequence[mesh.Model | str | PathLike[str]],
    options: Mapping[str, Any],
) -> Found:
    """Run the method of this name on grey pictures. The arguments are `archsim.segment`'s."""
    function, takes_patches, count_key = METHODS[name]
    if train and not takes_patches:
        raise InputError(f"{name} takes no training patches", "train")
    if classes:
        if count_key is None:
            raise InputError(f"{name} cannot find a given number of classes", "classes")
        if options.get(count_key, classes) != classes:
            raise InputError(f"this differs from the number of classes, {classes}", count_key)
        options = {**options, count_key: classes}
    if count_key == "classes" and not (train or "classes" in options or "binary_a" in options):
        raise InputError("give a training patch for each class, or else the number of classes")
    if misplaced := options.keys() & {"train", "models"}:
        raise InputError("this is an argument of its own, and not an option", min(misplaced))

    parameters = inspect.signature(function).parameters.values()
    keys = [parameter for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY]
    arguments = bind_keys(keys, options, table="").arguments
    try:
        return function(Given(image, train, [_loaded(model) for model in models]), **arguments)
    except InputError:
        raise
    except ValueError as error:  # the arithmetic refused something that no one key accounts for
        raise InputError(str(error)) from None


def _loaded(model: mesh.Model | str | PathLike[str]) -> mesh.Model:
    if isinstance(model, mesh.Model):
        return model
    if not isinstance(model, str | PathLike):
        raise InputError("each should be a mesh model, or the path of a saved one", "models")
    try:
        return mesh.load_model(str(model))
    except OSError as error:
        raise InputError(f"{model}: {error.strerror}") from None
