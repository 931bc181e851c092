"""Choose among designs: by requirements and an objective, or by a Pareto front."""

import difflib
import functools
import math
import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Any, NamedTuple, Self, TypeVar
from unicodedata import normalize

import numpy as np
from pydantic import BeforeValidator

from archsim.errors import InputError, blaming
from archsim.hardware.quantities import EXAMPLES, UNITS, parse
from archsim.scenario.grids import Row
from archsim.schema import Schema, validated
from archsim.sweeps.columns import (
    BILLED,
    SD,
    check_column,
    is_key,
    magnitude,
    quantity,
    unit_of,
    unknown_column,
)

R = TypeVar("R", bound=Mapping[str, Any])
Texts = str | Sequence[str]  # one, or several

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
    "==": operator.eq,
    "!=": operator.ne,
}
_SYMBOLS = {"==": "=", ">=": "≥", "<=": "≤", "!=": "≠"}
_SPELLINGS = {symbol: comparison for comparison, symbol in _SYMBOLS.items()}
_FORM = re.compile(r"([^<>=!≥≤≠]+)([<>=!]=|[<>=≥≤≠])([^<>=≥≤≠]+)")
_NUMBER = re.compile(
    r"(?P<number>[-+]?(?:\d[\d_]{0,30}\.?\d{0,30}|\.\d{1,30})(?:[eE][-+]?\d\d?)?) *(?P<unit>.*)"
)
# Units that no key of a machine takes, by the base unit of the column.
_SCALES: dict[str | None, dict[str, Fraction | int]] = {
    None: {"%": Fraction(1, 100)},
    "%": {"%": Fraction(1, 100)},
    "Hz": {"fps": 1, "/s": 1},
    "cycle": UNITS["cycle"],
    "J": {unit.replace("W", "J"): size for unit, size in UNITS["W"].items()},
}


def as_list(given: Any) -> Any:
    """Put a lone text in a list."""
    return [given] if isinstance(given, str) else given


class Objective(NamedTuple):
    """A column, and whether more of it is better."""

    column: str
    maximised: bool = False

    def score(self, design: Mapping[str, Any]) -> float:
        """Return a number that is lower for a better design, and infinite if it has no value."""
        value = magnitude(design.get(self.column))
        if value is None:
            return math.inf
        return -value if self.maximised else value


