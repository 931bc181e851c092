"""From the windows' codes to graded urban regions."""

from typing import NamedTuple

import numpy as np

from archsim.counting import Array, Runner
from archsim.segmentation import mesh
from archsim.segmentation.scoring import boundary
from archsim.segmentation.urban.statistics import (
    DEFAULT_WINDOW,
    TOP_CODE,
    window_bounds,
    window_codes,
)

# One window's code is poor evidence: a roof is smooth, and a shoreline is not. Gaussians this much
# wider than the histogram suggests let its neighbours outvote it.
CODE_NOISE = 28.0
URBAN_CODE = TOP_CODE / 2


class Regions(NamedTuple):
    """The built-up land of an image. Each array has the image's shape."""

    grades: Array  # from 0 for the least urban state that occurs, upwards
    urban: Array  # 1 in the grades that are built up, which may be none

    @property
    def contours(self) -> Array:
        """The grade of each pixel that borders a lower one, and 0 elsewhere."""
        contours = np.zeros_like(self.grades)
        for grade in range(1, self.grades.max() + 1):
            inside = self.grades >= grade
            np.copyto(contours, self.grades, where=inside & boundary(inside))
        return contours

    @property
    def outline(self) -> Array:
        """A mask of the urban pixels that border other land."""
        return np.where(self.urban, boundary(self.urban), False)


async def start(runner: Runner, codes: Array, states: int = mesh.DEFAULT_STATES) -> mesh.Model:
    """Return the first model of the windows' codes."""
    return await mesh.start(runner, codes, states, CODE_NOISE)


def regions(codes: Array, labels: Array, shape: tuple[int, ...], window: int) -> Regions:
    """Grade an image of this shape, from the code and the mesh's label of each window.

    A mesh divides open country into states too, so a state is urban by its mean code, not its rank.
    This is offline, as drawing the result is.
    """
    _, state = np.unique(labels, return_inverse=True)
    means = np.bincount(state.ravel(), codes.ravel()) / np.bincount(state.ravel())
    grades = means.argsort(kind="stable").argsort().astype(np.uint8)
    is_urban = (means > URBAN_CODE).astype(np.uint8)
    heights, widths = map(np.diff, window_bounds(shape, window))
    pixel_states = state.repeat(heights, axis=0).repeat(widths, axis=1)
    return Regions(grades[pixel_states], is_urban[pixel_states])


async def locate(
    runner: Runner,
    levels: Array,
    method: mesh.Method,
    states: int = mesh.DEFAULT_STATES,
    window: int = DEFAULT_WINDOW,
) -> Regions:
    """Find the urban regions of an aerial image, given as bytes, on one runner."""
    codes = await window_codes(runner, levels, window, method.form)
    model = await start(runner, codes, states)
    labels, _ = await mesh.refine(runner, codes, method, model)
    return regions(codes, labels, levels.shape, window)
