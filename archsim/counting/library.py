"""The functions, other than kernels, that a kernel may call."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

# One float in and one out, counted as a single operation of this kind.
ELEMENTARY = {
    "sqrt": "sqrt",
    "exp": "exp",
    "fabs": "abs",
    **dict.fromkeys(["log", "log2", "log10", "log1p"], "log"),
    **dict.fromkeys(["sin", "cos", "tan", "atan", "tanh"], "trig"),
}

ALLOCATORS = ("empty", "zeros", "ones", "full", "empty_like", "zeros_like")

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{function.__name__: function for function in (abs, min, max, int, float, round, len, range)},
    **{name: getattr(math, name) for name in (*ELEMENTARY, "floor", "ceil")},
    **{name: getattr(np, name) for name in ALLOCATORS},
}

# NumPy's spelling of an elementary function means the same on one number.
NAMES: dict[object, str] = {
    np.abs: "abs",
    **{getattr(np, name): name for name in ELEMENTARY},
    **{function: name for name, function in FUNCTIONS.items()},
}
