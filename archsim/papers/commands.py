"""Commands that write the committed reports."""

import json
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from archsim.cli import shared
from archsim.errors import printable

if TYPE_CHECKING:
    from archsim.analysis.claims import Claim

REPORTS, PAGE = Path("reports"), "README.md"
Files = Callable[[], dict[str, bytes]]
Experiments = Annotated[
    bool, typer.Option("--experiments", help="Also run both papers' segmentation experiments.")
]


class Study(StrEnum):
    COMPARISON = "comparison"
    MESH_MAPPINGS = "mesh-mappings"
    REAL_TIME = "real-time"


def reproduce(
    experiments: Experiments = False, as_json: shared.AsJson = False, out: shared.Out = None
) -> None:
    """Simulate the papers' published figures, and check the timing model."""
    from archsim.papers import reproduction

    pages: dict[Path, Files] = {}
    folders = out or REPORTS / "reproduction", (out or REPORTS) / "experiments"
    with shared.working("Simulating the published figures"):
        found = reproduction.reproduce()
        claims, pages[folders[0]] = found.claims, found.files
    if experiments:
        from archsim.papers.cohen_cooper.experiments import claims as measured
        from archsim.papers.experiments import files

        with shared.working("Running the experiments"):
            claims, pages[folders[1]] = claims + measured(), files
    written = _write(pages) if out or not as_json else []
    if as_json:
        print(json.dumps([claim._asdict() for claim in claims], indent=2))
    else:
        _print_table(claims)
        print(*written, sep="\n")
    raise typer.Exit(0 if found.holds else 1)


def study(name: Annotated[Study, typer.Argument(metavar="NAME")], out: shared.Out = None) -> None:
    """Regenerate a study: comparison, mesh-mappings or real-time. Each takes minutes."""
    from archsim.papers import comparison as architectures
    from archsim.papers.cohen_cooper import realtime_report as realtime
    from archsim.papers.ducksbury import mappings_report as ducksbury_study

    reports = dict(zip(Study, (architectures, ducksbury_study, realtime), strict=True))
    print(*_write({out or REPORTS / name: reports[name].files}))


def _write(pages: dict[Path, Files]) -> list[str]:
    from archsim.scenario.folders import check_folder, write_folder

    for folder in pages:
        check_folder(folder, [PAGE])
    for folder, files in pages.items():
        with shared.working(f"Making {folder}"):
            write_folder(folder, files())
    return [printable(f"Wrote {folder / PAGE}") for folder in pages]


def _print_table(claims: list["Claim"]) -> None:
    from archsim.report.text import number

    kernels = [claim for claim in claims if claim.unit == "cycles"]
    rows: list[tuple[str, ...]] = [("", "Published", "Simulated", "Verdict")]
    for claim in claims:
        if claim not in kernels:
            unit = "" if isinstance(claim.simulated, int) else f" {claim.unit}"
            figures = (number(figure) + unit for figure in (claim.published, claim.simulated))
            rows.append((claim.title, *figures, claim.verdict))
    widths = [max(len(row[k]) for row in rows) for k in range(3)]
    for title, published, simulated, verdict in rows:
        print(f"{title:{widths[0]}}  {published:>{widths[1]}}  {simulated:>{widths[2]}}  {verdict}")
    errors = [abs(claim.error) for claim in kernels]
    print(
        f"\nReference kernels, {len(errors)} comparisons: cycles are off by "
        f"{sum(errors) / len(errors):.1%} on average and {max(errors):.1%} at worst."
    )
