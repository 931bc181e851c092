"""Check or run one point, and reduce its result to the cells of a row."""

import functools
import io
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from itertools import islice
from queue import SimpleQueue
from typing import Any, Literal, NamedTuple

from archsim import plugins
from archsim.engine import System
from archsim.errors import InputError, UnknownKeyError, located
from archsim.hardware import Machine, load_machine
from archsim.hardware.catalogue import BY_USER
from archsim.scenario import jobs
from archsim.scenario.accounts import code_counts
from archsim.scenario.grids import Row
from archsim.scenario.scenarios import Scenario
from archsim.scenario.scripts import unload
from archsim.scenario.summary import summarise
from archsim.sweeps.columns import OPERATIONS, PARTS, RESERVED, TOTALS, section_of
from archsim.sweeps.resuming import Hashes, is_users_module, watching_files, workload_name

MAX_PRINTED = 2000  # characters
MAX_MACHINES = 64  # that are cached, or whose assumptions are listed

Step = Literal["check", "run"]
Assumptions = dict[str, list[tuple[str, str, str]]]  # each key, value and note, by machine


class Outcome(NamedTuple):
    """What came of checking or running a point."""

    status: Literal["ok", "refused", "failed"]
    cells: Row  # the measures, or else the reason
    files: Hashes = {}  # those that it read
    written: Hashes = {}
    has_unknown_key: bool = False

    @classmethod
    def of_error(cls, error: BaseException, scenario: Scenario) -> "Outcome":
        """Return the outcome of a point that raised an exception."""
        if isinstance(error, InputError) and error.places[:1] == [scenario.origin]:
            del error.places[0]  # every row has the same one
        cells = {"reason": located(error)}
        if isinstance(error, InputError):
            return cls("refused", cells, has_unknown_key=isinstance(error, UnknownKeyError))
        return cls("failed", cells)


class Backend(NamedTuple):
    """A place where points run: this computer, or a cluster."""

    start: Callable[[int, Step], Future[Any]]
    finish: Callable[[Future[Any]], Outcome]  # is given a future that is done
    capacity: int  # how many points to have started at once

    def outcomes(self, step: Step, points: Iterable[int]) -> Iterator[tuple[int, Outcome]]:
        """Yield points as they end. A point is taken from `points` only when there is room."""
        waiting = iter(points)
        running: dict[Future[Any], int] = {}
        ended = SimpleQueue[Future[Any]]()

        def start_more() -> None:
            for point in islice(waiting, self.capacity - len(running)):
                future = self.start(point, step)
                running[future] = point
                future.add_done_callback(ended.put)

        start_more()
        while running:
            future = ended.get()
            point = running.pop(future)
            outcome = self.finish(future)
            start_more()  # first, so that no worker waits while the caller saves this point
            yield point, outcome


class MachineCache:
    """Builds each machine once, since reading its models is half the cost of a small point."""

    def __init__(self) -> None:
        self._built: dict[str, tuple[Machine, Hashes]] = {}

    def with_machine(self, scenario: Scenario) -> tuple[Scenario, Hashes]:
        """Return the scenario with a built machine in place of its table, and the files read."""
        table = scenario.table.get("machine")
        if isinstance(table, Machine | None):
            return scenario, {}
        name = repr(table)
        if name not in self._built:
            if len(self._built) == MAX_MACHINES:
                oldest = next(iter(self._built))
                del self._built[oldest]
            with watching_files() as opened:
                # The plan refuses a key that has no effect at any point.
                machine = load_machine(table, scenario.directory, allow_idle=True)
            self._built[name] = machine, opened.read
        machine, files = self._built[name]
        return replace(scenario, table=scenario.table | {"machine": machine}), dict(files)


