"""Round a double to a number format.

Kernels hold every float in a double. For `+`, `-`, `*`, `/` and a square root, a double has enough
bits that rounding it again to 24 or fewer gives what rounding the exact result would. Fixed point
may have more, so there a tie is broken by the part of the exact result that the double dropped.
"""

import math
from collections.abc import Callable

from archsim.counting.formats import FLOAT32, FLOAT64, FixedPoint, FloatingPoint
from archsim.counting.lowering.builder import Builder, literal

INFINITY = literal(math.inf)
FRACTION_BITS = 52  # of a double
BIAS = 1023  # of a double's exponent


def intrinsic(b: Builder, name: str, *refs: str) -> str:
    """Call one of LLVM's functions of doubles."""
    return b.call("double", f"llvm.{name}.f64", *(f"double {ref}" for ref in refs))


def is_infinite(b: Builder, ref: str) -> str:
    return b.op(f"fcmp oeq double {intrinsic(b, 'fabs', ref)}, {INFINITY}")


def is_finite(b: Builder, ref: str) -> str:
    return b.op(f"fcmp olt double {intrinsic(b, 'fabs', ref)}, {INFINITY}")


def is_nan(b: Builder, ref: str) -> str:
    return b.op(f"fcmp uno double {ref}, 0.0")


def rounded(b: Builder, ref: str, dropped: Callable[[], str] | None = None) -> str:
    """Return a double in the module's format, and count it if it overflows.

    `dropped` gives a number with the sign of the exact result less the double.
    """
    format = b.format
    if format == FLOAT64:
        return ref
    if isinstance(format, FixedPoint):
        return _to_fixed_point(b, ref, format, dropped)
    result = to_floating_point(b, ref, format)
    b.count_overflow(b.both(is_infinite(b, result), is_finite(b, ref)))
    return result


def constant(b: Builder, number: float) -> str:
    """Return a constant in the module's format. In fixed point, the ends stand for infinity."""
    if math.isinf(number) and isinstance(b.format, FixedPoint):
        return literal(b.format.largest if number > 0 else b.format.least)
    return rounded(b, literal(number))


def to_floating_point(b: Builder, ref: str, format: FloatingPoint) -> str:
    """Return the nearest number of a format, with ties to even."""
    if format == FLOAT64:
        return ref
    if format == FLOAT32:
        return b.op(f"fpext float {b.op(f'fptrunc double {ref} to float')} to double")
    # Adding a number whose last bit is worth as much as the format's leaves the rounding to the
    # processor. Subnormals share the last bit of the least exponent.
    bits = b.op(f"bitcast double {ref} to i64")
    exponent = b.op(f"and i64 {bits}, {0x7FF << FRACTION_BITS}")
    for bound, value in ("umax", 1 - format.max_exponent), ("umin", 1 + format.max_exponent):
        limit = (value + BIAS) << FRACTION_BITS
        exponent = b.call("i64", f"llvm.{bound}.i64", f"i64 {exponent}", f"i64 {limit}")
    scale = (FLOAT64.significand - format.significand) << FRACTION_BITS
    one_and_a_half = b.op(f"add i64 {exponent}, {scale + (1 << FRACTION_BITS - 1)}")
    addend = b.op(f"bitcast i64 {one_and_a_half} to double")
    size = intrinsic(b, "fabs", ref)
    nearest = b.op(f"fsub double {b.op(f'fadd double {size}, {addend}')}, {addend}")
    is_too_large = b.op(f"fcmp ogt double {nearest}, {literal(format.largest)}")
    return intrinsic(b, "copysign", b.select(is_too_large, "double", INFINITY, nearest), ref)


def _to_fixed_point(
    b: Builder, ref: str, format: FixedPoint, dropped: Callable[[], str] | None
) -> str:
    b.raise_if(is_nan(b, ref), ValueError, f"{format.name} has no NaN")
    scaled = b.op(f"fmul double {ref}, {literal(2.0**format.fraction)}")
    steps = intrinsic(b, "rint", scaled)
    if dropped:
        rest = dropped()
        distance = intrinsic(b, "fabs", b.op(f"fsub double {scaled}, {steps}"))
        is_false_tie = b.both(
            b.op(f"fcmp oeq double {distance}, 0.5"), b.op(f"fcmp one double {rest}, 0.0")
        )
        nearer = b.op(f"fadd double {scaled}, {intrinsic(b, 'copysign', '0.5', rest)}")
        steps = b.select(is_false_tie, "double", nearer, steps)
    nearest = b.op(f"fmul double {steps}, {literal(2.0**-format.fraction)}")
    result = b.op(f"fadd double {nearest}, 0.0")  # there is no -0
    for predicate, end in ("ogt", literal(format.largest)), ("olt", literal(format.least)):
        is_beyond = b.op(f"fcmp {predicate} double {result}, {end}")
        result = b.select(is_beyond, "double", end, result)
    b.count_overflow(b.op(f"fcmp one double {result}, {nearest}"))
    return result


# Not every processor converts between halves and doubles. A half's bits, moved to where a double
# has them, are the same number but for the exponents' biases.
HALF_SHIFT = FRACTION_BITS - 10
HALF_SCALE = 2.0 ** (BIAS - 15)


def from_half(b: Builder, bits: str) -> str:
    """Return the double that the 16 bits of a float16 stand for."""
    wide = b.op(f"sext i16 {bits} to i64")
    size = b.op(f"and i64 {wide}, {0x7FFF}")
    moved = b.op(f"shl i64 {size}, {HALF_SHIFT}")
    is_special = b.op(f"icmp uge i64 {size}, {0x7C00}")
    moved = b.select(is_special, "i64", b.op(f"or i64 {moved}, {0x7FF << FRACTION_BITS}"), moved)
    scaled = b.op(f"fmul double {b.op(f'bitcast i64 {moved} to double')}, {literal(HALF_SCALE)}")
    return intrinsic(b, "copysign", scaled, b.op(f"sitofp i64 {wide} to double"))


def to_half(b: Builder, ref: str) -> str:
    """Return the 16 bits of a double that has been rounded to float16."""
    scaled = b.op(f"fmul double {ref}, {literal(1 / HALF_SCALE)}")
    bits = b.op(f"bitcast double {scaled} to i64")
    size = b.op(f"and i64 {b.op(f'lshr i64 {bits}, {HALF_SHIFT}')}, {0x7FFF}")
    sign = b.op(f"and i64 {b.op(f'lshr i64 {bits}, 48')}, {0x8000}")
    return b.op(f"trunc i64 {b.op(f'or i64 {size}, {sign}')} to i16")
