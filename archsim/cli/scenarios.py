"""Commands on one scenario."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from archsim.cli import shared
from archsim.errors import printable

Explain = Annotated[
    bool,
    typer.Option(
        "--explain", help="Keep the critical path of a long run, and rerun with better parts."
    ),
]


def run(
    scenario: shared.ScenarioName,
    machine: shared.MachineName = None,
    settings: shared.Settings = None,
    out: shared.Out = None,
    as_json: shared.AsJson = False,
    explain: Explain = False,
) -> None:
    """Simulate a scenario, and write its result and report."""
    from archsim import api
    from archsim.study.folders import check_folder
    from archsim.study.summary import digest

    with shared.command():
        given = shared.scenario_of(scenario, machine, settings)
        if not (out or as_json):  # each variation of a scenario gets a folder of its own
            out = Path("results", f"{given.name}-{digest(given.table)[:6]}")
        if out:
            check_folder(out, ["result.json", "report.html", "labels.png"])
        with redirect_stdout(sys.stderr), shared.working(f"Simulating {given.name}") as say:
            result = api.run(given, explain=explain, progress=lambda t: say(f"{t:.4g} s so far"))
            if out:
                result.save(out)
        print(result.json() if as_json else f"{result!r}\n", end="")


def check(
    scenario: shared.ScenarioName,
    machine: shared.MachineName = None,
    settings: shared.Settings = None,
) -> None:
    """Check a scenario and its files without running it, or any Python file that it names."""
    from archsim.study import jobs

    with shared.command():
        unchecked = jobs.check(shared.scenario_of(scenario, machine, settings))
        print(printable(f"{scenario}: no fault found."))
        if unchecked:
            print("Not checked, because that would mean executing Python:")
            print(printable("\n".join(f"  - {item}" for item in unchecked)))
