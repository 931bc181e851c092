"""The section of the reproduction report on Ducksbury's Table 1."""

from archsim.analysis.claims import Claim
from archsim.papers.ducksbury.table_1 import CHOSEN, TOLERANCE, Corner, Timings
from archsim.report import figures
from archsim.report.tables import Table
from archsim.report.text import seconds

FIGURE = "table-1.svg"
ASSUMPTIONS = {
    "Processor": "T800s at 20 MHz in single precision, priced as a 1991 C compiler's code.",
    "Memory": "Code and data are off chip, since 4 KiB would not hold the program.",
    "Loops": "Literal: every formula is computed as it is stated. There is no look-ahead.",
    "Network": "A 4 × 4 mesh of 20 Mbit/s links, forwarding in software. The image starts on a "
    "corner node, and the times include sending pixels and model out and counts and labels back.",
    "Subimages": "Sixteen strips of the 128 × 128 mosaic, and 4 × 4 tiles of the 31 × 31 codes.",
    "Urban mesh": '"A single iteration" is fit, label, learn, label.',
    "Brodatz mesh": "One labelling, with two 2-state models trained and fused beforehand.",
    "Images": "A generated town, and photographs of gravel and grass, stand in for the paper's.",
    "VAX": "It is only scaled from the T800, by a Linpack figure that could not be verified. Its "
    "three cells are no evidence about a VAX's own instruction times.",
}


def table_1_section(table: Timings) -> tuple[str, dict[str, bytes]]:
    """Return the section's Markdown, and the figure that it shows."""
    claims = table.claims
    cells = [(c.title, seconds(c.published), seconds(c.simulated), c.verdict) for c in claims]
    corners = [
        (*map(_marked(corner).format, corner), *_cells(claims, times))
        for corner, times in table.corners.items()
    ]
    paragraphs = [
        "## Ducksbury's Table 1",
        f"{_within(claims, table.corners[CHOSEN])} of the {len(claims)} times come within "
        f"{TOLERANCE:.0%} of the paper's, which it calls approximate. No constant was fitted to "
        "them, but the assumptions below were picked with the table in view.",
        Table(["Cell", "Published", "Simulated", "Verdict"], cells).markdown(),
        "\n".join(f"- **{claim.title}.** {claim.note}" for claim in claims if claim.note),
        "### Assumptions",
        "The paper gives no clock rate, language, memory placement, loops or shape of subimage.",
        Table(["What", "Assumed"], list(ASSUMPTIONS.items())).markdown(),
        "### The other corners",
        "Loops, memory and the shape of the urban subimages were each chosen from two, with the "
        "table in view; the literal loops of the statistics were written after the factored ones "
        "had missed. So the agreement shows that the paper's times are plausible, and is not a "
        "prediction. The chosen corner is in bold.",
        Table(
            ["Loops", "Memory", "Urban in", *(c.title for c in claims), f"Within {TOLERANCE:.0%}"],
            [*corners, ("Published", "", "", *(seconds(c.published) for c in claims), "")],
        ).markdown(),
        f"![Each simulated time as a multiple of the published one, at every corner]({FIGURE})",
    ]
    return "\n\n".join(paragraphs) + "\n", {FIGURE: _ratios(table)}


def _marked(corner: Corner) -> str:
    return "**{}**" if corner == CHOSEN else "{}"


def _cells(claims: list[Claim], times: dict[str, float]) -> list[str]:
    return [*(seconds(times[claim.id]) for claim in claims), str(_within(claims, times))]


def _within(claims: list[Claim], times: dict[str, float]) -> int:
    return sum(abs(c._replace(simulated=times[c.id]).error) <= TOLERANCE for c in claims)


def _ratios(table: Timings) -> bytes:
    drawing = figures.figure(7.5, 3.3)
    axes = drawing.subplots()
    axes.axvspan(1 - TOLERANCE, 1 + TOLERANCE, color=figures.FAINT, label=f"within {TOLERANCE:.0%}")
    axes.axvline(1, color=figures.GREY, linewidth=1)
    builds = list(dict.fromkeys(corner[:2] for corner in table.corners))
    for corner, times in table.corners.items():
        build, usual = builds.index(corner[:2]), corner.urban_parts == CHOSEN.urban_parts
        colour = figures.COLOURS[build]
        axes.scatter(
            [times[claim.id] / claim.published for claim in table.claims],
            [row + 0.12 * (build - 1.5) for row in range(len(table.claims))],
            edgecolors=colour,
            facecolors=colour if usual else "none",
            label=", ".join(corner[:2]) + " (chosen)" * (corner == CHOSEN) if usual else None,
            zorder=3,
        )
    axes.scatter([], [], edgecolors=figures.INK, facecolors="none", label="urban in strips")
    axes.set(xscale="log", xlabel="Simulated time ÷ published time")
    axes.set_xticks([0.125, 0.25, 0.5, 1, 2], ["⅛", "¼", "½", "1", "2"])
    axes.set_yticks(range(len(table.claims)), [claim.title for claim in table.claims])
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.grid(axis="y", color=figures.FAINT)
    drawing.legend(loc="outside right upper", frameon=False, fontsize=9)
    return figures.svg(drawing)
