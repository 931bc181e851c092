"""The report of one run: a page, its numbers and figures as files, and a terminal summary."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from archsim.analysis.usage import Usage
from archsim.report import tables
from archsim.report.finding import explanation, finding
from archsim.report.rerun import RERUN, toml
from archsim.report.sheets import SHEETS, csv_files
from archsim.report.text import clipped, paragraph, text_table
from archsim.study.results import DOCUMENT, Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAGE = "report.html"
FIGURES = ("timeline", "phases", "topology", "pyramid")
RESULT_FILES = (  # that saving a result may write
    *(DOCUMENT, "details.json", "arrays.npz", "labels.png", RERUN, PAGE, *SHEETS),
    *(f"figures/{name}.svg" for name in FIGURES),
)
LONGEST_SCENARIO = 6000


def files(result: Result, *, reruns: bool, with_png: bool = False) -> dict[str, bytes]:
    """Return the report's files. `reruns` says that a scenario.toml will be beside them."""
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
        scenario=scenario[:LONGEST_SCENARIO] + "…" * (len(scenario) > LONGEST_SCENARIO),
        reruns=reruns,
    )
    return made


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
        text_table(list(headlines), [list(headlines.values())]),
    ]
    phases = [row[:3] for row in tables.phases(usage).rows[:8]]
    if len(phases) > 1:
        blocks.append(text_table(("Phase", "Busiest processor", "Of the run"), phases))
    if usage.is_pyramid and result.critical_path:
        blocks.append(text_table(*tables.ring(usage)))
    if result.metrics:
        blocks.append(text_table(*tables.named("Metric", result.metrics)))
    return "\n\n".join(blocks)
