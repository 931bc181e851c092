"""Plain Python functions of loops over arrays that count themselves as they run."""

from archsim.counting.formats import FLOAT64, FixedPoint, Format, format_named
from archsim.counting.kernels import SIMULATING, Kernel, PerLane, count, kernel
from archsim.counting.runners import Runner, counted, directly
from archsim.counting.sources import KernelError
from archsim.counting.values import Array, layout, owner_of
from archsim.counting.work import FLOAT_KINDS, INT_KINDS, KINDS, Block, Operation, Profile, Work

__all__ = [
    "FLOAT64",
    "FLOAT_KINDS",
    "INT_KINDS",
    "KINDS",
    "SIMULATING",
    "Array",
    "Block",
    "FixedPoint",
    "Format",
    "Kernel",
    "KernelError",
    "Operation",
    "PerLane",
    "Profile",
    "Runner",
    "Work",
    "count",
    "counted",
    "directly",
    "format_named",
    "kernel",
    "layout",
    "owner_of",
]
