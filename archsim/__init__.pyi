from .analysis.pareto import pareto_front
from .api import Comparison, Result, compare, load, run
from .counting import Array, KernelError, PerLane, Work, count, kernel
from .engine import END, Actor, Channel, Group, Lanes, SharedUnits, System
from .errors import InputError, SimulationError
from .hardware import Machine, machine, processor
from .study.segmenting import segment
from .sweeping import Sweep, sweep

__all__ = [
    "END",
    "Actor",
    "Array",
    "Channel",
    "Comparison",
    "Group",
    "InputError",
    "KernelError",
    "Lanes",
    "Machine",
    "PerLane",
    "Result",
    "SharedUnits",
    "SimulationError",
    "Sweep",
    "System",
    "Work",
    "compare",
    "count",
    "kernel",
    "load",
    "machine",
    "pareto_front",
    "processor",
    "run",
    "segment",
    "sweep",
]
