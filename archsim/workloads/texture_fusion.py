"""Label a mosaic in one pass, with a mesh that fuses a model of each of its textures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from archsim.counting import Array
from archsim.engine import System
from archsim.errors import InputError
from archsim.segmentation import mesh
from archsim.workloads.meshes import Division, Mapping, Problem, at_hand, mapped, model_arrays


@dataclass(frozen=True)
class Fusion:
    """Training is offline, and takes `states`, `iterations` and `order`."""

    states: int = 2
    iterations: int = mesh.TRAINING.iterations
    order: int = 3
    stay: float = 0.9
    context: bool = True
    form: mesh.Form = "factored"
    look_ahead: bool = True

    @property
    def method(self) -> mesh.Method:
        return mesh.Method(iterations=0, form=self.form, look_ahead=self.look_ahead)

    def trained(self, patches: Sequence[Array]) -> list[mesh.Model]:
        training = replace(mesh.TRAINING, iterations=self.iterations, order=self.order)
        return [mesh.train(patch, self.states, training) for patch in patches]

    def fused(self, textures: Sequence[mesh.Model]) -> mesh.Model:
        model = mesh.fuse(textures, self.stay)
        return model if self.context else mesh.without_context(model)


def texture_fusion(
    system: System,
    image: Array,
    fusion: Fusion,
    division: Division,
    train: Sequence[Array] = (),
    models: Sequence[mesh.Model] = (),
    mapping: Mapping | None = None,
) -> dict[str, Any]:
    """Labels count through the saved `models`, and then the patches in `train`."""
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
