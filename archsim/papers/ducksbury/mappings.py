"""Label, learn, label, on one processor or spread over a network."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from archsim.counting import Array, Runner, directly
from archsim.engine import Actor, Group, System
from archsim.errors import InputError
from archsim.papers.ducksbury.block_planning import Pace
from archsim.papers.ducksbury.subimages import Subimages, evenly, strips, tiles
from archsim.papers.ducksbury.wavefront import Wavefront
from archsim.papers.layouts import chosen_mapping, serial
from archsim.segmentation import mesh

T = TypeVar("T")
Mapping: TypeAlias = Literal["serial", "strips", "tiles", "wavefront"]
GRIDS = {"strips": strips, "tiles": tiles}
MAX_COMPARED = 256 * 256  # pixels: the sequential answer takes as long to find as the simulation


@dataclass(frozen=True)
class Division:
    """A mapping ignores the keys that are not its own, so that a sweep can vary the mapping."""

    block: list[int] | None = None  # the wavefront's rows and columns
    histogram: Literal["global", "own"] = "global"  # what a strip or a tile fits its model to
    compare: bool | None = None  # with the sequential answer; by default, if the image is small

    def __post_init__(self) -> None:
        if self.block is not None and (len(self.block) != 2 or min(self.block) < 1):
            raise InputError(f"a block is [rows, columns], each 1 or more, not {self.block}")


class Problem(NamedTuple):
    shape: tuple[int, ...]
    states: int
    method: mesh.Method
    levels: Callable[[Actor], Awaitable[Array]]  # is awaited once, on the root
    start: Callable[[Runner, Array], Awaitable[mesh.Model]]

    async def solve(self, runner: Runner, levels: Array) -> mesh.Segmentation:
        return await mesh.refine(runner, levels, self.method, await self.start(runner, levels))


def at_hand(value: T) -> Callable[..., Awaitable[T]]:
    """Return a problem's `levels` or `start` for something that the root has beforehand."""

    async def given(*_: object) -> T:
        return value

    return given


class Answer(NamedTuple):
    levels: Array
    labels: Array
    models: list[mesh.Model]  # the one that gave the labels, or none if each node had its own


def mapped(
    system: System, problem: Problem, mapping: Mapping | None, division: Division
) -> tuple[Answer, dict[str, Any]]:
    """Run the system. Return the answer, and the mapping's name and metrics."""
    mesh.check_states(problem.states)
    layout = chosen_mapping(system, mapping, "wavefront")
    shape, method, workers = problem.shape, problem.method, system.machine.workers
    metrics: dict[str, Any] = {"mapping": layout}
    if layout == "serial":
        return serial(system, _alone, problem), metrics | {"labels_differing": 0.0}
    if layout == "wavefront":
        pace = Pace(system.machine, problem.states, method)
        height, width = division.block or pace.best_block(*shape)
        columns = evenly(shape[1], math.ceil(shape[1] / width))
        plan: Subimages = Wavefront(system, pace.deal(shape[0], height), columns, method)
        metrics |= {"block_rows": height, "block_columns": width}
    else:
        down, across = GRIDS[layout](shape, len(workers))
        plan = Subimages(workers, evenly(shape[0], down), evenly(shape[1], across), method)
    own = division.histogram == "own" and layout in GRIDS
    answer = _spread(system, _apart if own else _together, problem, plan)
    compare = answer.labels.size <= MAX_COMPARED if division.compare is None else division.compare
    return answer, metrics | {
        "nodes_labelling": len(plan.pieces_of),
        "labels_differing": _differing(problem, answer) if compare else None,
    }


def _differing(problem: Problem, answer: Answer) -> float:
    """Return the share of labels that are not the sequential ones. This is offline."""
    return float(np.mean(answer.labels != directly(problem.solve, answer.levels).labels))


def _spread(system: System, actor: Callable[..., Any], problem: Problem, plan: Subimages) -> Answer:
    group = Group(system, list(plan.pieces_of))
    root, *_ = [system.start(n, actor, group, problem, plan, name="mesh") for n in group.nodes]
    system.run()
    return Answer(*root.result)


async def _alone(node: Actor, problem: Problem) -> Answer:
    labels, model = await problem.solve(node, levels := await problem.levels(node))
    return Answer(levels, labels, [model])


async def _together(node: Actor, group: Group, problem: Problem, plan: Subimages) -> Answer | None:
    """The root fits one model, and learns from everyone's counts. A host labels nothing."""
    is_root = node.index == group.root
    levels, parts = await _shared_out(node, group, problem, plan)
    model: Any = await problem.start(node, levels) if is_root else None
    for learning in [True] * problem.method.iterations + [False]:
        with node.phase("scatter"):
            model = await group.broadcast(node, model)
        counts = mesh.Counts.zeros(problem.states) if learning else None
        labels = await plan.label(node, parts, model, counts) if parts else []
        if counts:
            with node.phase("gather"):
                total = await group.reduce(node, counts.packed(), mesh.add_counts, any_order=True)
            if is_root:
                counts.unpack(total)
                model = await mesh.learn(node, counts, problem.method.order)
    with node.phase("gather"):
        gathered = await group.gather(node, labels)
    return Answer(levels, plan.joined(gathered), [model]) if is_root else None


async def _apart(node: Actor, group: Group, problem: Problem, plan: Subimages) -> Answer | None:
    """Each node fits and learns a model of its own part, so a label's meaning varies."""
    levels, parts = await _shared_out(node, group, problem, plan)
    labels = [(await problem.solve(node, part)).labels for part in parts]
    with node.phase("gather"):
        gathered = await group.gather(node, labels)
    return Answer(levels, plan.joined(gathered), []) if node.index == group.root else None


async def _shared_out(
    node: Actor, group: Group, problem: Problem, plan: Subimages
) -> tuple[Any, list[Array]]:
    """Return the whole image, which only the root has, and this node's parts of it."""
    levels = await problem.levels(node) if node.index == group.root else None
    with node.phase("scatter"):
        parts = await group.scatter(node, None if levels is None else plan.split(levels))
    return levels, parts or []
