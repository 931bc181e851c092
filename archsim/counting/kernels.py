"""The `@kernel` decorator."""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, ParamSpec, TypeVar

import numpy as np

from archsim.counting.formats import FLOAT64, Format
from archsim.counting.sources import KernelError, Source
from archsim.counting.values import Array, Words, layout, signs
from archsim.counting.work import Profile, Work

if TYPE_CHECKING:
    from archsim.counting.builds import Builds, Call

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")
SIMULATING = ContextVar("simulating", default=False)  # true while a system runs


class PerLane(NamedTuple):
    """An array with one entry, along its first axis, for each lane of a bank.

    On a bank, `node.run` gives each lane its own entry of a `PerLane` argument, and gives every
    lane the whole of any other. Its result is a `PerLane` too. `values` is the array.
    """

    values: Array


class Kernel(Generic[P, R]):
    """A compiled function that counts its operations. Call it as you would the function."""

    def __init__(self, function: Callable[P, R]) -> None:
        self.source = Source(function)
        self._builds: Builds | None = None
        functools.update_wrapper(self, function)

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        if SIMULATING.get():
            name = self.source.name
            raise KernelError(
                f"{name} was called directly, which would take no simulated time: write "
                f"`await node.run({name}, ...)`, or `{name}.measure(...)` if it should be free"
            )
        result, _, _ = self.execute(self.arguments(args, kwargs))
        return result

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_builds": None}  # machine code belongs to one process

    def arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """Return a value for each parameter in turn, from a call's arguments and the defaults."""
        source = self.source
        if (
            not kwargs
            and len(args) == len(source.parameters) == source.function.__code__.co_argcount
        ):
            return args
        try:
            bound = source.signature.bind(*args, **kwargs)
        except TypeError as error:
            source.refuse(source.line, f"in this call, {error}")
        bound.apply_defaults()
        return tuple(bound.arguments.values())

    def measure(self, /, *args: Any, **kwargs: Any) -> tuple[R, Work]:
        """Run the kernel, and return its result with the work that it did."""
        result, call, counts = self.execute(self.arguments(args, kwargs))
        return result, Work({call.profile: counts})

    def execute(self, args: tuple[Any, ...], format: Format = FLOAT64) -> tuple[R, "Call", Array]:
        """Return the result, a `Call` that is the same for each layout, and the blocks' counts."""
        call = self.call_for(args, format)
        counts = np.zeros(len(call.profile.blocks), np.int64)
        return call.run(counts, *args), call, counts

    def executed_by(self, execute: Callable[..., T], args: tuple[Any, ...]) -> T:
        """Have a processor that runs its own code execute this. A subclass may remember that."""
        return execute(self, args)

    def measure_lanes(
        self, lanes: int, *args: Any, format: Format = FLOAT64
    ) -> tuple[PerLane, Profile, Array]:
        """Run once for each lane. Return the results, the profile, and each lane's counts."""
        per_lane = tuple(isinstance(arg, PerLane) for arg in args)
        if any(len(arg.values) != lanes for arg in args if isinstance(arg, PerLane)):
            raise ValueError(f"each per-lane argument needs an entry for all {lanes} lanes")
        args = tuple(arg.values if isinstance(arg, PerLane) else arg for arg in args)
        call = self.call_for(args, format, per_lane)
        counts = np.zeros((lanes, len(call.profile.blocks)), np.int64)
        results = np.zeros(lanes, call.lane_dtype)
        call.run(counts, results, *args)
        return PerLane(results), call.profile, counts

    def call_for(
        self, args: tuple[Any, ...], format: Format, per_lane: tuple[bool, ...] | None = None
    ) -> "Call":
        """Return how to run on arguments like these, once or, given `per_lane`, in every lane."""
        builds = self._current()
        key = layout(args), format, per_lane
        return builds.calls.get(key) or builds.new_call(key, args, format, per_lane, Words.LONG)

    def call_for_32_bits(self, args: tuple[Any, ...], format: Format) -> "Call":
        """Return how to run once, and fail if a 32-bit core's integers would not give the same."""
        builds = self._current()
        key = layout(args), format, Words.CHECKED, signs(args)
        return builds.calls.get(key) or builds.new_call(key, args, format, None, Words.CHECKED)

    def _current(self) -> "Builds":
        # A notebook can rebind a constant or a callee while this process lives.
        if self._builds is None or not self._builds.bindings.hold():
            from archsim.counting.builds import Builds  # only now is LLVM needed

            self._builds = Builds(self.source)
        return self._builds


def kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """Make a function into a kernel: compiled code that counts its operations as it runs.

    The function is loops over numbers and NumPy arrays. Call the kernel as you would the function,
    pass it to `count`, or run it in an actor with `await node.run(kernel, ...)`. It is compiled at
    its first call, which raises a `KernelError` that names the line of anything that cannot be
    counted.

    >>> import archsim
    >>> import numpy as np
    >>> @archsim.kernel
    ... def total(values):
    ...     result = 0.0
    ...     for value in values:
    ...         result += value
    ...     return result
    >>> total(np.arange(5.0))
    10.0
    """
    return function if isinstance(function, Kernel) else Kernel(function)


def count(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Work:
    """Run a kernel on these arguments, and return the `Work` that it did.

    A plain function is made into a kernel first.

    >>> import archsim
    >>> def line(x, slope, offset):
    ...     return slope * x + offset
    >>> archsim.count(line, 2.0, 3.0, 1.0)
    Work(mul=1, add=1)
    """
    _, work = kernel(function).measure(*args, **kwargs)
    return work
