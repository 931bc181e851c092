"""Cohen and Cooper's hierarchical segmentation, on one processor, a farm or the pyramid."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

from archsim.counting import Array
from archsim.engine import Actor, System
from archsim.errors import InputError
from archsim.segmentation.fields import Field
from archsim.segmentation.hierarchy import Options, Ring, ring_terms, segment_window, windows
from archsim.segmentation.relaxation import corners, seam_corner
from archsim.workloads import pyramid
from archsim.workloads.frames import Stream
from archsim.workloads.layouts import Farm, chosen_mapping, serial
from archsim.workloads.textures import Fitting

LARGEST_WINDOW = 2048


def hierarchical(
    system: System,
    image: Array,
    options: Options,
    fitting: Fitting,
    train: Sequence[Array] = (),
    fields: Sequence[Field] = (),
    frames: Sequence[Array] = (),
    mapping: Literal["serial", "farm", "pyramid"] | None = None,
    seam: bool | None = None,
) -> dict[str, Any]:
    """Windows are seamed in a stream of frames, and not in one image, unless `seam` is given."""
    layout = chosen_mapping(system, mapping, "farm", has_pyramid=True)
    if options.window > LARGEST_WINDOW:
        raise InputError(f"workload.window: {options.window} is past the limit of {LARGEST_WINDOW}")
    classes = fitting.fields(image, train, fields, options.order)
    seams = (
        corners(image.shape, classes, options.window) if (frames if seam is None else seam) else []
    )
    stream = Stream(frames or [image], windows(image.shape, classes, options), seams)

    async def work(ring: Ring, node: Actor, _: int, k: int, pixels: Array, *start: Array) -> Array:
        if start:
            return await seam_corner(node, seams[k], pixels, *start)
        return await segment_window(node, pixels, stream.windows[k].models, options, ring)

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
    return outputs | (
        {"frame_labels": stream.labels, **stream.rates(system.record)} if frames else {}
    )


def _controllers(system: System, jobs: int) -> list[int]:
    """Return each worker's node. There are enough to keep every controller and every copy busy."""
    machine = system.machine
    assert machine.cells
    workers = min(jobs, max(len(machine.processors), len(machine.cells.ports)))
    return [worker % len(machine.processors) for worker in range(workers)]
