"""Cohen and Cooper's operation counts, beside those that the simulated pyramid executes.

The paper multiplies the cost of each kind of cell by its own count of those cells, which is called
the census here. The ledger divides each difference from the paper's totals into what the paper's
text explains, what was inferred from those same totals, and what has no known cause.
"""

from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from typing import Any, NamedTuple

import archsim
from archsim.analysis.claims import Claim, Verdict, published
from archsim.counting import Work
from archsim.papers.studies import Progress, silent
from archsim.plugins import SHIPPED
from archsim.scenario.arrays import read_array
from archsim.segmentation.pictures import grey

WINDOW = 64
LEAF_SIDE = 2
MULTIPLICATIONS = "multiplications"
ADDITIONS = "additions"
BUILT_TO_MATCH = "the uniform cells were built to the paper's costs"


class Evidence(StrEnum):
    """What a cause of a difference rests on."""

    EXPLAINED = "explained"  # the paper's text, or the runs
    INFERRED = "inferred"  # the totals that it is meant to explain
    UNEXPLAINED = "unexplained"


class Cause(NamedTuple):
    """One reason for a difference, and what it adds to the published figure."""

    amount: int
    reason: str
    evidence: Evidence = Evidence.EXPLAINED

    def __str__(self) -> str:
        words = f"{self.amount:+,} {self.reason}"
        return f"{words} (inferred)" if self.evidence is Evidence.INFERRED else words


class Cells(NamedTuple):
    """The within- or between-cells of one level, and the operations that they executed in all."""

    number: int
    mul: int
    add: int

    @property
    def mul_each(self) -> int:
        """The multiplications of one cell."""
        return self.mul // self.number if self.number else 0

    @property
    def add_each(self) -> int:
        """The additions of one cell."""
        return self.add // self.number if self.number else 0


class LevelCounts(NamedTuple):
    """The cells for blocks of one size, beside the paper's count of them."""

    side: int  # of a block, in pixels
    within: Cells
    between: Cells
    census: int  # the paper's count of between-cells
    inferred: bool  # whether that count is solved from the paper's totals, and not printed in it

    @property
    def mul(self) -> int:
        """The multiplications that the level executed."""
        return self.within.mul + self.between.mul

    @property
    def census_mul(self) -> int:
        """The multiplications that it would execute with only the cells in the census."""
        return self.within.mul + self.census * self.between.mul_each

    @property
    def omitted_pairs(self) -> int:
        """How many pairs of neighbouring blocks the census leaves out."""
        return self.between.number - self.census

    @property
    def omitted_mul(self) -> int:
        """The multiplications for those pairs."""
        return self.omitted_pairs * self.between.mul_each


class Ledger(NamedTuple):
    """The claims, and the runs from which the report explains them."""

    claims: list[Claim]
    levels: list[LevelCounts]  # of the uniform pyramid, from the leaves up
    uniform: archsim.Result
    nine_cells_a_block: archsim.Result


def count_operations(progress: Progress = silent) -> Ledger:
    """Run one window through each form of the pyramid, and judge each of the paper's counts."""
    paper = published("cohen-cooper")

    def run(name: str, **keys: Any) -> archsim.Result:
        progress(f"one window on the {name} pyramid")
        return _run_one_window(**keys)

    uniform_run = run("uniform")
    uniform = _levels(uniform_run, paper["census"])
    claims = judge_counts(
        uniform=uniform,
        minimal=_levels(run("minimal", datapath="minimal"), paper["census"]),
        direct=_levels(run("direct", method="direct"), paper["census"]),
        chain=longest_chain(uniform_run),
    )
    return Ledger(claims, uniform, uniform_run, run("nine-cell", layout="nine"))


def judge_counts(
    uniform: list[LevelCounts], minimal: list[LevelCounts], direct: list[LevelCounts], chain: Work
) -> list[Claim]:
    """Return a claim for each of the paper's counts, given what three pyramids executed."""
    paper = published("cohen-cooper")
    reading = "the paper's 14 + log(N - 1) was read as 14 + (log₂N - 1) with the count in view"
    return [
        *_ring_multiplications(paper, uniform, minimal),
        *_ring_additions(paper, uniform),
        *_direct_multiplications(paper, direct),
        _claim(paper, "pyramid.chain.mul", chain.mul, use=reading),
        _claim(paper, "pyramid.chain.add", chain.add, unit=ADDITIONS),
    ]


