"""The study of mappings for Ducksbury's mesh, as reports/mesh-mappings."""

from itertools import product

from archsim.analysis.claims import published
from archsim.papers.ducksbury import mappings_figures as drawn
from archsim.papers.ducksbury.mappings_study import (
    EXACT,
    FORMS,
    NODES,
    PAPER,
    TOPOLOGIES,
    URBAN,
    Design,
    Outcome,
    Study,
    scaled,
)
from archsim.papers.ducksbury.table_1 import BRODATZ_PAR
from archsim.report.tables import Table
from archsim.report.text import percent, seconds, size, times

DATA = "runs.csv"
TABULATED = (4, 16, 64, 256)


def files() -> dict[str, bytes]:
    """Simulate every design, and return the report."""
    study = Study()
    text = readme(study)
    pictures = {f"{d.__name__}.svg": d(study) for d in (drawn.blocks, drawn.scaling, drawn.quality)}
    rows = [design + outcome for design, outcome in sorted(study.items())]
    data = Table(Design._fields + Outcome._fields, rows).csv()
    return pictures | {DATA: data, "README.md": text.encode()}


def readme(study: Study) -> str:
    sections = _best, _blocks, _scaling, _quality, _urban, _method
    paragraphs = [
        "# Better mappings for Ducksbury's Markov mesh",
        'Ducksbury (1992) calls its parallel subimages "not strictly algorithmically valid", '
        "leaves the window statistics sequential, and asks for other designs to be examined. This "
        "study simulates our reading of the program under four mappings, on 1 to 256 T800s.",
        *(paragraph for section in sections for paragraph in section(study)),
    ]
    return "\n\n".join(paragraphs) + "\n"


def _best(study: Study) -> list[str]:
    best, target = study.best, published("ducksbury")["seconds"][BRODATZ_PAR]
    rows = [
        (
            design.mapping,
            design.form,
            seconds(study.seconds(design)),
            times(study.speed_up(design)),
            percent(study[design].labels_differing),
            f"{study[design].pixel_error:.1%}",
        )
        for form, base in product(FORMS, (PAPER, best))
        for design in [base._replace(form=form)]
    ]
    gains = [(change, times(first), times(last)) for change, first, last in study.gains()]
    return [
        "## The best exact design on the paper's sixteen T800s",
        f"**A wavefront with factored loops gives the sequential labels in "
        f"{seconds(study.seconds(best))}, which is {percent(study.seconds(best) / target)} of the "
        f"paper's {seconds(target)}.** The paper's own design, strips with literal loops, takes "
        f"{seconds(study.seconds(PAPER))} when simulated, so the gain like for like is "
        f"{times(study.seconds(PAPER) / study.seconds(best))}.",
        Table(
            ["Mapping", "Loops", "Time", "Speed-up", "Labels differing", "Pixel error"], rows
        ).markdown(),
        "All of the gain comes from the loops. The mapping buys exactness and costs time, because "
        "strips do less work than the sequential program: a first row is a cheap chain, and each "
        "strip has one. The literal loops are our assumption about the paper's program; if it was "
        "factored already, this gain was not there to be had.",
        Table(["Change", "Gain if made first", "Gain if made last"], gains).markdown(),
    ]


def _blocks(study: Study) -> list[str]:
    return [
        "## The wavefront's block",
        "A node can start only when the one before it has finished a block, so small blocks fill "
        f"the pipeline sooner. The best is {study.best.block} (rows by columns), at "
        f"{times(study.speed_up(study.best))} one T800, and 8x8 gives "
        f"{times(study.speed_up(EXACT._replace(block='8x8')))}. The default takes the fewest "
        "blocks that come within a tenth of the best, which keeps a simulation short: here "
        f"{study[EXACT].block_used}, at {times(study.speed_up(EXACT))} and "
        f"{seconds(study.seconds(EXACT))}. The rest of this study uses the default.",
        "![Speed-up of sixteen T800s for each shape of block](blocks.svg)",
    ]


