"""The parts of a run's report that plug-ins add."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from archsim import plugins
from archsim.plugins import Hook
from archsim.report.tables import Table
from archsim.scenario.results import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EVERY_WORKLOAD = "all"


@dataclass(frozen=True)
class Section:
    """A part of a run's report: a `title`, a paragraph of plain `text`, a `Table` and a figure.

    `figure` is a function that returns a matplotlib figure, and is called only for a page. The
    terminal's summary shows the table alone.
    """

    title: str
    text: str = ""
    table: Table | None = None
    figure: "Callable[[], Figure] | None" = None


def sections(result: Result) -> list[Section]:
    """Return the sections that are registered for this run's workload, or for every one."""
    names = dict.fromkeys([result.workload["name"], EVERY_WORKLOAD])
    makers = [maker for name in names for maker in plugins.load_all(Hook.SECTIONS, name)]
    return [section for make in makers if (section := make(result)) is not None]
