"""Refuse by key what is too large to hold or would be ignored, before anything is allocated."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from archsim.errors import InputError
from archsim.segmentation.fields.checks import MAX_CLASSES
from archsim.segmentation.hierarchy import Options
from archsim.segmentation.relaxation import Procedure

MAX_WINDOW = 2048
MAX_BLOCK = 8192  # the side of the largest image
MAX_WINDOWS = 2**16
MAX_PASSES = 10_000
MAX_PERTURBATIONS = 100
MAX_SCORES = 2**28  # a float for each pixel and class: 2 GiB
MAX_LOCAL_FIELDS = 2**14  # one for each tile and class
MAX_PRODUCTS = 2**24  # that are wired to one processor of the ring
MAX_WEIGHT = 10**6  # of a prior, which then outweighs any data
MAX_LOG_ODDS = 200  # of an auto-binary texture, beyond which its constant underflows


def within(key: str, value: float, least: int, most: int) -> None:
    if not least <= value <= most:
        raise InputError(f"{key}: should be from {least} to {most:,}, not {value}")


def classes(key: str, count: int) -> None:
    if not 1 <= count <= MAX_CLASSES:
        raise InputError(f"{key}: there can be from 1 to {MAX_CLASSES} classes, not {count}")


def scores(key: str, pixels: int, count: int) -> None:
    if pixels * count > MAX_SCORES:
        raise InputError(
            f"{key}: {pixels:,} pixels times {count} classes is past the limit of {MAX_SCORES:,}"
        )


def tiles(key: str, side: int, shape: Sequence[int], count: int) -> None:
    within(f"workload.{key}", side, 1, MAX_BLOCK)
    if (found := _squares(side, shape)) * count > MAX_LOCAL_FIELDS:
        raise InputError(
            f"workload.{key}: {found:,} tiles times {count} classes is past the limit of "
            f"{MAX_LOCAL_FIELDS:,}: use larger tiles"
        )


def log_odds(key: str, values: Sequence[float], most: int = MAX_WEIGHT) -> None:
    if max(map(abs, values), default=0) > most:
        raise InputError(f"workload.{key}: its log odds are past the limit of {most:,}")


def windows(options: Options, shape: Sequence[int]) -> None:
    within("workload.window", options.window, 2, MAX_WINDOW)
    within("workload.first_block", options.first_block, 1, MAX_WINDOW)
    if (found := _squares(options.window, shape)) > MAX_WINDOWS:
        raise InputError(
            f"workload.window: {found:,} windows is past the limit of {MAX_WINDOWS:,}: "
            "use larger windows"
        )
    side = {"direct": options.window, "shared": options.stages[-1]}.get(options.method, 1)
    if (products := side**2 * (1 + len(options.lags))) > MAX_PRODUCTS:
        raise InputError(
            f"workload.method: {options.method} wires {products:,} products to one processor, "
            f"which is past the limit of {MAX_PRODUCTS:,}: use smaller windows"
        )


def passes(procedure: Procedure) -> None:
    within("workload.block", procedure.block, 1, MAX_BLOCK)
    within("workload.block_strength", procedure.block_strength, 0, MAX_WEIGHT)
    within("workload.max_passes", procedure.max_passes, 1, MAX_PASSES)
    within("workload.refits", procedure.refits, 0, MAX_PASSES)
    within("workload.perturbations", procedure.perturbations, 0, MAX_PERTURBATIONS)


def unused(keys: Any, needs: str, *names: str) -> None:
    """Refuse any of these keys of a dataclass that is not at its default."""
    for field in dataclasses.fields(keys):
        if field.name in names and getattr(keys, field.name) != field.default:
            raise InputError(f"workload.{field.name}: this key applies only with {needs}")


def _squares(side: int, shape: Sequence[int]) -> int:
    return math.prod(-(-length // side) for length in shape)
