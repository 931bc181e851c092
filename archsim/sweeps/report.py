"""A sweep's tables, the files of its folder, and its summary in a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from archsim.errors import printable
from archsim.report import text
from archsim.report.pages import render
from archsim.report.run_tables import CODE_HEADINGS
from archsim.report.tables import Table
from archsim.scenario.grids import SEED, Row
from archsim.sweeps import finding
from archsim.sweeps.columns import OPERATIONS, RESERVED, SD, grouped, has_values, is_key, shown

if TYPE_CHECKING:
    from archsim.sweeps.results import Sweep

MAX_PLOTS = 6
MAX_PAGE_ROWS = 200
MAX_PAGE_REASONS = 20
MAX_TERMINAL_ROWS = 20
MAX_TERMINAL_REASONS = 5
MAX_REASON_LINES = 6  # in a terminal
MAX_METRICS = 2  # in a table, besides those that the question names
MAX_NAMED = 3  # of the designs that gave no result for one reason
MAX_NUMBERED = 30  # of the designs on a front

DOCUMENT = "sweep.json"
_CURVES = [f"curves-{number}.svg" for number in range(1, MAX_PLOTS + 1)]
_FIGURES = [*_CURVES, "pareto.svg"]
FILE_NAMES = (
    *("sweep.csv", "designs.csv", "report.html", DOCUMENT),
    *_FIGURES,
    *(name.replace(".svg", ".png") for name in _FIGURES),
)


class _Failure(NamedTuple):
    """One reason why points gave no result."""

    status: str
    reason: str
    points: list[str]


def files(sweep: Sweep, *, with_png: bool = False) -> dict[str, bytes]:
    """Return the content of each file of a sweep's folder."""
    written = {"sweep.csv": _csv(sweep.rows)}
    if sweep.has_seeds:
        written["designs.csv"] = _csv(sweep.designs)
    drawn = _drawn(sweep, with_png)
    return written | drawn | {"report.html": page(sweep, drawn), DOCUMENT: sweep.json().encode()}


def page(sweep: Sweep, drawn: dict[str, bytes] | None = None) -> bytes:
    """Return the report as HTML, given its figures if they have been drawn."""
    if drawn is None:
        drawn = _drawn(sweep)
    front = sweep.front()
    listed = front[:MAX_NUMBERED]
    numbers = [str(number) for number in range(1, len(listed) + 1)]
    return render(
        "sweep.html",
        title=sweep.title,
        sweep=sweep,
        seeds=len({row.get(SEED) for row in sweep.rows} - {None}),
        varied=text.listed(" with ".join(axis) for axis in finding.varied_axes(sweep)),
        finding=finding.sentences(sweep),
        cautions=finding.cautions(sweep),
        curves=[
            (column, drawn[name], finding.influences(sweep, column))
            for name, column in _plots(sweep).items()
            if name in drawn
        ],
        pareto=drawn.get("pareto.svg"),
        front=_with_first_column(_designs_table(sweep, listed), "", numbers),
        front_size=len(front),
        designs=_results_table(sweep, _in_order(sweep)[:MAX_PAGE_ROWS]),
        failures=_failures(sweep),
        max_reasons=MAX_PAGE_REASONS,
        constants=Table(["key", "value"], list(sweep.scenario.items())),
    )


def summary(sweep: Sweep) -> str:
    """Return the finding, the leading designs, and why any point gave no result."""
    designs = [design for design in _in_order(sweep) if design["status"] == "ok"]
    lines = [sweep.title, "", text.paragraph(sweep.finding)]
    if designs:
        lines += ["", _results_table(sweep, designs[:MAX_TERMINAL_ROWS], brief=True).text()]
    if len(designs) > MAX_TERMINAL_ROWS:
        lines.append(f"and {text.plural(len(designs) - MAX_TERMINAL_ROWS, 'more design')}")
    if cautions := finding.cautions(sweep):
        lines += ["", *cautions]
    for failure in _failures(sweep)[:MAX_TERMINAL_REASONS]:
        lines += [f"  {failure.status}: {point}" for point in failure.points]
        lines += [f"    {line}" for line in failure.reason.splitlines()[:MAX_REASON_LINES]]
    return printable("\n".join(lines))


def _csv(rows: list[Row]) -> bytes:
    return Table(list(rows[0]), [list(row.values()) for row in rows]).csv()


def _plots(sweep: Sweep) -> dict[str, str]:
    """Return the column that each file of curves draws."""
    question = sweep.question
    asked = [*question.bounded, question.objective.column]
    columns = question.plot or [name for name in asked if name not in sweep.keys] or ["seconds"]
    known = [column for column in dict.fromkeys(columns) if has_values(column, sweep.finished)]
    return dict(zip(_CURVES, known, strict=False))


def _drawn(sweep: Sweep, with_png: bool = False) -> dict[str, bytes]:
    if not sweep.finished:
        return {}
    # Matplotlib is slow to import, and a sweep that is not saved has no use for it.
    from archsim.report.figures import png, svg
    from archsim.sweeps import figures

    drawings = {}
    if finding.varied_axes(sweep):
        drawings = {name: figures.curves(sweep, column) for name, column in _plots(sweep).items()}
    if sweep.front():
        drawings["pareto.svg"] = figures.front(sweep, numbered=MAX_NUMBERED)
    drawn = {}
    for name, drawing in drawings.items():
        drawn[name] = svg(drawing)
        if with_png:
            drawn[name.replace(".svg", ".png")] = png(drawing, dpi=300)
    return drawn


