"""Label a mosaic in one pass, with a mesh that fuses a model of each of its textures."""

from collections.abc import Sequence
from typing import Any

from archsim.engine import System
from archsim.errors import InputError
from archsim.papers.ducksbury.mappings import Division, Mapping, Problem, at_hand, mapped
from archsim.segmentation import mesh
from archsim.segmentation.inputs import Picture
from archsim.segmentation.mesh.arrays import model_arrays
from archsim.segmentation.setup import Fusion


def texture_fusion(
    system: System,
    image: Picture,
    fusion: Fusion,
    division: Division,
    train: Sequence[Picture] = (),
    models: Sequence[mesh.Model] = (),
    mapping: Mapping | None = None,
) -> dict[str, Any]:
    """Ducksbury's fused texture models: serial, strips, tiles, wavefront.

    Labels count through the saved `models`, and then the patches in `train`.
    """
    if not all(isinstance(model, mesh.Model) for model in models):
        raise InputError("input.models: should be .json files, as `archsim save-model` writes")
    if len(models) + len(train) < 2:
        raise InputError("give two or more textures, in input.train or input.models")
    if division.histogram == "own":
        raise InputError("workload.histogram: a fused model is trained beforehand, and fits none")
    textures = [*models, *fusion.trained(train)]
    fused, levels = fusion.fused(textures), at_hand(mesh.quantise(image))
    problem = Problem(image.shape, fused.states, fusion.method, levels, at_hand(fused))
    answer, metrics = mapped(system, problem, mapping, division)
    offline = "training and fusing the textures' models"
    return {"labels": answer.labels, "offline": offline, **metrics, **model_arrays(textures)}
