"""The shipped workloads: segmentation laid out on a machine, with only what a user can use."""

# Each is the function of that name, with underscores, in the module of the same name.
SHIPPED = ("hierarchical", "relaxation", "markov-mesh", "texture-fusion", "urban")
