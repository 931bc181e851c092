"""Write LLVM's text: a module, the blocks of a function, and the checks that leave it."""

import re
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from archsim.counting.formats import Format
from archsim.counting.sources import Source
from archsim.counting.values import Words

# A function returns a status: one of these, or the number of an error in `Module.errors`.
SUCCEEDED = 0
RAISED = -1  # Python has an exception already
GAVE_NONE = -2  # in place of the value that it gives on other paths

RARELY = "!prof !0"


def routines_in(file: str) -> dict[str, str]:
    """Return the text of each function in a file of LLVM's, by name."""
    parts = (Path(__file__).parent / file).read_text("utf-8").split("\n\n")
    named = ((re.search(r"^de\w+ .*?@(\w+)\(", part, re.M), part) for part in parts)
    return {found[1]: part for found, part in named if found}


def literal(number: float) -> str:
    """Return a double as LLVM writes it."""
    return "0x" + struct.pack(">d", number).hex()


class Extra(NamedTuple):
    """A counter of a line's overflows or, if it has a dtype, of the most elements that it made."""

    position: int
    file: str
    kernel: str
    line: int
    dtype: str | None


class Module:
    """The text of some functions, with the errors and the overflows that they can report."""

    runtime = routines_in("runtime.ll")

    def __init__(self, format: Format, words: Words = Words.LONG) -> None:
        self.format = format
        self.words = words
        self.definitions: list[str] = ['!0 = !{!"branch_weights", i32 1, i32 100000}']
        self.declared: dict[str, str] = {}
        self.errors: dict[tuple[str, str], int] = {}  # the status of each exception and message
        self.extras: dict[object, Extra] = {}  # the counters that follow the blocks'

    def builder(self, source: Source) -> "Builder":
        """Return what writes a new function of this module."""
        return Builder(self, source)

    def include(self, name: str) -> None:
        """Add a function of `runtime.ll`, and those that it calls."""
        if name not in self.declared:
            self.declared[name] = self.runtime[name]
            for callee in re.findall(r"@(\w+)\b(?!\.)", self.runtime[name]):
                self.include(callee)

    def text(self) -> str:
        return "\n".join([*self.declared.values(), *self.definitions])


