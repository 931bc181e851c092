"""The commands that write the committed reports.

`archsim --help` imports this module, so each command imports its study only when it runs.
"""

import json
import sys
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from archsim.cli import shared
from archsim.errors import printable

if TYPE_CHECKING:
    from archsim.report.markdown import Page

REPORTS = Path("reports")
PUBLISHED = Path("models", "published")
README = "README.md"
MakePage = Callable[[Callable[[str], None]], "Page"]  # takes a function that shows progress
WithExperiments = Annotated[
    bool, typer.Option("--experiments", help="Also run both papers' segmentation experiments.")
]
Simulators = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Build the simulators here, and not in the user's cache."),
]


class Report(NamedTuple):
    """A page to make, and where to write it."""

    folder: Path
    command: str
    make_page: MakePage


class StudyName(StrEnum):
    """A study that `archsim study` can run. It is also the name of its folder in `reports/`."""

    COMPARISON = "comparison"
    MESH_MAPPINGS = "mesh-mappings"
    REAL_TIME = "real-time"
    WORD_LENGTH = "word-length"


def reproduce(
    with_experiments: WithExperiments = False,
    as_json: shared.AsJson = False,
    out: shared.Out = None,
) -> None:
    """Simulate the papers' published figures, and check the timing model."""
    from archsim.papers.reproduction import simulate_figures
    from archsim.papers.studies import logged

    with shared.working("Simulating the published figures") as say:
        reproduction = simulate_figures(logged(say))
    pages = [Report(out or REPORTS / "reproduction", "reproduce", lambda say: reproduction.page())]

    experiment_claims = []
    if with_experiments:
        from archsim.papers import experiments

        with shared.working("Running the experiments") as say:
            experiment_claims = experiments.claims(logged(say))
        folder = (out or REPORTS) / "experiments"
        pages.append(Report(folder, "reproduce --experiments", experiments.page))

    if out or not as_json:
        _write(pages)
    if as_json:
        claims = reproduction.claims + experiment_claims
        print(json.dumps([claim.document() for claim in claims], indent=2))
        if reproduction.cores.caution:
            print(reproduction.cores.caution, file=sys.stderr)
    else:
        print(reproduction.summary(experiment_claims))
        for page in pages:
            _announce(page.folder)
    raise typer.Exit(0 if reproduction.holds else 1)


def study(
    name: Annotated[StudyName, typer.Argument(metavar="NAME")], out: shared.Out = None
) -> None:
    """Regenerate a study: comparison, mesh-mappings, real-time or word-length."""
    from archsim.papers import comparison
    from archsim.papers.cohen_cooper import realtime, word_length
    from archsim.papers.ducksbury import mappings_report, mappings_study

    studies: dict[StudyName, MakePage] = {
        StudyName.COMPARISON: comparison.page,
        StudyName.MESH_MAPPINGS: lambda say: mappings_report.page(mappings_study.Measurements(say)),
        StudyName.REAL_TIME: lambda say: realtime.page(realtime.simulate_designs(say)),
        StudyName.WORD_LENGTH: word_length.page,
    }
    folder = out or REPORTS / name
    _write([Report(folder, f"study {name}", studies[name])])
    _announce(folder)


def validate_cores(simulators: Simulators = None, out: shared.Out = None) -> None:
    """Time archsim's code on the RISC-V cores' RTL. It needs Verilator, and some minutes."""
    from archsim.analysis import rtl
    from archsim.papers import cores
    from archsim.papers.studies import logged
    from archsim.scenario.folders import Output, check_files, write_files

    command = "validate-cores"
    folder = out or REPORTS / "cores"
    stored = (out or PUBLISHED) / rtl.STORED.name
    Output(folder, command, [README]).check()
    check_files([stored], command, rtl.is_stored_form)
    with shared.working("Validating the cores") as say:
        progress = logged(say)
        built = rtl.build_simulators(simulators, progress)
        runs = rtl.run_on_rtl(cores.all_cases(progress), built, progress)
    write_files({stored: rtl.as_csv(runs)}, command, rtl.is_stored_form)
    _write([Report(folder, command, lambda say: cores.page(runs))])
    print(cores.error_table(runs).text())
    print(printable(f"Wrote {stored}"))
    _announce(folder)
    raise typer.Exit(0 if rtl.meet_targets(runs) else 1)


def _write(pages: list[Report]) -> None:
    """Make and write each page. The folders are checked first, since a page takes minutes."""
    from archsim.papers.studies import logged
    from archsim.scenario.folders import Output

    for page in pages:
        Output(page.folder, page.command, [README]).check()
    for page in pages:
        with shared.working(f"Making {page.folder}") as say:
            files = page.make_page(logged(say)).files()
            Output(page.folder, page.command, files).write(files)


def _announce(folder: Path) -> None:
    print(printable(f"Wrote {folder / README}"))
