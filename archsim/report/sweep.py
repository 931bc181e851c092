"""The files of a sweep's folder, and its summary in a terminal."""

import json
from collections.abc import Sequence

from archsim.analysis.sweep import DOCUMENT, Swept
from archsim.analysis.sweep_curves import varied_axes
from archsim.errors import printable
from archsim.report import sweep_text, text
from archsim.report.pages import render
from archsim.study.sweeps.axes import SEED, Row

MOST_PLOTS = 6
MOST_ROWS, MOST_REASONS = 200, 20
MOST_TERMINAL_ROWS, MOST_TERMINAL_REASONS = 20, 5
CURVES = [f"curves-{k + 1}.svg" for k in range(MOST_PLOTS)]
NAMES = ("sweep.csv", "designs.csv", *CURVES, "pareto.svg", "report.html", DOCUMENT)


def files(swept: Swept, *, with_png: bool = False) -> dict[str, bytes]:
    tables = {"sweep.csv": swept.rows}
    if swept.designs is not swept.rows:
        tables["designs.csv"] = swept.designs
    drawn = _drawn(swept, with_png)
    return {
        **{
            name: text.csv_bytes([*rows[0]], ([*r.values()] for r in rows))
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
    header, rows = sweep_text.designs_table(swept, front[: sweep_text.MOST_NUMBERED])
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
        front=sweep_text.Table(["", *header], [[str(k), *row] for k, row in enumerate(rows, 1)]),
        front_size=len(front),
        designs=_with_verdicts(swept, ranked[:MOST_ROWS]),
        setbacks=sweep_text.setbacks(swept),
        most_reasons=MOST_REASONS,
        fixed=[[key, str(value)] for key, value in swept.scenario.items()],
    )


def summary(swept: Swept) -> str:
    """Return the finding, the leading designs, and why any point gave no result."""
    ranked = [design for design in _ranked(swept) if design["status"] == "ok"]
    lines = [swept.title, "", text.paragraph(" ".join(sweep_text.finding(swept)))]
    if ranked:
        lines += [
            "",
            text.text_table(*_with_verdicts(swept, ranked[:MOST_TERMINAL_ROWS], brief=True)),
        ]
    if (more := len(ranked) - MOST_TERMINAL_ROWS) > 0:
        lines.append(f"and {text.plural(more, 'more design')}")
    if cautions := sweep_text.cautions(swept):
        lines += ["", *cautions]
    for status, points, reason in sweep_text.setbacks(swept)[:MOST_TERMINAL_REASONS]:
        lines += [
            *(f"  {status}: {point}" for point in points),
            *(f"    {line}" for line in reason.splitlines()[:6]),
        ]
    return printable("\n".join(lines))


def _plotted(swept: Swept) -> list[str]:
    question = swept.question
    asked = [*question.bounded, question.objective.column]
    names = question.plot or [name for name in asked if name not in swept.keys] or ["seconds"]
    return list(dict.fromkeys(names))[:MOST_PLOTS]


def _drawn(swept: Swept, with_png: bool = False) -> dict[str, bytes]:
    if not (swept.best or swept.nearest):
        return {}
    from archsim.report import sweep_figures
    from archsim.report.figures import png, svg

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
    if not question.is_a_search and len(swept.designs) <= MOST_TERMINAL_ROWS:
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


def _with_verdicts(swept: Swept, designs: Sequence[Row], brief: bool = False) -> sweep_text.Table:
    header, rows = sweep_text.designs_table(swept, designs, brief=brief)
    if swept.question.requirements:
        meeting = set(map(id, swept.verdict.meeting))
        for design, row in zip(designs, rows, strict=True):
            row.insert(0, "yes" if id(design) in meeting else "no" * (design["status"] == "ok"))
        header.insert(0, "meets")
    return sweep_text.Table(header, rows)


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
