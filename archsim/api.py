"""Run, load and compare scenarios from Python."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from archsim.analysis.variants import Subject, run_variants
from archsim.errors import InputError
from archsim.hardware import Machine
from archsim.report.comparison import Comparison
from archsim.report.run import summary
from archsim.report.traces import Trace
from archsim.scenario import accounts
from archsim.scenario.grids import axes_of
from archsim.scenario.jobs import Progress, prepare, tables_of
from archsim.scenario.rerun import RERUN, rerun_files
from archsim.scenario.results import ASSEMBLY, DOCUMENT, Result, folder_of
from archsim.scenario.scenarios import Scenario, from_here, installed_scenarios, named_files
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
    """Simulate a scenario, and return its `Result`. Nothing is written until that is saved.

    `scenario` is a TOML file, a name from `archsim list`, a dict of the same keys, or a workload
    function. `machine` replaces its machine with a name, a file, a dict or a `Machine`, and
    `overrides` replaces any dotted keys. Other keywords are keys of `[workload]` or, if they are
    arrays, of `[input]`.

    `explain` also reruns it with free links and with faster processors. With `trace`, saving the
    result writes traces too. `progress` is called now and then with the simulated time.

    >>> import archsim
    >>> async def busy(node):
    ...     await node.spend(2000)
    >>> def workload(system):
    ...     system.start(0, busy)
    ...     system.run()
    >>> archsim.run(workload, "t800").seconds  # 2,000 cycles at 20 MHz
    0.0001
    >>> archsim.run("jacobi", overrides={"machine.nodes": 4}).processors
    4
    """
    job = prepare(as_scenario(scenario, machine, overrides, keys))
    result = job.run(explain=explain, progress=progress)
    result.attachments = rerun_files(job.scenario)
    result.input_files = job.scenario.files()
    if trace and (warning := attach_traces(result)):
        warnings.warn(warning, stacklevel=2)
    return result


def attach_traces(result: Result) -> str:
    """Add traces to a run that has just been made. Return a warning, if they are cut short."""
    assert result.record
    traced = Trace(result.record)
    result.attachments |= traced.files()
    return traced.warning


def attach_assembly(result: Result) -> str:
    """Add its machine code to a run that has just been made. Return a warning, if it had none."""
    assert result.record
    text = accounts.assembly(result.record)
    if not text:
        return f"There is no {ASSEMBLY}, since no kernel ran on a processor that has an isa."
    result.attachments[ASSEMBLY] = f"{text}\n".encode()
    return ""


def load(folder: str | Path) -> Result:
    """Read a saved `Result`, given its folder or its `result.json`. Nothing in it is executed.

    >>> import archsim
    >>> result = archsim.run("ping-pong")
    >>> result.save("saved")
    >>> archsim.load("saved").cycles == result.cycles
    True
    """
    result = Result.load(folder)
    try:
        summary(result)  # reads most keys, so a damaged file is found here and not later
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
    """Set up to 32 runs side by side, and return a `Comparison`. The first is the baseline.

    Each subject is a `Result`, a result's folder, or a scenario as `run` takes it. A scenario is
    run on each of `machines`, with every combination of the values that `vary` lists for its dotted
    keys. `overrides` and other keywords are as for `run`. `progress` is given each run's name.

    >>> import archsim
    >>> comparison = archsim.compare("jacobi", vary={"machine.nodes": [1, 4]})
    >>> [(run["name"], run["answer"]["identical"]) for run in comparison.runs]
    [('nodes=1', True), ('nodes=4', True)]
    """
    if isinstance(machines, str):
        machines = [machines]
    named = [_subject(subject, keys) for subject in subjects]
    inputs = named_files([machines, overrides, [axis.settings for axis in axes_of(vary)]])
    for _, subject in named:
        inputs |= subject.input_files if isinstance(subject, Result) else subject.files()
    return Comparison(run_variants(named, machines, vary, overrides, progress), inputs)


def _subject(given: Any, keys: Mapping[str, Any]) -> Subject:
    if isinstance(given, Result):
        return "", given
    if isinstance(given, str | Path) and _names_a_result(given):
        return folder_of(given).resolve().name, load(given)
    scenario = as_scenario(given, keys=keys)
    return scenario.name, scenario


def _names_a_result(given: str | Path) -> bool:
    """A folder that is not a scenario counts, so that loading it can say what it lacks."""
    folder = folder_of(given)
    if (folder / DOCUMENT).exists():
        return True
    is_scenario = (folder / RERUN).exists() or str(given) in installed_scenarios()
    return folder.is_dir() and not is_scenario


def as_scenario(
    given: Any, machine: Any = None, overrides: Mapping[str, Any] = {}, keys: Mapping[str, Any] = {}
) -> Scenario:
    """Return the scenario that the arguments of `run` describe."""
    if isinstance(given, Scenario):
        scenario = given
    elif isinstance(given, str | Path):
        scenario = Scenario.load(given)
    elif isinstance(given, Mapping):
        scenario = Scenario("scenario", dict(given))
    else:
        scenario = Scenario(given.__name__, {"workload": {"name": given}}, origin=given.__name__)

    changes = {} if machine is None else {"machine": from_here(machine)}
    for key, table in tables_of(keys, scenario.changed(from_here(dict(overrides)))).items():
        changes[f"{table}.{key}"] = from_here(keys[key])
    changes |= from_here(dict(overrides))
    changed = scenario.changed(changes)
    if any(key.startswith("machine.") for key in changes):
        return changed.without_keys_ruled_out([scenario], kept=changes)
    return changed
