"""The command that runs a scenario at many points."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from archsim.cli import shared
from archsim.cli.results import written
from archsim.errors import InputError, printable

INTERRUPTED = 130  # the exit status of a shell command after Ctrl-C

Vary = Annotated[
    list[str] | None,
    typer.Option(
        "--vary",
        metavar="KEY=A,B,C",
        help="Try each value; repeat it for a grid. 1..8 is a range, KEY,KEY=[A,B],[C,D] "
        "varies two keys together, and seed=0..4 gives replicates.",
    ),
]
Require = Annotated[
    list[str] | None,
    typer.Option(
        "--require", metavar="CONDITION", help='As in "seconds<40ms"; it can be repeated.'
    ),
]
Minimise = Annotated[
    str | None,
    typer.Option(
        "--minimise", "--minimize", metavar="COLUMN", help="Name the design with the least."
    ),
]
Maximise = Annotated[
    str | None,
    typer.Option(
        "--maximise", "--maximize", metavar="COLUMN", help="Name the design with the most."
    ),
]
Pareto = Annotated[
    str | None,
    typer.Option(
        "--pareto", metavar="X,Y", help="The axes of the front, as in cost,max:my_metric."
    ),
]
Plot = Annotated[
    list[str] | None,
    typer.Option("--plot", metavar="COLUMN", help="Draw it against each key; it can be repeated."),
]
Jobs = Annotated[
    int | None,
    typer.Option("--jobs", metavar="N", help="Points to run at once: one a core, unless given."),
]
Scheduler = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Run on this dask cluster.")
]


def sweep(
    scenario: shared.ScenarioName,
    vary: Vary = None,
    machine: shared.MachineName = None,
    settings: shared.Settings = None,
    unset: shared.Unset = None,
    image: shared.Image = None,
    train: shared.Train = None,
    truth: shared.Truth = None,
    require: Require = None,
    minimise: Minimise = None,
    maximise: Maximise = None,
    pareto: Pareto = None,
    plot: Plot = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    out: shared.Out = None,
    as_json: shared.AsJson = False,
) -> None:
    """Simulate a scenario at every point of a grid, and find the best design."""
    from archsim.scenario.scenarios import Removal, Scenario, assignment
    from archsim.sweeps import api

    overrides = shared.overrides_of(settings, unset, image, train, truth)
    removals = {key: value for key, value in overrides.items() if isinstance(value, Removal)}
    overrides = {key: value for key, value in overrides.items() if key not in removals}
    given = Scenario.load(scenario).changed(removals)
    axes: dict[str, str] = {}
    for key, values in map(assignment, vary or []):
        if key in axes:
            raise InputError(f"{key} is given twice: list all its values in one --vary")
        axes[key] = values
    if not (out or as_json):
        out = Path("results", f"{given.name}-sweep")
    try:
        with _progress_bar(f"Sweeping {given.name}") as progress:
            result = api.sweep(
                given,
                axes,
                machine=machine,
                overrides=overrides,
                require=require or (),
                minimise=minimise,
                maximise=maximise,
                pareto=pareto or (),
                plot=[name.strip() for each in plot or () for name in each.split(",")],
                jobs=jobs,
                scheduler=scheduler,
                out=out,
                progress=progress,
            )
    except KeyboardInterrupt:
        advice = " The same command will run the points that are left." if out else ""
        _say(f"Interrupted.{advice}")
        raise typer.Exit(INTERRUPTED) from None
    print(result.json() if as_json else f"{result!r}\n\n", end="", flush=True)
    points = len(result.rows)
    kept = f"; {result.reused:,} had been saved" if result.reused else ""
    _say(f"Ran {points - result.reused:,} of {points:,} points{kept}.")
    for path in result.changed_files:
        _say(f"{path} changed during the sweep, so the rows disagree: run the same command again.")
    if out:
        _say(written(out))
    if not result.finished or any(row["status"] == "failed" for row in result.rows):
        raise typer.Exit(1)


def _say(news: str) -> None:
    print(printable(news), file=sys.stderr)


@contextmanager
def _progress_bar(activity: str) -> Iterator[Callable[[int, int], None]]:
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(printable(activity), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
