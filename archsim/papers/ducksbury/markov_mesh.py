"""Segment an image without supervision, by Ducksbury's hidden Markov mesh."""

from functools import partial
from typing import Any

from archsim.engine import System
from archsim.papers.ducksbury.mappings import Division, Mapping, Problem, at_hand, mapped
from archsim.segmentation import mesh
from archsim.segmentation.inputs import Picture
from archsim.segmentation.mesh.arrays import model_arrays


def markov_mesh(
    system: System,
    image: Picture,
    method: mesh.Method,
    division: Division,
    states: int = 4,
    mapping: Mapping | None = None,
) -> dict[str, Any]:
    """Ducksbury's hidden Markov mesh: serial, strips, tiles, wavefront."""
    levels, start = at_hand(mesh.quantise(image)), partial(mesh.start, states=states)
    problem = Problem(image.shape, states, method, levels, start)
    answer, metrics = mapped(system, problem, mapping, division)
    return {"labels": answer.labels, **metrics, **model_arrays(answer.models)}
