"""Float arithmetic and `math`, with Python's errors. Operands and results are refs of doubles."""

from archsim.counting.formats import FLOAT64
from archsim.counting.lowering import integers, short_words
from archsim.counting.lowering.builder import Builder, literal
from archsim.counting.lowering.rounding import intrinsic, is_finite, is_infinite, is_nan, rounded
from archsim.counting.lowering.values import Int, word_of
from archsim.counting.values import INT64, UINT64, IntType

PREDICATES = {"==": "oeq", "!=": "une", "<": "olt", "<=": "ole", ">": "ogt", ">=": "oge"}
EXACT = IntType(-(2**53), 2**53)  # the integers of which a double holds every one
OUT_OF_DOMAIN = "math domain error"
OUT_OF_RANGE = "the result is too large for a float"

# The test of an argument that is outside a function's domain.
DOMAINS = {
    "sqrt": ("olt", 0.0),
    **dict.fromkeys(["log", "log2", "log10"], ("ole", 0.0)),
    "log1p": ("ole", -1.0),
}
UNBOUNDED = ("exp", "sinh", "cosh")


def from_integer(b: Builder, x: Int) -> str:
    """Return the double that is nearest to an integer."""
    x = integers.exact(b, x)
    if x.type.low == x.type.high:
        return literal(x.type.low)
    if short_words.are_unsigned(b, x) and b.is_target:
        return b.op(f"uitofp i64 {x.ref} to double")
    if not x.type.is_wide or b.is_target:
        return b.op(f"sitofp i64 {x.ref} to double")
    limit, instruction = (UINT64, "uitofp") if x.type.low >= 0 else (INT64, "sitofp")

    def in_64_bits() -> str:
        return b.op(f"{instruction} i64 {integers.resized(b, x, 'i64')} to double")

    if x.type.within(limit):
        return in_64_bits()
    return b.unless(
        integers.outside(b, x, limit),
        "double",
        lambda: b.call("double", "to_double", f"i128 {x.ref}"),
        in_64_bits,
    )


def to_integer(b: Builder, ref: str, wanted: IntType, reason: str) -> Int:
    """Return a double's whole part, or fail if that is out of a range."""
    if b.is_target:
        return Int(wanted, b.op(f"{'fptoui' if wanted.low >= 0 else 'fptosi'} double {ref} to i64"))
    limit = UINT64 if wanted == UINT64 else INT64
    # The double below -2**63 is 2048 away, so subtracting 1 would not move that bound.
    above = b.op(f"fcmp oge double {ref}, {literal(limit.low or -1 + 2**-53)}")
    below = b.op(f"fcmp olt double {ref}, {literal(limit.high + 1)}")
    with b.rarely(b.negated(b.both(above, below))):
        not_a_number = b.error(ValueError, "cannot convert float NaN to integer")
        b.fail(b.select(is_nan(b, ref), "i32", not_a_number, b.error(OverflowError, reason)))
    if limit == UINT64:
        bits = b.op(f"fptoui double {ref} to i64")
        whole = Int(UINT64, b.op(f"zext i64 {bits} to {word_of(UINT64)}"))
    else:
        whole = integers.converted(
            b, Int(INT64, b.op(f"fptosi double {ref} to i64")), wanted, reason
        )
    short_words.are_unsigned(b, whole)
    return whole


def binary(b: Builder, operator: str, x: str, y: str) -> str:
    """Return the result of any operator but `**`."""
    match operator:
        case "+":
            return rounded(b, b.op(f"fadd double {x}, {y}"))
        case "-":
            return rounded(b, b.op(f"fsub double {x}, {y}"))
        case "*":
            product = b.op(f"fmul double {x}, {y}")
            return rounded(b, product, lambda: intrinsic(b, "fma", x, y, _negative(b, product)))
    b.raise_if(b.op(f"fcmp oeq double {y}, 0.0"), ZeroDivisionError, "division by zero")
    if operator != "/":
        return rounded(b, _floor_division(b, operator, x, y))
    quotient = b.op(f"fdiv double {x}, {y}")

    def dropped() -> str:
        return b.op(f"fmul double {intrinsic(b, 'fma', _negative(b, quotient), y, x)}, {y}")

    return rounded(b, quotient, dropped)


def _negative(b: Builder, ref: str) -> str:
    return b.op(f"fneg double {ref}")


