"""Find the best design that meets some requirements, or else the one that comes nearest."""

import math
import operator
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple, Self
from unicodedata import normalize

from archsim.errors import InputError, blaming
from archsim.hardware.quantities import EXAMPLES, UNITS, parse
from archsim.scenario.grids import Row
from archsim.sweeps.columns import check_column, magnitude, quantity, unit_of
from archsim.sweeps.plans import SECTIONS

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
    "==": operator.eq,
    "!=": operator.ne,
}
_SPELLINGS = {"=": "==", "≥": ">=", "≤": "<=", "≠": "!="}
_FORM = re.compile(r"([^<>=!≥≤≠]+)([<>=!]=|[<>=≥≤≠])([^<>=≥≤≠]+)")
_NUMBER = re.compile(r"([-+]?(?:\d[\d_]{0,30}\.?\d{0,30}|\.\d{1,30})(?:[eE][-+]?\d\d?)?) *(.*)")
# Units that no key of a machine takes.
_SCALES: dict[str | None, dict[str, Fraction | int]] = {
    None: {"%": Fraction(1, 100)},
    "%": {"%": Fraction(1, 100)},
    "Hz": {"fps": 1, "/s": 1},
    "cycle": UNITS["cycle"],
    "J": {unit.replace("W", "J"): size for unit, size in UNITS["W"].items()},
}


@dataclass(frozen=True)
class Requirement:
    column: str
    comparison: str
    bound: float | str
    written: str  # the bound, as it was given

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a column, a comparison and a value. Nothing in it is evaluated."""
        with blaming(f"requirement {text!r}"):
            match = _FORM.fullmatch(text)
            if not (match and match[1].strip() and match[3].strip()):
                raise InputError(
                    'write one column, one comparison and one value, as in "seconds<=40ms"; '
                    "a shell needs the quotes"
                )
            column, comparison, written = (part.strip() for part in match.groups())
            comparison = _SPELLINGS.get(comparison, comparison)
            try:
                return cls(column, comparison, _bound(column, written), written)
            except InputError:
                if comparison not in ("==", "!=") or unit_of(column):
                    raise
                return cls(column, comparison, written.strip("'\""), written)

    def __str__(self) -> str:
        sign = {spelt: sign for sign, spelt in _SPELLINGS.items()}.get(self.comparison)
        return f"{self.column} {sign or self.comparison} {self.written}"

    def met_by(self, design: Row) -> bool:
        value = design.get(self.column)
        value = value if isinstance(self.bound, str) else magnitude(value)
        return value is not None and COMPARISONS[self.comparison](value, self.bound)

    def gap(self, design: Row) -> float:
        """Return how far a design falls short: 0.5 for a factor of two, be it too low or high."""
        if self.met_by(design):
            return 0
        value = magnitude(design.get(self.column))
        if value is None or isinstance(self.bound, str) or self.comparison == "!=":
            return math.inf
        distance = abs(value - self.bound)
        if value * self.bound <= 0:  # no factor joins them
            return 1 + distance if distance else 0
        return distance / max(abs(value), abs(self.bound))


def _bound(column: str, written: str) -> float:
    if written.lower() in ("true", "false") and column.split(".")[0] not in SECTIONS:
        return float(written.lower() == "true")  # a key's cell is text, and a metric's is not
    if not (match := _NUMBER.fullmatch(written)):
        raise InputError(f"{written!r} is not a number")
    number, unit, base = (
        Fraction(match[1].replace("_", "")),
        normalize("NFKC", match[2]),
        unit_of(column),
    )
    scales = {"": 1, **_SCALES.get(base, {})}
    if unit in scales:
        return float(number * scales[unit])
    if column.split(".")[0] in SECTIONS and (found := quantity(written)):
        return float(found.value)
    if base in EXAMPLES:
        with suppress(InputError):
            return float(parse(written, base).value)
    kind = f"is measured in {base}" if base else "takes a plain number"
    raise InputError(f"{column} {kind}, so it cannot be compared with {written!r}")


class Objective(NamedTuple):
    column: str
    maximised: bool = False

    def score(self, design: Row) -> float:
        """Lower is better, and a design without the figure comes last."""
        value = magnitude(design.get(self.column))
        return math.inf if value is None else -value if self.maximised else value


class Verdict(NamedTuple):
    meeting: list[Row]  # every design that meets the requirements, best first
    nearest: Row | None  # if none does

    @property
    def best(self) -> Row | None:
        return self.meeting[0] if self.meeting else None


def search(
    designs: Sequence[Row], requirements: Sequence[Requirement], objective: Objective
) -> Verdict:
    """A tie goes to the design with more to spare. The nearest is that whose worst gap is least."""
    if designs:
        check_column(objective.column, designs)
        for each in requirements:
            check_column(each.column, designs, numeric=not isinstance(each.bound, str))
    margins = [Objective(each.column, each.comparison[0] == ">") for each in requirements]
    order = objective, *margins, Objective("seconds"), Objective("cost")
    ranked = sorted(designs, key=lambda design: [each.score(design) for each in order])
    ranked = [design for design in ranked if objective.score(design) < math.inf]
    if meeting := [d for d in ranked if all(each.met_by(d) for each in requirements)]:
        return Verdict(meeting, None)

    def gaps(design: Row) -> list[float]:
        return sorted((each.gap(design) for each in requirements), reverse=True)

    return Verdict([], min(ranked, key=gaps, default=None))
