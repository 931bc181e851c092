"""Cohen and Cooper's relaxation, on one processor or in strips, alone or after the hierarchy."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

from archsim.counting import Array
from archsim.engine import Actor, Farm, System
from archsim.papers.cohen_cooper.feeds import Feed
from archsim.papers.cohen_cooper.frames import Stream
from archsim.papers.cohen_cooper.stages import StageLabels
from archsim.papers.cohen_cooper.strips import BandTask, Strips
from archsim.papers.cohen_cooper.windows import WindowJobs
from archsim.papers.workloads import chosen_mapping, compact, run_on_root, scenario_keys
from archsim.segmentation.fields import ALONE, Band, Field, Peers
from archsim.segmentation.fitting import Fields, Fit, Fitting, Sources
from archsim.segmentation.hierarchy import Options, ring_terms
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
        classes, fit, options = set_up_relaxation(
            image, sources, procedure, prior, fitting, ring, hierarchy=hierarchy, seam=seam
        )
    stage_labels = StageLabels(image.shape, wanted=stages)
    pixels = compact(image)
    windows = None
    if hierarchy:
        windows = Stream([pixels], Feed(1), WindowJobs(image.shape, classes, ring, stage_labels))
    histories: dict[Band, list[Stage]] = {}

    async def relax_band(
        fields: Fields,
        node: Actor,
        band: Band,
        peers: Peers,
        pixels: Array,
        start: Array | None = None,
    ) -> Array:
        history = histories[band] = []
        labels = await relax(
            node, pixels, fields, options, start, band=band, peers=peers, history=history
        )
        # A given start is the hierarchy's last stage, which is recorded already.
        for stage in history if start is None else history[1:]:
            rows = slice(band.start, band.stop)
            stage_labels.record(f"relaxation, {stage.name}", rows, stage.labels)
        return labels

    workers = 1 if chosen == "serial" else len(system.machine.workers)
    bands = options.bands(len(image), max(field.order for field in classes), workers)
    program = _Program(pixels, classes, fit, windows, relax_band)
    with scenario_keys():
        if chosen == "serial":
            labels = run_on_root(system, alone, program, bands[0])
        else:
            labels = _run_strips(system, program, bands)
    outputs = {"mapping": chosen, "labels": labels, "strips": len(bands)}
    passes = _pass_metrics(histories[bands[0]])  # every strip counts the same passes
    return outputs | fitting.notes(image, sources) | passes | stage_labels.arrays


class _Program(NamedTuple):
    """The steps of a run: a fit and the hierarchy, if there are those, and then relaxation."""

    image: Array
    classes: Fields  # which are blanks, if there is a `fit`
    fit: Fit | None
    windows: Stream | None
    relax_band: BandTask  # which takes the fields first

    async def fields(self, root: Actor) -> Fields:
        """Return the classes' fields, having fitted them and prepared the windows if need be."""
        if self.fit is None:
            return self.classes
        fields = await self.fit(root, self.image)
        if self.windows:
            await self.windows.use(root, fields)
        return fields


async def alone(node: Actor, program: _Program, whole: Band) -> Array:
    """Take every step on one processor."""
    fields = await program.fields(node)
    start = None
    if program.windows:
        await program.windows.run_alone(node)
        [start] = program.windows.labels
    return await program.relax_band(fields, node, whole, ALONE, program.image, start)


def _run_strips(system: System, program: _Program, bands: Sequence[Band]) -> Any:
    """Fit on the root, farm out any windows, and then relax the strips. Return the labels.

    The farm's dispatcher is an actor apart, since it must have high priority and a strip must not.
    """
    root = system.machine.root
    windows = program.windows
    parameters = {}  # a channel to each strip's node, for fields that the root fits
    if program.fit:
        nodes = system.machine.workers[: len(bands)]
        parameters = {node: system.channel(root, node, capacity=1) for node in nodes}

    async def send_fields(node: Actor) -> None:
        fields = await program.fields(node)
        if parameters:
            with node.phase("distribute"):
                await node.parallel(send=dict.fromkeys(parameters.values(), fields))

    async def strip(node: Actor, *arguments: Any) -> Array:
        fields = await parameters[node.index].receive() if parameters else program.classes
        return await program.relax_band(fields, node, *arguments)

    strips = Strips(system, bands, strip)
    if windows:
        handover = system.channel(root, root, name="the windows' labels")
        farm = Farm(system, windows.most_jobs_at_once, partial(windows.work, ring_terms))

        async def dispatcher(node: Actor) -> None:
            await send_fields(node)
            await windows.run_on(node, farm)
            with node.phase("distribute"):
                await handover.send(windows.labels[0])

        system.start(root, dispatcher, priority="high")

    async def master(node: Actor) -> Array | None:
        arrays = [program.image]
        if windows:
            with node.phase("distribute"):
                arrays.append(await handover.receive())
        else:
            await send_fields(node)
        return await strips.label(node, arrays)

    return run_on_root(system, master)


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
