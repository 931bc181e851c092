"""Integers on a 32-bit core, and the host's check that such a core would agree with Python.

Sums, products, left shifts and logic are right modulo 2**32 however large they grow, so only some
values must fit: those that are compared, divided, shifted right, converted, stored or returned.
A core reads those as unsigned if their types have no negative values, and otherwise as signed.
"""

from archsim.counting import ranges
from archsim.counting.lowering.builder import Builder
from archsim.counting.lowering.values import Int
from archsim.counting.values import INT32, IntType, Words

EITHER = IntType(INT32.low, ranges.UINT32.high)  # 32 bits, signed or not
SHIFTS = IntType(0, 31)
TOO_LARGE = (
    "this integer does not fit in the 32 bits of this processor: scale it down, or use floats. If "
    "it is meant to be unsigned, mask it, as in `& 0xFFFFFFFF`"
)


def check(b: Builder, x: Int, limit: IntType, reason: str = TOO_LARGE) -> None:
    """If the host is checking for a 32-bit core, fail unless an integer is within a limit."""
    if b.words is Words.CHECKED and not x.type.within(limit):
        above_low = b.op(f"sub {x.word} {x.ref}, {limit.low}")
        is_outside = b.op(f"icmp ugt {x.word} {above_low}, {limit.high - limit.low}")
        b.raise_if(is_outside, OverflowError, reason)
        if x.lost != "0":
            b.raise_if(b.op(f"icmp ne i32 {x.lost}, 0"), OverflowError, reason)


def are_unsigned(b: Builder, *operands: Int) -> bool:
    """Say how a core reads some integers whose whole values matter, and check that they fit."""
    is_unsigned = all(x.type.low >= 0 for x in operands)
    for x in operands:
        check(b, x, ranges.UINT32 if is_unsigned else INT32)
    return is_unsigned


def is_mask(operator: str, y: Int) -> bool:
    """Say whether an operation is `%` by a power of two, which needs only the low bits."""
    low, high, _ = y.type
    return operator == "%" and 0 < low == high <= 2**32 and low.bit_count() == 1


def check_operands(b: Builder, operator: str, x: Int, y: Int) -> None:
    """Check those operands of a binary operator whose whole values matter."""
    if operator in ("<<", ">>"):
        check(b, y, SHIFTS, "a shift on this 32-bit processor is by 0 to 31 places")
    if operator == ">>":
        are_unsigned(b, x)
    elif operator in ("//", "%") and not is_mask(operator, y):
        are_unsigned(b, x, y)
