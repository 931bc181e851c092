"""The range of an integer result, from the ranges of its operands.

A range that fits the bits in which the result is held needs no check at run time.
"""

import operator
from collections.abc import Callable

from archsim.counting.values import (
    INT64,
    INT128,
    UINT64,
    WRAPPING,
    FloatType,
    IntType,
    TupleType,
    Type,
)

# The low bits of these operators' results depend only on the low bits of their operands.
MODULAR = ("+", "-", "*", "<<", "&", "|", "^")
BITWISE = ("&", "|", "^")
UINT32 = IntType(0, 2**32 - 1)
SHIFTS = IntType(0, 256)  # a longer shift moves every bit out of range, just as this does
SUM_OF_WORDS = IntType(-(2**72), 2**72)  # holds a sum of 64-bit words, and not their product


def clamped(integer: IntType, limit: IntType) -> IntType:
    """Return the part of a range that is within a limit."""
    if integer.within(limit):
        return integer
    low = min(max(integer.low, limit.low), limit.high)
    high = max(min(integer.high, limit.high), limit.low)
    return IntType(low, high)


def exact(integer: IntType) -> IntType:
    """Return the range of a value that has been found to have lost no bits."""
    return INT128 if integer.wraps else integer


def holding(integer: IntType) -> IntType:
    """Return the largest range that is held in the same way."""
    if integer.wraps:
        return WRAPPING
    return INT128 if integer.is_wide else INT64


def bounds(symbol: str, x: IntType, y: IntType) -> IntType:
    """Return the range of Python's result, however many bits it needs."""
    match symbol:
        case "+":
            return IntType(x.low + y.low, x.high + y.high)
        case "-":
            return IntType(x.low - y.high, x.high - y.low)
        case "*":
            return _corners(operator.mul, x, y)
        case "<<":
            return _corners(operator.lshift, x, clamped(y, SHIFTS))
        case ">>":
            return _corners(operator.rshift, exact(x), clamped(y, SHIFTS))
        case "//" if y.low > 0 or y.high < 0:
            return _corners(operator.floordiv, exact(x), exact(y))
        case "//":
            most = magnitude(exact(x))
            return IntType(0 if x.low >= 0 and y.low >= 0 else -most, most)
        case "%":
            return IntType(min(exact(y).low + 1, 0), max(exact(y).high - 1, 0))
        case "&" if x.low >= 0 or y.low >= 0:
            return IntType(0, min(each.high for each in (x, y) if each.low >= 0))
    bits = max((~end if end < 0 else end).bit_length() for end in (x.low, x.high, y.low, y.high))
    return IntType(0 if x.low >= 0 and y.low >= 0 else -(2**bits), 2**bits - 1)


def _corners(function: Callable[[int, int], int], x: IntType, y: IntType) -> IntType:
    corners = [function(a, b) for a in (x.low, x.high) for b in (y.low, y.high)]
    return IntType(min(corners), max(corners))


def magnitude(integer: IntType) -> int:
    """Return the largest absolute value in a range."""
    return max(-integer.low, integer.high)


def result(symbol: str, x: IntType, y: IntType, masked: bool) -> IntType:
    """Return the type of a result. A value outside it is an overflow.

    A result is `masked` if it is only on its way to a `&` or a `%`.
    """
    if symbol in BITWISE and x.boolean and y.boolean:
        return IntType(0, 1, "numpy" if "numpy" in (x.boolean, y.boolean) else "python")
    needed = bounds(symbol, x, y)
    if not needed.is_wide:
        return needed
    if masked and symbol in MODULAR:
        return WRAPPING if needed.wraps else needed
    if symbol in ("*", "<<") and x.within(UINT32) and y.within(UINT32) and needed.within(UINT64):
        return needed  # two halves make an unsigned word
    if (
        symbol == "&"
        and x.is_wide != y.is_wide
        and needed.low < 0
        and not needed.within(SUM_OF_WORDS)
    ):
        return INT64  # a mask in a variable, which is hardly ever negative
    return clamped(needed, INT128 if x.is_wide or y.is_wide else INT64)


def power(base: IntType, exponent: int, masked: bool) -> IntType:
    """Return the type of an integer to a constant power that is not negative."""
    product = IntType(1, 1)
    for _ in range(exponent):
        product = result("*", product, base, masked)
    return product


def counter(start: IntType, stop: IntType, step: IntType) -> IntType:
    """Return the type of the variable of a `for` loop over a range."""
    low = start.low if step.low > 0 else min(start.low, stop.low + 1)
    high = start.high if step.high < 0 else max(start.low, stop.high - 1)
    if step.low <= 0:
        high = max(high, start.high)
    return clamped(IntType(low, high), INT64)


def widened(before: Type, after: Type) -> Type:
    """Return a type with each bound that a loop's trip has moved taken to a round limit.

    Otherwise the range of `k += 1` would grow for ever.
    """
    match before, after:
        case IntType(), IntType() if after.wraps:
            return WRAPPING
        case IntType(), IntType() if not after.boolean:
            low, high, _ = after
            if low < before.low:
                low = next(end for end in (0, INT64.low, INT128.low) if end <= low)
            if high > before.high:
                high = next(end for end in (INT64.high, UINT64.high, INT128.high) if end >= high)
            return IntType(low, high)
        case FloatType(IntType() as old), FloatType(IntType() as new):
            integer = widened(old, new)
            assert isinstance(integer, IntType)
            return FloatType(integer)
        case TupleType(), TupleType():
            return after._replace(items=tuple(map(widened, before.items, after.items)))
    return after


def general(outer: Type) -> Type:
    """Return an argument's type with only its sign known, so that calls can share machine code."""
    match outer:
        case IntType(boolean=None):
            room = UINT64 if outer.is_wide and outer.within(UINT64) else holding(outer)
            return room._replace(low=0) if outer.low >= 0 and not outer.wraps else room
        case IntType(boolean=boolean):
            return IntType(0, 1, boolean)
        case TupleType(items):
            return outer._replace(items=tuple(map(general, items)))
    return outer
