"""The paper's parallelism: equal subimages, each labelled as if it were a whole image."""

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
    return cuts(length, [1] * parts)


def strips(shape: tuple[int, ...], nodes: int) -> tuple[int, int]:
    return min(shape[0], nodes), 1


def tiles(shape: tuple[int, ...], nodes: int) -> tuple[int, int]:
    """Return the grid whose tiles have the shortest borders, though it may leave nodes over."""

    def extent(grid: tuple[int, int]) -> tuple[int, int, int]:
        height, width = (-(-length // parts) for length, parts in zip(shape, grid, strict=True))
        return height + width, height * width, height

    most_rows = min(shape[0], nodes)
    return min(((k, min(shape[1], nodes // k)) for k in range(1, most_rows + 1)), key=extent)


class Subimages:
    """A grid of pieces, which belong to `owners` in raster order."""

    def __init__(
        self, owners: list[int], rows: list[slice], columns: list[slice], method: mesh.Method
    ) -> None:
        self.areas, self.across, self.method = list(product(rows, columns)), len(columns), method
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
        return [await mesh.label_image(node, part, self.method, model, counts) for part in parts]
