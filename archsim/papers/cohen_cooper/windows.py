"""An image's windows as jobs, for any workload that runs the hierarchy."""

from collections.abc import Sequence

import numpy as np

from archsim.counting import Array
from archsim.engine import Actor, Farm, Job
from archsim.errors import InputError
from archsim.papers.cohen_cooper.stages import Probe
from archsim.segmentation import hierarchy, limits
from archsim.segmentation.fields import Field
from archsim.segmentation.hierarchy import Options, Ring, Texture


class Windows:
    """The models of each window are placed on the nodes beforehand. Its pixels are not."""

    def __init__(self, classes: Sequence[Texture], options: Options, probe: Probe) -> None:
        _check(classes, options)
        self.options, self.probe = options, probe
        self.all = hierarchy.windows(probe.shape, classes, options)

    async def segment(
        self,
        node: Actor,
        k: int,
        pixels: Array,
        ring: Ring = hierarchy.ring_terms,
        seen: bool = True,
    ) -> Array:
        """Return the labels of window k, and show its stages to the probe if it is to be `seen`."""
        (area, models), history = self.all[k], list[Array]()
        labels = await hierarchy.segment_window(node, pixels, models, self.options, ring, history)
        for side, found in zip(self.options.stages, history, strict=True) if seen else ():
            stage = f"{side}x{side} blocks" if side > 1 else "pixels"
            self.probe.see(f"hierarchy, {stage}", area, found)
        return labels

    async def in_turn(self, node: Actor, image: Array) -> Array:
        """Label an image on this node."""
        return self._joined([await self.segment(node, *job) for job in self._jobs(image)])

    async def farmed(self, node: Actor, farm: Farm, image: Array) -> Array:
        """Label an image on a farm whose task is `segment`."""
        return self._joined(await farm.map(node, self._jobs(image)))

    def _jobs(self, image: Array) -> list[Job]:
        return [(k, image[window.area]) for k, window in enumerate(self.all)]

    def _joined(self, answers: Sequence[Array]) -> Array:
        labels = np.empty(self.probe.shape, np.uint8)
        for window, answer in zip(self.all, answers, strict=True):
            labels[window.area] = answer
        return labels


def _check(classes: Sequence[Texture], options: Options) -> None:
    limits.scores("workload.window", options.window**2, len(classes))
    for k in options.connected:
        limits.within("workload.connected", k, 0, len(classes) - 1)
    for k, texture in enumerate(classes):
        if texture.order > options.order:
            raise InputError(f"workload.order: class {k} needs an order of {texture.order}")
        if options.functional == "L" and isinstance(texture, Field) and not texture.is_valid:
            raise InputError(
                f"workload.functional: L needs valid fields, and class {k}'s is not: "
                'fit by "likelihood", or use PL'
            )
