"""Follow each channel's route before a run, and number the wires in order of first use."""

from typing import NamedTuple

from archsim.engine.core.tables import Table


class Survey(NamedTuple):
    """The first argument of `follow`. Its first three tables are those of `hardware.Moves`."""

    route: Table
    stride: Table
    length: Table
    sources: Table  # of each route
    hops: Table  # gets each route's wires in turn
    wires: Table  # gets each wire's two vertices
    opposites: Table  # gets each wire's other direction, if that is in use
    uses: Table  # gets how many routes cross each wire
    passes: Table  # gets how many of those did not start on it
    slots: Table  # a hash table of wires, whose length is a power of two


def follow(survey: Survey) -> int:
    """Fill in the survey, and return the number of wires. The first is wire 1."""
    found = 0
    hop = 0
    route = -1
    here = 0
    is_first = True
    for move in range(len(survey.route)):
        if survey.route[move] != route:
            route = survey.route[move]
            here = survey.sources[route]
            is_first = True
        for _ in range(survey.length[move]):
            there = here + survey.stride[move]
            slot = _slot(survey, here, there)
            if not survey.slots[slot]:
                found += 1
                survey.slots[slot] = found
                survey.wires[found, 0] = here
                survey.wires[found, 1] = there
            wire = survey.slots[slot]
            survey.uses[wire] += 1
            survey.passes[wire] += not is_first
            survey.hops[hop] = wire
            hop += 1
            here = there
            is_first = False
    for wire in range(1, found + 1):
        back = _slot(survey, survey.wires[wire, 1], survey.wires[wire, 0])
        survey.opposites[wire] = survey.slots[back]
    return found


def _slot(survey: Survey, source: int, target: int) -> int:
    """Return where a wire is in the hash table, or where it would go."""
    mask = len(survey.slots) - 1
    slot = (source * 2654435761 + target * 2246822519 >> 16) & mask
    while survey.slots[slot]:
        wire = survey.slots[slot]
        if survey.wires[wire, 0] == source and survey.wires[wire, 1] == target:
            break
        slot = (slot + 1) & mask
    return slot
