"""The papers' methods with no machine. Each takes the keys of its workload, less the mapping's."""

import re
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any

from archsim.counting import Array, directly
from archsim.errors import InputError
from archsim.scenario.workloads import bind
from archsim.segmentation import limits, mesh
from archsim.segmentation.fitting import Fitting, Sources, as_bits
from archsim.segmentation.hierarchy import Options, segment_image
from archsim.segmentation.relaxation import Procedure, RelaxationOptions, relax
from archsim.segmentation.setup import Fusion, Regions, checked_options
from archsim.segmentation.urban import locate

Found = dict[str, Any]  # the fields of an `Answer`


def hierarchical(
    image: Array, options: Options, fitting: Fitting, train: Sequence[Array] = ()
) -> Found:
    limits.windows(options, image.shape)
    sources = Sources(train, (), (), ())
    if options.functional == "auto-binary":
        textures = fitting.binary_textures(sources, options.order)
        return {"labels": directly(segment_image, as_bits(image), textures, options)}
    classes = fitting.fields(image, sources, options)
    limits.scores("window", options.window**2, len(classes))
    return {"labels": directly(segment_image, image, classes, options)}


def relaxation(
    image: Array,
    procedure: Procedure,
    regions: Regions,
    fitting: Fitting,
    ring: Options,
    train: Sequence[Array] = (),
    hierarchy: bool = False,
    seam: bool = False,
) -> Found:
    procedure, ring = checked_options(procedure, ring, hierarchy, seam, image.shape)
    classes = fitting.fields(image, Sources(train, (), (), ()), ring)
    if procedure.tile is not None:
        limits.tiles("tile", procedure.tile, image.shape, len(classes))
    start = directly(segment_image, image, classes, ring) if hierarchy else None
    prior, window = regions.prior(len(classes)), ring.window if seam else None
    options = RelaxationOptions(**vars(procedure), prior=prior, seam=window)
    return {"labels": directly(relax, image, classes, options, start)}


def markov_mesh(image: Array, method: mesh.Method, states: int = 4) -> Found:
    return {"labels": directly(mesh.segment, mesh.quantise(image), method, states).labels}


def texture_fusion(
    image: Array, fusion: Fusion, train: Sequence[Array] = (), models: Sequence[mesh.Model] = ()
) -> Found:
    trained = fusion.trained(train)
    model = fusion.fused([*models, *trained])
    labels = directly(mesh.label_image, mesh.quantise(image), fusion.method, model)
    return {"labels": labels, "trained": trained}


def urban(image: Array, method: mesh.Method, states: int = 4, window: int = 16) -> Found:
    regions = directly(locate, mesh.quantise(image), method, states, window)
    return {"labels": regions.urban, "contours": regions.contours}


# Each method, whether it takes patches, and the key that a number of classes stands for.
METHODS: dict[str, tuple[Callable[..., Found], bool, str | None]] = {
    "hierarchical": (hierarchical, True, "classes"),
    "relaxation": (relaxation, True, "classes"),
    "markov-mesh": (markov_mesh, False, "states"),
    "texture-fusion": (texture_fusion, True, None),
    "urban": (urban, False, None),
}


def run(
    name: str,
    image: Array,
    train: Sequence[Array],
    classes: int | None,
    models: Sequence[mesh.Model | str | PathLike[str]],
    options: Mapping[str, Any],
) -> Found:
    method, supervised, counted_by = METHODS[name]
    if train and not supervised:
        raise InputError(f"train: {name} takes no training patches")
    if classes and not counted_by:
        raise InputError(f"classes: {name} cannot find a given number of classes")
    if classes and counted_by:
        if options.get(counted_by, classes) != classes:
            raise InputError(f"{counted_by}: this differs from the number of classes, {classes}")
        options = {**options, counted_by: classes}
    if counted_by == "classes" and not (train or options.keys() & {"classes", "binary_a"}):
        raise InputError("give a training patch for each class, or else the number of classes")
    for key in sorted(options.keys() & {"train", "models"}):
        raise InputError(f"{key}: this is an argument of its own, and not an option")
    try:
        given = {"train": train, "models": list(map(_loaded, models))}
        inputs = {key: value for key, value in given.items() if value}
        return method(image, **bind(method, options, inputs, seed=0)[0])
    except ValueError as error:
        # The checks are the workloads', which name a key by its table in a scenario.
        raise InputError(
            re.sub(r"(?<![^\s])(workload|input)(\.(?!json)|: )", "", str(error))
        ) from None


def _loaded(model: mesh.Model | str | PathLike[str]) -> mesh.Model:
    if isinstance(model, mesh.Model):
        return model
    if not isinstance(model, str | PathLike):
        raise InputError("models: each should be a mesh model, or the path of a saved one")
    try:
        return mesh.load_model(str(model))
    except OSError as error:
        raise InputError(f"{model}: {error.strerror}") from None
