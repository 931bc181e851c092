"""Cohen and Cooper's relaxation (section 4), on one processor or on bands of rows."""

from archsim.segmentation.relaxation.corners import Corner, corners, seam_corner
from archsim.segmentation.relaxation.options import Procedure, RelaxationOptions
from archsim.segmentation.relaxation.stages import Stage, relax, relax_scores

__all__ = [
    "Corner",
    "Procedure",
    "RelaxationOptions",
    "Stage",
    "corners",
    "relax",
    "relax_scores",
    "seam_corner",
]
