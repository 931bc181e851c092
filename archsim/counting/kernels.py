"""The `@kernel` decorator."""

import functools
import re
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

import numpy as np

from archsim.counting.bindings import Bindings
from archsim.counting.formats import FLOAT64, Format
from archsim.counting.program import Program
from archsim.counting.sources import KernelError, Source
from archsim.counting.tally import Tally
from archsim.counting.values import Array, Type, layout, type_of, widened, without_lengths
from archsim.counting.work import Profile, Work

P = ParamSpec("P")
R = TypeVar("R")
SIMULATING = ContextVar("simulating", default=False)  # true while a system runs
MAX_LAYOUTS = 4096  # that one kernel remembers


class PerLane(NamedTuple):
    """An array with one entry, along its first axis, for each lane of a bank.

    On a bank, `node.run` gives each lane its own entry of a `PerLane` argument, and gives every
    lane the whole of any other. Its result is a `PerLane` too. `values` is the array.
    """

    values: Array


@dataclass(frozen=True, eq=False, slots=True)
class Call:
    """How a kernel runs on arguments of one layout."""

    profile: Profile
    run: Callable[..., Any]
    result: Type
    widens: bool  # whether an argument is a NumPy scalar
    footprints: dict[object, int] = field(default_factory=dict)  # in bytes, by word size


class Kernel(Generic[P, R]):
    """A compiled function that counts its operations. Call it as you would the function."""

    def __init__(self, function: Callable[P, R]) -> None:
        self.source = Source(function)
        self._builds: _Builds | None = None
        functools.update_wrapper(self, function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if kwargs:
            raise TypeError(f"give kernel {self.source.name} its arguments by position")
        if SIMULATING.get():
            name = self.source.name
            raise KernelError(
                f"{name} was called directly, which would take no simulated time: write "
                f"`await node.run({name}, ...)`, or `{name}.measure(...)` if it should be free"
            )
        result, _, _ = self.execute(args)
        return result

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_builds": None}  # machine code belongs to one process

    def arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """Return a value for each parameter in turn, from a call's arguments and the defaults."""
        return args

    def measure(self, *args: Any) -> tuple[R, Work]:
        """Run the kernel, and return its result with the work that it did."""
        result, call, counts = self.execute(args)
        return result, Work({call.profile: counts})

    def execute(self, args: tuple[Any, ...], format: Format = FLOAT64) -> tuple[R, Call, Array]:
        """Return the result, a `Call` that is the same for each layout, and the blocks' counts."""
        call = self._current().call(args)
        counts = np.zeros(len(call.profile.blocks), np.int64)
        if call.widens:
            args = widened(args)
        try:
            return call.run(counts, 0, *args), call, counts
        except Exception as error:
            raise self._explained(error) from None

    def measure_lanes(
        self, lanes: int, *args: Any, format: Format = FLOAT64
    ) -> tuple[PerLane, Profile, Array]:
        """Run once for each lane. Return the results, the profile, and each lane's counts."""
        per_lane = tuple(isinstance(arg, PerLane) for arg in args)
        if any(len(arg.values) != lanes for arg in args if isinstance(arg, PerLane)):
            raise ValueError(f"each per-lane argument needs an entry for all {lanes} lanes")
        first = tuple(arg.values[0] if isinstance(arg, PerLane) else arg for arg in args)
        call = self._current().call(first, per_lane)
        counts = np.zeros((lanes, len(call.profile.blocks)), np.int64)
        results = np.zeros(lanes, np.int64 if call.result == "int" else np.float64)
        try:
            call.run(counts.reshape(-1), results, *map(_lane_argument, args))
        except Exception as error:
            raise self._explained(error) from None
        return PerLane(results), call.profile, counts

    def _explained(self, error: Exception) -> Exception:
        """Return an error from compiled code, or from Numba, as one that names the kernel."""
        place = self.source.place(self.source.tree)
        if isinstance(error, ZeroDivisionError):
            return ZeroDivisionError(f"{place}, or in one that it calls: {error}")
        if not type(error).__module__.startswith("numba"):
            return error
        lines = [line.strip() for line in re.sub(r"\x1b\[\d+m", "", str(error)).splitlines()]
        causes = [line for line in lines if line.startswith(("TypingError:", "Cannot", "No impl"))]
        return KernelError(f"{place}: Numba cannot compile this: {(causes or lines)[-1]}")

    def _current(self) -> "_Builds":
        # A notebook can rebind a constant or a callee while this process lives.
        if self._builds is None or not self._builds.bindings.hold():
            self._builds = _Builds(Program(self.source))
        return self._builds


class _Builds:
    """What has been worked out for one program.

    A profile depends on the arguments' types and row lengths; machine code, on their types alone.
    """

    def __init__(self, program: Program) -> None:
        self.program = program
        self.bindings = Bindings({part.source: part.outside for part in program.family()})
        self.calls: dict[object, Call] = {}
        self.tallies: dict[object, tuple[Tally, Profile]] = {}
        self.code: dict[object, Callable[..., Any]] = {}

    def call(self, args: tuple[Any, ...], per_lane: tuple[bool, ...] | None = None) -> Call:
        key = layout(args), per_lane
        call = self.calls.get(key)
        if call is None:
            if len(self.calls) == MAX_LAYOUTS:
                self.calls.clear()
            call = self.calls[key] = self._new_call(args, per_lane)
        return call

    def _new_call(self, args: tuple[Any, ...], per_lane: tuple[bool, ...] | None) -> Call:
        from archsim.counting import compiler  # Numba takes half a second to import

        types = tuple(map(type_of, args))
        if types not in self.tallies:
            tally = Tally(self.program, types)
            self.tallies[types] = tally, Profile(tuple(tally.all_blocks()))
        tally, profile = self.tallies[types]
        key = tuple(map(without_lengths, types)), per_lane
        if key not in self.code:
            if per_lane is None:
                self.code[key] = compiler.compiled(tally)
            elif tally.result in ("int", "float", "none"):
                self.code[key] = compiler.compiled_for_lanes(tally, per_lane)
            else:
                tally.refuse("on an actor array, a kernel returns one number or nothing")
        widens = layout(widened(args)) != layout(args)
        return Call(profile=profile, run=self.code[key], result=tally.result, widens=widens)


def _lane_argument(argument: Any) -> Any:
    if not isinstance(argument, PerLane):
        return widened(argument)
    values = argument.values
    if values.ndim > 1:
        return values
    return values.astype(np.float64 if values.dtype.kind == "f" else np.int64, copy=False)


def kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """Make a function into a kernel: compiled code that counts its operations as it runs.

    The function is loops over numbers and NumPy arrays, and takes its arguments by position. Call
    the kernel as you would the function, pass it to `count`, or run it in an actor with
    `await node.run(kernel, ...)`. It is compiled at its first call, which raises a `KernelError`
    that names the line of anything that cannot be counted.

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


def count(function: Callable[..., Any], *args: Any) -> Work:
    """Run a kernel on these arguments, and return the `Work` that it did.

    A plain function is made into a kernel first.

    >>> import archsim
    >>> def line(x, slope, offset):
    ...     return slope * x + offset
    >>> archsim.count(line, 2.0, 3.0, 1.0)
    Work(mul=1, add=1)
    """
    _, work = kernel(function).measure(*args)
    return work
