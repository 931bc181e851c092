"""Actors, channels and the record of a run.

Users hold a `System`, the handles that it makes, and the `Record` that a run leaves. `Group` and
`Farm` are built from those alone. The handles pass values and run kernels, and `core` times them.
"""

from archsim.engine.actors import Actor
from archsim.engine.arrays import Bank, Lanes
from archsim.engine.channels import Channel
from archsim.engine.collectives import Group
from archsim.engine.farm import Farm, Job
from archsim.engine.payloads import END
from archsim.engine.processes import StartedActor
from archsim.engine.record import Record
from archsim.engine.shared_units import SharedUnits
from archsim.engine.system import DEFAULT_SPANS, System
from archsim.engine.taps import Outputs, Taps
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
