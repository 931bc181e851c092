"""The keys of the methods, which `segment` and the simulated workloads share."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, replace

from archsim.counting import Array
from archsim.errors import InputError
from archsim.segmentation import limits, mesh
from archsim.segmentation.fields import Prior
from archsim.segmentation.fitting import OneOrMore, refusing
from archsim.segmentation.hierarchy import Options
from archsim.segmentation.relaxation import Procedure, RelaxationOptions


@dataclasses.dataclass(frozen=True)
class Regions:
    """The keys that make a `Prior`."""

    prior_order: int | None = None
    prior_b: OneOrMore[float] = RelaxationOptions.prior.b[:1]  # for every pair, or for each
    prior_a: float | None = None  # of eq. 7, with two classes
    prior_bias: tuple[float, ...] = ()  # for each class

    def prior(self, classes: int) -> Prior:
        b, order = self.prior_b, self.prior_order
        limits.log_odds("prior_b", b)
        limits.log_odds("prior_a", [self.prior_a or 0])
        limits.log_odds("prior_bias", self.prior_bias)
        if len(b) == 1:
            with refusing("workload.prior_order"):
                b = Prior.isotropic(RelaxationOptions.prior.order if order is None else order, *b).b
        with refusing("workload.prior_b"):
            prior = Prior(b, self.prior_bias)
        if order not in (None, prior.order):
            raise InputError(f"workload.prior_order: prior_b is a list for order {prior.order}")
        if len(prior.bias) not in (0, classes):
            raise InputError(f"workload.prior_bias: give one for each of {classes} classes")
        if self.prior_a is not None and (classes != 2 or prior.bias):
            raise InputError("workload.prior_a: this is for two classes, in place of prior_bias")
        return prior if self.prior_a is None else Prior.binary(self.prior_a, b)


def checked_options(
    procedure: Procedure, ring: Options, hierarchy: bool, seam: bool, shape: tuple[int, ...]
) -> tuple[Procedure, Options]:
    """Refuse keys that would be ignored, and set aside what the start does not use."""
    limits.passes(procedure)
    if not hierarchy:
        if seam:
            raise InputError("workload.seam: this key applies only with hierarchy = true")
        keys = {field.name for field in dataclasses.fields(ring)} - {"order"}
        limits.unused(ring, "hierarchy = true", *keys)
        return procedure, Options(ring.order, functional="PL-all")  # eq. 18 needs no valid fields
    limits.windows(ring, shape)
    if ring.functional == "auto-binary":
        raise InputError("workload.functional: relaxation weighs Gaussian fields, not auto-binary")
    if procedure.block > 1:
        limits.unused(procedure, "hierarchy = false", "block", "block_strength")
    return dataclasses.replace(procedure, block=1), ring


@dataclass(frozen=True)
class Fusion:
    """Training is offline, and takes `states`, `iterations` and `order`."""

    states: int = 2
    iterations: int = mesh.TRAINING.iterations
    order: int = 3
    stay: float = 0.9
    context: bool = True
    form: mesh.Form = "factored"
    look_ahead: bool = True

    @property
    def method(self) -> mesh.Method:
        return mesh.Method(iterations=0, form=self.form, look_ahead=self.look_ahead)

    def trained(self, patches: Sequence[Array]) -> list[mesh.Model]:
        training = replace(mesh.TRAINING, iterations=self.iterations, order=self.order)
        return [mesh.train(patch, self.states, training) for patch in patches]

    def fused(self, textures: Sequence[mesh.Model]) -> mesh.Model:
        model = mesh.fuse(textures, self.stay)
        return model if self.context else mesh.without_context(model)
