"""The parts of a run's report that plug-ins add."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from archsim import plugins
from archsim.errors import located
from archsim.plugins import Hook
from archsim.report.tables import Code, Share, Table
from archsim.scenario.answers import SCORER_ERROR
from archsim.scenario.results import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EVERY_WORKLOAD = "all"


@dataclass(frozen=True)
class Section:
    """A part that a plug-in adds to a run's report.

    It has a `title`, and any of a paragraph of `text`, a `Table` and a `figure`. The words and
    cells are shown as they are, and never read as HTML. `figure` is a function that returns a
    matplotlib figure, and is called only for a page. The terminal's summary shows the table alone.

    An entry point in the group `archsim.sections` names a function that takes a `Result` and
    returns a section, or `None` to add nothing. The entry point's name is that of the workload to
    which it applies, or `all`. If the function raises, the result and the rest of its report are
    still written, and the page and the summary give the error.

    >>> import archsim
    >>> def traffic(result):
    ...     rows = [(node["name"], node["bytes_sent"]) for node in result.nodes]
    ...     return archsim.Section("Traffic", table=archsim.Table(["Node", "Bytes sent"], rows))
    >>> len(traffic(archsim.run("jacobi")).table.rows)
    16
    """

    title: str
    text: str = ""
    table: Table | None = None
    figure: "Callable[[], Figure] | None" = None


class RenderedSection(NamedTuple):
    """A section from which no more of a plug-in's code needs to run."""

    title: str
    text: str
    table: Table | None
    svg: bytes | None


class Additions(NamedTuple):
    """What the plug-ins gave for one run: their sections, and a message for each that failed."""

    sections: list[RenderedSection]
    errors: list[str]


def additions(result: Result, *, with_figures: bool) -> Additions:
    """Make the sections that are registered for this run's workload, or for every workload."""
    registered = plugins.registered(Hook.SECTIONS)
    names = dict.fromkeys([result.workload["name"], EVERY_WORKLOAD])
    entry_points = [entry for name in names for entry in registered.get(name, [])]
    found = Additions(sections=[], errors=[])
    if SCORER_ERROR in result.answer:
        found.errors.append(result.answer[SCORER_ERROR])
    for entry in entry_points:
        # A run may have taken hours, so a fault in a plug-in must not stop it from being saved.
        try:
            section = entry.load()(result)
            if section is not None:
                found.sections.append(_rendered(section, with_figures))
        except Exception as error:
            found.errors.append(f"The report section {entry.value} failed: {located(error)}")
    return found


def _rendered(section: object, with_figure: bool) -> RenderedSection:
    if not isinstance(section, Section):
        raise TypeError(f"it returned a {type(section).__name__}, and not a Section or None")
    picture = None
    if with_figure and section.figure is not None:
        from archsim.report.figures import svg

        figure = section.figure()
        if not hasattr(figure, "savefig"):
            raise TypeError("its figure function should return a matplotlib Figure")
        picture = svg(figure)
    table = None if section.table is None else _as_text(section.table)
    return RenderedSection(str(section.title), str(section.text), table, picture)


def _as_text(table: Table) -> Table:
    """Check a table's shape, and make its cells plain text, which a page always escapes."""
    if not isinstance(table, Table):
        raise TypeError("its table should be an archsim.Table")
    header = [str(name) for name in table.header]
    rows = [[_cell_as_text(cell) for cell in row] for row in table.rows]
    for row in rows:
        if len(row) != len(header):
            raise ValueError(f"its table has {len(header)} columns, but a row has {len(row)}")
    return Table(header, rows)


def _cell_as_text(cell: object) -> object:
    if isinstance(cell, Share):
        return Share(float(cell.fraction))
    if isinstance(cell, Code):
        return Code(str(cell.code))
    return str(cell)
