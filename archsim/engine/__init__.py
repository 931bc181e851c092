"""Actors, channels and the record of a run."""

from archsim.engine.actors import Actor
from archsim.engine.arrays import Bank, Lanes
from archsim.engine.channels import Channel
from archsim.engine.collectives import Group
from archsim.engine.payloads import END
from archsim.engine.record import Record
from archsim.engine.system import DEFAULT_SPANS, System
from archsim.engine.taps import Outputs, Taps
from archsim.engine.units import SharedUnits
from archsim.hardware import Machine

__all__ = [
    "DEFAULT_SPANS",
    "END",
    "Actor",
    "Bank",
    "Channel",
    "Group",
    "Lanes",
    "Machine",
    "Outputs",
    "Record",
    "SharedUnits",
    "System",
    "Taps",
]
