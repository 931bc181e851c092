"""The comparison of the shipped machines, each on the shipped workloads that it can run."""

from pathlib import Path
from typing import NamedTuple

import archsim
from archsim.analysis.usage import float_operations
from archsim.papers.studies import Progress, phase_table, silent
from archsim.report.comparison_report import ComparisonReport
from archsim.report.figures import svg
from archsim.report.markdown import Page, render
from archsim.report.tables import Table
from archsim.report.text import seconds, times
from archsim.scenario.jobs import check
from archsim.scenario.scenarios import Scenario

TEMPLATE = Path(__file__).with_name("comparison.md.jinja")
SCENARIOS = ("textures", "relaxation", "markov-mesh", "brodatz", "urban")
MACHINES = ("t800", "t800-grid", "vaxstation-3200", "pyramid", "epiphany-16")
MODERN_MACHINES = ("epiphany-16",)
RING_MACHINES = ("t800", "t800-grid", "pyramid")
CSV_COLUMNS = (
    "machine",
    "mapping",
    "seconds",
    "speed_up",
    "efficiency",
    "utilisation",
    "processors",
    "messages",
    "link_bytes",
    "cost",
    "joules",
)


class ScenarioSection(NamedTuple):
    """What the page shows of one scenario."""

    scenario: str
    results: dict[str, archsim.Result]  # by machine
    run_table: Table
    difference_table: Table
    notes: list[str]
    identical_answers: bool


def page(progress: Progress = silent) -> Page:
    """Run every scenario on every machine that can run it, and return the report."""
    comparisons = {name: _compare(name, progress) for name in SCENARIOS}
    textures = comparisons["textures"]
    text = render(
        TEMPLATE,
        overview_table=_overview_table(comparisons),
        descriptions={name: archsim.machine(name).description for name in MACHINES},
        conclusion=pyramid_conclusion({run["name"]: run["seconds"] for run in textures.runs}),
        phase_table=phase_table({name: textures.results[name] for name in RING_MACHINES}),
        float_operations=float_operations,
        sections=[_section(name, comparison) for name, comparison in comparisons.items()],
    )
    charts = {
        f"{name}.svg": svg(ComparisonReport(comparison).figure())
        for name, comparison in comparisons.items()
    }
    return Page(text, charts | {"runs.csv": _csv(comparisons)})


def pyramid_conclusion(seconds_by_machine: dict[str, float]) -> str:
    """Say which of the pyramid and the grid is the faster, and by how much."""
    pyramid = seconds_by_machine["pyramid"]
    grid = seconds_by_machine["t800-grid"]
    if pyramid < grid:
        return f"The pyramid is {times(grid / pyramid)} as fast as the grid of sixteen T800s."
    return f"The grid of sixteen T800s is {times(pyramid / grid)} as fast as the pyramid."


def _compare(scenario_name: str, progress: Progress) -> archsim.Comparison:
    scenario = Scenario.installed(scenario_name)
    able = [name for name in MACHINES if _can_run(scenario.changed({"machine": name}))]
    return archsim.compare(
        scenario, machines=able, progress=lambda machine: progress(f"{scenario_name} on {machine}")
    )


def _can_run(scenario: Scenario) -> bool:
    """Say whether the workload has a mapping for the machine. Any other fault is raised."""
    try:
        check(scenario)
    except archsim.InputError as error:
        if error.key != "workload.name":
            raise
        return False
    return True


def _overview_table(comparisons: dict[str, archsim.Comparison]) -> Table:
    rows = []
    for comparison in comparisons.values():
        cells = dict.fromkeys(MACHINES, "cannot run")
        for run in comparison.runs:
            cells[run["name"]] = f"{seconds(run['seconds'])} ({times(run['speed_up'])})"
        workload = comparison.runs[0]["workload"]
        period = [run for run in comparison.runs if run["name"] not in MODERN_MACHINES]
        fastest = min(period, key=lambda run: run["seconds"])
        rows.append([f"[{workload}](#{workload})", *cells.values(), fastest["name"]])
    return Table(["Workload", *MACHINES, "Fastest of the papers' time"], rows)


def _section(scenario: str, comparison: archsim.Comparison) -> ScenarioSection:
    report = ComparisonReport(comparison)
    return ScenarioSection(
        scenario=scenario,
        results=comparison.results,
        run_table=report.table(leaving_out=("Error", "Answer")),
        difference_table=report.differences(),
        notes=[*report.cautions(), *report.notes()],
        identical_answers=comparison.document["identical_answers"],
    )


def _csv(comparisons: dict[str, archsim.Comparison]) -> bytes:
    rows = [
        [scenario, *(run[column] for column in CSV_COLUMNS)]
        for scenario, comparison in comparisons.items()
        for run in comparison.runs
    ]
    return Table(["scenario", *CSV_COLUMNS], rows).csv()
