"""Label, learn, label, on one runner."""

from typing import NamedTuple

from archsim.counting import Array, Runner
from archsim.segmentation.mesh.blocks import label_image
from archsim.segmentation.mesh.initial import start
from archsim.segmentation.mesh.learning import learn
from archsim.segmentation.mesh.model import Counts, Method, Model


class Segmentation(NamedTuple):
    labels: Array
    model: Model  # the one that gave the labels


async def refine(runner: Runner, levels: Array, method: Method, model: Model) -> Segmentation:
    """Improve a model by labelling and learning in turn, and label once more with the result."""
    for _ in range(method.iterations):
        counts = Counts.zeros(model.states)
        await label_image(runner, levels, method, model, counts)
        model = await learn(runner, counts, method.order)
    return Segmentation(await label_image(runner, levels, method, model), model)


async def segment(runner: Runner, levels: Array, method: Method, states: int) -> Segmentation:
    """Segment an image without supervision."""
    return await refine(runner, levels, method, await start(runner, levels, states))
