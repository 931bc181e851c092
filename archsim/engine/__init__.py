"""Actors, channels and the record of a run.

Users hold a `System`, the handles in `handles`, and the `Record` that a run leaves. `Group` and
`Farm` are built from those alone. Every other module is the simulation behind them.
"""

from archsim.engine.collectives import Group
from archsim.engine.farm import Farm, Job
from archsim.engine.handles import Actor, Bank, Channel, Lanes, Outputs, StartedActor, Taps
from archsim.engine.payloads import END
from archsim.engine.record import Record
from archsim.engine.shared_units import SharedUnits
from archsim.engine.system import DEFAULT_SPANS, System
from archsim.hardware import Machine

__all__ = [
    "DEFAULT_SPANS",
    "END",
    "Actor",
    "Bank",
    "Channel",
    "Farm",
    "Group",
    "Job",
    "Lanes",
    "Machine",
    "Outputs",
    "Record",
    "SharedUnits",
    "StartedActor",
    "System",
    "Taps",
]
