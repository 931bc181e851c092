"""Label a mosaic in one pass, with a mesh that fuses a model of each of its textures."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from archsim.counting import Array
from archsim.engine import System
from archsim.errors import InputError
from archsim.segmentation import mesh
from archsim.workloads.meshes import Division, Mapping, Problem, at_hand, mapped, model_arrays


def texture_fusion(
    system: System,
    image: Array,
    division: Division,
    train: Sequence[Array] = (),
    models: Sequence[mesh.Model] = (),
    states: int = 2,
    iterations: int = mesh.TRAINING.iterations,
    order: int = 3,
    stay: float = 0.9,
    context: bool = True,
    form: mesh.Form = "factored",
    look_ahead: bool = True,
    mapping: Mapping | None = None,
) -> dict[str, Any]:
    """Labels count through the saved `models`, and then the patches in `train`.

    Training is offline, and takes `states`, `iterations` and `order`.
    """
    if not all(isinstance(model, mesh.Model) for model in models):
        raise InputError("input.models: should be .json files, as `archsim save-model` writes")
    if len(models) + len(train) < 2:
        raise InputError("give two or more textures, in input.train or input.models")
    if division.histogram == "own":
        raise InputError("workload.histogram: a fused model is trained beforehand, and fits none")
    training = replace(mesh.TRAINING, iterations=iterations, order=order)
    textures = [*models, *(mesh.train(patch, states, training) for patch in train)]
    fused = mesh.fuse(textures, stay)
    start = at_hand(fused if context else mesh.without_context(fused))
    method = mesh.Method(iterations=0, form=form, look_ahead=look_ahead)
    problem = Problem(image.shape, fused.states, method, at_hand(mesh.quantise(image)), start)
    answer, metrics = mapped(system, problem, mapping, division)
    offline = "training and fusing the textures' models"
    return {"labels": answer.labels, "offline": offline, **metrics, **model_arrays(textures)}
