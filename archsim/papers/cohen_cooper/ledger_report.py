"""The section of the reproduction report on Cohen and Cooper's operation counts."""

from archsim.papers.cohen_cooper.ledger import WINDOW, Ledger, Level
from archsim.report import figures
from archsim.report.tables import Table
from archsim.report.text import number, seconds
from archsim.scenario.results import Result

FIGURE = "omitted-pairs.svg"


def counts_section(ledger: Ledger) -> tuple[str, dict[str, bytes]]:
    claims = {claim.id: claim for claim in ledger.claims}
    census, uniform, minimal = (claims[f"ring.{k}.mul"] for k in ("census", "uniform", "minimal"))
    rows = [
        (c.title, number(c.published), number(c.simulated), c.basis, c.verdict)
        for c in ledger.claims
    ]
    differences = [
        f"- **{claim.title}:** {claim.note}."
        for claim in ledger.claims
        if claim.note and claim is not uniform
    ]
    cells = [n for n in ledger.nine.nodes if n["level"] is not None]
    idle = sum(node["count"] for node in cells if not node["phases"])
    paragraphs = [
        "## Cohen and Cooper's operation counts",
        f"The paper's {number(census.published)} multiplications are the cost of each processor "
        f"times its census of processors: that product is {number(census.simulated)}. The census "
        "omits some neighbouring pairs, so a complete pyramid executes "
        f"{number(uniform.simulated)}, or {number(minimal.simulated)} if each processor has only "
        "the multipliers that it needs. No machine executes the paper's figure, since it would "
        "get the likelihood wrong.",
        f"Each count is for one {WINDOW} × {WINDOW} window of a photograph of grass, one class "
        "and a second-order field, on the `pyramid` machine. Subtracting the mean and deciding "
        "the labels are left out, as they are in the paper. *Executed* figures were counted as "
        "the cells ran. The chain is the cells' work on the run's critical path.",
        Table(["Figure", "Published", "Simulated", "Basis", "Verdict"], rows).markdown(),
        f"### From {number(census.simulated)} to {number(uniform.simulated)}",
        _bridge(ledger.levels),
        'The paper prints the census of the first two levels and then says "etc.". The rest is '
        "**inferred**: its total for the ring fixes their sum, which is all that matters here, and "
        "its total without the ring fixes the split.",
        f"![The share of each level's pairs that the census omits]({FIGURE})",
        "### The other differences",
        "\n".join(differences),
        "### Where the time goes",
        _times(ledger.uniform),
        "These times rest on assumed parts, since the paper gives none: see "
        "`models/machines/pyramid.toml`. The paper's nine processors a block compute every pair "
        f"from both ends, and make {number(sum(node['count'] for node in cells))} processors, of "
        f"which {number(idle)} have no neighbour.",
    ]
    return "\n\n".join(paragraphs) + "\n", {FIGURE: _by_level(ledger.levels)}


def _bridge(levels: list[Level]) -> str:
    header = ["Block side", "Within cells", "Each", "Between cells", "Each", "In the census"]
    header += ["By the census", "Omitted", "Executed"]
    rows, sums = [], []
    for level in levels:
        each = level.between.each("mul")
        sums.append(
            (
                level.within.mul + level.census * each,
                level.omitted * each,
                level.within.mul + level.between.mul,
            )
        )
        cells = (
            level.side,
            level.within.processors,
            level.within.each("mul"),
            level.between.processors,
            each,
        )
        census = number(level.census) + " inferred" * (level.inferred and level.census > 0)
        rows.append([*map(number, cells), census, *map(number, sums[-1])])
    totals = ["All", *[""] * 5, *(number(sum(column)) for column in zip(*sums, strict=True))]
    return "Multiplications, level by level:\n\n" + Table(header, [*rows, totals]).markdown()


def _times(result: Result) -> str:
    ticks = result.critical_path["by_phase"]
    parts = {
        "The controller subtracts the mean": ["centre"],
        "Loading the pixels": ["load"],
        "The ring itself": ["within", "between"],
        "Reading the terms out": ["read-out"],
        "The controller decides the labels": ["decide"],
        "Handing the window over, and its labels back": ["distribute"],
    }
    rows = [
        (name, seconds(sum(ticks.get(phase, 0) for phase in phases) / result.ticks_a_second))
        for name, phases in parts.items()
    ]
    return Table(
        ["On the critical path", "Time"], [*rows, ("All", seconds(result.seconds))]
    ).markdown()


def _by_level(levels: list[Level]) -> bytes:
    drawing = figures.figure(6, 2.2)
    axes, levels = drawing.subplots(), [level for level in levels if level.between.processors]
    shares = [100 * level.omitted / level.between.processors for level in levels]
    bars = axes.barh([f"{level.side} × {level.side}" for level in levels], shares)
    labels = [f"{level.omitted} of {level.between.processors:,}" for level in levels]
    axes.bar_label(bars, labels, padding=4, fontsize=9)
    axes.set(
        xlabel="Neighbouring pairs that the census omits, %",
        ylabel="Block",
        xlim=(0, 1.15 * max(shares)),
    )
    axes.invert_yaxis()
    return figures.svg(drawing)
