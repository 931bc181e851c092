"""Run the points of a plan that have no saved result."""

from collections.abc import Generator
from pathlib import Path
from typing import NamedTuple

from archsim.errors import InputError
from archsim.sweeps.cluster import cluster
from archsim.sweeps.journal import Journal
from archsim.sweeps.local import cores, local
from archsim.sweeps.plans import Plan
from archsim.sweeps.points import Outcome
from archsim.sweeps.screening import screen

MAX_JOBS = 1024


class Finished(NamedTuple):
    point: int
    outcome: Outcome
    reused: bool


def run_points(
    plan: Plan, jobs: int | None, scheduler: str | None, folder: Path | None
) -> Generator[Finished]:
    """Yield every point: the saved ones, and then the others as they end. Close it to stop them.

    A failure is not saved, since its cause may pass.
    """
    if jobs is not None and not 1 <= jobs <= MAX_JOBS:
        raise InputError(f"jobs: should be from 1 to {MAX_JOBS:,}, not {jobs}")
    points = range(len(plan.points))
    journal = Journal(folder) if folder else None
    names = [journal.name(plan.scenario(point)) if journal else None for point in points]
    saved = {p: found for p in points if journal and (found := journal.find(names[p]))}
    yield from (Finished(point, outcome, True) for point, outcome in saved.items())
    if not (missing := [point for point in points if point not in saved]):
        return
    if scheduler is None:
        place = local(plan, min(jobs or cores(), len(missing)))
    else:
        place = cluster(plan, scheduler, jobs)
    with place as executor:
        screen(plan, executor, saved)
        for point, outcome in executor.each("run", missing):
            if journal and outcome.status == "ok" and (name := names[point]):
                journal.add(name, outcome)
            yield Finished(point, outcome, False)
