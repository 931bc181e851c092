"""Figs. 8 to 15 of the paper."""

import numpy as np

from archsim.analysis.claims import published
from archsim.counting import Array
from archsim.papers.cohen_cooper.experiments.findings import (
    Experiment,
    Finding,
    against,
    better,
    near,
    recognised,
)
from archsim.papers.cohen_cooper.experiments.trials import (
    AFTER_HIERARCHY,
    FIG_10_PRIOR,
    Trial,
    trial,
)
from archsim.segmentation.fields import (
    fit_likelihood,
    fit_pseudo_likelihood,
    synthesise,
)

BY_PL = {"estimator": "pseudo-likelihood"}


def figure_8() -> Experiment:
    printed = {n: trial("fig-08", prior_a=-16, prior_order=n) for n in (2, 4, 5)}
    order = min(printed, key=lambda n: printed[n].error())
    passes = [run.outputs["passes"] for run in printed[order].runs]
    said = published("experiments")["paper"]["fig_8_passes"]
    return Experiment(
        [
            *((f"8c: a = −16, order {n}", each) for n, each in printed.items()),
            ("Unbiased, order 2", trial("fig-08")),
            ("Unbiased, order 3", trial("fig-08", prior_order=3)),
        ],
        [4],
        [
            near(
                f"a = −16 finds the squares, at the best of these orders, {order}", printed[order]
            ),
            Finding(
                f"It converges in {said} passes (within the seeds' range)",
                f"{min(passes)} to {max(passes)}, with a mean of {np.mean(passes):.1f}",
                min(passes) <= said <= max(passes),
            ),
        ],
    )


def figure_9() -> Experiment:
    fixed, adaptive = trial("fig-09", adapt=False), trial("fig-09")
    learned = trial("fig-09", adapt=False, fields=(), classes=2, start="grey-levels")
    return Experiment(
        [
            ("9a: wrong parameters", fixed),
            ("9b: adapted", adaptive),
            ("9c: learned first", learned),
        ],
        [0, 1],
        [
            better("Adaptation repairs wrong parameters", adaptive, fixed),
            better("So does unsupervised learning beforehand", learned, fixed),
        ],
    )


def figure_10() -> Experiment:
    once, perturbed = trial("fig-10", perturbations=0), trial("fig-10")
    merits = np.mean([run.outputs["log pseudo-likelihoods"][[0, -1]] for run in perturbed.runs], 0)
    return Experiment(
        [("10c: first convergence", once), ("10d: perturbed", perturbed)],
        [1],
        [
            better("Perturbation improves the segmentation", perturbed, once),
            Finding(
                "The pseudo-likelihood tells the better one (it rises)",
                "{:,.0f} at first, {:,.0f} at last".format(*merits).replace("-", "−"),
                merits[1] > merits[0],
            ),
            near("The boundary is found", perturbed),
        ],
    )


def figure_11() -> Experiment:
    fixed, adaptive = trial("fig-11", adapt=False), trial("fig-11")
    smoothed = trial("fig-11", **AFTER_HIERARCHY, **FIG_10_PRIOR, refits=1)
    quadrants = trial("fig-11", first_block=32)
    return Experiment(
        [
            ("11a: wrong parameters", fixed),
            ("11b: adapted", adaptive),
            ("11b, smoothed", smoothed),
            ("11b, from quadrants", quadrants),
            ("From clustered windows", trial("fig-11", fields=(), classes=2)),
        ],
        [0, 2],
        [
            better("Adaptation repairs wrong parameters", adaptive, fixed),
            near("It then finds the boundary", adaptive),
            near("It finds the boundary from four quadrants", quadrants),
            better("A few passes of relaxation smooth the result", smoothed, adaptive),
        ],
    )


