"""What both papers' workloads share: their errors, the choice of a mapping, and the serial one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from archsim.counting import Array
from archsim.engine import System
from archsim.errors import InputError, SimulationError
from archsim.schema import dotted
from archsim.segmentation.fitting import Sources

INPUTS = ("image", "frames", "models", *Sources._fields)


@contextmanager
def scenario_keys() -> Iterator[None]:
    """Put the key of a method's refusal in its table, `[input]` or `[workload]`.

    A fit that runs on the machine can refuse its input too, which is no failure of the simulation.
    """
    try:
        yield
    except InputError as error:
        raise _in_its_table(error) from None
    except SimulationError as failure:
        if isinstance(failure.__cause__, InputError):
            raise _in_its_table(failure.__cause__) from None
        raise


def _in_its_table(error: InputError) -> InputError:
    if error.key:
        name, _, _ = error.key.partition("[")  # train[0] is an item of train
        error.key = dotted("input" if name in INPUTS else "workload", error.key)
    return error


def chosen_mapping(
    system: System, given: str | None, on_network: str, *, has_pyramid: bool = False
) -> str:
    """Return the mapping that was asked for, or else the natural one for this machine.

    That is "serial" on one processor, `on_network` on several, and "pyramid" on a machine with
    cells, which is refused unless the workload `has_pyramid` among its mappings.
    """
    machine = system.machine
    if machine.cells and not has_pyramid:
        raise InputError(f"{machine.name} runs only the hierarchical workload", "workload.name")
    if given:
        if bool(machine.cells) != (given == "pyramid"):
            raise InputError(f"{machine.name} cannot run the {given} mapping", "workload.mapping")
        return given
    if machine.cells:
        return "pyramid"
    return on_network if machine.size > 1 else "serial"


def run_on_root(system: System, routine: Callable[..., Any], *args: Any) -> Any:
    """Start `routine(node, *args)` on the root, run the system, and return the routine's result."""
    actor = system.start(system.machine.root, routine, *args)
    system.run()
    return actor.result


def compact(image: Array) -> Array:
    """Return an image as a machine would hold it: in bytes, if that loses nothing."""
    packed = image.clip(0, 255).astype(np.uint8)
    return packed if np.array_equal(packed, image) else image
