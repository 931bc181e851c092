"""The default of `archsim segment`, which is in neither paper. See docs/segment.md.

No machine runs it, so it is plain NumPy: nothing is counted, and nothing has to be compiled.
"""

from archsim.segmentation.robust.pipeline import MAX_CLASSES, supervised, unsupervised

__all__ = ["MAX_CLASSES", "supervised", "unsupervised"]
