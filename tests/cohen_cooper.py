"""The machines and the image on which Cohen and Cooper's workloads are tested."""

import numpy as np
from segmentation.field_references import EARTH, GRASS

import archsim
from archsim.segmentation import scenes
from archsim.segmentation.fields import Field

THREE = [GRASS, EARTH, Field(150, 60, [0.3, -0.1])]
NETWORKS = {
    "mesh": {"rows": 2, "columns": 3},
    "torus": {"topology": "torus", "nodes": 9},
    "ring": {"topology": "ring", "nodes": 5},
    "pipeline": {"topology": "pipeline", "nodes": 40},
    "tree": {"topology": "tree", "nodes": 7},
    "hypercube": {"topology": "hypercube", "nodes": 8},
    "crossbar": {"topology": "crossbar", "nodes": 4},
    "graph": {"graph": [["a", "b"], ["c", "b"], ["c", "d"], ["d", "a"], ["d", "e"]]},
    "host": {"topology": "ring", "nodes": 4, "host": {"node": 2}},
    "host and one node": {"nodes": 1, "host": {}},
    "mixed": {"nodes": 4, "processors": {"1-2": "t800-30"}},
    "cut-through": {"model": "epiphany-16"},
}


def network(name):
    return {"model": "t800-grid"} | NETWORKS[name]


def three_textures(shape):
    rng = np.random.default_rng(0)
    return scenes.compose(scenes.voronoi((100, 60), 3, 6, rng), THREE, rng)[: shape[0], : shape[1]]


def simulate(name, machine, inputs, **keys):
    return archsim.run({"machine": machine, "workload": {"name": name, **keys}, "input": inputs})


def pictures(result):
    return {name: array for name, array in result.arrays.items() if array.ndim == 2}
