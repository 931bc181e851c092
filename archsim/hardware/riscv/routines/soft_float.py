"""IEEE 754 single precision on 32-bit integers, rounded to nearest with ties to even.

A *working* significand has its leading one at bit 30. Its low bit is sticky: it is set if any
bit was lost below it.
"""

from typing import Annotated, TypeAlias

from archsim.counting.library import high_product

Unsigned: TypeAlias = Annotated[int, "unsigned"]

WORD = 0xFFFFFFFF
SIGN = 0x80000000
MAGNITUDE = 0x7FFFFFFF
INFINITY = 0x7F800000
NAN = 0x7FC00000
HIDDEN = 1 << 23
LEADING = 1 << 30
BIAS = 127


def unpacked(magnitude: int) -> tuple[int, int]:
    """Return the exponent and the 24-bit significand of a finite number that is not zero."""
    if magnitude >= HIDDEN:
        return magnitude >> 23, magnitude & HIDDEN - 1 | HIDDEN
    exponent = 1
    while magnitude < HIDDEN:
        magnitude <<= 1
        exponent -= 1
    return exponent, magnitude & 2 * HIDDEN - 1


def shifted_down(significand: int, places: int) -> int:
    if places > 30:
        return 1
    kept = significand >> places
    return kept | (kept << places != significand)


def packed(sign: int, exponent: int, working: int) -> int:
    if exponent > 254:
        return sign | INFINITY
    if exponent < 1:
        working = shifted_down(working, 1 - exponent)
        exponent = 1
    significand = (working + 63 + (working >> 7 & 1) & WORD) >> 7
    return sign | (exponent - 1 << 23) + significand  # the leading one adds 1 to the exponent


def add(a: Unsigned, b: Unsigned) -> int:
    if a & MAGNITUDE < b & MAGNITUDE:
        a, b = b, a
    larger, smaller = a & MAGNITUDE, b & MAGNITUDE
    if larger >= INFINITY:
        return a if larger == INFINITY and a ^ b != SIGN else NAN
    if smaller == 0:
        return a if larger else a & b
    exponent, total = unpacked(larger)
    lesser_exponent, part = unpacked(smaller)
    part = shifted_down(part << 6, exponent - lesser_exponent)
    total = (total << 6) - part if (a ^ b) & SIGN else (total << 6) + part
    if total == 0:
        return 0
    exponent += 1
    while total < LEADING:
        total <<= 1
        exponent -= 1
    return packed(a & SIGN, exponent, total)


def subtract(a: Unsigned, b: Unsigned) -> int:
    return add(a, b ^ SIGN)


def multiply(a: Unsigned, b: Unsigned) -> int:
    sign, x, y = (a ^ b) & SIGN, a & MAGNITUDE, b & MAGNITUDE
    if x >= INFINITY or y >= INFINITY:
        return sign | INFINITY if 0 < x <= INFINITY and 0 < y <= INFINITY else NAN
    if x == 0 or y == 0:
        return sign
    x_exponent, x = unpacked(x)
    y_exponent, y = unpacked(y)
    exponent = x_exponent + y_exponent - BIAS + 1
    product = high_product(x << 8, y << 7) | (x * y & 0x1FFFF != 0)
    if product < LEADING:
        product <<= 1
        exponent -= 1
    return packed(sign, exponent, product)


def divide(a: Unsigned, b: Unsigned) -> int:
    sign, x, y = (a ^ b) & SIGN, a & MAGNITUDE, b & MAGNITUDE
    if not (0 < x < INFINITY and 0 < y < INFINITY):
        if x == y or x > INFINITY or y > INFINITY:
            return NAN
        return sign | INFINITY if x > y else sign
    x_exponent, x = unpacked(x)
    y_exponent, y = unpacked(y)
    exponent = x_exponent - y_exponent + BIAS
    if x < y:
        x <<= 1
        exponent -= 1
    quotient, rest = 1, x - y & WORD
    for _ in range(3):  # long division, a byte at a time
        rest = rest << 8 & WORD
        quotient = quotient << 8 | rest // y
        rest %= y
    return packed(sign, exponent, quotient << 6 | (rest != 0))


def square_root(a: Unsigned) -> int:
    if a == 0 or a >= INFINITY:
        return a if a & MAGNITUDE == 0 or a == INFINITY else NAN
    exponent, rest = unpacked(a)
    rest <<= 1 if exponent & 1 else 2
    twice_root, bit = 0, 1 << 24
    while bit:
        if rest >= twice_root + bit:
            rest -= twice_root + bit
            twice_root += 2 * bit
        rest <<= 1
        bit >>= 1
    return packed(0, exponent + BIAS >> 1, twice_root << 5 | (rest != 0))


def is_unordered(a: Unsigned, b: Unsigned) -> int:
    return a & MAGNITUDE > INFINITY or b & MAGNITUDE > INFINITY


def order(a: int, b: int) -> int:
    x = -(a & MAGNITUDE) if a & SIGN else a & MAGNITUDE
    y = -(b & MAGNITUDE) if b & SIGN else b & MAGNITUDE
    return (x > y) - (x < y)


def order_or_above(a: Unsigned, b: Unsigned) -> int:
    """Return -1, 0 or 1 as `a` is below, at or above `b`. With a NaN it is 1."""
    return 1 if is_unordered(a, b) else order(a, b)


def order_or_below(a: Unsigned, b: Unsigned) -> int:
    return -1 if is_unordered(a, b) else order(a, b)


def from_unsigned(number: Unsigned) -> int:
    if number == 0:
        return 0
    exponent = BIAS + 31
    for places in 16, 8, 4, 2, 1:
        if number < 1 << 32 - places:
            number = number << places & WORD
            exponent -= places
    return packed(0, exponent, number >> 1 | number & 1)


def from_signed(number: int) -> int:
    return number & SIGN | from_unsigned(abs(number) & WORD)


def to_unsigned(a: Unsigned) -> int:
    """Return the whole part of a magnitude that fits."""
    places = BIAS + 31 - (a >> 23 & 255)
    return (a << 8 & WORD | SIGN) >> places if 0 <= places < 32 else 0


def to_signed(a: Unsigned) -> int:
    whole = to_unsigned(a)
    return -whole if a & SIGN else whole


# By the names that LLVM calls.
ROUTINES = {
    "__addsf3": add,
    "__subsf3": subtract,
    "__mulsf3": multiply,
    "__divsf3": divide,
    "sqrtf": square_root,
    "__unordsf2": is_unordered,
    **dict.fromkeys(["__eqsf2", "__nesf2", "__ltsf2", "__lesf2"], order_or_above),
    **dict.fromkeys(["__gtsf2", "__gesf2"], order_or_below),
    "__floatunsisf": from_unsigned,
    "__floatsisf": from_signed,
    "__fixunssfsi": to_unsigned,
    "__fixsfsi": to_signed,
}
