"""The report of one run: a page, its numbers and figures as files, and a terminal summary.

Matplotlib and Jinja are slow to import, so the modules that draw are imported only for a page.
"""

import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from archsim.analysis.usage import Usage, formats_of
from archsim.errors import printable
from archsim.report import run_tables
from archsim.report.csv_files import CSV_TABLES, csv_files
from archsim.report.finding import Finding, explanation, finding, overflow_warning
from archsim.report.sections import additions
from archsim.report.tables import Table
from archsim.report.text import TERMINAL_WIDTH, clipped, listed, paragraph
from archsim.scenario.folders import Output
from archsim.scenario.rerun import RERUN, toml
from archsim.scenario.results import ASSEMBLY, DOCUMENT, TRACE_FILES, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from archsim.report.pictures import Thumbnail

PAGE = "report.html"
FIGURES = ("timeline", "phases", "topology", "pyramid")
RESULT_FILES = (  # that saving a result may write, with no option
    *(DOCUMENT, "details.json", "arrays.npz", "labels.png", RERUN, PAGE),
    *CSV_TABLES,
    *(f"figures/{name}.svg" for name in FIGURES),
)
PNG_FILES = tuple(f"figures/{name}.png" for name in (*FIGURES, "pictures"))
PNG_DPI = 300
MAX_TITLE_LENGTH = 300
MAX_SCENARIO_LENGTH = 6000
MAX_SUMMARY_PHASES = 8
UNNAMED_MACHINE = "custom"  # the name in a result of a machine that is built on no model


def output(folder: Path, inputs: Collection[Path], attachments: Mapping[str, bytes]) -> Output:
    """Return the writer of a result's folder.

    A result's own `scenario.toml` can be run again into its folder, if that leaves it as it is.
    """
    rerun = folder / RERUN
    if os.path.isfile(rerun) and rerun.read_bytes() == attachments.get(RERUN):
        inputs = [path for path in inputs if os.path.realpath(path) != os.path.realpath(rerun)]
    return Output(folder, "run", (*RESULT_FILES, *PNG_FILES, *TRACE_FILES, ASSEMBLY), inputs)


def files(result: Result, *, with_png: bool = False) -> dict[str, bytes]:
    """Return the report's page, CSV files and figures, by their paths in the result's folder."""
    from archsim.report import pictures
    from archsim.report.figures import png, svg

    usage = Usage(result)
    gallery = pictures.pictures(result)
    drawers = _drawers(usage)
    svgs = {name: svg(draw(usage)) for name, draw in drawers.items()}
    contents = csv_files(usage)
    for name, content in svgs.items():
        contents[f"figures/{name}.svg"] = content
    if with_png:
        for name, draw in drawers.items():
            contents[f"figures/{name}.png"] = png(draw(usage), PNG_DPI)
        if gallery:
            contents["figures/pictures.png"] = png(pictures.gallery_figure(gallery), PNG_DPI)
    contents[PAGE] = _page(usage, svgs, gallery)
    return contents


def framed_page(result: Result) -> str:
    """Return the page as a notebook shows it."""
    from archsim.report import pages

    return pages.framed(files(result)[PAGE])


def finding_of(result: Result) -> Finding:
    """Return what limits a run."""
    return finding(Usage(result))


def summary(result: Result) -> str:
    """Return the finding and the main figures, for a terminal."""
    usage = Usage(result)
    blocks = [
        f"{paragraph(clipped(result.title, MAX_TITLE_LENGTH))}\n{paragraph(_subject(result))}",
        paragraph(f"{finding(usage)} {explanation(usage)}"),
        *_headline_tables(run_tables.headlines(usage)),
    ]
    if usage.overflows:
        blocks += [paragraph(overflow_warning(usage)), run_tables.overflow_lines(usage).text()]
    if usage.caches:
        blocks.append(run_tables.caches(usage).text())
    if len(result.phases) > 1:
        blocks.append(run_tables.phase_times(usage, MAX_SUMMARY_PHASES).text())
    added = additions(result, with_figures=False)
    blocks += [section.table.text() for section in added.sections if section.table is not None]
    if result.metrics:
        blocks.append(run_tables.named_values("Metric", result.metrics).text())
    blocks += [printable(error) for error in added.errors]
    return "\n\n".join(blocks)


def _headline_tables(headlines: Mapping[str, str]) -> list[str]:
    """Set figures under their headings, in as many tables as a terminal's width needs."""
    groups: list[list[str]] = [[]]
    width = 0
    for heading, figure in headlines.items():
        column = max(len(heading), len(figure))
        if width + column > TERMINAL_WIDTH:
            groups.append([])
            width = 0
        groups[-1].append(heading)
        width += column + len("  ")
    return [Table(group, [[headlines[heading] for heading in group]]).text() for group in groups]


def _drawers(usage: Usage) -> dict[str, Callable[[Usage], "Figure"]]:
    """Return the function that draws each of `FIGURES` for which this run has anything to show."""
    from archsim.report import charts, network

    drawers: dict[str, Callable[[Usage], Figure]] = {}
    if usage.seconds:
        drawers["timeline"] = charts.timeline
    if any(phase["seconds"] for phase in usage.result.phases.values()):
        drawers["phases"] = charts.phases
    if len(usage.nodes) > 1:
        drawers["topology"] = network.topology
    if usage.levels:
        drawers["pyramid"] = charts.levels
    return drawers


def _page(usage: Usage, svgs: dict[str, bytes], gallery: list["Thumbnail"]) -> bytes:
    from archsim.report import network, pages

    result = usage.result
    scenario = toml(result.scenario["table"])
    if len(scenario) > MAX_SCENARIO_LENGTH:
        scenario = scenario[:MAX_SCENARIO_LENGTH] + "…"
    return pages.render(
        "run.html",
        title=clipped(result.title, MAX_TITLE_LENGTH),
        subject=_subject(result),
        result=result.document,
        usage=usage,
        finding=finding(usage),
        explanation=explanation(usage),
        overflow_warning=overflow_warning(usage),
        tables=run_tables,
        pictures=gallery,
        svgs=svgs,
        drawn_as_maps=network.is_drawn_as_maps(usage),
        scenario=scenario,
        has_scenario_file=RERUN in result.attachments,
        added=additions(result, with_figures=True),
    )


def _subject(result: Result) -> str:
    """Say what ran, on what, and in which formats unless all are the default."""
    workload = _file_name(result.workload["name"])
    if mapping := result.workload["mapping"]:
        workload += f", {mapping} mapping,"
    name = result.machine["name"]
    machine = "a custom machine" if name == UNNAMED_MACHINE else _file_name(name)
    if formats := formats_of(result):
        machine += f", in {clipped(listed(formats), 80)}"
    return f"{workload} on {machine}"


def _file_name(name: str) -> str:
    """Drop any folders from a name, whichever system wrote it."""
    return clipped(name.replace("\\", "/").split("/")[-1], 60)
