"""Run a kernel on a node: count its work, price it, and note the memory that it needs."""

from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from archsim.counting import Array, Kernel, layout
from archsim.engine.nodes import Model, Node
from archsim.hardware.executors import Executor

if TYPE_CHECKING:
    from archsim.counting.builds import Call

R = TypeVar("R")
MAX_SITES = 2**12  # that one model remembers
PRICE_STEP = 2.0**-10  # sums of whole numbers of these are exact in any order


class _Site:
    """What all calls of one kernel with arguments of one layout have in common, on one model."""

    def __init__(self, model: Model, kernel: Kernel[..., Any], call: "Call", args: Any) -> None:
        processor = model.processor
        self.call = call
        self.layout = layout(args)
        self.label = model.books.core.label(kernel.source.name)
        self.blocks = len(call.profile.blocks)
        self.numbers = model.sizes.apart_from_arrays(args, [])  # their bytes
        self.arrays = [k for k, arg in enumerate(args) if isinstance(arg, np.ndarray)]
        self.tuples = [k for k, arg in enumerate(args) if isinstance(arg, tuple)]
        self.allocations = [(k, model.sizes.element[dtype]) for k, dtype in call.allocations]
        self.placement = processor.placement(0)
        self.prices = processor.prices(call.profile, self.placement)
        is_exact = not (self.prices % PRICE_STEP).any()
        self.is_priced_by_core = is_exact and processor.memory != "fit"
        self.first_blocks: dict[int, int] = {}  # in the core's `blocks`, by account


def execute(
    node: Node, account: int, kernel: Kernel[..., R], args: tuple[Any, ...]
) -> tuple[R, int, int]:
    """Run a kernel. Return its result, its cost in cycles, and the label of its span."""
    model = node.model
    site: _Site | None = None
    if type(node.executor) is Executor and type(kernel) is Kernel:
        shapes = layout(args)
        site = node.last_sites.get(kernel)  # comparing is quicker than hashing
        if site is None or site.layout != shapes or not site.call.holds():
            site = node.last_sites[kernel] = _site_for(node, kernel, args, shapes)

    counts: Any
    if site and site.is_priced_by_core:
        core = model.books.core
        first = site.first_blocks.get(account)
        if first is None:
            first = model.books.blocks(account, site.call.profile, site.placement, site.prices)
            site.first_blocks[account] = first
        counts = core.counts
        try:
            result = site.call.run(counts, *args)
        except BaseException:
            core["counts"].fill(0)
            raise
        scratch = _scratch(site, counts) if site.allocations else 0
        cycles = core.price(first, site.blocks)
    else:
        result, call, counts = node.executor.execute(kernel, args)
        site = site or model.sites.get(call) or _new_site(model, call, kernel, call, args)
        scratch = _scratch(site, counts)
        placement = model.processor.placement(_footprint(node, site, args, result))
        model.books.count(account, call.profile, placement, counts)
        cycles = round(float(model.processor.prices(call.profile, placement).dot(counts)))

    # Its arguments are held, and beside them the arrays that it makes or its result.
    arrays: Any = args
    if len(site.arrays) < len(args):
        arrays = []
        for position in site.arrays:
            arrays.append(args[position])
        for position in site.tuples:
            _add_arrays(args[position], arrays)
    needed = node.holdings.add(arrays) + scratch
    if type(result) is int:
        needed += node.sizes.int_bytes
    elif result is not None:
        returned: list[Array] = []
        numbers = node.sizes.apart_from_arrays(result, returned)
        needed = max(needed, node.holdings.add(returned) if returned else 0) + numbers
    if needed + site.numbers > node.held:
        node.need(needed + site.numbers)
    return result, cycles, site.label


def _site_for(node: Node, kernel: Kernel[..., Any], args: Any, shapes: object) -> _Site:
    site: _Site | None = node.model.sites.get((kernel, shapes))
    if site is None or not site.call.holds():
        call = kernel.call_for(args, node.executor.rounding)
        site = _new_site(node.model, (kernel, shapes), kernel, call, args)
    return site


def _new_site(
    model: Model, key: object, kernel: Kernel[..., Any], call: "Call", args: Any
) -> _Site:
    if len(model.sites) == MAX_SITES:
        model.sites.clear()
    site = model.sites[key] = _Site(model, kernel, call, args)
    return site


def _add_arrays(values: tuple[Any, ...], arrays: list[Array]) -> None:
    for value in values:
        if isinstance(value, np.ndarray):
            arrays.append(value)
        elif isinstance(value, tuple):
            _add_arrays(value, arrays)


def _scratch(site: _Site, counts: Any) -> int:
    """Return the bytes of the arrays that a call has made."""
    return sum([int(counts[position]) * element for position, element in site.allocations])


def _footprint(node: Node, site: _Site, args: tuple[Any, ...], result: Any) -> int:
    """Return the bytes of a call's arguments and results, if they decide where its data lies."""
    if node.model.processor.memory != "fit":
        return 0
    arrays: list[Array] = []
    _add_arrays(args, arrays)
    numbers = site.numbers
    for value in result if isinstance(result, tuple) else (result,):
        if value is not None and not any(value is arg for arg in args):
            numbers += node.sizes.apart_from_arrays(value, arrays)
    return numbers + node.sizes.of_arrays({id(array): array for array in arrays}.values())
