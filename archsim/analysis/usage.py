"""How a run used its processors, cells and links, read from its result alone."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from archsim.counting import FLOAT64, FLOAT_KINDS, INT_KINDS, Array
from archsim.hardware import SWITCH
from archsim.scenario.accounts import code_counts
from archsim.scenario.results import Result

Entry = dict[str, Any]  # of a node, a bank or a link in result.json
# A result of format 1 gives this as the topology of every machine that has cells.
CELL_TOPOLOGY = "pyramid"


def float_operations(operations: Mapping[str, int]) -> int:
    """Return the total of the floating-point kinds among some operations."""
    return sum(operations.get(kind, 0) for kind in FLOAT_KINDS)


def integer_operations(operations: Mapping[str, int]) -> int | None:
    """Return the total of the integer kinds, or None if the result did not count them."""
    counts = [operations[kind] for kind in INT_KINDS if kind in operations]
    return sum(counts) if counts else None


def formats_of(result: Result) -> list[str]:
    """Return the formats of a result's processors and cells, or none if all have the default."""
    formats = dict.fromkeys(node.get("format", FLOAT64.name) for node in result.nodes)
    return [] if formats.keys() == {FLOAT64.name} else list(formats)


class StateSeconds(NamedTuple):
    """The seconds spent in each state. Each field is an array with one value for each node."""

    computing: Array
    communicating: Array
    waiting: Array
    idle: Array

    @classmethod
    def of(cls, entries: Sequence[Entry], cycle: float) -> Self:
        """Convert the cycles of nodes or banks, given the seconds in one cycle."""
        cycles = {state: [entry["cycles"][state] for entry in entries] for state in cls._fields}
        return cls(**{state: np.array(counts, float) * cycle for state, counts in cycles.items()})


class LevelUsage(NamedTuple):
    """The banks of cells that a workload gave one level number, taken together."""

    level: int
    cells: int
    operations: Counter[str]
    mean_computing: float  # the seconds for which the mean cell computed
    on_path: float | None  # its seconds on the critical path, if that was kept

    @property
    def is_integer(self) -> bool:
        """Whether its arithmetic is all on integers. Beside floats, they are mostly subscripts."""
        return bool(self.operations) and not float_operations(self.operations)

    @property
    def arithmetic(self) -> int:
        """Its floating-point operations, or its integer ones if it has no others."""
        return float_operations(self.operations) or self.operations.total()


class CacheUsage(NamedTuple):
    """The accesses to one kind of cache, on all the nodes that have it."""

    hits: int
    misses: int

    @property
    def miss_rate(self) -> float:
        """The share of the accesses that missed."""
        return self.misses / (self.hits + self.misses or 1)


