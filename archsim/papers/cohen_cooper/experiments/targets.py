"""Accuracy on generated images, beside the limits that it should meet."""

from collections.abc import Iterator
from typing import NamedTuple

from archsim.analysis.claims import Claim, published
from archsim.papers.cohen_cooper.experiments.trials import (
    AFTER_HIERARCHY,
    FIG_10_PRIOR,
    Trial,
    trial,
)


class Target(NamedTuple):
    title: str
    trial: Trial
    claims: tuple[Claim, ...]  # of the pixel error, and of the distance between boundaries


def targets() -> list[Target]:
    limits, found = published("experiments")["targets"], []
    for key, title, measured in _rows():
        error, distance = limits[key]
        basis = f"mean of {len(measured.runs)} generated images"
        claims = tuple(
            Claim(
                f"experiments.{key}.{name}",
                f"{title}: {name}",
                float(limit),
                value,
                unit,
                basis,
                "meets the target" if value <= limit else "miss: above the target",
                "The limit is archsim's own target. The paper prints no error rates.",
            )
            for name, limit, value, unit in [
                ("error", error, measured.error(), "%"),
                ("distance", distance, measured.distance, "px"),
            ]
        )
        found.append(Target(title, measured, claims))
    return found


def _rows() -> Iterator[tuple[str, str, Trial]]:
    yield "fig-8.order-2", "Fig. 8, unbiased prior of order 2", trial("fig-08")
    yield "fig-8.order-3", "Fig. 8, unbiased prior of order 3", trial("fig-08", prior_order=3)
    for key, name, scenario in [
        ("fig-10", "Fig. 10", "fig-10-hierarchy"),
        ("grass-earth", "Grass and earth", "grass-earth"),
    ]:
        smoothed = trial(scenario, **AFTER_HIERARCHY, **FIG_10_PRIOR)
        wide = trial(scenario, **AFTER_HIERARCHY, last_block=4, prior_b=0.5)
        yield f"{key}.hierarchy", f"{name}, hierarchy L", trial(scenario)
        yield f"{key}.smoothed", f"{name}, L, then Fig. 10's prior", smoothed
        yield f"{key}.wide-prior", f"{name}, L to 4x4, then a prior of order 5", wide
