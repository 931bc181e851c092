"""Lay the ring out as hardware: a cell for each within and between term (section 3.2.3).

A controller sends a window's centred pixels and its class's coefficients to the pixel port. Terms
rise through the levels on wires, and the read-out port hands them all back.
"""

from collections.abc import Sequence

import numpy as np

from archsim.counting import Array, Runner
from archsim.engine import Actor, Channel, Lanes, Outputs, SharedUnits, System, Taps
from archsim.errors import InputError
from archsim.papers.cohen_cooper.machine import PyramidCells
from archsim.segmentation.hierarchy import Bank, Models, Options, blank_terms, wiring


async def cell(node: Lanes, bank: Bank, weights: Taps, inputs: Taps, output: Outputs) -> None:
    """Be a within- or between-processor: for each load, take weights and inputs and give a term."""
    with node.phase(bank.phase):
        async for own_weights in weights:
            values = await inputs.receive()
            await output.send(await node.run(bank.cell, values, bank.circuit, own_weights))


async def pixel_port(
    node: Actor, users: list[Channel], feeds: list[Outputs], order: Channel
) -> None:
    """Latch each load onto the arrays' wires, and tell the read-out port whose it is."""
    with node.phase("load"):
        while True:
            user, load = await node.choose(users)
            assert user
            for feed, values in zip(feeds, load, strict=True):
                await feed.send(values)
            await order.send(users.index(user))


async def read_out_port(node: Actor, order: Channel, terms: Taps, users: list[Channel]) -> None:
    """Hand each load's terms to the worker that sent it."""
    with node.phase("read-out"):
        async for user in order:
            await users[user].send(await terms.receive())


class HardwareRing:
    """One worker's channels to a pyramid. It is called in place of `hierarchy.ring_terms`."""

    def __init__(self, loads: Channel, terms: Channel, classes_at_once: int) -> None:
        self.loads = loads
        self.terms = terms
        self.classes_at_once = classes_at_once

    async def __call__(self, node: Runner, centred: Array, models: Models, _: Options) -> Array:
        rows = np.hstack([centred.reshape(len(centred), -1), models.coefficients])
        loads = rows.reshape(-1, self.classes_at_once, rows.shape[1])
        with node.phase("load"):
            for load in loads:
                await self.loads.send(load)
        with node.phase("read-out"):
            return np.concatenate([await self.terms.receive() for _ in loads])


def cells_of(system: System) -> PyramidCells:
    """Return the description of the cells of a system whose machine is a pyramid."""
    cells = system.machine.cells
    assert isinstance(cells, PyramidCells)
    return cells


def build(
    system: System, nodes: Sequence[int], models: Models, options: Options
) -> list[HardwareRing]:
    """Build every copy of the pyramid, and return a ring for a worker on each of these nodes.

    The workers are dealt to the copies in turn. A copy has one array of cells, which takes the
    classes one after another, or else an array for each class.
    """
    if options.method not in ("ring", "direct"):
        raise InputError(f"{options.method} is not one that cells can run", "workload.method")
    cells = cells_of(system)
    copies = len(cells.ports)
    classes = len(models.scales)
    arrays = classes if cells.classes == "duplicated" else 1
    load_size = options.window**2 + models.coefficients.shape[1]
    rings: dict[int, HardwareRing] = {}
    for copy, (inlet, outlet) in enumerate(cells.ports):
        feeds = []
        outputs = []
        for array in range(arrays):
            copy_name = f"copy {copy}, " if copies > 1 else ""
            class_name = f"class {array}, " if arrays > 1 else ""
            feed = system.outputs(inlet, load_size)
            feeds.append(feed)
            outputs += _start_array(system, feed, copy_name + class_name, options)

        workers = range(copy, len(nodes), copies)
        loads = [
            system.channel(nodes[worker], inlet, name=f"pixels {worker}") for worker in workers
        ]
        replies = [
            system.channel(outlet, nodes[worker], capacity=classes, name=f"terms {worker}")
            for worker in workers
        ]
        order = system.channel(inlet, outlet, capacity=classes, name="order of loads")
        terms = system.taps(outputs, outlet, _read_out_order(arrays, options))
        system.start(inlet, pixel_port, loads, feeds, order, daemon=True)
        system.start(outlet, read_out_port, order, terms, replies, daemon=True)
        for worker, load, reply in zip(workers, loads, replies, strict=True):
            rings[worker] = HardwareRing(load, reply, classes_at_once=arrays)
    return [rings[worker] for worker in range(len(nodes))]


def _start_array(system: System, feed: Outputs, prefix: str, options: Options) -> list[Outputs]:
    """Start the cells of one array, and return their outputs from the leaves up."""
    outputs: list[Outputs] = []
    below = [feed]
    for height, level in enumerate(wiring(options)):
        name = f"{prefix}{level.side}×{level.side}"
        units = _shared_units(cells_of(system), name, height)
        sources = [feed] if level.reads_pixels else below
        level_outputs = []
        for bank in level.banks:
            cells = system.bank(f"{name} {bank.name}", len(bank.slots), level=height, units=units)
            weights = system.taps([feed], cells, options.window**2 + bank.weights)
            inputs = system.taps(sources, cells, bank.inputs)
            output = system.outputs(cells)
            system.start(cells, cell, bank, weights, inputs, output, daemon=True)
            level_outputs.append(output)
        if level.idle:
            system.bank(f"{name} with no neighbour", level.idle, level=height, units=units)
        outputs += level_outputs
        below = level_outputs
    return outputs


def _shared_units(cells: PyramidCells, name: str, height: int) -> SharedUnits | None:
    """Return the multipliers and adders that a level shares, or None if each cell has its own."""
    multipliers = _count_at(cells.multipliers, height)
    adders = _count_at(cells.adders, height)
    if multipliers or adders:
        return SharedUnits(name, multipliers, adders)
    return None


def _count_at(counts: Sequence[int | None], height: int) -> int | None:
    """Return a level's count. The last that the machine gives holds for the levels above it too."""
    if not counts:
        return None
    return counts[min(height, len(counts) - 1)]


def _read_out_order(arrays: int, options: Options) -> Array:
    """Return, for each entry of a window's terms, the cell that supplies it."""
    slots = np.concatenate([bank.slots for level in wiring(options) for bank in level.banks])
    order = np.full(blank_terms(arrays, options).shape, -1)
    order.reshape(arrays, -1)[:, slots] = np.arange(arrays * len(slots)).reshape(arrays, -1)
    return order
