"""Both papers' arithmetic, as kernels. Nothing here knows of machines or time."""
