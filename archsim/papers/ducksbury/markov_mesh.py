"""Segment an image without supervision, by Ducksbury's hidden Markov mesh."""

from functools import partial
from typing import Any

from archsim.engine import System
from archsim.papers.ducksbury.mappings import (
    Division,
    MeshMapping,
    Problem,
    levels_of,
    run_mesh,
)
from archsim.segmentation import mesh
from archsim.segmentation.inputs import Picture
from archsim.segmentation.mesh.storage import model_arrays


def markov_mesh(
    system: System,
    image: Picture,
    method: mesh.Method,
    division: Division,
    states: int = mesh.DEFAULT_STATES,
    mapping: MeshMapping | None = None,
) -> dict[str, Any]:
    """Ducksbury's hidden Markov mesh: serial, strips, tiles, wavefront."""
    start = partial(mesh.start, states=states)
    problem = Problem(image.shape, states, method, levels=levels_of(image), start=start)
    solution, metrics = run_mesh(system, problem, mapping, division)
    return {"labels": solution.labels, **metrics, **model_arrays(solution.models)}
