"""Run a sweep: check its points, run those that have no saved result, and gather the rows."""

import random
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from archsim.api import GivenMachine, GivenScenario, as_scenario
from archsim.errors import InputError
from archsim.scenario.folders import Output
from archsim.scenario.grids import SEED
from archsim.scenario.jobs import tables_of
from archsim.scenario.scenarios import Scenario, from_here, named_files
from archsim.sweeps import pool, report
from archsim.sweeps.cluster import cluster
from archsim.sweeps.columns import DESIGN, tabulated
from archsim.sweeps.plans import Plan, make_plan
from archsim.sweeps.points import Backend, Outcome, assumptions
from archsim.sweeps.results import Sweep
from archsim.sweeps.resuming import Checkpoint
from archsim.sweeps.search import Question, Texts

MAX_JOBS = 1024
MAX_REFUSALS = 64  # for one reason, after which a value is taken to be at fault

_Value = tuple[str, Any]  # a key, and its cell
_COMMON: _Value = ("", None)  # stands for what all points have, so a misspelt key is soon refused


def sweep(
    scenario: GivenScenario,
    vary: Mapping[Any, Any] = {},
    *,
    designs: Sequence[Mapping[str, Any]] = (),
    machine: GivenMachine | None = None,
    overrides: Mapping[str, Any] = {},
    require: Texts = (),
    minimise: str | None = None,
    maximise: str | None = None,
    pareto: Texts = (),
    plot: Texts = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
    progress: Callable[[int, int], None] | None = None,
    **keys: Any,
) -> Sweep:
    """Simulate a scenario at every point of a grid, and return a `Sweep`.

    `vary` maps each dotted key, or tuple of keys that vary together, to its values. Each of the
    `designs` is a dict of keys that is crossed with that grid. `scenario`, `machine`, `overrides`
    and other keywords are as for `run`, and hold at every point.

    `require` gives conditions such as `"seconds<=40ms"`, and `minimise` or `maximise` the column by
    which the best design is chosen. `pareto` and `plot` name the columns that the report draws.

    Points run in `jobs` processes, by default one a core, or on the dask cluster at `scheduler`.
    With `out`, each point is saved in that folder as it ends and is not run again, and the report
    is written there. `progress` is called with the number of points that are done, and the total.

    >>> import archsim
    >>> clocks = {"machine.processor.clock": ["20 MHz", "30 MHz"]}
    >>> sweep = archsim.sweep("ping-pong", clocks)
    >>> [row["status"] for row in sweep.rows]
    ['ok', 'ok']
    >>> sweep.name(sweep.best)
    'machine.processor.clock=30 MHz'
    """
    minimise = keys.pop("minimize", minimise)
    maximise = keys.pop("maximize", maximise)
    given = as_scenario(scenario, machine, overrides, keys)
    plan = make_plan(given, vary, designs, _fixed_keys(given, machine, overrides, keys))
    question = plan.question.updated(
        require=require, minimise=minimise, maximise=maximise, pareto=pareto, plot=plot
    )
    if jobs is not None and not 1 <= jobs <= MAX_JOBS:
        raise InputError(f"should be from 1 to {MAX_JOBS:,}, not {jobs}", "jobs")

    total = len(plan.points)
    outcomes: dict[int, Outcome] = {}
    checkpoint = None
    if out is not None:
        Output(Path(out), "sweep", report.FILE_NAMES, _input_files(plan)).check()
        checkpoint = Checkpoint(Path(out), map(plan.scenario, range(total)))
        for point, saved in checkpoint.load().items():
            outcomes[point] = Outcome("ok", saved.cells, saved.files)
    reused = len(outcomes)
    missing = [point for point in range(total) if point not in outcomes]
    if progress:
        progress(reused, total)
    if missing:
        if scheduler is None:
            place = pool.local(plan, min(jobs or pool.cores(), len(missing)))
        else:
            place = cluster(plan, scheduler, jobs)
        with place as backend:
            check_values(plan, backend, finished=outcomes)
            spelling_is_checked = False
            for point, outcome in backend.outcomes("run", missing):
                outcomes[point] = outcome
                if checkpoint and outcome.status == "ok":  # the cause of a failure may pass
                    checkpoint.save(point, outcome.cells, outcome.files, outcome.written)
                if outcome.status == "ok" and not spelling_is_checked:
                    cells = [setting.cells for setting in plan.points]
                    cells += [each.cells for each in outcomes.values()]
                    question.check_spelling({"replicates"}.union(*cells))
                    spelling_is_checked = True
                if progress:
                    progress(len(outcomes), total)

    result = _gathered(plan, [outcomes[point] for point in range(total)], question, reused)
    if out is not None:
        result.save(out)
    return result


