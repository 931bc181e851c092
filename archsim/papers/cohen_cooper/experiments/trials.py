"""Run a shipped scenario with some keys changed, over seeds if its image is generated."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from archsim.counting import Array, Work
from archsim.engine import System
from archsim.hardware import Machine, load_machine
from archsim.plugins import SHIPPED
from archsim.scenario.jobs import Job, prepare
from archsim.scenario.scenarios import Scenario
from archsim.segmentation.scoring import boundary_distance, matched, pixel_error

SEEDS = 10
SCENARIOS = SHIPPED / "scenarios" / "experiments"

# Changes that several experiments make.
AFTER_HIERARCHY = {"name": "relaxation", "hierarchy": True}
FIG_10_PRIOR: dict[str, Any] = {"prior_a": -4.6, "prior_b": (2, 2, 0.3, 0.3)}


class Run(NamedTuple):
    job: Job
    outputs: Mapping[str, Any]
    work: Work

    @property
    def image(self) -> Array:
        return np.asarray(self.job.arguments["image"])

    @property
    def truth(self) -> Array:
        return np.asarray(self.job.inputs.values["truth"])

    @property
    def stages(self) -> list[str]:
        return [k for k, value in self.outputs.items() if np.ndim(value) == 2 and k != "labels"]

    def labels(self, stage: str = "labels") -> Array:
        """Classes that were found without supervision are numbered as in the truth."""
        found: Array = self.outputs[stage]
        return matched(found, self.truth) if self.job.keys["classes"] else found


class Trial(NamedTuple):
    scenario: str
    changes: dict[str, Any]  # keys of [workload], but for `fields`, which is one of [input]
    runs: list[Run]

    def error(self, stage: str = "labels") -> float:
        """Return the mean percentage of wrong pixels."""
        return 100 * float(np.mean([pixel_error(r.labels(stage), r.truth) for r in self.runs]))

    @property
    def distance(self) -> float:
        """The mean distance between the boundaries, which is infinite if any run found none."""
        return float(np.mean([boundary_distance(r.labels(), r.truth) for r in self.runs]))

    @property
    def blank(self) -> int:
        """How many runs found only one class."""
        return sum(int(np.ptp(run.labels()) == 0) for run in self.runs)

    def windows_right(self, side: int) -> tuple[int, int]:
        """Return how many of the first run's one-texture windows are right, and of how many."""
        run = self.runs[0]
        truth, labels = (
            each.reshape(len(each) // side, side, -1, side) for each in (run.truth, run.labels())
        )
        pure = np.ptp(truth, axis=(1, 3)) == 0
        return int((truth == labels).all(axis=(1, 3))[pure].sum()), int(pure.sum())


def trial(scenario: str, **changes: Any) -> Trial:
    return Trial(scenario, changes, _runs(scenario, tuple(sorted(changes.items()))))


def dotted(key: str) -> str:
    return f"input.{key}" if key == "fields" else f"workload.{key}"


@cache
def _runs(name: str, changes: tuple[tuple[str, Any], ...]) -> list[Run]:
    scenario = Scenario.load(SCENARIOS / f"{name}.toml")
    keys = {dotted(k): list(value) if isinstance(value, tuple) else value for k, value in changes}
    keys["machine"] = _machine(scenario.table["machine"]["model"])
    runs = []
    for seed in range(SEEDS if "generate" in scenario.table["input"] else 1):
        job = prepare(scenario.changed(keys | {"seed": seed}))
        system = System(job.machine, spans=None)
        runs.append(Run(job, job.simulate(system), system.record.work))
    return runs


@cache
def _machine(model: str) -> Machine:
    """One machine for every run prices each kernel once."""
    return load_machine(model)
