"""Cohen and Cooper's hierarchical segmentation, on one processor, a farm or the pyramid."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

from archsim.counting import Array
from archsim.engine import Actor, Farm, System
from archsim.errors import InputError
from archsim.papers.cohen_cooper import pyramid
from archsim.papers.cohen_cooper.frames import Stream
from archsim.papers.cohen_cooper.machine import PyramidCells
from archsim.papers.cohen_cooper.stages import Probe
from archsim.papers.cohen_cooper.windows import Windows
from archsim.papers.layouts import chosen_mapping, serial
from archsim.segmentation import limits
from archsim.segmentation.fields import Field
from archsim.segmentation.fitting import Fitting, Sources, as_bits, refusing
from archsim.segmentation.hierarchy import Options, Ring, Texture, ring_terms
from archsim.segmentation.inputs import Picture
from archsim.segmentation.relaxation import corners, seam_corner


def hierarchical(
    system: System,
    image: Picture,
    options: Options,
    fitting: Fitting,
    train: Sequence[Picture] = (),
    fields: Sequence[Field] = (),
    examples: Sequence[Picture] = (),
    example_labels: Sequence[Array] = (),
    frames: Sequence[Picture] = (),
    mapping: Literal["serial", "farm", "pyramid"] | None = None,
    seam: bool | None = None,
    stages: bool = False,
) -> dict[str, Any]:
    """Cohen and Cooper's top-down segmentation of windows: serial, farm, pyramid.

    Windows are seamed in a stream of frames, and not in one image, unless `seam` is given.
    """
    layout = chosen_mapping(system, mapping, "farm", has_pyramid=True)
    limits.windows(options, image.shape)
    sources, pictures = Sources(train, fields, examples, example_labels), frames or [image]
    classes: Sequence[Texture]
    if options.functional == "auto-binary":
        if seam:
            raise InputError("workload.seam: seaming weighs Gaussian fields, not auto-binary ones")
        with refusing("input.frames" if frames else "input.image"):
            pictures = list(map(as_bits, pictures))
        classes, seams = fitting.binary_textures(sources, options.order), []
    else:
        classes = gaussian = fitting.fields(image, sources, options)
        seam = bool(frames) if seam is None else seam
        seams = corners(image.shape, gaussian, options.window) if seam else []
    windows = Windows(classes, options, Probe(image.shape, stages))
    stream = Stream(pictures, windows.all, seams)

    async def work(
        ring: Ring, node: Actor, frame: int, k: int, pixels: Array, *start: Array
    ) -> Array:
        if start:
            return await seam_corner(node, seams[k], pixels, *start)
        return await windows.segment(node, k, pixels, ring, seen=frame == len(pictures) - 1)

    async def alone(node: Actor) -> None:
        while job := stream.next_job(node):
            stream.finish(node, job, await work(ring_terms, node, *job))

    async def dispatcher(node: Actor, farm: Farm) -> None:
        await farm.serve(node, partial(stream.next_job, node), partial(stream.finish, node))

    if layout == "serial":
        serial(system, alone)
    else:
        if layout == "farm":
            farm = Farm(system, stream.jobs, partial(work, ring_terms))
        else:
            nodes = _controllers(system, stream.jobs)
            ports = pyramid.build(system, nodes, stream.windows[0].models, options)
            farm = Farm(
                system,
                stream.jobs,
                [(n, partial(work, p)) for n, p in zip(nodes, ports, strict=True)],
            )
        system.start(system.machine.root, dispatcher, farm, priority="high")
        system.run()
    outputs = {"mapping": layout, "labels": stream.labels[-1], "windows": len(stream.windows)}
    if frames:
        outputs |= {"frame_labels": stream.labels, **stream.rates(system.record)}
    return outputs | fitting.notes | windows.probe.arrays


def _controllers(system: System, jobs: int) -> list[int]:
    """Return each worker's node. There are enough to keep every controller and every copy busy."""
    machine = system.machine
    assert isinstance(machine.cells, PyramidCells)
    workers = min(jobs, max(len(machine.processors), len(machine.cells.ports)))
    return [worker % len(machine.processors) for worker in range(workers)]
