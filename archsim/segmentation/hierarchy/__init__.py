"""Cohen and Cooper's hierarchical segmentation (section 3). See docs/hierarchy.md."""

from archsim.segmentation.hierarchy.classification import classify_windows
from archsim.segmentation.hierarchy.division import Texture, Window, windows
from archsim.segmentation.hierarchy.layout import STEPS, blank_terms, level_terms
from archsim.segmentation.hierarchy.models import Models
from archsim.segmentation.hierarchy.options import Options
from archsim.segmentation.hierarchy.pyramid import Bank, Level, wiring
from archsim.segmentation.hierarchy.ring import ring_terms
from archsim.segmentation.hierarchy.scores import Evidence
from archsim.segmentation.hierarchy.segmenter import (
    Ring,
    centre_window,
    decide,
    segment_image,
    segment_window,
)
from archsim.segmentation.hierarchy.starts import (
    start_from_clusters,
    start_from_examples,
    start_from_grey_levels,
    varying_start,
)

__all__ = [
    "STEPS",
    "Bank",
    "Evidence",
    "Level",
    "Models",
    "Options",
    "Ring",
    "Texture",
    "Window",
    "blank_terms",
    "centre_window",
    "classify_windows",
    "decide",
    "level_terms",
    "ring_terms",
    "segment_image",
    "segment_window",
    "start_from_clusters",
    "start_from_examples",
    "start_from_grey_levels",
    "varying_start",
    "windows",
    "wiring",
]
