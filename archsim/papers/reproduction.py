"""The reproduction report: both papers' published figures, and the check of the timing model."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from archsim.analysis.claims import Claim
from archsim.analysis.validation import Validation, error_summary, validate
from archsim.papers.cohen_cooper.ledger import Ledger, count_operations
from archsim.papers.cohen_cooper.ledger_report import ledger_section
from archsim.papers.ducksbury.table_1 import Timings, simulate_table_1, table_1_section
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
        text = render(TEMPLATE, claims=self.claims, counts=counts, times=times, checks=checks)
        return Page(text, {**counts.attachments, **times.attachments, **checks.attachments})

    def summary(self, further_claims: Sequence[Claim]) -> str:
        """Return a table of these claims and any others for a terminal. Kernels get one line."""
        kernels = self.validation.kernel_claims
        rows = [
            [
                claim.title,
                number(claim.published),
                number(claim.simulated),
                claim.unit,
                claim.verdict,
            ]
            for claim in [*self.claims, *further_claims]
            if claim not in kernels
        ]
        table = Table(["", "Published", "Simulated", "Unit", "Verdict"], rows)
        return (
            f"{table.text()}\n\n"
            f"Reference kernels, {len(kernels)} comparisons: "
            f"cycles are off by {error_summary(kernels)}."
        )


def simulate_figures() -> Reproduction:
    """Simulate every published figure."""
    return Reproduction(count_operations(), simulate_table_1(), validate())
