"""What each instruction that only computes does, in LLVM's text."""

from collections.abc import Callable

from archsim.hardware.riscv.instructions import Instruction

Op = Callable[[str], str]  # adds one of LLVM's instructions, and returns its result

DECLARATIONS = """
declare i32 @llvm.fptosi.sat.i32.f32(float)
declare i32 @llvm.fptoui.sat.i32.f32(float)
declare i1 @llvm.is.fpclass.f32(float, i32)
declare float @llvm.sqrt.f32(float)
declare float @llvm.rint.f32(float)
declare float @llvm.floor.f32(float)
declare float @llvm.ceil.f32(float)
declare float @llvm.round.f32(float)
declare float @llvm.minnum.f32(float, float)
declare float @llvm.maxnum.f32(float, float)
"""
INTEGER = {name: name for name in ("add", "sub", "mul", "and", "or", "xor")}
SHIFTS = {"sll": "shl", "srl": "lshr", "sra": "ashr"}
DIVISIONS = {"div": "sdiv", "divu": "udiv", "rem": "srem", "remu": "urem"}
HIGH_PRODUCTS = {"mulh": ("sext", "sext"), "mulhsu": ("sext", "zext"), "mulhu": ("zext", "zext")}
BRANCHES = {"beq": "eq", "bne": "ne", "blt": "slt", "bge": "sge", "bltu": "ult", "bgeu": "uge"}
TESTS = {
    "slt": "icmp slt i32",
    "sltu": "icmp ult i32",
    "feq.s": "fcmp oeq float",
    "flt.s": "fcmp olt float",
    "fle.s": "fcmp ole float",
}
CONVERSIONS = {
    "fcvt.s.w": "sitofp i32 {} to float",
    "fcvt.s.wu": "uitofp i32 {} to float",
    "fmv.w.x": "bitcast i32 {} to float",
    "fmv.x.w": "bitcast float {} to i32",
    "fsqrt.s": "call float @llvm.sqrt.f32(float {})",
}
ROUNDINGS = {"rne": "rint", "dyn": "rint", "rdn": "floor", "rup": "ceil", "rmm": "round"}
LLVM_CLASSES = (2, 3, 4, 5, 6, 7, 8, 9, 0, 1)  # LLVM's bit for each of `fclass.s`
SIGN = -(2**31)


def computed(op: Op, instruction: Instruction, x: str, y: str) -> str:
    """Return the result of an instruction, given its two source registers."""
    name = instruction.name
    if name in ("lui", "auipc"):
        return str(instruction.immediate)
    if instruction.immediate is not None:
        name, y = name.replace("i", ""), str(instruction.immediate)
    if name in INTEGER:
        return op(f"{name} i32 {x}, {y}")
    if name in SHIFTS:
        return op(f"{SHIFTS[name]} i32 {x}, {op(f'and i32 {y}, 31')}")
    if name in TESTS:
        return op(f"zext i1 {op(f'{TESTS[name]} {x}, {y}')} to i32")
    if name in DIVISIONS:
        return _divided(op, name, x, y)
    if name in HIGH_PRODUCTS:
        left, right = map("{} i32 {} to i64".format, HIGH_PRODUCTS[name], (x, y))
        product = op(f"mul i64 {op(left)}, {op(right)}")
        return op(f"trunc i64 {op(f'lshr i64 {product}, 32')} to i32")
    return _of_floats(op, instruction, x, y)


def _divided(op: Op, name: str, x: str, y: str) -> str:
    """RISC-V gives a result where the host would trap."""
    traps = is_zero = op(f"icmp eq i32 {y}, 0")
    if not name.endswith("u"):
        overflows = op(f"and i1 {op(f'icmp eq i32 {x}, {SIGN}')}, {op(f'icmp eq i32 {y}, -1')}")
        traps = op(f"or i1 {is_zero}, {overflows}")
    result = op(f"{DIVISIONS[name]} i32 {x}, {op(f'select i1 {traps}, i32 1, i32 {y}')}")
    return op(f"select i1 {is_zero}, i32 {x if name.startswith('rem') else -1}, i32 {result}")


def _of_floats(op: Op, instruction: Instruction, x: str, y: str) -> str:
    name = instruction.name
    if name in CONVERSIONS:
        return op(CONVERSIONS[name].format(x))
    match name:
        case "fmin.s" | "fmax.s":
            return op(f"call float @llvm.{name[1:4]}num.f32(float {x}, float {y})")
        case "fsgnj.s" | "fsgnjn.s" | "fsgnjx.s":
            own, other = (op(f"bitcast float {ref} to i32") for ref in (x, y))
            if name != "fsgnj.s":
                other = op(f"xor i32 {other}, {own if name == 'fsgnjx.s' else -1}")
            bits = op(f"or i32 {op(f'and i32 {own}, {~SIGN}')}, {op(f'and i32 {other}, {SIGN}')}")
            return op(f"bitcast i32 {bits} to float")
        case "fcvt.w.s" | "fcvt.wu.s":
            if instruction.rounding in ROUNDINGS:
                x = op(f"call float @llvm.{ROUNDINGS[instruction.rounding]}.f32(float {x})")
            cast, largest = ("fptosi", ~SIGN) if name == "fcvt.w.s" else ("fptoui", -1)
            whole = op(f"call i32 @llvm.{cast}.sat.i32.f32(float {x})")
            return op(f"select i1 {op(f'fcmp uno float {x}, 0.0')}, i32 {largest}, i32 {whole}")
        case "fclass.s":
            found = "0"
            for bit, llvm_bit in enumerate(LLVM_CLASSES):
                holds = op(f"call i1 @llvm.is.fpclass.f32(float {x}, i32 {1 << llvm_bit})")
                found = op(f"select i1 {holds}, i32 {1 << bit}, i32 {found}")
            return found
    return op(f"{name.removesuffix('.s')} float {x}, {y}")
