"""Cohen and Cooper's operation counts, beside those that the simulated pyramid executes."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from archsim.analysis.claims import Claim, published
from archsim.counting import Work
from archsim.plugins import SHIPPED
from archsim.scenario.arrays import read_array
from archsim.scenario.jobs import prepare
from archsim.scenario.results import Result
from archsim.scenario.scenarios import Scenario
from archsim.segmentation.pictures import grey

WINDOW = 64
Item = tuple[str, int]  # a cause, and what it adds to the published figure


class Cells(NamedTuple):
    """The within- or between-processors of one level, and what they executed in all."""

    processors: int
    mul: int
    add: int

    def each(self, kind: str) -> int:
        return int(getattr(self, kind) // self.processors) if self.processors else 0


class Level(NamedTuple):
    side: int
    within: Cells
    between: Cells
    census: int  # the paper's count of between-processors
    inferred: bool

    @property
    def omitted(self) -> int:
        return self.between.processors - self.census


class Ledger(NamedTuple):
    claims: list[Claim]
    levels: list[Level]  # of the uniform pyramid
    uniform: Result
    nine: Result


def ledger() -> Ledger:
    paper = published("cohen-cooper")
    runs = [_one_window(**keys) for keys in ({}, {"datapath": "minimal"}, {"method": "direct"})]
    uniform, minimal, direct = (_levels(run, paper["census"]) for run in runs)
    claims = []
    chain = longest_chain(runs[0])
    for id, executed, causes in _rows(uniform, minimal, direct, chain, paper["readings"]):
        figure, title = paper["figures"][id]
        items = [(cause, amount) for cause, amount in causes if amount]
        basis = "executed cost × the paper's census" if "census" in id else "executed"
        note = "; ".join(f"{amount:+,} {cause}" for cause, amount in items)
        verdict = _verdict(executed - figure, items)
        unit = "multiplications" if id.endswith("mul") else "additions"
        claims.append(Claim(id, title, figure, executed, unit, basis, verdict, note))
    return Ledger(claims, uniform, runs[0], _one_window(layout="nine"))


def _one_window(**keys: Any) -> Result:
    grass = grey(read_array(SHIPPED / "scenarios" / "images" / "textures" / "grass.png"))
    table = {
        "machine": "pyramid",
        "workload": {"name": "hierarchical", "order": 2, "window": WINDOW, **keys},
        "input": {"image": grass[:WINDOW, :WINDOW], "train": [grass[WINDOW:]]},
    }
    return prepare(Scenario("one window", table)).run()


def _levels(result: Result, census: dict[str, Any]) -> list[Level]:
    def cells(level: int, phase: str) -> Cells:
        banks = [n for n in result.nodes if n["level"] == level and phase in n["phases"]]
        done = [bank["phases"][phase]["operations"] for bank in banks]
        totals = (sum(each.get(kind, 0) for each in done) for kind in ("mul", "add"))
        return Cells(sum(bank["count"] for bank in banks), *totals)

    return [
        Level(2 << k, cells(k, "within"), cells(k, "between"), pairs, k >= census["printed"])
        for k, pairs in enumerate(census["pairs"])
    ]


def _total(levels: list[Level], kind: str, *terms: str) -> int:
    terms = terms or ("within", "between")
    return sum(getattr(getattr(level, term), kind) for level in levels for term in terms)


def _omitted(levels: list[Level], kind: str) -> list[Item]:
    pairs = sum(level.omitted for level in levels)
    amount = sum(level.omitted * level.between.each(kind) for level in levels)
    return [(f"for {pairs} pairs that the census omits", amount)]


def _rows(
    uniform: list[Level],
    minimal: list[Level],
    direct: list[Level],
    chain: Work,
    readings: dict[str, int],
) -> Iterator[tuple[str, int, list[Item]]]:
    """Yield each figure's id, its simulated value, and the causes of any difference."""
    leaves, omitted = uniform[:1], _omitted(uniform, "mul")
    within = _total(uniform, "mul", "within")
    by_level = [(f"{why} at side {k.side}", n) for k in uniform for why, n in _omitted([k], "mul")]
    saved = [m.between.mul - u.between.mul for m, u in zip(minimal, uniform, strict=True)]
    savings = [("since corner leaves need no spare multipliers", saved[0])]
    savings += [("since upper between-processors need no gain", sum(saved[1:]))]
    yield "ring.within.mul", within, []
    yield "ring.between.mul", _total(uniform, "mul", "between"), omitted
    yield "ring.census.mul", within + sum(k.census * k.between.each("mul") for k in uniform), []
    yield "ring.uniform.mul", _total(uniform, "mul"), by_level
    yield "ring.minimal.mul", _total(minimal, "mul"), omitted + savings
    yield "ring.leaf.mul", _total(leaves, "mul"), _omitted(leaves, "mul")
    yield "ring.leaf.add", _total(leaves, "add"), _omitted(leaves, "add")
    yield "ring.within.add", _total(uniform, "add", "within"), _within_slip(uniform[1:], readings)
    yield "ring.between.add", _total(uniform, "add", "between"), _between_slip(uniform, readings)

    spare = [("that the paper does not explain", -readings["direct_within_unexplained"])]
    yield "direct.within.mul", _total(direct, "mul", "within"), spare
    yield "direct.between.mul", _total(direct, "mul", "between"), _omitted(direct, "mul")
    yield "direct.all.mul", _total(direct, "mul"), spare + _omitted(direct, "mul")
    yield "pyramid.chain.mul", chain.mul, []
    yield "pyramid.chain.add", chain.add, []


def _within_slip(upper: list[Level], readings: dict[str, int]) -> list[Item]:
    allowed, below_root = readings["upper_within_additions"], upper[:-1]
    short = sum(k.within.processors * (k.within.each("add") - allowed) for k in below_root)
    return [
        (f"for a slip: the total allows an upper block only {allowed} addition", short),
        ("for the root, which the total leaves out", upper[-1].within.add),
    ]


def _between_slip(levels: list[Level], readings: dict[str, int]) -> list[Item]:
    allowed = readings["upper_between_additions"]
    spare = sum(level.census * (level.between.each("add") - allowed) for level in levels[1:])
    return [
        ("for a slip: the total counts the leaves' within additions again", -levels[0].within.add),
        (f"since the paper allows {allowed} additions for a sum of four terms", spare),
        *_omitted(levels, "add"),
    ]


def longest_chain(result: Result) -> Work:
    """Return the work that cells did on the run's critical path."""
    assert result.record
    return sum((span.work for span in result.record.critical_path() or () if span.work), Work())


def _verdict(difference: int, items: list[Item]) -> str:
    if left := difference - sum(amount for _, amount in items):
        return f"miss: {left:+,} not accounted for"
    return f"differs by {difference:+,}, itemised" if difference else "exact"
