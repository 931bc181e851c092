"""Run the mesh's cycle of labelling and learning, on one processor or spread over a network."""

import math
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from archsim.counting import Array, Format, Kernel, Runner, directly
from archsim.engine import Actor, Group, System
from archsim.errors import InputError
from archsim.papers.ducksbury.subimages import Subimages, evenly, strips, tiles
from archsim.papers.ducksbury.wavefront import BlockPlanner, Wavefront
from archsim.papers.workloads import chosen_mapping, compact, run_on_root, scenario_keys
from archsim.segmentation import mesh

MeshMapping: TypeAlias = Literal["serial", "strips", "tiles", "wavefront"]
GRIDS = {"strips": strips, "tiles": tiles}
MAX_COMPARED = 256 * 256  # pixels: the sequential answer takes as long to find as the simulation
MAX_BLOCKS = 2**25  # that a wavefront labels in a whole run


@dataclass(frozen=True)
class Division:
    """The keys that say how an image is divided among the nodes.

    A mapping ignores the keys that are not its own, so that a sweep can vary the mapping.
    """

    block: list[int] | None = None  # the wavefront's rows and columns
    histogram: Literal["global", "own"] = "global"  # what a strip or a tile fits its model to
    compare: bool | None = None  # with the sequential answer; by default, if the image is small

    def __post_init__(self) -> None:
        if self.block is not None and (len(self.block) != 2 or min(self.block) < 1):
            raise InputError(
                f"a block is [rows, columns], each 1 or more, not {self.block}", "block"
            )


class Problem(NamedTuple):
    """What a mesh is to label, and how. Finding the levels and the start may take time."""

    shape: tuple[int, ...]  # of the levels
    states: int
    method: mesh.Method
    levels: Callable[[Actor], Awaitable[Array]]  # is awaited once, on the root
    start: Callable[[Runner, Array], Awaitable[mesh.Model]]  # gives the first model of some levels
    # Is awaited once, on the root, with the levels and their labels.
    finish: Callable[[Actor, Array, Array], Awaitable[None]] | None = None

    async def solve(self, runner: Runner, levels: Array) -> mesh.Segmentation:
        """Fit a first model to these levels and refine it, all on one runner."""
        model = await self.start(runner, levels)
        return await mesh.refine(runner, levels, self.method, model)


def levels_of(image: Array) -> Callable[[Actor], Awaitable[Array]]:
    """Return a problem's `levels` for an image that the root holds."""
    pixels = compact(image)
    return lambda root: mesh.to_levels(root, pixels)  # `start` would copy a partial's to each node


class Solution(NamedTuple):
    """What the root holds at the end."""

    levels: Array
    labels: Array
    models: list[mesh.Model]  # the one that gave the labels, or none if each node had its own


def run_mesh(
    system: System,
    problem: Problem,
    mapping: MeshMapping | None,
    division: Division,
    offline: Sequence[str] = (),
) -> tuple[Solution, dict[str, Any]]:
    """Run the system. Return the solution, and the mapping's name and metrics.

    `offline` lists what the caller does in no simulated time, for the result to say.
    """
    chosen = chosen_mapping(system, mapping, "wavefront")
    with scenario_keys():
        problem.method.check_size(math.prod(problem.shape), problem.states)
    metrics: dict[str, Any] = {"mapping": chosen}
    if offline:
        metrics["offline"] = "; ".join(offline)
    if chosen == "serial":
        return run_on_root(system, _alone, problem), metrics | {"labels_differing": 0.0}

    rows, columns = problem.shape
    plan: Subimages
    if chosen == "wavefront":
        planner = BlockPlanner(system.machine, problem.states, problem.method)
        height, width = division.block or planner.best_block(rows, columns)
        _check_blocks(math.ceil(rows / height) * math.ceil(columns / width), problem.method)
        block_columns = evenly(columns, math.ceil(columns / width))
        plan = Wavefront(system, planner.deal(rows, height), block_columns, problem.method)
        metrics |= {"block_rows": height, "block_columns": width}
    else:
        workers = system.machine.workers
        down, across = GRIDS[chosen](problem.shape, len(workers))
        plan = Subimages(workers, evenly(rows, down), evenly(columns, across), problem.method)

    has_own_models = division.histogram == "own" and chosen in GRIDS
    actor = _with_own_model if has_own_models else _with_shared_model
    group = Group(system, list(plan.pieces_of))
    root, *_ = [
        system.start(node, actor, group, problem, plan, name="mesh") for node in group.nodes
    ]
    system.run()
    solution: Solution = root.result

    compare = division.compare
    if compare is None:
        compare = solution.labels.size <= MAX_COMPARED
    metrics["nodes_labelling"] = len(plan.pieces_of)
    metrics["labels_differing"] = None
    if compare:
        rounding = system.machine.processor_at(system.machine.root).rounding
        metrics["labels_differing"] = _share_differing(problem, solution, rounding)
        metrics["offline"] = "; ".join([*offline, "comparing with one processor's labels"])
    return solution, metrics


