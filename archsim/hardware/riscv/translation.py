"""Translate a program into host code that runs it and counts its edges, misses and stalls.

Each of the program's functions becomes one of the host's. The memory is a host array whose size is
a power of two, and every address is masked, so no program can reach outside it.
"""

import ctypes
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from archsim.counting import cache, native
from archsim.hardware.riscv import dividers, semantics
from archsim.hardware.riscv.cores import Core
from archsim.hardware.riscv.flow import Block, Edge, Flow
from archsim.hardware.riscv.instructions import A0, FLOAT, SP, Instruction
from archsim.hardware.riscv.linking import VERSION, Function
from archsim.hardware.riscv.memory import ARGUMENT_REGISTERS, FIRST_ARGUMENT, STACK
from archsim.hardware.riscv.pipeline import Passage, hidden_by_fetch, stall_for

# What every translated function takes.
SHARED = (
    "ptr noalias %memory, i32 %mask, ptr noalias %counts, ptr noalias %state, "
    "ptr noalias %code_tags, ptr noalias %data_tags"
)
# Fields of the state in `caches.ll`, and those of them that come from a `Setting`.
STOPPED_AT, LIMIT, CLOCK = range(3)
GIVEN = {
    LIMIT: "i64 %limit",
    6: "i32 %code_offset",
    7: "i32 %code_set_mask",
    8: "i32 %data_set_mask",
}
RARELY = '!prof !{!"branch_weights", i32 1, i32 100}'
FETCH_LEAD = 3  # instructions by which a fetch is ahead of the access to data
# So that a long function with caches compiles soon, it calls their code, and may not be optimised.
MAX_INLINING_BYTES = 2000
MAX_OPTIMISED_BYTES = 6000


class Setting(ctypes.Structure):
    """What one run of translated code is given."""

    _fields_ = (
        ("memory", ctypes.c_void_p),
        ("counts", ctypes.c_void_p),
        ("code_tags", ctypes.c_void_p),
        ("data_tags", ctypes.c_void_p),
        ("limit", ctypes.c_int64),  # of the trips of any one loop
        ("mask", ctypes.c_uint32),
        ("code_offset", ctypes.c_uint32),
        ("code_set_mask", ctypes.c_uint32),
        ("data_set_mask", ctypes.c_uint32),
    )


class Event(NamedTuple):
    """What a counter after the edges' counts, at one instruction."""

    kind: str  # "load_miss", "fetch_miss" or "stall"
    address: int
    cycles: int  # for each count


class Translation(NamedTuple):
    """A program as host code."""

    run: Callable[[int], int]  # from a `Setting`'s address to 0, or the address where it gave up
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
        return {"events": translator.events}, code

    # A cache's size needs no new code. Nor do a plain pipeline's timings, which are applied later.
    caches = [each and each.model_dump(exclude={"size"}) for each in core.caches]
    is_plain = not (any(caches) or core.pipeline.fdiv_ends_early)
    timings = core.pipeline.divisor_zeros if is_plain else (core.pipeline, core.word_cycles, caches)
    identity = flow.program.image, flow.program.entry, timings, native.HOST, VERSION
    name, described, code = cache.built(function, identity, build)
    run = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(native.address_of(name, code))
    return Translation(run, [Event(*event) for event in described["events"]])


def _caches_text(core: Core) -> str:
    code, data = core.caches
    return Template((Path(__file__).parent / "caches.ll").read_text("utf-8")).substitute(
        rarely=RARELY,
        word_cycles=core.word_cycles,
        code_line=code.line_bytes if code else 1,
        code_ways=code.ways if code else 1,
        data_line=data.line_bytes if data else 1,
        data_ways=data.ways if data else 1,
        data_miss=core.miss_cycles(data) if data else 0,
        replay=data.replay if data else 0,
        backlog=(data.store_queue - 1) * core.word_cycles if data else 0,
    )


