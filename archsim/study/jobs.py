"""Check a scenario, and run it."""

import copy
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn

from pydantic import Field, field_validator

from archsim.counting import KernelError
from archsim.engine import DEFAULT_SPANS, System
from archsim.errors import InputError, SimulationError, located
from archsim.hardware import Machine, load_machine
from archsim.schema import Table, blaming, validated
from archsim.study.inputs import Inputs, load_inputs
from archsim.study.results import Result
from archsim.study.scenarios import Scenario
from archsim.study.scripts import check_syntax
from archsim.study.summary import summarise
from archsim.study.workloads import Workload, bind, load_workload, user_file

EXPLAINED_SPANS = 5_000_000
Progress = Callable[[float], None]  # is given the simulated time so far


class Outline(Table):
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
        result = summarise(self, system, self.simulate(system))
        if explain:
            others = {
                "free links": self.machine.with_free_links(),
                "processors twice as fast": self.machine.with_faster_processors(2),
            }
            for name, machine in others.items():
                self.simulate(other := System(machine, spans=None, progress=progress))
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
                cause = located(error).removeprefix("ValueError: ")
                raise InputError(f"{self.scenario.origin}: workload: {cause}") from error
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
        outline, machine, inputs = _read(scenario)
        keys = dict(outline.workload)
        name = keys.pop("name")
        workload = load_workload(name, scenario.directory)
        arguments, keys = bind(workload, keys, inputs.values, outline.seed)
    name = name if isinstance(name, str) else workload.__name__
    title = outline.title or scenario.name
    return Job(scenario, title, machine, inputs, name, workload, arguments, keys)


def check(scenario: Scenario) -> list[str]:
    """Refuse a bad scenario, running nothing. Return what could not be checked."""
    with blaming(scenario.origin):
        name = validated(Outline, scenario.table).workload["name"]
        if path := user_file(name, scenario.directory):
            outline, *_ = _read(scenario)
            with blaming("workload.name"):
                check_syntax(path, name.rpartition(":")[2])
            keys = [f"workload.{key}" for key in outline.workload if key != "name"]
            keys += [f"input.{key}" for key in outline.input]
            unchecked = [f"whether {path.name} takes {', '.join(keys)}"] if keys else []
            return [*unchecked, f"the kernels, actors and placement in {path.name}"]
    job = prepare(scenario)
    with suppress(_Checked):
        job.simulate(_Rehearsal(job.machine))
    return []


class _Checked(BaseException):
    pass


class _Rehearsal(System):
    """Lets a shipped workload lay itself out, which is where it refuses what it cannot do."""

    def run(self) -> NoReturn:
        raise _Checked


def _read(scenario: Scenario) -> tuple[Outline, Machine, Inputs]:
    outline = validated(Outline, scenario.table)
    machine = outline.machine
    if not isinstance(machine, Machine):
        machine = load_machine(machine, scenario.directory)
    return outline, machine, load_inputs(outline.input, scenario.directory, outline.seed)
