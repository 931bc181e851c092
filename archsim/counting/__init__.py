"""Plain Python functions of loops over arrays that count themselves as they run."""

from archsim.counting.kernels import SIMULATING, Kernel, PerLane, count, kernel
from archsim.counting.runners import Runner, counted, directly
from archsim.counting.sources import KernelError
from archsim.counting.values import Array
from archsim.counting.work import FLOAT_KINDS, KINDS, Block, Operation, Profile, Work

__all__ = [
    "FLOAT_KINDS",
    "KINDS",
    "SIMULATING",
    "Array",
    "Block",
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
    "kernel",
]
