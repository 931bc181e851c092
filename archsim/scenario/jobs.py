"""Check a scenario, and run it."""

import copy
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from pydantic import Field, field_validator

from archsim.counting import KernelError
from archsim.engine import DEFAULT_SPANS, System
from archsim.errors import InputError, SimulationError, blaming, located, users_line
from archsim.hardware import Machine, load_machine
from archsim.scenario.inputs import Inputs, check_inputs, load_inputs, readers_of
from archsim.scenario.results import Result
from archsim.scenario.scenarios import Scenario
from archsim.scenario.scripts import check_syntax
from archsim.scenario.summary import summarise
from archsim.scenario.workloads import (
    Workload,
    annotated_readers,
    bind,
    check_input_names,
    load_workload,
    may_have_readers,
    user_file,
)
from archsim.schema import Schema, validated

EXPLAINED_SPANS = 5_000_000
Progress = Callable[[float], None]  # is given the simulated time so far


class Outline(Schema):
    """The top-level keys of a scenario. Each table is checked by whatever reads it."""

    title: str = ""
    seed: int = Field(0, ge=0, lt=2**32)
    machine: Any
    workload: dict[str, Any]
    input: dict[str, Any] = {}
    sweep: dict[str, Any] = {}

    @field_validator("workload", mode="before")
    @classmethod
    def _named(cls, given: Any) -> Any:
        table = given if isinstance(given, dict) else {"name": given}
        if not (isinstance(table.get("name"), str) or callable(table.get("name"))):
            raise ValueError('it needs a name, such as "hierarchical" or "my_file.py:function"')
        return table


@dataclass(frozen=True)
class Job:
    """A scenario with its files read and its keys checked."""

    scenario: Scenario
    title: str
    machine: Machine
    inputs: Inputs
    name: str
    workload: Workload
    arguments: dict[str, Any]
    keys: dict[str, Any]

    def run(self, *, explain: bool = False, progress: Progress | None = None) -> Result:
        """Simulate. With `explain`, keep a long run's critical path and rerun it two other ways."""
        spans = EXPLAINED_SPANS if explain else DEFAULT_SPANS
        system = System(self.machine, spans=spans, progress=progress)
        outputs = self.simulate(system)
        result = summarise(self, system.record, outputs)
        if explain:
            others = {
                "free links": self.machine.with_free_links(),
                "processors twice as fast": self.machine.with_faster_processors(2),
            }
            for name, machine in others.items():
                other = System(machine, spans=None, progress=progress)
                self.simulate(other)
                result.document.setdefault("what_if", {})[name] = {"seconds": other.record.seconds}
        return result

    def simulate(self, system: System) -> Mapping[str, Any]:
        """Call the workload on copies of its inputs, and return what it returns."""
        try:
            with blaming(self.scenario.origin):
                outputs = self.workload(system, **copy.deepcopy(self.arguments))
        except (InputError, SimulationError):
            raise
        except Exception as error:
            if isinstance(error, ValueError | KernelError) and not system.started:
                is_plain = type(error) is ValueError  # whose name would add nothing
                cause = f"{error}{users_line(error)}" if is_plain else located(error)
                with blaming(self.scenario.origin):
                    raise InputError(cause, "workload") from error
            raise SimulationError(f"workload {self.name} failed: {located(error)}") from error
        if not system.started:
            raise SimulationError(f"workload {self.name} returned without calling system.run()")
        if not isinstance(outputs, Mapping | None):
            raise SimulationError(
                f"workload {self.name} should return a dict of arrays and metrics"
            )
        return outputs or {}


def prepare(scenario: Scenario) -> Job:
    """Read and check all that a scenario names. A user's workload file is executed."""
    with blaming(scenario.origin):
        outline = validated(Outline, scenario.table)
        machine = _machine(outline, scenario)
        keys = dict(outline.workload)
        name = keys.pop("name")
        workload = load_workload(name, scenario.directory)
        annotated = annotated_readers(workload)
        readers = readers_of(outline.input, annotated)
        extras = {key for each in (annotated | readers).values() for key in each.extras}
        check_input_names(workload, outline.input.keys(), extras)
        inputs = load_inputs(outline.input, readers, scenario.directory, outline.seed)
        binding = bind(workload, keys, inputs.values, outline.seed, extras)
    return Job(
        scenario=scenario,
        title=outline.title or scenario.name,
        machine=machine,
        inputs=inputs,
        name=name if isinstance(name, str) else workload.__name__,
        workload=workload,
        arguments=binding.arguments,
        keys=binding.keys,
    )


def check(scenario: Scenario) -> list[str]:
    """Refuse a bad scenario, running nothing. Return what could not be checked."""
    with blaming(scenario.origin):
        outline = validated(Outline, scenario.table)
        if path := user_file(outline.workload["name"], scenario.directory):
            return _check_without_executing(scenario, outline, path)
    job = prepare(scenario)
    with suppress(_Checked):
        job.simulate(_DryRun(job.machine))
    return []


def _check_without_executing(scenario: Scenario, outline: Outline, path: Path) -> list[str]:
    _machine(outline, scenario)
    with blaming("workload.name"):
        check_syntax(path, outline.workload["name"].rpartition(":")[2])
    unread = check_inputs(
        outline.input, scenario.directory, outline.seed, may_have_readers=may_have_readers(path)
    )
    keys = [f"workload.{key}" for key in outline.workload if key != "name"]
    keys += [f"input.{key}" for key in outline.input]
    unchecked = [f"whether {path.name} takes {', '.join(keys)}"] if keys else []
    unchecked += [f"the value of input.{key}, which a reader may convert" for key in unread]
    return [*unchecked, f"the kernels, actors and placement in {path.name}"]


class _Checked(BaseException):
    """Ends a dry run. It is not an Exception, so that no workload can catch it by accident."""


class _DryRun(System):
    """Lets an installed workload lay itself out, which is where it refuses what it cannot do."""

    def run(self) -> NoReturn:
        raise _Checked


def _machine(outline: Outline, scenario: Scenario) -> Machine:
    if isinstance(outline.machine, Machine):
        return outline.machine
    return load_machine(outline.machine, scenario.directory)
