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
    def accounted_for(
        cls, difference: int, explained: int, inferred: int = 0, unexplained: int = 0
    ) -> Self:
        """Judge a count whose difference from the published one must be the sum of three parts.

        The `explained` part follows from what the source prints, and the `inferred` part was
        solved from the source's own totals. The `unexplained` part is a known remainder.
        """
        parts = {"explained": explained, "inferred": inferred, "unexplained": unexplained}
        remainder = difference - sum(parts.values())
        if remainder:
            return cls(False, f"{remainder:+,} not accounted for")
        if inferred or unexplained:
            amounts = [f"{amount:+,} {kind}" for kind, amount in parts.items() if amount]
            return cls(True, f"differs by {difference:+,}: {', '.join(amounts)}")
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
    in_sample: bool  # whether the figure set a constant, or a choice was made with it in view
    use: str = ""  # what part the published figure had in building the model
    note: str = ""
    inferred: int = 0  # how much of a count's agreement was solved from the published totals
    unexplained: int = 0  # how much of a count's difference has no known cause

    @property
    def sample(self) -> str:
        """The word for the kind of check: "in-sample" or "independent"."""
        return "in-sample" if self.in_sample else "independent"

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
            "in_sample": self.in_sample,
            "inferred": self.inferred,
            "unexplained": self.unexplained,
        }


def published(name: str) -> dict[str, Any]:
    """Return the outside figures in `models/published/NAME.toml`.

    They are kept in data files so that no code that simulates can reach them.
    """
    return read_toml(SHIPPED / "models" / "published" / f"{name}.toml")