def longest_chain(result: archsim.Result) -> Work:
    """Return the work that cells did on the run's critical path."""
    assert result.record
    spans = result.record.critical_path() or []
    return sum((span.work for span in spans if span.work), Work())


def _run_one_window(**keys: Any) -> archsim.Result:
    grass = grey(read_array(SHIPPED / "scenarios" / "images" / "textures" / "grass.png"))
    scenario = {
        "machine": "pyramid",
        "workload": {"name": "hierarchical", "order": 2, "window": WINDOW, **keys},
        "input": {"image": grass[:WINDOW, :WINDOW], "train": [grass[WINDOW:]]},
    }
    return archsim.run(scenario)


def _levels(result: archsim.Result, census: dict[str, Any]) -> list[LevelCounts]:
    return [
        LevelCounts(
            side=LEAF_SIDE * 2**level,
            within=_cells(result, level, "within"),
            between=_cells(result, level, "between"),
            census=pairs,
            inferred=level >= census["printed"],
        )
        for level, pairs in enumerate(census["pairs"])
    ]


def _cells(result: archsim.Result, level: int, phase: str) -> Cells:
    banks = [node for node in result.nodes if node["level"] == level and phase in node["phases"]]
    operations = [bank["phases"][phase]["operations"] for bank in banks]
    return Cells(
        number=sum(bank["count"] for bank in banks),
        mul=sum(counts.get("mul", 0) for counts in operations),
        add=sum(counts.get("add", 0) for counts in operations),
    )


def _claim(
    paper: dict[str, Any],
    claim_id: str,
    simulated: int,
    causes: Sequence[Cause] = (),
    *,
    unit: str = MULTIPLICATIONS,
    use: str = "",
) -> Claim:
    """Judge one count. It is in-sample if it has a `use`, or a cause that is not explained."""
    figure, title = paper["figures"][claim_id]
    amounts = dict.fromkeys(Evidence, 0)
    for cause in causes:
        amounts[cause.evidence] += cause.amount
    inferred = amounts[Evidence.INFERRED]
    unexplained = amounts[Evidence.UNEXPLAINED]
    if inferred or unexplained:
        use = "part of the difference was solved from the paper's totals"

    # Causes are measured from the same runs, so they would absorb a count that had gone wrong.
    by_hand = paper["by_hand"][claim_id]
    if simulated == by_hand:
        explained = amounts[Evidence.EXPLAINED]
        verdict = Verdict.accounted_for(simulated - figure, explained, inferred, unexplained)
    else:
        verdict = Verdict(False, f"{simulated - by_hand:+,} from the count by hand, {by_hand:,}")
    return Claim(
        id=claim_id,
        title=title,
        published=figure,
        simulated=simulated,
        unit=unit,
        verdict=verdict,
        basis="executed",
        in_sample=bool(use),
        use=use,
        note="; ".join(str(cause) for cause in causes if cause.amount),
        inferred=inferred,
        unexplained=unexplained,
    )


def _census_claim(paper: dict[str, Any], levels: list[LevelCounts]) -> Claim:
    """Judge the paper's total against the executed cost of each cell times the census."""
    claim = _claim(paper, "ring.census.mul", sum(level.census_mul for level in levels))
    inferred = sum(level.census * level.between.mul_each for level in levels if level.inferred)
    verdict = claim.verdict
    if verdict.holds and inferred:
        verdict = Verdict(True, f"exact, but {inferred:,} were solved from the paper's own total")
    return replace(
        claim,
        verdict=verdict,
        basis="executed cost × the paper's census",
        in_sample=True,
        use="the census of the upper levels was solved from this total",
        note=f"{claim.simulated - inferred:,} follow from the executed costs and the counts of "
        f"cells that the paper prints; {inferred:,} were solved from its total, and so agree by "
        "construction",
        inferred=inferred,
    )


