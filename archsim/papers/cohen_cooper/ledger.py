"""Cohen and Cooper's operation counts, beside those that the simulated pyramid executes.

The paper multiplies the cost of each kind of cell by its own count of those cells, which is called
the census here. The ledger lists the causes of every difference from the paper's totals.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import archsim
from archsim.analysis.claims import Claim, Verdict, published
from archsim.counting import Work
from archsim.plugins import SHIPPED
from archsim.scenario.arrays import read_array
from archsim.segmentation.pictures import grey

WINDOW = 64
LEAF_SIDE = 2
MULTIPLICATIONS = "multiplications"
ADDITIONS = "additions"


class Cause(NamedTuple):
    """One reason for a difference, and what it adds to the published figure."""

    amount: int
    reason: str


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


def count_operations() -> Ledger:
    """Run one window through each form of the pyramid, and judge each of the paper's counts."""
    paper = published("cohen-cooper")
    uniform_run = _run_one_window()
    uniform = _levels(uniform_run, paper["census"])
    minimal = _levels(_run_one_window(datapath="minimal"), paper["census"])
    direct = _levels(_run_one_window(method="direct"), paper["census"])
    chain = longest_chain(uniform_run)
    claims = [
        *_ring_multiplications(paper, uniform, minimal),
        *_ring_additions(paper, uniform),
        *_direct_multiplications(paper, direct),
        _claim(paper, "pyramid.chain.mul", chain.mul),
        _claim(paper, "pyramid.chain.add", chain.add, unit=ADDITIONS),
    ]
    return Ledger(claims, uniform, uniform_run, _run_one_window(layout="nine"))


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
    basis: str = "executed",
) -> Claim:
    figure, title = paper["figures"][claim_id]
    explained = sum(cause.amount for cause in causes)
    return Claim(
        id=claim_id,
        title=title,
        published=figure,
        simulated=simulated,
        unit=unit,
        verdict=Verdict.accounted_for(simulated - figure, explained),
        basis=basis,
        note="; ".join(f"{cause.amount:+,} {cause.reason}" for cause in causes if cause.amount),
    )


def _ring_multiplications(
    paper: dict[str, Any], uniform: list[LevelCounts], minimal: list[LevelCounts]
) -> list[Claim]:
    leaves = uniform[0]
    within = sum(level.within.mul for level in uniform)
    between = sum(level.between.mul for level in uniform)
    by_census = sum(level.census_mul for level in uniform)
    omitted = _omitted_multiplications(uniform)
    omitted_by_level = [
        Cause(level.omitted_mul, f"{_omission([level])} at side {level.side}") for level in uniform
    ]

    minimal_total = sum(level.mul for level in minimal)
    at_leaves, *above_leaves = [
        lean.between.mul - full.between.mul for lean, full in zip(minimal, uniform, strict=True)
    ]
    minimal_causes = [
        omitted,
        Cause(at_leaves, "since corner leaves need no spare multipliers"),
        Cause(sum(above_leaves), "since upper between-processors need no gain"),
    ]
    return [
        _claim(paper, "ring.within.mul", within),
        _claim(paper, "ring.between.mul", between, [omitted]),
        _claim(paper, "ring.census.mul", by_census, basis="executed cost × the paper's census"),
        _claim(paper, "ring.uniform.mul", within + between, omitted_by_level),
        _claim(paper, "ring.minimal.mul", minimal_total, minimal_causes),
        _claim(paper, "ring.leaf.mul", leaves.mul, [_omitted_multiplications([leaves])]),
    ]


def _ring_additions(paper: dict[str, Any], levels: list[LevelCounts]) -> list[Claim]:
    leaves, *middle, root = levels
    at_leaves = leaves.within.add + leaves.between.add

    within = sum(level.within.add for level in levels)
    allowed = paper["readings"]["upper_within_additions"]
    uncounted = sum(level.within.number * (level.within.add_each - allowed) for level in middle)
    within_causes = [
        Cause(uncounted, f"for a slip: the total allows an upper block only {allowed} addition"),
        Cause(root.within.add, "for the root, which the total leaves out"),
    ]

    between = sum(level.between.add for level in levels)
    allowed = paper["readings"]["upper_between_additions"]
    unneeded = sum(level.census * (level.between.add_each - allowed) for level in [*middle, root])
    between_causes = [
        Cause(
            -leaves.within.add, "for a slip: the total counts the leaves' within additions again"
        ),
        Cause(unneeded, f"since the paper allows {allowed} additions for a sum of four terms"),
        _omitted_additions(levels),
    ]
    return [
        _claim(paper, "ring.leaf.add", at_leaves, [_omitted_additions([leaves])], unit=ADDITIONS),
        _claim(paper, "ring.within.add", within, within_causes, unit=ADDITIONS),
        _claim(paper, "ring.between.add", between, between_causes, unit=ADDITIONS),
    ]


def _direct_multiplications(paper: dict[str, Any], levels: list[LevelCounts]) -> list[Claim]:
    """Judge the counts without the ring, where every level is computed from the pixels."""
    within = sum(level.within.mul for level in levels)
    between = sum(level.between.mul for level in levels)
    remainder = paper["readings"]["direct_within_unexplained"]
    unexplained = Cause(-remainder, "that the paper does not explain")
    omitted = _omitted_multiplications(levels)
    return [
        _claim(paper, "direct.within.mul", within, [unexplained]),
        _claim(paper, "direct.between.mul", between, [omitted]),
        _claim(paper, "direct.all.mul", within + between, [unexplained, omitted]),
    ]


def _omitted_multiplications(levels: list[LevelCounts]) -> Cause:
    return Cause(sum(level.omitted_mul for level in levels), _omission(levels))


def _omitted_additions(levels: list[LevelCounts]) -> Cause:
    amount = sum(level.omitted_pairs * level.between.add_each for level in levels)
    return Cause(amount, _omission(levels))


def _omission(levels: list[LevelCounts]) -> str:
    pairs = sum(level.omitted_pairs for level in levels)
    return f"for {pairs} pairs that the census omits"
