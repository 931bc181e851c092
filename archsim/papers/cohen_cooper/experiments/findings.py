"""An experiment's trials, and what the paper says of it as tests of them."""

from typing import NamedTuple

from archsim.analysis.claims import published
from archsim.papers.cohen_cooper.experiments.trials import Trial


class Finding(NamedTuple):
    said: str  # by the paper, and in brackets how that is read
    measured: str
    holds: bool


class Experiment(NamedTuple):
    panels: list[tuple[str, Trial]]
    staged: list[int]  # the panels that are also drawn stage by stage
    findings: list[Finding]


def against(one: Trial, other: Trial) -> str:
    return f"{one.error():.1f}% wrong against {other.error():.1f}%"


def better(said: str, one: Trial, other: Trial) -> Finding:
    return Finding(said, against(one, other), one.error() < other.error())


def near(said: str, measured: Trial) -> Finding:
    most = published("experiments")["paper"]["boundary_pixels"]
    found = f"{measured.distance:.1f} px"
    if measured.blank:
        found = f"no boundary in {measured.blank} of {len(measured.runs)}"
    return Finding(f"{said} (within {most} px)", found, measured.distance <= most)


def recognised(said: str, measured: Trial, side: int, percent: int) -> Finding:
    right, pure = measured.windows_right(side)
    reading = f"{said} ({percent}% of those with one texture)"
    return Finding(reading, f"{right} of {pure}", 100 * right >= percent * pure)
