"""From the windows' codes to graded urban regions."""

import math
from typing import NamedTuple

import numpy as np

from archsim.counting import Array, Runner, directly, kernel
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


@kernel
def rank_states(codes: Array, labels: Array, states: int, grades: Array, is_urban: Array) -> None:
    """Rank the states that occur by their windows' mean code, and say which are urban."""
    sizes, means = np.zeros(states, np.int64), np.zeros(states)
    for m in range(codes.shape[0]):
        for n in range(codes.shape[1]):
            state = labels[m, n]
            sizes[state] += 1
            means[state] += codes[m, n]
    for state in range(states):
        if sizes[state]:
            means[state] /= sizes[state]
            is_urban[state] = means[state] > URBAN_CODE
            for other in range(state):
                if sizes[other]:
                    grades[state if means[state] >= means[other] else other] += 1


@kernel
def paint_rows(labels: Array, rows: Array, columns: Array, by_state: Array, pixels: Array) -> None:
    """Give the top row of each window the value of the window's state."""
    for m in range(labels.shape[0]):
        row = pixels[rows[m]]
        for n in range(labels.shape[1]):
            value = by_state[labels[m, n]]
            right = columns[n + 1]
            for j in range(columns[n], right):
                row[j] = value


@kernel
def repeat_rows(rows: Array, words: Array) -> None:
    """Copy the top row of each row of windows to the rows below it."""
    width = words.shape[1]
    for m in range(len(rows) - 1):
        top = words[rows[m]]
        for i in range(rows[m] + 1, rows[m + 1]):
            row = words[i]
            for j in range(width):
                row[j] = top[j]


async def grade(
    runner: Runner, codes: Array, labels: Array, states: int, shape: tuple[int, ...], window: int
) -> Regions:
    """Grade an image of this shape, from the code and the mesh's label of each window.

    A mesh divides open country into states too, so a state is urban by its mean code, not its rank.
    """
    rows, columns = map(np.array, window_bounds(shape, window))
    windows = len(rows) - 1, len(columns) - 1
    if not codes.shape == labels.shape == windows:
        raise ValueError(f"the image has {windows} windows, and each needs a code and a label")
    by_state = Regions(np.zeros(states, np.uint8), np.zeros(states, np.uint8))
    height, width = shape
    pictures = []
    with runner.phase("grade"):
        await runner.run(rank_states, codes, labels, states, *by_state)
        for values in by_state:
            words = np.zeros((height, math.ceil(width / 4)), np.int32)  # four pixels to a copy
            await runner.run(paint_rows, labels, rows, columns, values, words.view(np.uint8))
            await runner.run(repeat_rows, rows, words)
            pictures.append(np.ascontiguousarray(words.view(np.uint8)[:, :width]))
    return Regions(*pictures)


def regions(codes: Array, labels: Array, shape: tuple[int, ...], window: int) -> Regions:
    """Return what `grade` does, with no runner."""
    return directly(grade, codes, labels, int(labels.max()) + 1, shape, window)


async def locate(
    runner: Runner,
    levels: Array,
    method: mesh.Method,
    states: int = mesh.DEFAULT_STATES,
    window: int = DEFAULT_WINDOW,
) -> Regions:
    """Find the urban regions of an aerial image, given as bytes, on one runner."""
    rows, columns = window_bounds(levels.shape, window)
    method.check_size((len(rows) - 1) * (len(columns) - 1), states)
    codes = await window_codes(runner, levels, window, method.form)
    model = await start(runner, codes, states)
    labels, _ = await mesh.refine(runner, codes, method, model)
    return await grade(runner, codes, labels, states, levels.shape, window)
