"""Compile a kernel for RV32IM or RV32IMF, and link it with the routines that it calls."""

import functools
import inspect
import io
import struct
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import llvmlite.binding as llvm

from archsim.counting import cache, native
from archsim.counting.inference import Family, Typing
from archsim.counting.ranges import UINT32
from archsim.counting.sources import Source
from archsim.counting.syntax import reduce
from archsim.counting.values import FLOAT, INT32, Type, signature
from archsim.hardware.riscv.routines import elementary, soft_float

if TYPE_CHECKING:
    from elftools.elf.elffile import ELFFile

CODE = 0x100  # the address of a program's first byte
VERSION = cache.digest_of(Path(__file__).parent), llvm.llvm_version_info
ROUTINES: dict[str, Any] = soft_float.ROUTINES | elementary.ROUTINES
PARAMETERS: dict[object, Type] = {soft_float.Unsigned: UINT32, int: INT32, float: FLOAT}
# The bytes and the sign of each kind in a line table: 32, ADD16, ADD32, SUB16 and SUB32.
LINE_RELOCATIONS = {1: (4, 1), 34: (2, 1), 35: (4, 1), 38: (2, -1), 39: (4, -1)}

Line = tuple[str, str, int]  # a file, a kernel and a line


class Function(NamedTuple):
    """A function of a program. A *routine* is one of the library's, and always returns."""

    name: str
    start: int
    end: int
    is_routine: bool

    @property
    def has_lines(self) -> bool:
        """Whether it is a kernel's own code, and not a routine or one that keeps the heap."""
        return self.name.startswith("kernel")


class Program(NamedTuple):
    """Machine code and its constants, to be loaded at `CODE`."""

    image: bytes
    entry: int
    functions: tuple[Function, ...]
    lines: tuple[tuple[int, Line], ...]  # each address at which the source line changes


def program_of(typing: Typing, has_fpu: bool, are_disjoint: bool) -> Program:
    """Return the program of a typed kernel, from the cache if it is there."""

    def build(_: str) -> tuple[dict[str, Any], bytes]:
        from archsim.counting.lowering.target import ENTRY, lower_kernel

        text, lines = lower_kernel(typing, are_disjoint)
        linker = _Linker(_object_code(text, has_fpu), has_fpu)
        described = {
            "entry": linker.symbols[ENTRY],
            "functions": linker.functions,
            "lines": [(address, lines[k - 1]) for address, k in linker.line_table() if k],
        }
        return described, bytes(linker.image)

    types = [signature(kind) for kind in typing.arguments]
    identity = typing.program, types, has_fpu, are_disjoint, VERSION
    _, described, image = cache.built(typing.program.source.function, identity, build)
    return Program(
        image=image,
        entry=described["entry"],
        functions=tuple(Function(*fields) for fields in described["functions"]),
        lines=tuple((address, tuple(line)) for address, line in described["lines"]),
    )


def _routine_code(name: str, has_fpu: bool) -> bytes:
    if name not in ROUTINES:
        raise NotImplementedError(f"LLVM's code calls {name}, for which there is no routine")
    routine: Callable[..., Any] = ROUTINES[name]

    def build(_: str) -> tuple[dict[str, Any], bytes]:
        from archsim.counting.lowering.target import lower_routine

        parameters = inspect.signature(routine).parameters.values()
        types = [PARAMETERS[parameter.annotation] for parameter in parameters]
        typing = Family().typing(reduce(Source.plain(routine)), types, masked=False)
        return {}, _object_code(lower_routine(typing, name).text, has_fpu)

    _, _, code = cache.built(routine, (name, has_fpu, VERSION), build)
    return code


def _object_code(text: str, has_fpu: bool) -> bytes:
    return native.optimised_code(text, _machine(has_fpu), llvm.create_pipeline_tuning_options(2))


@functools.cache
def _machine(has_fpu: bool) -> Any:
    # A CRC that is written bit by bit is timed so, and not as the table that LLVM 22 would make.
    llvm.set_option("archsim", "--disable-loop-idiom-hashrecognize")
    llvm.set_option("archsim", "--trap-unreachable")  # so that no path runs off a function's end
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple("riscv32-unknown-elf").create_target_machine(
        cpu="generic-rv32",
        features="+m,+f" if has_fpu else "+m",
        opt=2,
        reloc="static",
        codemodel="small",
        abiname="ilp32f" if has_fpu else "ilp32",
    )


