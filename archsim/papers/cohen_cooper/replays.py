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
from archsim.papers.cohen_cooper.stand_ins import Lifetimes, StandIns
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
    """A kernel that gives the counts of its first call ever after, with the result it is handed."""

    def __init__(self, kernel: Kernel[..., Any]) -> None:
        self.kernel = kernel
        self.source = kernel.source
        self.outcome: Any = None  # the call and its counts
        self.results: list[Any] = []  # that of the next call

    def arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        return args  # the recording has bound them

    def execute(self, args: tuple[Any, ...], format: Format = FLOAT64) -> Any:
        return self._once(self.kernel.execute, args, format)

    def executed_by(self, execute: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        return self._once(self.kernel.executed_by, execute, args)

    def _once(self, call: Callable[..., Any], *args: Any) -> Any:
        if self.outcome is None:
            result, *self.outcome = call(*args)
            self.results.append(result)
        return self.results.pop(), *self.outcome


class _Step(NamedTuple):
    phase: str | None  # None, if the job had entered none of its own
    kernel: _Remembered | None  # None, for a call on the pyramid
    values: Any  # the arguments and the result, as `Lifetimes` describes them


class Recording(CentringRing):
    """Stands for both a node and its ring while a job is done, and notes each call on them."""

    def __init__(self, node: Runner, ring: Ring) -> None:
        self.node = node
        self.ring = ring
        self.current: str | None = None
        self.steps: list[_Step] = []
        self.lifetimes = Lifetimes()

    async def make(self, job: Job, message: tuple[Any, ...]) -> Array:
        """Do the job that a message asks for, and return its answer."""
        self.message = self.lifetimes.described(message)
        answer = await job(self, self if isinstance(self.ring, CentringRing) else self.ring)
        self.answer = self.lifetimes.described(answer, keep_contents=True)
        self.lifetimes.end(own=(self.message, self.answer))
        return answer

    async def replay(self, node: Runner, ring: Ring, message: tuple[Any, ...]) -> Array:
        """Make the job's calls again, on any node of a machine that `allows_replays`."""
        arrays = StandIns(self.lifetimes)
        arrays.adopt(self.message, message)
        for phase, steps in groupby(enumerate(self.steps), key=lambda pair: pair[1].phase):
            with node.phase(phase) if phase else nullcontext():
                for number, step in steps:
                    arrays.begin_step(number)
                    await _repeat(step, node, ring, arrays)
        answer: Array = arrays.made(self.answer, with_contents=True)
        return answer

    async def run(self, kernel: Kernel[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Run a kernel on the node."""
        self.lifetimes.begin_step(len(self.steps))
        args = kernel.arguments(args, kwargs)
        remembered = _Remembered(kernel)
        result = await self.node.run(remembered, *args)
        self.steps.append(_Step(self.current, remembered, self.lifetimes.described((args, result))))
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
        self.lifetimes.begin_step(len(self.steps))
        args = self.lifetimes.described((pixels, models, options), keep_contents=True)
        evidence = await self.ring.evidence(self.node, pixels, models, options)
        self.steps.append(_Step(self.current, None, (args, self.lifetimes.described(evidence))))
        return evidence


async def _repeat(step: _Step, node: Runner, ring: Ring, arrays: StandIns) -> None:
    if step.kernel:
        args, result = arrays.made(step.values)
        step.kernel.results.append(result)
        await node.run(step.kernel, *args)
    else:
        assert isinstance(ring, CentringRing)
        args, evidence = step.values
        arrays.adopt(evidence, await ring.evidence(node, *arrays.made(args, with_contents=True)))