def _fixed_keys(
    scenario: Scenario,
    machine: GivenMachine | None,
    overrides: Mapping[str, Any],
    keys: Mapping[str, Any],
) -> dict[str, Any]:
    """Return all that the caller has set, by dotted key."""
    fixed = {f"{table}.{key}": keys[key] for key, table in tables_of(keys, scenario).items()}
    if machine is not None:
        fixed["machine"] = machine
    return {key: from_here(value) for key, value in {**fixed, **overrides}.items()}


def _input_files(plan: Plan) -> set[Path]:
    values = {id(value): value for point in plan.points for value in point.changes.values()}
    return plan.base.files() | named_files([plan.fixed, *values.values()], plan.base.directory)


def _gathered(plan: Plan, outcomes: list[Outcome], question: Question, reused: int) -> Sweep:
    rows = []
    versions = defaultdict[str, set[str | None]](set)
    for setting, outcome in zip(plan.points, outcomes, strict=True):
        rows.append(setting.cells | {"status": outcome.status} | outcome.cells)
        for path, content_hash in outcome.files.items():
            versions[path].add(content_hash)
    succeeded = [point for point, outcome in enumerate(outcomes) if outcome.status == "ok"]
    return Sweep(
        title=str(plan.scenario(0).table.get("title") or plan.base.name),
        scenario=plan.constants(),
        axes=plan.axes,
        rows=tabulated(rows),
        question=question,
        assumptions=assumptions(map(plan.scenario, succeeded)),
        reused=reused,
        input_files=_input_files(plan),
        changed_files=sorted(path for path, seen in versions.items() if len(seen) > 1),
    )


def check_values(plan: Plan, backend: Backend, finished: Collection[int] = ()) -> None:
    """Refuse a sweep, before anything runs, if one of its values is of no use at any point.

    Points are checked in a shuffled order, until each value has been accepted at one of them.
    """
    keys = [key for axis in plan.axes for key in axis if key != SEED]

    def values_at(point: int) -> list[_Value]:
        cells = plan.points[point].cells
        return [_COMMON, *((key, cells[key]) for key in keys if key in cells)]

    accepted = {value for point in finished for value in values_at(point)}
    refusals = defaultdict[_Value, dict[int, Outcome]](dict)
    order = random.Random(0).sample(range(len(plan.points)), len(plan.points))
    doubtful = (point for point in order if not accepted.issuperset(values_at(point)))
    for point, outcome in backend.outcomes("check", doubtful):
        if outcome.status != "refused":
            accepted.update(values_at(point))
        for value in values_at(point):
            if value in accepted:
                continue
            refusals[value][point] = outcome
            if len(refusals[value]) == MAX_REFUSALS:
                if len({each.cells["reason"] for each in refusals[value].values()}) == 1:
                    raise _refusal(plan, value, refusals[value])
                accepted.add(value)  # the rows will say which points are at fault
    if refused := refusals.keys() - accepted:
        value = min(refused, key=str)
        raise _refusal(plan, value, refusals[value])


def _refusal(plan: Plan, value: _Value, refusals: dict[int, Outcome]) -> InputError:
    key, cell = value
    first = refusals[min(refusals)]
    message = first.cells["reason"]
    if value != _COMMON:
        message = f"no point can run with {key}={cell}: {message}"
    if first.has_unknown_key and key == "machine.model":
        message += "\nTo replace the whole [machine] table, vary machine and not machine.model."
    elif first.has_unknown_key and key in ("machine", DESIGN):
        message += "\nEach of the [[sweep.designs]] in a scenario can have a vary of its own."
    return InputError(f"{plan.base.origin}: {message}")
