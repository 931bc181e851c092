"""What both papers' workloads share: the choice of a mapping, and the serial one."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from archsim.counting import Array
from archsim.engine import System
from archsim.errors import InputError

M = TypeVar("M", bound=str)


def chosen_mapping(
    system: System, given: M | None, on_network: M, *, has_pyramid: bool = False
) -> str:
    """Return the mapping that was asked for, or else the natural one for this machine."""
    machine = system.machine
    if machine.cells and not has_pyramid:
        raise InputError(f"{machine.name} runs only the hierarchical workload", "workload.name")
    if given and bool(machine.cells) != (given == "pyramid"):
        raise InputError(f"{machine.name} cannot run the {given} mapping", "workload.mapping")
    return given or ("pyramid" if machine.cells else on_network if machine.size > 1 else "serial")


def serial(system: System, routine: Callable[..., Any], *args: Any) -> Any:
    """Run `routine(node, *args)` on one processor, and return its result."""
    actor = system.start(system.machine.root, routine, *args)
    system.run()
    return actor.result


def compact(image: Array) -> Array:
    """Return an image as a machine would hold it: in bytes, if that loses nothing."""
    packed = image.clip(0, 255).astype(np.uint8)
    return packed if np.array_equal(packed, image) else image
