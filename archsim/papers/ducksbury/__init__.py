"""Ducksbury (1992): segmentation by a hidden Markov mesh, on sixteen transputers."""
