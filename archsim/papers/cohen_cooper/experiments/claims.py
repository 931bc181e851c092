"""The experiments that are held to a figure: accuracy targets, and two claims about work."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from archsim.analysis.claims import Claim, Verdict, published
from archsim.counting import Work, counted
from archsim.papers.cohen_cooper.experiments.trials import (
    FIG_10_PRIOR,
    RELAX_AFTER_HIERARCHY,
    RunTrial,
    Trial,
    trial,
)
from archsim.segmentation.hierarchy import Options, segment_image

WORK_SCENARIO = "fig-10-hierarchy"
CLASS_COUNTS = (2, 4, 8)
LAST_BLOCK_SIDES = (2, 4)
# The paper gives the cost of scoring from scratch twice. These are its keys in experiments.toml.
SCRATCH_SECTIONS = {"from_scratch": "3.2.2", "from_scratch_in_introduction": "1.2"}

WorkByClasses = dict[int, Work]


class Accuracy(NamedTuple):
    """A trial on generated images, beside the two targets that it should meet."""

    title: str
    trial: Trial
    error: Claim
    distance: Claim


class ScratchWork(NamedTuple):
    """Mean multiplications for one window and all its classes, down to the paper's 2x2 blocks."""

    with_ring: float
    from_scratch: float
    claims: list[Claim]


class SharedWork(NamedTuple):
    """The work of one window's terms, with the ring and with sums that the classes share."""

    with_ring: WorkByClasses
    with_sharing: dict[int, WorkByClasses]  # by the side of the last blocks
    claims: list[Claim]


def accuracies(trial: RunTrial = trial) -> list[Accuracy]:
    """Run each trial that has targets, and judge its error and its distance."""
    order_3 = trial("fig-08", prior_order=3)
    return [
        _accuracy("fig-8.order-2", "Fig. 8, unbiased prior of order 2", trial("fig-08")),
        _accuracy("fig-8.order-3", "Fig. 8, unbiased prior of order 3", order_3),
        *_hierarchy_accuracies(trial, "fig-10", "Fig. 10", scenario="fig-10-hierarchy"),
        *_hierarchy_accuracies(trial, "grass-earth", "Grass and earth", scenario="grass-earth"),
    ]


def accuracy_claims(trial: RunTrial = trial) -> list[Claim]:
    """Return the two claims of every trial that has targets."""
    return [
        claim for accuracy in accuracies(trial) for claim in (accuracy.error, accuracy.distance)
    ]


def _hierarchy_accuracies(trial: RunTrial, key: str, name: str, scenario: str) -> list[Accuracy]:
    smoothed = trial(scenario, **RELAX_AFTER_HIERARCHY, **FIG_10_PRIOR)
    wide_prior = trial(scenario, **RELAX_AFTER_HIERARCHY, last_block=4, prior_b=0.5)
    return [
        _accuracy(f"{key}.hierarchy", f"{name}, hierarchy L", trial(scenario)),
        _accuracy(f"{key}.smoothed", f"{name}, L, then Fig. 10's prior", smoothed),
        _accuracy(f"{key}.wide-prior", f"{name}, L to 4x4, then a prior of order 5", wide_prior),
    ]


def _accuracy(key: str, title: str, tested: Trial) -> Accuracy:
    def claim(measure: str, simulated: float, target: float, unit: str) -> Claim:
        return Claim(
            id=f"experiments.{key}.{measure}",
            title=f"{title}: {measure}",
            published=float(target),
            simulated=simulated,
            unit=unit,
            verdict=Verdict.at_most(simulated, target),
            basis=f"mean of {len(tested.segmentations)} generated images",
            in_sample=True,
            use="the target was set from a prototype's results",
            note="The limit is archsim's own target. The paper prints no error rates.",
        )

    error_target, distance_target = published("experiments")["targets"][key]
    error = claim("error", tested.error(), error_target, "%")
    distance = claim("distance", tested.distance, distance_target, "px")
    return Accuracy(title, tested, error, distance)


def scratch_work(trial: RunTrial = trial) -> ScratchWork:
    """Count what the hierarchy costs with no ring, and judge the paper's two ratios for that."""
    paper = published("experiments")["paper"]
    with_ring = trial(WORK_SCENARIO, last_block=2)
    from_scratch = trial(WORK_SCENARIO, last_block=2, method="scratch")
    classes = len(with_ring.first.job.arguments["fields"])
    papers_ring = paper["ring_multiplications"]
    ratio = from_scratch.multiplications / classes / papers_ring
    claims = []
    for key, section in SCRATCH_SECTIONS.items():
        low, high = paper[key]
        claim = Claim(
            id=f"experiments.{key}",
            title=f"Scoring from scratch, against the ring (section {section})",
            published=float(low),
            simulated=ratio,
            unit="times",
            verdict=Verdict.reaches(ratio, low, high),
            basis=f"multiplications for each class, over the paper's {papers_ring:,}",
            in_sample=False,
            note="Each labelling of a block is scored from that block's pixels "
            "and those around it.",
        )
        claims.append(claim)
    return ScratchWork(with_ring.multiplications, from_scratch.multiplications, claims)


@cache
def shared_work() -> SharedWork:
    """Count what sharing sums among classes saves, and judge whether they are the bulk."""
    with_ring = _work_of_terms()
    with_sharing = {
        side: _work_of_terms(method="shared", last_block=side) for side in LAST_BLOCK_SIDES
    }
    claims = [_sharing_claim(side, work, with_ring) for side, work in with_sharing.items()]
    return SharedWork(with_ring, with_sharing, claims)


def _sharing_claim(side: int, with_sharing: WorkByClasses, with_ring: WorkByClasses) -> Claim:
    least = 100 * published("experiments")["paper"]["data_only_share"]
    two_classes = with_sharing[2]
    four_classes = with_sharing[4]
    # Doubling the classes doubles all the work but the shared part, so that is the shortfall.
    share = 100 * (2 - four_classes.mul / two_classes.mul)
    return Claim(
        id=f"experiments.shared.{side}x{side}",
        title=f"Work on the data alone, down to {side}x{side} blocks (section 8)",
        published=least,
        simulated=share,
        unit="%",
        verdict=Verdict.is_bulk(share, least),
        basis="share of two classes' multiplications that does not grow with the classes",
        in_sample=True,
        use="the measure and its threshold are our reading of the paper's words",
        note='The paper gives no figure. Its "the bulk" is read as at least half. '
        f"Sharing takes {two_classes.mul / with_ring[2].mul:.0%} of the ring's multiplications, "
        f"and {two_classes.add / with_ring[2].add:.0%} of its additions.",
    )


def _work_of_terms(**choices: Any) -> WorkByClasses:
    """Count one window's within and between terms, for each number of classes."""
    window = trial(WORK_SCENARIO).first
    options = Options(datapath="minimal", **choices)
    by_classes = {}
    for classes in CLASS_COUNTS:
        # The work does not depend on a class's parameters, so the scenario's two are repeated.
        fields = np.resize(window.job.arguments["fields"], classes).tolist()
        _, work = counted(segment_image, window.image, fields, options)
        by_classes[classes] = work["within"] + work["between"]
    return by_classes
