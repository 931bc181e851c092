"""Processors, links and topologies, read from TOML."""

from archsim.hardware.catalogue import NotedValue
from archsim.hardware.descriptions import MachineKind, NodeCount, load_machine, machine, processor
from archsim.hardware.links import Link
from archsim.hardware.machines import Attachment, Cells, Machine
from archsim.hardware.processors import Cost, Messages, Processor
from archsim.hardware.topologies import SWITCH, Crossbar, Topology

__all__ = [
    "SWITCH",
    "Attachment",
    "Cells",
    "Cost",
    "Crossbar",
    "Link",
    "Machine",
    "MachineKind",
    "Messages",
    "NodeCount",
    "NotedValue",
    "Processor",
    "Topology",
    "load_machine",
    "machine",
    "processor",
]
