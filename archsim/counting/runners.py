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

    def run(self, kernel: Kernel[..., R], *args: Any) -> Awaitable[R]: ...

    def phase(self, name: str) -> AbstractContextManager[None]: ...


Routine: TypeAlias = Callable[Concatenate[Runner, P], Coroutine[Any, Any, R]]


class _Counter:
    def __init__(self) -> None:
        self.work: defaultdict[str, Work] = defaultdict(Work)
        self.current = "main"

    async def run(self, kernel: Kernel[..., R], *args: Any) -> R:
        result, work = kernel.measure(*args)
        self.work[self.current] += work
        return result

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        outer, self.current = self.current, name
        yield
        self.current = outer


def counted(routine: Routine[P, R], *args: P.args, **kwargs: P.kwargs) -> tuple[R, dict[str, Work]]:
    """Run `routine(runner, ...)` with no machine. Return its result, and its work by phase."""
    counter = _Counter()
    try:
        routine(counter, *args, **kwargs).send(None)
    except StopIteration as finished:
        return finished.value, dict(counter.work)
    raise TypeError("with no machine, a routine can await only its runner's kernels")


def directly(routine: Routine[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
    """Run `routine(runner, ...)` with no machine, and return its result."""
    return counted(routine, *args, **kwargs)[0]
