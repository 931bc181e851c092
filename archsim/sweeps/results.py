"""A finished sweep, and its stored form, `sweep.json`."""

import functools
import json
import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from archsim.errors import InputError, blaming
from archsim.report.pages import framed
from archsim.scenario.folders import Output
from archsim.scenario.grids import SEED, Row
from archsim.schema import Schema, read_text, validated
from archsim.sweeps import report
from archsim.sweeps.columns import (
    DESIGN,
    MEASURES,
    OPTIONAL_MEASURES,
    Keys,
    averaged,
    grouped,
    has_values,
    tabulated,
)
from archsim.sweeps.finding import sentences
from archsim.sweeps.search import Objective, Question, Texts, pareto_front, rank

FORMAT = 1


class _Stored(Schema):
    """The entries of `sweep.json` from which all its others follow."""

    title: str
    scenario: dict[str, Any]
    axes: list[Keys]
    rows: list[dict[str, bool | int | float | str | None]]
    question: Question
    assumptions: dict[str, list[tuple[str, str, str]]]


@dataclass(eq=False, repr=False)
class Sweep:
    """The points of a sweep, and the answer to the question that was put to them.

    `rows` has a dict for each point, all with the same columns. `axes` lists the keys that were
    varied, and `scenario` holds those that were not. `reused` counts the points that were found in
    the output folder and not run, and `changed_files` names any file that was edited meanwhile.

    A sweep prints as a summary, and a notebook shows its report.
    """

    title: str
    scenario: dict[str, Any]
    axes: list[Keys]
    rows: list[Row]
    question: Question = field(default_factory=Question)
    assumptions: dict[str, list[tuple[str, str, str]]] = field(default_factory=dict)
    reused: int = 0
    changed_files: list[str] = field(default_factory=list)
    input_files: set[Path] = field(default_factory=set)  # which saving never replaces

    def __post_init__(self) -> None:
        self._ranking = rank(self.finished, self.question)

    @functools.cached_property
    def keys(self) -> list[str]:
        """The columns that tell one design from another."""
        return list(dict.fromkeys(key for axis in self.axes for key in axis if key != SEED))

    @property
    def has_seeds(self) -> bool:
        """Whether `seed` was varied, so that each design has several points."""
        return any(SEED in axis for axis in self.axes)

    @functools.cached_property
    def designs(self) -> list[Row]:
        """A dict for each design. With seeds it has means, and their deviations as `NAME.sd`."""
        if not self.has_seeds:
            return self.rows
        return tabulated([averaged(points) for points in grouped(self.rows, self.keys).values()])

    @functools.cached_property
    def finished(self) -> list[Row]:
        """The designs that ran at every seed. Only these are searched and drawn."""
        return [design for design in self.designs if design["status"] == "ok"]

    @property
    def qualifying(self) -> list[Row]:
        """The designs that meet the requirements, best first."""
        return self._ranking.qualifying

    @property
    def best(self) -> Row | None:
        """The best design that meets the requirements, or None. By default it is the fastest."""
        return self.qualifying[0] if self.qualifying else None

    @property
    def nearest(self) -> Row | None:
        """The design that comes nearest if none meets the requirements, and otherwise None."""
        return self._ranking.nearest

    @property
    def finding(self) -> str:
        """The sentences that name the best design, or the nearest, and its bottleneck."""
        return " ".join(sentences(self))

    @functools.cached_property
    def front_axes(self) -> list[Objective]:
        """The two axes of the report's Pareto front, each with its `column` and `maximised`.

        Unless they were given, they are the first two in which designs differ of the search's
        columns, `seconds`, `cost`, `processors` and `pixel_error`. There may be none.
        """
        question = self.question
        if question.front_axes:
            return question.front_axes
        names = [*question.bounded, "seconds", "cost", "processors", "pixel_error"]
        if question.minimise or question.maximise:
            names.insert(0, question.objective.column)
        differing = []
        for axis in map(question.direction, dict.fromkeys(names)):
            if len({axis.score(design) for design in self.finished} - {math.inf}) > 1:
                differing.append(axis)
        if len(differing) < 2:
            return []
        return sorted(differing[:2], key=lambda axis: axis.column not in ("cost", "processors"))

    def front(self, minimise: Texts = (), maximise: Texts = ()) -> list[Row]:
        """Return the designs on the Pareto front of some columns, or else of `front_axes`."""
        if minimise or maximise:
            return pareto_front(self.finished, minimise, maximise)
        drawable = [has_values(axis.column, self.finished) for axis in self.front_axes]
        if not (drawable and all(drawable)):
            return []
        minimise = [axis.column for axis in self.front_axes if not axis.maximised]
        maximise = [axis.column for axis in self.front_axes if axis.maximised]
        return sorted(pareto_front(self.finished, minimise, maximise), key=self.front_axes[0].score)

    def search(
        self, require: Texts = (), *, minimise: str | None = None, maximise: str | None = None
    ) -> Self:
        """Return the same points with other requirements and another objective. Nothing is run."""
        drawn = Question(pareto=self.question.pareto, plot=self.question.plot)
        question = drawn.updated(require=require, minimise=minimise, maximise=maximise)
        return replace(self, question=question)

    def name(self, row: Row) -> str:
        """Return the keys and values that pick out a design, as in `machine.nodes=4`."""
        keys = [key for key in self.keys if key != DESIGN and row[key] is not None]
        values = ", ".join(f"{key}={row[key]}" for key in keys)
        return " with ".join(part for part in (row.get(DESIGN), values) if part) or "the scenario"

    def json(self) -> str:
        """Return the text of `sweep.json`."""
        front_axes = [axis._asdict() for axis in self.front_axes]
        document = {
            "format": FORMAT,
            "title": self.title,
            "finding": self.finding,
            "best": self.best,
            "nearest": self.nearest,
            "front": {"axes": front_axes, "designs": self.front()},
            "scenario": self.scenario,
            "axes": self.axes,
            "rows": self.rows,
            "question": self.question.model_dump(),
            "assumptions": self.assumptions,
        }
        if self.has_seeds:
            document["designs"] = self.designs
        return json.dumps(document, indent=2, allow_nan=False) + "\n"

    def save(self, folder: str | Path, *, png: bool = False) -> None:
        """Write the rows and the report to a folder. With `png`, figures are PNG as well as SVG."""
        output = Output(Path(folder), "sweep", report.FILE_NAMES, self.input_files)
        output.write(report.files(self, with_png=png))

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Read a saved sweep, given its folder or its `sweep.json`. Nothing is unpickled."""
        path = Path(folder)
        if path.name != report.DOCUMENT:
            path /= report.DOCUMENT
        text = read_text(path)
        with blaming(f"{path}: this sweep cannot be read"):
            try:
                document = json.loads(text)
                if document["format"] != FORMAT:
                    raise InputError(f"format {document['format']} needs a newer archsim")
                stored = validated(_Stored, {name: document[name] for name in _Stored.model_fields})
            except (json.JSONDecodeError, LookupError, TypeError) as error:
                raise InputError(f"it is damaged: {error}") from None
            needed = {"status", "reason", *MEASURES}.union(*stored.axes) - OPTIONAL_MEASURES
            if not (stored.rows and all(needed <= row.keys() for row in stored.rows)):
                raise InputError("it is damaged: its rows lack some columns")
            return cls(**dict(stored))

    def __repr__(self) -> str:
        return report.summary(self)

    def _repr_html_(self) -> str:
        return framed(report.page(self))
