"""Cohen and Cooper's hierarchical segmentation (section 3). See docs/hierarchy.md."""

from archsim.segmentation.hierarchy.models import Models
from archsim.segmentation.hierarchy.options import Options
from archsim.segmentation.hierarchy.pyramid import (
    STEPS,
    Bank,
    Level,
    blank_terms,
    level_terms,
    wiring,
)
from archsim.segmentation.hierarchy.ring import ring_terms
from archsim.segmentation.hierarchy.scores import Evidence
from archsim.segmentation.hierarchy.segmenter import (
    CentringRing,
    Ring,
    Texture,
    Window,
    centre_window,
    decide,
    segment_image,
    segment_window,
    windows,
)
from archsim.segmentation.hierarchy.starts import (
    classify_windows,
    start_from_clusters,
    start_from_examples,
    start_from_grey_levels,
    varying_start,
)

__all__ = [
    "STEPS",
    "Bank",
    "CentringRing",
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
