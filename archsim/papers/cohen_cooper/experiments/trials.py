"""Run a shipped scenario with some keys changed, once for each seed if its image is generated."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from archsim.counting import Array, Work
from archsim.engine import System
from archsim.hardware import Machine, load_machine
from archsim.papers.studies import Progress
from archsim.scenario.jobs import Job, prepare
from archsim.scenario.scenarios import Scenario
from archsim.segmentation.scoring import boundary_distance, matched, pixel_error

SEEDS = 10
FINAL = "labels"  # the output that holds the labels after the last stage

# Changes that several experiments make.
RELAX_AFTER_HIERARCHY = {"name": "relaxation", "hierarchy": True}
FIG_10_PRIOR: dict[str, Any] = {"prior_a": -4.6, "prior_b": (2, 2, 0.3, 0.3)}


class Segmentation(NamedTuple):
    """One image as a scenario segmented it, and the work that this took."""

    job: Job
    outputs: Mapping[str, Any]
    work: Work

    @property
    def image(self) -> Array:
        """The image that was segmented."""
        return np.asarray(self.job.arguments["image"])

    @property
    def truth(self) -> Array:
        """The true labels."""
        return np.asarray(self.job.inputs.values["truth"])

    @property
    def stages(self) -> list[str]:
        """The names of the outputs that hold the labels after each stage."""
        maps = [name for name, output in self.outputs.items() if np.ndim(output) == 2]
        return [name for name in maps if name != FINAL]

    def labels(self, stage: str = FINAL) -> Array:
        """Return a stage's labels. Classes that were learned are renumbered to match the truth."""
        found: Array = self.outputs[stage]
        return matched(found, self.truth) if self.job.keys["classes"] else found


class Trial(NamedTuple):
    """A scenario with some keys changed, and its segmentation for each seed."""

    scenario: str
    changes: dict[str, Any]  # keys of [workload], but for `fields`, which is one of [input]
    segmentations: list[Segmentation]

    @property
    def first(self) -> Segmentation:
        """The segmentation for seed 0, which is the one that the pictures show."""
        return self.segmentations[0]

    def error(self, stage: str = FINAL) -> float:
        """Return the mean percentage of pixels that are wrong after a stage."""
        errors = [pixel_error(each.labels(stage), each.truth) for each in self.segmentations]
        return 100 * float(np.mean(errors))

    @property
    def distance(self) -> float:
        """The mean distance from the true boundary, which is infinite if any seed found none."""
        distances = [boundary_distance(each.labels(), each.truth) for each in self.segmentations]
        return float(np.mean(distances))

    @property
    def blank(self) -> int:
        """How many seeds found only one class."""
        return sum(int(np.ptp(each.labels()) == 0) for each in self.segmentations)

    @property
    def passes(self) -> list[int]:
        """The passes of relaxation that each seed took."""
        return [each.outputs["passes"] for each in self.segmentations]

    @property
    def multiplications(self) -> float:
        """The mean number of multiplications for a seed."""
        return float(np.mean([each.work.mul for each in self.segmentations]))

    def windows_right(self, side: int) -> tuple[int, int]:
        """Return how many of seed 0's windows of one texture are wholly right, and of how many."""
        truth = _windows(self.first.truth, side)
        labels = _windows(self.first.labels(), side)
        one_texture = np.ptp(truth, axis=1) == 0
        right = (truth == labels).all(axis=1)
        return int((right & one_texture).sum()), int(one_texture.sum())


def trial(scenario: str, **changes: Any) -> Trial:
    """Run a shipped scenario with other values for some keys. The same trial is run only once."""
    return Trial(scenario, changes, _segmentations(scenario, tuple(sorted(changes.items()))))


RunTrial = Callable[..., Trial]  # takes the arguments of `trial`


def reporting(progress: Progress) -> RunTrial:
    """Return a function like `trial` that first tells `progress` of each trial."""

    def run(scenario: str, **changes: Any) -> Trial:
        progress(" ".join([scenario, *(f"{key}={value}" for key, value in changes.items())]))
        return trial(scenario, **changes)

    return run


def dotted_key(key: str) -> str:
    """Return the scenario's dotted key for one of a trial's changes."""
    return f"input.{key}" if key == "fields" else f"workload.{key}"


@cache
def _segmentations(name: str, changes: tuple[tuple[str, Any], ...]) -> list[Segmentation]:
    scenario = Scenario.installed(name)
    overrides: dict[str, Any] = {"machine": _machine(scenario.table["machine"]["model"])}
    for key, value in changes:
        overrides[dotted_key(key)] = list(value) if isinstance(value, tuple) else value
    seeds = SEEDS if "generate" in scenario.table["input"] else 1
    segmentations = []
    for seed in range(seeds):
        # A whole result would add a timeline and a summary to hundreds of runs that need neither.
        job = prepare(scenario.changed(overrides | {"seed": seed}))
        system = System(job.machine, spans=None)
        outputs = job.simulate(system)
        segmentations.append(Segmentation(job, outputs, system.record.work))
    return segmentations


@cache
def _machine(model: str) -> Machine:
    """Share one machine among the runs, so that each kernel is priced once."""
    return load_machine(model)


def _windows(labels: Array, side: int) -> Array:
    """Return a row for each square window of a map, holding that window's labels."""
    rows, columns = labels.shape
    tiled = labels.reshape(rows // side, side, columns // side, side)
    return tiled.swapaxes(1, 2).reshape(-1, side * side)
