"""The section of the reproduction report that checks the timing model."""

from pathlib import Path

from archsim.analysis.claims import Claim
from archsim.analysis.validation import Validation, error_summary
from archsim.hardware import machine
from archsim.report import figures
from archsim.report.markdown import Page, render
from archsim.report.tables import Table
from archsim.report.text import number

TEMPLATE = Path(__file__).parent / "templates" / "validation.md.jinja"


def validation_section(checks: Validation) -> Page:
    """Return the section that shows these checks, with its chart."""
    on_chip = checks.kernels["on-chip"]
    off_chip = checks.kernels["off-chip"]
    outside = [*checks.benchmarks, *checks.links, checks.vax]
    text = render(
        TEMPLATE,
        kernel_count=len(on_chip),
        on_chip_errors=error_summary(on_chip),
        off_chip_errors=error_summary(off_chip),
        outside=outside,
        benchmark_table=_benchmark_table(outside),
        kernel_table=_kernel_table(on_chip, off_chip),
        assumption_table=_assumption_table(),
    )
    return Page(text, {"kernel-errors.svg": _error_chart(checks)})


def _benchmark_table(claims: list[Claim]) -> Table:
    rows = [
        [
            claim.title,
            f"{number(claim.published)} {claim.unit}",
            f"{number(claim.simulated)} {claim.unit}",
            claim.verdict.markdown(),
            claim.basis,
            claim.sample,
            claim.use,
        ]
        for claim in claims
    ]
    return Table(["Check", "Outside", "Simulated", "Verdict", "Evidence", "Kind", "Use"], rows)


def _kernel_table(on_chip: list[Claim], off_chip: list[Claim]) -> Table:
    def cells(claim: Claim) -> list[str]:
        return [number(claim.published), number(claim.simulated), f"{claim.error:+.1%}"]

    header = ["Kernel"]
    header += ["Cycles on chip", "Simulated", "Error"]
    header += ["Cycles off chip", "Simulated", "Error"]
    rows = [[on.title, *cells(on), *cells(off)] for on, off in zip(on_chip, off_chip, strict=True)]
    return Table(header, rows)


def _assumption_table() -> Table:
    """List what is assumed of the grid, but for its parts' prices, which change no time."""
    rows = [
        [f"`{figure.key}`", figure.value, figure.note]
        for figure in machine("t800-grid").figures
        if figure.basis == "assumption" and "parts" not in figure.key.split(".")
    ]
    return Table(["Key", "Value", "Why"], rows)


def _error_chart(checks: Validation) -> bytes:
    drawing = figures.figure(7.5, 3.2)
    axes = drawing.subplots()
    axes.axhline(0, color=figures.GREY, linewidth=1)
    for (memory, claims), marker in zip(checks.kernels.items(), "ox", strict=True):
        errors = [100 * claim.error for claim in claims]
        axes.plot([claim.title for claim in claims], errors, marker, label=memory.replace("-", " "))
    axes.set(ylabel="Simulated cycles against the reference, %", ylim=(-15, 15))
    axes.tick_params(axis="x", rotation=90)
    axes.grid(color=figures.FAINT)
    axes.legend(frameon=False, ncols=2)
    return figures.svg(drawing)
