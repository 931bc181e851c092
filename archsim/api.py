"""Run scenarios from Python."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from archsim.hardware import Machine
from archsim.study import results
from archsim.study.folders import write_folder
from archsim.study.jobs import Progress, prepare
from archsim.study.scenarios import Scenario, from_here
from archsim.study.workloads import INPUT_NAMES, Workload


class Result(results.Result):
    """Each key of `result.json` is an attribute. In a notebook, a result shows its report."""

    def save(self, folder: str | Path) -> None:
        """Write the result and its report."""
        write_folder(Path(folder), self.files())


def run(
    scenario: str | Path | Mapping[str, Any] | Workload | Scenario,
    machine: str | Path | Mapping[str, Any] | Machine | None = None,
    *,
    overrides: Mapping[str, Any] = {},
    explain: bool = False,
    progress: Progress | None = None,
    **keys: Any,
) -> Result:
    """Simulate a scenario, given as a path, a shipped name, a dict or a workload function.

    `machine` replaces its machine, and `overrides` any dotted keys. Other keywords are keys of
    `[workload]` or, if they are arrays, of `[input]`.
    """
    job = prepare(as_scenario(scenario, machine, overrides, keys))
    return Result(**vars(job.run(explain=explain, progress=progress)))


def as_scenario(
    given: Any, machine: Any = None, overrides: Mapping[str, Any] = {}, keys: Mapping[str, Any] = {}
) -> Scenario:
    if isinstance(given, str | Path):
        given = Scenario.load(given)
    elif isinstance(given, Mapping):
        given = Scenario("scenario", dict(given))
    elif not isinstance(given, Scenario):
        given = Scenario(given.__name__, {"workload": {"name": given}}, origin=given.__name__)
    changes = {"machine": from_here(machine)} if machine is not None else {}
    for key, value in keys.items():
        is_input = key in INPUT_NAMES or isinstance(value, np.ndarray)
        changes[f"{'input' if is_input else 'workload'}.{key}"] = from_here(value)
    scenario: Scenario = given.changed(changes)
    return scenario.changed({key: from_here(value) for key, value in overrides.items()})
