"""Take a kernel through the compiler's passes, and remember what each set of arguments needs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from archsim.counting import compiler
from archsim.counting.bindings import Bindings
from archsim.counting.formats import Format
from archsim.counting.inference import Family, Typing
from archsim.counting.sources import Source
from archsim.counting.syntax import reduce
from archsim.counting.tally import Tally
from archsim.counting.values import (
    ELEMENTS,
    UINT64,
    ArrayType,
    FloatType,
    IntType,
    NoneType,
    Type,
    Words,
    signature,
    type_of,
    with_sign,
)
from archsim.counting.work import Profile
from archsim.counting.writes import written

MAX_LAYOUTS = 4096  # that one kernel remembers


@dataclass(frozen=True, eq=False)
class Call:
    """How a kernel runs on arguments of one layout."""

    typing: Typing
    profile: Profile
    run: Callable[..., Any]  # takes zeroed counts for the profile's blocks, then the arguments
    holds: Callable[[], bool]  # whether the outside names that are built in still stand
    lane_dtype: type | None  # of its results on an actor array
    # For each expression that makes an array, the count that holds its most elements, and its type.
    allocations: tuple[tuple[int, np.dtype[Any]], ...]
    footprints: dict[object, int] = field(default_factory=dict)  # in bytes, by word size
    cores: dict[object, Any] = field(default_factory=dict)  # its machine code for other processors

    @cached_property
    def writes(self) -> tuple[bool, ...]:
        """For each parameter, whether the kernel may store to an array in it."""
        changed = written(self.typing)
        return tuple(name in changed for name in self.typing.program.source.parameters)


class Builds:
    """What has been worked out for one kernel, while the outside names that it reads stand.

    A profile depends on the arguments' types and row lengths; machine code, on their types alone.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        with self._refusing_depth():
            self.program = reduce(source)
        self.bindings = Bindings({part.source: part.outside for part in self.program.family()})
        self.family = Family()
        self.tallies: dict[Any, Tally] = {}
        self.calls: dict[object, Call] = {}
        self.code: dict[object, compiler.Compiled] = {}
        self.profiles: dict[object, Profile] = {}

    @contextmanager
    def _refusing_depth(self) -> Iterator[None]:
        try:
            yield
        except RecursionError:
            self.source.refuse(self.source.line, "an expression is too long: split it into several")

    def new_call(
        self,
        key: object,
        args: tuple[Any, ...],
        format: Format,
        per_lane: tuple[bool, ...] | None,
        words: Words,
    ) -> Call:
        """Return how to run on these arguments, and keep that in `calls` under a key.

        On an actor array, `per_lane` says which arguments have an entry for each lane.
        """
        if len(self.calls) >= MAX_LAYOUTS:
            for known in self.calls, self.family.typings, self.tallies, self.profiles:
                known.clear()
        with self._refusing_depth():
            types = self._types(args)
            if words is Words.CHECKED:  # a core can then treat an argument as unsigned
                types = list(map(with_sign, types, args))
            call = self.calls[key] = self._call(types, format, per_lane, words)
        return call

    def _types(self, args: tuple[Any, ...]) -> list[Type]:
        types = []
        for name, argument in zip(self.source.parameters, args, strict=True):
            try:
                types.append(type_of(argument))
            except (TypeError, OverflowError) as error:
                place = self.source.place(self.source.line)
                raise type(error)(f"{place}: `{name}`: {error}") from None
        return types

    def _call(
        self, given: list[Type], format: Format, per_lane: tuple[bool, ...] | None, words: Words
    ) -> Call:
        arguments = given
        if per_lane:
            pairs = list(zip(given, per_lane, strict=True))
            arguments = [_entry_of(kind) if is_each else kind for kind, is_each in pairs]
        typing = self.family.typing(self.program, arguments, masked=False)
        if typing not in self.tallies:
            self.tallies[typing] = Tally(typing, self.tallies)
        tally = self.tallies[typing]

        lanes: list[Type | None] | None = None
        lane_dtype = None
        if per_lane is not None:
            lane_dtype = self._lane_dtype(typing.result)
            lanes = [ArrayType(np.dtype(lane_dtype), row_shape=())]
            lanes += [
                kind if is_each else None for kind, is_each in zip(given, per_lane, strict=True)
            ]
        code_key = tuple(map(signature, given)), format, per_lane, words
        if code_key not in self.code:
            self.code[code_key] = compiler.compiled(tally, format, words, lanes)
        run, extras, allocations = self.code[code_key]
        if (typing, extras) not in self.profiles:
            self.profiles[typing, extras] = Profile((*tally.blocks, *extras))

        def run_and_unpack(*args: Any) -> Any:
            return compiler.unpacked(run(*args), typing.result)

        return Call(
            typing=typing,
            holds=self.bindings.hold,
            allocations=tuple((len(tally.blocks) + k, dtype) for k, dtype in allocations.items()),
            profile=self.profiles[typing, extras],
            run=run_and_unpack if compiler.is_packed(typing.result) else run,
            lane_dtype=lane_dtype,
        )

    def _lane_dtype(self, result: Type) -> type:
        if isinstance(result, IntType):
            return np.uint64 if result.is_wide and result.within(UINT64) else np.int64
        if not isinstance(result, FloatType | NoneType):
            reason = "on an actor array, a kernel returns one number or nothing"
            self.source.refuse(self.source.line, reason)
        return np.float64


def _entry_of(whole: Type) -> Type:
    """Return the type of one lane's entry in an array."""
    assert isinstance(whole, ArrayType)
    if whole.row_shape:
        return whole._replace(row_shape=whole.row_shape[1:])
    return ELEMENTS[whole.dtype]
