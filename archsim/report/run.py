"""The report of one run: a page, its numbers and figures as files, and a terminal summary."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from archsim.analysis.usage import Usage
from archsim.report import run_tables as tables
from archsim.report.csv_files import SHEETS, csv_files
from archsim.report.finding import Finding, explanation, finding
from archsim.report.sections import sections
from archsim.report.tables import Table
from archsim.report.text import clipped, paragraph
from archsim.scenario.rerun import RERUN, toml
from archsim.scenario.results import DOCUMENT, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAGE = "report.html"
FIGURES = ("timeline", "phases", "topology", "pyramid")
RESULT_FILES = (  # that saving a result may write
    *(DOCUMENT, "details.json", "arrays.npz", "labels.png", RERUN, PAGE, *SHEETS),
    *(f"figures/{name}.svg" for name in FIGURES),
)
MAX_SCENARIO_LENGTH = 6000


def files(result: Result, *, with_png: bool = False) -> dict[str, bytes]:
    """Return the report's files."""
    from archsim.report import network, pages, pictures
    from archsim.report.figures import png, svg

    usage, shown = Usage(result), pictures.pictures(result)
    drawings = _drawings(usage)
    drawn = {name: svg(draw(usage)) for name, draw in drawings.items()}
    made = csv_files(usage) | {f"figures/{name}.svg": data for name, data in drawn.items()}
    if with_png:
        made |= {f"figures/{name}.png": png(draw(usage), 300) for name, draw in drawings.items()}
        made |= {"figures/pictures.png": png(pictures.sheet(shown), 300)} if shown else {}
    scenario = toml(result.scenario["table"])
    made[PAGE] = pages.render(
        "run.html",
        title=clipped(result.title, 300),
        subject=subject(result),
        result=result.document,
        usage=usage,
        finding=finding(usage),
        explanation=explanation(usage),
        tables=tables,
        pictures=shown,
        drawn=drawn,
        is_mapped=network.is_mapped(usage),
        scenario=scenario[:MAX_SCENARIO_LENGTH] + "…" * (len(scenario) > MAX_SCENARIO_LENGTH),
        reruns=RERUN in result.attachments,
        sections=[(each, each.figure and svg(each.figure())) for each in sections(result)],
    )
    return made


def framed_page(result: Result) -> str:
    """Return the page as a notebook shows it."""
    from archsim.report import pages

    return pages.framed(files(result)[PAGE])


def finding_of(result: Result) -> Finding:
    return finding(Usage(result))


def _drawings(usage: Usage) -> Mapping[str, Callable[[Usage], "Figure"]]:
    from archsim.report import charts, network

    wanted = {
        charts.timeline: usage.seconds,
        charts.phases: any(phase["seconds"] for phase in usage.result.phases.values()),
        network.topology: len(usage.nodes) > 1,
        charts.pyramid: usage.levels,
    }
    return {name: draw for name, draw in zip(FIGURES, wanted, strict=True) if wanted[draw]}


def subject(result: Result) -> str:
    """Return what ran, and on what."""
    workload = result.workload
    mapping = f", {workload['mapping']} mapping," if workload["mapping"] else ""
    name, machine = (_file_name(each["name"]) for each in (workload, result.machine))
    return f"{name}{mapping} on {'a custom machine' if machine == 'custom' else machine}"


def _file_name(name: str) -> str:
    return clipped(name.replace("\\", "/").rpartition("/")[2], 60)


def summary(result: Result) -> str:
    """Return the finding and the main figures, for a terminal."""
    usage = Usage(result)
    headlines = tables.headlines(usage)
    blocks = [
        f"{paragraph(clipped(result.title, 300))}\n{paragraph(subject(result))}",
        paragraph(f"{finding(usage)} {explanation(usage)}"),
        Table(list(headlines), [list(headlines.values())]).text(),
    ]
    phases = [row[:3] for row in tables.phases(usage).rows[:8]]
    if len(phases) > 1:
        blocks.append(Table(("Phase", "Busiest processor", "Of the run"), phases).text())
    blocks += [section.table.text() for section in sections(result) if section.table]
    if result.metrics:
        blocks.append(tables.named("Metric", result.metrics).text())
    return "\n\n".join(blocks)
