"""A figure from outside archsim, the one that a simulation gave, and whether they agree."""

from dataclasses import dataclass
from typing import Any, Self

from archsim.plugins import SHIPPED
from archsim.schema import read_toml


@dataclass(frozen=True)
class Verdict:
    """Whether a claim holds, and why. `str` words it, as in "miss: outside 3% (+4.0%)"."""

    holds: bool
    reason: str = ""

    def __str__(self) -> str:
        return self._worded(miss="miss")

    def markdown(self) -> str:
        """Return the wording with a miss in bold."""
        return self._worded(miss="**miss**")

    def _worded(self, miss: str) -> str:
        if self.holds:
            return self.reason or "holds"
        return f"{miss}: {self.reason}" if self.reason else miss

    @classmethod
    def within(cls, simulated: float, published: float, tolerance: float) -> Self:
        """Judge a figure that may differ from the published one by a fraction of it."""
        error = simulated / published - 1
        holds = abs(error) <= tolerance
        side = "within" if holds else "outside"
        return cls(holds, f"{side} {tolerance:.0%} ({error:+.1%})")

    @classmethod
    def accounted_for(cls, difference: int, explained: int) -> Self:
        """Judge a count whose difference from the published one must be wholly explained."""
        if difference != explained:
            return cls(False, f"{difference - explained:+,} not accounted for")
        if difference:
            return cls(True, f"differs by {difference:+,}, itemised")
        return cls(True, "exact")

    @classmethod
    def at_most(cls, simulated: float, target: float) -> Self:
        """Judge a figure that must not exceed a target."""
        holds = simulated <= target
        return cls(holds, "meets the target" if holds else "above the target")

    @classmethod
    def reaches(cls, simulated: float, low: float, high: float) -> Self:
        """Judge a figure that must reach the lower end of a published range."""
        holds = simulated >= low
        side = "reaches" if holds else "below"
        return cls(holds, f"{side} {low} to {high}")

    @classmethod
    def is_bulk(cls, share: float, least: float) -> Self:
        """Judge a share that is said to be the bulk of a whole, which means at least `least`."""
        holds = share >= least
        return cls(holds, "is the bulk" if holds else "not the bulk")


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A published figure beside the simulated one, with the verdict on their agreement."""

    id: str
    title: str
    published: float
    simulated: float
    unit: str
    verdict: Verdict
    basis: str  # how the simulated figure was got, or what kind of evidence the published one is
    use: str = ""  # what part the published figure had in setting the model's constants
    note: str = ""

    @property
    def holds(self) -> bool:
        """Whether the figures agree as well as they should."""
        return self.verdict.holds

    @property
    def error(self) -> float:
        """The simulated figure's excess over the published one, as a fraction of that."""
        return self.simulated / self.published - 1

    def document(self) -> dict[str, Any]:
        """Return the claim as `archsim reproduce --json` prints it."""
        return {
            "id": self.id,
            "title": self.title,
            "published": self.published,
            "simulated": self.simulated,
            "unit": self.unit,
            "basis": f"{self.basis}; {self.use}" if self.use else self.basis,
            "verdict": str(self.verdict),
            "note": self.note,
        }


def published(name: str) -> dict[str, Any]:
    """Return the outside figures in `models/published/NAME.toml`.

    They are kept in data files so that no code that simulates can reach them.
    """
    return read_toml(SHIPPED / "models" / "published" / f"{name}.toml")
