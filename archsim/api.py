"""Run, load and compare scenarios from Python."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from archsim.analysis.usage import Usage
from archsim.analysis.variants import Subject, run_variants
from archsim.errors import InputError
from archsim.hardware import Machine
from archsim.report import comparison, pages
from archsim.report import run as report
from archsim.report.finding import Finding, finding
from archsim.report.rerun import RERUN, rerun_files
from archsim.report.traces import Trace
from archsim.study import results
from archsim.study.folders import write_folder
from archsim.study.jobs import Progress, prepare
from archsim.study.scenarios import Scenario, from_here, shipped_scenarios
from archsim.study.workloads import INPUT_NAMES, Workload

GivenScenario = str | Path | Mapping[str, Any] | Workload | Scenario
GivenMachine = str | Path | Mapping[str, Any] | Machine


@dataclass(eq=False, repr=False)
class Result(results.Result):
    """Each key of `result.json` is an attribute. In a notebook, a result shows its report."""

    attachments: dict[str, bytes] = field(default_factory=dict)  # its scenario and its traces

    @property
    def finding(self) -> Finding:
        """What limits this run, and what to change."""
        return finding(Usage(self))

    def __str__(self) -> str:
        return report.summary(self)

    def report_files(self, *, png: bool = False) -> dict[str, bytes]:
        """Return the page, its figures and its tables, by file name."""
        return report.files(self, reruns=RERUN in self.attachments, with_png=png)

    def save(self, folder: str | Path, *, png: bool = False) -> None:
        """Write the result and its report. With `png`, figures are PNG as well as SVG."""
        write_folder(Path(folder), self.report_files(png=png) | self.attachments | self.files())

    def _repr_html_(self) -> str:
        return pages.framed(self.report_files()[report.PAGE])


class Comparison(comparison.Comparison):
    """Runs side by side. In a notebook, a comparison shows its report."""

    def save(self, folder: str | Path) -> None:
        write_folder(Path(folder), self.files())

    def _repr_html_(self) -> str:
        return pages.framed(self.files()[report.PAGE])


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
    result = Result(**vars(job.run(explain=explain, progress=progress)))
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
    if (rerun := folder_of(folder) / RERUN).is_file():
        result.attachments[RERUN] = rerun.read_bytes()
    return result


def folder_of(saved: str | Path) -> Path:
    return Path(saved).parent if Path(saved).name == results.DOCUMENT else Path(saved)


def compare(
    *subjects: GivenScenario | results.Result,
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
    if isinstance(given, results.Result):
        return "", given
    if isinstance(given, str | Path):
        folder = folder_of(given)
        is_scenario = (folder / RERUN).exists() or str(given) in shipped_scenarios()
        if folder.is_dir() and ((folder / results.DOCUMENT).exists() or not is_scenario):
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
        is_input = key in INPUT_NAMES or isinstance(value, np.ndarray)
        changes[f"{'input' if is_input else 'workload'}.{key}"] = from_here(value)
    scenario: Scenario = given.changed(changes)
    return scenario.changed({key: from_here(value) for key, value in overrides.items()})
