"""Cohen and Cooper's hierarchical segmentation, on one processor, a farm or the pyramid."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Annotated, Any, Literal

from archsim.counting import Array
from archsim.engine import Actor, Farm, System
from archsim.errors import InputError
from archsim.papers.cohen_cooper import pyramid
from archsim.papers.cohen_cooper.feeds import Feed
from archsim.papers.cohen_cooper.frames import Stream
from archsim.papers.cohen_cooper.replays import allows_replays
from archsim.papers.cohen_cooper.stages import StageLabels
from archsim.papers.cohen_cooper.windows import WindowJobs
from archsim.papers.workloads import chosen_mapping, scenario_keys
from archsim.segmentation.fields import Field, Prior
from archsim.segmentation.fitting import Fit, Fitting, Sources
from archsim.segmentation.hierarchy import Options, ring_terms
from archsim.segmentation.inputs import SCENE, Picture
from archsim.segmentation.relaxation import corners
from archsim.segmentation.setup import set_up_hierarchical

Task = Callable[..., Awaitable[Array]]


def hierarchical(
    system: System,
    image: Picture,
    options: Options,
    fitting: Fitting,
    train: Sequence[Picture] = (),
    fields: Annotated[Sequence[Field], SCENE] = (),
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
    chosen = chosen_mapping(system, mapping, "farm", has_pyramid=True)
    is_gaussian = options.functional != "auto-binary"
    if seam is None:
        seam = is_gaussian and bool(frames)
    if seam and not is_gaussian:
        raise InputError("seaming weighs Gaussian fields, not auto-binary ones", "workload.seam")
    if chosen == "pyramid":
        pyramid.check_size(system, options)
    sources = Sources(train, fields, examples, example_labels)
    with scenario_keys():
        pictures, classes, fit = set_up_hierarchical(image, sources, options, fitting, frames)

    gaussian = [texture for texture in classes if not isinstance(texture, Prior)]
    seams = corners(image.shape, gaussian, options.window) if seam else []
    stage_labels = StageLabels(image.shape, wanted=stages)
    is_repeated = bool(frames) and len(pictures) == 1
    feed = Feed(len(frames) or 1, can_repeat=is_repeated, can_overlap=chosen != "serial")
    window_jobs = WindowJobs(image.shape, classes, options, stage_labels)
    can_replay = is_repeated and feed.most > 1 and allows_replays(system.machine)
    stream = Stream(pictures, feed, window_jobs, seams, can_replay=can_replay)
    if chosen == "serial":
        system.start(system.machine.root, alone, stream, fit)
    else:
        tasks: Task | list[tuple[int, Task]] = partial(stream.work, ring_terms)
        if chosen == "pyramid":
            tasks = _pyramid_workers(system, stream, options)
        farm = Farm(system, stream.most_jobs_at_once, tasks)
        system.start(system.machine.root, dispatcher, stream, fit, farm, priority="high")
    with scenario_keys():
        system.run()

    outputs = {"mapping": chosen, "labels": stream.labels[-1], "windows": len(stream.windows)}
    if frames:
        outputs |= {"frame_labels": stream.labels, **feed.metrics(system.record)}
    if not is_gaussian:
        outputs["untimed"] = "turning the picture's two levels into zeros and ones"
    return outputs | fitting.notes(image, sources) | stage_labels.arrays


async def alone(node: Actor, stream: Stream, fit: Fit | None) -> None:
    """Fit the classes if need be, and do every job in turn, on one processor."""
    await _fit_to_first_frame(node, stream, fit)
    await stream.run_alone(node)


async def dispatcher(node: Actor, stream: Stream, fit: Fit | None, farm: Farm) -> None:
    """Fit the classes if need be, and hand the jobs to the workers."""
    await _fit_to_first_frame(node, stream, fit)
    await stream.run_on(node, farm)


async def _fit_to_first_frame(node: Actor, stream: Stream, fit: Fit | None) -> None:
    if fit:
        await stream.use(node, await fit(node, stream.pictures[0]))


def _pyramid_workers(system: System, stream: Stream, options: Options) -> list[tuple[int, Task]]:
    """Build the pyramid, and return the node and the task of each worker that feeds it.

    There are enough workers to keep every controller and every copy busy.
    """
    controllers = len(system.machine.processors)
    copies = len(pyramid.cells_of(system).ports)
    workers = min(stream.most_jobs_at_once, max(controllers, copies))
    nodes = [worker % controllers for worker in range(workers)]
    rings = pyramid.build(system, nodes, stream.windows[0].models, options)
    return [(node, partial(stream.work, ring)) for node, ring in zip(nodes, rings, strict=True)]
