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
    """A within- or between-processor."""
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
    with node.phase("read-out"):
        async for user in order:
            await users[user].send(await terms.receive())


class Port:
    """One worker's way to a pyramid. Calling it is the worker's `ring`."""

    def __init__(self, loads: Channel, terms: Channel, at_once: int) -> None:
        self.loads, self.terms, self.at_once = loads, terms, at_once

    async def __call__(self, node: Runner, centred: Array, models: Models, _: Options) -> Array:
        rows = np.hstack([centred.reshape(len(centred), -1), models.coefficients])
        loads = rows.reshape(-1, self.at_once, rows.shape[1])
        with node.phase("load"):
            for load in loads:
                await self.loads.send(load)
        with node.phase("read-out"):
            return np.concatenate([await self.terms.receive() for _ in loads])


def build(system: System, nodes: Sequence[int], models: Models, options: Options) -> list[Port]:
    """Build every copy of the pyramid, and return a port for a worker on each of these nodes."""
    cells, classes = system.machine.cells, len(models.scales)
    assert isinstance(cells, PyramidCells)
    if options.method not in ("ring", "direct"):
        raise InputError(f"workload.method: {options.method} is not one that cells can run")
    arrays = classes if cells.classes == "duplicated" else 1
    ports: dict[int, Port] = {}
    for copy, (inlet, outlet) in enumerate(cells.ports):
        feeds, outputs = [], []
        for k in range(arrays):
            name = f"copy {copy}, " * (len(cells.ports) > 1) + f"class {k}, " * (arrays > 1)
            feeds.append(system.outputs(inlet, options.window**2 + models.coefficients.shape[1]))
            outputs += _array(system, feeds[-1], name, options)
        workers = range(copy, len(nodes), len(cells.ports))
        loads = [system.channel(nodes[w], inlet, name=f"pixels {w}") for w in workers]
        replies = [
            system.channel(outlet, nodes[w], capacity=classes, name=f"terms {w}") for w in workers
        ]
        order = system.channel(inlet, outlet, capacity=classes, name="order of loads")
        terms = system.taps(outputs, outlet, _read_out_order(arrays, options))
        system.start(inlet, pixel_port, loads, feeds, order, daemon=True)
        system.start(outlet, read_out_port, order, terms, replies, daemon=True)
        for worker, load, reply in zip(workers, loads, replies, strict=True):
            ports[worker] = Port(load, reply, arrays)
    return [ports[worker] for worker in range(len(nodes))]


def _array(system: System, feed: Outputs, prefix: str, options: Options) -> list[Outputs]:
    """Start the cells of one pyramid, and return their outputs from the leaves up."""
    outputs, below = list[Outputs](), [feed]
    for height, level in enumerate(wiring(options)):
        name = f"{prefix}{level.side}×{level.side}"
        units = _units(system, name, height)
        sources, below = [feed] if level.reads_pixels else below, []
        for bank in level.banks:
            cells = system.bank(f"{name} {bank.name}", len(bank.slots), level=height, units=units)
            weights = system.taps([feed], cells, options.window**2 + bank.weights)
            inputs = system.taps(sources, cells, bank.inputs)
            below.append(system.outputs(cells))
            system.start(cells, cell, bank, weights, inputs, below[-1], daemon=True)
        if level.idle:
            system.bank(f"{name} with no neighbour", level.idle, level=height, units=units)
        outputs += below
    return outputs


def _units(system: System, name: str, height: int) -> SharedUnits | None:
    """The last count that the machine gives holds for the levels above it too."""
    cells = system.machine.cells
    assert isinstance(cells, PyramidCells)
    counts = [[None, *each[: height + 1]][-1] for each in (cells.multipliers, cells.adders)]
    return SharedUnits(name, *counts) if any(counts) else None


def _read_out_order(arrays: int, options: Options) -> Array:
    """Return, for each entry of a window's terms, the cell that supplies it."""
    slots = np.concatenate([bank.slots for level in wiring(options) for bank in level.banks])
    order = np.full(blank_terms(arrays, options).shape, -1)
    order.reshape(arrays, -1)[:, slots] = np.arange(arrays * len(slots)).reshape(arrays, -1)
    return order
