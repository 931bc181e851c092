"""Run one scenario at many points, here or on a cluster, and find the best design.

`api` lists the points with `plans`, skips those that `resuming` has saved, and has a `pool` or a
`cluster` run the other `points`. Their rows make the `Sweep` of `results`, which `search` ranks,
and which `finding`, `figures` and `report` present.
"""
