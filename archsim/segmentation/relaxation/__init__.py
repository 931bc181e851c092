"""Cohen and Cooper's relaxation (section 4), on one processor or on bands of rows."""

from archsim.segmentation.relaxation.options import RelaxationOptions
from archsim.segmentation.relaxation.stages import Stage, relax, relax_scores

__all__ = ["RelaxationOptions", "Stage", "relax", "relax_scores"]
