"""Label a mosaic in one pass, with a mesh that fuses a model of each of its textures."""

from collections.abc import Sequence
from typing import Annotated, Any

from archsim.engine import System
from archsim.errors import InputError
from archsim.papers.ducksbury.mappings import (
    Division,
    MeshMapping,
    Problem,
    levels_of,
    run_mesh,
)
from archsim.papers.workloads import scenario_keys
from archsim.segmentation import mesh
from archsim.segmentation.inputs import SCENE, Picture
from archsim.segmentation.mesh.storage import model_arrays
from archsim.segmentation.setup import Fusion, set_up_fusion


def texture_fusion(
    system: System,
    image: Picture,
    fusion: Fusion,
    division: Division,
    train: Sequence[Picture] = (),
    models: Annotated[Sequence[mesh.Model], SCENE] = (),
    mapping: MeshMapping | None = None,
) -> dict[str, Any]:
    """Ducksbury's fused texture models: serial, strips, tiles, wavefront.

    Labels count through the saved `models`, and then the patches in `train`.
    """
    if division.histogram == "own":
        raise InputError("a fused model is trained beforehand, and fits none", "workload.histogram")
    with scenario_keys():
        _, method, fused, trained = set_up_fusion(image, train, models, fusion)

    async def start(*_: object) -> mesh.Model:
        return fused

    problem = Problem(image.shape, fused.states, method, levels=levels_of(image), start=start)
    offline = ["training and fusing the textures' models"]
    solution, metrics = run_mesh(system, problem, mapping, division, offline)
    return {"labels": solution.labels, **metrics, **model_arrays([*models, *trained])}
