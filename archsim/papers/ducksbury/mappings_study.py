"""Which parallel design suits Ducksbury's mesh? Each one is a change to a scenario of Table 1."""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

from archsim.papers.ducksbury.table_1 import GRID, simulated

NODES = tuple(2**k for k in range(9))
TOPOLOGIES = ("mesh", "ring", "tree")
MAPPINGS = ("strips", "tiles", "wavefront")
FORMS = ("literal", "factored")
BLOCKS = tuple(f"{rows}x{columns}" for rows, columns in product((1, 2, 4, 8), (1, 2, 4, 8, 16)))


class Design(NamedTuple):
    """The defaults are the paper's program on its own machine."""

    problem: str = "brodatz"
    topology: str = "mesh"
    nodes: int = 16
    mapping: str = "strips"
    form: str = "literal"
    block: str = ""  # the wavefront's own choice, unless given
    statistics: str = ""

    @property
    def alone(self) -> "Design":
        """The same program on one T800."""
        statistics = self.statistics and "serial"
        return Design(self.problem, "mesh", 1, "serial", self.form, "", statistics)


class Outcome(NamedTuple):
    seconds: float
    statistics_seconds: float
    link_bytes: int
    nodes_labelling: int
    labels_differing: float
    pixel_error: float
    block_used: str
    labels_sha256: str  # its first digits


PAPER = Design()
EXACT = Design(mapping="wavefront", form="factored")
URBAN = (
    Design("urban", mapping="strips", statistics="serial"),
    Design("urban", mapping="tiles", statistics="serial"),
    Design("urban", mapping="wavefront", statistics="farm"),
    Design("urban", mapping="wavefront", form="factored", statistics="farm"),
)


def scaled(mapping: str, topology: str, nodes: int) -> Design:
    """Return a point of the scaling study. The farm is of urban's statistics, and nothing else."""
    if mapping == "farm":
        return Design("urban", topology, nodes, "serial", statistics="farm")
    return Design("brodatz", topology, nodes, mapping)


def outcome(design: Design) -> Outcome:
    keys: dict[str, Any] = {"mapping": design.mapping, "form": design.form, "compare": True}
    if design.block:
        keys["block"] = [int(side) for side in design.block.split("x")]
    if design.statistics:
        keys["statistics"] = design.statistics
    machine = {"model": GRID, "topology": design.topology, "nodes": design.nodes}
    result = simulated(f"ducksbury-{design.problem}", machine, **keys)
    metrics = result.metrics
    return Outcome(
        result.seconds,
        metrics.get("statistics_seconds", 0.0),
        result.link_bytes,
        metrics.get("nodes_labelling", 1),
        metrics["labels_differing"],
        result.answer["pixel_error"],
        "{block_rows}x{block_columns}".format(**metrics) if "block_rows" in metrics else "",
        result.answer["sha256"][:12],
    )


class Study(dict[Design, Outcome]):
    """Outcomes by design. One that is missing is simulated."""

    def __missing__(self, design: Design) -> Outcome:
        self[design] = outcome(design)
        return self[design]

    def seconds(self, design: Design) -> float:
        """Return the time of all that a design spreads, which may be only the statistics."""
        return self[design].statistics_seconds if _farm_only(design) else self[design].seconds

    def speed_up(self, design: Design) -> float:
        alone = self[design.alone]
        whole = alone.statistics_seconds if _farm_only(design) else alone.seconds
        return whole / self.seconds(design)

    def efficiency(self, design: Design) -> float:
        return self.speed_up(design) / design.nodes

    @property
    def best(self) -> Design:
        """The fastest exact design on the paper's machine."""
        return min((EXACT._replace(block=block) for block in BLOCKS), key=self.seconds)

    def gains(self) -> Iterator[tuple[str, float, float]]:
        """Yield each change's gain over the paper's design when it is made first, and last."""
        best = self.best
        mapped, factored = best._replace(form=PAPER.form), PAPER._replace(form=best.form)
        for change, first, before_last in (
            ("Mapping", mapped, factored),
            ("Loops", factored, mapped),
        ):
            yield (
                change,
                self.seconds(PAPER) / self.seconds(first),
                self.seconds(before_last) / self.seconds(best),
            )


def _farm_only(design: Design) -> bool:
    return (design.mapping, design.statistics) == ("serial", "farm")
