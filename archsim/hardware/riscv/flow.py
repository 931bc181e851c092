"""A program's basic blocks, the edges between them, and the registers that each needs."""

import struct
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from archsim.hardware.riscv.instructions import RA, REGISTERS, SP, Instruction, decode
from archsim.hardware.riscv.linking import CODE, Function, Program

CALL = 0xE0  # the address of the `jal` that calls a program
ENDINGS = ("branch", "jal", "jalr", "trap")
# A callee may read or change these. It saves the others, whose values it therefore never needs.
PASSED = frozenset(k for k, name in enumerate(REGISTERS) if name.removeprefix("f")[0] in "at")


@dataclass(eq=False)
class Block:
    """Instructions that always run together."""

    function: Function
    instructions: list[Instruction]
    callee: "Block | None" = None  # the first block of a function that it ends by calling
    exits: list["Edge"] = field(default_factory=list)  # the taken one first; or call, then return
    live: frozenset[int] = frozenset()  # the registers whose values it needs

    @property
    def start(self) -> int:
        return self.instructions[0].address

    @property
    def last(self) -> Instruction:
        return self.instructions[-1]

    @property
    def returns(self) -> bool:
        return self.last.kind == "jalr" and not self.callee


class Edge(NamedTuple):
    """A way into a block. One from a call to the block after it stands for the return."""

    number: int
    source: Block
    target: Block
    is_taken: bool

    @property
    def is_return(self) -> bool:
        return bool(self.source.callee) and not self.is_taken


class Flow:
    """The control flow of a program. Its first edge is the call that enters it."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.blocks = {
            block.start: block for each in program.functions for block in _blocks(program, each)
        }
        self.edges: list[Edge] = []
        self.entry = self.blocks[program.entry]
        call = Instruction(CALL, "jal", "jal", RA, immediate=program.entry)
        self._join(Block(self.entry.function, [call], self.entry), program.entry, is_taken=True)
        for block in self.blocks.values():
            self._find_exits(block)
        self.results = {function: frozenset[int]() for function in program.functions}
        self._find_live_registers()

    def _join(self, source: Block, target: int, is_taken: bool) -> None:
        source.exits.append(Edge(len(self.edges), source, self.blocks[target], is_taken))
        self.edges.append(source.exits[-1])

    def _find_exits(self, block: Block) -> None:
        last = block.last
        target = last.immediate or 0
        if last.kind == "jalr" and last.rd:  # a call is an auipc and a jalr
            target = target + (block.instructions[-2].immediate or 0) & 0xFFFFFFFF
            block.callee = self.blocks[target]
        if block.callee or last.kind in ("branch", "jal"):
            self._join(block, target, is_taken=True)
        goes_on = block.callee or last.kind not in ("jal", "jalr", "trap")
        if goes_on and last.address + 4 < block.function.end:
            self._join(block, last.address + 4, is_taken=False)

    def parameters(self, first: Block) -> list[int]:
        """Return the registers that a function takes, given its first block."""
        return sorted(first.live & PASSED | {SP})

    def _find_live_registers(self) -> None:
        known = -1
        while known != (known := sum(map(len, self._register_sets()))):
            for block in reversed(self.blocks.values()):
                block.live = self._live_in(block)

    def _register_sets(self) -> list[frozenset[int]]:
        return [*(block.live for block in self.blocks.values()), *self.results.values()]

    def _live_in(self, block: Block) -> frozenset[int]:
        live = set(self.results[block.function] if block.returns else ())
        for edge in block.exits:
            if edge.target is not block.callee:
                live |= edge.target.live
        if block.callee:
            self.results[block.callee.function] |= live & PASSED
            live = live - PASSED | {*self.parameters(block.callee)}
        for instruction in reversed(block.instructions):
            live.discard(instruction.rd)
            live |= {instruction.rs1, instruction.rs2}
        return frozenset(live - {0})


def _blocks(program: Program, function: Function) -> list[Block]:
    addresses = range(function.start, function.end, 4)
    words = struct.unpack_from(f"<{len(addresses)}I", program.image, function.start - CODE)
    instructions = list(map(decode, addresses, words))
    starts = {function.start, function.end}
    for instruction in instructions:
        if instruction.kind in ENDINGS:
            starts.add(instruction.address + 4)
        if instruction.kind in ("branch", "jal"):
            starts.add(instruction.immediate or 0)
    positions = sorted((start - function.start) // 4 for start in starts)
    return [Block(function, instructions[start:end]) for start, end in pairwise(positions)]
