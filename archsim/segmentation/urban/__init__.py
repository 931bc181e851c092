"""Ducksbury's (1992) location of urban regions: window statistics, tidied by a Markov mesh."""

from archsim.segmentation.urban.grading import Regions, grade, locate, regions, start
from archsim.segmentation.urban.scene import town_and_fields
from archsim.segmentation.urban.statistics import (
    DEFAULT_WINDOW,
    check_window,
    window_bounds,
    window_codes,
)

__all__ = [
    "DEFAULT_WINDOW",
    "Regions",
    "check_window",
    "grade",
    "locate",
    "regions",
    "start",
    "town_and_fields",
    "window_bounds",
    "window_codes",
]
