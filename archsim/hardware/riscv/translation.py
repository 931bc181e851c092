"""Translate a program into host code that runs it and counts its edges, misses and stalls.

Each of the program's functions becomes one of the host's. The memory is a host array whose size is
a power of two, and every address is masked, so no program can reach outside it.
"""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from archsim.counting import cache, native
from archsim.hardware.riscv import dividers, semantics
from archsim.hardware.riscv.cores import Cache, Core, DataCache
from archsim.hardware.riscv.flow import Block, Edge, Flow
from archsim.hardware.riscv.instructions import A0, FLOAT, SP, Instruction
from archsim.hardware.riscv.linking import VERSION, Function
from archsim.hardware.riscv.memory import ARGUMENT_REGISTERS, FIRST_ARGUMENT, STACK
from archsim.hardware.riscv.pipeline import Passage, hidden_by_fetch, stall_for

# What every translated function takes. The two sets of tags are of the code and of the data.
SHARED = (
    "ptr noalias %memory, i32 %mask, ptr noalias %counts, ptr noalias %state, "
    "ptr noalias %code_tags, ptr noalias %data_tags, i32 %code_offset"
)
SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 7)
# The words of `%state`. The times at which the memory finishes each queued store come last.
STOPPED_AT, LIMIT, CLOCK, STORED_AT, STORED_TO, QUEUE = range(6)
RARELY = '!prof !{!"branch_weights", i32 1, i32 100}'

# Move a line to the front of its set, and say whether it had to be fetched.
LOOK_UP = """
define internal i1 @look_up(ptr %set, i32 %line, i32 %ways) nounwind noinline {
entry:
  br label %way
way:
  %index = phi i32 [0, %entry], [%next, %way]
  %moved = phi i32 [%line, %entry], [%tag, %way]
  %place = getelementptr i32, ptr %set, i32 %index
  %tag = load i32, ptr %place
  store i32 %moved, ptr %place
  %next = add i32 %index, 1
  %absent = icmp ne i32 %tag, %line
  %more = icmp ult i32 %next, %ways
  %again = and i1 %absent, %more
  br i1 %again, label %way, label %done
done:
  ret i1 %absent
}
"""


class Event(NamedTuple):
    """What a counter after the edges' counts, at one instruction."""

    kind: str  # "load_miss", "fetch_miss" or "stall"
    address: int
    cycles: int  # for each count


class Translation(NamedTuple):
    """A program as host code.

    `run` takes the memory's address and mask, the counts, the two sets of tags, the distance by
    which the node's copy of the code is moved, and the most trips of a loop. It returns 0, or the
    address at which it gave up. It leaves the result in place of the first argument.
    """

    run: Callable[..., int]
    events: list[Event]


def translate(
    function: Callable[..., Any], flow: Flow, core: Core, passages: list[Passage]
) -> Translation:
    """Return the translation of a kernel's program, from the cache if it is there."""

    def build(name: str) -> tuple[dict[str, Any], bytes]:
        translator = _Translator(flow, core, passages)
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_unrolling = options.loop_vectorization = options.slp_vectorization = False
        code = native.optimised_code(translator.module(name), native.MACHINE, options)
        return {"events": list(translator.events)}, code

    # Sweeping a plain pipeline's timings needs no new code, since they are applied afterwards.
    pipeline = core.pipeline
    is_plain = not (core.data_cache or core.instruction_cache or pipeline.fdiv_ends_early)
    timings = pipeline.divisor_zeros if is_plain else core
    program = flow.program
    identity = program.image, program.entry, timings, native.HOST, VERSION
    name, described, code = cache.built(function, identity, build)
    events = [Event(*event) for event in described["events"]]
    return Translation(SIGNATURE(native.address_of(name, code)), events)


def _word(register: int) -> str:
    return "float" if register >= FLOAT else "i32"


