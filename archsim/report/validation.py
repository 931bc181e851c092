"""The section of the reproduction report that checks the timing model."""

from statistics import fmean

from archsim.analysis.claims import Claim
from archsim.analysis.validation import Validation
from archsim.hardware import machine
from archsim.report import figures
from archsim.report.tables import Table
from archsim.report.text import number

FIGURE = "kernel-errors.svg"


def validation_section(checks: Validation) -> tuple[str, dict[str, bytes]]:
    on_chip, off_chip = checks.kernels.values()
    errors = [
        f"{fmean(abs(c.error) for c in claims):.1%} on average and "
        f"{max(abs(c.error) for c in claims):.1%} at worst {memory.replace('-', ' ')}"
        for memory, claims in checks.kernels.items()
    ]
    kernels = [
        (on.title, *_compared(on), *_compared(off))
        for on, off in zip(on_chip, off_chip, strict=True)
    ]
    others = [
        (
            c.title,
            *(f"{number(x)} {c.unit}" for x in (c.published, c.simulated)),
            c.verdict,
            *c.basis.split("; "),
        )
        for c in (*checks.benchmarks, *checks.links)
    ]
    assumptions = [
        (f"`{figure.key}`", figure.value, figure.note)
        for figure in machine("t800-grid").figures
        if figure.basis == "assumption" and "parts" not in figure.key
    ]
    paragraphs = [
        "## The timing model",
        f"On {len(on_chip)} reference kernels, the T800's cycles are off by "
        f"{', and by '.join(errors)}.",
        "The references are **derived from an emulator**: INMOS's 1991 C compiler made the code, "
        "an emulator traced it, and datasheet times priced the trace. No chip was timed. The "
        "code patterns were read from these same kernels, so they **were used to set "
        "constants**, and the error on other code may be larger. The benchmarks below are the "
        "only independent evidence. Figures that were merely recalled are assumptions, and "
        "appear in no comparison.",
        Table(["Check", "Outside", "Simulated", "Verdict", "Evidence", "Use"], others).markdown(),
        "\n".join(f"- **{claim.title}.** {claim.note}" for claim in checks.benchmarks),
        f"![The error on each reference kernel]({FIGURE})",
        Table(
            [
                "Kernel",
                "Cycles on chip",
                "Simulated",
                "Error",
                "Cycles off chip",
                "Simulated",
                "Error",
            ],
            kernels,
        ).markdown(),
        "### Assumptions behind the T800 grid's times",
        Table(["Key", "Value", "Why"], assumptions).markdown(),
    ]
    return "\n\n".join(paragraphs) + "\n", {FIGURE: _errors(checks)}


def _compared(claim: Claim) -> tuple[str, str, str]:
    return number(claim.published), number(claim.simulated), f"{claim.error:+.1%}"


def _errors(checks: Validation) -> bytes:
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
