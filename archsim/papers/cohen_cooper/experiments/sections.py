"""The methods that the paper describes without a figure."""

from functools import partial
from typing import Any

import numpy as np

from archsim.counting import Array
from archsim.papers.cohen_cooper.experiments.findings import Experiment, Finding, better, near
from archsim.papers.cohen_cooper.experiments.trials import FIG_10_PRIOR, trial
from archsim.segmentation.fields import (
    Prior,
    generate_regions,
)

TEXTURE_PAIRS = "fig-10-hierarchy", "grass-earth"
SWEEPS = 40  # of the generative auto-model


def functionals() -> Experiment:
    """Sections 3.1 and 3.3, with the true parameters."""
    choices: dict[str, dict[str, Any]] = {
        "L": {},
        **{name: {"functional": name} for name in ("LW", "PL", "PL-all")},
        "L, connected": {"connected": (1,)},
        "L, 16x16 to 4x4": {"first_block": 16, "last_block": 4},
    }
    panels = [
        (name, trial(pair, **keys)) for pair in TEXTURE_PAIRS for name, keys in choices.items()
    ]
    coarse, fine = ([t.error(f"hierarchy, {n}x{n} blocks") for _, t in panels[:3]] for n in (8, 2))
    errors = "L {:.1f}%, LW {:.1f}%, PL {:.1f}%".format
    return Experiment(
        panels,
        [0],
        [
            Finding(
                "On Fig. 10's textures, the three agree down to 8x8 (within one point)",
                errors(*coarse),
                max(coarse) - min(coarse) <= 1,
            ),
            Finding("At 2x2, L is the most accurate", errors(*fine), fine[0] < min(fine[1:])),
        ],
    )


def data_terms() -> Experiment:
    """Sections 4.1, 7 and 8, with the true parameters."""
    panels = []
    for alone in (
        partial(trial, "fig-10", perturbations=0),
        partial(trial, "grass-earth-relaxation"),
    ):
        panels += [
            ("Eq. 18", alone()),
            ("Eq. 18, sequential", alone(schedule="sequential")),
            ("Eq. 17", alone(data_term="same-class")),
            ("True conditional", alone(data_term="true-conditional")),
            ("Eq. 20", alone(data_term="energy")),
            ("From 8x8 blocks", alone(block=8)),
        ]
    coded, sequential, missing, true, _, blocks = (each for _, each in panels[:6])
    passes = [np.mean([r.outputs["passes"] for r in t.runs]) for t in (coded, sequential)]
    return Experiment(
        panels,
        [5],
        [
            Finding(
                "On Fig. 10's textures, codes need fewer passes than a sequential scan",
                "{:.1f} against {:.1f}".format(*passes),
                passes[0] < passes[1],
            ),
            better("The true conditional is a small improvement on eq. 17", true, missing),
            better(
                "Blocks of decreasing size move whole regions that pixels cannot", blocks, coded
            ),
        ],
    )


def auto_binary() -> Experiment:
    measured = trial("auto-binary")
    return Experiment(
        [("Fitted to patches", measured)],
        [0],
        [near("The ring serves a field that is not Gaussian", measured)],
    )


def generated_regions() -> list[tuple[Prior, Array]]:
    """Return samples of the auto-model in its generative mode (section 2.2)."""
    priors = [
        (Prior.isotropic(1, 1), 2),
        (Prior((-0.4, 1.6)), 2),
        (Prior((0.2, 0.2, 1.6, -0.4)), 2),
        (Prior(FIG_10_PRIOR["prior_b"]), 2),
        (Prior.isotropic(5, 0.5), 2),
        (Prior.isotropic(2, 2), 3),
    ]
    rng = np.random.default_rng(0)
    return [(p, generate_regions(p, (64, 64), classes, SWEEPS, rng)) for p, classes in priors]
