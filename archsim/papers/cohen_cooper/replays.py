"""Do a job once, and charge a node for it again without repeating its arithmetic.

The same job on the same pixels makes the same kernel calls, with the same counts. A replay hands
those counts to the node call by call, so its times and accounts are exactly those of the job. Any
work of a pyramid's cells is done afresh, since they are shared with other jobs.
"""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import groupby
from typing import Any, NamedTuple

from archsim.counting import FLOAT64, Array, Format, Kernel, Runner
from archsim.hardware import Machine
from archsim.segmentation.hierarchy import CentringRing, Evidence, Models, Options, Ring

Job = Callable[[Runner, Ring], Awaitable[Array]]


def allows_replays(machine: Machine) -> bool:
    """Say whether a job has the same counts on every node, whatever that node did before.

    Numbers must have the same sizes and format, and any machine code the same core, with no cache.
    """
    processors = {id(each): each for each in map(machine.processor_at, machine.processors)}.values()
    kinds = {(each.format, each.float_bytes, each.int_bytes, each.core) for each in processors}
    return len(kinds) == 1 and not any(each.executor().has_state for each in processors)


class _Remembered(Kernel[..., Any]):
    """A kernel that gives the result and counts of its first call ever after."""

    def __init__(self, kernel: Kernel[..., Any]) -> None:
        self.kernel = kernel
        self.source = kernel.source
        self.outcome: Any = None

    def arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        return args  # the recording has bound them, and a replay gives only some

    def execute(self, args: tuple[Any, ...], format: Format = FLOAT64) -> Any:
        if self.outcome is None:
            self.outcome = self.kernel.execute(args, format)
        return self.outcome

    def executed_by(self, execute: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        if self.outcome is None:
            self.outcome = self.kernel.executed_by(execute, args)
        return self.outcome


class _Step(NamedTuple):
    phase: str | None  # None, if the job had entered none of its own
    kernel: _Remembered | None  # None, for a call on the pyramid
    args: tuple[Any, ...]


class Recording(CentringRing):
    """Stands for both a node and its ring while a job is done, and notes each call on them."""

    def __init__(self, node: Runner, ring: Ring) -> None:
        self.node = node
        self.ring = ring
        self.current: str | None = None
        self.steps: list[_Step] = []

    async def make(self, job: Job) -> Array:
        """Do the job, and return its answer."""
        self.answer = await job(self, self if isinstance(self.ring, CentringRing) else self.ring)
        return self.answer

    async def replay(self, node: Runner, ring: Ring) -> Array:
        """Make the job's calls again, on any node of a machine that `allows_replays`."""
        for phase, steps in groupby(self.steps, key=lambda step: step.phase):
            with node.phase(phase) if phase else nullcontext():
                for step in steps:
                    if step.kernel:
                        await node.run(step.kernel, *step.args)
                    else:
                        assert isinstance(ring, CentringRing)
                        await ring.evidence(node, *step.args)
        return self.answer

    async def run(self, kernel: Kernel[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Run a kernel on the node."""
        args = kernel.arguments(args, kwargs)
        remembered = _Remembered(kernel)
        result = await self.node.run(remembered, *args)
        # The node has sized the arguments already, but checks which of them came back as results.
        returned = result if isinstance(result, tuple) else (result,)
        echoed = tuple(arg for arg in args if any(arg is value for value in returned))
        self.steps.append(_Step(self.current, remembered, echoed))
        return result

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Enter a phase on the node."""
        outer = self.current
        self.current = name
        with self.node.phase(name):
            yield
        self.current = outer

    async def evidence(
        self, runner: Runner, pixels: Array, models: Models, options: Options
    ) -> Evidence:
        """Call on the pyramid."""
        assert isinstance(self.ring, CentringRing)
        self.steps.append(_Step(self.current, None, (pixels, models, options)))
        return await self.ring.evidence(self.node, pixels, models, options)
