"""The paper's experiments. Each is some trials, and tests of what the paper says of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from archsim.analysis.claims import Verdict, published
from archsim.papers.cohen_cooper.experiments.trials import (
    FIG_10_PRIOR,
    RELAX_AFTER_HIERARCHY,
    RunTrial,
    Trial,
)
from archsim.segmentation.fields import fit_pseudo_likelihood

PL_FIT = {"estimator": "pseudo-likelihood"}
SEAMED = {**RELAX_AFTER_HIERARCHY, "seam": True}
BLOCKS_16_TO_4 = {"first_block": 16, "last_block": 4}


class Panel(NamedTuple):
    """A trial as the report shows it: a row of a table, and a tile of a picture."""

    name: str
    trial: Trial
    by_stage: bool = False  # whether the labels after each stage are drawn too


class Remark(NamedTuple):
    """Something that the paper says in words, and how it fares."""

    said: str  # with our reading of it in brackets
    measured: str
    verdict: Verdict


class Experiment(NamedTuple):
    """The trials of one figure or method, and the remarks that they test."""

    panels: list[Panel]
    remarks: list[Remark]


def run_experiments(trial: RunTrial) -> dict[str, Experiment]:
    """Run every experiment, and return each by the name of its picture."""
    return {
        "fig-08": _squares_in_noise(trial),
        "fig-09": _adapting_grey_levels(trial),
        "fig-10": _perturbed_relaxation(trial),
        "fig-11": _adapting_textures(trial),
        "fig-12": _grass_and_earth(trial),
        "fig-13": _nonstationary_textures(trial),
        "fig-14": _manufactured_object(trial),
        "fig-15": _six_textures(trial),
        "functionals": _functionals(trial),
        "auto-binary": _auto_binary(trial),
        "data-terms": _data_terms(trial),
    }


def _errors(one: Trial, other: Trial) -> str:
    return f"{one.error():.1f}% wrong against {other.error():.1f}%"


def _has_fewer_errors(said: str, one: Trial, than: Trial) -> Remark:
    return Remark(said, _errors(one, than), Verdict(one.error() < than.error()))


def _finds_boundary(said: str, tested: Trial) -> Remark:
    limit = published("experiments")["paper"]["boundary_pixels"]
    if tested.blank:
        measured = f"no boundary in {tested.blank} of {len(tested.segmentations)}"
    else:
        measured = f"{tested.distance:.1f} px"
    return Remark(f"{said} (within {limit} px)", measured, Verdict(tested.distance <= limit))


def _recognises_windows(said: str, tested: Trial, side: int, percent: int) -> Remark:
    right, windows = tested.windows_right(side)
    return Remark(
        f"{said} ({percent}% of those with one texture)",
        f"{right} of {windows}",
        Verdict(100 * right >= percent * windows),
    )


def _squares_in_noise(trial: RunTrial) -> Experiment:
    # The paper gives its prior's a but not its order, so three orders are tried.
    by_order = {order: trial("fig-08", prior_a=-16, prior_order=order) for order in (2, 4, 5)}
    best_order = min(by_order, key=lambda order: by_order[order].error())
    best = by_order[best_order]
    papers_passes = published("experiments")["paper"]["fig_8_passes"]
    fewest = min(best.passes)
    most = max(best.passes)
    panels = [Panel(f"8c: a = −16, order {order}", each) for order, each in by_order.items()]
    panels += [
        Panel("Unbiased, order 2", trial("fig-08")),
        Panel("Unbiased, order 3", trial("fig-08", prior_order=3), by_stage=True),
    ]
    remarks = [
        _finds_boundary(
            f"a = −16 finds the squares, at the best of these orders, {best_order}", best
        ),
        Remark(
            f"It converges in {papers_passes} passes (within the seeds' range)",
            f"{fewest} to {most}, with a mean of {np.mean(best.passes):.1f}",
            Verdict(fewest <= papers_passes <= most),
        ),
    ]
    return Experiment(panels, remarks)


def _adapting_grey_levels(trial: RunTrial) -> Experiment:
    fixed = trial("fig-09", adapt=False)
    adapted = trial("fig-09")
    learned = trial("fig-09", adapt=False, fields=(), classes=2, start="grey-levels")
    panels = [
        Panel("9a: wrong parameters", fixed, by_stage=True),
        Panel("9b: adapted", adapted, by_stage=True),
        Panel("9c: learned first", learned),
    ]
    remarks = [
        _has_fewer_errors("Adaptation repairs wrong parameters", adapted, than=fixed),
        _has_fewer_errors("So does unsupervised learning beforehand", learned, than=fixed),
    ]
    return Experiment(panels, remarks)


def _perturbed_relaxation(trial: RunTrial) -> Experiment:
    unperturbed = trial("fig-10", perturbations=0)
    perturbed = trial("fig-10")
    histories = [each.outputs["log pseudo-likelihoods"] for each in perturbed.segmentations]
    at_first = float(np.mean([history[0] for history in histories]))
    at_last = float(np.mean([history[-1] for history in histories]))
    panels = [
        Panel("10c: first convergence", unperturbed),
        Panel("10d: perturbed", perturbed, by_stage=True),
    ]
    remarks = [
        _has_fewer_errors("Perturbation improves the segmentation", perturbed, than=unperturbed),
        Remark(
            "The pseudo-likelihood tells the better one (it rises)",
            f"{at_first:,.0f} at first, {at_last:,.0f} at last".replace("-", "−"),
            Verdict(at_last > at_first),
        ),
        _finds_boundary("The boundary is found", perturbed),
    ]
    return Experiment(panels, remarks)


def _adapting_textures(trial: RunTrial) -> Experiment:
    fixed = trial("fig-11", adapt=False)
    adapted = trial("fig-11")
    smoothed = trial("fig-11", **RELAX_AFTER_HIERARCHY, **FIG_10_PRIOR, refits=1)
    from_quadrants = trial("fig-11", first_block=32)
    panels = [
        Panel("11a: wrong parameters", fixed, by_stage=True),
        Panel("11b: adapted", adapted),
        Panel("11b, smoothed", smoothed, by_stage=True),
        Panel("11b, from quadrants", from_quadrants),
        Panel("From clustered windows", trial("fig-11", fields=(), classes=2)),
    ]
    remarks = [
        _has_fewer_errors("Adaptation repairs wrong parameters", adapted, than=fixed),
        _finds_boundary("It then finds the boundary", adapted),
        _finds_boundary("It finds the boundary from four quadrants", from_quadrants),
        _has_fewer_errors("A few passes of relaxation smooth the result", smoothed, than=adapted),
    ]
    return Experiment(panels, remarks)


def _grass_and_earth(trial: RunTrial) -> Experiment:
    fig_12a = trial("fig-12")
    fig_12b = trial("fig-12", functional="LW")
    fig_12c = trial("fig-12", functional="PL")
    fig_12d = trial("fig-12", **PL_FIT, functional="PL")
    fig_12e = trial("fig-12", **PL_FIT, functional="LW")
    fig_12f = trial("fig-12", **SEAMED)
    fig_12g = trial("fig-12", **PL_FIT, functional="PL", **SEAMED)
    fig_12h = trial("fig-12", **PL_FIT, functional="PL-all", first_block=8, last_block=8)
    large_windows = trial("fig-12", **PL_FIT, functional="PL-all", first_block=16, last_block=16)
    invalid_under_lw = trial("grass-earth-invalid", functional="LW")
    panels = [
        Panel("12a: L", fig_12a),
        Panel("12b: LW", fig_12b),
        Panel("12c: PL", fig_12c),
        Panel("12d: PL, PL fit", fig_12d),
        Panel("12e: LW, PL fit", fig_12e),
        Panel("12f: 12a seamed", fig_12f, by_stage=True),
        Panel("12g: 12d seamed", fig_12g),
        Panel("12h: 8x8 windows", fig_12h),
        Panel("16x16 windows", large_windows),
        Panel("12f from 16x16 to 4x4", trial("fig-12", **SEAMED, **BLOCKS_16_TO_4)),
        Panel("Table's PL fit, PL", trial("grass-earth-invalid")),
        Panel("Table's PL fit, LW", invalid_under_lw),
    ]

    best_other = min(fig_12b, fig_12c, fig_12d, fig_12e, key=Trial.error)
    patches = fig_12a.first.job.arguments["train"]
    invalid_fits = sum(not fit_pseudo_likelihood(patch, 2).is_valid for patch in patches)
    remarks = [
        _has_fewer_errors("L is the best of 12a to 12e", fig_12a, than=best_other),
        _finds_boundary("L finds the boundary", fig_12a),
        Remark(
            "Pseudo-likelihood can fit a field that is not valid",
            f"{invalid_fits} of {len(patches)} fits are not",
            Verdict(invalid_fits > 0),
        ),
        Remark(
            "With the table's invalid fits, LW can miss the boundary altogether",
            f"in {invalid_under_lw.blank} of {len(invalid_under_lw.segmentations)} seeds",
            Verdict(invalid_under_lw.blank > 0),
        ),
        _has_fewer_errors("Seaming improves 12a", fig_12f, than=fig_12a),
        _has_fewer_errors("Seaming improves 12d", fig_12g, than=fig_12d),
        _recognises_windows("Almost all 8x8 windows are right", fig_12h, side=8, percent=90),
        _recognises_windows("All 16x16 windows are right", large_windows, side=16, percent=100),
    ]
    return Experiment(panels, remarks)


def _nonstationary_textures(trial: RunTrial) -> Experiment:
    by_l = trial("fig-13")
    by_pl = trial("fig-13", **PL_FIT, functional="PL")
    constant = trial("fig-13", **BLOCKS_16_TO_4)
    varying = trial("fig-13", **BLOCKS_16_TO_4, start_tile=32)
    panels = [
        Panel("13: L", by_l, by_stage=True),
        Panel("PL, PL fit", by_pl),
        Panel("L, 16x16 to 4x4", constant),
        Panel("The same, varying", varying),
    ]
    remarks = [
        _finds_boundary("L finds the boundary", by_l),
        Remark(
            "PL is almost as good (under 1.5 times the error)",
            _errors(by_pl, by_l),
            Verdict(by_pl.error() < 1.5 * by_l.error()),
        ),
        _has_fewer_errors("Parameters that vary slowly help", varying, than=constant),
    ]
    return Experiment(panels, remarks)


def _manufactured_object(trial: RunTrial) -> Experiment:
    quadric = trial("fig-14")
    constant = trial("fig-14", trend=0)
    panels = [
        Panel("14b: quadric side", quadric, by_stage=True),
        Panel("The same, adapted", trial("fig-14", adapt=True)),
        Panel("Constant side", constant),
    ]
    remarks = [
        _finds_boundary("The rim is found where it has no edge", quadric),
        _has_fewer_errors("A polynomial mean is what finds it", quadric, than=constant),
    ]
    return Experiment(panels, remarks)


def _six_textures(trial: RunTrial) -> Experiment:
    constant = trial("fig-15")
    varying = trial("fig-15", start_tile=32)
    panels = [Panel("15c: 16x16 windows", constant), Panel("The same, varying", varying)]
    remarks = [
        _recognises_windows(
            "Pseudo-likelihood recognises a window's texture", constant, side=16, percent=90
        ),
        _has_fewer_errors("Parameters that vary slowly would help", varying, than=constant),
    ]
    return Experiment(panels, remarks)


def _panels_of(
    trial: RunTrial,
    scenario: str,
    variants: dict[str, dict[str, Any]],
    by_stage: Sequence[str] = (),
    **common: Any,
) -> list[Panel]:
    """Return a panel for each named set of changes to a scenario."""
    return [
        Panel(name, trial(scenario, **common, **changes), by_stage=name in by_stage)
        for name, changes in variants.items()
    ]


def _functionals(trial: RunTrial) -> Experiment:
    """Test sections 3.1 and 3.3, with the true parameters."""
    variants: dict[str, dict[str, Any]] = {
        "L": {},
        "LW": {"functional": "LW"},
        "PL": {"functional": "PL"},
        "PL-all": {"functional": "PL-all"},
        "L, connected": {"connected": (1,)},
        "L, 16x16 to 4x4": BLOCKS_16_TO_4,
    }
    panels = _panels_of(trial, "fig-10-hierarchy", variants, by_stage=["L"])
    panels += _panels_of(trial, "grass-earth", variants)

    trials = {name: trial("fig-10-hierarchy", **variants[name]) for name in ("L", "LW", "PL")}
    coarse = {name: each.error("hierarchy, 8x8 blocks") for name, each in trials.items()}
    fine = {name: each.error("hierarchy, 2x2 blocks") for name, each in trials.items()}
    remarks = [
        Remark(
            "On Fig. 10's textures, the three agree down to 8x8 (within one point)",
            ", ".join(f"{name} {error:.1f}%" for name, error in coarse.items()),
            Verdict(max(coarse.values()) - min(coarse.values()) <= 1),
        ),
        Remark(
            "At 2x2, L is the most accurate",
            ", ".join(f"{name} {error:.1f}%" for name, error in fine.items()),
            Verdict(fine["L"] < min(fine["LW"], fine["PL"])),
        ),
    ]
    return Experiment(panels, remarks)


def _auto_binary(trial: RunTrial) -> Experiment:
    fitted = trial("auto-binary")
    panels = [Panel("Fitted to patches", fitted, by_stage=True)]
    remarks = [_finds_boundary("The ring serves a field that is not Gaussian", fitted)]
    return Experiment(panels, remarks)


def _data_terms(trial: RunTrial) -> Experiment:
    """Test sections 4.1, 7 and 8, with the true parameters."""
    variants: dict[str, dict[str, Any]] = {
        "Eq. 18": {},
        "Eq. 18, sequential": {"schedule": "sequential"},
        "Eq. 17": {"data_term": "same-class"},
        "True conditional": {"data_term": "true-conditional"},
        "Eq. 20": {"data_term": "energy"},
        "From 8x8 blocks": {"block": 8},
    }
    panels = _panels_of(trial, "fig-10", variants, by_stage=["From 8x8 blocks"], perturbations=0)
    panels += _panels_of(trial, "grass-earth-relaxation", variants)

    coded = trial("fig-10", perturbations=0)
    sequential = trial("fig-10", perturbations=0, schedule="sequential")
    eq_17 = trial("fig-10", perturbations=0, data_term="same-class")
    conditional = trial("fig-10", perturbations=0, data_term="true-conditional")
    from_blocks = trial("fig-10", perturbations=0, block=8)
    coded_passes = float(np.mean(coded.passes))
    sequential_passes = float(np.mean(sequential.passes))
    remarks = [
        Remark(
            "On Fig. 10's textures, codes need fewer passes than a sequential scan",
            f"{coded_passes:.1f} against {sequential_passes:.1f}",
            Verdict(coded_passes < sequential_passes),
        ),
        _has_fewer_errors(
            "The true conditional is a small improvement on eq. 17", conditional, than=eq_17
        ),
        _has_fewer_errors(
            "Blocks of decreasing size move whole regions that pixels cannot",
            from_blocks,
            than=coded,
        ),
    ]
    return Experiment(panels, remarks)
