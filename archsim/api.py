"""Run, load and compare scenarios from Python."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from archsim.analysis.variants import Subject, run_variants
from archsim.errors import InputError
from archsim.hardware import Machine
from archsim.report.comparison import Comparison
from archsim.report.traces import Trace
from archsim.scenario.inputs import is_input_name
from archsim.scenario.jobs import Progress, prepare
from archsim.scenario.rerun import RERUN, rerun_files
from archsim.scenario.results import DOCUMENT, Result, folder_of
from archsim.scenario.scenarios import Scenario, from_here, installed_scenarios
from archsim.scenario.workloads import Workload

GivenScenario = str | Path | Mapping[str, Any] | Workload | Scenario
GivenMachine = str | Path | Mapping[str, Any] | Machine


def run(
    scenario: GivenScenario,
    machine: GivenMachine | None = None,
    *,
    overrides: Mapping[str, Any] = {},
    explain: bool = False,
    trace: bool = False,
    progress: Progress | None = None,
    **keys: Any,
) -> Result:
    """Simulate a scenario, given as a path, a shipped name, a dict or a workload function.

    `machine` replaces its machine, and `overrides` any dotted keys. Other keywords are keys of
    `[workload]` or, if they are arrays, of `[input]`. With `trace`, saving writes traces too.
    """
    job = prepare(as_scenario(scenario, machine, overrides, keys))
    result = job.run(explain=explain, progress=progress)
    result.attachments = rerun_files(job.scenario)
    if trace and result.record:
        traced = Trace(result.record)
        result.attachments |= traced.files()
        if traced.warning:
            warnings.warn(traced.warning, stacklevel=2)
    return result


def load(folder: str | Path) -> Result:
    """Read a saved result, given its folder or its `result.json`."""
    result = Result.load(folder)
    try:
        str(result)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{folder}: this result is incomplete or damaged: {error}") from None
    return result


def compare(
    *subjects: GivenScenario | Result,
    machines: Sequence[GivenMachine] = (),
    vary: Mapping[Any, Any] = {},
    overrides: Mapping[str, Any] = {},
    progress: Callable[[str], None] = lambda name: None,
    **keys: Any,
) -> Comparison:
    """Compare results, saved results, and scenarios on each machine with each value in `vary`.

    The first run is the baseline. `overrides` and other keywords are as for `run`.
    """
    named = [_subject(subject, keys) for subject in subjects]
    machines = [machines] if isinstance(machines, str) else machines
    return Comparison(run_variants(named, machines, vary, overrides, progress))


def _subject(given: Any, keys: Mapping[str, Any]) -> Subject:
    if isinstance(given, Result):
        return "", given
    if isinstance(given, str | Path):
        folder = folder_of(given)
        is_scenario = (folder / RERUN).exists() or str(given) in installed_scenarios()
        if folder.is_dir() and ((folder / DOCUMENT).exists() or not is_scenario):
            return folder.resolve().name, load(given)
    scenario = as_scenario(given, keys=keys)
    return scenario.name, scenario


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
        is_input = is_input_name(key) or isinstance(value, np.ndarray)
        changes[f"{'input' if is_input else 'workload'}.{key}"] = from_here(value)
    scenario: Scenario = given.changed(changes)
    return scenario.changed({key: from_here(value) for key, value in overrides.items()})
