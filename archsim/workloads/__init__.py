"""The shipped workloads: segmentation laid out on a machine, with only what a user can use."""

# Each is the function of that name, with underscores, in the module of the same name.
SHIPPED = {
    "hierarchical": "Cohen and Cooper's top-down segmentation of windows: serial, farm, pyramid",
    "relaxation": "Cohen and Cooper's pixel-by-pixel segmentation: serial, strips",
    "markov-mesh": "Ducksbury's hidden Markov mesh: serial, strips, tiles, wavefront",
    "texture-fusion": "Ducksbury's fused texture models: serial, strips, tiles, wavefront",
    "urban": "Ducksbury's location of built-up land: serial, strips, tiles, wavefront, farm",
}