def _ring_multiplications(
    paper: dict[str, Any], uniform: list[LevelCounts], minimal: list[LevelCounts]
) -> list[Claim]:
    leaves = uniform[0]
    within = sum(level.within.mul for level in uniform)
    between = sum(level.between.mul for level in uniform)
    omitted = _omissions(uniform, MULTIPLICATIONS)
    omitted_leaves = _omissions([leaves], MULTIPLICATIONS)

    minimal_total = sum(level.mul for level in minimal)
    at_leaves, *above_leaves = [
        lean.between.mul - full.between.mul for lean, full in zip(minimal, uniform, strict=True)
    ]
    minimal_causes = [
        *omitted,
        Cause(at_leaves, "since corner leaves need no spare multipliers"),
        Cause(sum(above_leaves), "since upper between-processors need no gain"),
    ]
    return [
        _claim(paper, "ring.within.mul", within),
        _claim(paper, "ring.between.mul", between, omitted),
        _census_claim(paper, uniform),
        _claim(paper, "ring.uniform.mul", within + between, omitted),
        _claim(paper, "ring.minimal.mul", minimal_total, minimal_causes),
        _claim(paper, "ring.leaf.mul", leaves.mul, omitted_leaves, use=BUILT_TO_MATCH),
    ]


def _ring_additions(paper: dict[str, Any], levels: list[LevelCounts]) -> list[Claim]:
    leaves, *middle, root = levels
    at_leaves = leaves.within.add + leaves.between.add
    leaf_causes = _omissions([leaves], ADDITIONS)

    within = sum(level.within.add for level in levels)
    allowed = paper["readings"]["upper_within_additions"]
    uncounted = sum(level.within.number * (level.within.add_each - allowed) for level in middle)
    slip = f"for a slip: the total allows an upper block only {allowed} addition"
    within_causes = [
        Cause(uncounted, slip, Evidence.INFERRED),
        Cause(root.within.add, "for the root, which the total leaves out", Evidence.INFERRED),
    ]

    between = sum(level.between.add for level in levels)
    allowed = paper["readings"]["upper_between_additions"]
    slip = "for a slip: the total counts the leaves' within additions again"
    between_causes = [Cause(-leaves.within.add, slip, Evidence.INFERRED)]
    for evidence, group in _by_evidence([*middle, root]).items():
        pairs = sum(level.census for level in group)
        unneeded = sum(level.census * (level.between.add_each - allowed) for level in group)
        reason = f"since the paper allows {allowed} additions for each of {pairs} sums of four"
        between_causes.append(Cause(unneeded, reason, evidence))
    between_causes += _omissions(levels, ADDITIONS)
    return [
        _claim(paper, "ring.leaf.add", at_leaves, leaf_causes, unit=ADDITIONS, use=BUILT_TO_MATCH),
        _claim(paper, "ring.within.add", within, within_causes, unit=ADDITIONS),
        _claim(paper, "ring.between.add", between, between_causes, unit=ADDITIONS),
    ]


def _direct_multiplications(paper: dict[str, Any], levels: list[LevelCounts]) -> list[Claim]:
    """Judge the counts without the ring, where every level is computed from the pixels."""
    within = sum(level.within.mul for level in levels)
    between = sum(level.between.mul for level in levels)
    remainder = paper["readings"]["direct_within_unexplained"]
    unexplained = Cause(-remainder, "that nothing explains", Evidence.UNEXPLAINED)
    omitted = _omissions(levels, MULTIPLICATIONS)
    return [
        _claim(paper, "direct.within.mul", within, [unexplained]),
        _claim(paper, "direct.between.mul", between, omitted),
        _claim(paper, "direct.all.mul", within + between, [*omitted, unexplained]),
    ]


def _by_evidence(levels: list[LevelCounts]) -> dict[Evidence, list[LevelCounts]]:
    """Divide levels into those whose census the paper prints, and those where it is inferred."""
    return {
        Evidence.EXPLAINED: [level for level in levels if not level.inferred],
        Evidence.INFERRED: [level for level in levels if level.inferred],
    }


def _omissions(levels: list[LevelCounts], unit: str) -> list[Cause]:
    """Return the multiplications or the additions of the pairs that the census leaves out."""
    causes = []
    for evidence, group in _by_evidence(levels).items():
        pairs = sum(level.omitted_pairs for level in group)
        if unit == MULTIPLICATIONS:
            amount = sum(level.omitted_mul for level in group)
        else:
            amount = sum(level.omitted_pairs * level.between.add_each for level in group)
        causes.append(Cause(amount, f"for {pairs} pairs that the census omits", evidence))
    return causes