class _Text:
    """LLVM's text, and the counters and the state that it changes."""

    def __init__(self, edges: int) -> None:
        self.lines: list[str] = []
        self.names = 0
        self.edges = edges
        self.events: dict[Event, int] = {}

    def op(self, instruction: str) -> str:
        self.names += 1
        self.lines.append(f"%v{self.names} = {instruction}")
        return f"%v{self.names}"

    @contextmanager
    def rarely(self, condition: str, rejoins: bool = True) -> Iterator[None]:
        self.names += 1
        then, after = f"then{self.names}", f"after{self.names}"
        self.lines += f"br i1 {condition}, label %{then}, label %{after}, {RARELY}", f"{then}:"
        yield
        self.lines += [f"br label %{after}"] * rejoins + [f"{after}:"]

    def add(self, array: str, position: int, amount: str | int) -> str:
        place = self.op(f"getelementptr i64, ptr {array}, i64 {position}")
        total = self.op(f"add i64 {self.op(f'load i64, ptr {place}')}, {amount}")
        self.lines.append(f"store i64 {total}, ptr {place}")
        return total

    def count(self, event: Event, amount: str | int = 1) -> None:
        position = self.events.setdefault(event, len(self.events))
        self.add("%counts", self.edges + position, amount)

    def get(self, field: int) -> str:
        return self.op(f"load i64, ptr {self.op(f'getelementptr i64, ptr %state, i64 {field}')}")

    def set(self, field: int, value: str | int) -> None:
        place = self.op(f"getelementptr i64, ptr %state, i64 {field}")
        self.lines.append(f"store i64 {value}, ptr {place}")


class _Caches(_Text):
    """Adds the code that follows the caches, and the stores that wait for the memory.

    The clock stands at the end of the block under way. An instruction issues `early` cycles sooner.
    """

    def __init__(self, edges: int, core: Core) -> None:
        super().__init__(edges)
        self.core = core

    @contextmanager
    def missing(self, tags: str, shape: Cache, address: str) -> Iterator[None]:
        """Use the line at an address, and run the code of a `with` block if it is missing."""
        line = self.op(f"lshr i32 {address}, {shape.line_bytes.bit_length() - 1}")
        index = self.op(f"zext i32 {self.op(f'and i32 {line}, {shape.sets - 1}')} to i64")
        first = self.op(f"getelementptr [{shape.ways} x i32], ptr {tags}, i64 {index}")
        with self.rarely(self.op(f"icmp ne i32 {self.op(f'load i32, ptr {first}')}, {line}")):
            if shape.ways == 1:
                self.lines.append(f"store i32 {line}, ptr {first}")
                yield
            else:
                look_up = f"call i1 @look_up(ptr {first}, i32 {line}, i32 {shape.ways})"
                with self.rarely(self.op(look_up)):
                    yield

    def fetch(self, address: int, blamed: Instruction, hidden: int) -> None:
        """Fetch an instruction. So many cycles of other work go on during a miss."""
        shape = self.core.instruction_cache
        assert shape
        with self.missing("%code_tags", shape, self.op(f"add i32 %code_offset, {address}")):
            miss = self.core.miss_cycles(shape)
            self.delay(Event("fetch_miss", blamed.address, max(miss - hidden, min(miss, 2))))

    def delay(self, event: Event, times: str | int = 1) -> None:
        self.count(event, times)
        if self.core.data_cache:
            self.add("%state", CLOCK, self.op(f"mul i64 {times}, {event.cycles}"))

    def now(self, early: int) -> str:
        return self.op(f"sub i64 {self.get(CLOCK)}, {early}")

    def stall(self, instruction: Instruction, cycles: str | int) -> None:
        self.delay(Event("stall", instruction.address, 1), cycles)

    def wait_for(self, instruction: Instruction, time: str, early: int) -> None:
        cycles = self.op(f"sub i64 {time}, {self.now(early)}")
        with self.rarely(self.op(f"icmp sgt i64 {cycles}, 0")):
            self.stall(instruction, cycles)

    def store(self, shape: DataCache, instruction: Instruction, address: str, early: int) -> None:
        oldest, *others = ends = [self.get(QUEUE + k) for k in range(shape.store_queue)]
        self.wait_for(instruction, oldest, early)
        reaches_bus = self.now(early - 1)
        is_busy = self.op(f"icmp sgt i64 {ends[-1]}, {reaches_bus}")
        start = self.op(f"select i1 {is_busy}, i64 {ends[-1]}, i64 {reaches_bus}")
        for k, end in enumerate([*others, self.op(f"add i64 {start}, {self.core.word_cycles}")]):
            self.set(QUEUE + k, end)
        self.set(STORED_AT, self.now(early))
        self.set(STORED_TO, self.op(f"zext i32 {address} to i64"))

    def load(
        self, shape: DataCache, instruction: Instruction, address: str, early: int, may_replay: bool
    ) -> None:
        with self.missing("%data_tags", shape, address):
            self.wait_for(instruction, self.get(QUEUE + shape.store_queue - 1), early - 1)
            self.delay(Event("load_miss", instruction.address, self.core.miss_cycles(shape)))
        if may_replay and shape.replay:
            wide = self.op(f"zext i32 {address} to i64")
            apart = self.op(f"xor i64 {wide}, {self.get(STORED_TO)}")
            with self.rarely(self.op(f"icmp ult i64 {apart}, {instruction.bytes}")):
                age = self.op(f"sub i64 {self.now(early)}, {self.get(STORED_AT)}")
                with self.rarely(self.op(f"icmp sle i64 {age}, 2")):
                    self.stall(instruction, shape.replay)