def _word(register: int) -> str:
    return "float" if register >= FLOAT else "i32"


class _Timer:
    """Writes LLVM's text, with the counts of all that depends on the data or on the caches."""

    def __init__(self, flow: Flow, core: Core) -> None:
        self.flow = flow
        self.core = core
        self.lines: list[str] = []
        self.names = 0
        self.events: list[Event] = []
        self.inlining = ""  # the attribute of a call to the caches' code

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

    def field(self, index: int) -> str:
        return self.op(f"getelementptr %State, ptr %state, i32 0, i32 {index}")

    def add(self, place: str, amount: str | int) -> str:
        total = self.op(f"add i64 {self.op(f'load i64, ptr {place}')}, {amount}")
        self.lines.append(f"store i64 {total}, ptr {place}")
        return total

    def counter(self, *events: Event) -> str:
        """Give each of some events a counter, and return the first as an argument."""
        position = len(self.flow.edges) + len(self.events)
        self.events += events
        return "ptr " + self.op(f"getelementptr i64, ptr %counts, i64 {position}")

    def call_caches(self, name: str, *arguments: str) -> None:
        self.lines.append(f"call void @{name}(ptr %state, {', '.join(arguments)}) {self.inlining}")

    def stall(self, instruction: Instruction, times: str, cycles: int) -> None:
        counter = self.counter(Event("stall", instruction.address, cycles))
        self.lines.append(f"call void @delay(ptr %state, {counter}, i64 {times}, i64 {cycles})")

    def get(self, index: int) -> str:
        return self.op(f"load i64, ptr {self.field(index)}")

    def fetch(self, address: int, blamed: Instruction, hidden: int, stalled: str = "0") -> None:
        """Fetch an instruction. A miss overlaps `hidden` cycles of work and `stalled` ones."""
        assert self.core.instruction_cache
        miss = self.core.miss_cycles(self.core.instruction_cache)
        event = Event("fetch_miss", blamed.address, max(miss - hidden, min(miss, 2)))
        counter = self.counter(event, Event("stall", blamed.address, -1))
        cycles = f"i64 {event.cycles}", f"i64 {stalled}"
        self.call_caches("fetch", "ptr %code_tags", f"i32 {address}", counter, *cycles)

    def fetch_wrong_path(self, jump: Instruction) -> None:
        """Fetch any new line just after a `jalr`, or after a forward branch that is taken."""
        shape, pipeline = self.core.instruction_cache, self.core.pipeline
        is_jalr = jump.kind == "jalr"
        if shape and (is_jalr or (jump.immediate or 0) > jump.address):
            cycles = pipeline.jalr.cycles if is_jalr else pipeline.forward_taken + 1
            for distance in range(1, pipeline.wrong_path + 1):
                address = jump.address + 4 * distance
                if address % shape.line_bytes == 0:
                    self.fetch(address, jump, max(cycles - distance, 0))

    def access(self, instruction: Instruction, address: str, early: int, may_replay: bool) -> None:
        """Follow a load or a store that issues so many cycles before its block ends."""
        shape = self.core.data_cache
        if not shape:
            return
        where, when = f"i32 {address}", f"i64 {early}"
        stall = Event("stall", instruction.address, 1)
        if instruction.kind == "store":
            self.call_caches("store", where, self.counter(stall), when)
            return
        miss = Event("load_miss", instruction.address, self.core.miss_cycles(shape))
        self.call_caches("load", "ptr %data_tags", where, self.counter(miss, stall), when)
        if may_replay and shape.replay:
            counter = self.counter(stall._replace(cycles=shape.replay))
            self.call_caches("replay", where, f"i32 {instruction.bytes}", counter, when)

    def divide(self, block: Block, position: int, x: str, y: str, result: str) -> None:
        """Count what a division's operands add to its cycles, or take from its stall."""
        instruction = block.instructions[position]
        if instruction.kind == "div" and self.core.pipeline.divisor_zeros:
            self.stall(instruction, dividers.leading_zeros(self.op, instruction, y), cycles=1)
        if instruction.kind == "fdiv" and self.core.pipeline.fdiv_ends_early:
            with self.rarely(dividers.may_end_early(self.op, instruction, x, y, result)):
                waiter, stall = stall_for(self.core, block, position)
                self.stall(waiter, dividers.cycles_saved(self.op, result, stall), cycles=-1)