class _Linker:
    """Lays out a kernel's code, then that of each routine as it is first needed, then the data."""

    def __init__(self, kernel: bytes, has_fpu: bool) -> None:
        from elftools.elf.elffile import ELFFile

        self.kernel = kernel
        self.files = [ELFFile(io.BytesIO(kernel))]
        needed: set[str] = set()
        for file in self.files:  # which grows
            for symbol in _symbols(file):
                if symbol["st_shndx"] == "SHN_UNDEF" and symbol.name not in ("", *needed):
                    needed.add(symbol.name)
                    self.files.append(ELFFile(io.BytesIO(_routine_code(symbol.name, has_fpu))))

        self.image = bytearray()
        self.starts: dict[tuple[ELFFile, int], int] = {}  # of each file's sections, by index
        for flags in ("code", "data"):
            for file in self.files:
                self.place(file, is_code=flags == "code")
        self.symbols: dict[str, int] = {}
        self.functions: list[Function] = []
        for file in self.files:
            self.define(file)
        for file in self.files:
            self.relocate(file)

    def place(self, file: "ELFFile", is_code: bool) -> None:
        for index, section in enumerate(file.iter_sections()):
            is_loaded, is_executed = (bool(section["sh_flags"] & flag) for flag in (2, 4))
            if is_loaded and is_executed == is_code and section.name != ".eh_frame":
                self.image += bytes(-len(self.image) % max(section["sh_addralign"], 4))
                self.starts[file, index] = CODE + len(self.image)
                self.image += section.data()

    def address(self, file: "ELFFile", symbol: Any) -> int:
        if symbol["st_shndx"] == "SHN_UNDEF":
            return self.symbols[symbol.name]
        return int(self.starts[file, symbol["st_shndx"]] + symbol["st_value"])

    def define(self, file: "ELFFile") -> None:
        for symbol in _symbols(file):
            if symbol["st_info"]["type"] == "STT_FUNC":
                start = self.symbols[symbol.name] = self.address(file, symbol)
                is_routine = file is not self.files[0]
                self.functions.append(
                    Function(symbol.name, start, start + symbol["st_size"], is_routine)
                )

    def relocate(self, file: "ELFFile") -> None:
        symbols = _symbols(file)
        tables: Any = file.iter_sections("SHT_RELA")
        for table in tables:
            if start := self.starts.get((file, table["sh_info"])):
                for entry in table.iter_relocations():
                    value = self.address(file, symbols[entry["r_info_sym"]]) + entry["r_addend"]
                    self.patch(entry["r_info_type"], start + entry["r_offset"], value)

    def patch(self, kind: int, address: int, value: int) -> None:
        """Fill in a field. The kinds are those of RISC-V's ELF specification."""
        match kind:
            case 1:  # 32
                field = value
            case 18 | 19:  # CALL, CALL_PLT
                self.patch(26, address, value - address)
                return self.patch(27, address + 4, value - address)
            case 26:  # HI20
                field = value + 0x800 & 0xFFFFF000
            case 27:  # LO12_I
                field = (value & 0xFFF) << 20
            case 28:  # LO12_S
                field = (value & 0xFE0) << 20 | (value & 0x1F) << 7
            case _:
                raise NotImplementedError(f"a relocation of kind {kind} cannot be linked")
        (word,) = struct.unpack_from("<I", self.image, address - CODE)
        struct.pack_into("<I", self.image, address - CODE, word | field)

    def line_table(self) -> list[tuple[int, int]]:
        """Return the addresses in the kernel's own code at which its debugging line changes."""
        from elftools.elf.elffile import ELFFile

        file = self.files[0]
        content = bytearray(self.kernel)
        table: Any = file.get_section_by_name(".rela.debug_line")
        start = file.get_section(table["sh_info"])["sh_offset"]
        symbols = _symbols(file)
        for entry in table.iter_relocations():  # pyelftools does not apply RISC-V's
            symbol = symbols[entry["r_info_sym"]]
            section = self.starts.get((file, symbol["st_shndx"]), 0)
            address = section + symbol["st_value"] + entry["r_addend"]
            size, sign = LINE_RELOCATIONS[entry["r_info_type"]]
            field = slice(start + entry["r_offset"], start + entry["r_offset"] + size)
            value = int.from_bytes(content[field], "little") + sign * address
            content[field] = (value % 256**size).to_bytes(size, "little")
        dwarf: Any = ELFFile(io.BytesIO(content)).get_dwarf_info(relocate_dwarf_sections=False)
        entries = dwarf.line_program_for_CU(next(dwarf.iter_CUs())).get_entries()
        states = [entry.state for entry in entries if entry.state and not entry.state.end_sequence]
        return [(state.address, state.line) for state in states]


def _symbols(file: "ELFFile") -> list[Any]:
    table: Any = file.get_section_by_name(".symtab")
    return list(table.iter_symbols())
