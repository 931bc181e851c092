"""Run the mesh's cycle of labelling and learning, on one processor or spread over a network."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from archsim.counting import Array, Runner, directly
from archsim.engine import Actor, Group, System
from archsim.errors import InputError
from archsim.papers.ducksbury.subimages import Subimages, evenly, strips, tiles
from archsim.papers.ducksbury.wavefront import BlockPlanner, Wavefront
from archsim.papers.workloads import chosen_mapping, run_on_root
from archsim.segmentation import mesh

T = TypeVar("T")
MeshMapping: TypeAlias = Literal["serial", "strips", "tiles", "wavefront"]
GRIDS = {"strips": strips, "tiles": tiles}
MAX_COMPARED = 256 * 256  # pixels: the sequential answer takes as long to find as the simulation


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

    async def solve(self, runner: Runner, levels: Array) -> mesh.Segmentation:
        """Fit a first model to these levels and refine it, all on one runner."""
        model = await self.start(runner, levels)
        return await mesh.refine(runner, levels, self.method, model)


def precomputed(value: T) -> Callable[..., Awaitable[T]]:
    """Return a problem's `levels` or `start` for something that the root has beforehand."""

    async def given(*_: object) -> T:
        return value

    return given


class Solution(NamedTuple):
    """What the root holds at the end."""

    levels: Array
    labels: Array
    models: list[mesh.Model]  # the one that gave the labels, or none if each node had its own


def run_mesh(
    system: System, problem: Problem, mapping: MeshMapping | None, division: Division
) -> tuple[Solution, dict[str, Any]]:
    """Run the system. Return the solution, and the mapping's name and metrics."""
    chosen = chosen_mapping(system, mapping, "wavefront")
    metrics: dict[str, Any] = {"mapping": chosen}
    if chosen == "serial":
        return run_on_root(system, _alone, problem), metrics | {"labels_differing": 0.0}

    rows, columns = problem.shape
    plan: Subimages
    if chosen == "wavefront":
        planner = BlockPlanner(system.machine, problem.states, problem.method)
        height, width = division.block or planner.best_block(rows, columns)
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
    metrics["labels_differing"] = _share_differing(problem, solution) if compare else None
    return solution, metrics


def _share_differing(problem: Problem, solution: Solution) -> float:
    """Return the share of labels that are not the sequential ones. This is offline."""
    sequential = directly(problem.solve, solution.levels)
    return float(np.mean(solution.labels != sequential.labels))


async def _alone(node: Actor, problem: Problem) -> Solution:
    levels = await problem.levels(node)
    labels, model = await problem.solve(node, levels)
    return Solution(levels, labels, [model])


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
    return Solution(levels, plan.joined(gathered), [model]) if is_root else None


async def _with_own_model(
    node: Actor, group: Group, problem: Problem, plan: Subimages
) -> Solution | None:
    """Each node fits and learns a model of its own part, so a label's meaning varies."""
    levels, parts = await _scatter_image(node, group, problem, plan)
    labels = [(await problem.solve(node, part)).labels for part in parts]
    with node.phase("gather"):
        gathered = await group.gather(node, labels)
    return Solution(levels, plan.joined(gathered), []) if node.index == group.root else None


async def _scatter_image(
    node: Actor, group: Group, problem: Problem, plan: Subimages
) -> tuple[Any, list[Array]]:
    """Return the whole image, which only the root has, and this node's parts of it."""
    levels = await problem.levels(node) if node.index == group.root else None
    with node.phase("scatter"):
        parts = await group.scatter(node, None if levels is None else plan.split(levels))
    return levels, parts or []
