"""Commands on one scenario."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from archsim.cli import shared
from archsim.cli.results import written
from archsim.errors import printable

Explain = Annotated[
    bool,
    typer.Option(
        "--explain", help="Keep the critical path of a long run, and rerun with better parts."
    ),
]
Traced = Annotated[
    bool, typer.Option("--trace", help="Write trace.json for Perfetto, and trace.vcd.")
]
Assembly = Annotated[
    bool, typer.Option("--assembly", help="Write the RISC-V code that was timed to assembly.txt.")
]


def run(
    scenario: shared.ScenarioName,
    machine: shared.MachineName = None,
    settings: shared.Settings = None,
    unset: shared.Unset = None,
    image: shared.Image = None,
    train: shared.Train = None,
    truth: shared.Truth = None,
    out: shared.Out = None,
    as_json: shared.AsJson = False,
    explain: Explain = False,
    trace: Traced = False,
    assembly: Assembly = False,
) -> None:
    """Simulate a scenario, and write its result and report."""
    from archsim import api
    from archsim.report.run import RESULT_FILES, output
    from archsim.scenario.rerun import rerun_files
    from archsim.scenario.results import ASSEMBLY, TRACE_FILES
    from archsim.scenario.values import digest

    overrides = shared.overrides_of(settings, unset, image, train, truth)
    given = api.as_scenario(scenario, machine, overrides)
    if not out and (trace or assembly or not as_json):  # each variation gets a folder of its own
        out = Path("results", f"{given.name}-{digest(given.table)[:6]}")
    if out:
        names = RESULT_FILES + TRACE_FILES if trace else RESULT_FILES
        if assembly:
            names += (ASSEMBLY,)
        output(out, given.files(), rerun_files(given)).check(names)
    with redirect_stdout(sys.stderr), shared.working(f"Simulating {given.name}") as say:
        result = api.run(given, explain=explain, progress=lambda time: say(f"{time:.4g} s so far"))
        if trace and (warning := api.attach_traces(result)):
            print(warning)
        if assembly and (warning := api.attach_assembly(result)):
            print(warning)
        if out:
            say("writing the report")
            result.save(out)
    print(result.json() if as_json else f"{result}\n\n", end="")
    if out:
        print(written(out), file=sys.stderr if as_json else sys.stdout)


def check(
    scenario: shared.ScenarioName,
    machine: shared.MachineName = None,
    settings: shared.Settings = None,
    unset: shared.Unset = None,
    image: shared.Image = None,
    train: shared.Train = None,
    truth: shared.Truth = None,
) -> None:
    """Check a scenario and its files without running it, or any Python file that it names."""
    from archsim import api
    from archsim.scenario import jobs

    overrides = shared.overrides_of(settings, unset, image, train, truth)
    unchecked = jobs.check(api.as_scenario(scenario, machine, overrides))
    print(printable(f"{scenario}: no fault found."))
    if unchecked:
        print("Not checked, because that would mean executing Python:")
        print(printable("\n".join(f"  - {item}" for item in unchecked)))
