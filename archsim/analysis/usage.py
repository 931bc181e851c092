"""How a run used its processors, cells and links, read from its result alone."""

import functools
import math
from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np

from archsim.counting import Array
from archsim.engine.log import STATES
from archsim.hardware import SWITCH
from archsim.scenario.results import Result

Entry = dict[str, Any]  # of a node or a link in result.json


class Level(NamedTuple):
    """The cells at one height of a pyramid, in every copy of it."""

    level: int
    cells: int
    operations: Counter[str]
    busy: float  # the mean seconds for which a cell computed
    on_path: float | None  # its seconds on the critical path


class Usage:
    """Times are in seconds, and a share is of the whole run."""

    def __init__(self, result: Result) -> None:
        self.result, self.seconds = result, float(result.seconds)
        self.is_pyramid = result.machine["topology"] == "pyramid"
        self.in_topology = math.prod(result.machine["shape"])
        size = 1 + max((max(edge) for edge in result.details["edges"]), default=0)
        self.nodes: list[Entry] = result.nodes[:size]
        self.banks: list[Entry] = result.nodes[size:]
        self.cycle = self.seconds / (result.cycles or 1)
        cycles = [[node["cycles"][state] for state in STATES] for node in result.nodes]
        self.states: Array = np.array(cycles, float) * self.cycle  # by node or bank, and by state
        # A host that only hands out the input, or a port, is not a processor going to waste.
        self.workers = [k for k in range(size) if k < self.in_topology or self.states[k, 0]]

    def share(self, seconds: float) -> float:
        return float(seconds / self.seconds) if self.seconds else 0.0

    def name(self, place: int) -> str:
        return "switch" if place == SWITCH else str(self.result.nodes[place]["name"])

    def link_name(self, link: Entry) -> str:
        return f"{self.name(link['source'])} → {self.name(link['target'])}"

    def on_path(self, division: str) -> Counter[str]:
        """Return the seconds of one division of the critical path, which is empty if not kept."""
        ticks = (self.result.critical_path or {}).get(division, {})
        return Counter({part: t / self.result.ticks_a_second for part, t in ticks.items()})

    @property
    def utilisation(self) -> float:
        """The share of their time for which the processors, cells included, computed."""
        count = len(self.workers) + sum(bank["count"] for bank in self.banks)
        return min(self.share(self.states[:, 0].sum() / count), 1.0)

    @property
    def forwarding(self) -> float:
        """The seconds that processors gave, in all, to passing on others' messages."""
        return float(self.result.phases.get("forwarding", {}).get("processor_seconds", 0))

    @functools.cached_property
    def busiest_links(self) -> list[Entry]:
        return sorted(self.result.links, key=lambda link: (-link["busy_seconds"], -link["bytes"]))

    @functools.cached_property
    def computing(self) -> dict[str, dict[int, float]]:
        """The seconds for which each node, but no bank, computed in each phase."""
        phases = defaultdict[str, dict[int, float]](dict)
        for place, node in enumerate(self.nodes):
            for phase, spent in node["phases"].items():
                if cycles := spent["cycles"]["computing"]:
                    phases[phase][place] = cycles * self.cycle
        return dict(phases)

    @functools.cached_property
    def levels(self) -> list[Level]:
        """From the leaves up."""
        path, found = self.on_path("by_part"), []
        for level in sorted({bank["level"] for bank in self.banks} - {None}):
            banks = [bank for bank in self.banks if bank["level"] == level]
            cells = sum(bank["count"] for bank in banks)
            counts = (Counter(p["operations"]) for bank in banks for p in bank["phases"].values())
            busy = sum(bank["cycles"]["computing"] for bank in banks) * self.cycle / cells
            on_path = path[f"level {level}"] if path else None
            found.append(Level(level, cells, sum(counts, Counter[str]()), busy, on_path))
        return found
