"""The reproduction report: both papers' published figures, and the check of the timing model."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from archsim.analysis.claims import Claim
from archsim.analysis.validation import Validation, error_summary, validate
from archsim.papers.cohen_cooper.ledger import Ledger, count_operations
from archsim.papers.cohen_cooper.ledger_report import ledger_section
from archsim.papers.ducksbury.table_1 import Timings, simulate_table_1, table_1_section
from archsim.papers.studies import Progress, silent
from archsim.report.markdown import Page, render
from archsim.report.tables import Table
from archsim.report.text import number
from archsim.report.validation import validation_section

TEMPLATE = Path(__file__).with_name("reproduction.md.jinja")


class Reproduction(NamedTuple):
    """Cohen and Cooper's counts, Ducksbury's times and the timing model's checks, as simulated."""

    ledger: Ledger
    timings: Timings
    validation: Validation

    @property
    def claims(self) -> list[Claim]:
        """Every published figure beside its simulated one."""
        return [*self.ledger.claims, *self.timings.claims, *self.validation.claims]

    @property
    def holds(self) -> bool:
        """Whether the counts, kernels and links agree. The other figures are only loosely known."""
        firm = [*self.ledger.claims, *self.validation.kernel_claims, *self.validation.links]
        return all(claim.holds for claim in firm)

    def page(self) -> Page:
        """Return the report."""
        counts = ledger_section(self.ledger)
        times = table_1_section(self.timings)
        checks = validation_section(self.validation)
        text = render(
            TEMPLATE,
            claims=self.claims,
            tally_table=tally_table(self.claims),
            counts=counts,
            times=times,
            checks=checks,
        )
        return Page(text, {**counts.attachments, **times.attachments, **checks.attachments})

    def summary(self, further_claims: Sequence[Claim]) -> str:
        """Return a table of these claims and any others for a terminal. Kernels get one line."""
        kernels = self.validation.kernel_claims
        claims = [*self.claims, *further_claims]
        return (
            f"{_terminal_table([claim for claim in claims if claim not in kernels])}\n\n"
            f"Reference kernels, {len(kernels)} comparisons: "
            f"cycles are off by {error_summary(kernels)}.\n\n"
            f"{tally_table(claims).text()}\n\n"
            "The VAX is only scaled from the T800, so its three times say nothing of a real VAX.\n"
            "An in-sample figure set a constant, or was in view when a choice was made.\n"
            "An inferred amount was solved from the paper's own totals."
        )


def simulate_figures(progress: Progress = silent) -> Reproduction:
    """Simulate every published figure, and tell `progress` of each run."""
    ledger = count_operations(progress)
    timings = simulate_table_1(progress)
    progress("the timing model")
    return Reproduction(ledger, timings, validate())


def tally_table(claims: Sequence[Claim]) -> Table:
    """Count how the independent claims fare, and apart from them the in-sample ones."""
    rows = []
    for name, in_sample in ("Independent", False), ("In-sample", True):
        group = [claim for claim in claims if claim.in_sample == in_sample]
        misses = sum(not claim.holds for claim in group)
        unexplained = sum(claim.holds and claim.unexplained != 0 for claim in group)
        rows.append([name, len(group), len(group) - unexplained - misses, unexplained, misses])
    return Table(["Checks", "Comparisons", "Hold", "Unexplained", "Miss"], rows)


def _terminal_table(claims: Sequence[Claim]) -> str:
    rows = [
        [claim.title, number(claim.published), number(claim.simulated), claim.unit, claim.sample]
        for claim in claims
    ]
    lines = Table(["", "Published", "Simulated", "Unit", "Kind"], rows).text().splitlines()
    # A table cuts long cells short, and a verdict must be read whole.
    verdicts = ["Verdict", *(claim.verdict for claim in claims)]
    width = max(map(len, lines))
    return "\n".join(
        f"{line:{width}}  {verdict}" for line, verdict in zip(lines, verdicts, strict=True)
    )
