"""The section of the reproduction report on Cohen and Cooper's operation counts."""

from pathlib import Path

from archsim.analysis.claims import Claim
from archsim.papers.cohen_cooper.ledger import WINDOW, Ledger, LevelCounts
from archsim.papers.studies import phase_table
from archsim.report import figures
from archsim.report.markdown import Page, render
from archsim.report.tables import Table
from archsim.report.text import number

TEMPLATE = Path(__file__).with_name("ledger.md.jinja")


def ledger_section(ledger: Ledger) -> Page:
    """Return the section that explains a ledger, with its chart."""
    banks = [node for node in ledger.nine_cells_a_block.nodes if node["level"] is not None]
    text = render(
        TEMPLATE,
        window=WINDOW,
        claims={claim.id: claim for claim in ledger.claims},
        claim_table=_claim_table(ledger.claims),
        level_table=_level_table(ledger.levels),
        time_table=phase_table({"Time": ledger.uniform}),
        cells_at_nine_a_block=sum(bank["count"] for bank in banks),
        idle_at_nine_a_block=sum(bank["count"] for bank in banks if not bank["phases"]),
    )
    return Page(text, {"omitted-pairs.svg": _omission_chart(ledger.levels)})


def _claim_table(claims: list[Claim]) -> Table:
    rows = [
        [
            claim.title,
            number(claim.published),
            number(claim.simulated),
            claim.basis,
            claim.sample,
            claim.verdict.markdown(),
        ]
        for claim in claims
    ]
    return Table(["Figure", "Published", "Simulated", "Basis", "Kind", "Verdict"], rows)


def _level_table(levels: list[LevelCounts]) -> Table:
    header = ["Block side", "Within cells", "Each", "Between cells", "Each", "In the census"]
    header += ["By the census", "Omitted", "Executed"]
    rows = []
    for level in levels:
        census = number(level.census)
        if level.inferred and level.census:
            census += " inferred"
        cells = [
            number(level.side),
            number(level.within.number),
            number(level.within.mul_each),
            number(level.between.number),
            number(level.between.mul_each),
            census,
        ]
        rows.append([*cells, *_multiplications([level])])
    rows.append(["All", "", "", "", "", "", *_multiplications(levels)])
    return Table(header, rows)


def _multiplications(levels: list[LevelCounts]) -> list[str]:
    """Return some levels' multiplications by the census, omitted from it, and executed."""
    return [
        number(sum(level.census_mul for level in levels)),
        number(sum(level.omitted_mul for level in levels)),
        number(sum(level.mul for level in levels)),
    ]


def _omission_chart(levels: list[LevelCounts]) -> bytes:
    paired = [level for level in levels if level.between.number]
    shares = [100 * level.omitted_pairs / level.between.number for level in paired]
    labels = [f"{level.omitted_pairs} of {level.between.number:,}" for level in paired]
    drawing = figures.figure(6, 2.2)
    axes = drawing.subplots()
    bars = axes.barh([f"{level.side} × {level.side}" for level in paired], shares)
    axes.bar_label(bars, labels, padding=4, fontsize=9)
    axes.set(
        xlabel="Neighbouring pairs that the census omits, %",
        ylabel="Block",
        xlim=(0, 1.15 * max(shares)),
    )
    axes.invert_yaxis()
    return figures.svg(drawing)
