"""Find the built-up land in an aerial image: statistics of windows, and then a mesh on them."""

import math
from functools import partial
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from archsim.counting import Array
from archsim.engine import Actor, Channel, Farm, System
from archsim.errors import InputError
from archsim.papers.ducksbury.mappings import (
    Division,
    MeshMapping,
    Problem,
    levels_of,
    run_mesh,
)
from archsim.papers.workloads import chosen_mapping, scenario_keys
from archsim.segmentation import mesh
from archsim.segmentation.inputs import Mask, Picture
from archsim.segmentation.mesh.storage import model_arrays
from archsim.segmentation.urban import (
    DEFAULT_WINDOW,
    Regions,
    grade,
    start,
    window_bounds,
    window_codes,
)

JOBS_A_WORKER = 64  # with so many, the last to finish keeps the others waiting very little


def urban(
    system: System,
    image: Picture,
    method: mesh.Method,
    division: Division,
    truth: Mask | None = None,
    states: int = mesh.DEFAULT_STATES,
    window: int = DEFAULT_WINDOW,
    mapping: MeshMapping | Literal["farm"] | None = None,
    statistics: Literal["serial", "farm"] | None = None,
) -> dict[str, Any]:
    """Ducksbury's location of built-up land: serial, strips, tiles, wavefront, farm.

    `mapping` is the mesh's. "farm" is short for farmed statistics and the mesh's default.
    """
    if mapping == "farm" and statistics == "serial":
        raise InputError('these are what mapping = "farm" farms out', "workload.statistics")
    is_serial = chosen_mapping(system, mapping, "farm") == "serial"
    if statistics is None:
        statistics = "serial" if is_serial else "farm"
    with scenario_keys():
        coder = WindowCoder(system, image, window, method.form, farmed=statistics == "farm")
    grader = Grader(states, image.shape, window)
    problem = Problem(
        coder.shape,
        states,
        method,
        levels=coder.codes,
        start=partial(start, states=states),
        finish=grader.grade,
    )
    mesh_mapping = None if mapping == "farm" else mapping
    solution, metrics = run_mesh(system, problem, mesh_mapping, division)

    found = grader.found
    outputs = {
        "labels": found.urban,
        "labels_are_ordered": True,
        "grades": found.grades,
        "contours": found.contours > 0,
        "outline": found.outline > 0,
        "untimed": "drawing the outline and the contours",
        "codes": solution.levels,
        **metrics,
        "mapping": mapping or metrics["mapping"],
        "statistics": statistics,
        "statistics_seconds": coder.ended,
        "mesh_seconds": grader.began - coder.ended,
        "grade_seconds": system.record.seconds - grader.began,
        "urban_share": found.urban.mean(),
    }
    if truth is not None:
        outputs["intersection_over_union"] = _overlap(found.urban > 0, truth > 0)
    return outputs | model_arrays(solution.models)


class Grader:
    """Makes the last decision, on the root: which states are urban, and so which pixels."""

    found: Regions
    began: float  # when the root had every label, in seconds

    def __init__(self, states: int, shape: tuple[int, ...], window: int) -> None:
        self.regions = partial(grade, states=states, shape=shape, window=window)

    async def grade(self, node: Actor, codes: Array, labels: Array) -> None:
        """Find the regions from each window's code and label. The root calls this once."""
        self.began = node.time
        self.found = await self.regions(node, codes, labels)


class WindowCoder:
    """Finds the code of each window of an image, on the root or on a farm."""

    def __init__(
        self, system: System, image: Array, window: int, form: mesh.Form, farmed: bool
    ) -> None:
        self.levels = levels_of(image)
        self.measure = partial(window_codes, window=window, form=form)
        self.rows, self.columns = window_bounds(image.shape, window)
        self.shape = len(self.rows) - 1, len(self.columns) - 1
        self.from_farm = self._start_farm(system) if farmed else None
        self.ended = 0.0  # when the root had every code, in seconds

    async def codes(self, node: Actor) -> Array:
        """Return the codes, by the windows' rows and columns. The root calls this once."""
        codes: Array
        with node.phase("distribute"):
            if self.from_farm:
                codes = await self.from_farm.receive()
            else:
                codes = await self.measure(node, await self.levels(node))
        self.ended = node.time
        return codes

    def _start_farm(self, system: System) -> Channel:
        """Start the workers and their dispatcher. Return the channel that will bring the codes."""
        root = system.machine.root
        areas = self._areas(len(system.machine.workers))
        farm = Farm(system, len(areas), self.measure)
        channel = system.channel(root, root, name="codes")

        async def dispatcher(node: Actor) -> None:
            levels = await self.levels(node)
            with node.phase("distribute"):
                answers = await farm.map(node, [(levels[area],) for area in areas])
                await channel.send(np.hstack(answers).reshape(self.shape))

        system.start(root, dispatcher, priority="high")
        return channel

    def _areas(self, workers: int) -> list[tuple[slice, slice]]:
        """Return each job's area: one window, or in a large image a run of them along a row."""
        windows_a_job = max(1, math.prod(self.shape) // (JOBS_A_WORKER * workers))
        column_bounds = [*self.columns[:-1:windows_a_job], self.columns[-1]]
        return [
            (slice(top, bottom), slice(left, right))
            for top, bottom in pairwise(self.rows)
            for left, right in pairwise(column_bounds)
        ]


def _overlap(found: Array, truth: Array) -> float:
    """Return the intersection over the union, which is 1 if both are empty."""
    either = (found | truth).sum()
    return float((found & truth).sum() / either) if either else 1.0
