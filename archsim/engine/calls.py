"""Run a kernel on a node: count its work, price it, and note the memory that it needs."""

from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from archsim.counting import Array, Kernel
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
        core = model.books.core
        arrays: list[Array] = []
        self.numbers = model.sizes.apart_from_arrays(args, arrays)  # their bytes
        self.has_arrays = bool(arrays)
        self.has_nested_arrays = len(arrays) > sum(isinstance(arg, np.ndarray) for arg in args)
        self.positions = [k for k, arg in enumerate(args) if isinstance(arg, np.ndarray)]
        self.allocations = [(k, model.sizes.element[dtype]) for k, dtype in call.allocations]
        self.label = core.label(kernel.source.name)
        self.blocks = len(call.profile.blocks)
        self.placement = processor.placement(0)
        self.prices = processor.prices(call.profile, self.placement)
        is_exact = not (self.prices % PRICE_STEP).any()
        self.is_priced_by_core = is_exact and processor.memory != "fit"
        core.reserve("counts", self.blocks)

    def arrays(self, node: Node, args: tuple[Any, ...]) -> list[Array]:
        """Return the arrays among a call's arguments."""
        if not self.has_nested_arrays:
            return [args[position] for position in self.positions]
        arrays: list[Array] = []
        _add_arrays(args, arrays)
        return arrays


def _add_arrays(values: tuple[Any, ...], arrays: list[Array]) -> None:
    for value in values:
        if isinstance(value, np.ndarray):
            arrays.append(value)
        elif isinstance(value, tuple):
            _add_arrays(value, arrays)


def execute(
    node: Node, account: int, kernel: Kernel[..., R], args: tuple[Any, ...]
) -> tuple[R, int, int]:
    """Run a kernel. Return its result, its cost in cycles, and the label of its span."""
    model = node.model
    books = model.books
    core = books.core
    executor = node.executor
    counts: Any = None
    if type(executor) is Executor and type(kernel) is Kernel:
        call = kernel.call_for(args, executor.rounding)
    else:
        result, call, counts = executor.execute(kernel, args)
    site: _Site = model.sites.get(call) or _new_site(model, kernel, call, args)

    if counts is None and site.is_priced_by_core:
        first = books.first_block.get((account, call.profile))
        if first is None:
            first = books.count_in_core(account, call.profile, site.placement, site.prices)
        try:
            result = call.run(core.counts, *args)
        except BaseException:
            core["counts"].fill(0)
            raise
        scratch = _scratch(site, core.counts) if site.allocations else 0
        cycles = core.price(first, site.blocks)
    else:
        if counts is None:
            counts = np.zeros(site.blocks, np.int64)
            result = call.run(counts, *args)
        scratch = _scratch(site, counts)
        placement = model.processor.placement(_footprint(node, args, result))
        books.count(account, call.profile, placement, counts)
        cycles = round(float(model.processor.prices(call.profile, placement).dot(counts)))

    holdings = node.holdings
    needed = holdings.add(site.arrays(node, args) if site.has_arrays else ()) + scratch
    if type(result) is int:
        needed += node.sizes.int_bytes
    elif result is not None:
        returned: list[Array] = []
        numbers = node.sizes.apart_from_arrays(result, returned)
        needed = max(needed, holdings.add(returned)) + numbers if returned else needed + numbers
    if needed + site.numbers > node.held:
        node.need(needed + site.numbers)
    return result, cycles, site.label


def _new_site(model: Model, kernel: Kernel[..., Any], call: "Call", args: Any) -> _Site:
    if len(model.sites) == MAX_SITES:
        model.sites.clear()
    site = model.sites[call] = _Site(model, kernel, call, args)
    return site


def _scratch(site: _Site, counts: Any) -> int:
    """Return the bytes of the arrays that a call has made."""
    return sum([int(counts[position]) * element for position, element in site.allocations])


def _footprint(node: Node, args: tuple[Any, ...], result: Any) -> int:
    """Return the bytes of a call's arguments and results, if they decide where its data lies."""
    if node.model.processor.memory != "fit":
        return 0
    returned = result if isinstance(result, tuple) else (result,)
    new = [each for each in returned if each is not None and not any(each is arg for arg in args)]
    arrays: list[Array] = []
    numbers = node.sizes.apart_from_arrays((args, new), arrays)
    return numbers + node.sizes.of_arrays({id(array): array for array in arrays}.values())
