"""Turn the counts of a kernel call into cycles."""

from archsim.engine.core.tables import State


def price(core: State, first: int, count: int) -> int:
    """Move `counts` into so many rows of `blocks`, and return the cycles that they take."""
    cycles = 0.0
    for number in range(count):
        block = core.blocks[first + number]
        times = core.counts[number]
        core.counts[number] = 0
        block.executions += times
        cycles += times * block.price
    return round(cycles)
