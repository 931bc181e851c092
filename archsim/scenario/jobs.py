"""Check a scenario, and run it."""

import copy
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from pydantic import Field, field_validator

from archsim.counting import FLOAT64, FixedPoint, Format, KernelError
from archsim.engine import DEFAULT_SPANS, Record, System
from archsim.errors import InputError, SimulationError, blaming, located, users_line
from archsim.hardware import Machine, Processor, load_machine
from archsim.scenario.inputs import ARRAYS, Inputs, load_inputs, reader_of
from archsim.scenario.results import Result
from archsim.scenario.scenarios import Scenario
from archsim.scenario.scripts import check_syntax
from archsim.scenario.signatures import UNKNOWN, declared_annotations
from archsim.scenario.summary import summarise
from archsim.scenario.values import digest
from archsim.scenario.workloads import (
    Workload,
    annotations_of,
    bind,
    check_input_names,
    input_keys,
    load_workload,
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
            self._check_repeats(system.record, outputs, progress)
        return result

    def _check_repeats(
        self, first: Record, outputs: Mapping[str, Any], progress: Progress | None
    ) -> None:
        """Refuse a workload that runs differently again, since its reruns had other data.

        The reruns cannot show this themselves: on another machine, even the answer may change.
        """
        again = System(self.machine, spans=None, progress=progress)
        outputs_again = self.simulate(again)
        if _outcome(again.record, outputs_again) != _outcome(first, outputs):
            with blaming(self.scenario.origin):
                raise InputError(
                    "it ran differently a second time on the same machine, so reruns cannot "
                    "explain it: draw random numbers from a generator that the workload makes "
                    "from its `seed` parameter, and keep no state between calls",
                    "workload",
                )

    def simulate(self, system: System) -> Mapping[str, Any]:
        """Call the workload on copies of its inputs, and return what it returns."""
        try:
            with blaming(self.scenario.origin):
                outputs = self.workload(system, **copy.deepcopy(self.arguments))
        except InputError:
            raise
        except SimulationError as error:
            if advice := _rounding_advice(error.__cause__, system.machine):
                raise SimulationError(f"{error}{advice}") from error.__cause__
            raise
        except Exception as error:
            if isinstance(error, ValueError | KernelError) and not system.started:
                is_plain = type(error) is ValueError  # whose name would add nothing
                cause = f"{error}{users_line(error)}" if is_plain else located(error)
                with blaming(self.scenario.origin):
                    raise InputError(cause, "workload") from error
            cause = located(error) + _rounding_advice(error, system.machine)
            raise SimulationError(f"workload {self.name} failed: {cause}") from error
        if not system.started:
            raise SimulationError(f"workload {self.name} returned without calling system.run()")
        if not isinstance(outputs, Mapping | None):
            raise SimulationError(
                f"workload {self.name} should return a dict of arrays and metrics"
            )
        return outputs or {}


def _rounding_advice(error: BaseException | None, machine: Machine) -> str:
    """Return a further line for an error that a narrow format can cause, if the machine has one."""
    formats = {part.rounding for part in machine.models if isinstance(part, Processor)} - {FLOAT64}
    if not formats or not (isinstance(error, ArithmeticError) or type(error) is ValueError):
        return ""
    ranges = "; ".join(sorted(map(_range_of, formats)))
    return (
        f"\n  The number format may be the cause: {ranges}. A smaller number can become 0, and a "
        "larger one overflows. Try float64, or a format with more range."
    )


def _range_of(format: Format) -> str:
    if isinstance(format, FixedPoint):
        smallest = 2.0**-format.fraction
    else:
        smallest = 2.0 ** (2 - format.max_exponent - format.significand)  # the least subnormal
    return f"{format.name} holds magnitudes from {smallest:.2g} to {format.largest:.5g}"


def _outcome(record: Record, outputs: Mapping[str, Any]) -> tuple[object, ...]:
    """Return what two like runs share. Metrics are left out, since one may time the host."""
    arrays = {name: value for name, value in outputs.items() if not np.isscalar(value)}
    return record.ticks, record.work.operations, record.link_bytes, digest(arrays)


def prepare(scenario: Scenario) -> Job:
    """Read and check all that a scenario names. A user's workload file is executed."""
    with blaming(scenario.origin):
        outline = validated(Outline, scenario.table)
        machine = _machine(outline, scenario)
        keys = dict(outline.workload)
        name = keys.pop("name")
        workload = load_workload(name, scenario.directory)
        check_input_names(workload, outline.input.keys())
        annotations = annotations_of(workload)
        inputs = load_inputs(outline.input, annotations, scenario.directory, outline.seed)
        binding = bind(workload, keys, inputs.values, outline.seed)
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


def tables_of(keywords: Mapping[str, Any], scenario: Scenario) -> dict[str, str]:
    """Say whether each keyword of `archsim.run` is a key of "input" or of "workload".

    An array is an input, and a key that the scenario has stays in its table. The workload's
    parameters settle the rest, for which a user's file is executed.
    """
    workload = scenario.table.get("workload")
    workload = workload if isinstance(workload, Mapping) else {"name": workload}
    given = scenario.table.get("input")
    inputs = set(given) if isinstance(given, Mapping) else set()
    inputs |= {key for key, value in keywords.items() if isinstance(value, np.ndarray)}
    name = keywords.get("name", workload.get("name"))
    if keywords.keys() - inputs - workload.keys() and (isinstance(name, str) or callable(name)):
        with blaming(scenario.origin):
            inputs |= input_keys(load_workload(name, scenario.directory))
    return {key: "input" if key in inputs else "workload" for key in keywords}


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
    function = outline.workload["name"].rpartition(":")[2]
    with blaming("workload.name"):
        check_syntax(path, function)
    annotations = declared_annotations(path, function)
    if annotations is None:
        annotations = dict.fromkeys(outline.input, UNKNOWN)
    unread = _unreadable(outline.input, annotations)
    readable = {key: value for key, value in outline.input.items() if key not in unread}
    load_inputs(readable, annotations, scenario.directory, outline.seed)
    keys = [f"workload.{key}" for key in outline.workload if key != "name"]
    keys += [f"input.{key}" for key in outline.input]
    unchecked = [f"whether {path.name} takes {', '.join(keys)}"] if keys else []
    unchecked += [f"the value of input.{key}, which a reader may convert" for key in unread]
    return [*unchecked, f"the kernels, actors and placement in {path.name}"]


def _unreadable(table: Mapping[str, Any], annotations: Mapping[str, Any]) -> list[str]:
    """Return the keys whose reader is unknown, and those that might share a reader with them."""
    unknown = {key for key in table if annotations.get(key) is UNKNOWN}
    if not unknown:
        return []
    return [key for key in table if key in unknown or reader_of(key, annotations) is not ARRAYS]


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
