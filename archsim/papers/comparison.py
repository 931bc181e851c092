"""The comparison of the shipped machines, each on the shipped workloads that it can run."""

from archsim.analysis.bottlenecks import diagnose
from archsim.analysis.usage import Usage
from archsim.analysis.variants import run_variants
from archsim.errors import InputError
from archsim.hardware import machine
from archsim.report.comparison import Comparison
from archsim.report.figures import svg
from archsim.report.finding import finding
from archsim.report.tables import Table
from archsim.report.text import (
    listed,
    markdown,
    number,
    percent,
    seconds,
    times,
)
from archsim.scenario.jobs import check
from archsim.scenario.scenarios import Scenario

SCENARIOS = ("textures", "relaxation", "markov-mesh", "brodatz", "urban")
MACHINES = {  # and how far to trust each one's times
    "t800": "Checked against compiled code: see the [reproduction report](../reproduction/).",
    "t800-grid": "The same processor. Its links follow the data book; its router is assumed.",
    "vaxstation-3200": "**Not validated.** Every price is the T800's, scaled by one benchmark.",
    "pyramid": "The paper gives no times. Its clock, ports and T800 controller are assumed.",
    "epiphany-16": "**Not validated.** Its costs are estimates for optimised code, where the "
    "T800's are those of a simple compiler.",
}
COLUMNS = (
    *("machine", "mapping", "seconds", "speed_up", "efficiency", "utilisation", "processors"),
    *("messages", "link_bytes", "cost", "joules"),
)


def files() -> dict[str, bytes]:
    comparisons = {name: _compared(Scenario.load(name)) for name in SCENARIOS}
    sections = [
        "# Five machines compared",
        "Each machine runs each workload that it can, with its default mapping and on the same "
        "input. Times are simulated, and the speed-up in brackets is against one T800. "
        "`archsim study comparison` makes this page.",
        _overview(comparisons),
        _agreement(comparisons),
        _ring(comparisons["textures"]),
        "## How far to trust it",
        Table(
            ("Machine", "What it is", "Its times"),
            [(name, markdown(machine(name).description), why) for name, why in MACHINES.items()],
        ).markdown(),
        "On one processor, and so on each node of a farm, the ring of the hierarchical workload is "
        "general table-driven code that serves any order of field. It is several times dearer than "
        "code written for one order, which flatters the pyramid. The costs and joules in "
        "[runs.csv](runs.csv) are round assumptions from different decades.",
        *(part for name, each in comparisons.items() for part in _section(name, each)),
    ]
    rows = [
        (name, *map(run.get, COLUMNS)) for name, each in comparisons.items() for run in each.runs
    ]
    return {
        **{f"{name}.svg": svg(each.figure()) for name, each in comparisons.items()},
        "runs.csv": Table(("scenario", *COLUMNS), rows).csv(),
        "README.md": ("\n\n".join(sections) + "\n").encode(),
    }


def _compared(scenario: Scenario) -> Comparison:
    able = [name for name in MACHINES if _can_run(scenario.changed({"machine": name}))]
    return Comparison(run_variants([(scenario.name, scenario)], able))


def _can_run(scenario: Scenario) -> bool:
    try:
        check(scenario)
    except InputError as error:
        if error.key != "workload.name":
            raise
        return False
    return True


def _overview(comparisons: dict[str, Comparison]) -> str:
    rows = []
    for comparison in comparisons.values():
        cells = {
            run["name"]: f"{seconds(run['seconds'])} ({times(run['speed_up'])})"
            for run in comparison.runs
        }
        workload = comparison.runs[0]["workload"]
        rows.append([f"[{workload}](#{workload})", *(cells.get(m, "cannot run") for m in MACHINES)])
    return Table(("Workload", *MACHINES), rows).markdown()


def _agreement(comparisons: dict[str, Comparison]) -> str:
    differing = [name for name, c in comparisons.items() if not c.document["identical_answers"]]
    if differing:
        return f"The machines' labels differ in {listed(differing)}."
    return "Every machine gives the same labels, bit for bit, on every workload."


def _ring(comparison: Comparison) -> str:
    """Set what the pyramid was designed to speed up against the whole run."""
    runs = {run["name"]: run for run in comparison.runs}
    one, grid = (
        sum(runs[name]["time"][f"computing: {phase}"] for phase in ("within", "between"))
        for name in ("t800", "t800-grid")
    )
    cells = diagnose(Usage(comparison.results["pyramid"])).losses["cells"]
    whole = runs["pyramid"]["seconds"]
    return (
        f"The ring of the hierarchical workload takes {seconds(one)} on one T800, {seconds(grid)} "
        f"on sixteen and {seconds(cells)} on the pyramid. The rest of the pyramid's "
        f"{seconds(whole)} is its one controller, with loading and read-out, so in all it takes "
        f"{times(whole / runs['t800-grid']['seconds'])} as long as the grid."
    )


def _section(name: str, comparison: Comparison) -> list[str]:
    first = next(iter(comparison.results.values()))
    rows, columns = first.arrays["labels"].shape
    machines = " ".join(f"--machine {each}" for each in comparison.results)
    limits = [
        f"- **{each}.** {markdown(finding(Usage(result)).cause)}"
        for each, result in comparison.results.items()
        if result.processors > 1
    ]
    return [
        f"## {first.workload['name']}",
        f"{markdown(first.title)}: {columns} × {rows} pixels, "
        f"{percent(first.answer['pixel_error'])} of them labelled wrongly, and "
        f"{number(sum(first.operations.values()))} operations on one T800.",
        comparison.table(leaving_out=("Error", "Answer")).markdown(),
        "\n".join(limits),
        f"![The time of {name} on each machine, and how its critical path divides]({name}.svg)",
        "The T800's time by part, and how much more or less each other machine takes:",
        comparison.differences().markdown(),
        " ".join(map(markdown, [*comparison.cautions(), *comparison.notes()])),
        f"```text\narchsim compare {name} {machines}\n```",
    ]
