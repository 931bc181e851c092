from .api import Result, run
from .counting import Array, KernelError, PerLane, Work, count, kernel
from .engine import END, Actor, Channel, Group, Lanes, SharedUnits, System
from .errors import InputError, SimulationError
from .hardware import Machine, machine, processor

__all__ = [
    "END",
    "Actor",
    "Array",
    "Channel",
    "Group",
    "InputError",
    "KernelError",
    "Lanes",
    "Machine",
    "PerLane",
    "Result",
    "SharedUnits",
    "SimulationError",
    "System",
    "Work",
    "count",
    "kernel",
    "machine",
    "processor",
    "run",
]
