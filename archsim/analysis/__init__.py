"""What results mean: the limit on a run, comparisons, and the papers beside the simulation."""
