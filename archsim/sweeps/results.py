"""The rows of a finished sweep, the designs that they stand for, and the question put to them."""

import functools
import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from archsim.errors import InputError, blaming
from archsim.scenario.grids import SEED, Row
from archsim.schema import Schema, read_text, validated
from archsim.sweeps.columns import SPREAD, check_column
from archsim.sweeps.pareto import Columns, pareto_front
from archsim.sweeps.plans import DESIGN, SECTIONS
from archsim.sweeps.points import FIGURES, NOTES
from archsim.sweeps.questions import Question
from archsim.sweeps.search import Objective, Verdict, search

FORMAT = 1
DOCUMENT = "sweep.json"


class _Stored(Schema):
    title: str
    scenario: dict[str, Any]
    axes: list[tuple[str, ...]]
    rows: list[dict[str, bool | int | float | str | None]]
    question: Question
    assumptions: dict[str, list[tuple[str, str, str]]]


@dataclass(eq=False, repr=False)
class Swept:
    title: str
    scenario: dict[str, Any]  # the dotted keys that are the same at every point
    axes: list[tuple[str, ...]]
    rows: list[Row]  # one for each point, all with the same columns
    question: Question = field(default_factory=Question)
    assumptions: dict[str, list[tuple[str, str, str]]] = field(default_factory=dict)  # by machine

    @functools.cached_property
    def keys(self) -> list[str]:
        """The columns that tell one design from another."""
        return list(dict.fromkeys(key for axis in self.axes for key in axis if key != SEED))

    @functools.cached_property
    def designs(self) -> list[Row]:
        """A row for each design. With seeds, figures are means, and `NAME.sd` is their spread."""
        if not any(SEED in axis for axis in self.axes):
            return self.rows
        replicates = defaultdict[tuple[Any, ...], list[Row]](list)
        for row in self.rows:
            replicates[tuple(map(row.get, self.keys))].append(row)
        return tabulated(map(_averaged, replicates.values()))

    @functools.cached_property
    def finished(self) -> list[Row]:
        """The designs that ran at every seed. Only these are searched and drawn."""
        return [design for design in self.designs if design["status"] == "ok"]

    @functools.cached_property
    def verdict(self) -> Verdict:
        for name in [*self.question.plot, *(axis.column for axis in self.question.front_axes)]:
            if self.finished:
                check_column(name, self.finished)
        return search(self.finished, self.question.requirements, self.question.objective)

    @property
    def best(self) -> Row | None:
        """The best design that meets the requirements. With no objective, it is the fastest."""
        return self.verdict.best

    @property
    def nearest(self) -> Row | None:
        """If no design meets the requirements, the one that comes nearest."""
        return self.verdict.nearest

    @functools.cached_property
    def front_axes(self) -> list[Objective]:
        """Those that were picked, or else the two most pressing columns in which designs differ."""
        question = self.question
        names = [question.objective.column] * bool(question.minimise or question.maximise)
        names += [*question.bounded, "seconds", "cost", "processors", "pixel_error"]
        axes = [question.sense(name) for name in dict.fromkeys(names)]
        differing = [a for a in axes if len(set(map(a.score, self.finished)) - {math.inf}) > 1]
        chosen = sorted(differing[:2], key=lambda axis: axis.column not in ("cost", "processors"))
        return question.front_axes or (chosen if len(chosen) == 2 else [])

    def front(self, minimise: Columns = (), maximise: Columns = ()) -> list[Row]:
        """Return the Pareto front on any number of columns, or else on those of the report."""
        if minimise or maximise:
            return pareto_front(self.finished, minimise, maximise)
        if not (axes := self.front_axes):
            return []
        senses = ([a.column for a in axes if a.maximised == more] for more in (False, True))
        return sorted(pareto_front(self.finished, *senses), key=axes[0].score)

    def name(self, row: Row) -> str:
        """Return the keys and values that pick out a design."""
        keys = (key for key in self.keys if key != DESIGN and row[key] is not None)
        parts = row.get(DESIGN), ", ".join(f"{key}={row[key]}" for key in keys)
        return " with ".join(filter(None, parts)) or "the scenario"

    def document(self) -> dict[str, Any]:
        stored = {name: getattr(self, name) for name in _Stored.model_fields}
        return {
            "format": FORMAT,
            "title": self.title,
            "best": self.best,
            "nearest": self.nearest,
            "front": {"axes": [a._asdict() for a in self.front_axes], "designs": self.front()},
            **stored,
            "question": self.question.model_dump(),
            **({} if self.designs is self.rows else {"designs": self.designs}),
        }

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Read a sweep's folder, given it or its `sweep.json`. Nothing is unpickled."""
        path = Path(folder) if Path(folder).name == DOCUMENT else Path(folder, DOCUMENT)
        text = read_text(path)
        with blaming(f"{path}: this sweep cannot be read"):
            try:
                document = json.loads(text)
                if document["format"] != FORMAT:
                    raise InputError(f"format {document['format']} needs a newer archsim")
                stored = validated(_Stored, {name: document[name] for name in _Stored.model_fields})
            except (json.JSONDecodeError, LookupError, TypeError) as error:
                raise InputError(f"it is damaged: {error}") from None
            needed = {"status", "reason", *FIGURES, *(key for axis in stored.axes for key in axis)}
            if not (stored.rows and all(needed <= row.keys() for row in stored.rows)):
                raise InputError("it is damaged: its rows lack some columns")
        return cls(**dict(stored))


def tabulated(rows: Iterable[Row]) -> list[Row]:
    """Give all rows the same columns: keys, status, figures, metrics, phases and notes."""
    rows = list(rows)
    found = dict.fromkeys(name for row in rows for name in row)
    keys = [name for name in found if is_key(name)]
    figures = [each for name in FIGURES for each in (name, name + SPREAD) if each in {name, *found}]
    first = [*keys, "status", *(["replicates"] if "replicates" in found else []), *figures]
    rest = [name for name in found if name not in {*first, *NOTES}]
    rest.sort(key=lambda name: name.startswith("phases."))
    columns = [*first, *rest, *(name for name in NOTES if name in found or name == "reason")]
    return [{name: row.get(name) for name in columns} for row in rows]


def is_key(column: str) -> bool:
    return column.split(".")[0] in (DESIGN, *SECTIONS)


def _averaged(replicates: Sequence[Row]) -> Row:
    good = [row for row in replicates if row["status"] == "ok"]
    design = {name: value for name, value in replicates[0].items() if is_key(name) and name != SEED}
    design |= {"status": "ok", "replicates": len(good)}
    for row in [row for row in replicates if row["status"] != "ok"][:1]:
        design |= {"status": row["status"], "reason": f"seed {row[SEED]}: {row['reason']}"}
    for name in [name for name in replicates[0] if name not in {*design, SEED, *NOTES}]:
        if not (values := [row[name] for row in good if row[name] is not None]):
            design[name] = None
        elif any(isinstance(value, str) for value in values):
            design[name] = Counter(values).most_common(1)[0][0]
        else:
            design[name], design[name + SPREAD] = _mean_and_spread(values)
    return design


def _mean_and_spread(values: list[float]) -> tuple[float, float | None]:
    """The spread is the sample standard deviation."""
    mean = values[0] if len(set(values)) == 1 else math.fsum(values) / len(values)
    squares = math.fsum((value - mean) ** 2 for value in values)
    return mean, math.sqrt(squares / (len(values) - 1)) if len(values) > 1 else None
