"""Cohen and Cooper (1984): hierarchical segmentation and relaxation, and the pyramid."""
