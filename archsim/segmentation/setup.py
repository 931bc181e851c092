"""Set up each of the papers' methods: check its keys, and fit whatever it is given beforehand.

Both `archsim.segment` and the simulated workloads start here, so they refuse the same things and
give the same labels. An error's key has no table: it is `window` or `train[0]`.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from archsim.counting import Array
from archsim.errors import InputError
from archsim.segmentation import limits, mesh, urban
from archsim.segmentation.fields import Field, Prior
from archsim.segmentation.fitting import Fields, Fit, Fitting, OneOrMore, Sources, as_bits
from archsim.segmentation.hierarchy import Options, Texture
from archsim.segmentation.limits import blaming_key
from archsim.segmentation.relaxation import Procedure, RelaxationOptions


class HierarchicalSetup(NamedTuple):
    """What `hierarchy.segment_image` takes, besides the options."""

    frames: Sequence[Array]  # the pictures to segment, as bits if the textures are auto-binary
    classes: Sequence[Texture]  # which are blanks, if there is a `fit`
    fit: Fit | None  # the routine that fits the classes to the image, if they depend on it


def set_up_hierarchical(
    image: Array, sources: Sources, options: Options, fitting: Fitting, frames: Sequence[Array] = ()
) -> HierarchicalSetup:
    """Prepare the classes for an image, or for a stream of `frames` of which it is the last.

    A stream that only repeats one image comes back as that one frame.
    """
    limits.check_windows(options, image.shape)
    pictures = frames or [image]
    if all(picture is pictures[0] for picture in pictures):
        pictures = pictures[:1]
    classes: Sequence[Texture]
    if options.functional == "auto-binary":
        with blaming_key("frames" if frames else "image"):
            pictures = [as_bits(picture) for picture in pictures]
        classes = fitting.binary_textures(sources, options.order)
        fit = None
    else:
        classes, fit = fitting.gaussian_classes(image.shape, sources, options)
    _check_ring_takes(classes, options)
    return HierarchicalSetup(pictures, classes, fit)


def _check_ring_takes(classes: Sequence[Texture], options: Options) -> None:
    limits.check_score_count("window", options.window**2, len(classes))
    for k in options.connected:
        limits.check_range("connected", k, 0, len(classes) - 1)
    for k, texture in enumerate(classes):
        if texture.order > options.order:
            raise InputError(f"class {k} needs an order of {texture.order}", "order")
        if options.functional == "L" and isinstance(texture, Field) and not texture.is_valid:
            raise InputError(
                f'L needs valid fields, and class {k}\'s is not: fit by "likelihood", or use PL',
                "functional",
            )


@dataclass(frozen=True)
class PriorKeys:
    """The keys that make a relaxation's `Prior`."""

    prior_order: int | None = None
    prior_b: OneOrMore[float] = RelaxationOptions.prior.b[:1]  # for every pair, or for each
    prior_a: float | None = None  # of eq. 7, with two classes
    prior_bias: tuple[float, ...] = ()  # for each class

    def prior(self, classes: int) -> Prior:
        """Return the prior for so many classes."""
        limits.check_log_odds("prior_b", self.prior_b)
        limits.check_log_odds("prior_a", [self.prior_a or 0])
        limits.check_log_odds("prior_bias", self.prior_bias)
        b = self._b_of_each_pair()
        with blaming_key("prior_b"):
            prior = Prior(b, self.prior_bias)
        if self.prior_order not in (None, prior.order):
            raise InputError(f"prior_b is a list for order {prior.order}", "prior_order")
        if len(prior.bias) not in (0, classes):
            raise InputError(f"give one for each of {classes} classes", "prior_bias")
        if self.prior_a is None:
            return prior
        if classes != 2 or prior.bias:
            raise InputError("this is for two classes, in place of prior_bias", "prior_a")
        return Prior.binary(self.prior_a, b)

    def _b_of_each_pair(self) -> tuple[float, ...]:
        if len(self.prior_b) != 1:
            return self.prior_b
        order = RelaxationOptions.prior.order if self.prior_order is None else self.prior_order
        with blaming_key("prior_order"):
            return Prior.isotropic(order, self.prior_b[0]).b


class RelaxationSetup(NamedTuple):
    """What `relaxation.relax` takes, besides the image and the start."""

    classes: Fields  # which are blanks, if there is a `fit`
    fit: Fit | None  # the routine that fits the classes to the image, if they depend on it
    options: RelaxationOptions


