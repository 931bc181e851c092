"""Cohen and Cooper's relaxation, on one processor or in strips, alone or after the hierarchy."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from archsim.counting import Array
from archsim.engine import Actor, Channel, Farm, System
from archsim.errors import InputError
from archsim.papers.cohen_cooper.stages import Probe
from archsim.papers.cohen_cooper.strips import Strips
from archsim.papers.cohen_cooper.windows import Windows
from archsim.papers.layouts import chosen_mapping, compact, serial
from archsim.segmentation import limits
from archsim.segmentation.fields import ALONE, Band, Field, Peers
from archsim.segmentation.fitting import Fitting, Sources
from archsim.segmentation.hierarchy import Options
from archsim.segmentation.inputs import Picture
from archsim.segmentation.relaxation import Procedure, RelaxationOptions, Stage, relax
from archsim.segmentation.setup import Regions, checked_options


def relaxation(
    system: System,
    image: Picture,
    procedure: Procedure,
    regions: Regions,
    fitting: Fitting,
    ring: Options,
    train: Sequence[Picture] = (),
    fields: Sequence[Field] = (),
    examples: Sequence[Picture] = (),
    example_labels: Sequence[Array] = (),
    mapping: Literal["serial", "strips"] | None = None,
    hierarchy: bool = False,
    seam: bool = False,
    stages: bool = False,
) -> dict[str, Any]:
    """Cohen and Cooper's pixel-by-pixel segmentation: serial, strips.

    With `hierarchy`, it refines the labels of windows, which `seam` holds to their classes.
    """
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


def _passes(history: Sequence[Stage]) -> dict[str, Any]:
    merits = [stage.pseudo_likelihood for stage in history if stage.pseudo_likelihood is not None]
    return {
        "passes": sum(stage.passes for stage in history),
        "converged": all(stage.converged for stage in history),
        "passes by stage": np.array([stage.passes for stage in history]),
        **({"log pseudo-likelihoods": np.array(merits)} if merits else {}),
    }
