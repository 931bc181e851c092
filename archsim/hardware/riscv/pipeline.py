"""The cycles of each edge of a program, as far as they do not depend on its data."""

from collections import Counter
from typing import NamedTuple

from archsim.hardware.riscv.cores import Core, Timing
from archsim.hardware.riscv.flow import Block, Edge, Flow
from archsim.hardware.riscv.instructions import Instruction

FPU = -1  # stands among the registers for the unit, which a division holds

# For each register that was written lately, when it is ready, counted from the next issue.
Pending = dict[int, int]


class Passage(NamedTuple):
    """The cycles from the end of one block to the end of the next."""

    jump: int  # that the branch adds
    instructions: list[int]  # each one's own, with its stall

    @property
    def cycles(self) -> int:
        return self.jump + sum(self.instructions)


def passages(flow: Flow, core: Core) -> list[Passage]:
    """Return the passage of each edge.

    A result may still be pending when a block ends. It is followed on through blocks that have one
    way in, and into the first that has several.
    """
    ways_in = Counter(edge.target for edge in flow.edges)
    left_by: dict[Block, Pending] = {}
    found = []
    for edge in flow.edges:
        if edge.source not in left_by:
            _, left_by[edge.source] = _issue(core, edge.source.instructions, {})
        jump = _jump(core, edge)
        pending = {} if edge.is_return else left_by[edge.source]
        pending = {register: ready - jump for register, ready in pending.items()}
        cycles, left = _issue(core, edge.target.instructions, pending)
        if ways_in[edge.target] == 1:
            left_by[edge.target] = left
        found.append(Passage(jump, cycles))
    return found


def stall_for(core: Core, block: Block, position: int) -> tuple[Instruction, int]:
    """Return the instruction that waits for the float division at a place, and for how long."""
    division, *later = block.instructions[position:]
    if block.exits:
        later += block.exits[0 if block.callee else -1].target.instructions
    stall = core.pipeline.fdiv.stall
    waiting, _ = _issue(core, later, {division.rd: stall, FPU: stall})
    not_waiting, _ = _issue(core, later, {})
    pairs = zip(later, waiting, not_waiting, strict=True)
    waiter = next((each for each, longer, shorter in pairs if longer > shorter), division)
    return waiter, sum(waiting) - sum(not_waiting)


def hidden_by_fetch(core: Core, block: Block, position: int) -> int:
    """Return the cycles of earlier work that go on while an instruction's line is fetched."""
    *earlier, fetched = instructions = block.instructions[max(position - 3, 0) : position + 1]
    *_, own = _issue(core, instructions, {})[0]
    hidden = own - _timing(core, fetched).cycles
    if earlier and earlier[-1].kind == "div":
        hidden += core.pipeline.div.cycles - 1
    return hidden


def _timing(core: Core, instruction: Instruction) -> Timing:
    timing: Timing = getattr(core.pipeline, instruction.kind, core.pipeline.alu)
    return timing


def _jump(core: Core, edge: Edge) -> int:
    pipeline = core.pipeline
    last = edge.source.last
    if edge.number == 0:
        return pipeline.jal.cycles
    if last.kind != "branch":
        return 0
    is_backward = (last.immediate or 0) <= last.address
    if not edge.is_taken:
        return pipeline.backward_not_taken if is_backward else 0
    fetch = 0 if core.instruction_cache else core.word_cycles - 1
    return fetch + (pipeline.backward_taken if is_backward else pipeline.forward_taken)


def _issue(
    core: Core, instructions: list[Instruction], pending: Pending
) -> tuple[list[int], Pending]:
    """Return the cycles of each of some instructions, and what they leave pending."""
    pipeline = core.pipeline
    ready = dict(pending)
    now = 0
    cycles = []
    for instruction in instructions:
        kind = instruction.kind
        timing = _timing(core, instruction)
        needed = [instruction.rs1, instruction.rs2]
        if kind in ("fpu", "fdiv"):
            needed.append(FPU)
        later = 0
        if kind == "jalr":
            later = pipeline.jalr_stall + pipeline.call_stall * (instruction.rd == instruction.rs1)
        start = max([now, *(ready[register] + later for register in needed if register in ready)])
        end = start + timing.cycles
        if kind == "jalr" and not instruction.rd:  # a caller is taken to use a quotient at once
            end = max(end, ready.get(FPU, 0))
        if kind in ("load", "store") and not core.data_cache:
            end += core.word_cycles - 1
        if not core.instruction_cache:  # the next one is fetched meanwhile, or after a jump
            end = max(end, now + core.word_cycles)
            end += core.word_cycles - 1 if kind in ("jal", "jalr") else 0
        if instruction.rd:
            ready[instruction.rd] = end + timing.stall
        if kind == "fdiv":
            ready[FPU] = end + timing.stall
        cycles.append(end - now)
        now = end
    return cycles, {register: time - now for register, time in ready.items() if time - now > -4}