class Usage:
    """A view of a result for analysis. Times are in seconds, and a share is of the whole run.

    A *place* is an index of `result.nodes`. The topology's own nodes come first, then the nodes
    that are attached to it, such as a host or a port, and then the banks of cells.
    """

    def __init__(self, result: Result) -> None:
        self.result = result
        self.seconds = float(result.seconds)
        self.overflows: int | None = result.document.get("overflows")  # an older result has none
        self.code_counts = code_counts([result.document])
        self.cycle = self.seconds / (result.cycles or 1)
        # In a machine with cells, the topology's nodes are controllers and the others are ports.
        self.has_cells: bool = result.machine["topology"] == CELL_TOPOLOGY
        self.topology_size: int = math.prod(result.machine["shape"])
        self.edges: list[list[int]] = result.details["edges"]

        node_count = 1 + max((max(edge) for edge in self.edges), default=0)
        self.nodes: list[Entry] = result.nodes[:node_count]
        self.banks: list[Entry] = result.nodes[node_count:]
        self.states = StateSeconds.of(self.nodes, self.cycle)
        # A host that only hands out the input, or a port, is not a processor going to waste.
        self.workers = [
            place
            for place in range(node_count)
            if place < self.topology_size or (self.states.computing[place] and not self.has_cells)
        ]

    def share(self, seconds: float) -> float:
        """Return a time as a fraction of the run's."""
        return float(seconds / self.seconds) if self.seconds else 0.0

    def name(self, place: int) -> str:
        """Return the name of a node, of a bank or of the switch."""
        return "switch" if place == SWITCH else str(self.result.nodes[place]["name"])

    def link_name(self, link: Entry) -> str:
        """Return a link's name, such as `node 0 → node 1`."""
        return f"{self.name(link['source'])} → {self.name(link['target'])}"

    def on_path(self, division: str) -> Counter[str]:
        """Return the seconds in one division of the critical path, such as `by_phase`.

        The answer is empty if the run kept no path.
        """
        path = self.result.critical_path
        ticks = path[division] if path else {}
        return Counter({part: count / self.result.ticks_a_second for part, count in ticks.items()})

    @property
    def cell_count(self) -> int:
        """The number of cells in all the banks."""
        return sum(bank["count"] for bank in self.banks)

    @property
    def utilisation(self) -> float:
        """The share of their time for which the processors, cells included, computed."""
        computing = StateSeconds.of(self.result.nodes, self.cycle).computing
        processors = len(self.workers) + self.cell_count
        return min(self.share(computing.sum() / processors), 1.0)

    @property
    def worker_computing(self) -> Array:
        """The seconds for which each of `workers` computed."""
        return self.states.computing[self.workers]

    @property
    def caches(self) -> dict[str, CacheUsage]:
        """The `instruction` and `data` caches, if any processor has them."""
        counts = self.code_counts
        return {
            name: CacheUsage(counts[f"{name}_hits"], counts[f"{name}_misses"])
            for name in ("instruction", "data")
            if f"{name}_hits" in counts
        }

    @property
    def miss_share(self) -> float:
        """The share of the nodes' computing that was spent fetching lines into caches."""
        return float(self.code_counts.get("miss_seconds", 0) / (self.states.computing.sum() or 1))

    @property
    def soft_float_operations(self) -> int:
        """The floating-point operations of the cores that have no FPU."""
        soft = [node for node in self.nodes if node.get("isa") == "rv32im"]
        phases = [phase for node in soft for phase in node["phases"].values()]
        return sum(float_operations(phase["operations"]) for phase in phases)

    @property
    def port_computing(self) -> float:
        """The seconds for which the busiest port of a machine with cells computed."""
        ports = self.states.computing[self.topology_size :]
        return float(ports.max(initial=0)) if self.has_cells else 0.0

    @property
    def handling(self) -> Array:
        """The seconds that each node's processor gave to starting, copying and forwarding."""
        ticks = self.result.details["timeline"]["handling"][: len(self.nodes)]
        return np.asarray(np.array(ticks, float) / self.result.ticks_a_second)

    @property
    def forwarding(self) -> float:
        """The seconds that processors gave, in all, to passing on others' messages."""
        return float(self.result.phases.get("forwarding", {}).get("processor_seconds", 0))

    @property
    def hop_ticks(self) -> dict[str, int]:
        """The ticks of all hops over links, divided into `latency` and the time for `bytes`."""
        return dict(self.result.details["timeline"]["links"])

    @functools.cached_property
    def busiest_links(self) -> list[Entry]:
        """The links that were used, the busiest first."""
        return sorted(self.result.links, key=lambda link: (-link["busy_seconds"], -link["bytes"]))

    @functools.cached_property
    def computing_by_phase(self) -> dict[str, dict[int, float]]:
        """For each phase, the place of each node that computed in it, and for how long."""
        phases = defaultdict[str, dict[int, float]](dict)
        for place, node in enumerate(self.nodes):
            for phase, spent in node["phases"].items():
                if cycles := spent["cycles"]["computing"]:
                    phases[phase][place] = cycles * self.cycle
        return dict(phases)

    @functools.cached_property
    def levels(self) -> list[LevelUsage]:
        """The levels of cells, from the lowest number up."""
        numbers = {bank["level"] for bank in self.banks if bank["level"] is not None}
        return [self._level(number) for number in sorted(numbers)]

    def _level(self, number: int) -> LevelUsage:
        banks = [bank for bank in self.banks if bank["level"] == number]
        cells = sum(bank["count"] for bank in banks)
        operations = Counter[str]()
        for bank in banks:
            for phase in bank["phases"].values():
                operations += Counter(phase["operations"])
        computing = sum(bank["cycles"]["computing"] for bank in banks) * self.cycle
        path = self.on_path("by_part")
        return LevelUsage(
            level=number,
            cells=cells,
            operations=operations,
            mean_computing=computing / cells,
            on_path=path[f"level {number}"] if path else None,
        )
