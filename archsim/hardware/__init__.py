"""Processors, links and topologies, read from TOML."""

from archsim.hardware.catalogue import Figure
from archsim.hardware.descriptions import load_machine, machine, processor
from archsim.hardware.links import Link
from archsim.hardware.machines import Machine
from archsim.hardware.processors import Messages, Processor
from archsim.hardware.topologies import SWITCH

__all__ = [
    "SWITCH",
    "Figure",
    "Link",
    "Machine",
    "Messages",
    "Processor",
    "load_machine",
    "machine",
    "processor",
]
