"""What is asked of a sweep: its requirements, its objective, and the columns to draw."""

import difflib
import functools
from collections.abc import Collection
from typing import Any

from archsim.errors import InputError
from archsim.schema import validated
from archsim.sweeps.columns import SPREAD, check_column, unit_of
from archsim.sweeps.plans import Asked
from archsim.sweeps.search import Objective, Requirement


class Question(Asked):
    def but(self, **given: Any) -> "Question":
        """Return this question with the parts that are given replaced, and check it."""
        given = {key: value for key, value in given.items() if value}
        aim = (
            {"minimise": None, "maximise": None} if given.keys() & {"minimise", "maximise"} else {}
        )
        question = validated(Question, self.model_dump() | aim | given)
        question.requirements  # noqa: B018 (refuses one that is badly written)
        if question.minimise and question.maximise:
            raise InputError("minimise one column or maximise one; require sets bounds on others")
        if len(question.front_axes) not in (0, 2):
            raise InputError("pareto: give two columns, as in cost,max:frames_per_second")
        return question

    @functools.cached_property
    def requirements(self) -> list[Requirement]:
        return list(map(Requirement.parse, self.require))

    @property
    def is_a_search(self) -> bool:
        return bool(self.require or self.minimise or self.maximise)

    @property
    def objective(self) -> Objective:
        return Objective(self.minimise or self.maximise or "seconds", bool(self.maximise))

    @property
    def front_axes(self) -> list[Objective]:
        return [self.sense(name.strip()) for text in self.pareto for name in text.split(",")]

    def sense(self, name: str) -> Objective:
        """Less is better, unless the name, the search or the unit says otherwise."""
        if name.startswith(("min:", "max:")):
            return Objective(name[4:], name.startswith("max:"))
        if name == self.objective.column:
            return self.objective
        bounds = [each.comparison for each in self.requirements if each.column == name]
        return Objective(name, bounds[0][0] == ">" if bounds else unit_of(name) == "Hz")

    def check_spelling(self, known: Collection[str]) -> None:
        """Refuse a near miss. Any other name may yet prove to be a metric of some later point."""
        used = [each.column for each in (self.objective, *self.front_axes)] + self.bounded
        for name in (name.removesuffix(SPREAD) for name in used + self.plot):
            if name not in known and difflib.get_close_matches(name.lower(), known, cutoff=0.75):
                check_column(name, [dict.fromkeys(known)])

    @property
    def bounded(self) -> list[str]:
        """The columns on which there is a numerical requirement."""
        return [each.column for each in self.requirements if not isinstance(each.bound, str)]
