"""The `@kernel` decorator."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

import numpy as np

from archsim.counting.program import Program
from archsim.counting.syntax import Source
from archsim.counting.tally import Tally
from archsim.counting.values import Array, Type, type_of, widened
from archsim.counting.work import Profile, Work

P = ParamSpec("P")
R = TypeVar("R")


class PerLane(NamedTuple):
    """An argument or result with one entry, along its first axis, for each lane of an array."""

    values: Array


class _Build:
    """A kernel's profile and machine code, for one set of argument types."""

    def __init__(
        self, program: Program, types: Sequence[Type], per_lane: list[bool] | None
    ) -> None:
        from archsim.counting import compiler  # Numba takes half a second to import

        tally = Tally(program, types)
        self.profile, self.result = Profile(tuple(tally.all_blocks())), tally.result
        if per_lane is None:
            self.run = compiler.compiled(tally)
        elif tally.result in ("int", "float", "none"):
            self.run = compiler.compiled_for_lanes(tally, per_lane)
        else:
            tally.refuse("on an actor array, a kernel returns one number or nothing")


class Kernel(Generic[P, R]):
    """A compiled function that counts its operations. Call it as you would the function."""

    def __init__(self, function: Callable[P, R]) -> None:
        self.source = Source(function)
        self._builds: dict[object, _Build] = {}
        self._program: Program | None = None
        self._built_in: list[tuple[Source, tuple[str, ...], object]] = []
        functools.update_wrapper(self, function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if kwargs:
            raise TypeError(f"give kernel {self.source.name} its arguments by position")
        return self.measure(*args)[0]

    def measure(self, *args: Any) -> tuple[R, Work]:
        """Run the kernel, and return its result with the work that it did."""
        build = self._build(tuple(map(type_of, args)))
        counts = np.zeros(len(build.profile.blocks), np.int64)
        return build.run(counts, 0, *map(widened, args)), Work({build.profile: counts})

    def measure_lanes(self, lanes: int, *args: Any) -> tuple[PerLane, Profile, Array]:
        """Run once for each lane. Return the results, the profile, and each lane's counts."""
        per_lane = [isinstance(arg, PerLane) for arg in args]
        if any(len(arg.values) != lanes for arg in args if isinstance(arg, PerLane)):
            raise ValueError(f"each per-lane argument needs an entry for all {lanes} lanes")
        types = [type_of(arg.values[0] if isinstance(arg, PerLane) else arg) for arg in args]
        build = self._build(tuple(types), per_lane)
        counts = np.zeros((lanes, len(build.profile.blocks)), np.int64)
        results = np.zeros(lanes, np.int64 if build.result == "int" else np.float64)
        build.run(counts.reshape(-1), results, *map(_lane_argument, args))
        return PerLane(results), build.profile, counts

    def _build(self, types: tuple[Type, ...], per_lane: list[bool] | None = None) -> _Build:
        # A notebook can rebind a constant or a callee while this process lives.
        if not self._program or any(s.lookup(name) is not old for s, name, old in self._built_in):
            self._program, self._builds = Program(self.source), {}
            family = self._program.family()
            self._built_in = list(
                {(p.source, *item): 0 for p in family for item in p.outside.items()}
            )
        key = types, per_lane and tuple(per_lane)
        if key not in self._builds:
            self._builds[key] = _Build(self._program, types, per_lane)
        return self._builds[key]


def _lane_argument(argument: Any) -> Any:
    if not isinstance(argument, PerLane):
        return widened(argument)
    values = argument.values
    if values.ndim > 1:
        return values
    return values.astype(np.float64 if values.dtype.kind == "f" else np.int64, copy=False)


def kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """Compile a function of loops over arrays so that it counts its operations as it runs."""
    return function if isinstance(function, Kernel) else Kernel(function)


def count(function: Callable[..., Any], *args: Any) -> Work:
    """Run a kernel on these arguments, and return the work that it did."""
    return kernel(function).measure(*args)[1]
