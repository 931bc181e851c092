from .api import compare, load, run
from .counting import Array, KernelError, PerLane, Work, count, kernel
from .engine import (
    END,
    Actor,
    Channel,
    Farm,
    Group,
    Lanes,
    Record,
    SharedUnits,
    StartedActor,
    System,
)
from .errors import InputError, SimulationError
from .hardware import Machine, Processor, machine, processor
from .report.comparison import Comparison
from .report.finding import Finding
from .report.sections import Section
from .report.tables import Table
from .scenario.answers import Score, Scorer
from .scenario.inputs import Inputs, Reader
from .scenario.results import Result
from .segmentation.inputs import Mask, Picture
from .segmentation.segmenting import segment
from .sweeps.api import sweep
from .sweeps.results import Sweep
from .sweeps.search import pareto_front

__all__ = [
    "END",
    "Actor",
    "Array",
    "Channel",
    "Comparison",
    "Farm",
    "Finding",
    "Group",
    "InputError",
    "Inputs",
    "KernelError",
    "Lanes",
    "Machine",
    "Mask",
    "PerLane",
    "Picture",
    "Processor",
    "Reader",
    "Record",
    "Result",
    "Score",
    "Scorer",
    "Section",
    "SharedUnits",
    "SimulationError",
    "StartedActor",
    "Sweep",
    "System",
    "Table",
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
