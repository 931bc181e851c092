"""The number formats to which a processor can round its floats."""

import re
from typing import NamedTuple

MAX_FIXED_BITS = 53  # kernels hold every float in a double, which has no more
FIXED_POINT = re.compile(r"q([0-9]{1,4})\.([0-9]{1,4})")


class FloatingPoint(NamedTuple):
    """A binary format in the manner of IEEE 754, with subnormals and infinities."""

    name: str
    bits: int
    significand: int  # in bits, with the leading one

    @property
    def max_exponent(self) -> int:
        """The exponent of the largest number."""
        return (1 << (self.bits - self.significand - 1)) - 1

    @property
    def largest(self) -> float:
        """The largest finite number."""
        return (2 - 2.0 ** (1 - self.significand)) * 2.0**self.max_exponent


class FixedPoint(NamedTuple):
    """A format in two's complement, with `fraction` of its bits after the point."""

    name: str
    bits: int
    fraction: int

    @property
    def significand(self) -> int:
        """The bits that a multiplier takes, which are all of them."""
        return self.bits

    @property
    def least(self) -> float:
        """The most negative number."""
        return -(2.0 ** (self.bits - self.fraction - 1))

    @property
    def largest(self) -> float:
        """The largest number."""
        return -self.least - 2.0**-self.fraction


Format = FloatingPoint | FixedPoint

FLOAT64 = FloatingPoint("float64", bits=64, significand=53)
FLOAT32 = FloatingPoint("float32", bits=32, significand=24)
FLOAT16 = FloatingPoint("float16", bits=16, significand=11)
BFLOAT16 = FloatingPoint("bfloat16", bits=16, significand=8)
FLOATING_POINT = {format.name: format for format in (FLOAT64, FLOAT32, FLOAT16, BFLOAT16)}


def format_named(name: str) -> Format:
    """Return a format such as `float16` or `q8.8`, or raise a `ValueError` that says why not."""
    spelling = name.strip().lower()
    if spelling in FLOATING_POINT:
        return FLOATING_POINT[spelling]
    fixed = FIXED_POINT.fullmatch(spelling)
    if not fixed:
        raise ValueError(
            f"{name!r} is not a format: choose from {', '.join(FLOATING_POINT)}, or fixed point "
            "as qI.F, such as q1.15, which has I bits before the point and F after it"
        )
    integer, fraction = map(int, fixed.groups())
    if integer < 1:
        raise ValueError(f"{name} has no room for a sign: in qI.F, I counts the sign bit")
    if not 2 <= integer + fraction <= MAX_FIXED_BITS:
        raise ValueError(f"fixed point has 2 to {MAX_FIXED_BITS} bits, and {name} has not")
    return FixedPoint(f"q{integer}.{fraction}", integer + fraction, fraction)
