"""Find the built-up land in an aerial image: statistics of windows, and then a mesh on them."""

from functools import partial
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from archsim.counting import Array
from archsim.engine import Actor, Channel, Farm, Job, System
from archsim.errors import InputError
from archsim.papers.ducksbury.mappings import Division, Mapping, Problem, mapped
from archsim.papers.layouts import chosen_mapping
from archsim.segmentation import mesh
from archsim.segmentation.inputs import Picture
from archsim.segmentation.mesh.arrays import model_arrays
from archsim.segmentation.urban import regions, start, window_bounds, window_codes

JOBS_A_WORKER = 64  # with so many, the last to finish keeps the others waiting very little


def urban(
    system: System,
    image: Picture,
    method: mesh.Method,
    division: Division,
    truth: Array | None = None,
    states: int = 4,
    window: int = 16,
    mapping: Mapping | Literal["farm"] | None = None,
    statistics: Literal["serial", "farm"] | None = None,
) -> dict[str, Any]:
    """Ducksbury's location of built-up land: serial, strips, tiles, wavefront, farm.

    `mapping` is the mesh's. "farm" is short for farmed statistics and the mesh's default.
    """
    if (mapping, statistics) == ("farm", "serial"):
        raise InputError('workload.statistics: these are what mapping = "farm" farms out')
    natural = "serial" if chosen_mapping(system, mapping, "farm") == "serial" else "farm"
    codes = Statistics(system, mesh.quantise(image), window, method.form, statistics or natural)
    problem = Problem(codes.shape, states, method, codes, partial(start, states=states))
    answer, metrics = mapped(system, problem, None if mapping == "farm" else mapping, division)
    found = regions(answer.levels, answer.labels, image.shape, window)
    outputs = {
        "labels": found.urban,
        "labels_are_ordered": True,
        "grades": found.grades,
        "contours": found.contours > 0,
        "outline": found.outline > 0,
        "codes": answer.levels,
        **metrics,
        "mapping": mapping or metrics["mapping"],
        "statistics": statistics or natural,
        "statistics_seconds": codes.ended,
        "mesh_seconds": system.record.seconds - codes.ended,
        "urban_share": found.urban.mean(),
    }
    if truth is not None:
        outputs["intersection_over_union"] = _overlap(found.urban > 0, truth > 0)
    return outputs | model_arrays(answer.models)


class Statistics:
    """Awaiting a call on the root gives the windows' codes, from there or from a farm."""

    def __init__(
        self, system: System, levels: Array, window: int, form: mesh.Form, layout: str
    ) -> None:
        self.levels, self.measure = levels, partial(window_codes, window=window, form=form)
        self.rows, self.columns = window_bounds(levels.shape, window)
        self.shape = len(self.rows) - 1, len(self.columns) - 1
        self.farmed: Channel | None = None
        self.ended = 0.0
        if layout == "farm":
            root, jobs = system.machine.root, self._jobs(len(system.machine.workers))
            farm = Farm(system, len(jobs), self.measure)
            self.farmed = system.channel(root, root, name="codes")
            system.start(
                root, self._dispatch, farm, jobs, self.farmed, name="dispatcher", priority="high"
            )

    async def __call__(self, node: Actor) -> Array:
        with node.phase("distribute"):
            codes: Array = await (
                self.farmed.receive() if self.farmed else self.measure(node, self.levels)
            )
        self.ended = node.time
        return codes

    def _jobs(self, workers: int) -> list[Job]:
        """A job is one window, or in a large image a run of them along a row."""
        run = max(1, self.shape[0] * self.shape[1] // (JOBS_A_WORKER * workers))
        spans = list(pairwise([*self.columns[:-1:run], self.columns[-1]]))
        return [(self.levels[a:b, c:d],) for a, b in pairwise(self.rows) for c, d in spans]

    async def _dispatch(self, node: Actor, farm: Farm, jobs: list[Job], codes: Channel) -> None:
        with node.phase("distribute"):
            await codes.send(np.hstack(await farm.map(node, jobs)).reshape(self.shape))


def _overlap(found: Array, truth: Array) -> float:
    """Return the intersection over the union, which is 1 if both are empty."""
    either = (found | truth).sum()
    return float((found & truth).sum() / either) if either else 1.0
