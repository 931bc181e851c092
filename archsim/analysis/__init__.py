"""What results mean: usage, bottlenecks, comparisons, and checks against outside figures."""
