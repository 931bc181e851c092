"""A hardware simulator that counts the work as the real arithmetic runs."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from archsim.counting import Array, KernelError, PerLane, Work, count, kernel
    from archsim.engine import END, Actor, Channel, Group, Lanes, SharedUnits, System
    from archsim.errors import InputError, SimulationError
    from archsim.hardware import Machine, machine, processor

# Imported on first use, so that `archsim --help` does not wait for NumPy.
_HOMES = {
    "counting": ("Array", "KernelError", "PerLane", "Work", "count", "kernel"),
    "engine": ("END", "Actor", "Channel", "Group", "Lanes", "SharedUnits", "System"),
    "errors": ("InputError", "SimulationError"),
    "hardware": ("Machine", "machine", "processor"),
}

__all__ = [
    *("Array", "KernelError", "PerLane", "Work", "count", "kernel"),
]


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"archsim.{module}"), name)
    raise AttributeError(f"module 'archsim' has no attribute {name!r}")
