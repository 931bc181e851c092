"""Label, learn, label: the control flow that every mapping shares."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple, TypeAlias

from archsim.counting import Array, Runner
from archsim.segmentation.mesh.blocks import label_image
from archsim.segmentation.mesh.initial import start
from archsim.segmentation.mesh.learning import learn
from archsim.segmentation.mesh.model import Counts, Method, Model

# Labels the image with a model. Given counts, it adds the patterns to them; the labels go unused.
Step: TypeAlias = Callable[[Model, Counts | None], Awaitable[Array]]


class Segmentation(NamedTuple):
    labels: Array
    model: Model  # the one that gave the labels


async def iterate(runner: Runner, step: Step, method: Method, model: Model) -> Segmentation:
    """Improve a model by labelling and learning in turn, and label once more with the result."""
    for _ in range(method.iterations):
        counts = Counts.zeros(model.states)
        await step(model, counts)
        model = await learn(runner, counts, method.order)
    return Segmentation(await step(model, None), model)


async def refine(runner: Runner, levels: Array, method: Method, model: Model) -> Segmentation:
    """Iterate on one runner."""
    return await iterate(runner, partial(label_image, runner, levels, method), method, model)


async def segment(runner: Runner, levels: Array, method: Method, states: int) -> Segmentation:
    """Segment an image without supervision, on one runner."""
    return await refine(runner, levels, method, await start(runner, levels, states))