@dataclass(frozen=True)
class Requirement:
    """A condition on one column, such as `seconds <= 40 ms`."""

    column: str
    comparison: str
    bound: float | str
    written: str  # the bound, as it was given

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a column, a comparison and a value. Nothing in it is evaluated."""
        with blaming(f"requirement {text!r}"):
            match = _FORM.fullmatch(text)
            if not match or any(part.isspace() for part in match.groups()):
                raise InputError(
                    'write one column, one comparison and one value, as in "seconds<=40ms"; '
                    "a shell needs the quotes"
                )
            column, comparison, written = (part.strip() for part in match.groups())
            comparison = _SPELLINGS.get(comparison, comparison)
            try:
                return cls(column, comparison, _numeric_bound(column, written), written)
            except InputError:
                if comparison not in ("==", "!=") or unit_of(column):
                    raise
                return cls(column, comparison, written.strip("'\""), written)

    def __str__(self) -> str:
        return f"{self.column} {_SYMBOLS.get(self.comparison, self.comparison)} {self.written}"

    @property
    def margin(self) -> Objective:
        """The direction in which a design has more to spare."""
        return Objective(self.column, maximised=self.comparison in (">", ">="))

    def met_by(self, design: Row) -> bool:
        """Say whether a design meets the condition. One with no value does not."""
        value = design.get(self.column)
        if not isinstance(self.bound, str):
            value = magnitude(value)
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


def _numeric_bound(column: str, written: str) -> float:
    if written.lower() in ("true", "false") and not is_key(column):
        return float(written.lower() == "true")  # a key's cell is text, and a metric's is not
    match = _NUMBER.fullmatch(written)
    if not match:
        raise InputError(f"{written!r} is not a number")
    unit = normalize("NFKC", match["unit"])
    base = unit_of(column)
    scales = {"": 1, **_SCALES.get(base, {})}
    if unit in scales:
        return float(Fraction(match["number"].replace("_", "")) * scales[unit])
    if is_key(column) and (found := quantity(written)):
        return float(found.value)
    if base in EXAMPLES:
        with suppress(InputError):
            return float(parse(written, base).value)
    kind = f"is measured in {base}" if base else "takes a plain number"
    raise InputError(f"{column} {kind}, so it cannot be compared with {written!r}")


class Question(Schema):
    """What is asked of a sweep: its requirements, its objective, and the columns to draw."""

    require: Annotated[list[str], BeforeValidator(as_list)] = []
    minimise: str | None = None
    maximise: str | None = None
    pareto: Annotated[list[str], BeforeValidator(as_list)] = []
    plot: Annotated[list[str], BeforeValidator(as_list)] = []

    def updated(self, **parts: Texts | None) -> "Question":
        """Return this question with those parts replaced that are not empty, and check it."""
        fields = self.model_dump(include=set(Question.model_fields))
        if parts.get("minimise") or parts.get("maximise"):
            fields |= {"minimise": None, "maximise": None}
        fields |= {name: value for name, value in parts.items() if value}
        question = validated(Question, fields)
        for text in question.require:
            Requirement.parse(text)
        if question.minimise and question.maximise:
            raise InputError("minimise one column or maximise one; require sets bounds on others")
        if len(question.front_axes) not in (0, 2):
            raise InputError("give two columns, as in cost,max:frames_per_second", "pareto")
        return question

    @functools.cached_property
    def requirements(self) -> list[Requirement]:
        """The texts of `require`, parsed."""
        return [Requirement.parse(text) for text in self.require]

    @property
    def bounded(self) -> list[str]:
        """The columns on which there is a numerical requirement."""
        return [each.column for each in self.requirements if not isinstance(each.bound, str)]

    @property
    def searched(self) -> list[str]:
        """The columns of the objective and of the requirements."""
        return [self.objective.column, *(each.column for each in self.requirements)]

    @property
    def is_a_search(self) -> bool:
        """Whether there is a requirement or an objective."""
        return bool(self.require or self.minimise or self.maximise)

    @property
    def objective(self) -> Objective:
        """What the best design is best at: speed, unless another column was named."""
        return Objective(self.minimise or self.maximise or "seconds", bool(self.maximise))

    @property
    def front_axes(self) -> list[Objective]:
        """The axes of the Pareto front, if they were given."""
        names = [name.strip() for text in self.pareto for name in text.split(",")]
        return [self.direction(name) for name in names]

    def direction(self, name: str) -> Objective:
        """Take less of a column to be better, unless its name or this question says otherwise."""
        prefix, colon, column = name.partition(":")
        if colon and prefix in ("min", "max"):
            return Objective(column, maximised=prefix == "max")
        for known in (self.objective, *(each.margin for each in self.requirements)):
            if known.column == name:
                return known
        return Objective(name, maximised=unit_of(name) == "Hz")

    def check_spelling(self, known: set[str]) -> None:
        """Refuse a near miss. Any other name may yet prove to be a metric of some later point."""
        ranked = [each.column for each in (self.objective, *self.front_axes)]
        for column in (*ranked, *self.bounded, *self.plot):
            name = column.removesuffix(SD)
            if name not in known and difflib.get_close_matches(name.lower(), known, cutoff=0.75):
                raise unknown_column(name, known)


class Ranking(NamedTuple):
    """The answer to a search."""

    searched: list[Row]  # the designs that have the figures to take part
    qualifying: list[Row]  # those that meet the requirements, best first
    nearest: Row | None  # if none does


def rank(designs: Sequence[Row], question: Question) -> Ranking:
    """Rank designs, and refuse a question about a column that they lack.

    A tie goes to the design with more to spare. The nearest is the one whose worst gap is least.
    A design takes no part if the search asks for its cost or its power, and that is unknown.
    """
    if not designs:
        return Ranking([], [], None)
    objective = question.objective
    requirements = question.requirements
    for column in (*question.plot, *(each.column for each in (*question.front_axes, objective))):
        if column not in BILLED:
            check_column(column, designs)
    for each in requirements:
        if each.column not in BILLED:
            check_column(each.column, designs, numeric=not isinstance(each.bound, str))

    billed = BILLED.keys() & question.searched
    searched = [design for design in designs if all(design[name] is not None for name in billed)]
    margins = [each.margin for each in requirements]
    criteria = [objective, *margins, Objective("seconds"), Objective("cost")]
    ranked = [design for design in searched if objective.score(design) < math.inf]
    ranked.sort(key=lambda design: [each.score(design) for each in criteria])
    qualifying = [design for design in ranked if all(each.met_by(design) for each in requirements)]
    if qualifying:
        return Ranking(searched, qualifying, None)

    def gaps(design: Row) -> list[float]:
        return sorted((each.gap(design) for each in requirements), reverse=True)

    return Ranking(searched, [], min(ranked, key=gaps, default=None))


def pareto_front(rows: Iterable[R], minimise: Texts = (), maximise: Texts = ()) -> list[R]:
    """Return the rows for which no other is as good in every column and better in one.

    `rows` are dicts, such as those of `Sweep.designs`. `minimise` and `maximise` each name a column
    or a list of them, whose cells are numbers or quantities such as `"20 MHz"`. The front comes in
    order of the first column, best first. Rows that tie are all kept, and a row that has no value
    in one of the columns is left out.

    >>> import archsim
    >>> rows = [{"cost": 1, "rate": 5}, {"cost": 2, "rate": 4}, {"cost": 3, "rate": 9}]
    >>> archsim.pareto_front(rows, minimise="cost", maximise="rate")
    [{'cost': 1, 'rate': 5}, {'cost': 3, 'rate': 9}]
    """
    objectives = [Objective(column) for column in as_list(minimise)]
    objectives += [Objective(column, maximised=True) for column in as_list(maximise)]
    if not objectives:
        raise InputError("a Pareto front needs columns to minimise or maximise")
    rows = list(rows)
    if not rows:
        return []
    for objective in objectives:
        check_column(objective.column, rows)
    rows_by_score: dict[tuple[float, ...], list[R]] = {}
    for row in rows:
        if all(magnitude(row.get(each.column)) is not None for each in objectives):
            score = tuple(each.score(row) for each in objectives)
            rows_by_score.setdefault(score, []).append(row)

    # In sorted order only an earlier score can beat a later one, and it is no worse in the first
    # column. So it is enough to keep the other columns of the best scores so far.
    front = []
    best = np.empty((0, len(objectives) - 1))
    for score in sorted(rows_by_score):
        others = score[1:]
        is_beaten = (best <= others).all(axis=1).any()
        if not is_beaten:
            front += rows_by_score[score]
            superseded = (best >= others).all(axis=1)
            best = np.vstack([best[~superseded], others])
    return front