def _floor_division(b: Builder, operator: str, x: str, y: str) -> str:
    """Return `x // y` or `x % y`. The remainder takes the divisor's sign, even when it is zero."""
    rest = libm(b, "fmod", x, y)
    signs = [b.op(f"fcmp olt double {ref}, 0.0") for ref in (rest, y)]
    is_zero = b.op(f"fcmp oeq double {rest}, 0.0")
    rounded_up = b.both(b.negated(is_zero), b.op(f"xor i1 {signs[0]}, {signs[1]}"))
    if operator == "%":
        rest = b.select(rounded_up, "double", b.op(f"fadd double {rest}, {y}"), rest)
        return b.select(is_zero, "double", intrinsic(b, "copysign", "0.0", y), rest)
    nearly = b.op(f"fdiv double {b.op(f'fsub double {x}, {rest}')}, {y}")
    nearly = b.select(rounded_up, "double", b.op(f"fsub double {nearly}, 1.0"), nearly)
    floor = intrinsic(b, "floor", nearly)
    is_nearer_above = b.op(f"fcmp ogt double {b.op(f'fsub double {nearly}, {floor}')}, 0.5")
    whole = b.select(is_nearer_above, "double", b.op(f"fadd double {floor}, 1.0"), floor)
    signed_zero = intrinsic(b, "copysign", "0.0", b.op(f"fdiv double {x}, {y}"))
    return b.select(b.op(f"fcmp oeq double {nearly}, 0.0"), "double", signed_zero, whole)


def ratio(b: Builder, x: Int, y: Int) -> str:
    """Return `x / y`. Python rounds once, where converting each to a double could round thrice."""
    x, y = integers.exact(b, x), integers.exact(b, y)

    def in_doubles() -> str:
        return binary(b, "/", from_integer(b, x), from_integer(b, y))

    def by_python() -> str:
        is_zero = b.op(f"icmp eq {y.word} {y.ref}, 0")
        b.raise_if(is_zero, ZeroDivisionError, "division by zero")
        operands = [f"i128 {integers.resized(b, each, 'i128')}" for each in (x, y)]
        return rounded(b, b.call("double", "true_divide", *operands))

    only_scales = y.type.low == y.type.high and y.type.low.bit_count() == 1
    if b.is_target or only_scales or (x.type.within(EXACT) and y.type.within(EXACT)):
        return in_doubles()
    is_large = b.op(f"or i1 {integers.outside(b, x, EXACT)}, {integers.outside(b, y, EXACT)}")
    return b.unless(is_large, "double", by_python, in_doubles)


def small_power(b: Builder, x: str, exponent: int) -> str:
    """Return a float to a constant power, by squaring."""
    product = x
    for bit in f"{exponent:b}"[1:]:
        product = binary(b, "*", product, product)
        if bit == "1":
            product = binary(b, "*", product, x)
    if b.format == FLOAT64 and exponent > 1:
        with b.rarely(is_infinite(b, product)):
            b.raise_if(is_finite(b, x), OverflowError, OUT_OF_RANGE)
    return product


def power(b: Builder, x: str, y: str) -> str:
    """Return `x ** y`, not yet rounded to the format."""
    result = libm(b, "pow", x, y)
    with b.rarely(b.negated(is_finite(b, result))):
        were_finite = b.both(is_finite(b, x), is_finite(b, y))
        not_real = b.error(ValueError, "a negative number has no real power of this kind")
        too_large = b.error(OverflowError, OUT_OF_RANGE)
        of_zero = b.error(ZeroDivisionError, "zero has no negative power")
        infinite = b.select(b.op(f"fcmp oeq double {x}, 0.0"), "i32", of_zero, too_large)
        b.fail_if(were_finite, b.select(is_nan(b, result), "i32", not_real, infinite))
    return result


def libm(b: Builder, name: str, *refs: str) -> str:
    """Call a function of the C library, as Python's `math` does."""
    return b.call("double", name, *(f"double {ref}" for ref in refs))


def elementary(b: Builder, name: str, refs: list[str], raises: bool) -> str:
    """Return the result of a function of `math`."""
    x = refs[0]
    if raises and name in DOMAINS:
        predicate, end = DOMAINS[name]
        b.raise_if(b.op(f"fcmp {predicate} double {x}, {literal(end)}"), ValueError, OUT_OF_DOMAIN)
    if name == "sqrt":
        root = intrinsic(b, name, x)
        return rounded(b, root, lambda: intrinsic(b, "fma", _negative(b, root), root, x))
    result = intrinsic(b, name, x) if name == "fabs" else libm(b, name, *refs)
    if raises and name in UNBOUNDED:
        b.raise_if(b.both(is_infinite(b, result), is_finite(b, x)), OverflowError, OUT_OF_RANGE)
    elif raises and name in ("sin", "cos", "tan", "asin", "acos"):
        b.raise_if(b.both(is_nan(b, result), b.negated(is_nan(b, x))), ValueError, OUT_OF_DOMAIN)
    return rounded(b, result)
