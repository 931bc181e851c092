"""The functions, other than kernels, that a kernel may call."""

import math

import numpy as np

MAX_TRIPS = 10**10  # of one while loop, in one call

SUMMARY = (
    "kernels, abs, min, max, int, float, bool, round, len, most of math, casts such as np.int16, "
    "and np.zeros and its kin"
)

# One float in and one out, counted as a single operation of this kind.
ELEMENTARY = {
    "sqrt": "sqrt",
    "exp": "exp",
    "fabs": "abs",
    **dict.fromkeys(["log", "log2", "log10", "log1p"], "log"),
    **dict.fromkeys(["sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"], "trig"),
}
OF_TWO_FLOATS = ("atan2", "hypot")
TO_INTEGER = ("int", "round", "floor", "ceil")
TESTS = ("isnan", "isinf", "isfinite")


def bits_of(x: float) -> int:
    """Return the 32 bits of a float32."""
    return int(np.float32(x).view(np.uint32))


def float_of(bits: int) -> float:
    """Return the float32 that has these low 32 bits."""
    return float(np.uint32(bits & 0xFFFFFFFF).view(np.float32))


def high_product(x: int, y: int) -> int:
    """Return the high half of the product of two unsigned 32-bit words."""
    return (x & 0xFFFFFFFF) * (y & 0xFFFFFFFF) >> 32


# What a core's own floating-point routines need. Each is one instruction.
OF_BITS: dict[object, str] = {each: each.__name__ for each in (bits_of, float_of, high_product)}
PYTHON: dict[object, str] = {
    **OF_BITS,
    **{function: function.__name__ for function in (abs, min, max, int, float, bool, round, len)},
    **{getattr(math, name): name for name in (*ELEMENTARY, *OF_TWO_FLOATS, *TESTS)},
    math.floor: "floor",
    math.ceil: "ceil",
}
NUMPY: dict[object, str] = {
    np.abs: "abs",
    **{getattr(np, name): name for name in (*ELEMENTARY, *OF_TWO_FLOATS, *TESTS)},
}

# Each function that makes an array, and its parameters.
ALLOCATORS: dict[object, tuple[str, ...]] = {
    np.empty: ("shape", "dtype"),
    np.zeros: ("shape", "dtype"),
    np.ones: ("shape", "dtype"),
    np.empty_like: ("a", "dtype"),
    np.zeros_like: ("a", "dtype"),
    np.ones_like: ("a", "dtype"),
    np.full: ("shape", "fill_value", "dtype"),
    np.full_like: ("a", "fill_value", "dtype"),
}
