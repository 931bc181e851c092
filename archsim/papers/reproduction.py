"""The reproduction report: both papers' figures, and the check of the timing model."""

from itertools import chain
from typing import NamedTuple

from archsim.analysis.claims import Claim
from archsim.analysis.validation import Validation, validation
from archsim.papers.cohen_cooper.ledger import Ledger, ledger
from archsim.papers.cohen_cooper.ledger_report import counts_section
from archsim.papers.ducksbury.table_1 import Timings, table_1
from archsim.papers.ducksbury.table_1_report import table_1_section
from archsim.report.text import number
from archsim.report.validation import validation_section


class Reproduction(NamedTuple):
    counts: Ledger
    times: Timings
    checks: Validation

    @property
    def claims(self) -> list[Claim]:
        return [*self.counts.claims, *self.times.claims, *self.checks.claims]

    @property
    def holds(self) -> bool:
        """Say whether the counts, kernels and links agree. The loosely known figures may miss."""
        firm = chain(self.counts.claims, *self.checks.kernels.values(), self.checks.links)
        return not any(claim.verdict.startswith("miss") for claim in firm)

    def files(self) -> dict[str, bytes]:
        sections = [
            counts_section(self.counts),
            table_1_section(self.times),
            validation_section(self.checks),
        ]
        text = "\n".join([self._opening(), *(section for section, _ in sections)])
        drawn = {name: content for _, files in sections for name, content in files.items()}
        return drawn | {"README.md": text.encode()}

    def _opening(self) -> str:
        misses = [
            f"- {c.title}: {number(c.simulated)} {c.unit} against {number(c.published)}."
            for c in self.claims
            if c.verdict.startswith("miss")
        ]
        return "\n".join(
            [
                "# Reproduction\n",
                "`archsim reproduce` simulates every figure here, and writes this page. It covers "
                "Cohen and Cooper's (1984) operation counts, Ducksbury's (1992) times, and the "
                f"timing model itself. Of {len(self.claims)} comparisons, these miss:\n",
                *(misses or ["- None."]),
                "",
            ]
        )


def reproduce() -> Reproduction:
    return Reproduction(ledger(), table_1(), validation())
