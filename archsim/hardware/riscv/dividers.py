"""How the time of CV32E40P's two dividers depends on their operands, in LLVM's text.

The figures are from micro-benchmarks on its RTL.
"""

from archsim.hardware.riscv.instructions import Instruction
from archsim.hardware.riscv.semantics import Op

DECLARATIONS = """
declare i32 @llvm.ctlz.i32(i32, i1)
declare i32 @llvm.cttz.i32(i32, i1)
declare i32 @llvm.umin.i32(i32, i32)
"""
SPECIAL = 0b1001100111  # LLVM's classes of zeros, infinities and NaNs
SAVED_IF_SPECIAL = 16


def leading_zeros(op: Op, division: Instruction, divisor: str) -> str:
    """Return the cycles that an integer division adds. A negative divisor keeps one leading 1."""
    zeros = op(f"call i32 @llvm.ctlz.i32(i32 {divisor}, i1 false)")
    if not division.name.endswith("u"):
        ones = op(f"call i32 @llvm.ctlz.i32(i32 {op(f'xor i32 {divisor}, -1')}, i1 false)")
        all_but_one = op(f"sub i32 {ones}, {op(f'lshr i32 {divisor}, 31')}")
        zeros = op(f"add i32 {zeros}, {all_but_one}")
    return op(f"zext i32 {zeros} to i64")


def may_end_early(op: Op, instruction: Instruction, x: str, y: str, result: str) -> str:
    """Return whether a float quotient or root is exact, or is zero, infinite or NaN."""
    factor = result if instruction.name == "fsqrt.s" else y
    whole, one, other = (op(f"fpext float {ref} to double") for ref in (x, result, factor))
    is_exact = op(f"fcmp oeq double {op(f'fmul double {one}, {other}')}, {whole}")
    return op(f"or i1 {is_exact}, {_is_special(op, result)}")


def cycles_saved(op: Op, result: str, stall: int) -> str:
    """Return how much of a stall such a result saves. The divider finds two bits in a cycle."""
    significand = op(f"or i32 {op(f'bitcast float {result} to i32')}, {1 << 23}")
    zeros = op(f"call i32 @llvm.cttz.i32(i32 {significand}, i1 false)")
    saved = op(f"lshr i32 {op(f'add i32 {zeros}, 3')}, 1")
    saved = op(f"select i1 {_is_special(op, result)}, i32 {SAVED_IF_SPECIAL}, i32 {saved}")
    return op(f"zext i32 {op(f'call i32 @llvm.umin.i32(i32 {saved}, i32 {stall})')} to i64")


def _is_special(op: Op, ref: str) -> str:
    return op(f"call i1 @llvm.is.fpclass.f32(float {ref}, i32 {SPECIAL})")
