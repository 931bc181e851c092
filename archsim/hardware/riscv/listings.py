"""What the counts of a translated program mean: cycles, source lines, instructions and misses."""

import linecache
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from pathlib import Path

import numpy as np

from archsim.counting import Array, Block, Profile
from archsim.hardware.riscv.cores import Core
from archsim.hardware.riscv.flow import Flow
from archsim.hardware.riscv.linking import Function, Line
from archsim.hardware.riscv.pipeline import Passage
from archsim.hardware.riscv.translation import Event

NO_OPERATIONS = Block("", "", ())


@dataclass(frozen=True, eq=False)
class Listing(Profile):
    """A kernel's profile, with more counts at the end: its program's edges, then its events."""

    source: Profile
    kernel: Line  # where it is defined
    core: Core
    flow: Flow
    passages: list[Passage]
    events: list[Event]
    prices: Array  # of each count

    @classmethod
    def of(
        cls,
        source: Profile,
        kernel: Line,
        core: Core,
        flow: Flow,
        passages: list[Passage],
        events: list[Event],
    ) -> "Listing":
        prices = [passage.cycles for passage in passages] + [event.cycles for event in events]
        blocks = *source.blocks, *[NO_OPERATIONS] * len(prices)
        padded = np.array([0] * len(source.blocks) + prices, float)
        return cls(blocks, source, kernel, core, flow, passages, events, padded)

    @cached_property
    def _amounts(self) -> Array:
        """For each count, its instructions, loads, fetches that missed, and loads that missed."""
        rows = [(0, 0, 0, 0)] * len(self.source.blocks)
        for edge in self.flow.edges:
            kinds = [instruction.kind for instruction in edge.target.instructions]
            rows.append((len(kinds) + (edge.number == 0), kinds.count("load"), 0, 0))
        rows += [
            (0, 0, each.kind == "fetch_miss", each.kind == "load_miss") for each in self.events
        ]
        return np.array(rows)

    def totals(self, counts: Array) -> Counter[str]:
        """Return the instructions that ran, with the call, and each cache's hits and misses."""
        instructions, loads, fetch_misses, load_misses = (counts @ self._amounts).tolist()
        totals = Counter(instructions=instructions)
        if self.core.instruction_cache:
            hits = max(instructions - fetch_misses, 0)  # a fetch on a wrong path can miss too
            totals.update(instruction_hits=hits, instruction_misses=fetch_misses)
        if self.core.data_cache:
            totals.update(data_hits=loads - load_misses, data_misses=load_misses)
        return totals

    def _by_address(self, counts: Array) -> tuple[Counter[int], Counter[int]]:
        """Return how often each instruction ran, and its cycles."""
        own = counts[-len(self.passages) - len(self.events) :].tolist()
        taken, happened = own[: len(self.passages)], own[len(self.passages) :]
        runs: Counter[int] = Counter()
        cycles: Counter[int] = Counter()
        for edge, passage, times in zip(self.flow.edges, self.passages, taken, strict=True):
            jumper = edge.source.last.address if edge.number else edge.target.start
            cycles[jumper] += times * passage.jump
            for instruction, spent in zip(
                edge.target.instructions, passage.instructions, strict=True
            ):
                runs[instruction.address] += times
                cycles[instruction.address] += times * spent
        for event, times in zip(self.events, happened, strict=True):
            cycles[event.address] += times * event.cycles
        return runs, cycles

    def source_lines(self) -> dict[int, Line]:
        """Return the line of each instruction, of the kernel's own."""
        program = self.flow.program
        changes = dict(program.lines)
        lines = {}
        for function in program.functions:
            line = self.kernel
            for address in range(function.start, function.end, 4) if function.has_lines else ():
                line = lines[address] = changes.get(address, line)
        return lines

    def lines(self, counts: Array) -> Counter[Line]:
        """Return the cycles of each source line. A routine's are shared equally among its calls."""
        runs, own = self._by_address(counts)
        cycles = {address: float(spent) for address, spent in own.items()}
        sites: dict[Function, list[int]] = {}
        callees: dict[Function, set[Function]] = {}
        for block in self.flow.blocks.values():
            if block.callee and not block.callee.function.has_lines:
                sites.setdefault(block.callee.function, []).append(block.last.address)
                callees.setdefault(block.function, set()).add(block.callee.function)
        for routine in TopologicalSorter(callees).static_order():
            if calls := sum(runs[site] for site in sites.get(routine, ())):
                spent = sum(
                    cycles.get(address, 0) for address in range(routine.start, routine.end, 4)
                )
                for site in sites[routine]:
                    cycles[site] += spent * runs[site] / calls
        lines: Counter[Line] = Counter()
        for address, line in self.source_lines().items():
            lines[line] += round(cycles.get(address, 0))
        return lines

    def assembly(self, counts: Array) -> Iterator[str]:
        """Yield the lines of the program's assembly, with how often each ran and its cycles."""
        runs, cycles = self._by_address(counts)
        lines = self.source_lines()
        file, kernel, first_line = self.kernel
        yield f"# {kernel}, from {Path(file).name}:{first_line}: {cycles.total():,} cycles"
        yield f"#{'runs':>11} {'cycles':>12}  address"
        line = None
        for block in self.flow.blocks.values():
            if block.start == block.function.start:
                yield f"{block.function.name}:"
            for instruction in block.instructions:
                address = instruction.address
                if address in lines and lines[address] != line:
                    file, _, number = line = lines[address]
                    yield f"{'':27}# {number}: {linecache.getline(file, number).strip()}"
                text = f"{runs[address]:12,} {cycles[address]:12,}  {address:7x}  {instruction}"
                if block.callee and instruction is block.last:
                    text += f"  # {block.callee.function.name}"
                yield text


def assembly(listed: list[tuple[Listing, Array]]) -> str:
    """Return the assembly of each program that some listings share, the costliest first."""
    listings = {listing.flow: listing for listing, _ in listed}
    totals: dict[Flow, Array] = {}
    cycles: Counter[Flow] = Counter()
    for listing, counts in listed:
        flow = listing.flow
        totals[flow] = totals.get(flow, 0) + counts[len(listing.source.blocks) :]
        cycles[flow] += round(listing.prices.dot(counts))
    texts = ["\n".join(listings[flow].assembly(totals[flow])) for flow, _ in cycles.most_common()]
    return "\n\n".join(texts)
