"""Cohen and Cooper's relaxation, on one processor or in strips, alone or after the hierarchy."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np

from archsim.counting import Array
from archsim.engine import Actor, Channel, Farm, System
from archsim.papers.cohen_cooper.stages import StageLabels
from archsim.papers.cohen_cooper.strips import BandTask, Strips
from archsim.papers.cohen_cooper.windows import WindowJobs
from archsim.papers.workloads import chosen_mapping, compact, run_on_root, scenario_keys
from archsim.segmentation.fields import ALONE, Band, Field, Peers
from archsim.segmentation.fitting import Fitting, Sources
from archsim.segmentation.hierarchy import Options
from archsim.segmentation.inputs import SCENE, Picture
from archsim.segmentation.relaxation import Procedure, Stage, relax
from archsim.segmentation.setup import PriorKeys, set_up_relaxation


def relaxation(
    system: System,
    image: Picture,
    procedure: Procedure,
    prior: PriorKeys,
    fitting: Fitting,
    ring: Options,
    train: Sequence[Picture] = (),
    fields: Annotated[Sequence[Field], SCENE] = (),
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
    chosen = chosen_mapping(system, mapping, "strips")
    sources = Sources(train, fields, examples, example_labels)
    with scenario_keys():
        classes, options = set_up_relaxation(
            image, sources, procedure, prior, fitting, ring, hierarchy=hierarchy, seam=seam
        )
    stage_labels = StageLabels(image.shape, wanted=stages)
    windows = WindowJobs(image.shape, classes, ring, stage_labels) if hierarchy else None
    histories: dict[Band, list[Stage]] = {}

    async def relax_band(
        node: Actor, band: Band, peers: Peers, pixels: Array, start: Array | None = None
    ) -> Array:
        history = histories[band] = []
        labels = await relax(
            node, pixels, classes, options, start, band=band, peers=peers, history=history
        )
        # A given start is the hierarchy's last stage, which is recorded already.
        for stage in history if start is None else history[1:]:
            rows = slice(band.start, band.stop)
            stage_labels.record(f"relaxation, {stage.name}", rows, stage.labels)
        return labels

    workers = 1 if chosen == "serial" else len(system.machine.workers)
    bands = options.bands(len(image), max(field.order for field in classes), workers)
    if chosen == "serial":
        labels = run_on_root(system, alone, relax_band, bands[0], windows, compact(image))
    else:
        labels = _run_strips(system, Strips(system, bands, relax_band), windows, compact(image))
    outputs = {"mapping": chosen, "labels": labels, "strips": len(bands)}
    passes = _pass_metrics(histories[bands[0]])  # every strip counts the same passes
    return outputs | fitting.notes | passes | stage_labels.arrays


async def alone(
    node: Actor, relax_band: BandTask, whole: Band, windows: WindowJobs | None, image: Array
) -> Array:
    """Label the windows, if there are any, and then relax the whole image, on one processor."""
    start = await windows.label_serially(node, image) if windows else None
    return await relax_band(node, whole, ALONE, image, start)


def _run_strips(system: System, strips: Strips, windows: WindowJobs | None, image: Array) -> Any:
    """Farm out the windows, if there are any, and then relax the strips. Return the labels.

    The farm's dispatcher is an actor apart, since it must have high priority and a strip must not.
    """
    if windows is None:
        return run_on_root(system, master, strips, image, None)
    root = system.machine.root
    handover = system.channel(root, root, name="the windows' labels")
    farm = Farm(system, len(windows.windows), windows.segment)

    async def dispatcher(node: Actor) -> None:
        labels = await windows.label_on_farm(node, farm, image)
        with node.phase("distribute"):
            await handover.send(labels)

    system.start(root, dispatcher, priority="high")
    return run_on_root(system, master, strips, image, handover)


async def master(
    node: Actor, strips: Strips, image: Array, handover: Channel | None
) -> Array | None:
    """Wait for the windows' labels, if they are to be the start, and lead the strips."""
    arrays = [image]
    with node.phase("distribute"):
        if handover:
            arrays.append(await handover.receive())
    return await strips.label(node, arrays)


def _pass_metrics(history: Sequence[Stage]) -> dict[str, Any]:
    _start, *stages = history
    metrics = {
        "passes": sum(stage.passes for stage in stages),
        "converged": all(stage.converged for stage in stages),
        "passes by stage": np.array([stage.passes for stage in stages]),
    }
    scores = [stage.pseudo_likelihood for stage in stages if stage.pseudo_likelihood is not None]
    if scores:
        metrics["log pseudo-likelihoods"] = np.array(scores)
    return metrics
