"""The paper's parallelism: equal subimages, each labelled as if it were a whole image."""

import math
from collections.abc import Sequence
from itertools import chain, pairwise, product

import numpy as np

from archsim.counting import Array
from archsim.engine import Actor
from archsim.segmentation import mesh


def cuts(length: int, weights: Sequence[float]) -> list[slice]:
    """Divide a length in proportion to some weights. A part may be empty."""
    totals = np.cumsum([0, *weights])
    ends = np.rint(length * totals / totals[-1]).astype(int).tolist()
    return [slice(*pair) for pair in pairwise(ends)]


def evenly(length: int, parts: int) -> list[slice]:
    """Divide a length into so many parts, as equal as can be."""
    return cuts(length, [1] * parts)


def strips(shape: tuple[int, ...], nodes: int) -> tuple[int, int]:
    """Return the rows and columns of a grid with a strip for each node, or each image row."""
    return min(shape[0], nodes), 1


def tiles(shape: tuple[int, ...], nodes: int) -> tuple[int, int]:
    """Return the grid whose tiles have the shortest borders, though it may leave nodes over."""
    rows, columns = shape

    def border_then_area(grid: tuple[int, int]) -> tuple[int, int, int]:
        down, across = grid
        height = math.ceil(rows / down)
        width = math.ceil(columns / across)
        return height + width, height * width, height

    grids = [(down, min(columns, nodes // down)) for down in range(1, min(rows, nodes) + 1)]
    return min(grids, key=border_then_area)


class Subimages:
    """A grid of pieces, which belong to `owners` in raster order."""

    def __init__(
        self, owners: list[int], rows: list[slice], columns: list[slice], method: mesh.Method
    ) -> None:
        self.areas = list(product(rows, columns))
        self.across = len(columns)
        self.method = method
        self.pieces_of: dict[int, list[int]] = {}
        for piece in range(len(self.areas)):
            self.pieces_of.setdefault(owners[piece], []).append(piece)

    def split(self, levels: Array) -> list[list[Array]]:
        """Return each owner's pixels."""
        return [[levels[self.areas[piece]] for piece in own] for own in self.pieces_of.values()]

    def joined(self, labels: list[list[Array]]) -> Array:
        """Put each owner's labels together."""
        found = dict(zip(chain(*self.pieces_of.values()), chain(*labels), strict=True))
        starts = range(0, len(found), self.across)
        return np.block([[found[start + k] for k in range(self.across)] for start in starts])

    async def label(
        self, node: Actor, parts: list[Array], model: mesh.Model, counts: mesh.Counts | None
    ) -> list[Array]:
        """Return the labels of each of this node's parts, and add to `counts` if they are given."""
        return [await mesh.label_image(node, part, self.method, model, counts) for part in parts]
