"""A figure from outside archsim, beside the one that a simulation gave."""

from typing import Any, NamedTuple

from archsim.plugins import SHIPPED
from archsim.schema import read_toml


class Claim(NamedTuple):
    id: str
    title: str
    published: float
    simulated: float
    unit: str
    basis: str  # how the simulated figure was got, or what kind of evidence the other is
    verdict: str  # begins with "miss" if it is one
    note: str = ""

    @property
    def error(self) -> float:
        return self.simulated / self.published - 1


def published(name: str) -> dict[str, Any]:
    """Return outside figures. They live in data files, which nothing that simulates can reach."""
    return read_toml(SHIPPED / "models" / "published" / f"{name}.toml")


def closeness(published: float, simulated: float, tolerance: float) -> str:
    """Return the verdict on a figure that should be within a fraction of the published one."""
    error = simulated / published - 1
    return (
        f"{'within' if abs(error) <= tolerance else 'miss: outside'} {tolerance:.0%} ({error:+.1%})"
    )
