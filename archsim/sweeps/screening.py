"""Refuse a sweep, before anything runs, if one of its values is of no use at any point."""

import random
from collections import defaultdict
from collections.abc import Collection

from archsim.errors import InputError
from archsim.scenario.grids import SEED
from archsim.sweeps.executors import Executor
from archsim.sweeps.plans import DESIGN, Plan

MAX_TRIES = 64  # refusals for one reason after which a value is taken to be at fault
EVERYTHING = ""  # a value that all points have, so that a misspelt key is soon given up on


def screen(plan: Plan, executor: Executor, finished: Collection[int]) -> None:
    """Check points, in a shuffled order, until each value has been accepted at one of them."""
    accepted = {value for point in finished for value in _values(plan, point)}
    refusals = defaultdict[str, dict[int, str]](dict)
    order = random.Random(0).sample(range(len(plan.points)), len(plan.points))
    doubtful = (point for point in order if not accepted.issuperset(_values(plan, point)))
    for point, outcome in executor.each("check", doubtful):
        for value in [value for value in _values(plan, point) if value not in accepted]:
            if outcome.status != "refused":
                accepted.add(value)
                continue
            refusals[value][point] = outcome.cells["reason"]
            if len(refusals[value]) == MAX_TRIES:
                if len(set(refusals[value].values())) == 1:
                    raise _refusal(plan, value, refusals[value])
                accepted.add(value)  # the rows will say which points are at fault
    for value in sorted(refusals.keys() - accepted):
        raise _refusal(plan, value, refusals[value])


def _values(plan: Plan, point: int) -> list[str]:
    cells = plan.points[point].cells
    keys = [key for axis in plan.axes for key in axis if key != SEED and key in cells]
    return [EVERYTHING, *(f"{key}={cells[key]}" for key in keys)]


def _refusal(plan: Plan, value: str, reasons: dict[int, str]) -> InputError:
    reason = reasons[min(reasons)]
    blame = f"no point can run with {value}: " if value else ""
    hint = ""
    if value.startswith("machine.model=") and "unknown key" in reason:
        hint = "\nTo replace the whole [machine] table, vary machine and not machine.model."
    elif value.startswith(("machine=", f"{DESIGN}=")) and "unknown key" in reason:
        hint = "\nEach of the [[sweep.designs]] in a scenario can have a vary of its own."
    return InputError(f"{plan.base.origin}: {blame}{reason}{hint}")
