"""Lay the ring out as hardware: a cell for each within and between term (section 3.2.3).

A controller sends a window's pixels and its classes' parameters to the pixel port, which subtracts
each class's mean. Terms rise through the levels on wires, and the read-out port hands back the
levels that the decisions use.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from archsim.counting import Array, Kernel, Runner
from archsim.engine import Actor, Channel, Lanes, Outputs, SharedUnits, System, Taps
from archsim.errors import InputError
from archsim.papers.cohen_cooper.machine import PyramidCells
from archsim.segmentation.fields.textures import Textures
from archsim.segmentation.hierarchy import (
    CentringRing,
    Evidence,
    Models,
    Options,
    blank_terms,
    wiring,
)
from archsim.segmentation.hierarchy.centring import centre
from archsim.segmentation.hierarchy.pyramid import kinds_in, level_sides, level_start

# Over all the arrays of cells.
MAX_CELLS = 2**25
MAX_WIRED_PIXELS = 2**24  # a pixel counts for each level that reads it


class Load(NamedTuple):
    """What a worker sends to the pixel port for one window."""

    pixels: Array
    textures: Textures
    coefficients: Array


async def cell(
    node: Lanes,
    phase: str,
    term: Kernel[..., float],
    circuit: object,
    weights: Taps,
    inputs: Taps,
    output: Outputs,
) -> None:
    """Be a within- or between-processor: for each load, take weights and inputs and give a term."""
    with node.phase(phase):
        async for own_weights in weights:
            values = await inputs.receive()
            await output.send(await node.run(term, values, circuit, own_weights))


class HardwareRing(CentringRing):
    """One worker's channels to a pyramid."""

    def __init__(self, loads: Channel, terms: Channel, centred: Channel | None, turns: int) -> None:
        self.loads = loads
        self.terms = terms
        self.centred = centred  # from the pixel port, if the decisions read centred pixels
        self.turns = turns  # that the classes take on the cells

    async def evidence(
        self, runner: Runner, pixels: Array, models: Models, options: Options
    ) -> Evidence:
        """Send a window to the pyramid. The levels that are not read out are left as zeros."""
        terms = blank_terms(len(models.scales), options)
        centred = np.empty((0, options.window, options.window))
        with runner.phase("load"):
            await self.loads.send(Load(pixels, models.textures, models.coefficients))
        with runner.phase("read-out"):
            for destination in np.split(terms[:, _blocks_read(options)], self.turns):
                destination[:] = await self.terms.receive()
            if self.centred:
                centred = await self.centred.receive()
        return Evidence(pixels, centred, terms, models, options)


async def pixel_port(
    node: Actor, users: list[HardwareRing], feeds: list[Outputs], order: Channel, options: Options
) -> None:
    """Centre each load, latch it onto the arrays' wires, and tell the read-out port whose it is."""
    loads = [user.loads for user in users]
    with node.phase("load"):
        while True:
            chosen, load = await node.choose(loads)
            assert chosen
            user = loads.index(chosen)
            centred = await centre(node, load.pixels, load.textures, options)
            rows = np.hstack([centred.reshape(len(centred), -1), load.coefficients])
            for turn in rows.reshape(-1, len(feeds), rows.shape[1]):
                for feed, values in zip(feeds, turn, strict=True):
                    await feed.send(values)
                await order.send(user)
            if reply := users[user].centred:
                await reply.send(centred)


async def read_out_port(node: Actor, order: Channel, terms: Taps, users: list[Channel]) -> None:
    """Hand each turn's terms to the worker that sent it, once the top cell has finished."""
    with node.phase("read-out"):
        async for user in order:
            top_and_levels = await terms.receive()
            await users[user].send(top_and_levels[:, 1:])


def _blocks_read(options: Options) -> slice:
    """Return the blocks whose terms the decisions use, which are numbered consecutively."""
    across = [options.window // side for side in options.levels_read]
    return slice(level_start(min(across)), level_start(2 * max(across))) if across else slice(0)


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
    check_size(system, options, arrays)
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
        for worker in workers:
            controller = nodes[worker]
            loads = system.channel(controller, inlet, name=f"pixels {worker}")
            reply = system.channel(outlet, controller, capacity=classes, name=f"terms {worker}")
            centred = None
            if options.reads_centred:
                centred = system.channel(inlet, controller, capacity=1, name=f"centred {worker}")
            rings[worker] = HardwareRing(loads, reply, centred, turns=classes // arrays)
        users = [rings[worker] for worker in workers]
        order = system.channel(inlet, outlet, capacity=classes, name="order of loads")
        terms = system.taps(outputs, outlet, _read_out_order(arrays, options))
        replies = [user.terms for user in users]
        system.start(inlet, pixel_port, users, feeds, order, options, daemon=True)
        system.start(outlet, read_out_port, order, terms, replies, daemon=True)
    return [rings[worker] for worker in range(len(nodes))]


def check_size(system: System, options: Options, arrays: int = 1) -> None:
    """Refuse more cells or wires than can be simulated, given the arrays in each copy.

    It allocates nothing, so a workload can call it before it fits its classes.
    """
    copies = len(cells_of(system).ports)
    sides = level_sides(options)
    blocks = sum((options.window // side) ** 2 for side in sides)
    cells_a_block = 9 if options.layout == "nine" else 1 + len(kinds_in("between", options))
    levels_wired = len(sides) if options.method == "direct" else 1
    sizes = [
        ("cells", blocks * cells_a_block, MAX_CELLS),
        ("pixels wired to cells", options.window**2 * levels_wired, MAX_WIRED_PIXELS),
    ]
    for what, in_one_array, limit in sizes:
        if copies * arrays * in_one_array > limit:
            raise InputError(
                f"{copies * arrays:,} arrays of {in_one_array:,} {what} are past the limit of "
                f"{limit:,}: use a smaller window, fewer machine.copies, or shared classes",
                "workload.window",
            )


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
            design = bank.phase, bank.cell, bank.circuit
            system.start(cells, cell, *design, weights, inputs, output, daemon=True)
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
    """Return the cell for each term of the whole window, and then of the blocks that are used."""
    slots = np.concatenate([bank.slots for level in wiring(options) for bank in level.banks])
    order = np.full(blank_terms(arrays, options).shape, -1)
    order.reshape(arrays, -1)[:, slots] = np.arange(arrays * len(slots)).reshape(arrays, -1)
    return np.concatenate([order[:, :1], order[:, _blocks_read(options)]], axis=1)
