"""Run one scenario at many points, here or on a cluster, and keep each point as it ends."""