class _Translator(_Timer):
    def __init__(self, flow: Flow, core: Core, passages: list[Passage]) -> None:
        super().__init__(flow, core)
        self.passages = passages
        self.own_cycles = {edge.target: passages[edge.number].instructions for edge in flow.edges}
        self.ways_in = Counter(edge.target for edge in flow.edges)
        self.registers: dict[int, str] = {}
        self.arrivals: dict[Block, dict[str, dict[int, str]]] = {}  # the registers, by label

    def module(self, name: str) -> str:
        for function in self.flow.program.functions:
            self.function(function)
        self.entry(name)
        library = semantics.DECLARATIONS, dividers.DECLARATIONS, _caches_text(self.core)
        return "\n".join([*library, *self.lines])

    def entry(self, name: str) -> None:
        """Define the function that Python calls."""
        self.lines.append(f"define i64 @{name}(ptr %setting) nounwind {{")
        words = {ctypes.c_void_p: "ptr", ctypes.c_int64: "i64", ctypes.c_uint32: "i32"}
        for field, kind, *_ in Setting._fields_:
            place = self.op(f"getelementptr i8, ptr %setting, i64 {getattr(Setting, field).offset}")
            self.lines.append(f"%{field} = load {words[kind]}, ptr {place}")
        self.lines += "%state = alloca %State", "store %State zeroinitializer, ptr %state"
        for index, value in GIVEN.items():
            self.lines.append(f"store {value}, ptr {self.field(index)}")
        self.registers = {SP: str(STACK)}
        for k in range(ARGUMENT_REGISTERS):
            self.registers[A0 + k] = self.op(f"load i32, ptr {self.place(FIRST_ARGUMENT + 4 * k)}")
        self.call(self.flow.edges[0])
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
        heading = f"define internal {word} @at{first.start}({parameters}) noinline nounwind"
        size = function.end - function.start if any(self.core.caches) else 0
        self.inlining = "alwaysinline" if size <= MAX_INLINING_BYTES else "noinline"
        self.lines += heading + (" {" if size <= MAX_OPTIMISED_BYTES else " optnone {"), "start:"
        self.arrivals = {}
        self.jump("start", first)
        joins: dict[Block, int] = {}  # the line that is left for each one's phis
        for block in self.flow.blocks.values():
            if block.function != function:
                continue
            self.lines += f"at{block.start}:", ""
            if block is not first and self.ways_in[block] == 1 and block in self.arrivals:
                (self.registers,) = self.arrivals[block].values()
            else:
                joins[block] = len(self.lines) - 1
                self.registers = {each: f"%x{each}.{block.start}" for each in block.live}
            self.block(block)
        for block, line in joins.items():
            self.lines[line] = "\n".join(self.phi(block, each) for each in sorted(block.live))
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

    def block(self, block: Block) -> None:
        cycles = self.own_cycles.get(block, [1] * len(block.instructions))
        later = sum(cycles)
        shape = self.core.instruction_cache
        clock: str | None = None  # before the accesses that the next line's fetch may overlap
        for position, instruction in enumerate(block.instructions):
            to_next_line = -instruction.address % shape.line_bytes // 4 if shape else 0
            if shape and (position == 0 or to_next_line == 0):
                stalled = self.op(f"sub i64 {self.get(CLOCK)}, {clock}") if clock else "0"
                hidden = hidden_by_fetch(self.core, block, position)
                self.fetch(instruction.address, instruction, hidden, stalled)
                clock = None
            later -= cycles[position]
            x, y = self.value(instruction.rs1), self.value(instruction.rs2)
            if instruction.kind in ("load", "store"):
                if self.core.data_cache and 0 < to_next_line <= FETCH_LEAD:
                    clock = clock or self.get(CLOCK)
                address = self.op(f"add i32 {x}, {instruction.immediate}")
                before = block.instructions[max(position - 2, 0) : position]
                may_replay = position < 2 or any(each.kind == "store" for each in before)
                self.access(instruction, address, later + 1, may_replay)
                self.transfer(instruction, self.place(address))
            elif instruction.rd and instruction.kind not in ("jal", "jalr"):
                result = semantics.computed(self.op, instruction, x, y)
                self.registers[instruction.rd] = result
                self.divide(block, position, x, y, result)
        self.leave(block)

    def transfer(self, instruction: Instruction, place: str) -> None:
        is_short = instruction.bytes < 4
        register = instruction.rd or instruction.rs2
        word = f"i{8 * instruction.bytes}" if is_short else _word(register)
        if instruction.kind == "store":
            value = (
                self.op(f"trunc {self.typed(register)} to {word}")
                if is_short
                else self.value(register)
            )
            self.lines.append(f"store {word} {value}, ptr {place}, align 1")
        elif instruction.rd:
            value = self.op(f"load {word}, ptr {place}, align 1")
            extend = "zext" if instruction.name.endswith("u") else "sext"
            self.registers[register] = (
                self.op(f"{extend} {word} {value} to i32") if is_short else value
            )

    def leave(self, block: Block) -> None:
        last = block.last
        if last.kind == "jalr":
            self.fetch_wrong_path(last)
        if block.returns:
            registers, word = self.result(block.function)
            result = "zeroinitializer"
            for position, register in enumerate(registers):
                result = self.op(f"insertvalue {word} {result}, {self.typed(register)}, {position}")
            self.lines.append(f"ret {word} {result}")
        elif last.kind == "branch":
            operands = f"{self.typed(last.rs1)}, {self.value(last.rs2)}"
            test = self.op(f"icmp {semantics.BRANCHES[last.name]} {operands}")
            labels = ", ".join(f"label %to{edge.number}" for edge in block.exits)
            self.lines.append(f"br i1 {test}, {labels}")
            for edge in block.exits:
                self.lines.append(f"to{edge.number}:")
                if edge.is_taken:
                    self.fetch_wrong_path(last)
                self.follow(edge)
        elif block.callee and len(block.exits) == 2:
            self.call(block.exits[0])
            if not block.callee.function.is_routine:
                with self.rarely(self.op(f"icmp ne i64 {self.get(STOPPED_AT)}, 0"), rejoins=False):
                    self.return_early(block)
            self.follow(block.exits[1])
        elif block.exits and not block.callee:
            self.follow(block.exits[0])
        else:  # a trap, or a call that can only end in one
            self.give_up(block)

    def give_up(self, block: Block) -> None:
        self.lines.append(f"store i64 {block.last.address}, ptr {self.field(STOPPED_AT)}")
        self.return_early(block)

    def return_early(self, block: Block) -> None:
        _, word = self.result(block.function)
        self.lines.append(f"ret {word} zeroinitializer")

    def take(self, edge: Edge) -> str:
        """Count an edge, and return its count."""
        if self.core.data_cache:
            self.add(self.field(CLOCK), self.passages[edge.number].cycles)
        return self.add(self.op(f"getelementptr i64, ptr %counts, i64 {edge.number}"), 1)

    def follow(self, edge: Edge) -> None:
        trips = self.take(edge)
        source = edge.source
        if edge.target.start <= source.start and not source.function.is_routine:
            with self.rarely(self.op(f"icmp sgt i64 {trips}, {self.get(LIMIT)}"), rejoins=False):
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
