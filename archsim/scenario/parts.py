"""What a machine is built of, and what that costs to buy and to run."""

import math
from collections.abc import Iterator
from typing import Any

from archsim.engine import Record
from archsim.hardware import Processor
from archsim.hardware.catalogue import Part

MEBIBYTE = 2**20
NAMES = {
    "chip": "processors",
    "multiplier": "multipliers",
    "adder": "adders",
    "memory": "memory_mib",
}


def bill(record: Record) -> dict[str, Any]:
    """Return the parts, with their cost and energy. Every part draws its power all the time."""
    parts = {
        name: {"count": 0.0, "price": 0.0, "watts": 0.0} for name in (*NAMES.values(), "wires")
    }
    for name, count, part in _items(record):
        parts[name]["count"] += count
        parts[name]["price"] += count * part.price
        parts[name]["watts"] += count * float(part.power.value)
    for totals in parts.values():
        totals["count"] = int(totals["count"]) if totals["count"].is_integer() else totals["count"]
    watts = sum(totals["watts"] for totals in parts.values())
    cost = sum(totals["price"] for totals in parts.values())
    return {"parts": parts, "cost": cost, "watts": watts, "joules": watts * record.seconds}


def _items(record: Record) -> Iterator[tuple[str, float, Part]]:
    machine, system = record.machine, record.system
    for node in (record.nodes[place] for place in machine.processors):
        capacity = node.processor.capacity
        memory = float(capacity.value / MEBIBYTE) if capacity else math.ceil(node.memory / MEBIBYTE)
        yield from _of(node.processor, chip=1, multiplier=1, adder=1, memory=memory)
    for bank in system.banks:
        units = bank.units
        shared = units.counts if units and bank is units.banks[0] else (0, 0)
        multipliers, adders = shared if units else (bank.lanes, bank.lanes)
        yield from _of(bank.processor, chip=bank.lanes, multiplier=multipliers, adder=adders)
    for edge in machine.edges():
        yield "wires", 1, machine.link_between(*edge).part
    wire = machine.cells.wire if machine.cells else machine.link
    yield "wires", sum(taps.wires for taps in system.all_taps), wire.part


def _of(processor: Processor, **counts: float) -> Iterator[tuple[str, float, Part]]:
    prices: dict[Any, Part] = processor.parts
    return ((NAMES[kind], count, prices.get(kind, Part())) for kind, count in counts.items())
