"""The labels after each stage, which are read off the nodes at no cost to the machine."""

from typing import Any

import numpy as np

from archsim.counting import Array


class StageLabels:
    """Assembles an image of labels for each stage, in `arrays`, if they are `wanted`."""

    def __init__(self, shape: tuple[int, ...], wanted: bool) -> None:
        self.shape = shape
        self.wanted = wanted
        self.arrays: dict[str, Array] = {}

    def record(self, stage: str, area: Any, labels: Array) -> None:
        """Note the labels that `image[area]` had after the stage of this name."""
        if not self.wanted:
            return
        if stage not in self.arrays:
            self.arrays[stage] = np.zeros(self.shape, np.uint8)
        self.arrays[stage][area] = labels
