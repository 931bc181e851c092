"""A run's totals, as a result stores them: by node, phase, link and source line, and its cost."""

import linecache
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from archsim.counting import Work
from archsim.engine import Record
from archsim.engine.log import DECLARED
from archsim.engine.record import Account, NodeRecord
from archsim.hardware import Link, Processor
from archsim.hardware.catalogue import Part

COSTLIEST_LINES = 15
MEBIBYTE = 2**20
# The line of the bill for each kind of part that a processor prices.
BILL_LINES = {
    "chip": "processors",
    "multiplier": "multipliers",
    "adder": "adders",
    "memory": "memory_mib",
}
# What a result says of machine code. It has each only if some processor has an isa, or that cache.
CODE_COUNTS = (
    *("instructions", "instruction_hits", "instruction_misses"),
    *("data_hits", "data_misses", "miss_seconds"),
)
_NO_FIGURES = Part()


def nodes(record: Record) -> list[dict[str, Any]]:
    """Return an entry for each node and bank. A bank's figures are summed over its `count`."""
    period = int(record.machine.ticks_a_second / record.machine.clock)
    overrun = record.cycles * period - record.ticks  # the run may end part way through a cycle
    known: dict[object, dict[str, int]] = {}  # the nodes of a large machine often do the same

    def operations(account: Account) -> dict[str, int]:
        work = account.work
        key = tuple((profile, counts.tobytes()) for profile, counts in work.executions.items())
        if key not in known:
            known[key] = _nonzero(work.operations)
        return dict(known[key])

    return [
        {
            "name": node.name,
            "processor": node.processor.model,
            "format": node.processor.format,
            "count": node.lanes,
            "level": node.level,
            "cycles": _whole_cycles(node, period, overrun),
            "memory": node.memory,
            "bytes_sent": node.bytes_sent,
            "bytes_received": node.bytes_received,
            **_machine_code(node),
            "phases": {
                account.phase: {
                    "cycles": {state: ticks / period for state, ticks in account.states.items()},
                    "operations": operations(account),
                }
                for account in _used_accounts(node)
            },
        }
        for node in record.nodes
    ]


def _machine_code(node: NodeRecord) -> dict[str, Any]:
    """Return the isa of a node that has one, with those of `CODE_COUNTS` that apply to it."""
    core = node.processor.core
    if not core:
        return {}
    totals = node.processor.totals(_work_of(node))
    entry: dict[str, Any] = {"isa": node.processor.isa, "instructions": totals["instructions"]}
    miss_cycles = []
    for name, cache in ("instruction", core.instruction_cache), ("data", core.data_cache):
        if cache:
            entry |= {key: totals[key] for key in (f"{name}_hits", f"{name}_misses")}
            miss_cycles.append(totals[f"{name}_misses"] * core.miss_cycles(cache))
    if miss_cycles:
        entry["miss_seconds"] = float(sum(miss_cycles) / node.processor.clock.value)
    return entry


