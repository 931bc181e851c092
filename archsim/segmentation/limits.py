"""Refuse what is too large to hold, or would be ignored, before anything is allocated.

Each check raises an `InputError` whose key is the option or input at fault, without a table.
"""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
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


@contextmanager
def blaming_key(key: str) -> Iterator[None]:
    """Turn a plain ValueError from the arithmetic into an InputError that names this key."""
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(str(error), key) from None


def check_range(key: str, value: float, least: int, most: int) -> None:
    """Refuse a value outside these bounds, which are themselves allowed."""
    if not least <= value <= most:
        raise InputError(f"should be from {least} to {most:,}, not {value}", key)


def check_class_count(key: str, classes: int) -> None:
    """Refuse a number of classes that a byte cannot label."""
    if not 1 <= classes <= MAX_CLASSES:
        raise InputError(f"there can be from 1 to {MAX_CLASSES} classes, not {classes}", key)


def check_score_count(key: str, pixels: int, classes: int) -> None:
    """Refuse more pixels than can each hold a score for every class."""
    if pixels * classes > MAX_SCORES:
        raise InputError(
            f"{pixels:,} pixels times {classes} classes is past the limit of {MAX_SCORES:,}", key
        )


def check_tiles(key: str, side: int, shape: Sequence[int], classes: int) -> None:
    """Refuse tiles so small that there would be too many local fields in an image of this shape."""
    check_range(key, side, 1, MAX_BLOCK)
    tiles = _squares_to_cover(shape, side)
    if tiles * classes > MAX_LOCAL_FIELDS:
        raise InputError(
            f"{tiles:,} tiles times {classes} classes is past the limit of "
            f"{MAX_LOCAL_FIELDS:,}: use larger tiles",
            key,
        )


def check_log_odds(key: str, values: Sequence[float], most: int = MAX_WEIGHT) -> None:
    """Refuse any log odds that are larger than `most`, either way."""
    if any(abs(value) > most for value in values):
        raise InputError(f"its log odds are past the limit of {most:,}", key)


def check_windows(options: Options, shape: Sequence[int]) -> None:
    """Refuse windows that are too large to wire, or too many for an image of this shape."""
    check_range("window", options.window, 2, MAX_WINDOW)
    check_range("first_block", options.first_block, 1, MAX_WINDOW)
    windows = _squares_to_cover(shape, options.window)
    if windows > MAX_WINDOWS:
        raise InputError(
            f"{windows:,} windows is past the limit of {MAX_WINDOWS:,}: use larger windows",
            "window",
        )
    if options.method not in ("direct", "shared"):
        return
    largest_leaf = options.window if options.method == "direct" else options.stages[-1]
    products = largest_leaf**2 * (1 + len(options.lags))
    if products > MAX_PRODUCTS:
        raise InputError(
            f"{options.method} wires {products:,} products to one processor, "
            f"which is past the limit of {MAX_PRODUCTS:,}: use smaller windows",
            "method",
        )


def check_procedure(procedure: Procedure) -> None:
    """Refuse a relaxation whose blocks or numbers of passes are out of all proportion."""
    check_range("block", procedure.block, 1, MAX_BLOCK)
    check_range("block_strength", procedure.block_strength, 0, MAX_WEIGHT)
    check_range("max_passes", procedure.max_passes, 1, MAX_PASSES)
    check_range("refits", procedure.refits, 0, MAX_PASSES)
    check_range("perturbations", procedure.perturbations, 0, MAX_PERTURBATIONS)


def check_unused(options: Any, keys: Iterable[str], needs: str) -> None:
    """Refuse any of these keys of a dataclass that is not at its default, saying what it needs."""
    defaults = {field.name: field.default for field in dataclasses.fields(options)}
    for key in keys:
        if getattr(options, key) != defaults[key]:
            raise InputError(f"this key applies only with {needs}", key)


def _squares_to_cover(shape: Sequence[int], side: int) -> int:
    return math.prod(math.ceil(length / side) for length in shape)
