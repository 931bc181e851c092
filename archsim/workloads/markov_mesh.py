"""Segment an image without supervision, by Ducksbury's hidden Markov mesh."""

from functools import partial
from typing import Any

from archsim.counting import Array
from archsim.engine import System
from archsim.segmentation import mesh
from archsim.workloads.meshes import Division, Mapping, Problem, at_hand, mapped, model_arrays


def markov_mesh(
    system: System,
    image: Array,
    method: mesh.Method,
    division: Division,
    states: int = 4,
    mapping: Mapping | None = None,
) -> dict[str, Any]:
    levels, start = at_hand(mesh.quantise(image)), partial(mesh.start, states=states)
    problem = Problem(image.shape, states, method, levels, start)
    answer, metrics = mapped(system, problem, mapping, division)
    return {"labels": answer.labels, **metrics, **model_arrays(answer.models)}
