"""Decode the instructions of RV32IMF that LLVM emits, and spell them."""

from typing import NamedTuple

FLOAT = 32  # float registers are numbered from here
RA, SP, A0 = 1, 2, 10
REGISTERS = [
    "zero",
    "ra",
    "sp",
    "gp",
    "tp",
    "t0",
    "t1",
    "t2",
    "s0",
    "s1",
    "a0",
    "a1",
    "a2",
    "a3",
    "a4",
    "a5",
    "a6",
    "a7",
    "s2",
    "s3",
    "s4",
    "s5",
    "s6",
    "s7",
    "s8",
    "s9",
    "s10",
    "s11",
    "t3",
    "t4",
    "t5",
    "t6",
    "ft0",
    "ft1",
    "ft2",
    "ft3",
    "ft4",
    "ft5",
    "ft6",
    "ft7",
    "fs0",
    "fs1",
    "fa0",
    "fa1",
    "fa2",
    "fa3",
    "fa4",
    "fa5",
    "fa6",
    "fa7",
    "fs2",
    "fs3",
    "fs4",
    "fs5",
    "fs6",
    "fs7",
    "fs8",
    "fs9",
    "fs10",
    "fs11",
    "ft8",
    "ft9",
    "ft10",
    "ft11",
]
ROUNDINGS = ("rne", "rtz", "rdn", "rup", "rmm", "", "", "dyn")
UNIMP = 0xC0001073

# Each table is indexed by an instruction's `funct3`.
ARITHMETIC = ("add", "sll", "slt", "sltu", "xor", "srl", "or", "and")
PRODUCTS = ("mul", "mulh", "mulhsu", "mulhu", "div", "divu", "rem", "remu")
BRANCHES = ("beq", "bne", "", "", "blt", "bge", "bltu", "bgeu")
LOADS = ("lb", "lh", "lw", "", "lbu", "lhu")
STORES = ("sb", "sh", "sw")
OF_TWO_FLOATS = {0: "fadd.s", 4: "fsub.s", 8: "fmul.s", 12: "fdiv.s"}  # by `funct7`


class Instruction(NamedTuple):
    """One instruction. A register that it does not have is 0."""

    address: int
    name: str
    kind: str  # which sets its cycles: a key of `cores.ByKind`, or "trap"
    rd: int = 0
    rs1: int = 0
    rs2: int = 0
    immediate: int | None = None  # or the address that it jumps to, or the value that it sets
    rounding: str = ""  # of a conversion to an integer

    @property
    def bytes(self) -> int:
        """The size of a load or a store."""
        return {"b": 1, "h": 2, "w": 4}[self.name.removeprefix("f")[1]]

    def __str__(self) -> str:
        rd, rs1, rs2 = (REGISTERS[register] for register in (self.rd, self.rs1, self.rs2))
        match self.kind:
            case "load" | "jalr":
                operands = [rd, f"{self.immediate}({rs1})"]
            case "store":
                operands = [rs2, f"{self.immediate}({rs1})"]
            case "branch":
                operands = [rs1, rs2, f"{self.immediate:#x}"]
            case "jal":
                operands = [rd, f"{self.immediate:#x}"]
            case "trap":
                operands = []
            case _ if self.name in ("lui", "auipc"):
                start = self.address if self.name == "auipc" else 0
                operands = [rd, f"{((self.immediate or 0) - start) >> 12 & 0xFFFFF:#x}"]
            case "fpu" | "fdiv" if not self.rs2:
                operands = [rd, rs1, self.rounding] if self.rounding else [rd, rs1]
            case _:
                operands = [rd, rs1, rs2 if self.immediate is None else str(self.immediate)]
        return f"{self.name:<10}{', '.join(operands)}"


def _bits(word: int, high: int, low: int) -> int:
    return word >> low & (2 << high - low) - 1