def figure_12() -> Experiment:
    a, b, c = trial("fig-12"), trial("fig-12", functional="LW"), trial("fig-12", functional="PL")
    d, e = (trial("fig-12", **BY_PL, functional=name) for name in ("PL", "LW"))
    seaming = {**AFTER_HIERARCHY, "seam": True}
    f, g = trial("fig-12", **seaming), trial("fig-12", **BY_PL, functional="PL", **seaming)
    h, large = (
        trial("fig-12", **BY_PL, functional="PL-all", first_block=side, last_block=side)
        for side in (8, 16)
    )
    lost = trial("grass-earth-invalid", functional="LW")
    valid = [fit_pseudo_likelihood(p, 2).is_valid for p in a.runs[0].job.arguments["train"]]
    return Experiment(
        [
            *[("12a: L", a), ("12b: LW", b), ("12c: PL", c)],
            *[("12d: PL, PL fit", d), ("12e: LW, PL fit", e)],
            *[("12f: 12a seamed", f), ("12g: 12d seamed", g)],
            *[("12h: 8x8 windows", h), ("16x16 windows", large)],
            ("12f from 16x16 to 4x4", trial("fig-12", **seaming, first_block=16, last_block=4)),
            *[("Table's PL fit, PL", trial("grass-earth-invalid")), ("Table's PL fit, LW", lost)],
        ],
        [5],
        [
            better("L is the best of 12a to 12e", a, min(b, c, d, e, key=Trial.error)),
            near("L finds the boundary", a),
            Finding(
                "Pseudo-likelihood can fit a field that is not valid",
                f"{valid.count(False)} of {len(valid)} fits are not",
                not all(valid),
            ),
            Finding(
                "With the table's invalid fits, LW can miss the boundary altogether",
                f"in {lost.blank} of {len(lost.runs)} seeds",
                lost.blank > 0,
            ),
            better("Seaming improves 12a", f, a),
            better("Seaming improves 12d", g, d),
            recognised("Almost all 8x8 windows are right", h, 8, 90),
            recognised("All 16x16 windows are right", large, 16, 100),
        ],
    )


def figure_13() -> Experiment:
    by_l, by_pl = trial("fig-13"), trial("fig-13", **BY_PL, functional="PL")
    blocks = {"first_block": 16, "last_block": 4}
    constant, varying = trial("fig-13", **blocks), trial("fig-13", **blocks, start_tile=32)
    return Experiment(
        [
            *[("13: L", by_l), ("PL, PL fit", by_pl)],
            *[("L, 16x16 to 4x4", constant), ("The same, varying", varying)],
        ],
        [0],
        [
            near("L finds the boundary", by_l),
            Finding(
                "PL is almost as good (under 1.5 times the error)",
                against(by_pl, by_l),
                by_pl.error() < 1.5 * by_l.error(),
            ),
            better("Parameters that vary slowly help", varying, constant),
        ],
    )


def figure_14() -> Experiment:
    quadric, flat = trial("fig-14"), trial("fig-14", trend=0)
    adapted = trial("fig-14", adapt=True)
    return Experiment(
        [("14b: quadric side", quadric), ("The same, adapted", adapted), ("Constant side", flat)],
        [0],
        [
            near("The rim is found where it has no edge", quadric),
            better("A polynomial mean is what finds it", quadric, flat),
        ],
    )


def figure_15() -> Experiment:
    constant, varying = trial("fig-15"), trial("fig-15", start_tile=32)
    return Experiment(
        [("15c: 16x16 windows", constant), ("The same, varying", varying)],
        [],
        [
            recognised("Pseudo-likelihood recognises a window's texture", constant, 16, 90),
            better("Parameters that vary slowly would help", varying, constant),
        ],
    )


def imitations() -> list[tuple[Array, Array]]:
    """Return each of Fig. 15's patches, and a sample of the field fitted to it: Fig. 15b."""
    job, rng = trial("fig-15").runs[0].job, np.random.default_rng(0)
    return [
        (patch, synthesise(fit_likelihood(patch, order), patch.shape, rng))
        for patch, order in zip(job.arguments["train"], job.keys["orders"], strict=True)
    ]
