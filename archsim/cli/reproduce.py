"""Commands that write the committed reports."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from archsim.cli import shared

if TYPE_CHECKING:
    from archsim.analysis.claims import Claim

REPORTS = Path("reports")
Experiments = Annotated[
    bool, typer.Option("--experiments", help="Also run both papers' segmentation experiments.")
]


def reproduce(
    experiments: Experiments = False, as_json: shared.AsJson = False, out: shared.Out = None
) -> None:
    """Simulate the papers' published figures, and check the timing model."""
    from archsim.report import reproduction
    from archsim.study.folders import check_folder, write_folder

    folders = {"reproduction": out or REPORTS / "reproduction"}
    if experiments:
        folders["experiments"] = (out or REPORTS) / "experiments"
    writes = bool(out) or not as_json
    with shared.command():
        for folder in folders.values() if writes else ():
            check_folder(folder, ["README.md"])
        with shared.working("Simulating"):
            found = reproduction.reproduce()
            claims = found.claims
            if writes:
                write_folder(folders["reproduction"], found.files())
        if as_json:
            print(json.dumps([claim._asdict() for claim in claims], indent=2))
        else:
            _print_table(claims)
            print(*(f"Wrote {folder / 'README.md'}" for folder in folders.values()), sep="\n")
    raise typer.Exit(0 if found.holds else 1)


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