class PointRunner:
    """Checks and runs points. It is for a worker process, since it unloads the user's modules."""

    def __init__(self) -> None:
        self._machines = MachineCache()
        self._kept_modules: set[str] = set()

    def attempt(self, scenario: Scenario, step: Step) -> Outcome:
        """Take one step at a point. Whatever it raises becomes its outcome."""
        name = workload_name(scenario)
        is_installed = isinstance(name, str) and name in plugins.registered(plugins.Hook.WORKLOADS)
        if isinstance(name, str) and not is_installed:
            # Each point imports the user's modules afresh, so that it is seen to read them.
            unload(filter(is_users_module, sys.modules.keys() - self._kept_modules))
            self._kept_modules = set(sys.modules)
        with redirect_stdout(io.StringIO()) as output, watching_files() as opened:
            try:
                scenario, models = self._machines.with_machine(scenario)
                cells = {}
                if step == "run":
                    cells = _measures(scenario)
                elif is_installed:
                    jobs.check(scenario)
                else:  # a user's workload may do more than lay itself out, so it is not called
                    jobs.prepare(scenario)
                outcome = Outcome("ok", cells, opened.read | models, opened.written)
            except BaseException as error:  # a workload may call sys.exit
                outcome = Outcome.of_error(error, scenario)
        if printed := output.getvalue().strip():
            outcome.cells["printed"] = printed[-MAX_PRINTED:]
        return outcome


def _measures(scenario: Scenario) -> Row:
    job = jobs.prepare(scenario)
    system = System(job.machine, spans=None)  # a row has no use for a timeline
    outputs = job.simulate(system)
    result = summarise(job, system.record, outputs)
    metrics = dict(result.metrics)
    scores = dict(result.answer)
    busiest, busy = system.record.busiest()
    share = busy / result.seconds if result.seconds and "bottleneck" not in metrics else None
    cells = {
        **{name: result[name] for name in TOTALS},
        "pixel_error": scores.pop("pixel_error"),
        **{name: result.operations[name] for name in OPERATIONS},
        "overflows": result.overflows,
        **code_counts([result.document]),
        **{name: result.parts[name]["count"] for name in PARTS},
        "mapping": result.workload["mapping"],
        "bottleneck": metrics.pop("bottleneck", busiest),
        "bottleneck_busy": metrics.pop("bottleneck_busy", share),
        "answer": scores.pop("sha256"),
    }
    for name, value in scores.items():
        if isinstance(value, int | float) and not isinstance(value, bool):
            cells[f"answer.{name}"] = value
    for name, value in metrics.items():
        cells[f"metrics.{name}" if section_of(name) in RESERVED else name] = value
    for name, phase in result.phases.items():
        cells[f"phases.{name}.seconds"] = phase["seconds"]
    return cells


def assumptions(scenarios: Iterable[Scenario]) -> Assumptions:
    """Return what the models of these scenarios' machines assume."""
    by_models = {_models(scenario.table.get("machine")): scenario for scenario in scenarios}
    found: Assumptions = {}
    for scenario in islice(by_models.values(), MAX_MACHINES):
        machine = scenario.table["machine"]
        with suppress(InputError):  # its file has changed since it ran, which a sweep reports
            if not isinstance(machine, Machine):
                machine = load_machine(machine, scenario.directory, allow_idle=True)
            found.setdefault(machine.name, []).extend(
                (figure.key, figure.value, figure.note)
                for figure in machine.figures
                if figure.basis == "assumption" and figure.note != BY_USER
            )
    return {name: list(dict.fromkeys(assumed)) for name, assumed in found.items()}


def _models(table: object, key: str = "model") -> str:
    """Return a text that tells apart machines built from different models."""
    if isinstance(table, Mapping):
        return "".join(_models(value, name) for name, value in table.items())
    name = str(getattr(table, "name", table))
    is_model = key == "model" or name.lower().endswith(".toml") or name in _part_names()
    return f"{key}={name};" if is_model else ""


@functools.cache
def _part_names() -> set[str]:
    return {*plugins.catalogue("models/processors"), *plugins.catalogue("models/links")}
