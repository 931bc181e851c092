"""Programs of several kernel calls, written once for a simulated node and for no machine at all."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Concatenate, ParamSpec, Protocol, TypeAlias, TypeVar

from archsim.counting.kernels import Kernel
from archsim.counting.work import Work

P = ParamSpec("P")
R = TypeVar("R")


class Runner(Protocol):
    """Whatever runs a program's kernels. A simulated node is one."""

    def run(self, kernel: Kernel[..., R], /, *args: Any, **kwargs: Any) -> Awaitable[R]:
        """Run a kernel on these arguments, and give its result."""

    def phase(self, name: str) -> AbstractContextManager[None]:
        """Put the work of a `with` block under this name."""


Routine: TypeAlias = Callable[Concatenate[Runner, P], Coroutine[Any, Any, R]]


class _Counter:
    """A runner that takes no time, and adds up the work of each phase."""

    def __init__(self) -> None:
        self.work: defaultdict[str, Work] = defaultdict(Work)
        self.current = "main"

    async def run(self, kernel: Kernel[..., R], /, *args: Any, **kwargs: Any) -> R:
        result, work = kernel.measure(*args, **kwargs)
        self.work[self.current] += work
        return result

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        outer = self.current
        self.current = name
        try:
            yield
        finally:
            self.current = outer


def counted(routine: Routine[P, R], *args: P.args, **kwargs: P.kwargs) -> tuple[R, dict[str, Work]]:
    """Run `routine(runner, *args, **kwargs)` with no machine. Return its result and its work.

    A *routine* is an `async def` function that uses only `run` and `phase` of its first argument,
    so an actor can run it too. The work is a `Work` for each phase, and is under `"main"` for
    kernels that ran outside any.

    >>> import archsim
    >>> from archsim.counting import counted
    >>> @archsim.kernel
    ... def square(x):
    ...     return x * x
    >>> async def fourth_power(runner, x):
    ...     with runner.phase("squaring"):
    ...         return await runner.run(square, await runner.run(square, x))
    >>> counted(fourth_power, 3.0)
    (81.0, {'squaring': Work(mul=2)})
    """
    counter = _Counter()
    try:
        routine(counter, *args, **kwargs).send(None)
    except StopIteration as finished:
        return finished.value, dict(counter.work)
    raise TypeError("with no machine, a routine can await only its runner's kernels")


def directly(routine: Routine[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
    """Run `routine(runner, *args, **kwargs)` with no machine, and return its result.

    This is `counted` without the work. The result is bit for bit what a simulated node would get.

    >>> import archsim
    >>> from archsim.counting import directly
    >>> @archsim.kernel
    ... def half(x):
    ...     return 0.5 * x
    >>> async def quarter(runner, x):
    ...     return await runner.run(half, await runner.run(half, x))
    >>> directly(quarter, 10.0)
    2.5
    """
    result, _ = counted(routine, *args, **kwargs)
    return result