def set_up_relaxation(
    image: Array,
    sources: Sources,
    procedure: Procedure,
    prior: PriorKeys,
    fitting: Fitting,
    ring: Options,
    *,
    hierarchy: bool,
    seam: bool,
) -> RelaxationSetup:
    """Prepare the classes, and gather a relaxation's options.

    With `hierarchy`, it will start from the labels that the hierarchy finds under the options
    `ring`, and `seam` holds each pixel to the classes of the nearest windows. Otherwise, only the
    order is taken from `ring`.
    """
    limits.check_procedure(procedure)
    if not procedure.perturbations:
        keys = "epsilon", "shrink", "flip_probability"
        limits.check_unused(procedure, keys, needs="perturbations above 0")
    if procedure.block == 1:
        limits.check_unused(procedure, ["block_strength"], needs="a block above 1")
    if hierarchy:
        limits.check_windows(ring, image.shape)
        if ring.functional == "auto-binary":
            raise InputError("relaxation weighs Gaussian fields, not auto-binary", "functional")
        limits.check_unused(ring, ["datapath", "layout"], needs="the hierarchical workload")
        if procedure.block > 1:
            limits.check_unused(procedure, ["block", "block_strength"], needs="hierarchy = false")
        procedure = dataclasses.replace(procedure, block=1)
        classes, fit = fitting.gaussian_classes(image.shape, sources, ring)
        _check_ring_takes(classes, ring)
    else:
        if seam:
            raise InputError("this key applies only with hierarchy = true", "seam")
        ring_keys = [field.name for field in dataclasses.fields(ring) if field.name != "order"]
        limits.check_unused(ring, ring_keys, needs="hierarchy = true")
        # Eq. 18 needs no valid fields, and under PL-all a fit is not shrunk to make it valid.
        unshrunk = Options(ring.order, functional="PL-all")
        classes, fit = fitting.gaussian_classes(image.shape, sources, unshrunk)

    if procedure.tile is not None:
        limits.check_tiles("tile", procedure.tile, image.shape, len(classes))
        if fitting.start_tile not in (None, procedure.tile):
            raise InputError("should be the same as start_tile, or left out", "tile")
    options = RelaxationOptions(
        **vars(procedure), prior=prior.prior(len(classes)), seam=ring.window if seam else None
    )
    return RelaxationSetup(classes, fit, options)


def set_up_mesh(image: Array, states: int) -> Array:
    """Check the number of states, and return the image as the mesh's levels."""
    mesh.check_states(states)
    return mesh.quantise(image)


def set_up_urban(image: Array, states: int, window: int) -> Array:
    """Check that the windows fit too, and return the image as the mesh's levels."""
    urban.check_window(image.shape, window)
    return set_up_mesh(image, states)


@dataclass(frozen=True)
class Fusion:
    """The keys of texture fusion. Training is offline, and takes the first three."""

    states: int = 2
    iterations: int = mesh.TRAINING.iterations
    order: int = 3
    stay: float = 0.9
    context: bool = True
    form: mesh.Form = "factored"
    look_ahead: bool = True


class FusionSetup(NamedTuple):
    """What `mesh.label_image` takes, and the models that were trained on the way."""

    levels: Array
    method: mesh.Method
    fused: mesh.Model
    trained: list[mesh.Model]  # one for each patch


def set_up_fusion(
    image: Array, train: Sequence[Array], models: Sequence[mesh.Model], fusion: Fusion
) -> FusionSetup:
    """Train a model on each patch, and fuse them all. Labels count through `models` first."""
    if not all(isinstance(model, mesh.Model) for model in models):
        raise InputError("should be .json files, as `archsim save-model` writes", "models")
    if len(models) + len(train) < 2:
        raise InputError("give two or more textures, in the inputs train and models")
    if not train:
        limits.check_unused(fusion, ["states", "iterations", "order"], needs="the input train")
    if not fusion.context:
        limits.check_unused(fusion, ["stay"], needs="context = true")
    training = mesh.Method(iterations=fusion.iterations, order=fusion.order)
    trained = [mesh.train(patch, fusion.states, training) for patch in train]
    fused = mesh.fuse([*models, *trained], fusion.stay)
    if not fusion.context:
        fused = mesh.without_context(fused)
    labelling = mesh.Method(iterations=0, form=fusion.form, look_ahead=fusion.look_ahead)
    return FusionSetup(mesh.quantise(image), labelling, fused, trained)