def code_counts(entries: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Add up each of `CODE_COUNTS` that any of some nodes or results has."""
    present = [key for key in CODE_COUNTS if any(key in entry for entry in entries)]
    return {key: sum(entry.get(key, 0) for entry in entries) for key in present}


def assembly(record: Record) -> str:
    """Return the machine code that ran, for each kind of core, with the costliest program first."""
    by_core: dict[object, list[NodeRecord]] = defaultdict(list)
    for node in record.nodes:
        if node.processor.core:
            by_core[node.processor.model, node.processor.core].append(node)
    sections = []
    for alike in by_core.values():
        processor = alike[0].processor
        work = sum(map(_work_of, alike), Work())
        if work.executions:
            others = f" and {len(alike) - 1:,} more, added together" if len(alike) > 1 else ""
            sections.append(f"# {processor.model} ({processor.isa}), on {alike[0].name}{others}")
            sections.append(processor.assembly(work))
    return "\n\n".join(sections)


def _work_of(node: NodeRecord) -> Work:
    return sum((account.work for account in node.accounts.values()), Work())


def _whole_cycles(node: NodeRecord, period: int, overrun: int) -> dict[str, int]:
    """Return the cycles in each state. The running total is rounded, so that they still add up."""
    states = node.states
    states["idle"] += node.lanes * overrun
    cycles = {}
    ticks_so_far = cycles_so_far = 0
    for state, ticks in states.items():
        ticks_so_far += ticks
        cycles[state] = (ticks_so_far + period // 2) // period - cycles_so_far
        cycles_so_far += cycles[state]
    return cycles


def phases(record: Record) -> dict[str, dict[str, Any]]:
    """Return each phase's time and operations. Its `seconds` are those of its busiest processor."""
    accounts: dict[str, list[Account]] = defaultdict(list)
    longest: dict[str, float] = defaultdict(float)
    for node in record.nodes:
        for account in _used_accounts(node):
            accounts[account.phase].append(account)
            longest[account.phase] = max(longest[account.phase], account.busy / node.lanes)
    ticks_a_second = record.machine.ticks_a_second
    return {
        phase: {
            "seconds": longest[phase] / ticks_a_second,
            "processor_seconds": sum(account.busy for account in found) / ticks_a_second,
            "operations": sum((account.work for account in found), Work()).operations,
        }
        for phase, found in accounts.items()
    }


def declared(record: Record) -> dict[str, Any]:
    """Return the work that actors declared, which no other count includes."""
    ticks = 0
    operations: Counter[str] = Counter()
    for node in record.nodes:
        for account in node.accounts.values():
            ticks += account.ticks[DECLARED]
            operations.update(account.declared)
    return {
        "processor_seconds": ticks / record.machine.ticks_a_second,
        "operations": dict(operations),
    }


def links(record: Record) -> list[dict[str, Any]]:
    """Return each direction that carried anything. Its ends index `nodes`, and -1 is the switch."""
    return [
        {
            "source": link.source,
            "target": link.target,
            "messages": link.messages,
            "bytes": link.bytes,
            "busy_seconds": link.busy / record.machine.ticks_a_second,
        }
        for link in sorted(record.links, key=lambda link: (link.source, link.target))
        if link.messages
    ]


@dataclass
class _AlikeWork:
    """Work that is priced alike: on one model of processor, with one placement in memory."""

    processor: Processor
    period: int
    placement: Any
    work: Work


def costliest_lines(record: Record) -> list[dict[str, Any]]:
    """Return the lines of kernels that took the most processor time, the costliest first."""
    groups: dict[tuple[int, str], _AlikeWork] = {}
    for node in record.nodes:
        for account in node.accounts.values():
            for placement, executions in account.executions.items():
                key = id(node.processor), placement
                if key not in groups:
                    groups[key] = _AlikeWork(node.processor, node.period, placement, Work())
                groups[key].work += Work(executions)
    ticks: Counter[tuple[str, str, int]] = Counter()
    for group in groups.values():
        for line, cycles in group.processor.lines(group.work, group.placement).items():
            ticks[line] += cycles * group.period
    return [
        {
            **_source_line(file, kernel, line),
            "processor_seconds": spent / record.machine.ticks_a_second,
            "share": spent / ticks.total(),
        }
        for (file, kernel, line), spent in ticks.most_common(COSTLIEST_LINES)
        if spent
    ]


def overflows(work: Work) -> dict[str, Any]:
    """Return how many floats were too large for their format, and on which lines, most first."""
    counts = work.overflows
    lines = [
        {**_source_line(file, kernel, line), "count": count}
        for (file, kernel, line), count in counts.most_common()
    ]
    return {"overflows": counts.total(), "overflow_lines": lines}


def _source_line(file: str, kernel: str, line: int) -> dict[str, Any]:
    text = linecache.getline(file, line).strip()
    return {"kernel": kernel, "file": Path(file).name, "line": line, "text": text}


class _Item(NamedTuple):
    """Some parts of one kind, with the price and the power of each, or None where it is unknown."""

    line: str  # of the bill
    quantity: float
    price: float | None
    watts: float | None


def bill(record: Record) -> dict[str, Any]:
    """Return the machine's parts, with their cost and energy. Each draws power all the time.

    A total is None if it would include a figure that is unknown.
    """
    lines = [*BILL_LINES.values(), "wires"]
    parts: dict[str, Any] = {line: {"count": 0.0, "price": 0.0, "watts": 0.0} for line in lines}
    for item in _items(record):
        totals = parts[item.line]
        totals["count"] += item.quantity
        totals["price"] = _plus(totals["price"], item.price, times=item.quantity)
        totals["watts"] = _plus(totals["watts"], item.watts, times=item.quantity)
    cost: float | None = 0.0
    watts: float | None = 0.0
    for totals in parts.values():
        if totals["count"].is_integer():
            totals["count"] = int(totals["count"])
        cost = _plus(cost, totals["price"])
        watts = _plus(watts, totals["watts"])
    joules = None if watts is None else watts * record.seconds
    return {"parts": parts, "cost": cost, "watts": watts, "joules": joules}


def _plus(total: float | None, figure: float | None, times: float = 1) -> float | None:
    if not times:
        return total
    return None if total is None or figure is None else total + times * figure


def _items(record: Record) -> Iterator[_Item]:
    machine = record.machine
    alike: dict[object, list[_Item]] = {}  # a large machine has few kinds of node and link
    for node in record.nodes[: len(machine.processors)]:
        needed = math.ceil(node.memory / MEBIBYTE)
        key = id(node.processor), needed
        if key not in alike:
            capacity = node.processor.capacity
            memory = float(capacity.value / MEBIBYTE) if capacity else needed
            parts = _parts_of(node.processor, chip=1, multiplier=1, adder=1, memory=memory)
            alike[key] = list(parts)
        yield from alike[key]
    for place in range(len(machine.processors), machine.size):
        port = record.nodes[place].processor
        if port.parts or any(each.executions for each in record.nodes[place].accounts.values()):
            yield from _parts_of(port, chip=1, multiplier=1, adder=1)  # it is more than a latch
    billed_units: set[int] = set()
    for bank in record.banks:
        yield from _parts_of(bank.processor, chip=bank.lanes)
        if bank.units is None:
            yield from _parts_of(bank.processor, multiplier=bank.lanes, adder=bank.lanes)
        elif bank.units not in billed_units:
            billed_units.add(bank.units)
            units = record.units[bank.units]
            yield from _parts_of(bank.processor, multiplier=units.multipliers, adder=units.adders)
    for edge in machine.edges():
        link = machine.link_between(*edge)
        if id(link) not in alike:
            alike[id(link)] = [_wires(1, link)]
        yield from alike[id(link)]
    cell_wire = machine.cells.wire if machine.cells else machine.link
    yield _wires(record.cell_wires.wires, cell_wire)


def _wires(count: int, link: Link) -> _Item:
    """A link that has no figures of its own is taken to come with its processors."""
    return _Item("wires", count, link.part.price or 0, _watts(link.part) or 0)


def _parts_of(processor: Processor, **quantities: float) -> Iterator[_Item]:
    """A part with no figure comes with the rest of the processor, if that has one.

    A figure for the memory alone says nothing of the processor.
    """
    parts: dict[Any, Part] = processor.parts
    own = [part for kind, part in parts.items() if kind != "memory"]
    is_priced = any(part.price is not None for part in own)
    has_power = any(part.power is not None for part in own)
    for kind, quantity in quantities.items():
        part = parts.get(kind, _NO_FIGURES)
        scale = processor.multiplier_scale if kind == "multiplier" else 1
        price = scale * (part.price or 0) if is_priced else part.price
        watts = scale * (_watts(part) or 0) if has_power else _watts(part)
        yield _Item(BILL_LINES[kind], quantity, price, watts)


def _watts(part: Part) -> float | None:
    return None if part.power is None else float(part.power.value)


def _used_accounts(node: NodeRecord) -> list[Account]:
    return [each for each in node.accounts.values() if any(each.ticks) or each.executions]


def _nonzero(counts: dict[str, int]) -> dict[str, int]:
    return {kind: times for kind, times in counts.items() if times}
