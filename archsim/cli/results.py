"""Commands on results: rebuild a report, and compare runs."""

import filecmp
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from archsim.cli import shared
from archsim.errors import InputError, printable

Saved = Annotated[
    Path, typer.Argument(metavar="RESULT_DIR", help="A folder that `run` or `sweep` wrote.")
]
Png = Annotated[bool, typer.Option("--png", help="Write the figures as PNG too, at 300 dpi.")]
Subjects = Annotated[
    list[str],
    typer.Argument(metavar="SCENARIO_OR_RESULT...", help="The first run is the baseline."),
]
Machines = Annotated[
    list[str] | None,
    typer.Option("--machine", metavar="NAME", help="Run each scenario on this machine. Repeat it."),
]
Vary = Annotated[
    list[str] | None,
    typer.Option(
        "--vary", metavar="KEY=A,B", help="Run with each value, as in workload.mapping=serial,farm."
    ),
]


def report(saved: Saved, out: shared.Out = None, png: Png = False) -> None:
    """Rebuild a result's report, figures and tables, without simulating."""
    from archsim import api
    from archsim.report.run import files, output
    from archsim.scenario.results import folder_of
    from archsim.sweeps.results import Sweep

    if (saved / "comparison.json").exists():
        raise InputError(f"{saved} holds a comparison: run archsim compare again to rebuild it")
    if out:
        _check_holds_no_other(out, folder_of(saved))
    if (saved / "sweep.json").exists():
        sweep = Sweep.load(saved)
        sweep.save(out or saved, png=png)
        print(f"{sweep}\n\n{written(out or saved)}")
        return
    result = api.load(saved)
    folder = folder_of(saved)
    if out and out.resolve() != folder.resolve():
        result.save(out, png=png)
    else:
        output(folder, (), {}).write(files(result, with_png=png), keep_others=True)
    print(f"{result}\n\n{written(out or folder)}")


def _check_holds_no_other(out: Path, saved: Path) -> None:
    """A report copies what it was made from, which must not replace another run or sweep."""
    for name in "result.json", "sweep.json":
        both_exist = (out / name).is_file() and (saved / name).is_file()
        if both_exist and not filecmp.cmp(out / name, saved / name, shallow=False):
            raise InputError(f"{out} holds another {name}: choose another folder")


def compare(
    subjects: Subjects,
    machines: Machines = None,
    vary: Vary = None,
    settings: shared.Settings = None,
    unset: shared.Unset = None,
    image: shared.Image = None,
    train: shared.Train = None,
    truth: shared.Truth = None,
    out: shared.Out = None,
    as_json: shared.AsJson = False,
) -> None:
    """Set machines, mappings or saved results side by side, and explain the difference."""
    from archsim import api
    from archsim.report.comparison import output
    from archsim.scenario.scenarios import assignment
    from archsim.scenario.values import digest

    overrides = shared.overrides_of(settings, unset, image, train, truth)
    varied = dict(map(assignment, vary or []))
    if len(varied) < len(vary or []):
        raise InputError("--vary has a key twice: list all its values in one place")
    if not (out or as_json):
        out = Path("results", f"compare-{digest([subjects, machines, vary, overrides])[:6]}")
    if out:
        output(out).check()
    with redirect_stdout(sys.stderr), shared.working("Comparing") as say:
        compared = api.compare(
            *subjects, machines=machines or (), vary=varied, overrides=overrides, progress=say
        )
        if out:
            compared.save(out)
    print(f"{compared}\n\n{written(out)}" if out and not as_json else compared.json().rstrip())


def written(folder: Path) -> str:
    return printable(f"Written to {folder}. Open {folder / 'report.html'} for the full report.")
