"""The text of Cohen and Cooper's part of the report."""

import json
import math
import re

from archsim.analysis.claims import Claim
from archsim.counting import Work
from archsim.papers.cohen_cooper.experiments.chapters import CHAPTERS, Chapter
from archsim.papers.cohen_cooper.experiments.findings import Finding
from archsim.papers.cohen_cooper.experiments.savings import scratch, shared
from archsim.papers.cohen_cooper.experiments.sections import SWEEPS
from archsim.papers.cohen_cooper.experiments.targets import targets
from archsim.papers.cohen_cooper.experiments.trials import SEEDS, Trial, dotted
from archsim.report.tables import Table

TARGETS, REGIONS = "Accuracy against targets", "The auto-model in generative mode"
SCRATCH, SHARED = "Scoring from scratch", "Sums shared among classes"
OPENING = f"""# Experiments

`archsim reproduce --experiments` runs the experiments of Cohen and Cooper (1984) on a simulated \
T800, and writes this page. Every machine gives the same labels. \
[Ducksbury's figures](#ducksburys-figures) follow.

**None of the paper's images is used.** Its photographs are lost to us, and so are the pictures in \
its figures. Generated images and [CC0 photographs](../../scenarios/images/experiments/CREDITS.md) \
stand in, as each section says.

*Error* is the share of wrong pixels. *Distance* is the mean distance from each boundary's pixels \
to the other boundary, averaged both ways; "blank" counts the runs that found no boundary. \
A row with {SEEDS} images is a mean over seeds 0 to \
{SEEDS - 1}, and its picture shows seed 0. Each row names a shipped scenario and the keys of \
`[workload]` that it changes, so `fig-12 functional=LW` is \
`archsim run fig-12 --set workload.functional=LW`. The paper's remarks are in words, so the tests \
of them, in brackets, are ours."""


def page() -> str:
    found = [chapter.measure().findings for chapter in CHAPTERS]
    accuracy = [claim for target in targets() for claim in target.claims]
    index = [
        (_link(TARGETS), "6", _tally(accuracy)),
        *((_link(c.title), c.sections, _tally(f)) for c, f in zip(CHAPTERS, found, strict=True)),
        (_link(REGIONS), "2.2", "Pictures only"),
        (_link(SCRATCH), "1.2, 3.2.2", _tally(scratch().claims)),
        (_link(SHARED), "8", _tally(shared().claims)),
    ]
    parts = [OPENING, Table(["Experiment", "Sections of the paper", "Outcome"], index).markdown()]
    parts += _targets()
    for chapter in CHAPTERS:
        parts += _chapter(chapter)
    return "\n\n".join([*parts, *_regions(), *_scratch(), *_shared()]) + "\n"


def _targets() -> list[str]:
    rows = []
    for title, trial, claims in targets():
        cells = [
            text
            for c in claims
            for text in (f"{c.simulated:.1f} {c.unit}", f"{c.published:g} {c.unit}")
        ]
        verdict = "meets" if all(map(_holds, claims)) else "**miss**"
        rows.append([title, *(c.replace(" %", "%") for c in cells), verdict, _command(trial)])
    return [
        f"## {TARGETS}",
        f"Each row is a mean of {SEEDS} generated 64x64 images, with the true parameters. The "
        "paper prints no error rates. The targets are archsim's own, set a little above the worst "
        "group of ten in 100 seeds of a separate prototype.",
        Table(
            ["", "Error", "Target", "Distance", "Target", "Verdict", "Scenario"], rows
        ).markdown(),
    ]


def _chapter(chapter: Chapter) -> list[str]:
    panels, _, findings = chapter.measure()
    rows = [
        (name, len(trial.runs), f"{trial.error():.1f}%", _distance(trial), _command(trial))
        for name, trial in panels
    ]
    remarks = [(f.said, f.measured, "holds" if f.holds else "**miss**") for f in findings]
    return [
        f"## {chapter.title}",
        chapter.text,
        f"![{chapter.title}]({chapter.name}.png)",
        Table(["", "Images", "Error", "Distance", "Scenario"], rows).markdown(),
        Table(["The paper's remark", "Measured", "Verdict"], remarks).markdown(),
    ]


def _regions() -> list[str]:
    return [
        f"## {REGIONS}",
        f"Each 64x64 sample is {SWEEPS} Gibbs sweeps of eq. 6 from random labels, with no bias. "
        "A list of b is for the vertical, the horizontal and the two diagonal neighbours.",
        f"![{REGIONS}](regions.png)",
    ]


def _scratch() -> list[str]:
    ring, direct, claims = scratch()
    return [
        f"## {SCRATCH}",
        f'On Fig. 10\'s {SEEDS} images, from four quadrants to 2x2 blocks, `method = "scratch"` '
        f"executes a mean of {direct:,.0f} multiplications for two classes. The ring and its "
        f"decisions execute {ring:,.0f}, so the ratio is {direct / ring:.1f}. The paper's own "
        f"ratio is different: {claims[0].basis}.",
        _claims(claims),
        f"{claims[0].note} That work grows with the boundary's length, and the ring's does not. "
        "Scoring the whole window for every labelling would cost more, and so would counting "
        'additions among the paper\'s undefined "multiplication equivalent operations".',
    ]


def _shared() -> list[str]:
    ring, sharing, claims = shared()

    def cell(work: Work, classes: int) -> str:
        saved = "" if work is ring[classes] else f" ({work.mul / ring[classes].mul:.0%})"
        return f"{work.mul:,}{saved} / {work.add:,}"

    header = ["Classes", "Ring", *(f"Shared, down to {side}x{side}" for side in sharing)]
    rows = [(n, *(cell(each[n], n) for each in (ring, *sharing.values()))) for n in ring]
    return [
        f"## {SHARED}",
        'Section 8 says that "the bulk" of the work is on the data alone, and gives no figure. '
        '`method = "shared"` takes those sums once, and applies each class to every block of the '
        "last size. Cells are multiplications (as a share of the ring's) / additions, for the "
        "terms of one 64x64 window at order 2 on the `minimal` datapath.",
        Table(header, rows).markdown(),
        f"The bulk is read as at least half. The measure is the {claims[0].basis}.",
        _claims(claims),
    ]


def _claims(claims: list[Claim]) -> str:
    rows = [
        (
            c.title,
            f"{c.simulated:.1f}{c.unit if c.unit == '%' else '×'}",
            c.verdict.replace("miss", "**miss**"),
        )
        for c in claims
    ]
    return Table(["The paper's claim", "Measured", "Verdict"], rows).markdown()


def _holds(each: Claim | Finding) -> bool:
    return each.holds if isinstance(each, Finding) else not each.verdict.startswith("miss")


def _tally(tested: list[Claim] | list[Finding]) -> str:
    held = sum(map(_holds, tested))
    missed = f", **{len(tested) - held} missed**" if held < len(tested) else ""
    return f"{held} of {len(tested)} met{missed}"


def _distance(trial: Trial) -> str:
    return f"{trial.distance:.1f} px" if math.isfinite(trial.distance) else f"{trial.blank} blank"


def _command(trial: Trial) -> str:
    changes = (
        f"{dotted(key).removeprefix('workload.')}={json.dumps(value, separators=(',', ':'))}"
        for key, value in trial.changes.items()
    )
    return " ".join(f"`{word}`" for word in (trial.scenario, *changes)).replace('"', "")


def _link(title: str) -> str:
    return f"[{title}](#{re.sub(r'[^a-z0-9 -]', '', title.lower()).replace(' ', '-')})"
