"""Lower a kernel for a 32-bit core with single-precision floats, as a C compiler would.

The lowering writes `i64` for the machine's word and `double` for its float, and a target's module
narrows both. Nothing is counted or checked: the host has run the kernel, and found no error.
"""

import re
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from archsim.counting.formats import FLOAT64
from archsim.counting.inference import Typing
from archsim.counting.lowering.builder import Builder, Module, literal, routines_in
from archsim.counting.lowering.expressions import call
from archsim.counting.lowering.functions import Functions
from archsim.counting.lowering.values import (
    Array,
    Float,
    Int,
    Nothing,
    Tuple,
    Value,
    typed_words,
    word_types,
)
from archsim.counting.sources import Source
from archsim.counting.values import ArrayType, FloatType, IntType, TupleType, Type, Words, held

ENTRY = "kernel"
# Without these, loops would become calls to memset, and some jumps would go through tables.
ATTRIBUTES = 'nounwind "no-builtins" "no-jump-tables"="true" "disable-tail-calls"="true"'
DEBUG_HEADING = """
!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!3, !4}
!1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: LineTablesOnly)
!2 = !DIFile(filename: "kernel", directory: "")
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = !{i32 2, !"Dwarf Version", i32 4}
!5 = !DISubroutineType(types: !{})
"""
NARROWINGS = {
    r"\bi(64|128)\b": "i32",
    r"\bdouble\b": "float",
    r"\.f64\b": ".f32",
    r"\b(?:sext|zext|trunc|fpext|fptrunc) (\w+) (\S+) to \1\b": r"bitcast \1 \2 to \1",
    r", align 1\b": "",
}


class Lowered(NamedTuple):
    """LLVM's text. Line k of its debugging information is entry k - 1 of `lines`."""

    text: str
    lines: list[tuple[str, str, int]]  # the file, the kernel and the line


def lower_kernel(typing: Typing, are_disjoint: bool) -> Lowered:
    """Return a module whose function `kernel` runs a kernel, on arrays that may be known disjoint.

    That takes 32-bit words: a number's bits, or an array's address, shape and strides. The last
    stride of a dense array is left out. A kernel that makes arrays takes the heap's two ends last.
    """
    module = _Module()
    b = module.builder(typing.program.source)
    parameters: list[str] = []

    def parameter(word: str) -> str:
        parameters.append(f"{word} %{b.name()}")
        return parameters[-1].rpartition(" ")[2]

    def argument(kind: Type) -> Value:
        match kind:
            case IntType():
                return Int(kind, parameter("i64"))
            case FloatType():
                return Float(b.op(f"bitcast i64 {parameter('i64')} to double"))
            case ArrayType():
                data = parameter("ptr noalias" if are_disjoint else "ptr")
                shape = tuple(parameter("i64") for _ in range(kind.ndim))
                strides = [parameter("i64") for _ in range(kind.ndim - kind.dense)]
                strides += [str(b.held(kind.dtype).itemsize)] * kind.dense
                return Array(kind, "null", data, shape, tuple(strides))
            case TupleType(items):
                return Tuple(kind, tuple(map(argument, items)))
        return Nothing()

    arguments = [argument(kind) for kind in typing.arguments]
    heap = (parameter("ptr"), parameter("ptr")) if typing.allocating else ("null", "null")
    first, *others = typed_words(_called(b, typing, arguments, heap)) or ["i64 0"]
    for position, word in enumerate(others):  # so that they are still worked out
        module.definitions.append(f"@result{position} = global i64 0")
        b.do(f"store {word}, ptr @result{position}")
    b.end(f"ret {first}")
    b.define(f"{first.split()[0]} @{ENTRY}({', '.join(parameters)})")
    return module.lowered()


def lower_routine(typing: Typing, name: str) -> Lowered:
    """Return a module that defines a function of numbers, with C's calling convention."""
    module = _Module(is_routine=True)
    b = module.builder(typing.program.source)
    arguments: list[Value] = [
        Int(kind, f"%{b.name()}") if isinstance(kind, IntType) else Float(f"%{b.name()}")
        for kind in typing.arguments
    ]
    result, *_ = typed_words(_called(b, typing, arguments, heap=("null", "null")))
    b.end(f"ret {result}")
    parameters = ", ".join(typed_words(argument)[0] for argument in arguments)
    b.define(f"{word_types(typing.result)[0]} @{name}({parameters})")
    return module.lowered()


def _called(b: Builder, typing: Typing, arguments: Sequence[Value], heap: tuple[str, str]) -> Value:
    """Set up the arena, whose fields `target.ll` describes, and call a kernel."""
    b.do("%extras = bitcast ptr null to ptr")
    b.do(f"%arena = bitcast ptr {b.table('ptr', ['null', 'null', *heap], changes=True)} to ptr")
    name = Functions(b.module).name(typing, tally=None, is_outermost=True)
    _, result = call(b, name, typing.result, "null", arguments)
    return result


class _Module(Module):
    runtime = Module.runtime | routines_in("target.ll")

    def __init__(self, is_routine: bool = False) -> None:
        super().__init__(FLOAT64, Words.SHORT)
        self.is_routine = is_routine
        self.lines: dict[tuple[str, str, int], int] = {}
        self.functions = 0

    def builder(self, source: Source) -> "_Builder":
        self.functions += 1
        return _Builder(self, source)

    def lowered(self) -> Lowered:
        text = self.text() + DEBUG_HEADING
        for pattern, narrow in NARROWINGS.items():
            text = re.sub(pattern, narrow, text)
        return Lowered(re.sub(r"\b0x[0-9a-f]{16}\b", _single, text), list(self.lines))


def _single(double: re.Match[str]) -> str:
    (number,) = struct.unpack(">d", bytes.fromhex(double[0][2:]))
    with np.errstate(over="ignore"):
        return literal(float(np.float32(number)))


class _Builder(Builder):
    """Leaves out the checks, and gives each instruction its line."""

    module: _Module

    def __init__(self, module: _Module, source: Source) -> None:
        super().__init__(module, source)
        self.scope = f"!{10 + module.functions}"

    def do(self, instruction: str) -> None:
        lines = self.module.lines
        line = lines.setdefault((self.source.file, self.source.name, self.line), len(lines) + 1)
        super().do(f"{instruction}, !dbg !DILocation(line: {line}, scope: {self.scope})")

    def held(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        return held(dtype)

    def fail_if(self, condition: str, status: str) -> None:
        pass

    def fail(self, status: str) -> None:
        """A kernel's own `raise` or `assert` stays, as C's would."""
        self.call("void", "llvm.trap")
        self.end("unreachable")

    def define(self, heading: str, attributes: str = "") -> None:
        self.module.definitions.append(
            f'{self.scope} = distinct !DISubprogram(name: "f", file: !2, type: !5, unit: !1, '
            "spFlags: DISPFlagDefinition)"
        )
        inline = "alwaysinline" if self.module.is_routine else ""
        super().define(heading, f"{inline} {ATTRIBUTES} !dbg {self.scope}")
