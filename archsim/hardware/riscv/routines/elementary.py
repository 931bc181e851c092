"""The functions of `math`, in single precision, from their Taylor series on a reduced range.

They are lighter than a C library's: `pow` is `exp(y * log(x))`, and an angle is reduced well only
up to some thousands of turns. Their values decide a kernel's path on a core, and never its answer.
"""

import math

from archsim.counting.library import bits_of, float_of
from archsim.hardware.riscv.routines.soft_float import HIDDEN, INFINITY, MAGNITUDE, NAN, SIGN

ROUNDER = 1.5 * 2**23  # adding this leaves a small number's nearest integer in the low bits
ROUNDER_BITS = bits_of(ROUNDER)
# Constants in parts, of which all but the last have so few bits that a small multiple is exact.
LN2 = 355 / 512, math.log(2) - 355 / 512
HALF_PI = 201 / 128, 507 / 2**20, math.pi / 2 - 201 / 128 - 507 / 2**20
EXP_LIMIT = bits_of(104.0)
HALF_ROOT_2 = bits_of(math.sqrt(0.5))
TAN_15 = math.tan(math.pi / 12)
ROOT_3 = math.sqrt(3)
LOG2_E = math.log2(math.e)
LOG10_E = math.log10(math.e)


def with_sign_of(sign: float, x: float) -> float:
    return float_of(bits_of(x) ^ bits_of(sign) & SIGN)


def exp(x: float) -> float:
    if bits_of(x) & MAGNITUDE > EXP_LIMIT:
        return 0.0 if x < 0 else x + math.inf
    rounded = x * LOG2_E + ROUNDER
    twos = rounded - ROUNDER
    r = x - twos * LN2[0] - twos * LN2[1]
    tail = 1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040)))))
    fraction = r * r * tail + r + 1
    exponent = bits_of(rounded) - ROUNDER_BITS
    if -126 < exponent < 127:
        return float_of(bits_of(fraction) + (exponent << 23))
    half = exponent >> 1
    return fraction * float_of(127 + half << 23) * float_of(127 + exponent - half << 23)


def log(x: float) -> float:
    bits, exponent = bits_of(x), 0
    if not HIDDEN <= bits < INFINITY:
        if bits & MAGNITUDE == 0:
            return -math.inf
        if bits >= INFINITY:
            return x if bits == INFINITY else float_of(NAN)
        bits, exponent = bits_of(x * HIDDEN), -23
    shift = bits - HALF_ROOT_2 >> 23
    twos = float(exponent + shift)
    excess = float_of(bits - (shift << 23)) - 1
    # log(1 + excess) is 2 atanh(s), and 2 s is excess - s * excess.
    s = excess / (excess + 2)
    square = s * s
    tail = square * (2 / 3 + square * (2 / 5 + square * (2 / 7 + square * (2 / 9))))
    return excess - (s * (excess - tail) - twos * LN2[1]) + twos * LN2[0]


def log2(x: float) -> float:
    return math.log(x) * LOG2_E


def log10(x: float) -> float:
    return math.log(x) * LOG10_E


def log1p(x: float) -> float:
    whole = x + 1
    return x if whole == 1 else math.log(whole) * (x / (whole - 1))


def power(x: float, y: float) -> float:
    if y == 0:
        return 1.0
    size = math.exp(y * math.log(abs(x)))
    return -size if x < 0 and int(y) & 1 else size


def turned_sine(x: float, quarters: int) -> float:
    """Return the sine of an angle and so many quarter turns."""
    rounded = x * (2 / math.pi) + ROUNDER
    turns = rounded - ROUNDER
    quarters += bits_of(rounded)
    r = x - turns * HALF_PI[0] - turns * HALF_PI[1] - turns * HALF_PI[2]
    z = r * r
    if quarters & 1:
        y = 1 - z * (1 / 2 - z * (1 / 24 - z * (1 / 720 - z * (1 / 40320))))
    else:
        y = r - r * z * (1 / 6 - z * (1 / 120 - z * (1 / 5040 - z * (1 / 362880))))
    return -y if quarters & 2 else y


def sin(x: float) -> float:
    return turned_sine(x, 0)


def cos(x: float) -> float:
    return turned_sine(x, 1)


def tan(x: float) -> float:
    return math.sin(x) / math.cos(x)


def atan(x: float) -> float:
    t, start = abs(x), 0.0
    is_steep = t > 1
    if is_steep:
        t = 1 / t
    if t > TAN_15:
        t, start = (t * ROOT_3 - 1) / (t + ROOT_3), math.pi / 6
    z = t * t
    angle = start + t - t * z * (1 / 3 - z * (1 / 5 - z * (1 / 7 - z * (1 / 9 - z * (1 / 11)))))
    return with_sign_of(x, math.pi / 2 - angle if is_steep else angle)


def atan2(y: float, x: float) -> float:
    angle = math.atan(abs(y / x)) if y else 0.0
    return with_sign_of(y, math.pi - angle if bits_of(x) & SIGN else angle)


def asin(x: float) -> float:
    return math.atan2(x, math.sqrt((1 - x) * (1 + x)))


def acos(x: float) -> float:
    return math.atan2(math.sqrt((1 - x) * (1 + x)), x)


def sinh(x: float) -> float:
    if abs(x) < 0.5:
        z = x * x
        return x + x * z * (1 / 6 + z * (1 / 120 + z * (1 / 5040)))
    growth = math.exp(x)
    return 0.5 * growth - 0.5 / growth


def cosh(x: float) -> float:
    growth = math.exp(x)
    return 0.5 * growth + 0.5 / growth


def tanh(x: float) -> float:
    if abs(x) < 0.25:
        z = x * x
        return x - x * z * (1 / 3 - z * (2 / 15 - z * (17 / 315 - z * (62 / 2835))))
    return with_sign_of(x, 1 - 2 / (math.exp(2 * abs(x)) + 1))


def hypot(x: float, y: float) -> float:
    return math.sqrt(x * x + y * y)


def fmod(x: float, y: float) -> float:
    rest, size = abs(x), abs(y)
    if not (rest < math.inf and size > 0):
        return float_of(NAN)
    multiple = size
    while multiple + multiple <= rest:
        multiple += multiple
    while rest >= size:
        if rest >= multiple:
            rest -= multiple
        multiple *= 0.5
    return with_sign_of(x, rest)


def rint(x: float) -> float:
    return with_sign_of(x, abs(x) + HIDDEN - HIDDEN) if abs(x) < HIDDEN else x


def floor(x: float) -> float:
    nearest = rint(x)
    return nearest - 1 if nearest > x else nearest


def ceil(x: float) -> float:
    return -floor(-x)


_BY_OWN_NAME = exp, log, log2, log10, log1p, sin, cos, tan, atan, atan2, asin, acos, sinh, cosh
ROUTINES = {
    **{routine.__name__: routine for routine in (*_BY_OWN_NAME, tanh, hypot, fmod)},
    "pow": power,
    "rintf": rint,
    "floorf": floor,
    "ceilf": ceil,
}
