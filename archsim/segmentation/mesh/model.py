"""A hidden Markov mesh, the counts that it is learned from, and the choices in using it.

Throughout, q is a pixel's state, r the state above, s above-left and t left, as in the paper.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from archsim.counting import Array
from archsim.errors import InputError

LEVELS = 256
MAX_STATES = 16
DEFAULT_STATES = 4
MAX_ITERATIONS = 10_000
MAX_TERMS = 10**11  # labellings × pixels × states⁴, which take minutes to compute

Form: TypeAlias = Literal["literal", "factored"]


class Model(NamedTuple):
    """A hidden Markov mesh. Each table is positive, and sums to 1 along its first axis."""

    emission: Array  # p_q(level), as [level, q]
    prior: Array  # P(q), for the first pixel
    across: Array  # P(q|t), along the first row
    down: Array  # P(q|r), down the first column
    transition: Array  # P(q|r,s,t)
    bounds: Array  # label k stands for the states from bounds[k] up to bounds[k + 1]

    @property
    def states(self) -> int:
        """How many hidden states there are."""
        return len(self.prior)

    @property
    def tables(self) -> dict[str, Array]:
        """The tables of probabilities, by name."""
        return {name: getattr(self, name) for name in table_shapes(self.states)}

    @property
    def fused(self) -> bool:
        """Whether a label is a texture of several states, and not a single state."""
        return len(self.bounds) - 1 < self.states


class Counts(NamedTuple):
    """How often each pattern of labels occurs, indexed as the model's table of the same name."""

    emission: Array
    across: Array
    down: Array
    transition: Array

    @classmethod
    def zeros(cls, states: int) -> "Counts":
        """Return counts of nothing yet, for a mesh with so many states."""
        shapes = table_shapes(states)
        return cls(*(np.zeros(shapes[name], np.int32) for name in cls._fields))

    def packed(self) -> Array:
        """Return every count in one row."""
        return np.concatenate(self, axis=None)

    def unpack(self, row: Array) -> None:
        """Take these counts from such a row."""
        start = 0
        for table in self:
            table.flat[:] = row[start : start + table.size]
            start += table.size


@dataclass(frozen=True)
class Method:
    """How to label and learn. An iteration is label, learn; a final labelling follows."""

    iterations: int = 1
    order: int = 3  # at 2, P(q|r,s,t) ignores s
    form: Form = "factored"  # "literal" computes each formula as it is stated
    look_ahead: bool = True  # a pixel is decided one step later, at its lower-right neighbour

    def __post_init__(self) -> None:
        if not 0 <= self.iterations <= MAX_ITERATIONS:
            raise InputError(
                f"must be 0 or more, and at most {MAX_ITERATIONS:,}, not {self.iterations}",
                "iterations",
            )
        if self.order not in (2, 3):
            raise InputError(f"a mesh is of order 2 or 3, not {self.order}", "order")
        if self.form not in get_args(Form):
            raise InputError(f"must be 'literal' or 'factored', not {self.form!r}", "form")

    def check_size(self, pixels: int, states: int) -> None:
        """Refuse to label so many pixels, with so many states, as often as this method would."""
        check_states(states)
        labellings = self.iterations + 1
        one_labelling = pixels * states**4
        if labellings * one_labelling > MAX_TERMS:
            raise InputError(
                f"{labellings:,} labellings of {pixels:,} pixels, with {states}⁴ terms for each, "
                f"is past the limit of {MAX_TERMS:,} terms",
                "states" if one_labelling > MAX_TERMS else "iterations",
            )


def table_shapes(states: int) -> dict[str, tuple[int, ...]]:
    """Return the shape of each of a model's tables, by name."""
    return {
        "emission": (LEVELS, states),
        "prior": (states,),
        "across": (states,) * 2,
        "down": (states,) * 2,
        "transition": (states,) * 4,
    }


def check_states(states: int) -> None:
    """Refuse a number of states that a mesh cannot have."""
    if not 2 <= states <= MAX_STATES:
        raise InputError(f"a mesh has 2 to {MAX_STATES} states, not {states}", "states")


def blank_model(states: int) -> Model:
    """Return a model with one label a state, and tables that are still to be filled."""
    check_states(states)
    tables = {name: np.zeros(shape) for name, shape in table_shapes(states).items()}
    return Model(**tables, bounds=np.arange(states + 1, dtype=np.uint8))
