"""Cohen and Cooper's segmentation experiments.

`trials` runs the scenarios. `remarks` tests what the paper says of them in words, and `claims` what
has a figure. `pictures` and `report` make the page.
"""