def decode(address: int, word: int) -> Instruction:
    """Return the instruction that a word encodes."""
    rd, rs1, rs2 = _bits(word, 11, 7), _bits(word, 19, 15), _bits(word, 24, 20)
    funct3, funct7 = _bits(word, 14, 12), _bits(word, 31, 25)
    sign = -(word >> 31)
    immediate = sign << 11 | _bits(word, 30, 20)
    offset = immediate & ~31 | rd  # of a store
    name = "sra" if funct3 == 5 and funct7 == 32 else ARITHMETIC[funct3]
    kind = "shift" if name in ("sll", "srl", "sra") else "alu"
    match _bits(word, 6, 0):
        case 0x37:
            return Instruction(address, "lui", "alu", rd, immediate=word & ~0xFFF)
        case 0x17:
            return Instruction(address, "auipc", "alu", rd, immediate=address + (word & ~0xFFF))
        case 0x13:
            name = "sltiu" if name == "sltu" else name + "i"
            return Instruction(
                address, name, kind, rd, rs1, 0, rs2 if kind == "shift" else immediate
            )
        case 0x33 if funct7 == 1:
            kind = "div" if funct3 >= 4 else "mulh" if funct3 else "mul"
            return Instruction(address, PRODUCTS[funct3], kind, rd, rs1, rs2)
        case 0x33:
            name = "sub" if name == "add" and funct7 else name
            return Instruction(address, name, kind, rd, rs1, rs2)
        case 0x03:
            return Instruction(address, LOADS[funct3], "load", rd, rs1, 0, immediate)
        case 0x07:
            return Instruction(address, "flw", "load", FLOAT + rd, rs1, 0, immediate)
        case 0x23:
            return Instruction(address, STORES[funct3], "store", 0, rs1, rs2, offset)
        case 0x27:
            return Instruction(address, "fsw", "store", 0, rs1, FLOAT + rs2, offset)
        case 0x63:
            distance = sign << 12 | (rd & 1) << 11 | offset & 0x7FE
            return Instruction(address, BRANCHES[funct3], "branch", 0, rs1, rs2, address + distance)
        case 0x6F:
            distance = sign << 20 | word & 0xFF000 | (rs2 & 1) << 11 | immediate & 0x7FE
            return Instruction(address, "jal", "jal", rd, immediate=address + distance)
        case 0x67:
            return Instruction(address, "jalr", "jalr", rd, rs1, 0, immediate)
        case 0x53:
            return _float_instruction(address, funct7, funct3, rd, rs1, rs2)
    if word == UNIMP:
        return Instruction(address, "unimp", "trap")
    raise NotImplementedError(f"the instruction {word:#010x} cannot be timed")


def _float_instruction(
    address: int, funct7: int, funct3: int, rd: int, rs1: int, rs2: int
) -> Instruction:
    fd, fs1, fs2 = FLOAT + rd, FLOAT + rs1, FLOAT + rs2
    match funct7:
        case 0 | 4 | 8 | 12:
            kind = "fdiv" if funct7 == 12 else "fpu"
            return Instruction(address, OF_TWO_FLOATS[funct7], kind, fd, fs1, fs2)
        case 16:
            return Instruction(
                address, ("fsgnj.s", "fsgnjn.s", "fsgnjx.s")[funct3], "fpu", fd, fs1, fs2
            )
        case 20:
            return Instruction(address, ("fmin.s", "fmax.s")[funct3], "fpu", fd, fs1, fs2)
        case 44:
            return Instruction(address, "fsqrt.s", "fdiv", fd, fs1)
        case 80:
            return Instruction(address, ("fle.s", "flt.s", "feq.s")[funct3], "fpu", rd, fs1, fs2)
        case 96:
            name = ("fcvt.w.s", "fcvt.wu.s")[rs2]
            return Instruction(address, name, "fpu", rd, fs1, rounding=ROUNDINGS[funct3])
        case 104:
            return Instruction(address, ("fcvt.s.w", "fcvt.s.wu")[rs2], "fpu", fd, rs1)
        case 112:
            return Instruction(address, ("fmv.x.w", "fclass.s")[funct3], "fpu", rd, fs1)
        case 120:
            return Instruction(address, "fmv.w.x", "fpu", fd, rs1)
    raise NotImplementedError(f"the float operation {funct7} cannot be timed")
