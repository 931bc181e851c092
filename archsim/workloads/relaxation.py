"""Cohen and Cooper's relaxation, on one processor or in strips, alone or after the hierarchy."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from archsim.counting import Array
from archsim.engine import Actor, Channel, System
from archsim.errors import InputError
from archsim.segmentation.fields import ALONE, Band, Field, Peers, Prior
from archsim.segmentation.hierarchy import Options
from archsim.segmentation.relaxation import Procedure, RelaxationOptions, Stage, relax
from archsim.workloads import limits
from archsim.workloads.layouts import Farm, chosen_mapping, compact, serial
from archsim.workloads.stages import Probe
from archsim.workloads.strips import Strips
from archsim.workloads.textures import Fitting, OneOrMore, Sources, refusing
from archsim.workloads.windows import Windows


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


def relaxation(
    system: System,
    image: Array,
    procedure: Procedure,
    regions: Regions,
    fitting: Fitting,
    ring: Options,
    train: Sequence[Array] = (),
    fields: Sequence[Field] = (),
    examples: Sequence[Array] = (),
    example_labels: Sequence[Array] = (),
    mapping: Literal["serial", "strips"] | None = None,
    hierarchy: bool = False,
    seam: bool = False,
    stages: bool = False,
) -> dict[str, Any]:
    """With `hierarchy`, it refines the labels of windows, which `seam` holds to their classes."""
    layout = chosen_mapping(system, mapping, "strips")
    procedure, ring = checked_options(procedure, ring, hierarchy, seam, image.shape)
    classes = fitting.fields(image, Sources(train, fields, examples, example_labels), ring)
    if procedure.tile is not None:
        limits.tiles("tile", procedure.tile, image.shape, len(classes))
        if fitting.start_tile not in (None, procedure.tile):
            raise InputError("workload.tile: should be the same as start_tile, or left out")
    prior, window = regions.prior(len(classes)), ring.window if seam else None
    options = RelaxationOptions(**vars(procedure), prior=prior, seam=window)
    image, probe, history = compact(image), Probe(image.shape, stages), list[Stage]()
    windows = Windows(classes, ring, probe) if hierarchy else None

    async def strip(node: Actor, band: Band, peers: Peers, pixels: Array, *start: Array) -> Array:
        own = history if band.start == 0 else []  # every strip counts the same passes
        labels = await relax(
            node, pixels, classes, options, *start, band=band, peers=peers, history=own
        )
        for stage in own[len(start) :]:
            probe.see(f"relaxation, {stage.name}", slice(band.start, band.stop), stage.labels)
        return labels

    async def alone(node: Actor) -> Array:
        start = [await windows.in_turn(node, image)] if windows else []
        return await strip(node, bands[0], ALONE, image, *start)

    workers = 1 if layout == "serial" else len(system.machine.workers)
    bands = options.bands(len(image), max(field.order for field in classes), workers)
    if layout == "serial":
        labels = serial(system, alone)
    else:
        labels = _on_network(system, Strips(system, bands, strip), windows, image)
    outputs = {"mapping": layout, "labels": labels, "strips": len(bands)}
    return outputs | fitting.notes | _passes(history[1:]) | probe.arrays


def _on_network(system: System, strips: Strips, windows: Windows | None, image: Array) -> Any:
    """The farm's dispatcher is an actor apart, since it must be urgent and a strip must not."""
    root = system.machine.root
    handover = system.channel(root, root, name="the windows' labels") if windows else None

    async def dispatcher(node: Actor, windows: Windows, farm: Farm, handover: Channel) -> None:
        labels = await windows.farmed(node, farm, image)
        with node.phase("distribute"):
            await handover.send(labels)

    async def master(node: Actor) -> Array | None:
        with node.phase("distribute"):
            start = [await handover.receive()] if handover else []
        return await strips.label(node, image, *start)

    if windows:
        farm = Farm(system, len(windows.all), windows.segment)
        system.start(root, dispatcher, windows, farm, handover, priority="high")
    return serial(system, master)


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


def _passes(history: Sequence[Stage]) -> dict[str, Any]:
    merits = [stage.pseudo_likelihood for stage in history if stage.pseudo_likelihood is not None]
    return {
        "passes": sum(stage.passes for stage in history),
        "converged": all(stage.converged for stage in history),
        "passes by stage": np.array([stage.passes for stage in history]),
        **({"log pseudo-likelihoods": np.array(merits)} if merits else {}),
    }