def _in_order(sweep: Sweep) -> list[Row]:
    """Put those that qualify first, best first; then the others, nearest first; then the unrun."""
    if not sweep.question.is_a_search and len(sweep.designs) <= MAX_TERMINAL_ROWS:
        return sweep.designs

    def distance(design: Row) -> tuple[bool, bool, float]:
        worst_gap = max((each.gap(design) for each in sweep.question.requirements), default=0)
        return design["status"] != "ok", design is not sweep.nearest, worst_gap

    qualifying = set(map(id, sweep.qualifying))
    others = [design for design in sweep.designs if id(design) not in qualifying]
    return sweep.qualifying + sorted(others, key=distance)


def _results_table(sweep: Sweep, designs: Sequence[Row], *, brief: bool = False) -> Table:
    """Return a table of designs that says which meet the requirements, if there are any."""
    table = _designs_table(sweep, designs, brief=brief)
    if not sweep.question.requirements:
        return table
    verdicts = {id(design): "unknown" for design in sweep.finished}
    verdicts |= {id(design): "no" for design in sweep._ranking.searched}
    verdicts |= {id(design): "yes" for design in sweep.qualifying}
    return _with_first_column(table, "meets", [verdicts.get(id(each), "") for each in designs])


def _with_first_column(table: Table, heading: str, cells: list[str]) -> Table:
    rows = [[cell, *row] for cell, row in zip(cells, table.rows, strict=True)]
    return Table([heading, *table.header], rows)


def _designs_table(sweep: Sweep, designs: Sequence[Row], *, brief: bool = False) -> Table:
    measures = _measures_to_show(sweep, brief)
    rows = []
    for design in designs:
        row = [shown(key, design[key]) for key in sweep.keys]
        if design["status"] == "ok":
            row += [shown(column, design[column]) for column in measures]
        else:
            row += ["" for _ in measures[:-1]] + [design["status"]]
        rows.append(row)

    # A key is headed by its last part, if that is clear.
    endings = {key: key.rpartition(".")[2] for key in sweep.keys}
    uses = Counter([*endings.values(), *measures, "model", "name"])
    header = [ending if uses[ending] == 1 else key for key, ending in endings.items()]
    for column in measures:
        follows_its_mean = column.endswith(SD) and column.removesuffix(SD) in measures
        header.append("±" if follows_its_mean else column)
    return Table(header, rows)


def _measures_to_show(sweep: Sweep, brief: bool) -> list[str]:
    """Return those asked about, any overflows, and instructions or else integer operations.

    Unless `brief`, add some in which designs differ.
    """

    def differs(column: str) -> bool:
        return len({design[column] for design in sweep.finished}) > 1

    def is_metric(column: str) -> bool:
        is_derived = column.startswith("phases.") or column.endswith(SD)
        return not (column in RESERVED or is_key(column) or is_derived)

    question = sweep.question
    known = sweep.designs[0].keys()
    wanted = [question.objective.column, *(each.column for each in question.requirements)]
    wanted += [*(axis.column for axis in sweep.front_axes), *question.plot]
    if any(design.get("overflows") for design in sweep.finished):
        wanted.append("overflows")
    if "instructions" in known:
        wanted += CODE_HEADINGS
    elif any(map(_works_on_integers, sweep.finished)):
        wanted += [kind for kind in OPERATIONS if any(design[kind] for design in sweep.finished)]
    if not brief:
        wanted += filter(differs, ("seconds", "processors", "cost", "pixel_error"))
        wanted += [name for name in known if is_metric(name) and differs(name)][:MAX_METRICS]
    measures = []
    for column in [*wanted, "bottleneck"]:
        if column in known and column not in sweep.keys:
            measures.append(column)
            if any(design.get(column + SD) for design in sweep.finished):
                measures.append(column + SD)
    return list(dict.fromkeys(measures))


def _works_on_integers(design: Row) -> bool:
    """Say whether a design's integer arithmetic is more than the subscripts of its floats."""
    if design.get("int_mul") is None:  # in a sweep that did not count integers
        return False
    return bool(design["int_mul"] > design["mul"] or not (design["mul"] or design["add"]))


def _failures(sweep: Sweep) -> list[_Failure]:
    unrun = [row for row in sweep.rows if row["status"] != "ok"]
    failures = []
    for (status, reason), rows in grouped(unrun, ["status", "reason"]).items():
        designs = list(grouped(rows, sweep.keys).values())
        names = [_name_with_seeds(sweep, points) for points in designs[:MAX_NAMED]]
        if len(designs) > MAX_NAMED:
            names.append(f"and {len(designs) - MAX_NAMED:,} more")
        failures.append(_Failure(status, reason, names))
    return failures


def _name_with_seeds(sweep: Sweep, points: Sequence[Row]) -> str:
    first = points[0]
    if first.get(SEED) is None:
        return sweep.name(first)
    seeds = f"{len(points):,} seeds" if len(points) > 1 else f"seed {first[SEED]}"
    return f"{sweep.name(first)}, at {seeds}"
