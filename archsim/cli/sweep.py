"""The command that runs a scenario at many points."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from archsim.cli import shared
from archsim.cli.results import written
from archsim.errors import InputError, printable

INTERRUPTED = 130


def _option(*names: str, of: str, does: str) -> Any:
    return typer.Option(*names, metavar=of, help=does)


def sweep(
    scenario: shared.ScenarioName,
    vary: Annotated[
        list[str] | None,
        _option(
            "--vary",
            of="KEY=A,B,C",
            does="Try each value; repeat it for a grid. 1..8 is a range, KEY,KEY=[A,B],[C,D] "
            "varies two keys together, and seed=0..4 gives replicates.",
        ),
    ] = None,
    machine: shared.MachineName = None,
    settings: shared.Settings = None,
    require: Annotated[
        list[str] | None,
        _option("--require", of="CONDITION", does='As in "seconds<40ms"; it can be repeated.'),
    ] = None,
    minimise: Annotated[
        str | None,
        _option("--minimise", "--minimize", of="COLUMN", does="Name the design with the least."),
    ] = None,
    maximise: Annotated[
        str | None,
        _option("--maximise", "--maximize", of="COLUMN", does="Name the design with the most."),
    ] = None,
    pareto: Annotated[
        str | None,
        _option("--pareto", of="X,Y", does="The axes of the front, as in cost,max:my_metric."),
    ] = None,
    plot: Annotated[
        list[str] | None,
        _option("--plot", of="COLUMN", does="Draw it against each key; it can be repeated."),
    ] = None,
    jobs: Annotated[
        int | None,
        _option("--jobs", of="N", does="Points to run at once: one a core, unless given."),
    ] = None,
    scheduler: Annotated[
        str | None, _option("--scheduler", of="ADDRESS", does="Run on this dask cluster.")
    ] = None,
    out: shared.Out = None,
    as_json: shared.AsJson = False,
) -> None:
    """Simulate a scenario at every point of a grid, and find the best design."""
    from archsim.scenario.folders import check_folder
    from archsim.scenario.scenarios import Scenario, assignment, typed_value
    from archsim.sweeps import api as sweeping

    given = Scenario.load(scenario)
    axes: dict[str, str] = {}
    for key, values in map(assignment, vary or []):
        if key in axes:
            raise InputError(f"{key} is given twice: list all its values in one --vary")
        axes[key] = values
    if not (out or as_json):
        out = Path("results", f"{given.name}-sweep")
    if out:
        check_folder(out, [])
    try:
        with _progress_bar(f"Sweeping {given.name}") as progress:
            result = sweeping.sweep(
                given,
                axes,
                machine=machine,
                overrides={k: typed_value(v) for k, v in map(assignment, settings or [])},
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
        _say("Interrupted." + " The same command will run the points that are left." * bool(out))
        raise typer.Exit(INTERRUPTED) from None
    print(result.json() if as_json else f"{result!r}\n\n", end="", flush=True)
    points = len(result.rows)
    kept = f"; {result.reused:,} had been saved" * bool(result.reused)
    _say(f"Ran {points - result.reused:,} of {points:,} points{kept}.")
    for path in result.unsettled:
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
