"""The runs that ask which parallel design suits Ducksbury's Markov mesh.

Each design is a change to one of the two scenarios of his Table 1.
"""

from itertools import product
from typing import Any, NamedTuple

from archsim.papers.ducksbury.table_1 import GRID, run_shipped
from archsim.papers.studies import Progress, silent

NODE_COUNTS = (1, 2, 4, 8, 16, 32, 64, 128, 256)
TOPOLOGIES = ("mesh", "ring", "tree")
MAPPINGS = ("strips", "tiles", "wavefront")
BLOCK_ROWS = (1, 2, 4, 8)
BLOCK_COLUMNS = (1, 2, 4, 8, 16)
HASH_DIGITS = 12
MOSAIC_SIDE = 128  # pixels
COMPARABLE_ERROR = 0.02  # the most that the pixel error may rise for quality to be "comparable"
NO_GAIN = 0.01  # a time within this fraction of the best is as good


class Design(NamedTuple):
    """A program and its machine. The defaults are the paper's own."""

    problem: str = "brodatz"
    topology: str = "mesh"
    nodes: int = 16
    mapping: str = "strips"
    form: str = "literal"  # of the loops
    block: str = ""  # the wavefront's, as ROWSxCOLUMNS; if empty, it chooses its own
    statistics: str = ""  # the mapping of the urban problem's statistics

    @property
    def alone(self) -> "Design":
        """The same program on one T800."""
        statistics = "serial" if self.statistics else ""
        return Design(
            self.problem, nodes=1, mapping="serial", form=self.form, statistics=statistics
        )

    @property
    def spreads_only_statistics(self) -> bool:
        """Whether the statistics are farmed out while the mesh stays on one node."""
        return self.mapping == "serial" and self.statistics == "farm"

    def with_block(self, rows: int, columns: int) -> "Design":
        """Return this design with the wavefront's block set."""
        return self._replace(block=f"{rows}x{columns}")


class Measurement(NamedTuple):
    """What the study keeps of one design's run."""

    seconds: float
    statistics_seconds: float
    link_bytes: int
    nodes_labelling: int
    labels_differing: float  # the share that are not the sequential program's
    pixel_error: float
    block_used: str
    labels_sha256: str  # its first digits

    @property
    def other_seconds(self) -> float:
        """The time of everything but the urban statistics."""
        return self.seconds - self.statistics_seconds


class Gain(NamedTuple):
    """The speed-up from one of the two changes that turn the paper's design into the best."""

    if_first: float
    if_last: float


PAPER = Design()
EXACT = Design(mapping="wavefront", form="factored")  # it gives the sequential labels
URBAN = (
    Design("urban", mapping="strips", statistics="serial"),
    Design("urban", mapping="tiles", statistics="serial"),
    Design("urban", mapping="wavefront", statistics="farm"),
    Design("urban", mapping="wavefront", form="factored", statistics="farm"),
)


def scaling_design(mapping: str, topology: str, nodes: int) -> Design:
    """Return a point of the scaling curves. A farm spreads only the urban statistics."""
    if mapping == "farm":
        return Design("urban", topology, nodes, mapping="serial", statistics="farm")
    return Design("brodatz", topology, nodes, mapping)


def measure(design: Design) -> Measurement:
    """Simulate one design."""
    keys: dict[str, Any] = {"mapping": design.mapping, "form": design.form, "compare": True}
    if design.block:
        keys["block"] = [int(side) for side in design.block.split("x")]
    if design.statistics:
        keys["statistics"] = design.statistics
    machine = {"model": GRID, "topology": design.topology, "nodes": design.nodes}
    result = run_shipped(f"ducksbury-{design.problem}", machine, **keys)
    metrics = result.metrics
    block_used = ""
    if "block_rows" in metrics:
        block_used = f"{metrics['block_rows']}x{metrics['block_columns']}"
    return Measurement(
        seconds=result.seconds,
        statistics_seconds=metrics.get("statistics_seconds", 0.0),
        link_bytes=result.link_bytes,
        nodes_labelling=metrics.get("nodes_labelling", 1),
        labels_differing=metrics["labels_differing"],
        pixel_error=result.answer["pixel_error"],
        block_used=block_used,
        labels_sha256=result.answer["sha256"][:HASH_DIGITS],
    )


class Measurements(dict[Design, Measurement]):
    """Measurements by design. A design is simulated when it is first looked up."""

    def __init__(self, progress: Progress = silent) -> None:
        super().__init__()
        self._progress = progress

    def __missing__(self, design: Design) -> Measurement:
        self._progress(
            f"run {len(self) + 1}: {design.problem}, {design.mapping}, "
            f"{design.topology} of {design.nodes}"
        )
        self[design] = measure(design)
        return self[design]

    def seconds(self, design: Design) -> float:
        """Return the time of the work that a design spreads, which may be only the statistics."""
        if design.spreads_only_statistics:
            return self[design].statistics_seconds
        return self[design].seconds

    def speed_up(self, design: Design) -> float:
        """Return how many times as fast as one T800 a design does the work that it spreads."""
        if design.spreads_only_statistics:
            return self[design.alone].statistics_seconds / self.seconds(design)
        return self[design.alone].seconds / self.seconds(design)

    def efficiency(self, design: Design) -> float:
        """Return the speed-up for each node."""
        return self.speed_up(design) / design.nodes

    def best(self) -> Design:
        """Return the fastest wavefront with factored loops on the paper's machine."""
        blocks = product(BLOCK_ROWS, BLOCK_COLUMNS)
        return min((EXACT.with_block(rows, columns) for rows, columns in blocks), key=self.seconds)

    def gains(self) -> dict[str, Gain]:
        """Return the gains from the best design's `mapping` and from its `loops`."""
        best = self.best()
        neither = self.seconds(PAPER)
        only_mapping = self.seconds(best._replace(form=PAPER.form))
        only_loops = self.seconds(PAPER._replace(form=best.form))
        both = self.seconds(best)
        return {
            "mapping": Gain(if_first=neither / only_mapping, if_last=only_loops / both),
            "loops": Gain(if_first=neither / only_loops, if_last=only_mapping / both),
        }

    def enough_nodes(self, mapping: str) -> Design:
        """Return the smallest mesh on which a mapping is as fast as on any."""
        designs = [scaling_design(mapping, "mesh", nodes) for nodes in NODE_COUNTS]
        least = min(map(self.seconds, designs))
        return next(each for each in designs if self.seconds(each) <= (1 + NO_GAIN) * least)

    def is_comparable(self, design: Design) -> bool:
        """Say whether a design's labels are about as accurate as the sequential program's."""
        return self[design].pixel_error - self[design.alone].pixel_error <= COMPARABLE_ERROR

    def topology_changes_labels(self) -> bool:
        """Say whether any mapping's labels depend on the topology, at any size."""
        for mapping, nodes in product([*MAPPINGS, "farm"], NODE_COUNTS):
            designs = [scaling_design(mapping, topology, nodes) for topology in TOPOLOGIES]
            if len({self[design].labels_sha256 for design in designs}) > 1:
                return True
        return False

    def topology_effect(self, mapping: str) -> float:
        """Return the greatest fraction by which one topology is slower than another of its size."""
        ratios = []
        for nodes in NODE_COUNTS:
            designs = [scaling_design(mapping, topology, nodes) for topology in TOPOLOGIES]
            times = [self.seconds(design) for design in designs]
            ratios.append(max(times) / min(times))
        return max(ratios) - 1
