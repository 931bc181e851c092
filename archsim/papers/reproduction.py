"""The reproduction report: both papers' published figures, and the check of the timing model."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from archsim.analysis import rtl
from archsim.analysis.claims import Claim
from archsim.analysis.validation import Validation, error_summary, validate
from archsim.papers.cohen_cooper.ledger import Ledger, count_operations
from archsim.papers.cohen_cooper.ledger_report import ledger_section
from archsim.papers.cores import error_table
from archsim.papers.ducksbury.table_1 import Timings, simulate_table_1, table_1_section
from archsim.papers.studies import Progress, silent
from archsim.report.markdown import Page, render
from archsim.report.tables import Table
from archsim.report.text import number
from archsim.report.validation import validation_section

TEMPLATE = Path(__file__).with_name("reproduction.md.jinja")
# Each is compiled for every core, so they are few: products and loads, then divisions and branches.
RTL_KERNELS = "fir", "gcd_sum"


class Reproduction(NamedTuple):
    """Cohen and Cooper's counts, Ducksbury's times and the timing model's checks, as simulated."""

    ledger: Ledger
    timings: Timings
    validation: Validation
    cores: rtl.Comparison

    @property
    def claims(self) -> list[Claim]:
        """Every published figure beside its simulated one."""
        checks = [*self.validation.claims, *self.cores.claims]
        return [*self.ledger.claims, *self.timings.claims, *checks]

    @property
    def holds(self) -> bool:
        """Whether the counts, kernels, links and cores agree. The rest are only loosely known."""
        firm = [*self.ledger.claims, *self.validation.kernel_claims, *self.validation.links]
        return all(claim.holds for claim in firm) and rtl.meet_targets(self.cores.same_code)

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
            cores=self.cores,
            core_kernels=RTL_KERNELS,
            core_table=error_table(self.cores.same_code),
        )
        return Page(text, {**counts.attachments, **times.attachments, **checks.attachments})

    def summary(self, further_claims: Sequence[Claim]) -> str:
        """Return a table of these claims and any others for a terminal. Kernels get one line."""
        kernels = self.validation.kernel_claims
        claims = [*self.claims, *further_claims]
        summed_up = [*kernels, *self.cores.claims]
        return (
            f"{_terminal_table([claim for claim in claims if claim not in summed_up])}\n\n"
            f"Reference kernels, {len(kernels)} comparisons: "
            f"cycles are off by {error_summary(kernels)}.\n"
            f"{self._cores_summary()}\n\n"
            f"{tally_table(claims).text()}\n\n"
            "The VAX is only scaled from the T800, so its three times say nothing of a real VAX.\n"
            "An in-sample figure set a constant, or was in view when a choice was made.\n"
            "An inferred amount was solved from the paper's own totals."
        )

    def _cores_summary(self) -> str:
        runs = self.cores.same_code
        summary = f"RISC-V cores against their RTL, {len(runs)} comparisons"
        if runs:
            summary += f": cycles are off by {rtl.Errors.of(runs)}"
        if not rtl.meet_targets(runs):
            summary += ", which is a miss"
        return f"{summary}.\n{self.cores.caution}".strip()


def simulate_figures(progress: Progress = silent) -> Reproduction:
    """Simulate every published figure, and tell `progress` of each run."""
    ledger = count_operations(progress)
    timings = simulate_table_1(progress)
    progress("the timing model")
    cases = [case for case in rtl.reference_cases() if case.name in RTL_KERNELS]
    return Reproduction(ledger, timings, validate(), rtl.compare_with_stored(cases))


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