def _check_blocks(blocks: int, method: mesh.Method) -> None:
    labellings = method.iterations + 1
    if blocks * labellings > MAX_BLOCKS:
        raise InputError(
            f"{labellings:,} labellings of {blocks:,} blocks is past the limit of "
            f"{MAX_BLOCKS:,} blocks: use larger ones",
            "workload.block",
        )


class _RoundingRunner(NamedTuple):
    """A runner that takes no time, and rounds as a processor would."""

    rounding: Format

    async def run(self, kernel: Kernel[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        result, _, _ = kernel.execute(kernel.arguments(args, kwargs), self.rounding)
        return result

    def phase(self, name: str) -> AbstractContextManager[None]:
        return nullcontext()


def _share_differing(problem: Problem, solution: Solution, rounding: Format) -> float:
    """Return the share of labels that are not the sequential ones in a format. This is offline."""
    sequential = directly(lambda _: problem.solve(_RoundingRunner(rounding), solution.levels))
    return float(np.mean(solution.labels != sequential.labels))


async def _finished(
    node: Actor, problem: Problem, levels: Array, labels: Array, models: list[mesh.Model]
) -> Solution:
    if problem.finish:
        await problem.finish(node, levels, labels)
    return Solution(levels, labels, models)


async def _alone(node: Actor, problem: Problem) -> Solution:
    levels = await problem.levels(node)
    labels, model = await problem.solve(node, levels)
    return await _finished(node, problem, levels, labels, [model])


async def _with_shared_model(
    node: Actor, group: Group, problem: Problem, plan: Subimages
) -> Solution | None:
    """The root fits one model, and learns from everyone's counts. A host labels nothing."""
    is_root = node.index == group.root
    levels, parts = await _scatter_image(node, group, problem, plan)
    model: Any = await problem.start(node, levels) if is_root else None
    for _ in range(problem.method.iterations):
        with node.phase("scatter"):
            model = await group.broadcast(node, model)
        counts = mesh.Counts.zeros(problem.states)
        if parts:
            await plan.label(node, parts, model, counts)
        with node.phase("gather"):
            total = await group.reduce(node, counts.packed(), mesh.add_counts, any_order=True)
        if is_root:
            counts.unpack(total)
            model = await mesh.learn(node, counts, problem.method.order)

    with node.phase("scatter"):
        model = await group.broadcast(node, model)
    labels = await plan.label(node, parts, model, None) if parts else []
    with node.phase("gather"):
        gathered = await group.gather(node, labels)
    if not is_root:
        return None
    return await _finished(node, problem, levels, plan.joined(gathered), [model])


async def _with_own_model(
    node: Actor, group: Group, problem: Problem, plan: Subimages
) -> Solution | None:
    """Each node fits and learns a model of its own part, so a label's meaning varies."""
    levels, parts = await _scatter_image(node, group, problem, plan)
    labels = [(await problem.solve(node, part)).labels for part in parts]
    with node.phase("gather"):
        gathered = await group.gather(node, labels)
    if node.index != group.root:
        return None
    return await _finished(node, problem, levels, plan.joined(gathered), [])


async def _scatter_image(
    node: Actor, group: Group, problem: Problem, plan: Subimages
) -> tuple[Any, list[Array]]:
    """Return the whole image, which only the root has, and this node's parts of it."""
    levels = await problem.levels(node) if node.index == group.root else None
    with node.phase("scatter"):
        parts = await group.scatter(node, None if levels is None else plan.split(levels))
    return levels, parts or []
