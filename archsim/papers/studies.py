"""What the studies share: their reports of progress, and a table of where a run's time goes."""

import sys
from collections.abc import Callable, Mapping
from time import monotonic

import archsim
from archsim.errors import printable
from archsim.report.tables import Table
from archsim.report.text import MISSING, markdown, seconds

Progress = Callable[[str], None]  # is given a few words on each run of a study

SECONDS_BETWEEN_LINES = 5
PHASE_MEANINGS = {
    "distribute": "handing out pixels and collecting labels",
    "centre": "subtracting the mean",
    "load": "loading the pixels",
    "within": "the ring's within terms",
    "between": "the ring's between terms",
    "read-out": "reading the terms out",
    "decide": "deciding the labels",
}


def silent(news: str) -> None:
    """Take a report of progress, and show nothing."""


def logged(show: Progress) -> Progress:
    """Return `show`, which needs a terminal, or without one a function that prints now and then.

    That function writes a line to standard error if some seconds have passed since its last.
    """
    if sys.stderr.isatty():
        return show
    last_line = monotonic()

    def log(news: str) -> None:
        nonlocal last_line
        now = monotonic()
        if now - last_line >= SECONDS_BETWEEN_LINES:
            print(printable(news), file=sys.stderr, flush=True)
            last_line = now

    return log


def phase_table(results: Mapping[str, archsim.Result]) -> Table:
    """Divide each named result's critical path among its phases, with the longest phase first."""
    columns = [_seconds_by_phase(result) for result in results.values()]
    phases = {phase for column in columns for phase in column}

    def longest_first(phase: str) -> tuple[float, str]:
        return -sum(column.get(phase, 0) for column in columns), phase

    rows = []
    for phase in sorted(phases, key=longest_first):
        name = markdown(phase)
        if phase in PHASE_MEANINGS:
            name += f": {PHASE_MEANINGS[phase]}"
        cells = [seconds(column[phase]) if phase in column else MISSING for column in columns]
        rows.append([name, *cells])
    rows.append(["All", *(seconds(result.seconds) for result in results.values())])
    return Table(["Phase on the critical path", *results], rows)


def _seconds_by_phase(result: archsim.Result) -> dict[str, float]:
    if not result.critical_path:
        return {}
    ticks_by_phase = result.critical_path["by_phase"]
    return {phase: ticks / result.ticks_a_second for phase, ticks in ticks_by_phase.items()}