class Builder:
    """The text of one function. A *ref* is the name of a register, or a literal."""

    def __init__(self, module: Module, source: Source) -> None:
        self.module = module
        self.format = module.format
        self.words = module.words
        self.source = source
        self.line = source.line  # that an error or an overflow names
        self.is_counted = False
        self.opening: list[str] = []
        self.lines: list[str] = []
        self.names = 0
        self.block: str | None = "entry"  # None after a jump
        self.failures: list[str] = []
        self.counters: dict[tuple[str, int], str] = {}  # slots, by where they are written out

    @property
    def is_target(self) -> bool:
        """Whether the code is for a 32-bit core, and not for the host."""
        return self.words is Words.SHORT

    def held(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        """Return the type in which memory holds the elements of an array."""
        return dtype

    def name(self) -> str:
        """Return a new name for a block or, after a `%`, a register."""
        self.names += 1
        return f"v{self.names}"

    def do(self, instruction: str) -> None:
        self.lines.append(instruction)

    def op(self, instruction: str) -> str:
        """Add an instruction that has a result, and return that."""
        self.names += 1
        self.do(f"%v{self.names} = {instruction}")
        return f"%v{self.names}"

    def select(self, condition: str, word: str, then: str, otherwise: str) -> str:
        return self.op(f"select i1 {condition}, {word} {then}, {word} {otherwise}")

    def both(self, one: str, other: str) -> str:
        return self.op(f"and i1 {one}, {other}")

    def negated(self, condition: str) -> str:
        return self.op(f"xor i1 {condition}, true")

    def slot(self, word: str, initial: str | None = None) -> str:
        """Return the address of room on the stack, which is set up when the function starts."""
        address = f"%{self.name()}"
        self.opening.append(f"{address} = alloca {word}")
        if initial:
            self.opening.append(f"store {word} {initial}, ptr {address}")
        return address

    def table(self, word: str, refs: Sequence[str], changes: bool = False) -> str:
        """Return the address of an array of some words."""
        kind = f"[{len(refs)} x {word}]"
        if changes or any(ref.startswith("%") for ref in refs):
            table = self.slot(kind)
            for position, ref in enumerate(refs):
                address = self.op(f"getelementptr {word}, ptr {table}, i64 {position}")
                self.do(f"store {word} {ref}, ptr {address}")
            return table
        table = f"@table{len(self.module.definitions)}"
        items = ", ".join(f"{word} {ref}" for ref in refs)
        self.module.definitions.append(f"{table} = private constant {kind} [{items}]")
        return table

    def call(self, result: str, name: str, *arguments: str) -> str:
        """Call a function of the runtime, of LLVM or of libm. Each argument has its type first."""
        if name in self.module.runtime:
            self.module.include(name)
        elif name not in self.module.declared:
            words = ", ".join(argument.rsplit(" ", 1)[0] for argument in arguments)
            # LLVM would put one function of libm for another whose last bit can differ.
            pure = "" if name.startswith("llvm.") else "nobuiltin nounwind willreturn memory(none)"
            self.module.declared[name] = f"declare {result} @{name}({words}) {pure}"
        instruction = f"call {result} @{name}({', '.join(arguments)})"
        if result == "void":
            self.do(instruction)
            return ""
        return self.op(instruction)

    def start(self, label: str) -> None:
        self.block = label
        self.lines.append(f"{label}:")

    def end(self, instruction: str) -> None:
        """Finish the block with a jump or a return, unless it is finished."""
        if self.block:
            self.do(instruction)
            self.block = None

    def branch(self, condition: str, then: str, otherwise: str, rarely: bool = False) -> None:
        weights = f", {RARELY}" if rarely else ""
        self.end(f"br i1 {condition}, label %{then}, label %{otherwise}{weights}")

    @contextmanager
    def rarely(self, condition: str) -> Iterator[None]:
        """Run the code of a `with` block if a condition holds."""
        then, after = self.name(), self.name()
        self.branch(condition, then, after, rarely=True)
        self.start(then)
        yield
        self.end(f"br label %{after}")
        self.start(after)

    def unless(
        self, condition: str, word: str, exception: Callable[[], str], usual: Callable[[], str]
    ) -> str:
        """Return the result of the usual code or, if a rare condition holds, of the exception."""
        labels = self.name(), self.name()
        after = self.name()
        self.branch(condition, *labels, rarely=True)
        arrivals = []
        for label, code in zip(labels, (exception, usual), strict=True):
            self.start(label)
            arrivals.append(f"[{code()}, %{self.block}]")
            self.end(f"br label %{after}")
        self.start(after)
        return self.op(f"phi {word} {', '.join(arrivals)}")

    @contextmanager
    def repeat(self, times: str) -> Iterator[str]:
        """Run the code of a `with` block so many times, and give it the number of the trip."""
        top, body, step, after = (self.name() for _ in range(4))
        before = self.block
        self.end(f"br label %{top}")
        self.start(top)
        trip = self.op(f"phi i64 [0, %{before}], [%{step}.next, %{step}]")
        self.branch(self.op(f"icmp slt i64 {trip}, {times}"), body, after)
        self.start(body)
        yield trip
        self.end(f"br label %{step}")
        self.start(step)
        self.do(f"%{step}.next = add nsw i64 {trip}, 1")
        self.end(f"br label %{top}")
        self.start(after)

    def status(self, exception: str, message: str) -> str:
        """Return the status that stands for an error."""
        errors = self.module.errors
        return str(errors.setdefault((exception, message), len(errors) + 1))

    def error(self, exception: type[Exception], reason: str) -> str:
        """Return the status that stands for an error on the present line."""
        return self.status(exception.__name__, f"{self.source.place(self.line)}: {reason}")

    def fail(self, status: str) -> None:
        self.failures.append(f"[{status}, %{self.block}]")
        self.end("br label %failed")

    def fail_if(self, condition: str, status: str) -> None:
        self.failures.append(f"[{status}, %{self.block}]")
        rest = self.name()
        self.branch(condition, "failed", rest, rarely=True)
        self.start(rest)

    def raise_if(self, condition: str, exception: type[Exception], reason: str) -> None:
        self.fail_if(condition, self.error(exception, reason))

    def failure(self) -> str | None:
        """Start the block that every failed check goes to, and return its status; if any can."""
        if not self.failures:
            return None
        self.start("failed")
        return self.op(f"phi i32 {', '.join(self.failures)}")

    def count(self, array: str, index: int, amount: str = "1") -> str:
        """Add to a counter, and return its value. LLVM keeps it in a register if it can."""
        if (array, index) not in self.counters:
            self.counters[array, index] = self.slot("i64", initial="0")
        return self.add_to(self.counters[array, index], amount)

    def extra(self, key: object, dtype: str | None = None) -> int:
        extras = self.module.extras
        new = Extra(len(extras), self.source.file, self.source.name, self.line, dtype)
        return extras.setdefault((key, dtype), new).position

    def count_overflow(self, condition: str) -> None:
        position = self.extra((self.source, self.line))
        self.count("%extras", position, self.op(f"zext i1 {condition} to i64"))

    def note_allocation(self, site: object, dtype: str, elements: str) -> None:
        address = self.op(f"getelementptr i64, ptr %extras, i64 {self.extra(site, dtype)}")
        before = self.op(f"load i64, ptr {address}")
        most = self.call("i64", "llvm.umax.i64", f"i64 {before}", f"i64 {elements}")
        self.do(f"store i64 {most}, ptr {address}")

    def add_to(self, address: str, amount: str) -> str:
        total = self.op(f"add i64 {self.op(f'load i64, ptr {address}')}, {amount}")
        self.do(f"store i64 {total}, ptr {address}")
        return total

    def define(self, heading: str, attributes: str = "nounwind") -> None:
        """Add the finished function to the module."""
        lines = [f"define {heading} {attributes} {{", "entry:", *self.opening, *self.lines, "}"]
        self.module.definitions.append("\n".join(lines))
