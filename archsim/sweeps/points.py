"""Check or run one point, and reduce its result to a row."""

import io
from contextlib import redirect_stdout
from typing import Any, Literal, NamedTuple

from archsim import plugins
from archsim.engine import System
from archsim.errors import InputError, located
from archsim.plugins import Hook
from archsim.scenario import jobs
from archsim.scenario.grids import Row
from archsim.scenario.scenarios import Scenario
from archsim.scenario.summary import summarise
from archsim.sweeps.machines import Machines
from archsim.sweeps.plans import DESIGN, SECTIONS
from archsim.sweeps.provenance import Hashes, forget_users_modules, watching

TOTALS = ("seconds", "cycles", "processors", "messages", "link_bytes", "cost", "watts", "joules")
OPERATIONS = ("mul", "add", "div")
PARTS = ("multipliers", "adders", "wires", "memory_mib")
FIGURES = (*TOTALS, "pixel_error", *OPERATIONS, *PARTS, "mapping", "bottleneck", "bottleneck_busy")
NOTES = ("answer", "printed", "reason")
RESERVED = {*FIGURES, *NOTES, *SECTIONS, DESIGN, "status", "replicates", "phases", "metrics"}
MAX_PRINTED = 2000

Step = Literal["check", "run"]


class Outcome(NamedTuple):
    status: Literal["ok", "refused", "failed"]
    cells: Row  # the figures, or else the reason
    files: Hashes = {}


def _workload_name(scenario: Scenario) -> Any:
    given = scenario.table.get("workload")
    return given.get("name") if isinstance(given, dict) else given


def attempt(scenario: Scenario, step: Step, machines: Machines) -> Outcome:
    """Take a step at one point. This is for a worker process: it unloads the user's modules."""
    name = _workload_name(scenario)
    if isinstance(name, str) and name not in plugins.registered(Hook.WORKLOADS):
        forget_users_modules()
    with redirect_stdout(io.StringIO()) as output, watching() as files:
        try:
            scenario, models = machines.built(scenario)
            files |= models
            if step == "check":
                # Only a shipped workload is sure to do nothing else while it lays itself out.
                (jobs.check if name in plugins.registered(Hook.WORKLOADS) else jobs.prepare)(
                    scenario
                )
            outcome = Outcome("ok", _figures(scenario) if step == "run" else {}, files)
        except BaseException as error:  # a workload may call sys.exit
            outcome = setback(error, scenario)
    if printed := output.getvalue().strip():
        outcome.cells["printed"] = printed[-MAX_PRINTED:]
    return outcome


def setback(error: BaseException, scenario: Scenario) -> Outcome:
    reason = located(error).removeprefix(f"{scenario.origin}: ")
    return Outcome("refused" if isinstance(error, InputError) else "failed", {"reason": reason})


def _figures(scenario: Scenario) -> Row:
    job = jobs.prepare(scenario)
    system = System(job.machine, spans=None)  # a row has no use for a timeline
    result = summarise(job, system, job.simulate(system))
    metrics = dict(result.metrics)
    busiest, busy = system.record.busiest()
    share = busy / result.seconds if result.seconds and "bottleneck" not in metrics else None
    figures = {
        **{name: result[name] for name in TOTALS},
        "pixel_error": result.answer["pixel_error"],
        **{name: result.operations[name] for name in OPERATIONS},
        **{name: result.parts[name]["count"] for name in PARTS},
        "mapping": result.workload["mapping"],
        "bottleneck": metrics.pop("bottleneck", busiest),
        "bottleneck_busy": metrics.pop("bottleneck_busy", share),
        "answer": result.answer["sha256"],
    }
    for name, value in metrics.items():
        figures[f"metrics.{name}" if name.split(".")[0] in RESERVED else name] = value
    return figures | {f"phases.{name}.seconds": p["seconds"] for name, p in result.phases.items()}
