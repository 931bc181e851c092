"""The functions, other than kernels, that a kernel may call."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

MAX_TRIPS = 10**10  # of one while loop, in one call

# One float in and one out, counted as a single operation of this kind.
ELEMENTARY = {
    "sqrt": "sqrt",
    "exp": "exp",
    "fabs": "abs",
    **dict.fromkeys(["log", "log2", "log10", "log1p"], "log"),
    **dict.fromkeys(["sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"], "trig"),
}

SUMMARY = "kernels, abs, min, max, int, float, round, len, most of math, and np.zeros and its kin"
ALLOCATORS = ("empty", "zeros", "ones", "full", "empty_like", "zeros_like")

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{function.__name__: function for function in (abs, min, max, int, float, round, len, range)},
    **{
        name: getattr(math, name)
        for name in (*ELEMENTARY, "floor", "ceil", "atan2", "hypot", "isnan")
    },
    **{name: getattr(np, name) for name in ALLOCATORS},
}

# NumPy's spelling of an elementary function means the same on one number.
NAMES: dict[object, str] = {
    np.abs: "abs",
    np.float64: "float",
    np.int64: "int",
    np.arctan2: "atan2",
    **{getattr(np, name): name for name in (*ELEMENTARY, "hypot", "isnan")},
    **{function: name for name, function in FUNCTIONS.items()},
}
