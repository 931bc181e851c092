"""The labels after each stage. A probe reads them off the nodes, at no cost to the machine."""

from typing import Any

import numpy as np

from archsim.counting import Array


class Probe:
    def __init__(self, shape: tuple[int, ...], wanted: bool) -> None:
        self.shape, self.wanted = shape, wanted
        self.arrays: dict[str, Array] = {}

    def see(self, name: str, area: Any, labels: Array) -> None:
        """Note the labels that `image[area]` had after the stage of this name."""
        if self.wanted:
            if name not in self.arrays:
                self.arrays[name] = np.zeros(self.shape, np.uint8)
            self.arrays[name][area] = labels
