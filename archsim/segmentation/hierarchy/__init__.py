"""Cohen and Cooper's hierarchical segmentation (section 3). See docs/hierarchy.md."""

from archsim.segmentation.hierarchy.layout import STEPS, blank_terms, level_terms
from archsim.segmentation.hierarchy.models import Models
from archsim.segmentation.hierarchy.options import Options
from archsim.segmentation.hierarchy.pyramid import Bank, Level, wiring
from archsim.segmentation.hierarchy.ring import ring_terms
from archsim.segmentation.hierarchy.scores import Evidence
from archsim.segmentation.hierarchy.segmenter import (
    Window,
    centre_window,
    decide,
    segment_image,
    segment_window,
    windows,
)

__all__ = [
    "STEPS",
    "Bank",
    "Evidence",
    "Level",
    "Models",
    "Options",
    "Window",
    "blank_terms",
    "centre_window",
    "decide",
    "level_terms",
    "ring_terms",
    "segment_image",
    "segment_window",
    "windows",
    "wiring",
]