class _Translator(_Caches):
    def __init__(self, flow: Flow, core: Core, passages: list[Passage]) -> None:
        super().__init__(len(flow.edges), core)
        self.flow = flow
        self.passages = passages
        self.own_cycles = {edge.target: passages[edge.number].instructions for edge in flow.edges}
        self.registers: dict[int, str] = {}
        self.arrivals: dict[Block, dict[str, dict[int, str]]] = {}  # the registers, by label

    def module(self, name: str) -> str:
        for function in self.flow.program.functions:
            self.function(function)
        self.entry(name)
        return "\n".join([semantics.DECLARATIONS, dividers.DECLARATIONS, LOOK_UP, *self.lines])

    def entry(self, name: str) -> None:
        queue = self.core.data_cache.store_queue if self.core.data_cache else 0
        state = f"[{QUEUE + queue} x i64]"
        self.lines += (
            f"define i64 @{name}(ptr %memory, i64 %size, ptr %counts, ptr %code_tags, "
            "ptr %data_tags, i64 %offset, i64 %limit) nounwind {",
            f"%state = alloca {state}",
            f"store {state} zeroinitializer, ptr %state",
            "%mask = trunc i64 %size to i32",
            "%code_offset = trunc i64 %offset to i32",
        )
        self.set(LIMIT, "%limit")
        self.set(STORED_TO, -1)
        self.registers = {SP: str(STACK)}
        for k in range(ARGUMENT_REGISTERS):
            self.registers[A0 + k] = self.op(f"load i32, ptr {self.place(FIRST_ARGUMENT + 4 * k)}")
        self.call(self.flow.edges[0])
        for register, address in (A0, FIRST_ARGUMENT), (FLOAT + A0, FIRST_ARGUMENT + 4):
            self.lines.append(f"store {self.typed(register)}, ptr {self.place(address)}")
        self.lines += f"ret i64 {self.get(STOPPED_AT)}", "}"

    def value(self, register: int) -> str:
        return self.registers.get(register, "0.0" if register >= FLOAT else "0")

    def typed(self, register: int) -> str:
        return f"{_word(register)} {self.value(register)}"

    def place(self, address: str | int) -> str:
        masked = self.op(f"zext i32 {self.op(f'and i32 {address}, %mask')} to i64")
        return self.op(f"getelementptr i8, ptr %memory, i64 {masked}")

    def result(self, function: Function) -> tuple[list[int], str]:
        """Return the registers that a function gives back, and LLVM's type for them."""
        registers = sorted(self.flow.results[function])
        return registers, "{" + ", ".join(map(_word, registers)) + "}"

    def function(self, function: Function) -> None:
        first = self.flow.blocks[function.start]
        self.registers = {register: f"%x{register}" for register in self.flow.parameters(first)}
        parameters = ", ".join([SHARED, *map(self.typed, self.registers)])
        _, word = self.result(function)
        self.lines += (
            f"define internal {word} @at{first.start}({parameters}) noinline nounwind {{",
            "start:",
        )
        self.arrivals = {}
        self.jump("start", first)
        blocks = [block for block in self.flow.blocks.values() if block.function == function]
        tops = [self.block(block) for block in blocks]
        for block, top in zip(blocks, tops, strict=True):
            self.lines[top] = "\n".join(
                self.phi(block, register) for register in sorted(block.live)
            )
        self.lines.append("}")

    def phi(self, block: Block, register: int) -> str:
        word = _word(register)
        arrivals = self.arrivals.get(block, {})
        choices = ", ".join(f"[{values[register]}, %{label}]" for label, values in arrivals.items())
        choice = f"phi {word} {choices}" if arrivals else f"freeze {word} poison"
        return f"%x{register}.{block.start} = {choice}"

    def jump(self, label: str, target: Block) -> None:
        values = {register: self.value(register) for register in target.live}
        self.arrivals.setdefault(target, {})[label] = values
        self.lines.append(f"br label %at{target.start}")

    def block(self, block: Block) -> int:
        """Translate a block, and return the number of the line that is left for its phis."""
        self.lines += f"at{block.start}:", ""
        top = len(self.lines) - 1
        self.registers = {register: f"%x{register}.{block.start}" for register in block.live}
        cycles = self.own_cycles.get(block, [1] * len(block.instructions))
        early = sum(cycles)
        shape = self.core.instruction_cache
        for position, instruction in enumerate(block.instructions):
            if shape and (position == 0 or instruction.address % shape.line_bytes == 0):
                hidden = hidden_by_fetch(self.core, block, position)
                self.fetch(instruction.address, instruction, hidden)
            early -= cycles[position]
            before = block.instructions[max(position - 2, 0) : position]
            may_replay = position < 2 or any(each.kind == "store" for each in before)
            operands = self.value(instruction.rs1), self.value(instruction.rs2)
            self.instruction(instruction, early + 1, may_replay)
            if instruction.kind == "div" and self.core.pipeline.divisor_zeros:
                self.stall(instruction, dividers.leading_zeros(self.op, instruction, operands[1]))
            if instruction.kind == "fdiv" and self.core.pipeline.fdiv_ends_early:
                self.end_early(instruction, operands, stall_for(self.core, block, position))
        self.leave(block)
        return top

    def instruction(self, instruction: Instruction, early: int, may_replay: bool) -> None:
        x, y = self.value(instruction.rs1), self.value(instruction.rs2)
        shape = self.core.data_cache
        match instruction.kind:
            case "branch" | "jal" | "jalr" | "trap":
                return
            case "store":
                address = self.op(f"add i32 {x}, {instruction.immediate}")
                if shape:
                    self.store(shape, instruction, address, early)
                stored = self.typed(instruction.rs2)
                if instruction.bytes < 4:
                    word = f"i{8 * instruction.bytes}"
                    stored = f"{word} {self.op(f'trunc {stored} to {word}')}"
                self.lines.append(f"store {stored}, ptr {self.place(address)}, align 1")
                return
            case "load":
                address = self.op(f"add i32 {x}, {instruction.immediate}")
                if shape:
                    self.load(shape, instruction, address, early, may_replay)
                word = (
                    f"i{8 * instruction.bytes}" if instruction.bytes < 4 else _word(instruction.rd)
                )
                result = self.op(f"load {word}, ptr {self.place(address)}, align 1")
                if instruction.bytes < 4:
                    extend = "zext" if instruction.name.endswith("u") else "sext"
                    result = self.op(f"{extend} {word} {result} to i32")
            case _:
                result = semantics.computed(self.op, instruction, x, y)
        if instruction.rd:
            self.registers[instruction.rd] = result

    def end_early(self, instruction: Instruction, operands: tuple[str, str], stall: int) -> None:
        """Give back the part of a float division's stall that its operands spare it."""
        result = self.value(instruction.rd)
        with self.rarely(dividers.may_end_early(self.op, instruction, *operands, result)):
            saved = dividers.cycles_saved(self.op, result)
            used = self.op(f"call i32 @llvm.umin.i32(i32 {saved}, i32 {stall})")
            self.delay(Event("stall", instruction.address, -1), self.op(f"zext i32 {used} to i64"))

    def fetch_wrong_path(self, branch: Instruction) -> None:
        """Fetch any new line among the instructions that follow a forward branch that is taken."""
        shape, pipeline = self.core.instruction_cache, self.core.pipeline
        if shape and (branch.immediate or 0) > branch.address:
            for distance in range(1, pipeline.wrong_path + 1):
                address = branch.address + 4 * distance
                if address % shape.line_bytes == 0:
                    self.fetch(address, branch, max(pipeline.forward_taken + 1 - distance, 0))

    def leave(self, block: Block) -> None:
        last = block.last
        if block.returns:
            registers, word = self.result(block.function)
            result = "zeroinitializer"
            for position, register in enumerate(registers):
                result = self.op(f"insertvalue {word} {result}, {self.typed(register)}, {position}")
            self.lines.append(f"ret {word} {result}")
        elif last.kind == "branch":
            operands = f"{self.typed(last.rs1)}, {self.value(last.rs2)}"
            test = f"icmp {semantics.BRANCHES[last.name]} {operands}"
            labels = ", ".join(f"label %to{edge.number}" for edge in block.exits)
            self.lines.append(f"br i1 {self.op(test)}, {labels}")
            for edge in block.exits:
                self.lines.append(f"to{edge.number}:")
                if edge.is_taken:
                    self.fetch_wrong_path(last)
                self.follow(edge)
        elif block.callee and len(block.exits) == 2:
            self.call(block.exits[0])
            if not block.callee.function.is_routine:
                with self.rarely(self.op(f"icmp ne i64 {self.get(STOPPED_AT)}, 0"), rejoins=False):
                    self.give_up(block)
            self.follow(block.exits[1])
        elif block.exits and not block.callee:
            self.follow(block.exits[0])
        else:  # a trap, or a call that can only end in one
            self.set(STOPPED_AT, last.address)
            self.give_up(block)

    def give_up(self, block: Block) -> None:
        _, word = self.result(block.function)
        self.lines.append(f"ret {word} zeroinitializer")

    def take(self, edge: Edge) -> str:
        """Count an edge, and return its count."""
        if self.core.data_cache:
            self.add("%state", CLOCK, self.passages[edge.number].cycles)
        return self.add("%counts", edge.number, 1)

    def follow(self, edge: Edge) -> None:
        trips = self.take(edge)
        source = edge.source
        if edge.target.start <= source.start and not source.function.is_routine:
            with self.rarely(self.op(f"icmp sgt i64 {trips}, {self.get(LIMIT)}"), rejoins=False):
                self.set(STOPPED_AT, source.last.address)
                self.give_up(source)
        self.lines += f"br label %from{edge.number}", f"from{edge.number}:"
        self.jump(f"from{edge.number}", edge.target)

    def call(self, edge: Edge) -> None:
        self.take(edge)
        first = edge.target
        registers, word = self.result(first.function)
        arguments = ", ".join([SHARED, *map(self.typed, self.flow.parameters(first))])
        result = self.op(f"call {word} @at{first.start}({arguments})")
        for position, register in enumerate(registers):
            self.registers[register] = self.op(f"extractvalue {word} {result}, {position}")
