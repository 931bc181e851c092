"""Two claims about work: scoring partitions from scratch, and sharing sums among classes."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from archsim.analysis.claims import Claim, published
from archsim.counting import Work, counted
from archsim.papers.cohen_cooper.experiments.trials import Trial, trial
from archsim.segmentation.hierarchy import Options, segment_image

SCENARIO = "fig-10-hierarchy"
CLASSES = 2, 4, 8
LAST_BLOCKS = 2, 4


class Scratch(NamedTuple):
    """Mean multiplications, for one window and all its classes, down to the paper's 2x2 blocks."""

    ring: float
    scratch: float
    claims: list[Claim]


class Shared(NamedTuple):
    """The work of one window's within and between terms, by the number of classes."""

    ring: dict[int, Work]
    shared: dict[int, dict[int, Work]]  # by the last block's side first
    claims: list[Claim]


def scratch() -> Scratch:
    paper = published("experiments")["paper"]
    ring, direct = trial(SCENARIO, last_block=2), trial(SCENARIO, last_block=2, method="scratch")
    classes = len(ring.runs[0].job.arguments["fields"])
    times = _multiplications(direct) / classes / paper["ring_multiplications"]
    claims = [
        Claim(
            f"experiments.{key}",
            f"Scoring from scratch, against the ring (section {section})",
            float(paper[key][0]),
            times,
            "times",
            f"multiplications for each class, over the paper's {paper['ring_multiplications']:,}",
            "{} {} to {}".format(
                "reaches" if times >= paper[key][0] else "miss: below", *paper[key]
            ),
            "Each labelling of a block is scored from that block's pixels and those around it.",
        )
        for key, section in [("from_scratch", "3.2.2"), ("from_scratch_in_introduction", "1.2")]
    ]
    return Scratch(_multiplications(ring), _multiplications(direct), claims)


@cache
def shared() -> Shared:
    least = 100 * published("experiments")["paper"]["data_only_share"]
    ring = {count: _terms(count) for count in CLASSES}
    sharing = {
        side: {count: _terms(count, method="shared", last_block=side) for count in CLASSES}
        for side in LAST_BLOCKS
    }
    claims = []
    for side, work in sharing.items():
        share = 100 * (
            2 - work[4].mul / work[2].mul
        )  # the part that two more classes do not repeat
        claims.append(
            Claim(
                f"experiments.shared.{side}x{side}",
                f"Work on the data alone, down to {side}x{side} blocks (section 8)",
                least,
                share,
                "%",
                "share of two classes' multiplications that does not grow with the classes",
                "is the bulk" if share >= least else "miss: not the bulk",
                'The paper gives no figure. Its "the bulk" is read as at least half. '
                f"Sharing takes {work[2].mul / ring[2].mul:.0%} of the ring's multiplications, "
                f"and {work[2].add / ring[2].add:.0%} of its additions.",
            )
        )
    return Shared(ring, sharing, claims)


def _multiplications(measured: Trial) -> float:
    return float(np.mean([run.work.mul for run in measured.runs]))


def _terms(classes: int, **choices: Any) -> Work:
    """This work depends on neither the pixels nor the parameters, so the classes are repeated."""
    run = trial(SCENARIO).runs[0]
    fields = np.resize(run.job.arguments["fields"], classes).tolist()
    _, work = counted(segment_image, run.image, fields, Options(datapath="minimal", **choices))
    return work["within"] + work["between"]
