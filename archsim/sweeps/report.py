"""The files of a sweep's folder, and its summary in a terminal."""

import json
from collections.abc import Sequence

from archsim.errors import printable
from archsim.report import text
from archsim.report.pages import render
from archsim.report.tables import Table
from archsim.scenario.grids import SEED, Row
from archsim.sweeps import text as sweep_text
from archsim.sweeps.curves import varied_axes
from archsim.sweeps.results import DOCUMENT, Swept

MAX_PLOTS = 6
MAX_ROWS, MAX_REASONS = 200, 20
MAX_TERMINAL_ROWS, MAX_TERMINAL_REASONS = 20, 5
CURVES = [f"curves-{k + 1}.svg" for k in range(MAX_PLOTS)]
NAMES = ("sweep.csv", "designs.csv", *CURVES, "pareto.svg", "report.html", DOCUMENT)


def files(swept: Swept, *, with_png: bool = False) -> dict[str, bytes]:
    tables = {"sweep.csv": swept.rows}
    if swept.designs is not swept.rows:
        tables["designs.csv"] = swept.designs
    drawn = _drawn(swept, with_png)
    return {
        **{
            name: Table([*rows[0]], [[*r.values()] for r in rows]).csv()
            for name, rows in tables.items()
        },
        **drawn,
        "report.html": page(swept, drawn),
        DOCUMENT: document(swept).encode(),
    }


def document(swept: Swept) -> str:
    whole = swept.document()
    head = {key: whole[key] for key in ("format", "title")}
    finding = " ".join(sweep_text.finding(swept))
    return json.dumps(head | {"finding": finding} | whole, indent=2, allow_nan=False) + "\n"


def page(swept: Swept, drawn: dict[str, bytes] | None = None) -> bytes:
    drawn = _drawn(swept) if drawn is None else drawn
    front, ranked = swept.front(), _ranked(swept)
    header, rows = sweep_text.designs_table(swept, front[: sweep_text.MAX_NUMBERED])
    return render(
        "sweep.html",
        title=swept.title,
        swept=swept,
        finding=sweep_text.finding(swept),
        cautions=sweep_text.cautions(swept),
        scope=_scope(swept),
        curves=[
            (column, drawn[name], sweep_text.influences(swept, column))
            for column, name in zip(_plotted(swept), CURVES, strict=False)
            if name in drawn
        ],
        pareto=drawn.get("pareto.svg"),
        front=Table(["", *header], [[str(k), *row] for k, row in enumerate(rows, 1)]),
        front_size=len(front),
        designs=_with_verdicts(swept, ranked[:MAX_ROWS]),
        setbacks=sweep_text.setbacks(swept),
        most_reasons=MAX_REASONS,
        fixed=[[key, str(value)] for key, value in swept.scenario.items()],
    )


def summary(swept: Swept) -> str:
    """Return the finding, the leading designs, and why any point gave no result."""
    ranked = [design for design in _ranked(swept) if design["status"] == "ok"]
    lines = [swept.title, "", text.paragraph(" ".join(sweep_text.finding(swept)))]
    if ranked:
        lines += [
            "",
            _with_verdicts(swept, ranked[:MAX_TERMINAL_ROWS], brief=True).text(),
        ]
    if (more := len(ranked) - MAX_TERMINAL_ROWS) > 0:
        lines.append(f"and {text.plural(more, 'more design')}")
    if cautions := sweep_text.cautions(swept):
        lines += ["", *cautions]
    for status, points, reason in sweep_text.setbacks(swept)[:MAX_TERMINAL_REASONS]:
        lines += [
            *(f"  {status}: {point}" for point in points),
            *(f"    {line}" for line in reason.splitlines()[:6]),
        ]
    return printable("\n".join(lines))


def _plotted(swept: Swept) -> list[str]:
    question = swept.question
    asked = [*question.bounded, question.objective.column]
    names = question.plot or [name for name in asked if name not in swept.keys] or ["seconds"]
    return list(dict.fromkeys(names))[:MAX_PLOTS]


def _drawn(swept: Swept, with_png: bool = False) -> dict[str, bytes]:
    if not (swept.best or swept.nearest):
        return {}
    from archsim.report.figures import png, svg
    from archsim.sweeps import figures as sweep_figures

    drawings = {
        name: sweep_figures.curves(swept, column)
        for column, name in zip(_plotted(swept), CURVES, strict=False)
    }
    drawings["pareto.svg"] = sweep_figures.front(swept) if swept.front() else None
    drawn = {name: svg(drawing) for name, drawing in drawings.items() if drawing}
    for name, drawing in drawings.items():
        if drawing and with_png:
            drawn[name.replace(".svg", ".png")] = png(drawing, 300)
    return drawn


def _ranked(swept: Swept) -> list[Row]:
    """Those that meet the requirements, best first; the rest, nearest first; those not run."""
    question = swept.question
    if not question.is_a_search and len(swept.designs) <= MAX_TERMINAL_ROWS:
        return swept.designs
    meeting = swept.verdict.meeting
    chosen = set(map(id, meeting))
    rest = [design for design in swept.designs if id(design) not in chosen]
    rest.sort(
        key=lambda design: (
            design["status"] != "ok",
            design is not swept.nearest,
            max((each.gap(design) for each in question.requirements), default=0),
        )
    )
    return meeting + rest


def _with_verdicts(swept: Swept, designs: Sequence[Row], brief: bool = False) -> Table:
    header, rows = sweep_text.designs_table(swept, designs, brief=brief)
    if swept.question.requirements:
        meeting = set(map(id, swept.verdict.meeting))
        verdicts = ["yes" if id(d) in meeting else "no" * (d["status"] == "ok") for d in designs]
        rows = [[verdict, *row] for verdict, row in zip(verdicts, rows, strict=True)]
        header = ["meets", *header]
    return Table(header, rows)


def _scope(swept: Swept) -> str:
    keys = [" with ".join(axis) for axis in varied_axes(swept)]
    seeds = {row.get(SEED) for row in swept.rows} - {None}
    scope = text.plural(len(swept.designs), "design") + f", by {text.listed(keys)}" * bool(keys)
    if swept.designs is swept.rows:
        return f"{scope}."
    return (
        f"{scope}, each at {text.plural(len(seeds), 'seed')}. "
        "A figure is the mean, and ± or a bar is one standard deviation."
    )
