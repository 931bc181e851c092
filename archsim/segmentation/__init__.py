"""Image segmentation: pictures, scoring, and both papers' arithmetic as kernels.

`fields`, `hierarchy` and `relaxation` are Cohen and Cooper's, `mesh` and `urban` are Ducksbury's,
and `robust` is the default of `archsim.segment`. Nothing here knows of machines or time.
"""