def _scaling(study: Study) -> list[str]:
    rows = [
        (
            name,
            nodes,
            *(seconds(study.seconds(design)) for design in designs),
            percent(study.efficiency(designs[0])),
            *(size(study[design].link_bytes) for design in designs),
        )
        for (mapping, name), nodes in product(drawn.NAMES.items(), TABULATED)
        for designs in [[scaled(mapping, topology, nodes) for topology in TOPOLOGIES]]
    ]
    header = ["Mapping", "T800s", *(f"Time, {name}" for name in TOPOLOGIES), "Efficiency, mesh"]
    header += [f"Traffic, {name}" for name in TOPOLOGIES]
    widest, farm = scaled("wavefront", "mesh", NODES[-1]), scaled("farm", "mesh", NODES[-1])
    ring, tree = (farm._replace(topology=topology) for topology in ("ring", "tree"))
    findings = [
        f"**The wavefront stops gaining at {study[widest].nodes_labelling} nodes**, one for each "
        f"row, where it is {times(study.speed_up(widest))} one T800. Only the pixels of one "
        "anti-diagonal are independent, so no mapping that labels each pixel on one node and keeps "
        "the sequential answer can do much better on this image.",
        "**An efficiency above 100% is work left undone.** With a strip for each row, no pixel has "
        "an upper neighbour, and the mesh has become a set of chains.",
        f"**Topology hardly matters to the exact mappings.** It changes the wavefront's time by at "
        f"most {percent(_spread(study, 'wavefront'))} and the farm's by "
        f"{percent(_spread(study, 'farm'))}, since a T800 spends far longer on a pixel than a link "
        f"does. It shows in the traffic: the largest farm moves {size(study[ring].link_bytes)} on "
        f"a ring and {size(study[tree].link_bytes)} on a tree.",
    ]
    return [
        "## From 1 to 256 nodes",
        f"One T800 takes {seconds(study.seconds(PAPER.alone))} over the mosaic, and "
        f"{seconds(study[farm.alone].statistics_seconds)} over the urban statistics. Every point "
        "has the same literal loops and off-chip memory as those two.",
        "![Time, efficiency and link traffic of each mapping on each topology](scaling.svg)",
        "\n".join(f"- {finding}" for finding in findings),
        Table(header, rows).markdown(),
    ]


def _spread(study: Study, mapping: str) -> float:
    """Return the most by which one topology is slower than another of the same size."""
    sizes = ([study.seconds(scaled(mapping, name, n)) for name in TOPOLOGIES] for n in NODES)
    return max(max(each) / min(each) for each in sizes) - 1


def _quality(study: Study) -> list[str]:
    strips, tiles = (study[scaled(mapping, "mesh", PAPER.nodes)] for mapping in ("strips", "tiles"))
    return [
        "## Label quality",
        f"On sixteen nodes, strips change {percent(strips.labels_differing)} of the labels and "
        f"tiles, with their shorter borders, {percent(tiles.labels_differing)}. The pixel error "
        f"goes from {study[PAPER.alone].pixel_error:.1%} to {strips.pixel_error:.1%} and "
        f'{tiles.pixel_error:.1%}, which bears out the paper\'s "comparable" quality at its own '
        "size. Both get worse with more nodes. Topology changes no label.",
        "![Labels that differ from the sequential answer and from the truth](quality.svg)",
    ]


def _urban(study: Study) -> list[str]:
    rows = [
        (
            design.statistics,
            design.mapping,
            design.form,
            seconds(outcome.statistics_seconds),
            seconds(outcome.seconds - outcome.statistics_seconds),
            seconds(outcome.seconds),
            percent(outcome.labels_differing),
        )
        for design in URBAN
        for outcome in [study[design]]
    ]
    farm = scaled("farm", "mesh", PAPER.nodes)
    header = ["Statistics", "Mesh", "Loops", "Statistics' time", "Mesh's time", "Total"]
    return [
        "## Urban location on sixteen T800s",
        f'A farm fills the "n/a" of the paper\'s table with **{seconds(study.seconds(farm))}**, '
        f"which is {times(study.speed_up(farm))} one T800. The statistics are our own definitions, "
        "so that ratio is better evidence than the time. Left on one node, they take nearly all of "
        "the run, whatever the mesh's mapping.",
        Table([*header, "Windows' labels differing"], rows).markdown(),
    ]


def _method(_: Study) -> list[str]:
    points = [
        "`archsim study mesh-mappings` makes this page.",
        "The runs are the scenarios `ducksbury-brodatz` (one 128 × 128 mosaic, four fused states) "
        "and `ducksbury-urban` (one generated 496 × 496 scene), with no look-ahead. "
        f"[{DATA}]({DATA}) has them all. Pixel errors are of that one mosaic.",
        "The T800s run at 20 MHz with code and data off chip, on 20 Mbit/s links. Forwarding costs "
        "20 µs a hop, which is an assumption. A mesh is as square as can be, and a tree is binary.",
        "The image starts on node 0, which also works. Times include sending out pixels and model, "
        "and collecting counts and labels. Textures are trained beforehand.",
        "Speed-up is over one T800 with the same loops, and efficiency is speed-up over nodes. "
        "Traffic is bytes times the links that they cross.",
    ]
    return ["## Method", "\n".join(f"- {point}" for point in points)]
